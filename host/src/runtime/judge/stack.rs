//! The calls that the judge has begun and not ended. A trap skips the wrappers, and a backtrace is cut short, so it
//! keeps a stack of its own.

use super::{Judge, lock};
use crate::expr::Value;
use crate::expr::eval::weight;
use crate::ids::ContractId;
use crate::limits::{Limit, LimitReached, WAITING_BYTES};
use crate::units::size_text;
use std::sync::atomic::Ordering::Relaxed;

/// A place in the stack. It stands for the call there, and for all that began later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Token(pub usize);

/// One call of a contracted function.
#[derive(Clone)]
pub(crate) struct ActiveCall {
    pub contract: ContractId,
    pub slots: Vec<Value>,
    /// In a module, its core arguments, if it writes through them.
    pub arguments: Vec<u64>,
    /// It ends when the call beneath it does, with the same results.
    pub is_tail_call: bool,
    pub(super) origin: Origin,
    /// A clause was false and the call went on, so no later one is judged.
    pub is_broken: bool,
    /// No clause has been false, not even a waived one.
    pub all_held: bool,
    /// How many of its checks, from the first, compiled code has come through.
    pub proven: usize,
    /// A bit for each of the first 64 `sometimes` that was true.
    pub sometimes: u64,
    /// In a module, the link to the compiled frame beneath it.
    pub link: i32,
    /// What it holds, with the calls beneath it.
    kept_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Guest,
    Host { expects_refusal: bool },
}

impl ActiveCall {
    #[inline]
    pub(crate) fn new(contract: ContractId, slots: Vec<Value>) -> ActiveCall {
        ActiveCall {
            contract,
            slots,
            arguments: Vec::new(),
            is_tail_call: false,
            origin: Origin::Guest,
            is_broken: false,
            all_held: true,
            proven: 0,
            sometimes: 0,
            link: 0,
            kept_bytes: 0,
        }
    }

    #[inline]
    pub(crate) fn by_embedder(contract: ContractId, slots: Vec<Value>) -> ActiveCall {
        ActiveCall { origin: Origin::Host { expects_refusal: false }, ..ActiveCall::new(contract, slots) }
    }
}

impl Judge {
    /// The token that the next call will get.
    #[inline]
    pub(crate) fn next_token(&self) -> Token {
        Token(self.call_count.load(Relaxed))
    }

    pub(crate) fn push(&self, mut call: ActiveCall) -> Result<Token, LimitReached> {
        self.with_calls(|calls| {
            let beneath = calls.last().map_or(0, |call| call.kept_bytes);
            if beneath > WAITING_BYTES {
                let limit = size_text(WAITING_BYTES as u64);
                let message = format!("the checked calls that wait for their results hold more than {limit}");
                return Err(LimitReached(Limit::WaitingCalls, message));
            }
            call.kept_bytes = beneath + size_of::<ActiveCall>() + weight::own_bytes_of(call.slots.iter());
            calls.push(call);
            Ok(Token(calls.len() - 1))
        })
    }

    /// The innermost call, if it began at `token` or later, and whether it began at `token`.
    pub(crate) fn pop(&self, token: Token) -> Option<(ActiveCall, bool)> {
        self.with_calls(|calls| {
            if calls.len() <= token.0 {
                return None;
            }
            Some((calls.pop()?, calls.len() == token.0))
        })
    }

    /// Drops the calls from `token` on, unjudged.
    pub(crate) fn forget_calls(&self, token: Token) {
        self.with_calls(|calls| calls.truncate(token.0));
    }

    /// `change` must not call the judge.
    pub(crate) fn with_calls<R>(&self, change: impl FnOnce(&mut Vec<ActiveCall>) -> R) -> R {
        let calls = &mut lock(&self.calls);
        let outcome = change(calls);
        self.call_count.store(calls.len(), Relaxed);
        outcome
    }
}
