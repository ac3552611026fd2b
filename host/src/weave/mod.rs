//! Rewrites a module so that every call of a contracted function passes through a wrapper.
//!
//! No index changes. A function's body moves to a new function at the end, and its wrapper takes its
//! place, so calls, tables and references all reach the wrapper untouched. An import cannot move, so
//! its uses are redirected instead. Wrappers reach the host through appended funcref globals.

mod body;
mod routes;
mod sections;
mod wrapper;

use crate::plan::Plan;
use anyhow::Result;
use routes::Routes;
use wasmparser::{Parser, Payload, ValType};

/// How many 64-bit words a hook takes. Those that do not fit go ahead of it, through `Spill`.
pub(crate) const HOOK_WORDS: usize = 4;

/// Set in the first argument of `Enter` when the call has replaced its caller's frame. The `Leave` of
/// the call beneath it then ends this one too.
pub(crate) const TAIL_CALLED: i32 = 1 << 30;

/// The globals that are appended to a module, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Added {
    /// `(unused, words) -> unused`
    Spill,
    /// `(contract, words of the arguments) -> token`
    Enter,
    /// `(token, words of the results) -> unused`
    Leave,
    /// `(token, exception)`, in a module that has tags.
    Threw,
    /// In a module that makes tail calls, an i32: 1 while control passes to a function that will
    /// return straight to a wrapper.
    ReturnsToWrapper,
}

/// A vector takes two words. A reference takes one, which says whether it is null.
pub(crate) fn words_in(ty: ValType) -> usize {
    1 + usize::from(ty == ValType::V128)
}

/// Whether another module's functions can get into this one's tables and references.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Company {
    Alone,
    OtherModules,
}

pub(crate) struct Woven {
    pub bytes: Vec<u8>,
    pub map: WovenMap,
}

/// How to find things in a woven module.
pub(crate) struct WovenMap {
    /// Starts the name of every export that was added, and of none that was there.
    prefix: String,
    /// For each function of the woven module. `None` for a wrapper.
    origins: Vec<Option<Origin>>,
}

struct Origin {
    function: u32,
    original_start: usize,
    woven_start: usize,
    /// From each of these offsets in the woven body on, the original is at the second.
    shifts: Vec<(usize, usize)>,
}

impl WovenMap {
    pub(crate) fn is_added(&self, export: &str) -> bool {
        export.starts_with(&self.prefix)
    }

    pub(crate) fn global(&self, added: Added) -> String {
        format!("{}{added:?}", self.prefix)
    }

    pub(crate) fn memory(&self) -> String {
        format!("{}memory", self.prefix)
    }

    /// The start function runs too early to be checked, so it is exported for the host to call.
    pub(crate) fn start(&self) -> String {
        format!("{}start", self.prefix)
    }

    pub(crate) fn function(&self, index: u32) -> String {
        format!("{}function {index}", self.prefix)
    }

    /// A frame of the woven module as one of the original. A wrapper has none.
    pub(crate) fn original_frame(&self, function: u32, offset: Option<usize>) -> Option<(u32, Option<usize>)> {
        let origin = self.origins.get(function as usize)?.as_ref()?;
        let original = |offset: usize| {
            let offset = offset.saturating_sub(origin.woven_start);
            let (woven, original) = origin.shifts.iter().rfind(|(from, _)| *from <= offset).unwrap_or(&(0, 0));
            origin.original_start + original + (offset - woven)
        };
        Some((origin.function, offset.map(original)))
    }
}

pub(crate) fn weave(plan: &Plan, company: Company) -> Result<Woven> {
    let mut prefix = "proviso:".to_owned();
    while plan.module().exports.iter().any(|export| export.name.starts_with(&prefix)) {
        prefix = format!("{prefix}{}:", prefix.len());
    }
    let mut map = WovenMap { prefix, origins: Vec::new() };
    let bytes = sections::encode(plan, &Routes::new(plan, company), &mut map)?;
    let imported = plan.module().functions.iter().filter(|function| function.body.is_none()).count();
    let mut origins = map.origins.iter_mut().skip(imported);
    for payload in Parser::new(0).parse_all(&bytes) {
        if let Payload::CodeSectionEntry(body) = payload?
            && let Some(Some(origin)) = origins.next()
        {
            origin.woven_start = body.range().start;
        }
    }
    Ok(Woven { bytes, map })
}
