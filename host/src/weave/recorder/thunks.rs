//! The functions that are appended to a recorded module, to tell the recorder of what crosses its boundary.

use super::boundary::{Boundary, Way, function_type_text};
use super::reads::{Moment, Reads};
use super::{Appended, Hook};
use crate::guest::module::Module;
use crate::weave::additions::{Additions, encoded};
use crate::weave::passes::{NewBody, Pass};
use anyhow::Result;
use indexmap::IndexSet;
use std::collections::HashMap;
use wasm_encoder::{BlockType, Function, InstructionSink, ValType};
use wasmparser::Operator;

pub(super) struct Thunks {
    /// Each with its type.
    pub functions: Vec<(u32, Function)>,
    /// Where the guest's own calls go instead.
    calls: HashMap<u32, u32>,
    /// Where its references go instead.
    references: HashMap<u32, u32>,
    /// The function for each entry of the boundary.
    pub entries: Vec<u32>,
    /// The types of the entries. Each has a hook, which takes an entry's number first.
    pub entry_types: IndexSet<String>,
    /// By the number that `Hook::Read` is given.
    pub moments: IndexSet<Moment>,
}

struct Writer<'a> {
    guest: &'a Module,
    additions: &'a mut Additions,
    appended: Appended,
    thunks: Thunks,
}

impl Thunks {
    pub(super) fn new(
        guest: &Module,
        boundary: &Boundary,
        reads: &Reads,
        appended: Appended,
        additions: &mut Additions,
    ) -> Result<Thunks> {
        let (functions, calls, references, entries, entry_types) = Default::default();
        let moments = reads.0.iter().map(|(moment, _)| *moment).collect();
        let thunks = Thunks { functions, calls, references, entries, entry_types, moments };
        let mut writer = Writer { guest, additions, appended, thunks };
        writer.test_tag();
        for import in guest.imports.iter().filter_map(|import| import.function) {
            let thunk = writer.import(import);
            writer.thunks.calls.insert(import, thunk);
        }
        for function in 0..guest.functions.len() as u32 {
            if let Some(watcher) = writer.watcher(function, true) {
                writer.thunks.calls.insert(function, watcher);
            }
        }
        for (number, entry) in boundary.entries.iter().enumerate() {
            let watcher = if entry.way == Way::Start { None } else { writer.watcher(entry.function, false) };
            let thunk = writer.entry(number, entry.function, watcher)?;
            writer.thunks.entries.push(thunk);
        }
        let mut thunks = writer.thunks;
        thunks.references =
            boundary.references.iter().map(|(&function, &entry)| (function, thunks.entries[entry])).collect();
        Ok(thunks)
    }

    fn call(&self, function: u32) -> u32 {
        self.calls.get(&function).copied().unwrap_or(function)
    }

    pub(super) fn reference(&self, function: u32) -> u32 {
        self.references.get(&function).copied().unwrap_or(self.call(function))
    }
}

impl Pass for &Thunks {
    fn replace(&mut self, operator: &Operator, body: &mut NewBody) {
        match *operator {
            Operator::Call { function_index } => _ = body.op().call(self.call(function_index)),
            Operator::ReturnCall { function_index } => _ = body.op().return_call(self.call(function_index)),
            Operator::RefFunc { function_index } => _ = body.op().ref_func(self.reference(function_index)),
            _ => {}
        }
    }
}

