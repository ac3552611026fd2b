//! Reads a guest's catalog out of its custom sections.

use super::record::take_record;
use super::sections::{Section, SectionKind, Sections};
use super::{Assertion, CatalogError, merge};
use crate::limits;
use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{Cursor, Read, Seek};
use std::path::Path;
use wasmparser::{
    BinaryReader, ComponentAlias, ComponentAliasSectionReader, ComponentImportSectionReader, ExportSectionReader,
    ImportSectionReader,
};

/// The interface that a guest imports for its assertions.
pub(crate) const GUEST_API: &str = "proviso:guest/host@1.0.0";

/// The SDK exports a global of such a name beside each contract and assertion, to make the linker keep it.
pub(crate) const SDK_MARKER: &str = "proviso-keep:";
/// Of a woven module. `(i32) -> f64`: how often the Nth property was true, at 2N, and false, at 2N + 1.
pub(crate) const COUNT_EXPORT: &str = "proviso:count";

/// The assertions that a guest declares, one for each message, ordered by file, line and message.
///
/// `wasm` is a core module or a component, as a binary or as text. Nothing is validated or run.
///
/// # Errors
///
/// If `wasm` is not WebAssembly, a record is damaged, one message has two kinds, or the guest's catalog or contracts
/// have been stripped.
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
#[derive(Default)]
pub(crate) struct Survey {
    /// One for each message.
    pub(crate) assertions: Vec<Assertion>,
    /// The other places at which those messages are asserted.
    pub(crate) other_sites: Vec<Assertion>,
    /// Whether it carries contracts, as text or woven in.
    pub(crate) has_contracts: bool,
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

pub(crate) fn survey(wasm: &[u8]) -> Result<Survey, CatalogError> {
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
    found.check_whole()?;
    let has_contracts = found.modules.values().any(|module| module.has_spec || module.has_woven);
    let assertions = merge(found.sites.clone())?;
    let first: HashMap<_, _> = assertions.iter().map(|assertion| (&assertion.message, &assertion.location)).collect();
    let mut other_sites: Vec<_> = found.sites.into_iter().filter(|it| *first[&it.message] != it.location).collect();
    other_sites.sort_by(Assertion::catalog_order);
    Ok(Survey { assertions, other_sites, has_contracts })
}

#[derive(Default)]
struct Found {
    sites: Vec<Assertion>,
    /// By where they end.
    modules: HashMap<u64, Marks>,
    component_imports_host: bool,
    imports_hit: bool,
    imports_declare: bool,
}

/// The sections that one module has, and those that its exports show it to have been built with.
#[derive(Default)]
struct Marks {
    has_catalog: bool,
    has_spec: bool,
    has_woven: bool,
    needs_catalog: bool,
    needs_spec: bool,
    needs_woven: bool,
}

impl Found {
    fn check_whole(&self) -> Result<(), CatalogError> {
        let any = |test: fn(&Marks) -> bool| self.modules.values().any(test);
        let reports_unlisted_hits = self.imports_hit && !self.imports_declare && !any(|it| it.has_catalog);
        let losses = [
            ("proviso.woven", any(|it| it.needs_woven && !it.has_woven)),
            (
                "proviso.catalog",
                reports_unlisted_hits || any(|it| (it.needs_catalog || it.has_woven) && !it.has_catalog),
            ),
            // Weaving turns the contracts into code.
            ("proviso.spec", any(|it| it.needs_spec && !it.has_spec && !it.has_woven)),
        ];
        losses.iter().find(|(_, is_lost)| *is_lost).map_or(Ok(()), |(section, _)| Err(CatalogError::stripped(section)))
    }

    fn visit(&mut self, section: &Section) -> Result<(), CatalogError> {
        let reader = BinaryReader::new(&section.bytes, section.offset);
        let marks = self.modules.entry(section.container).or_default();
        match section.kind {
            SectionKind::Catalog => {
                marks.has_catalog = true;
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
            SectionKind::Spec => marks.has_spec |= !section.bytes.is_empty(),
            SectionKind::Woven => marks.has_woven = true,
            SectionKind::CoreExports => {
                for export in ExportSectionReader::new(reader).map_err(malformed)? {
                    let name = export.map_err(malformed)?.name;
                    let kept = name.strip_prefix(SDK_MARKER).unwrap_or_default();
                    marks.needs_catalog |= kept.starts_with("catalog:");
                    marks.needs_spec |= kept.starts_with("spec:");
                    marks.needs_woven |= name == COUNT_EXPORT;
                }
            }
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
