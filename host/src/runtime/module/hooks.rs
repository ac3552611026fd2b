//! The host functions that wrappers call.

use super::values::{CoreValues, Lifter};
use super::{Checked, InstanceMachine};
use crate::expr::eval::{Machine, Stop, Trap};
use crate::expr::{TrapKind, Type, Value};
use crate::runtime::Entry;
use crate::runtime::judge::{Call, Entering, Subject, lock};
use crate::weave::{Added, HOOK_WORDS, MOST_PROVEN, PROVEN_SHIFT, TAIL_CALLED};
use std::borrow::Cow;
use std::sync::Arc;
use wasmtime::{AsContextMut, Caller, ExnRef, Func, Instance, Result, Rooted, StoreContextMut, Tag};

type Words = [u64; HOOK_WORDS];

pub(super) fn install<T: 'static>(
    checked: &Arc<Checked>,
    store: &mut StoreContextMut<T>,
    entry: &'static Entry<T>,
    instance: Instance,
) -> Result<()> {
    if let Some(global) = instance.get_global(&mut *store, &checked.compiled.map.global(Added::Overwrite)) {
        let checked = checked.clone();
        let hook = move |mut caller: Caller<T>, change: i32, address: u64, offset: u64, length: u64, _: u64| {
            let address = i128::from(address) + i128::from(offset);
            checked.machine(caller.as_context_mut(), entry).overwrite(change, address, length)?;
            wasmtime::error::Ok(0)
        };
        let hook = Func::wrap(&mut *store, hook);
        global.set(&mut *store, hook.into())?;
    }
    for added in [Added::Spill, Added::Enter, Added::Leave, Added::Late, Added::Threw] {
        let Some(global) = instance.get_global(&mut *store, &checked.compiled.map.global(added)) else { continue };
        let hook = match added {
            Added::Spill => word_hook(checked, store, entry, |machine, _, words| {
                lock(&machine.checked.spilled).extend(words);
                Ok(0)
            }),
            Added::Enter => word_hook(checked, store, entry, |machine, tag, words| {
                let (contract, proven) = split_tag(tag);
                let token = (tag & TAIL_CALLED == 0)
                    .then(|| machine.checked.judge.enter_by_lane(contract, &words, proven))
                    .flatten();
                token.map_or_else(|| Ok(machine.enter(tag, words)?), |token| Ok(token as i32))
            }),
            Added::Leave => word_hook(checked, store, entry, |machine, tag, words| {
                let (token, proven) = split_tag(tag);
                if !machine.checked.judge.leave_by_lane(token, words[0], proven) {
                    machine.leave(tag, words)?;
                }
                Ok(0)
            }),
            Added::Late => word_hook(checked, store, entry, |machine, contract, words| {
                Ok(machine.late(contract as usize, words).map(|()| 0)?)
            }),
            _ => {
                let checked = checked.clone();
                Func::wrap(
                    &mut *store,
                    move |mut caller: Caller<T>, token: u32, exception: Option<Rooted<ExnRef>>| -> Result<()> {
                        if checked.judge.is_muted() {
                            return Ok(());
                        }
                        let mut machine = checked.machine(caller.as_context_mut(), entry);
                        let trap =
                            Trap { frames: machine.frames(), ..exception_trap(machine.exception_kind(exception)) };
                        Ok(checked.judge.unwind(&mut machine, token as usize, &trap)?)
                    },
                )
            }
        };
        global.set(&mut *store, hook.into())?;
    }
    Ok(())
}

