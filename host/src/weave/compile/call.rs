//! Core values as the variables of a clause: a call's arguments and results, globals, and pure calls.

use super::bytes::Bytes;
use super::{Compilation, Emitter, Int, Val, unsupported};
use crate::abi::Layout;
use crate::abi::ValueType;
use crate::expr::IntType;
use crate::expr::syntax::{Arithmetic, Comparison};
use crate::expr::tree::{Node, Op};
use crate::ids::CalleeId;
use crate::weave::additions::{Extra, encoded};
use wasm_encoder::ValType::{F64, I32};

use wasmparser::{ExternalKind, ValType};

/// A local, and its type.
pub(in crate::weave) type Core = (u32, ValType);

impl Emitter<'_> {
    /// The parameters of a function that has the type of this original one.
    pub(in crate::weave) fn arguments(&self, function: u32) -> Vec<Core> {
        (0..).zip(self.module.function(function).parameters.iter().copied()).collect()
    }

    /// Moves values of these types from the stack to new locals.
    pub(in crate::weave) fn keep_all(&mut self, types: &[ValType]) -> Vec<Core> {
        let locals: Vec<_> = types.iter().map(|ty| (self.local(encoded(ty)), *ty)).collect();
        locals.iter().rev().for_each(|(local, _)| _ = self.op().local_set(*local));
        locals
    }

    pub(in crate::weave) fn push_all(&mut self, values: &[Core]) {
        values.iter().for_each(|(local, _)| _ = self.op().local_get(*local));
    }

    fn core_int(&mut self, (local, core): Core, signed: bool) -> Int {
        let mut op = self.op();
        match (op.local_get(local), core, signed) {
            (op, ValType::I32, true) => op.i64_extend_i32_s(),
            (op, ValType::I32, false) => op.i64_extend_i32_u(),
            (op, ..) => op,
        };
        self.int_of_type(IntType { signed, bits: if core == ValType::I32 { 32 } else { 64 } })
    }

    /// The value of a type's core values, unchecked. A vector, a reference and a buffer have none.
    fn scalar(&mut self, ty: &ValueType, core: Core) -> Option<Val> {
        Some(match *ty {
            ValueType::Enum(ref own) => return self.scalar(&ValueType::Low(own.repr), core),
            ValueType::Int(IntType { signed, .. }) => Val::Int(self.core_int(core, signed)),
            ValueType::Low(IntType { signed, bits }) => {
                if bits >= 32 {
                    return Some(Val::Int(self.core_int(core, signed)));
                }
                let unused = 32 - bits as i32;
                self.op().local_get(core.0).i32_const(unused).i32_shl().i32_const(unused);
                if signed {
                    _ = self.op().i32_shr_s()
                } else {
                    _ = self.op().i32_shr_u()
                }
                let extended = self.keep(I32);
                Val::Int(self.core_int((extended, core.1), signed))
            }
            ValueType::Undeclared { .. } => Val::Int(self.core_int(core, true)),
            ValueType::Char | ValueType::Pointer => Val::Int(self.core_int(core, false)),
            ValueType::Bool => {
                self.op().local_get(core.0);
                Val::Bool(self.keep(I32))
            }
            ValueType::F32 | ValueType::F64 => {
                self.op().local_get(core.0);
                if *ty == ValueType::F32 {
                    self.op().f64_promote_f32();
                }
                Val::Double(self.keep(F64))
            }
            _ => return None,
        })
    }

    /// An empty buffer is sound at any address, so it is read as if it were at 0.
    fn start_of_buffer(&mut self, address: Core, length: Core) -> Int {
        let mut op = self.op();
        match address.1 {
            ValType::I32 => op.i32_const(0).local_get(address.0).local_get(length.0).i32_eqz(),
            _ => op.i64_const(0).local_get(address.0).local_get(length.0).i64_eqz(),
        };
        op.select();
        let start = self.keep_all(&[address.1])[0];
        self.core_int(start, false)
    }

    /// Goes on only if the core values are of the type. Gives their value, and a buffer's address.
    fn checked(&mut self, ty: &ValueType, core: &[Core]) -> (Option<Val>, Option<Val>) {
        if ty.is_buffer() {
            let [address, length] = [core[0], core[ty.width() - 1]].map(|part| self.core_int(part, false));
            let extent = if ty.has_length() {
                let start = self.start_of_buffer(core[0], core[1]);
                self.extent(start, length)
            } else {
                self.c_string(address)
            };
            if *ty == ValueType::CString {
                // An empty one at address 0 is a null pointer.
                let end = self.arithmetic(Arithmetic::Add, extent.address, extent.length);
                self.require_ints(Comparison::Less, Int::constant(0), end);
            }
            if *ty == ValueType::String {
                self.require_utf8(extent);
            }
            return (Some(Val::Bytes(Bytes::Memory(extent))), Some(Val::Int(address)));
        }
        let value = self.scalar(ty, core[0]);
        match (ty, &value) {
            (ValueType::Int(int), Some(Val::Int(n))) => {
                self.require_ints(Comparison::LessOrEqual, Int::constant(int.min()), *n);
                self.require_ints(Comparison::LessOrEqual, *n, Int::constant(int.max()));
            }
            (ValueType::Bool, _) => {
                self.op().local_get(core[0].0).i32_const(1).i32_gt_u();
                self.fail_if();
            }
            (ValueType::Char, _) => {
                // Flipping the surrogates' bits puts them, alone, below 0x800.
                self.op()
                    .local_get(core[0].0)
                    .i32_const(0xd800)
                    .i32_xor()
                    .i32_const(0x800)
                    .i32_sub()
                    .i32_const(0x11_0000 - 0x800)
                    .i32_ge_u();
                self.fail_if();
            }
            _ => {}
        }
        (value, None)
    }

    /// Goes on only if the parameter is of its type, and makes it a variable.
    pub(in crate::weave) fn bind_parameter(&mut self, layout: &Layout, position: usize, arguments: &[Core]) {
        let mut types = layout.signature().parameter_types();
        let first: usize = types.by_ref().take(position).map(ValueType::width).sum();
        let (value, address) = types.next().map(|ty| self.checked(ty, &arguments[first..])).unwrap_or_default();
        self.slots.extend(Some(position).zip(value).into_iter().chain(layout.address(position).zip(address)));
    }

    /// From here on the body may have changed memory, so the buffers' content at entry is gone.
    pub(in crate::weave) fn forget_buffers(&mut self) {
        for value in self.slots.values_mut() {
            if let Val::Bytes(bytes) = value {
                *bytes = Bytes::Gone(bytes.length());
            }
        }
    }

    fn checked_results(&mut self, layout: &Layout, mut results: &[Core]) -> (Option<Val>, Option<Val>) {
        let types = &layout.signature().results;
        let parts = types.iter().map(|ty| self.checked(ty, results.split_off(..ty.width()).unwrap_or_default()));
        let mut parts: Vec<_> = parts.collect();
        match parts.len() {
            0 | 1 => parts.pop().unwrap_or_default(),
            _ => (parts.into_iter().map(|(value, _)| value).collect::<Option<_>>().map(Val::List), None),
        }
    }

    /// Goes on only if the results are of their types, and makes them `ret`.
    pub(in crate::weave) fn bind_result(&mut self, layout: &Layout, results: &[Core]) {
        let (value, address) = self.checked_results(layout, results);
        self.slots.extend(Some(layout.result).zip(value).into_iter().chain(layout.result_address().zip(address)));
    }

    pub(super) fn global(&mut self, index: usize, node: &Node) -> Compilation<Val> {
        let export =
            self.module.exports_of(ExternalKind::Global).find(|export| export.name == self.plan.globals[index]);
        let value = export.and_then(|export| {
            let ty = self.module.globals[export.index as usize];
            self.op().global_get(export.index);
            let core = (!ty.is_reference_type()).then(|| self.keep_all(&[ty])[0])?;
            self.scalar(&ValueType::of_core(ty), core)
        });
        value.map_or_else(|| unsupported(&node.span, "is a vector or a reference"), Ok)
    }

    pub(super) fn pure_call(&mut self, callee: CalleeId, arguments: &[Node], node: &Node) -> Compilation<Val> {
        if !self.additions.is_standalone {
            return unsupported(&node.span, "calls the guest, and only the host can turn a trap there into a reason");
        }
        let callee = &self.plan.callees[callee];
        let (signature, function) = (callee.layout.signature(), self.module.function(callee.function));
        if !signature.is_plain() || signature.owns_results {
            return unsupported(&node.span, "has types that only a host can read");
        }
        let mut parts = Vec::new();
        for (argument, ty) in arguments.iter().zip(signature.parameter_types()) {
            match &argument.op {
                Op::At => {
                    parts.extend(argument.operands.iter().take(ty.width()).map(|part| (part, &ValueType::Pointer)))
                }
                _ => parts.push((argument, ty)),
            }
        }
        let values: Vec<_> = parts.iter().map(|(part, _)| self.value(part)).collect::<Compilation<_>>()?;
        for (((part, ty), value), core) in parts.into_iter().zip(values).zip(&function.parameters) {
            self.pass(ty, &value, *core).map_or_else(|| unsupported(&part.span, "is not a number or a bool"), Ok)?;
        }
        let unchecked = self.additions.function(Extra::Unchecked(callee.function));
        self.op().call(unchecked);
        let results = self.keep_all(&function.results);
        let result = match &signature.results[..] {
            // The evaluator takes a number as it comes.
            [only] if !only.is_buffer() && *only != ValueType::Bool => self.scalar(only, results[0]),
            _ => self.checked_results(&callee.layout, &results).0,
        };
        result.map_or_else(|| unsupported(&node.span, "gives a vector or a reference"), Ok)
    }

    /// Leaves a core value. There is none unless it fits.
    fn pass(&mut self, ty: &ValueType, value: &Val, core: ValType) -> Option<()> {
        let bits = if core == ValType::I64 { 64 } else { 32 };
        let unsigned = IntType { signed: false, bits };
        match *value {
            Val::Int(n) => {
                let (min, max) = match ty {
                    ValueType::Int(int) | ValueType::Low(int) => (int.min(), int.max()),
                    ValueType::Undeclared { .. } => (IntType { signed: true, bits }.min(), unsigned.max()),
                    _ => (0, unsigned.max()),
                };
                self.require_ints(Comparison::LessOrEqual, Int::constant(min), n);
                self.require_ints(Comparison::LessOrEqual, n, Int::constant(max));
                self.push(n.low);
                (bits == 32).then(|| _ = self.op().i32_wrap_i64());
            }
            Val::Double(x) if core == ValType::F32 => {
                let infinity = f64::INFINITY.into();
                self.op().local_get(x).f64_abs().f64_const(infinity).f64_lt();
                self.op()
                    .local_get(x)
                    .f32_demote_f64()
                    .f64_promote_f32()
                    .f64_abs()
                    .f64_const(infinity)
                    .f64_eq()
                    .i32_and();
                self.fail_if();
                self.op().local_get(x).f32_demote_f64();
            }
            Val::Bool(local) | Val::Double(local) => _ = self.op().local_get(local),
            _ => return None,
        }
        Some(())
    }
}
