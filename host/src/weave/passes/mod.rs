//! The one pipeline that edits the guest's own code. Every instruction goes by each pass in turn.

mod addresses;
mod arguments;
mod bounds;
mod call_sites;
mod calls;
mod mutants;
mod probe;
mod stack;
mod tail_calls;
#[cfg(feature = "cli")]
pub(super) mod touch;
pub(super) mod undo;
mod waits;

pub(super) use calls::{CallsUnchecked, ReturnsAsBranches};
pub(super) use probe::Probed;

use super::additions::{Additions, encoded};
use super::routes::Routes;
use crate::guest::module::Module;
use anyhow::Result;
use wasm_encoder::{Function, InstructionSink, ValType};
use wasmparser::{BinaryReader, FunctionBody, Operator};

/// One edit of one function.
pub(super) trait Pass {
    /// Writes what runs when the function is entered.
    fn prologue(&mut self, _body: &mut NewBody) {}

    /// Writes what runs before an instruction.
    fn before(&mut self, _operator: &Operator, _body: &mut NewBody) {}

    /// Writes what takes an instruction's place, if anything does. The first pass that writes something wins.
    fn replace(&mut self, _operator: &Operator, _body: &mut NewBody) {}
}

/// A body that is being written.
pub(super) struct NewBody<'a> {
    pub additions: &'a mut Additions,
    pub code: Vec<u8>,
    locals: Vec<(u32, ValType)>,
    next_local: u32,
}

impl NewBody<'_> {
    pub(super) fn op(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.code)
    }

    pub(super) fn local(&mut self, ty: ValType) -> u32 {
        self.locals.push((1, ty));
        self.next_local += 1;
        self.next_local - 1
    }
}

pub(super) struct Edited {
    pub locals: Vec<(u32, ValType)>,
    pub code: Vec<u8>,
    /// From each of these offsets in `code` on, the original body is at the second.
    pub shifts: Vec<(usize, usize)>,
}

impl Edited {
    /// Also where in it `code` begins.
    pub(super) fn to_function(&self) -> (Function, usize) {
        let mut function = Function::new(self.locals.iter().copied());
        let start = function.byte_len();
        function.raw(self.code.iter().copied());
        (function, start)
    }
}

/// The passes that a function needs wherever its code goes. With none, it stays as it is.
pub(super) fn needed<'a>(module: &'a Module, routes: &'a Routes, function: u32) -> Vec<Box<dyn Pass + 'a>> {
    let mut passes: Vec<Box<dyn Pass>> = Vec::new();
    if !routes.mutations.is_empty() {
        passes.push(Box::new(mutants::Mutants::new(module, &routes.mutations, function)));
    }
    if let Some(probes) = &routes.probes {
        passes.push(Box::new(Probed::new(probes, &probes.modules[0][function as usize], module.memory_count)));
    }
    if let Some(shadow) = &routes.shadow {
        passes.extend(
            routes.bounds.map(|may_go_on| Box::new(bounds::Bounds::new(module, function, shadow, may_go_on)) as _),
        );
        passes.extend(arguments::Arguments::of(module, function).map(|pass| Box::new(pass) as _));
        passes.extend(call_sites::CallSites::of(module, shadow, function).map(|pass| Box::new(pass) as _));
    }
    passes.extend(routes.stack_pointer.map(|pointer| Box::new(stack::StackDepth::new(pointer)) as _));
    if routes.follows_tail_calls {
        passes.push(Box::new(tail_calls::TailCalls::new(routes.reaches_other_modules)));
    }
    if routes.undone.functions.contains(&function) {
        passes.push(Box::new(undo::Undo(module)));
    }
    if let Some(waits) = waits::Waits::of(module, function) {
        passes.push(Box::new(waits));
    }
    if !routes.redirected.is_empty() {
        passes.push(Box::new(calls::Redirect(routes)));
    }
    passes
}

pub(super) fn edit(
    module: &Module,
    index: u32,
    additions: &mut Additions,
    passes: &mut [Box<dyn Pass + '_>],
) -> Result<Edited> {
    let function = module.function(index);
    let original = &module.bytes[function.body.clone().unwrap_or_default()];
    let reader = FunctionBody::new(BinaryReader::new(original, 0));
    let mut body =
        NewBody { additions, code: Vec::new(), locals: Vec::new(), next_local: function.parameters.len() as u32 };
    for group in reader.get_locals_reader()? {
        let (count, ty) = group?;
        body.locals.push((count, encoded(&ty)));
        body.next_local += count;
    }
    passes.iter_mut().for_each(|pass| pass.prologue(&mut body));
    let (mut operators, mut shifts) = (reader.get_operators_reader()?, Vec::<(usize, usize)>::new());
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let mut note_shift = |at: usize| {
            if shifts.last().is_none_or(|&(edited, original)| at - edited != start - original) {
                shifts.push((at, start));
            }
        };
        note_shift(body.code.len());
        passes.iter_mut().for_each(|pass| pass.before(&operator, &mut body));
        let length = body.code.len();
        note_shift(length);
        let is_replaced = passes.iter_mut().any(|pass| {
            pass.replace(&operator, &mut body);
            body.code.len() > length
        });
        if !is_replaced {
            body.code.extend(&original[start..operators.original_position()]);
        }
    }
    Ok(Edited { locals: body.locals, code: body.code, shifts })
}