impl Writer<'_> {
    /// Adds a function of the same type as an original one, with a local for each result.
    fn add(&mut self, like: u32, code: Vec<u8>) -> u32 {
        let like = self.guest.function(like);
        let mut function = Function::new(like.results.iter().map(|ty| (1, encoded(ty))));
        function.raw(code).instructions().end();
        self.thunks.functions.push((like.type_index, function));
        (self.guest.functions.len() + self.thunks.functions.len() - 1) as u32
    }

    fn arguments<'c>(&self, function: u32, code: &'c mut Vec<u8>) -> InstructionSink<'c> {
        let mut op = InstructionSink::new(code);
        (0..self.guest.function(function).parameters.len() as u32).for_each(|local| _ = op.local_get(local));
        op
    }

    /// Takes a line.
    fn test_tag(&mut self) {
        let (mut code, mut function) = (Vec::new(), Function::new([]));
        let mut op = InstructionSink::new(&mut code);
        // The table's size is a power of two. An address out of bounds must trap as it would have, and not here.
        op.local_get(0).table_size(self.appended.tags).i32_const(1).i32_sub().i32_and();
        op.table_get(self.appended.tags).ref_is_null().if_(BlockType::Empty).local_get(0);
        self.appended.call(Hook::TouchLine, &mut code, self.additions);
        function.raw(code).instructions().end().end();
        self.thunks.functions.push((self.additions.function_type([ValType::I32], []), function));
    }

    fn import(&mut self, import: u32) -> u32 {
        let mut code = Vec::new();
        let mut op = self.arguments(import, &mut code);
        op.i32_const(0).global_set(self.appended.inside).call(import).i32_const(1).global_set(self.appended.inside);
        self.add(import, code)
    }

    /// A call from JavaScript goes to a hook, which can catch a trap. The hook then calls the thunk again.
    fn entry(&mut self, number: usize, function: u32, watcher: Option<u32>) -> Result<u32> {
        let (own, mut code) = (self.guest.function(function), Vec::new());
        let target = watcher.unwrap_or(self.thunks.call(function));
        InstructionSink::new(&mut code).global_get(self.appended.inside).if_(BlockType::Empty);
        match self.guest.has_tail_calls {
            true => self.arguments(function, &mut code).return_call(target).end(),
            false => self.arguments(function, &mut code).call(target).return_().end(),
        };
        InstructionSink::new(&mut code).i32_const(1).global_set(self.appended.inside).i32_const(number as i32);
        let hook = Hook::COUNT + self.thunks.entry_types.insert_full(function_type_text(self.guest, function)?).0;
        let parameters = [ValType::I32].into_iter().chain(own.parameters.iter().map(encoded));
        let ty = self.additions.function_type(parameters, own.results.iter().map(encoded));
        let mut op = self.arguments(function, &mut code);
        op.i32_const(hook as i32).call_indirect(self.appended.hooks, ty).i32_const(0).global_set(self.appended.inside);
        Ok(self.add(function, code))
    }

    /// Has the recorder look at what a function's checks read. `None` if they read nothing.
    fn watcher(&mut self, function: u32, is_inner_too: bool) -> Option<u32> {
        let moments = [Moment::Entry { function, is_inner_too }, Moment::Exit { function, is_inner_too }];
        let [entry, exit] = moments.map(|moment| self.thunks.moments.get_index_of(&moment));
        entry.or(exit)?;
        let (own, mut code) = (self.guest.function(function), Vec::new());
        let results = own.parameters.len() as u32..(own.parameters.len() + own.results.len()) as u32;
        self.read(entry, own.parameters.iter(), &mut code);
        let mut op = self.arguments(function, &mut code);
        op.call(self.thunks.call(function));
        results.clone().rev().for_each(|local| _ = op.local_set(local));
        self.read(exit, own.parameters.iter().chain(&own.results), &mut code);
        results.for_each(|local| _ = InstructionSink::new(&mut code).local_get(local));
        Some(self.add(function, code))
    }

    fn read<'t>(
        &mut self,
        moment: Option<usize>,
        locals: impl Iterator<Item = &'t wasmparser::ValType>,
        code: &mut Vec<u8>,
    ) {
        let Some(moment) = moment else { return };
        for (local, _) in (0..).zip(locals).filter(|(_, ty)| **ty == wasmparser::ValType::I32) {
            InstructionSink::new(code).i32_const(local as i32).local_get(local);
            self.appended.call(Hook::Word, code, self.additions);
        }
        InstructionSink::new(code).i32_const(moment as i32);
        self.appended.call(Hook::Read, code, self.additions);
    }
}
