//! The loads and stores of a module's first memory.

use wasmparser::{MemArg, Operator, ValType};

pub(crate) struct Access {
    pub offset: u64,
    pub bytes: u32,
    pub is_write: bool,
    /// The operands that follow the address.
    pub operands: &'static [ValType],
}

/// Bulk instructions are not among them, and nor are waits.
pub(crate) fn access(operator: &Operator) -> Option<Access> {
    use ValType::*;
    let (name, place) = name_and_place(operator).filter(|(_, place)| place.memory == 0)?;
    let is_write = name.contains("Store") || name.contains("Rmw");
    let operands: &[ValType] = match &name[..3] {
        "Mem" => return None,
        "V12" if is_write || name.ends_with("Lane") => &[V128],
        _ if !is_write => &[],
        "I32" if name.contains("Cmpxchg") => &[I32, I32],
        "I64" if name.contains("Cmpxchg") => &[I64, I64],
        "I32" => &[I32],
        "I64" => &[I64],
        "F32" => &[F32],
        _ => &[F64],
    };
    Some(Access { offset: place.offset, bytes: 1 << place.max_align, is_write, operands })
}

/// There are over a hundred such instructions, so they are taken from the parser's own list.
pub(super) fn name_and_place(operator: &Operator) -> Option<(&'static str, MemArg)> {
    macro_rules! if_it_has_a_place {
        ($op:ident memarg $($rest:tt)*) => {
            if let Operator::$op { memarg, .. } = operator { Some((stringify!($op), *memarg)) } else { None }
        };
        ($($other:tt)*) => {
            None
        };
    }
    macro_rules! each {
        ($(@$proposal:ident $op:ident $({ $($fields:tt)* })? => $visit:ident ($($rest:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } => if_it_has_a_place!($op $($($fields)*)?),)*
                _ => None,
            }
        };
    }
    wasmparser::for_each_operator!(each)
}
