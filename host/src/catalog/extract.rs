//! Reads a guest's catalog out of its custom sections.

use super::record::take_record;
use super::sections::{Section, SectionKind, Sections};
use super::{Assertion, CatalogError, merge};
use crate::limits;
use std::fs::{File, Metadata};
use std::io::{Cursor, Read, Seek};
use std::path::Path;
use wasmparser::{
    BinaryReader, ComponentAlias, ComponentAliasSectionReader, ComponentImportSectionReader, ImportSectionReader,
};

/// The interface that a guest imports for its assertions.
pub(crate) const GUEST_API: &str = "proviso:guest/host@1.0.0";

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

/// As [`extract`], reading of a binary file only the sections that matter.
pub(crate) fn survey_file(path: &Path) -> Result<Survey, CatalogError> {
    let survey = match seekable_binary(path) {
        Some((file, length)) => survey_binary(file, length),
        None => limits::read(path, limits::GUEST_BYTES).map_err(CatalogError::new).and_then(|bytes| survey(&bytes)),
    };
    survey.map_err(|error| error.at(path.display()))
}

fn seekable_binary(path: &Path) -> Option<(File, u64)> {
    let length = path.metadata().ok().filter(Metadata::is_file)?.len();
    let mut file = File::open(path).ok()?;
    let mut magic = [0; 4];
    file.read_exact(&mut magic).and_then(|()| file.rewind()).ok()?;
    (magic == *b"\0asm").then_some((file, length))
}

fn survey(wasm: &[u8]) -> Result<Survey, CatalogError> {
    limits::check_guest_size(wasm).map_err(CatalogError::new)?;
    let binary = wat::parse_bytes(super::without_bom(wasm)).map_err(CatalogError::new)?;
    survey_binary(Cursor::new(&*binary), binary.len() as u64)
}

fn survey_binary(binary: impl Read + Seek, length: u64) -> Result<Survey, CatalogError> {
    limits::check_size(length, limits::GUEST_BYTES).map_err(CatalogError::new)?;
    let mut sections = Sections::new(binary, length).map_err(CatalogError::new)?;
    let mut found = Found::default();
    while let Some(section) = sections.next().map_err(CatalogError::new)? {
        found.visit(&section)?;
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
    fn visit(&mut self, section: &Section) -> Result<(), CatalogError> {
        let reader = BinaryReader::new(&section.bytes, section.offset);
        match section.kind {
            SectionKind::Catalog => {
                self.has_catalog = true;
                let mut rest = section.bytes.as_slice();
                while !rest.is_empty() {
                    let offset = section.offset + section.bytes.len() - rest.len();
                    let place = format_args!("section `proviso.catalog` at offset {offset:#x}");
                    self.sites.push(take_record(&mut rest).map_err(|error| error.at(place))?);
                    if self.sites.len() > limits::PROPERTIES {
                        return Err(super::too_many_properties().at(place));
                    }
                }
            }
            SectionKind::Spec => self.embeds_spec = true,
            SectionKind::CoreImports => {
                for import in ImportSectionReader::new(reader).map_err(malformed)?.into_imports() {
                    let import = import.map_err(malformed)?;
                    if import.module == GUEST_API {
                        self.note_import(import.name);
                    }
                }
            }
            SectionKind::ComponentImports => {
                for import in ComponentImportSectionReader::new(reader).map_err(malformed)? {
                    self.component_imports_host |= import.map_err(malformed)?.name.name == GUEST_API;
                }
            }
            // A component may hand the interface to its modules under any name.
            SectionKind::ComponentAliases if self.component_imports_host => {
                for alias in ComponentAliasSectionReader::new(reader).map_err(malformed)? {
                    if let ComponentAlias::InstanceExport { name, .. } = alias.map_err(malformed)? {
                        self.note_import(name);
                    }
                }
            }
            SectionKind::ComponentAliases => {}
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