fn word_hook<T: 'static>(
    checked: &Arc<Checked>,
    store: &mut StoreContextMut<T>,
    entry: &'static Entry<T>,
    hook: impl Fn(&mut InstanceMachine<T>, i32, Words) -> Result<i32> + Send + Sync + 'static,
) -> Func {
    let checked = checked.clone();
    Func::wrap(store, move |mut caller: Caller<T>, tag: i32, a: u64, b: u64, c: u64, d: u64| -> Result<i32> {
        if checked.judge.is_muted() {
            return Ok(0);
        }
        hook(&mut checked.machine(caller.as_context_mut(), entry), tag, [a, b, c, d])
    })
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

impl<T> InstanceMachine<'_, T> {
    pub(super) fn exception_kind(&mut self, exception: Option<Rooted<ExnRef>>) -> TrapKind {
        let thrown = exception.and_then(|exception| exception.tag(&mut self.store).ok());
        let tags = self
            .checked
            .handles()
            .tags
            .iter()
            .filter(|(_, tag)| thrown.is_some_and(|thrown| Tag::eq(tag, &thrown, &self.store)));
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

    #[inline(never)]
    fn enter(&mut self, tag: i32, words: Words) -> Result<i32, Stop> {
        let (judge, (index, proven)) = (&self.checked.judge, split_tag(tag));
        let (contract, shape) = (&judge.plan.contracts[index], &self.checked.compiled.shapes[index]);
        let words = self.all_words(shape.parameter_words, &words);
        let mut slots = vec![Value::Nothing; contract.slots];
        let needs_only_excerpts = proven > contract.preconditions.len() && !shape.needs_content_later;
        let lifter = Lifter { needs_only_excerpts, ..Lifter::new(self.memory(), contract.span.as_ref()) };
        let mistyped = lifter.parameters(&contract.layout, &mut words.iter(), &mut slots)?;
        Ok(judge.enter(
            self,
            Entering { contract: index, slots, mistyped, is_tail_call: tag & TAIL_CALLED != 0 },
            proven,
        )? as i32)
    }

    #[inline(never)]
    fn leave(&mut self, tag: i32, last: Words) -> Result<(), Stop> {
        let (judge, (token, proven)) = (&self.checked.judge, split_tag(tag));
        let mut words = None;
        while let Some((mut call, is_own)) = judge.pop(token) {
            if !is_own && !call.is_tail_call {
                // Its wrapper never ended it, so another module's exception has passed through it.
                judge.trapped(self, &mut call, &exception_trap(TrapKind::Exception(Vec::new())))?;
                continue;
            }
            let words = words
                .get_or_insert_with(|| self.all_words(self.checked.compiled.shapes[call.contract].result_words, &last));
            self.end(call, &mut words.iter(), if is_own { proven } else { 0 })?;
            if is_own {
                break;
            }
        }
        Ok(())
    }

    /// Takes over a call that began in a quick wrapper.
    fn late(&mut self, index: usize, last: Words) -> Result<(), Stop> {
        let (contract, shape) = (&self.checked.judge.plan.contracts[index], &self.checked.compiled.shapes[index]);
        let old_words: usize = contract
            .olds
            .iter()
            .map(|(_, earlier)| if matches!(earlier.ty, Type::Bool | Type::Double) { 1 } else { 2 })
            .sum();
        let words = self.all_words(shape.parameter_words + old_words + shape.result_words, &last);
        let (words, mut slots) = (&mut words.iter(), vec![Value::Nothing; contract.slots]);
        Lifter::new(self.memory(), contract.span.as_ref()).parameters(&contract.layout, words, &mut slots)?;
        for (slot, earlier) in &contract.olds {
            slots[*slot] = match earlier.ty {
                Type::Bool => Value::Bool(words.bits() != 0),
                Type::Double => Value::Double(f64::from_bits(words.bits())),
                _ => Value::Int(words.vector() as i128),
            };
        }
        self.end(Call::begun_unseen(index, slots), words, 0)
    }

    fn end(&mut self, mut call: Call, results: &mut std::slice::Iter<u64>, proven: usize) -> Result<(), Stop> {
        let judge = &self.checked.judge;
        let contract = &judge.plan.contracts[call.contract];
        let (result, address, mistyped) =
            Lifter::new(self.memory(), contract.span.as_ref()).result(&contract.layout, results)?;
        call.slots[contract.layout.result] = result;
        if let Some(slot) = contract.layout.result_address() {
            call.slots[slot] = Value::Int(address);
        }
        call.proven = proven;
        judge.leave(self, &mut call, mistyped.as_ref())?;
        self.arm_counters(&call);
        Ok(())
    }
}

/// A contract or a token, and how many checks compiled code has found true.
#[inline]
fn split_tag(tag: i32) -> (usize, usize) {
    (tag as usize & ((1 << PROVEN_SHIFT) - 1), (tag >> PROVEN_SHIFT) as usize & MOST_PROVEN)
}
