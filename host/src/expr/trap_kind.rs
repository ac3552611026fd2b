//! The ways in which a call can end without a result, as `raises` and `expect trap` name them.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TrapKind {
    Unreachable,
    MemoryOutOfBounds,
    TableOutOfBounds,
    IntegerDivideByZero,
    IntegerOverflow,
    InvalidConversion,
    IndirectCall,
    NullReference,
    StackOverflow,
    /// With every name under which its tag is exported.
    Exception(Vec<Arc<str>>),
    Exit,
    Abort,
    Other,
}

impl TrapKind {
    pub(crate) const ALL: [TrapKind; 13] = [
        TrapKind::Unreachable,
        TrapKind::MemoryOutOfBounds,
        TrapKind::TableOutOfBounds,
        TrapKind::IntegerDivideByZero,
        TrapKind::IntegerOverflow,
        TrapKind::InvalidConversion,
        TrapKind::IndirectCall,
        TrapKind::NullReference,
        TrapKind::StackOverflow,
        TrapKind::Exception(Vec::new()),
        TrapKind::Exit,
        TrapKind::Abort,
        TrapKind::Other,
    ];

    pub(crate) fn keyword(&self) -> &'static str {
        match self {
            TrapKind::Unreachable => "unreachable",
            TrapKind::MemoryOutOfBounds => "memory_out_of_bounds",
            TrapKind::TableOutOfBounds => "table_out_of_bounds",
            TrapKind::IntegerDivideByZero => "integer_divide_by_zero",
            TrapKind::IntegerOverflow => "integer_overflow",
            TrapKind::InvalidConversion => "invalid_conversion",
            TrapKind::IndirectCall => "indirect_call",
            TrapKind::NullReference => "null_reference",
            TrapKind::StackOverflow => "stack_overflow",
            TrapKind::Exception(_) => "exception",
            TrapKind::Exit => "exit",
            TrapKind::Abort => "abort",
            TrapKind::Other => "other",
        }
    }

    /// Whether this kind, as a spec wrote it, covers the one that happened.
    pub(crate) fn covers(&self, happened: &TrapKind) -> bool {
        match (self, happened) {
            (TrapKind::Exception(wanted), TrapKind::Exception(tags)) => wanted.iter().all(|tag| tags.contains(tag)),
            _ => self == happened,
        }
    }
}

impl fmt::Display for TrapKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            TrapKind::Exception(tags) if !tags.is_empty() => f.write_str(&tags[0]),
            _ => f.write_str(self.keyword()),
        }
    }
}
