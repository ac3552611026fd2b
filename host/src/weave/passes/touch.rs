//! Has the guest tell the recorder before it first uses a line of memory, so that the recorder can see what JavaScript
//! wrote there.
//!
//! A table has a tag for each line. A tag that is set says that the line and the one after it have been compared, so one
//! test covers the bytes that follow an address too, and most accesses near it need none. V8 reads a table through a call, so
//! each test first looks in a global of its own for the line that it last saw, and in which of the guest's turns.

use super::{NewBody, Pass};
use crate::guest::module::Module;
use crate::weave::additions::encoded;
use crate::weave::purity::{Effect, effect};
use crate::weave::recorder::{Appended, Hook, LINE_BYTES};
use wasm_encoder::{BlockType, ValType};
use wasmparser::{ContType, FrameKind, FuncType, MemArg, ModuleArity, Operator, RefType, SubType};

const WIDEST_ACCESS: u32 = 16;
/// More would cost time in a long block, and spare few tests.
const REMEMBERED_TESTS: usize = 32;

/// A constant, or a local plus a constant.
#[derive(Clone, Copy)]
struct Address {
    local: Option<u32>,
    constant: u32,
}

pub(in crate::weave) struct Touches<'a> {
    module: &'a Module,
    appended: Appended,
    /// What is known of the values on top of the operand stack.
    stack: Vec<Option<Address>>,
    /// The tests that every path to here has made since the last call, each with the depth of its block.
    tested: Vec<(Address, u32)>,
    depth: u32,
    locals: Vec<((usize, ValType), u32)>,
}

