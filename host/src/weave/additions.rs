//! The types, globals and functions that are appended to a module as its wrappers come to need them.

use super::compile::Helper;
use super::hooks::SharedGlobal;
use crate::expr::Type;
use crate::ids::ContractId;
use crate::plan::Plan;
use indexmap::IndexSet;
use std::collections::HashMap;
use wasm_encoder::{FuncType, ValType};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Extra {
    Helper(Helper),
    /// Has the host judge a whole call.
    HostPath {
        contract: ContractId,
        target: u32,
    },
    /// Has the host judge the end of a call, from its values of these types.
    ResumeOnHost {
        contract: ContractId,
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
    /// Each with the value that an i32 starts at. Any other starts at zero.
    pub globals: Vec<(ValType, i32)>,
    pub shared: HashMap<SharedGlobal, u32>,
    pub functions: IndexSet<Extra>,
    pub first_type: u32,
    pub first_global: u32,
    pub first_function: u32,
}

impl Additions {
    pub(super) fn new(is_standalone: bool, first_type: u32, first_global: u32, first_function: u32) -> Additions {
        let (state, types, globals, shared, functions) = Default::default();
        Additions { is_standalone, state, types, globals, shared, functions, first_type, first_global, first_function }
    }

    pub(super) fn hold_state(&mut self, plan: &Plan) {
        for ty in &plan.state {
            let globals: Vec<_> = state_words(ty).iter().map(|ty| self.global(*ty)).collect();
            self.state.push(globals.first().copied().ok_or("is state that is not a number or a bool"));
        }
    }

    /// The index that the next global will get.
    pub(super) fn next_global(&self) -> u32 {
        self.first_global + self.globals.len() as u32
    }

    pub(super) fn global(&mut self, ty: ValType) -> u32 {
        self.globals.push((ty, 0));
        self.next_global() - 1
    }

    /// An i32 global.
    pub(super) fn flag(&mut self, initial: i32) -> u32 {
        self.globals.push((ValType::I32, initial));
        self.next_global() - 1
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

fn state_words(ty: &Type) -> &'static [ValType] {
    match ty {
        Type::Int => &[ValType::I64; 2],
        Type::Bool => &[ValType::I32],
        Type::Double => &[ValType::F64],
        _ => &[],
    }
}
