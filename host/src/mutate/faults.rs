//! The faults that a programmer could have made at one instruction.

use crate::guest::module::Module;
use crate::plan::Mutation;
use wasm_encoder::InstructionSink;
use wasmparser::Operator::{self, *};
use wasmparser::ValType::{self, F32, F64, I32, I64};

/// From an operator on i32 to the same on i64, and from one on f32 to the same on f64.
const WIDER_INTEGER: u8 = 0x12;
const WIDER_FLOAT: u8 = 0x0e;
/// Each opcode, what takes its place, and both as source has them.
const ARITHMETIC: [(u8, u8, &str, &str); 19] = [
    (0x6a, 0x6b, "+", "-"),
    (0x6b, 0x6a, "-", "+"),
    (0x6c, 0x6a, "*", "+"),
    (0x6d, 0x6c, "/", "*"),
    (0x6e, 0x6c, "/", "*"),
    (0x6f, 0x6d, "%", "/"),
    (0x70, 0x6e, "%", "/"),
    (0x71, 0x72, "&", "|"),
    (0x72, 0x71, "|", "&"),
    (0x73, 0x71, "^", "&"),
    (0x74, 0x76, "<<", ">>"),
    (0x75, 0x74, ">>", "<<"),
    (0x76, 0x74, ">>", "<<"),
    (0x77, 0x78, "rotl", "rotr"),
    (0x78, 0x77, "rotr", "rotl"),
    (0x92, 0x93, "+", "-"),
    (0x93, 0x92, "-", "+"),
    (0x94, 0x95, "*", "/"),
    (0x95, 0x94, "/", "*"),
];
const EQZ: u8 = 0x45;

pub(super) struct Fault {
    pub kind: &'static str,
    pub description: String,
    pub mutation: Mutation,
}

/// One instruction, with its neighbours.
pub(super) struct Site<'a> {
    pub module: &'a Module,
    pub function: u32,
    pub code: &'a [(Operator<'a>, usize)],
    pub position: usize,
}

fn zero(code: &mut Vec<u8>, ty: ValType) -> Option<()> {
    let mut sink = InstructionSink::new(code);
    match ty {
        I32 => sink.i32_const(0),
        I64 => sink.i64_const(0),
        F32 => sink.f32_const(0.0.into()),
        F64 => sink.f64_const(0.0.into()),
        _ => return None,
    };
    Some(())
}

