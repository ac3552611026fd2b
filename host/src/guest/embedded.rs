//! The contracts that a guest carries in its `proviso.spec` sections.

use crate::limits;
use anyhow::{Context, Result, ensure};
use wasmparser::Payload;

/// The SDK exports a global of such a name beside each contract and assertion, to make the linker keep it.
pub(crate) const SDK_MARKER: &str = "proviso-keep:";

#[derive(Default)]
pub(super) struct EmbeddedSpecs {
    documents: Vec<String>,
    bytes: u64,
    is_marked: bool,
}

impl EmbeddedSpecs {
    pub(super) fn visit(&mut self, payload: &Payload) -> Result<()> {
        match payload {
            Payload::CustomSection(section) if section.name() == "proviso.spec" => {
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
            Payload::ExportSection(exports) => {
                let is_marker =
                    |name: &str| name.strip_prefix(SDK_MARKER).is_some_and(|rest| rest.starts_with("spec:"));
                self.is_marked |= exports.clone().into_iter().flatten().any(|export| is_marker(export.name));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn documents(self) -> Result<Vec<String>> {
        ensure!(
            !self.is_marked || !self.documents.is_empty(),
            "the guest was built with contracts, but its `proviso.spec` section has been stripped; use the guest as the linker wrote it"
        );
        Ok(self.documents)
    }
}
