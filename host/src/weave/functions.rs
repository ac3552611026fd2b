//! Writes the code of every function of a woven module.

use super::additions::{Additions, Extra};
use super::compile::{Emitter, Helper};
use super::map::BodyOrigin;
use super::passes::{self, CallsUnchecked, Pass};
use super::purity::{Lasting, Purity};
use super::routes::{Role, Routes};
use super::wrapper::counters::Counters;
use super::wrapper::{self, Hosted, Standalone, WrappedBody, host_path};
use super::{Mode, UncompiledClauses, WovenMap};
use crate::ids::ContractId;
use crate::plan::Plan;
use anyhow::Result;
use wasm_encoder::ValType::I64;
use wasm_encoder::{CodeSection, Function, FunctionSection};

pub(super) struct Functions<'a> {
    pub plan: &'a Plan,
    pub mode: Mode,
    pub routes: &'a Routes,
    pub purity: Purity,
    pub additions: Additions,
    pub map: WovenMap,
    pub uncompiled: UncompiledClauses,
    pub counters: Counters,
    pub types: FunctionSection,
    pub code: CodeSection,
}

impl Functions<'_> {
    fn add(&mut self, type_index: u32, function: &Function, origin: Option<BodyOrigin>) {
        self.types.function(type_index);
        self.code.function(function);
        self.map.origins.push(origin);
    }

    fn add_raw(&mut self, type_index: u32, body: &[u8], origin: Option<BodyOrigin>) {
        self.types.function(type_index);
        self.code.raw(body);
        self.map.origins.push(origin);
    }

    /// Adds a function of the same type as an original one.
    fn add_like(&mut self, function: u32, write: impl FnOnce(&mut Emitter)) {
        let function = self.plan.module().function(function);
        let mut emitter = Emitter::new(self.plan, &mut self.additions, function.parameters.len());
        write(&mut emitter);
        let (code, _) = emitter.finish();
        self.add(function.type_index, &code, None);
    }

    pub(super) fn write_all(&mut self) -> Result<()> {
        let (module, routes) = (self.plan.module(), self.routes);
        for role in &routes.roles {
            match *role {
                Role::Import => self.map.origins.push(None),
                Role::Body(index) => self.body(index, passes::needed(module, routes, index))?,
                Role::Wrapper { contract, target } if self.mode.is_interpreted() => {
                    self.extra(Extra::HostPath { contract, target })?
                }
                Role::Wrapper { contract, target } => self.wrapper(contract, target)?,
                Role::Allocator { entry, target } => {
                    let (type_index, code) =
                        wrapper::allocator::write(self.plan, routes, &mut self.additions, entry, target);
                    self.add(type_index, &code, None);
                }
                Role::Thunk { import, target, refuses_pure_calls } => self.add_like(import, |emitter| {
                    if refuses_pure_calls {
                        passes::undo::refuse(&mut emitter.code, emitter.additions, Lasting::Wasi);
                    }
                    host_path::forward(emitter, routes, import, target)
                }),
            }
        }
        // Writing one may ask for more.
        let mut next = 0;
        while let Some(extra) = self.additions.functions.get_index(next).cloned() {
            self.extra(extra)?;
            next += 1;
        }
        if self.mode == Mode::Standalone {
            let (type_index, reader) = self.counters.reader(&mut self.additions);
            self.add(type_index, &reader, None);
        }
        Ok(())
    }

    fn body(&mut self, index: u32, mut passes: Vec<Box<dyn Pass + '_>>) -> Result<()> {
        let module = self.plan.module();
        let function = module.function(index);
        if passes.is_empty() {
            let original = &module.bytes[function.body.clone().unwrap_or_default()];
            self.add_raw(function.type_index, original, Some(BodyOrigin::of(module, index, 0, vec![(0, 0)])));
        } else {
            let edited = passes::edit(module, index, &mut self.additions, &mut passes)?;
            let (code, start) = edited.to_function();
            self.add(function.type_index, &code, Some(BodyOrigin::of(module, index, start, edited.shifts)));
        }
        Ok(())
    }

    fn wrapper(&mut self, id: ContractId, target: u32) -> Result<()> {
        let (module, contract) = (self.plan.module(), &self.plan.contracts[id]);
        let function = module.function(contract.function);
        let mut emitter = Emitter::new(self.plan, &mut self.additions, function.parameters.len());
        let mut body = WrappedBody::new(&mut emitter, self.routes, target)?;
        if self.mode == Mode::Standalone {
            let mut policy =
                Standalone::new(&mut emitter, contract, &mut self.counters, &mut self.uncompiled, &self.purity);
            wrapper::write(&mut emitter, contract, &mut policy, &mut body);
        } else {
            let mut policy = Hosted::new(&mut emitter, id, target, self.routes, &mut self.uncompiled);
            wrapper::write(&mut emitter, contract, &mut policy, &mut body);
            self.map.paths[id] = policy.path;
            self.map.premises[id] = policy.premises;
        }
        let (code, start) = emitter.finish();
        self.add(function.type_index, &code, body.origin(module, start));
        Ok(())
    }

    fn extra(&mut self, extra: Extra) -> Result<()> {
        let (plan, module, routes) = (self.plan, self.plan.module(), self.routes);
        match extra {
            Extra::Helper(helper) => {
                let type_index = self.additions.function_type([I64; Helper::PARAMETERS], [I64]);
                self.add_raw(type_index, &helper.body(module)?, None);
            }
            Extra::HostPath { contract, target } => self.add_like(plan.contracts[contract].function, |emitter| {
                host_path::whole_call(emitter, routes, contract, target)
            }),
            Extra::ResumeOnHost { contract, kept } => {
                let mut emitter = Emitter::new(plan, &mut self.additions, kept.len());
                let type_index = host_path::end_of_call(&mut emitter, contract, &kept);
                let (code, _) = emitter.finish();
                self.add(type_index, &code, None);
            }
            Extra::Overwrite(operands) => {
                let (type_index, notice) = passes::undo::notice(&mut self.additions, &operands);
                self.add(type_index, &notice, None);
            }
            Extra::Trap { counter, .. } => {
                let mut trap = Function::new([]);
                trap.instructions().global_get(counter).i64_const(1).i64_add().global_set(counter).unreachable().end();
                let type_index = self.additions.function_type([], []);
                self.add(type_index, &trap, None);
            }
            // A flag that muted the wrappers would stay set after a trap, and so end all checking. Copies cannot.
            Extra::Unchecked(index) if module.function(index).body.is_some() => {
                let mut passes = passes::needed(module, routes, index);
                passes.insert(0, Box::new(CallsUnchecked));
                self.body(index, passes)?
            }
            Extra::Unchecked(import) => self.add_like(import, |emitter| {
                emitter.push_all(&emitter.arguments(import));
                emitter.op().call(import);
            }),
        }
        Ok(())
    }
}
