//! The host functions that wrappers call.

use super::lift::Lifter;
use super::slots::Subject;
use super::values::CoreValue;
use super::{Mark, ModuleInstance, ModuleMachine};
use crate::abi::Part;
use crate::expr::eval::{Machine, Stop, Trap};
use crate::expr::{TrapKind, Type, Value};
use crate::ids::ContractId;
use crate::runtime::CallMode;
use crate::runtime::judge::{ActiveCall, Token, lock};
use crate::weave::hooks::{HOOK_WORDS, HOST_LINK, Hook, SharedGlobal, Tag};
use std::borrow::Cow;
use std::sync::Arc;
use wasmtime::{AsContextMut, Caller, ExnRef, ExternRef, Func, Result, Rooted, StoreContextMut};

type Words = [u64; HOOK_WORDS];

pub(super) fn install<T: 'static>(
    checked: &Arc<ModuleInstance>,
    store: &mut StoreContextMut<T>,
    mode: &'static CallMode<T>,
) -> Result<()> {
    for &(global, index) in &checked.compiled.map.shared {
        let SharedGlobal::Hook(hook) = global else { continue };
        let own = checked.clone();
        let function = if hook == Hook::Threw {
            Func::wrap(&mut *store, move |mut caller: Caller<T>, tag: i64, exception| -> Result<()> {
                Ok(own.machine(caller.as_context_mut(), mode).threw(Tag::unpack(tag), exception)?)
            })
        } else if hook == Hook::Reference {
            Func::wrap(&mut *store, move |mut caller: Caller<T>, reference: Option<Rooted<ExternRef>>| {
                if !own.judge.is_muted() {
                    let value = own.machine(caller.as_context_mut(), mode).referent(reference);
                    lock(&own.references).push(value);
                }
            })
        } else {
            Func::wrap(
                &mut *store,
                move |mut caller: Caller<T>, tag: i64, a: u64, b: u64, c: u64, d: u64| -> Result<u32> {
                    Ok(own.machine(caller.as_context_mut(), mode).hook(hook, tag, [a, b, c, d])?)
                },
            )
        };
        checked.machine(store.as_context_mut(), mode).set(index, function);
    }
    Ok(())
}

fn exception_trap(kind: TrapKind) -> Trap {
    Trap {
        kind,
        description: "the guest threw an exception".to_owned(),
        status: None,
        frames: Vec::new(),
        cause: Box::new(()),
    }
}

