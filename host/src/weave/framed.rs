//! The wrapper that tells the host when a call begins and ends. Any contract can be checked so.
//!
//! It calls the body as a function, so every way out of the body, by `br`, `return` or a tail call, comes
//! back through it. Compiled code runs the leading checks that it can, and the hook is told how many held.

use super::additions::encoded;
use super::compile::{Compiled, Core, Emitter, Label, Unsupported};
use super::routes::{Role, Routes};
use super::{Added, Findings, HOOK_WORDS, MOST_PROVEN, PROVEN_SHIFT, TAIL_CALLED, words_in};
use crate::plan::{Clause, Contract};
use wasm_encoder::ValType::I32;
use wasm_encoder::{BlockType, Catch};
use wasmparser::ValType;

const EXNREF: wasm_encoder::ValType = wasm_encoder::ValType::EXNREF;

pub(super) struct Framed<'a, 'e> {
    pub emitter: &'a mut Emitter<'e>,
    pub routes: &'a Routes,
}

/// Why none of a contract is compiled, if so.
pub(super) fn check_compilable(emitter: &Emitter, contract: &Contract) -> Compiled<()> {
    let mut derived = contract.parameter_checks.iter().chain([&contract.result_check]).flatten();
    if derived.any(|&check| emitter.plan.properties[check].is_waived) {
        return Err(Unsupported("the check of a type is waived, so the clauses can meet values outside it".to_owned()));
    }
    Ok(())
}

impl Framed<'_, '_> {
    /// With `findings`, clauses are compiled, and it is told which.
    pub(super) fn wrapper(&mut self, index: usize, target: u32, mut findings: Option<&mut Findings>) {
        let plan = self.emitter.plan;
        let contract = &plan.contracts[index];
        let function = plan.module().function(contract.function);
        let arguments: Vec<Core> = (0..).zip(function.parameters.iter().copied()).collect();
        let [token, was_tail_called, proven, has_values] = [(); 4].map(|()| self.emitter.local(I32));
        let flag = self.routes.global(Added::ReturnsToWrapper);
        if let Some(flag) = flag {
            self.emitter.op().global_get(flag).local_set(was_tail_called).i32_const(0).global_set(flag);
        }
        if let Err(why) = check_compilable(self.emitter, contract) {
            findings.take().iter_mut().for_each(|findings| findings.leave_all(contract, &why));
        }

        if let Some(findings) = &mut findings {
            let stop = self.emitter.block();
            let bind = |emitter: &mut Emitter| {
                (0..contract.layout.parameters.len())
                    .for_each(|position| emitter.bind_parameter(&contract.layout, position, &arguments))
            };
            // An `old` may rely on the preconditions, so it is taken only once they are known to hold.
            if self.prove(stop, proven, bind, &contract.preconditions, findings) {
                for (slot, earlier) in &contract.olds {
                    let value = self.emitter.attempt(stop, |emitter| emitter.snapshot(earlier));
                    self.emitter.slots.extend(value.map(|value| (*slot, value)));
                }
            }
            self.emitter.op().i32_const(1).local_set(has_values);
            self.emitter.close();
            self.emitter.forget_buffers();
        }
        self.call_hook(Added::Enter, &arguments, |emitter| {
            let tag = index as i32;
            emitter
                .op()
                .i32_const(tag | TAIL_CALLED)
                .i32_const(tag)
                .local_get(was_tail_called)
                .select()
                .local_get(proven)
                .i32_or();
        });
        self.emitter.op().local_set(token);
        if flag.is_some() {
            self.emitter.op().local_get(was_tail_called).if_(BlockType::Empty);
            self.prepare_call(target, &arguments);
            self.emitter.op().return_call(target).end();
        }

        let threw = self.routes.global(Added::Threw);
        if threw.is_some() {
            self.emitter
                .op()
                .block(BlockType::Result(EXNREF))
                .try_table(BlockType::Empty, [Catch::AllRef { label: 0 }]);
        }
        self.prepare_call(target, &arguments);
        self.emitter.op().call(target);
        let results = self.emitter.keep_all(&function.results);
        self.emitter.op().i32_const(0).local_set(proven);
        if let Some(findings) = findings {
            self.emitter.op().local_get(has_values);
            let stop = self.emitter.when(None);
            self.prove(
                stop,
                proven,
                |emitter| emitter.bind_result(&contract.layout, &results),
                &contract.postconditions,
                findings,
            );
            self.emitter.close();
        }
        self.call_hook(Added::Leave, &results, |emitter| _ = emitter.op().local_get(token).local_get(proven).i32_or());
        self.emitter.op().drop();
        self.emitter.push_all(&results);
        if let Some(threw) = threw {
            let (exception, hook_type) = (self.emitter.local(EXNREF), plan.module().type_count + 1);
            let mut op = self.emitter.op();
            op.return_().end().unreachable().end().local_set(exception);
            op.local_get(token)
                .local_get(exception)
                .global_get(threw)
                .call_ref(hook_type)
                .local_get(exception)
                .throw_ref();
        }
    }

