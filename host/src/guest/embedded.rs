//! The contracts that a guest carries in its `proviso.spec` sections.

use crate::limits;
use anyhow::{Context, Result, ensure};
use wasmparser::Payload;

#[derive(Default)]
pub(super) struct EmbeddedSpecs {
    documents: Vec<String>,
    bytes: u64,
}

impl EmbeddedSpecs {
    pub(super) fn visit(&mut self, payload: &Payload) -> Result<()> {
        if let Payload::CustomSection(section) = payload
            && section.name() == "proviso.spec"
        {
            let place = || format!("section `proviso.spec` at offset {:#x}", section.data_offset());
            self.bytes += section.data().len() as u64;
            limits::check_size(self.bytes, limits::SOURCE_BYTES).with_context(place)?;
            let text = str::from_utf8(section.data()).with_context(place)?;
            ensure!(
                text.is_empty() || text.ends_with('\0'),
                "{}: its last document is cut short: no NUL ends it",
                place()
            );
            self.documents.extend(text.split_terminator('\0').map(str::to_owned));
        }
        Ok(())
    }

    pub(super) fn documents(self) -> Vec<String> {
        self.documents
    }
}
