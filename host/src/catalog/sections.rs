//! Walks a guest's sections by seeking, so that its code and data are never read. wasmparser's own walk needs every
//! byte in memory, and reading them takes far longer than all the rest.

use std::io::{self, BufReader, Read, Seek};
use wasmparser::{BinaryReader, Parser};

const HEADER_BYTES: u64 = 8;

/// The sections that bear on a catalog.
pub(super) enum SectionKind {
    Catalog,
    Spec,
    Woven,
    CoreImports,
    CoreExports,
    ComponentImports,
    ComponentAliases,
}

pub(super) struct Section {
    pub(super) kind: SectionKind,
    /// Where its module or component ends, which tells those apart.
    pub(super) container: u64,
    pub(super) offset: usize,
    /// For a custom section, what follows its name.
    pub(super) bytes: Vec<u8>,
}

/// A module or a component that has been entered.
#[derive(Clone, Copy)]
struct Container {
    is_component: bool,
    end: u64,
}

pub(super) struct Sections<R> {
    reader: BufReader<R>,
    position: u64,
    containers: Vec<Container>,
}

impl<R: Read + Seek> Sections<R> {
    pub(super) fn new(binary: R, length: u64) -> io::Result<Self> {
        let mut sections = Sections { reader: BufReader::new(binary), position: 0, containers: Vec::new() };
        sections.enter(length)?;
        Ok(sections)
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Section>> {
        while let Some(&Container { is_component, end }) = self.containers.last() {
            if self.position == end {
                self.containers.pop();
                continue;
            }
            let id = self.take(1, end)?[0];
            let section_end = self.extent(end)?;
            let kind = match (is_component, id) {
                (_, 0) => self.custom_kind(section_end)?,
                (false, 2) => Some(SectionKind::CoreImports),
                (false, 7) => Some(SectionKind::CoreExports),
                (true, 6) => Some(SectionKind::ComponentAliases),
                (true, 10) => Some(SectionKind::ComponentImports),
                // A nested module or component.
                (true, 1 | 4) => {
                    self.enter(section_end)?;
                    continue;
                }
                (_, 0..=13) => None,
                _ => return Err(self.malformed(&format!("unknown section {id}"))),
            };
            let (offset, rest) = (self.position as usize, section_end - self.position);
            if let Some(kind) = kind {
                return Ok(Some(Section { kind, container: end, offset, bytes: self.take(rest, section_end)? }));
            }
            self.reader.seek_relative(rest as i64)?;
            self.position = section_end;
        }
        Ok(None)
    }

    fn enter(&mut self, end: u64) -> io::Result<()> {
        let header = self.take(HEADER_BYTES, end)?;
        let is_component = Parser::is_component(&header);
        if !is_component && !Parser::is_core_wasm(&header) {
            return Err(self.malformed("unknown binary version"));
        }
        self.containers.push(Container { is_component, end });
        Ok(())
    }

    fn custom_kind(&mut self, end: u64) -> io::Result<Option<SectionKind>> {
        let name_end = self.extent(end)?;
        Ok(match self.take(name_end - self.position, end)?.as_slice() {
            b"proviso.catalog" => Some(SectionKind::Catalog),
            b"proviso.spec" => Some(SectionKind::Spec),
            b"proviso.woven" => Some(SectionKind::Woven),
            _ => None,
        })
    }

    /// Reads a size, and gives the end of the bytes that it measures.
    fn extent(&mut self, end: u64) -> io::Result<u64> {
        let mut encoded = self.take(1, end)?;
        while encoded.len() < 5 && encoded[encoded.len() - 1] & 0x80 != 0 {
            encoded.extend(self.take(1, end)?);
        }
        let size = BinaryReader::new(&encoded, 0).read_var_u32().map_err(|error| self.malformed(error.message()))?;
        self.end_of(size.into(), end)
    }

    fn take(&mut self, length: u64, end: u64) -> io::Result<Vec<u8>> {
        self.position = self.end_of(length, end)?;
        let mut bytes = vec![0; length as usize];
        self.reader.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn end_of(&self, length: u64, end: u64) -> io::Result<u64> {
        Some(self.position + length).filter(|&wanted| wanted <= end).ok_or_else(|| self.malformed("it is cut short"))
    }

    fn malformed(&self, cause: &str) -> io::Error {
        io::Error::other(format!("malformed WebAssembly: {cause} (at offset {:#x})", self.position))
    }
}
