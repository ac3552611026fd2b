//! Reads the frames that wrappers keep in globals, and gives their calls to the judge.
//!
//! The running calls form one chain. A link leads to a contract's frame, whose gate has the next link, or to the
//! judge's stack, whose innermost call has it.

use super::lift::Lifter;
use super::slots::Subject;
use super::values::CoreValue;
use super::{ModuleInstance, ModuleMachine};
use crate::abi::ValueType;
use crate::expr::Value;
use crate::expr::eval::{Argument, Stop};
use crate::ids::ContractId;
use crate::runtime::CallMode;
use crate::runtime::judge::{ActiveCall, Token};
use crate::weave::hooks::{FIRST_FRAME_LINK, HOST_LINK, SharedGlobal};
use crate::weave::map::{CompiledPath, Excerpt};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use wasmtime::{AsContextMut, StoreContextMut};

/// A place in the chain.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub(super) token: Token,
    pub(super) link: i32,
}

impl ModuleInstance {
    /// Notes where the chain ends as a call from outside begins. Reading a global would cost a good part of a call,
    /// so it is read only if there can be a frame.
    #[inline]
    pub(crate) fn open_call<T>(&self, store: &mut StoreContextMut<T>) -> Mark {
        let open = self.open_calls.load(Relaxed);
        self.open_calls.store(open.saturating_add(1), Relaxed);
        Mark { token: self.judge.next_token(), link: if open == 0 { HOST_LINK } else { self.top_link(store) } }
    }

    #[cold]
    fn top_link<T>(&self, store: &mut StoreContextMut<T>) -> i32 {
        let mut machine = self.machine(store.as_context_mut(), CallMode::SYNC);
        machine.flag(SharedGlobal::TopFrame).unwrap_or(HOST_LINK)
    }

    /// From now on, calls may be running that the host knows nothing of.
    pub(crate) fn expect_unseen_calls(&self) {
        self.open_calls.store(self.open_calls.load(Relaxed) | 1 << 30, Relaxed);
    }

    /// A call that is cancelled, or that panics, is never closed.
    #[inline]
    pub(crate) fn close_call(&self) {
        self.open_calls.store(self.open_calls.load(Relaxed) - 1, Relaxed);
    }
}

impl<'a, T> ModuleMachine<'a, T> {
    pub(super) fn path(&self, contract: ContractId) -> &'a CompiledPath {
        self.checked.compiled.map.paths[contract].as_ref().expect("only a compiled path has a frame, or resumes")
    }

    /// Moves the frames from `at` on to the judge's stack, each to its place, until `is_end` says so of a place in
    /// the chain. Gives that place.
    fn adopt(&mut self, mut at: Mark, is_end: impl Fn(Mark) -> bool) -> Result<Mark, Stop> {
        let judge = &self.checked.judge;
        while !is_end(at) {
            if at.link == HOST_LINK {
                let Some(beneath) = at.token.0.checked_sub(1) else { break };
                at = Mark { token: Token(beneath), link: judge.with_calls(|calls| calls[beneath].link) };
                continue;
            }
            let contract = ContractId::new((at.link - FIRST_FRAME_LINK) as usize);
            let path = self.path(contract);
            at.link = self.get(path.gate).unwrap_i32();
            // An open gate: a call that did not know of this frame has ended it.
            if at.link == 0 {
                break;
            }
            self.set(path.gate, 0);
            self.count_entry(path);
            let globals = path.frame.iter().flat_map(|frame| frame.arguments.clone());
            let words: Vec<_> = globals.map(|global| self.get(global).unwrap_i64() as u64).collect();
            let call = self.call_at_entry(contract, &mut words.iter())?;
            judge.with_calls(|calls| calls.insert(at.token.0, call));
        }
        Ok(at)
    }

    /// Adopts the frames from `link` down to `mark`.
    pub(super) fn adopt_from(&mut self, link: i32, mark: Mark) -> Result<(), Stop> {
        let top = Mark { token: self.checked.judge.next_token(), link };
        self.adopt(top, |at| at.token <= mark.token && (at.link == mark.link || at.link == HOST_LINK)).map(drop)
    }

    /// Adopts every frame that began after `mark`, where the chain then ends.
    pub(super) fn adopt_since(&mut self, mark: Mark) -> Result<(), Stop> {
        let Some(top) = self.flag(SharedGlobal::TopFrame) else { return Ok(()) };
        self.set_flag(SharedGlobal::TopFrame, mark.link);
        self.adopt_from(top, mark)
    }

    /// Adopts a contract's frame and those above it, if it is in use. Gives its token.
    pub(super) fn adopt_frame_of(&mut self, contract: ContractId) -> Result<Option<Token>, Stop> {
        let beneath = self.get(self.path(contract).gate).unwrap_i32();
        let (Some(top), true) = (self.flag(SharedGlobal::TopFrame), beneath != 0) else { return Ok(None) };
        self.set_flag(SharedGlobal::TopFrame, beneath);
        let own = FIRST_FRAME_LINK + contract.raw() as i32;
        let at = self.adopt(Mark { token: self.checked.judge.next_token(), link: top }, |at| at.link == own)?;
        self.adopt(at, |at| at.link != own)?;
        Ok(Some(at.token))
    }

    /// A call that began unseen, from the words of its arguments.
    pub(super) fn call_at_entry(
        &mut self,
        id: ContractId,
        words: &mut std::slice::Iter<u64>,
    ) -> Result<ActiveCall, Stop> {
        let contract = &self.checked.judge.plan.contracts[id];
        let excerpts = self.path(id).frame.iter().flat_map(|frame| &frame.excerpts);
        let known: Vec<_> = excerpts.map(|excerpt| (excerpt.slot, self.read_excerpt(id, excerpt))).collect();
        let mut slots = vec![Value::Nothing; contract.slots];
        let core = CoreValue::from_words(&self.checked.compiled.shapes[id].parameters, words, &[]);
        Lifter::new(self).arguments(Subject::of(contract), &core, &known, &mut slots)?;
        Ok(ActiveCall::new(id, slots))
    }

    fn read_excerpt(&mut self, id: ContractId, &Excerpt { slot, length_global, first_chunk }: &Excerpt) -> Value {
        let judge = &self.checked.judge;
        let (contract, length) = (&judge.plan.contracts[id], self.get(length_global).unwrap_i64() as usize);
        let chunks = (first_chunk..).take(Excerpt::CHUNKS);
        let start: Vec<_> = chunks.flat_map(|global| self.get(global).unwrap_v128().as_u128().to_le_bytes()).collect();
        // What a step passed is known whole.
        if let Some(mut step) = judge.step_call()
            && Arc::ptr_eq(&judge.plan.callees[step.callee].layout, &contract.layout)
            && let Argument::Value(passed) = step.arguments.swap_remove(slot)
            && passed
                .as_bytes()
                .is_some_and(|it| it.len() == length && it.starts_with(&start[..length.min(start.len())]))
        {
            return passed;
        }
        Value::excerpt(&start, length, contract.layout.signature().parameters[slot].ty != ValueType::Bytes)
    }
}
