//! What the wrappers of a module that checks itself count, and what they leave out.

use crate::catalog::Assertion;
use crate::diagnostic::Place;
use crate::weave::additions::Additions;
use crate::weave::compile::Unsupported;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use wasm_encoder::ValType::{F64, I32, I64};
use wasm_encoder::{BlockType, Function, InstructionSink};

#[derive(Default)]
pub(in crate::weave) struct Counters {
    /// By id.
    pub counted: IndexMap<String, Counted>,
    /// The steps that were left out: where they belong, and why.
    pub omitted_steps: Vec<(String, Place, Unsupported)>,
    /// The state that those would have changed.
    pub stale_state: BTreeSet<usize>,
}

pub(in crate::weave) struct Counted {
    pub assertion: Assertion,
    /// The global that counts it true. The next counts it false.
    global: u32,
    pub traps: bool,
    pub is_raises: bool,
}

impl Counters {
    /// The global that counts a property's hits with this condition.
    pub(in crate::weave) fn of(
        &mut self,
        additions: &mut Additions,
        assertion: &Assertion,
        traps: bool,
        condition: bool,
    ) -> u32 {
        let counted = self.counted.entry(assertion.id.clone()).or_insert_with(|| {
            let [global, _] = [(); 2].map(|()| additions.global(I64));
            Counted { assertion: assertion.clone(), global, traps, is_raises: false }
        });
        counted.global + u32::from(!condition)
    }

    /// The function that gives a count: of the Nth property true at 2N, and false at 2N + 1. It is a
    /// function, and gives an f64, because an exported global or an i64 would need a newer engine.
    pub(in crate::weave) fn reader(&self, additions: &mut Additions) -> (u32, Function) {
        fn choose(code: &mut InstructionSink, globals: &[u32], first: usize) {
            match globals {
                [] => _ = code.i64_const(-1),
                [only] => {
                    _ = code.global_get(*only).i64_const(-1).local_get(0).i32_const(first as i32).i32_eq().select()
                }
                _ => {
                    let (low, high) = globals.split_at(globals.len() / 2);
                    code.local_get(0).i32_const((first + low.len()) as i32).i32_lt_u().if_(BlockType::Result(I64));
                    choose(code, low, first);
                    choose(code.else_(), high, first + low.len());
                    code.end();
                }
            }
        }
        let globals: Vec<_> = self.counted.values().flat_map(|counted| [counted.global, counted.global + 1]).collect();
        let mut function = Function::new([]);
        choose(&mut function.instructions(), &globals, 0);
        function.instructions().f64_convert_i64_s().end();
        (additions.function_type([I32], [F64]), function)
    }
}
