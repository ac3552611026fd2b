//! Functions that compiled clauses call. A module gets only those that it uses.

use super::Emitter;
use crate::guest::module::Module;
use crate::weave::additions::Extra;
use anyhow::{Context, Result};
use wasmparser::{Parser, Payload, ValType};

const SOURCE: &str = include_str!("helpers.wat");

/// In the order of `helpers.wat`, which says what each does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::weave) enum Helper {
    Multiply,
    Divide,
    Shift,
    ToDouble,
    Truncate,
    Characters,
    Terminator,
    Order,
}

impl Helper {
    pub(in crate::weave) const PARAMETERS: usize = 5;

    pub(in crate::weave) fn body(self, module: &Module) -> Result<Vec<u8>> {
        let source = match module.address_type {
            Some(ValType::I64) => ["$at", "$other"].iter().fold(SOURCE.to_owned(), |source, address| {
                source.replace(&format!("(i32.wrap_i64 (local.get {address}))"), &format!("(local.get {address})"))
            }),
            _ => SOURCE.to_owned(),
        };
        let assembled = wat::parse_str(source)?;
        let mut bodies = Parser::new(0).parse_all(&assembled).filter_map(|payload| match payload {
            Ok(Payload::CodeSectionEntry(body)) => Some(body.as_bytes().to_vec()),
            _ => None,
        });
        bodies.nth(self as usize).context("a helper has no body")
    }
}

impl Emitter<'_> {
    /// Its first `given` arguments are on the stack.
    pub(super) fn call_helper(&mut self, helper: Helper, given: usize) {
        (given..Helper::PARAMETERS).for_each(|_| _ = self.op().i64_const(0));
        let function = self.additions.function(Extra::Helper(helper));
        self.op().call(function);
    }
}