impl<'a> Touches<'a> {
    pub(in crate::weave) fn new(module: &'a Module, appended: Appended) -> Touches<'a> {
        Touches { module, appended, stack: Vec::new(), tested: Vec::new(), depth: 0, locals: Vec::new() }
    }

    fn local(&mut self, operand: usize, ty: ValType, body: &mut NewBody) -> u32 {
        if let Some((_, local)) = self.locals.iter().find(|(key, _)| *key == (operand, ty)) {
            return *local;
        }
        self.locals.push(((operand, ty), body.local(ty)));
        self.locals[self.locals.len() - 1].1
    }

    /// `value` is the type of the operand above the address, if there is one.
    fn access(&mut self, offset: u32, value: Option<ValType>, body: &mut NewBody) {
        // Rounded down, so that a test also covers the fields before this one.
        let start = offset - offset % (LINE_BYTES / 2);
        if let Some(&Some(Address { local, constant })) = self.stack.iter().nth_back(value.is_some().into()) {
            let covers = |(test, _): &(Address, u32)| {
                test.local == local
                    && constant.wrapping_add(offset).wrapping_sub(test.constant) <= LINE_BYTES - WIDEST_ACCESS
            };
            if self.tested.iter().any(covers) {
                return;
            }
            if self.tested.len() == REMEMBERED_TESTS {
                self.tested.remove(0);
            }
            self.tested.push((Address { local, constant: constant.wrapping_add(start) }, self.depth));
        }
        let (address, key) = (self.local(0, ValType::I32, body), self.local(2, ValType::I64, body));
        let (value, cache) = (value.map(|ty| self.local(1, ty, body)), self.appended.cache(body));
        let mut op = body.op();
        if let Some(value) = value {
            op.local_set(value);
        }
        op.local_tee(address).local_get(address).i32_const(start as i32).i32_add();
        op.i32_const(LINE_BYTES.ilog2() as i32).i32_shr_u().i64_extend_i32_u();
        op.global_get(self.appended.turn).i64_or().local_tee(key).global_get(cache).i64_ne().if_(BlockType::Empty);
        op.local_get(key).global_set(cache).local_get(key).i32_wrap_i64().call(self.appended.test_tag).end();
        if let Some(value) = value {
            body.op().local_get(value);
        }
    }

    fn bulk(&mut self, reads_memory: bool, body: &mut NewBody) {
        let [target, source, length] = [0, 1, 2].map(|operand| self.local(operand, ValType::I32, body));
        body.op().local_set(length).local_set(source).local_set(target);
        for address in [Some(target), reads_memory.then_some(source)].into_iter().flatten() {
            body.op().local_get(address).local_get(length);
            self.appended.call(Hook::TouchRange, &mut body.code, body.additions);
        }
        body.op().local_get(target).local_get(source).local_get(length);
    }

    fn follow(&mut self, operator: &Operator) {
        use Operator::*;
        match *operator {
            LocalGet { local_index } => self.stack.push(Some(Address { local: Some(local_index), constant: 0 })),
            I32Const { value } => self.stack.push(Some(Address { local: None, constant: value as u32 })),
            I32Add => {
                let sum = match (self.stack.pop().flatten(), self.stack.pop().flatten()) {
                    (Some(a), Some(b)) if a.local.is_none() || b.local.is_none() => {
                        Some(Address { local: a.local.or(b.local), constant: a.constant.wrapping_add(b.constant) })
                    }
                    _ => None,
                };
                self.stack.push(sum);
            }
            LocalSet { local_index } | LocalTee { local_index } => {
                let local = Some(local_index);
                self.stack.pop();
                self.tested.retain(|(test, _)| test.local != local);
                for value in &mut self.stack {
                    value.take_if(|address| address.local == local);
                }
                if matches!(operator, LocalTee { .. }) {
                    self.stack.push(Some(Address { local, constant: 0 }));
                }
            }
            Block { .. } | If { .. } | TryTable { .. } | Loop { .. } => {
                self.depth += 1;
                self.stack.clear();
                if matches!(operator, Loop { .. }) {
                    self.tested.clear();
                }
            }
            Else | End => {
                self.tested.retain(|(_, depth)| *depth < self.depth);
                self.depth = self.depth.saturating_sub((*operator == End).into());
                self.stack.clear();
            }
            _ => {
                // A call may reach JavaScript, which ends what the tags say.
                if crate::weave::purity::is_call(operator) || matches!(operator, MemoryGrow { .. }) {
                    self.tested.clear();
                }
                let (taken, given) = operator.operator_arity(&NoTypes).unwrap_or((u32::MAX, 0));
                self.stack.truncate(self.stack.len().saturating_sub(taken as usize));
                self.stack.extend((0..given).map(|_| None));
            }
        }
    }
}

impl Pass for Touches<'_> {
    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        use Operator::*;
        match (effect(self.module, operator), place_of(operator)) {
            (Some(Effect::Store { place, value, .. }), _) => {
                self.access(place.offset as u32, Some(encoded(&value)), body)
            }
            (Some(Effect::Bulk(_)), _) => self.bulk(matches!(operator, MemoryCopy { .. }), body),
            (_, Some(place)) => {
                let has_lanes = matches!(
                    operator,
                    V128Load8Lane { .. } | V128Load16Lane { .. } | V128Load32Lane { .. } | V128Load64Lane { .. }
                );
                // A wait traps, and a notify reads nothing, where the memory is not shared.
                if has_lanes || operator.operator_arity(&NoTypes) == Some((1, 1)) {
                    self.access(place.offset as u32, has_lanes.then_some(ValType::V128), body);
                }
            }
            _ => {}
        }
        self.follow(operator);
    }

    fn replace(&mut self, operator: &Operator, body: &mut NewBody) {
        if let Operator::MemoryGrow { mem } = *operator {
            body.op().memory_grow(mem);
            self.appended.call(Hook::Grown, &mut body.code, body.additions);
        }
    }
}

/// Of any instruction that has one.
pub(in crate::weave) fn place_of(operator: &Operator) -> Option<MemArg> {
    macro_rules! only_memarg {
        (memarg $value:ident) => {
            Some(*$value)
        };
        ($other:ident $value:ident) => {{
            _ = $value;
            None
        }};
    }
    macro_rules! find {
        ($(@$proposal:ident $op:ident $({ $($field:ident: $ty:ty),* })? => $visit:ident ($($rest:tt)*))*) => {
            match operator {
                $(Operator::$op $({ $($field),* })? => None $($(.or(only_memarg!($field $field)))*)?,)*
                _ => None,
            }
        };
    }
    wasmparser::for_each_operator!(find)
}

/// With this, only an instruction whose operands do not depend on the module has an arity.
struct NoTypes;

impl ModuleArity for NoTypes {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> {
        None
    }

    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> {
        None
    }

    fn type_index_of_function(&self, _: u32) -> Option<u32> {
        None
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        0
    }

    fn label_block(&self, _: u32) -> Option<(wasmparser::BlockType, FrameKind)> {
        None
    }
}
