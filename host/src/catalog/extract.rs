//! Reads a guest's catalog out of its custom sections.

use super::record::take_record;
use super::{Assertion, CatalogError, merge};
use wasmparser::{ComponentAlias, Parser, Payload};

const HOST_INTERFACE: &str = "proviso:guest/host@1.0.0";

/// The assertions that a guest declares, one for each message, ordered by file, line and message.
///
/// `wasm` is a core module or a component, as a binary or as text. Nothing is validated or run.
///
/// # Errors
///
/// If `wasm` is not WebAssembly, a record is damaged, one message has two kinds, or the guest reports hits but its
/// catalog has been stripped.
///
/// ```
/// let guest = r#"(module (@custom "proviso.catalog" "1\00Reachable\00\00retried\00a.c\007\001\00\00main\00"))"#;
/// let assertions = proviso::catalog::extract(guest.as_bytes())?;
/// assert_eq!(assertions[0].message, "retried");
/// # Ok::<(), proviso::catalog::CatalogError>(())
/// ```
pub fn extract(wasm: &[u8]) -> Result<Vec<Assertion>, CatalogError> {
    Ok(survey(wasm)?.assertions)
}

/// What a guest's sections say about its properties.
pub(crate) struct Survey {
    pub(crate) assertions: Vec<Assertion>,
    pub(crate) embeds_spec: bool,
}

/// As [`extract`], and also notes whether the guest carries contracts.
pub(crate) fn survey(wasm: &[u8]) -> Result<Survey, CatalogError> {
    let wasm = wat::parse_bytes(super::without_bom(wasm)).map_err(CatalogError::new)?;
    let mut found = Found::default();
    for payload in Parser::new(0).parse_all(&wasm) {
        found.visit(payload.map_err(malformed)?)?;
    }
    if found.imports_hit && !found.has_catalog && !found.imports_declare {
        return Err(CatalogError::stripped());
    }
    Ok(Survey { assertions: merge(found.sites)?, embeds_spec: found.embeds_spec })
}

#[derive(Default)]
struct Found {
    sites: Vec<Assertion>,
    has_catalog: bool,
    embeds_spec: bool,
    component_imports_host: bool,
    imports_hit: bool,
    imports_declare: bool,
}

impl Found {
    fn visit(&mut self, payload: Payload<'_>) -> Result<(), CatalogError> {
        match payload {
            Payload::CustomSection(section) if section.name() == "proviso.catalog" => {
                self.has_catalog = true;
                let mut rest = section.data();
                while !rest.is_empty() {
                    let offset = section.data_offset() + section.data().len() - rest.len();
                    let place = format_args!("section `proviso.catalog` at offset {offset:#x}");
                    self.sites.push(take_record(&mut rest).map_err(|error| error.at(place))?);
                }
            }
            Payload::CustomSection(section) if section.name() == "proviso.spec" => self.embeds_spec = true,
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import.map_err(malformed)?;
                    if import.module == HOST_INTERFACE {
                        self.note_import(import.name);
                    }
                }
            }
            Payload::ComponentImportSection(imports) => {
                for import in imports {
                    self.component_imports_host |= import.map_err(malformed)?.name.name == HOST_INTERFACE;
                }
            }
            // A component may hand the interface to its modules under any name.
            Payload::ComponentAliasSection(aliases) if self.component_imports_host => {
                for alias in aliases {
                    if let ComponentAlias::InstanceExport { name, .. } = alias.map_err(malformed)? {
                        self.note_import(name);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn note_import(&mut self, name: &str) {
        self.imports_hit |= name == "hit";
        self.imports_declare |= name == "declare";
    }
}

fn malformed(error: wasmparser::BinaryReaderError) -> CatalogError {
    CatalogError::new(format_args!("malformed WebAssembly: {error}"))
}
