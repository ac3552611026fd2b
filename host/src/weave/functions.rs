//! Writes the code of every function of a woven module.

use super::additions::{Additions, Extra};
use super::compile::{Emitter, Helper};
use super::framed::Framed;
use super::inline::Target;
use super::ledger::Ledger;
use super::purity::Purity;
use super::routes::{Role, Routes};
use super::shortcut::Shortcuts;
use super::standalone::Standalone;
use super::{Findings, Mode, Origin, WovenMap, body, quick, undo};
use crate::plan::Plan;
use anyhow::Result;
use std::collections::{HashMap, VecDeque};
use wasm_encoder::ValType::I64;
use wasm_encoder::{CodeSection, Function, FunctionSection};
use wasmparser::Operator;

pub(super) struct Functions<'a> {
    pub plan: &'a Plan,
    pub mode: Mode,
    pub routes: &'a Routes,
    pub purity: Purity,
    pub additions: Additions,
    pub map: WovenMap,
    pub findings: Findings,
    pub ledger: Ledger,
    pub types: FunctionSection,
    pub code: CodeSection,
}

/// A function that is ready for its place.
struct Written {
    type_index: u32,
    code: Function,
    origin: Option<Origin>,
}

impl Functions<'_> {
    fn add(&mut self, type_index: u32, function: &Function, origin: Option<Origin>) {
        self.types.function(type_index);
        self.code.function(function);
        self.map.origins.push(origin);
    }

    fn add_raw(&mut self, type_index: u32, body: &[u8], origin: Option<Origin>) {
        self.types.function(type_index);
        self.code.raw(body);
        self.map.origins.push(origin);
    }

    pub(super) fn write_all(&mut self) -> Result<()> {
        let module = self.plan.module();
        // Wrappers come first, since the bodies that call them may use their counters.
        let (mut wrappers, mut quick) = (VecDeque::new(), HashMap::new());
        for role in &self.routes.roles {
            if let Role::Wrapper { contract, target } = *role {
                let first_counter = self.additions.first_global + self.additions.globals.len() as u32;
                wrappers.push_back(self.wrapper(contract, target, first_counter)?);
                quick.extend(self.map.first_counters[contract].map(|_| (contract, first_counter)));
            }
        }
        let shortcuts = Shortcuts::new(self.plan, self.routes, &quick);
        for role in &self.routes.roles {
            match *role {
                Role::Import => self.map.origins.push(None),
                Role::Body(index) => {
                    let function = module.function(index);
                    let extent = function.body.clone().unwrap_or_default();
                    let (parameters, original) = (function.parameters.len(), &module.bytes[extent.clone()]);
                    let edits = match self.routes.undone.functions.contains(&index) {
                        true => undo::edits(module, self.routes, &mut self.additions, original)?,
                        false => shortcuts.edits(self.plan, self.routes, &mut self.additions, parameters, original)?,
                    };
                    let edited = body::edit(self.routes, parameters, original, edits)?;
                    self.add_raw(
                        function.type_index,
                        &edited.bytes,
                        Some(Origin::of(index, extent.start, edited.shifts)),
                    );
                }
                Role::Wrapper { .. } => {
                    let Written { type_index, code, origin } = wrappers.pop_front().expect("each has been written");
                    self.add(type_index, &code, origin);
                }
                Role::Thunk(import) => {
                    let function = module.function(import);
                    let mut emitter = Emitter::new(self.plan, &mut self.additions, function.parameters.len());
                    Framed { emitter: &mut emitter, routes: self.routes }.thunk(import);
                    let (thunk, _) = emitter.finish();
                    self.add(function.type_index, &thunk, None);
                }
            }
        }
        // Writing one may ask for more.
        let mut next = 0;
        while let Some(extra) = self.additions.functions.get_index(next).cloned() {
            self.extra(extra)?;
            next += 1;
        }
        if self.mode == Mode::Standalone {
            let (type_index, reader) = self.ledger.reader(&mut self.additions);
            self.add(type_index, &reader, None);
        }
        Ok(())
    }

    fn wrapper(&mut self, index: usize, target: u32, first_counter: u32) -> Result<Written> {
        let contract = &self.plan.contracts[index];
        if self.mode.is_interpreted() {
            return Ok(self.framed(index, target));
        }
        let function = self.plan.module().function(contract.function);
        let mut emitter = Emitter::new(self.plan, &mut self.additions, function.parameters.len());
        let mut body = Target::new(&mut emitter, self.routes, target)?;
        if self.mode == Mode::Standalone {
            let (ledger, findings, purity) = (&mut self.ledger, &mut self.findings, &self.purity);
            Standalone { emitter: &mut emitter, ledger, findings, purity, contract, lost: Default::default() }
                .wrapper(&mut body);
        } else if let Err(why) = quick::wrapper(&mut emitter, self.routes, index, &mut body, first_counter) {
            contract.sometimes.iter().for_each(|clause| self.findings.note(clause.property, Err(why.clone())));
            return Ok(self.framed(index, target));
        } else {
            contract.sometimes.iter().for_each(|clause| self.findings.note(clause.property, Ok(())));
            self.map.first_counters[index] = Some(self.map.counters.len());
            for counter in quick::counters(contract) {
                emitter.additions.global(I64, Some(WovenMap::counter_suffix(self.map.counters.len())));
                self.map.counters.push(counter);
            }
        }
        let (code, code_start) = emitter.finish();
        Ok(Written { type_index: function.type_index, code, origin: body.origin(code_start) })
    }

    fn framed(&mut self, contract: usize, target: u32) -> Written {
        let function = self.plan.module().function(self.plan.contracts[contract].function);
        let mut emitter = Emitter::new(self.plan, &mut self.additions, function.parameters.len());
        let findings = (!self.mode.is_interpreted()).then_some(&mut self.findings);
        Framed { emitter: &mut emitter, routes: self.routes }.wrapper(contract, target, findings);
        Written { type_index: function.type_index, code: emitter.finish().0, origin: None }
    }

    fn extra(&mut self, extra: Extra) -> Result<()> {
        let (plan, module) = (self.plan, self.plan.module());
        match extra {
            Extra::Helper(helper) => {
                let type_index = self.additions.function_type([I64; Helper::PARAMETERS], [I64]);
                self.add_raw(type_index, &helper.body(module)?, None);
            }
            Extra::Framed { contract, target } => {
                let Written { type_index, code, origin } = self.framed(contract, target);
                self.add(type_index, &code, origin);
            }
            Extra::Late { contract, kept } => {
                let mut emitter = Emitter::new(plan, &mut self.additions, kept.len());
                let type_index = Framed { emitter: &mut emitter, routes: self.routes }.late(contract, &kept);
                let (late, _) = emitter.finish();
                self.add(type_index, &late, None);
            }
            Extra::Overwrite(operands) => {
                let (type_index, notice) = undo::notice(module, self.routes, &mut self.additions, &operands);
                self.add(type_index, &notice, None);
            }
            Extra::Trap { counter, .. } => {
                let mut trap = Function::new([]);
                trap.instructions().global_get(counter).i64_const(1).i64_add().global_set(counter).unreachable().end();
                let type_index = self.additions.function_type([], []);
                self.add(type_index, &trap, None);
            }
            Extra::Unchecked(index) => self.unchecked(index)?,
        }
        Ok(())
    }

    /// A flag that muted the wrappers would stay set after a trap, and so end all checking. Copies cannot.
    fn unchecked(&mut self, index: u32) -> Result<()> {
        let module = self.plan.module();
        let function = module.function(index);
        let Some(extent) = function.body.clone() else {
            let mut forward = Function::new([]);
            (0..function.parameters.len() as u32).for_each(|parameter| _ = forward.instructions().local_get(parameter));
            forward.instructions().call(index).end();
            self.add(function.type_index, &forward, None);
            return Ok(());
        };
        let copy = body::rewrite(&module.bytes[extent], |operator, code| match *operator {
            Operator::Call { function_index } => {
                _ = code.call(self.additions.function(Extra::Unchecked(function_index)))
            }
            Operator::ReturnCall { function_index } => {
                _ = code.return_call(self.additions.function(Extra::Unchecked(function_index)))
            }
            Operator::RefFunc { function_index } => _ = code.ref_func(self.routes.entry(function_index)),
            _ => {}
        })?;
        self.add_raw(function.type_index, &copy.bytes, None);
        Ok(())
    }
}
