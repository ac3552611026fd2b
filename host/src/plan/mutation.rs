//! A fault that is planted in a guest, and that is there only while its mutant is selected.

use wasmparser::ValType;

#[derive(Clone)]
pub(crate) struct Mutation {
    /// Counted from 1. A line that the compiler has copied has a mutation in each copy.
    pub mutant: u32,
    pub function: u32,
    /// Of an instruction, in the module.
    pub offset: usize,
    /// Instructions that take and give values of these types.
    pub code: Vec<u8>,
    pub takes: Vec<ValType>,
    pub gives: Vec<ValType>,
    /// Whether they run in the instruction's place, and not before it.
    pub replaces: bool,
}