impl<T> ModuleMachine<'_, T> {
    fn hook(&mut self, hook: Hook, tag: i64, words: Words) -> Result<u32, Stop> {
        match hook {
            Hook::Overwrite => self.overwrite(tag, i128::from(words[0]) + i128::from(words[1]), words[2])?,
            Hook::Memory => return self.memory_event(tag, words),
            _ if self.checked.judge.is_muted() => {}
            Hook::Enter => return Ok(self.enter(Tag::unpack(tag), words)?.0 as u32),
            Hook::Leave => self.leave(Tag::unpack(tag), words)?,
            Hook::ResumeOnHost => self.resume(Tag::unpack(tag), words)?,
            Hook::Spill | Hook::Threw | Hook::Reference => lock(&self.checked.spilled).extend(words),
        }
        Ok(0)
    }

    pub(super) fn exception_kind(&mut self, exception: Option<Rooted<ExnRef>>) -> TrapKind {
        let thrown = exception.and_then(|exception| exception.tag(&mut self.store).ok());
        let is_thrown = |tag| thrown.is_some_and(|thrown| wasmtime::Tag::eq(tag, &thrown, &self.store));
        let tags = self.checked.handles().tags.iter().filter(|(_, tag)| is_thrown(tag));
        TrapKind::Exception(tags.map(|(name, _)| name.clone()).collect())
    }

    /// The hook's own words, after those that were sent ahead to make up `count`.
    fn all_words<'w>(&self, count: usize, last: &'w Words) -> Cow<'w, [u64]> {
        let ahead = count.saturating_sub(1) / HOOK_WORDS * HOOK_WORDS;
        if ahead == 0 {
            return Cow::Borrowed(last);
        }
        let spilled = std::mem::take(&mut *lock(&self.checked.spilled));
        [&spilled[spilled.len().saturating_sub(ahead)..], last].concat().into()
    }

    /// The JavaScript values that were sent ahead of a hook's words.
    fn references_for(&self, parts: &[Part]) -> Vec<Value> {
        if parts.contains(&Part::JsReference) {
            std::mem::take(&mut *lock(&self.checked.references))
        } else {
            Vec::new()
        }
    }

    fn enter(&mut self, Tag { subject, proven, is_tail_call, link, .. }: Tag, words: Words) -> Result<Token, Stop> {
        let (judge, id) = (&self.checked.judge, ContractId::new(subject));
        let (contract, shape) = (&judge.plan.contracts[id], &self.checked.compiled.shapes[id]);
        let words = self.all_words(shape.parameter_words, &words);
        let mut slots = vec![Value::Nothing; contract.slots];
        let core = CoreValue::from_words(&shape.parameters, &mut words.iter(), &self.references_for(&shape.parameters));
        let mut lifter = Lifter::new(self);
        lifter.needs_only_excerpts = proven >= shape.content_needed_until;
        let mut mistyped = lifter.arguments(Subject::of(contract), &core, &[], &mut slots)?;
        let mut call = judge.arrive(id, slots, &mut mistyped);
        if shape.keeps_arguments {
            call.arguments = core.iter().map(CoreValue::bits).collect();
        }
        (call.proven, call.is_tail_call, call.link) = (proven, is_tail_call, link);
        judge.enter(self, call, &mistyped)
    }

    /// The calls above the one that a tag's token stands for are then all on the judge's stack.
    fn token_of(&mut self, tag: &Tag) -> Result<Token, Stop> {
        if tag.link > HOST_LINK {
            self.adopt_from(tag.link, Mark { token: Token(tag.subject + 1), link: HOST_LINK })?;
        }
        Ok(Token(tag.subject))
    }

    fn leave(&mut self, tag: Tag, last: Words) -> Result<(), Stop> {
        let (judge, token) = (&self.checked.judge, self.token_of(&tag)?);
        let mut words = None;
        while let Some((mut call, is_own)) = judge.pop(token) {
            if !is_own && !call.is_tail_call {
                // Its wrapper never ended it, so another module's exception has passed through it.
                judge.trapped(self, &mut call, &exception_trap(TrapKind::Exception(Vec::new())))?;
                continue;
            }
            let shape = &self.checked.compiled.shapes[call.contract];
            let (words, references) = words.get_or_insert_with(|| {
                (self.all_words(shape.result_words, &last), self.references_for(&shape.results))
            });
            call.proven = 0;
            self.end(call, &CoreValue::from_words(&shape.results, &mut words.iter(), references))?;
            if is_own {
                break;
            }
        }
        Ok(())
    }

    /// Takes over a call that began unseen.
    fn resume(&mut self, Tag { subject, proven, .. }: Tag, last: Words) -> Result<(), Stop> {
        let (judge, id) = (&self.checked.judge, ContractId::new(subject));
        let (path, shape) = (self.path(id), &self.checked.compiled.shapes[id]);
        let variable_words: usize = path.variables.iter().map(|(_, ty)| 1 + usize::from(*ty == Type::Int)).sum();
        let words = self.all_words(shape.parameter_words + variable_words + shape.result_words, &last);
        let words = &mut words.iter();
        let mut call = self.call_at_entry(id, words)?;
        let mut word = || words.next().copied().unwrap_or_default();
        for (slot, ty) in &path.variables {
            call.slots[*slot] = match ty {
                Type::Bool => Value::Bool(word() != 0),
                Type::Double => Value::Double(f64::from_bits(word())),
                _ => Value::Int(i128::from(word()) | i128::from(word() as i64) << 64),
            };
        }
        // Its frame is still in use only if calls above it never ended.
        if path.frame.is_some()
            && let Some(token) = self.adopt_frame_of(id)?
        {
            let above = judge.unwind(self, Token(token.0 + 1), &exception_trap(TrapKind::Exception(Vec::new())));
            judge.forget_calls(token);
            above?;
        } else if path.frame.is_some() {
            self.count_entry(path);
        }
        call.proven = proven;
        self.end(call, &CoreValue::from_words(&shape.results, words, &[]))
    }

    fn end(&mut self, mut call: ActiveCall, results: &[CoreValue]) -> Result<(), Stop> {
        let judge = &self.checked.judge;
        let contract = &judge.plan.contracts[call.contract];
        judge.end_handles(&call);
        let arguments: Vec<_> = call.arguments.iter().copied().map(CoreValue::Bits).collect();
        let was_zeroed = !arguments.is_empty() && judge.is_made_by_a_step(&call);
        let fault =
            Lifter::new(self).outcome(Subject::of(contract), &arguments, results, &mut call.slots, was_zeroed)?;
        judge.after_body(self, &mut call, &Vec::from_iter(fault.map(|why| (contract.layout.result, why))))?;
        self.let_wrapper_count(&call);
        Ok(())
    }

    fn threw(&mut self, tag: Tag, exception: Option<Rooted<ExnRef>>) -> Result<(), Stop> {
        let judge = &self.checked.judge;
        if judge.is_muted() {
            return Ok(());
        }
        let token = match tag.is_frame {
            true => self.adopt_frame_of(ContractId::new(tag.subject))?.unwrap_or(judge.next_token()),
            false => self.token_of(&tag)?,
        };
        let trap = Trap { frames: self.backtrace(), ..exception_trap(self.exception_kind(exception)) };
        judge.unwind(self, token, &trap)
    }
}