    /// Counts in `proven` the types, which `bind` checks, and then each clause. Gives whether all compiled.
    fn prove(
        &mut self,
        stop: Label,
        proven: u32,
        bind: impl FnOnce(&mut Emitter),
        clauses: &[Clause],
        findings: &mut Findings,
    ) -> bool {
        let mark = |emitter: &mut Emitter, count: usize| {
            _ = emitter.op().i32_const((count as i32) << PROVEN_SHIFT).local_set(proven)
        };
        let mut so_far = self.emitter.attempt(stop, |emitter| {
            bind(emitter);
            mark(emitter, 1);
            Ok(())
        });
        for (count, clause) in (2..).zip(clauses) {
            so_far = match so_far {
                Ok(()) if count <= MOST_PROVEN => {
                    self.emitter.attempt(stop, |emitter| emitter.require(&clause.node).map(|()| mark(emitter, count)))
                }
                Ok(()) => Err(Unsupported("too many clauses come before it".to_owned())),
                Err(_) => Err(Unsupported("it follows a clause that is not compiled".to_owned())),
            };
            findings.note(clause.property, so_far.clone());
        }
        so_far.is_ok()
    }

    pub(super) fn thunk(&mut self, import: u32) {
        let arguments: Vec<Core> =
            (0..).zip(self.emitter.plan.module().function(import).parameters.iter().copied()).collect();
        self.prepare_call(import, &arguments);
        self.emitter.op().return_call(import);
    }

    /// Takes the values that a quick wrapper kept, which end with the results, and gives the results back.
    pub(super) fn late(&mut self, contract: usize, kept: &[ValType]) -> u32 {
        let results = &self.emitter.plan.module().function(self.emitter.plan.contracts[contract].function).results;
        let values: Vec<Core> = (0..).zip(kept.iter().copied()).collect();
        self.call_hook(Added::Late, &values, |emitter| _ = emitter.op().i32_const(contract as i32));
        self.emitter.op().drop();
        self.emitter.push_all(&values[values.len() - results.len()..]);
        self.emitter.additions.function_type(kept.iter().map(encoded), results.iter().map(encoded))
    }

    fn prepare_call(&mut self, target: u32, arguments: &[Core]) {
        if let Some(flag) = self.routes.global(Added::ReturnsToWrapper) {
            let is_ours = !matches!(self.routes.roles[target as usize], Role::Import);
            self.emitter.op().i32_const(is_ours.into()).global_set(flag);
        }
        self.emitter.push_all(arguments);
    }

    /// Hands values to a hook, and leaves its result on the stack.
    fn call_hook(&mut self, hook: Added, values: &[Core], push_tag: impl FnOnce(&mut Emitter)) {
        let words: Vec<_> =
            values.iter().flat_map(|&(local, ty)| (0..words_in(ty)).map(move |lane| (local, ty, lane as u8))).collect();
        let mut chunks = words.chunks(HOOK_WORDS);
        let last = chunks.next_back().unwrap_or_default();
        for chunk in chunks {
            self.emitter.op().i32_const(0);
            self.pass(Added::Spill, chunk);
            self.emitter.op().drop();
        }
        push_tag(self.emitter);
        self.pass(hook, last);
    }

    fn pass(&mut self, hook: Added, words: &[(u32, ValType, u8)]) {
        let hook_type = self.emitter.plan.module().type_count;
        let mut op = self.emitter.op();
        for &(local, ty, lane) in words {
            op.local_get(local);
            match ty {
                ValType::I32 => op.i64_extend_i32_u(),
                ValType::I64 => &mut op,
                ValType::F32 => op.i32_reinterpret_f32().i64_extend_i32_u(),
                ValType::F64 => op.i64_reinterpret_f64(),
                ValType::V128 => op.i64x2_extract_lane(lane),
                ValType::Ref(_) => op.ref_is_null().i64_extend_i32_u(),
            };
        }
        (words.len()..HOOK_WORDS).for_each(|_| _ = op.i64_const(0));
        op.global_get(self.routes.global(hook).expect("a module with wrappers has these hooks")).call_ref(hook_type);
    }
}
