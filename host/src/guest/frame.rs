//! The frames of a backtrace, and the one of them at which a failure is said to be.

use super::Guest;
use super::module::shorter_names;
use std::fmt;
use std::sync::Arc;

/// How many parts of a path tell one library's `src/lib.rs` from another's.
const PATH_PARTS: usize = 3;

#[derive(PartialEq)]
pub(crate) struct Frame {
    pub function: String,
    pub source: Option<SourceLine>,
    /// In its module. An inlined function has that of the code that it is in.
    pub offset: Option<usize>,
    pub is_inlined: bool,
    pub is_standard: bool,
    /// As with the functions that a panic or an abort passes through.
    pub never_returns: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SourceLine {
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
}

/// Where in a guest something failed.
pub(crate) struct FailurePlace {
    /// As a waiver names it.
    pub name: String,
    /// From the innermost frame to the one that is named.
    frames: Vec<Arc<Frame>>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.function, if self.is_inlined { " (inlined)" } else { "" })?;
        if let Some(SourceLine { file, line, column }) = &self.source {
            write!(f, " at {file}:{line}{}", column.map(|column| format!(":{column}")).unwrap_or_default())?;
        }
        self.offset.filter(|_| !self.is_inlined).map_or(Ok(()), |offset| write!(f, " (offset {offset:#x})"))
    }
}

impl Frame {
    fn place(&self) -> String {
        match (&self.source, self.offset) {
            (Some(SourceLine { file, line, .. }), _) => {
                let start = file.rmatch_indices('/').nth(PATH_PARTS - 1).map_or(0, |(at, _)| at + 1);
                format!("{}:{line}", &file[start..])
            }
            (None, Some(offset)) => format!("{offset:#x}"),
            (None, None) => self.function.clone(),
        }
    }

    fn is_at(&self, place: &str) -> bool {
        let is_line =
            |SourceLine { file, line, .. }: &SourceLine| format!("/{file}:{line}").ends_with(&format!("/{place}"));
        self.function == place
            || shorter_names(&self.function).iter().any(|name| name == place)
            || self.offset.is_some_and(|offset| format!("{offset:#x}") == place)
            || self.source.as_ref().is_some_and(is_line)
    }
}

impl FailurePlace {
    /// `place` is a function, a `FILE:LINE` or an offset.
    pub(crate) fn is_at(&self, place: &str) -> bool {
        self.frames.iter().any(|frame| frame.is_at(place))
    }
}

impl Guest {
    /// From each frame's function index and offset in the guest. Functions that were inlined come before their caller.
    pub(crate) fn frames(&self, backtrace: &[(u32, Option<usize>)]) -> Vec<Arc<Frame>> {
        let mut frames = Vec::new();
        for &(function, offset) in backtrace {
            match self {
                Guest::Module(module) => frames.extend(module.frames_at(function, offset)),
                Guest::Component(component) => frames.extend(component.frames_at(function, offset).unwrap_or_default()),
            }
        }
        frames
    }

    /// The innermost frame of the guest's own code, past the functions that only end a call.
    pub(crate) fn failure_place(&self, backtrace: &[(u32, Option<usize>)], is_overflow: bool) -> Option<FailurePlace> {
        let mut frames = self.frames(backtrace);
        // A recursion runs out of stack at any point of its cycle, so it is known by one function of that.
        let recurs = |frame: &&Arc<Frame>| frames.iter().filter(|other| other == frame).count() > 1;
        if is_overflow && let Some(first) = frames.iter().filter(recurs).min_by_key(|it| (it.is_standard, &it.function))
        {
            return Some(FailurePlace { name: first.function.clone(), frames: vec![first.clone()] });
        }
        let position = (0..frames.len()).min_by_key(|&at| (frames[at].is_standard, frames[at].never_returns))?;
        frames.truncate(position + 1);
        Some(FailurePlace { name: frames[position].place(), frames })
    }
}
