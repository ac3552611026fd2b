//! Tells the host where a command has WASI put its arguments. C never frees them, and keeps no pointer in memory.

use super::bounds::tell_host;
use super::{NewBody, Pass};
use crate::guest::module::Module;
use crate::weave::purity::is_wasi;
use crate::weave::shadow::MemoryEvent;
use wasm_encoder::ValType;
use wasmparser::Operator;

pub(super) struct Arguments {
    import: u32,
}

impl Arguments {
    /// `None` if the function does not call `args_get`.
    pub(super) fn of(module: &Module, function: u32) -> Option<Arguments> {
        let import = module.imports.iter().find(|import| import.name == "args_get")?.function?;
        let is_it = is_wasi(module, import) && module.function(import).parameters == [wasmparser::ValType::I32; 2];
        (is_it && module.outline(function).callees.contains(&import)).then_some(Arguments { import })
    }
}

impl Pass for Arguments {
    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        if *operator == (Operator::Call { function_index: self.import }) {
            let [pointers, text] = [body.local(ValType::I32), body.local(ValType::I32)];
            body.op().local_set(text).local_tee(pointers).local_get(text).i64_const(MemoryEvent::ArgumentsAsked as i64);
            body.op().local_get(pointers).i64_extend_i32_u().local_get(text).i64_extend_i32_u();
            tell_host(body);
        }
    }
}