impl Site<'_> {
    fn fault(
        &self,
        kind: &'static str,
        description: impl Into<String>,
        code: Vec<u8>,
        takes: &[ValType],
        gives: &[ValType],
    ) -> Fault {
        let (function, offset, takes, gives) =
            (self.function, self.code[self.position].1, takes.to_vec(), gives.to_vec());
        let mutation = Mutation {
            mutant: 0,
            function,
            offset,
            code,
            takes,
            gives,
            replaces: !matches!(kind, "branch" | "result"),
        };
        Fault { kind, description: description.into(), mutation }
    }

    fn opcode(&self, position: usize) -> u8 {
        self.module.bytes[self.code[position].1]
    }

    /// For the first instruction of a function.
    pub(super) fn early_return(&self) -> Option<Fault> {
        let (results, mut code) = (&self.module.function(self.function).results, Vec::new());
        results.iter().try_for_each(|ty| zero(&mut code, *ty))?;
        // Out of the test for this mutant, and then of the body.
        InstructionSink::new(&mut code).br(1);
        let is_same = self.code.len() <= results.len() + 1
            && self.code.iter().all(|(it, _)| matches!(it, End | I32Const { value: 0 }));
        let description = if results.is_empty() { "return at once" } else { "return 0 at once" };
        (!is_same).then(|| self.fault("result", description, code, &[], &[]))
    }

    pub(super) fn faults(&self) -> Vec<Fault> {
        let opcode = self.opcode(self.position);
        match &self.code[self.position].0 {
            _ if matches!(opcode, 0x46..=0x4f | 0x51..=0x66) => self.of_comparison(opcode),
            _ if matches!(opcode, 0x6a..=0xa3) => Vec::from_iter(self.of_arithmetic(opcode)),
            _ if matches!(opcode, 0x36..=0x3e) => {
                let value = [I32, I64, F32, F64, I32, I32, I64, I64, I64][usize::from(opcode - 0x36)];
                let address = self.module.address_type.filter(|_| self.module.memory_count == 1);
                Vec::from_iter(
                    address.and_then(|address| self.dropped("store", "drop the store", &[address, value], &[])),
                )
            }
            // Negating the comparison before it is the same fault.
            If { .. } | BrIf { .. } if !self.follows_comparison() => {
                vec![self.fault("branch", "negate the condition", vec![EQZ], &[I32], &[I32])]
            }
            &I32Const { value } if !self.module.is_data_address(value as u32) => {
                vec![self.of_constant(value.into(), I32)]
            }
            &I64Const { value } => vec![self.of_constant(value, I64)],
            &Call { function_index } => {
                let (callee, name) = (self.module.function(function_index), self.module.function_name(function_index));
                let description = name.map_or("drop the call".to_owned(), |name| format!("drop the call of `{name}`"));
                // A result that is used has its own mutant in the callee.
                let is_statement = callee.results.is_empty() || matches!(self.code[self.position + 1].0, Drop);
                Vec::from_iter(
                    self.dropped("call", &description, &callee.parameters, &callee.results).filter(|_| is_statement),
                )
            }
            _ => Vec::new(),
        }
    }

    /// Code that is not optimised passes the comparison through locals, a mask and a negation.
    fn follows_comparison(&self) -> bool {
        let is_passing = |at: &usize| {
            matches!(
                self.code[*at].0,
                LocalGet { .. } | LocalSet { .. } | I32Eqz | I32And | I32Const { value: 1 } | Block { .. }
            )
        };
        let tested = (0..self.position).rev().take(16).find(|at| !is_passing(at));
        tested.is_some_and(|at| matches!(self.opcode(at), 0x46..=0x4f | 0x51..=0x66))
    }

    fn of_comparison(&self, opcode: u8) -> Vec<Fault> {
        let (ty, first, stride) = match opcode {
            0x46..=0x4f => (I32, 0x48, 4),
            0x51..=0x5a => (I64, 0x53, 4),
            0x5b..=0x60 => (F32, 0x5d, 2),
            _ => (F64, 0x63, 2),
        };
        // A compiler often turns a comparison round, so the words are true of either form.
        let mut faults = vec![self.fault("comparison", "negate the comparison", vec![opcode, EQZ], &[ty, ty], &[I32])];
        if let Some(order) = opcode.checked_sub(first) {
            let other = first + (order + stride) % (2 * stride);
            faults.push(self.fault(
                "boundary",
                "move the boundary of the comparison by one",
                vec![other],
                &[ty, ty],
                &[I32],
            ));
        }
        faults
    }

    fn of_arithmetic(&self, opcode: u8) -> Option<Fault> {
        let (ty, widening) = match opcode {
            ..=0x78 => (I32, 0),
            0x79..=0x8a => (I64, WIDER_INTEGER),
            0x8b..=0x98 => (F32, 0),
            _ => (F64, WIDER_FLOAT),
        };
        let &(_, other, mut from, mut to) = ARITHMETIC.iter().find(|it| it.0 == opcode - widening)?;
        match self.code[self.position.saturating_sub(1)].0 {
            I32Const { value: ..0 } | I64Const { value: ..0 } if from == "+" => (from, to) = (to, from),
            I32Const { value } if self.module.is_data_address(value as u32) => return None,
            _ => {}
        }
        Some(self.fault("operator", format!("replace `{from}` with `{to}`"), vec![other + widening], &[ty, ty], &[ty]))
    }

    fn of_constant(&self, value: i64, ty: ValType) -> Fault {
        // One may well be a bool.
        let (other, mut code) = (if value == 1 { 0 } else { value.wrapping_add(1) }, Vec::new());
        let mut sink = InstructionSink::new(&mut code);
        _ = if ty == I32 { sink.i32_const(other as i32) } else { sink.i64_const(other) };
        self.fault("constant", format!("replace {value} with {other}"), code, &[], &[ty])
    }

    fn dropped(&self, kind: &'static str, description: &str, takes: &[ValType], gives: &[ValType]) -> Option<Fault> {
        let mut code = Vec::new();
        takes.iter().for_each(|_| _ = InstructionSink::new(&mut code).drop());
        gives.iter().try_for_each(|ty| zero(&mut code, *ty))?;
        Some(self.fault(kind, description, code, takes, gives))
    }
}
