//! Compiles typed clauses and steps to wasm.
//!
//! The code only decides true or false; the evaluator explains a false. It uses nothing past the first
//! version of wasm, so that a woven module needs no feature that its original did not. Where an
//! expression has no value, the code branches to the label `no_value`.

mod bytes;
mod call;
mod expression;
mod helpers;
mod integer;
mod quantifier;
mod step;

pub(super) use call::Core;
pub(super) use helpers::Helper;
use integer::Int;

use super::additions::Additions;
use crate::diagnostic::Span;
use crate::expr::tree::Slot;
use crate::guest::module::Module;
use crate::plan::Plan;
use bytes::Bytes;
use std::collections::{BTreeMap, HashMap, HashSet};
use wasm_encoder::{BlockType, Function, InstructionSink, ValType};

/// Half of what engines allow, which leaves room for those of a body that is inlined.
const LOCALS: usize = 25_000;

/// Why something is left to the evaluator.
#[derive(Clone, Debug)]
pub(crate) struct Unsupported(pub String);

pub(super) type Compilation<T> = Result<T, Unsupported>;

fn unsupported<T>(span: &Span, why: &str) -> Compilation<T> {
    Err(Unsupported(format!("`{}` {why}", span.one_line())))
}

/// A value that has been computed.
#[derive(Clone)]
pub(super) enum Val {
    /// In this i32 local, as 0 or 1.
    Bool(u32),
    Int(Int),
    /// In this f64 local.
    Double(u32),
    /// Bytes or a string.
    Bytes(Bytes),
    /// Its items are known, though their values may not be.
    List(Vec<Val>),
}

/// A block, by how deep it is.
#[derive(Clone, Copy)]
pub(super) struct Label(u32);

/// Writes one function.
pub(super) struct Emitter<'a> {
    pub plan: &'a Plan,
    module: &'a Module,
    pub additions: &'a mut Additions,
    pub code: Vec<u8>,
    parameters: u32,
    locals: Vec<ValType>,
    depth: u32,
    no_value: Label,
    /// The variables that compiled code has.
    pub slots: HashMap<Slot, Val>,
    /// Those that may have no value, each with the i32 local that says whether it has one.
    pub guards: HashMap<Slot, u32>,
    /// Those that steps can change.
    assigned: HashSet<Slot>,
    /// The state that steps have changed in locals, until it is committed.
    staged: BTreeMap<usize, Val>,
}

impl<'a> Emitter<'a> {
    pub(super) fn new(plan: &'a Plan, additions: &'a mut Additions, parameters: usize) -> Emitter<'a> {
        let (code, locals, slots, guards, assigned, staged) = Default::default();
        Emitter {
            plan,
            module: plan.module(),
            additions,
            code,
            parameters: parameters as u32,
            locals,
            depth: 0,
            no_value: Label(0),
            slots,
            guards,
            assigned,
            staged,
        }
    }

    pub(super) fn op(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.code)
    }

    pub(super) fn local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.parameters + self.locals.len() as u32 - 1
    }

    /// Moves the top of the stack to a new local.
    pub(super) fn keep(&mut self, ty: ValType) -> u32 {
        let local = self.local(ty);
        self.op().local_set(local);
        local
    }

    /// Call it after writing the instruction that opens a block, and `close` after what is inside.
    pub(super) fn opened(&mut self) -> Label {
        self.depth += 1;
        Label(self.depth)
    }

    pub(super) fn close(&mut self) {
        self.depth -= 1;
        self.op().end();
    }

    pub(super) fn block(&mut self) -> Label {
        self.op().block(BlockType::Empty);
        self.opened()
    }

    /// Opens an `if` on the top of the stack.
    pub(super) fn when(&mut self, result: Option<ValType>) -> Label {
        self.op().if_(result.map_or(BlockType::Empty, BlockType::Result));
        self.opened()
    }

    pub(super) fn jump(&mut self, label: Label) {
        let relative = self.depth - label.0;
        self.op().br(relative);
    }

    pub(super) fn jump_if(&mut self, label: Label) {
        let relative = self.depth - label.0;
        self.op().br_if(relative);
    }

    /// The same for a jump that is seldom taken. Cranelift puts the code of an `if` that leaves out of the way, but
    /// lays out the target of a `br_if` next, so that the usual path would have to jump over it.
    pub(super) fn jump_rarely_if(&mut self, label: Label) {
        self.when(None);
        self.jump(label);
        self.close();
    }

    /// There is no value if the top of the stack is true.
    fn fail_if(&mut self) {
        self.jump_rarely_if(self.no_value);
    }

    fn fail_unless(&mut self) {
        self.op().i32_eqz();
        self.fail_if();
    }

    /// Writes code that goes to `failed` where it has no value, or is required and false. If it cannot be
    /// compiled, nothing is written.
    pub(super) fn attempt<T>(
        &mut self,
        failed: Label,
        write: impl FnOnce(&mut Self) -> Compilation<T>,
    ) -> Compilation<T> {
        let (length, locals, depth) = (self.code.len(), self.locals.len(), self.depth);
        let outer = std::mem::replace(&mut self.no_value, failed);
        let mut written = write(self);
        if self.locals.len() > LOCALS {
            written = Err(Unsupported("the contract is too large".to_owned()));
        }
        self.no_value = outer;
        if written.is_err() {
            self.code.truncate(length);
            self.locals.truncate(locals);
            self.depth = depth;
        }
        written
    }

    /// Adds one to an i64 global.
    pub(super) fn increment(&mut self, global: u32) {
        self.op().global_get(global).i64_const(1).i64_add().global_set(global);
    }

    pub(super) fn decrement(&mut self, global: u32) {
        self.op().global_get(global).i64_const(1).i64_sub().global_set(global);
    }

    /// The function, and where in it `code` begins.
    pub(super) fn finish(mut self) -> (Function, usize) {
        self.op().end();
        let mut function = Function::new_with_locals_types(self.locals);
        let start = function.byte_len();
        function.raw(self.code);
        (function, start)
    }
}
