//! The types, globals and functions that are appended to a module as its wrappers come to need them.

use super::compile::Helper;
use crate::expr::Type;
use crate::plan::Plan;
use indexmap::IndexSet;
use wasm_encoder::{FuncType, ValType};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Extra {
    Helper(Helper),
    /// The wrapper that a quick one hands a call to.
    Framed {
        contract: usize,
        target: u32,
    },
    /// Brings a call that began in a quick wrapper to the host, with its values of these types.
    Late {
        contract: usize,
        kept: Vec<wasmparser::ValType>,
    },
    /// A copy of a function whose direct calls pass no wrapper.
    Unchecked(u32),
    /// Tells the host of a write with these operands.
    Overwrite(Vec<wasmparser::ValType>),
    /// Counts a violation and traps. A stack trace shows its name, and the count keeps an optimiser from merging two.
    Trap {
        name: String,
        counter: u32,
    },
}

pub(super) struct Additions {
    pub is_standalone: bool,
    /// For each variable of the state, its first global, or why it has none. An int has two.
    pub state: Vec<Result<u32, &'static str>>,
    pub types: IndexSet<FuncType>,
    /// Each with the name, after the prefix, under which it is exported.
    pub globals: Vec<(ValType, Option<String>)>,
    pub functions: IndexSet<Extra>,
    pub first_type: u32,
    pub first_global: u32,
    pub first_function: u32,
}

impl Additions {
    pub(super) fn new(is_standalone: bool, first_type: u32, first_global: u32, first_function: u32) -> Additions {
        let (state, types, globals, functions) = Default::default();
        Additions { is_standalone, state, types, globals, functions, first_type, first_global, first_function }
    }

    /// `name` gives the export name of a variable's word, where the host must reach it.
    pub(super) fn hold_state(&mut self, plan: &Plan, name: impl Fn(usize, usize) -> Option<String>) {
        for (index, ty) in plan.state.iter().enumerate() {
            let words: &[_] = match ty {
                Type::Int => &[ValType::I64; 2],
                Type::Bool => &[ValType::I32],
                Type::Double => &[ValType::F64],
                _ => &[],
            };
            let globals: Vec<_> =
                words.iter().enumerate().map(|(word, ty)| self.global(*ty, name(index, word))).collect();
            self.state.push(globals.first().copied().ok_or("is state that is not a number or a bool"));
        }
    }

    pub(super) fn global(&mut self, ty: ValType, export: Option<String>) -> u32 {
        self.globals.push((ty, export));
        self.first_global + self.globals.len() as u32 - 1
    }

    pub(super) fn function(&mut self, extra: Extra) -> u32 {
        self.first_function + self.functions.insert_full(extra).0 as u32
    }

    pub(super) fn function_type(
        &mut self,
        parameters: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> u32 {
        self.first_type + self.types.insert_full(FuncType::new(parameters, results)).0 as u32
    }
}

pub(super) fn encoded(ty: &wasmparser::ValType) -> ValType {
    use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
    RoundtripReencoder.val_type(*ty).expect("a module's own types can be written again")
}
