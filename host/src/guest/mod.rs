//! What a guest's bytes say about it: functions, types, names and sections.

pub(crate) mod component;
mod embedded;
mod frame;
pub(crate) mod module;
pub(crate) mod standard;

pub(crate) use frame::{FailurePlace, Frame, SourceLine};

use crate::catalog::{GuestId, short_digest};
use crate::diagnostic::Diagnostic;
use component::Component;
use module::Module;
use std::path::Path;
use wasmparser::WasmFeatures;

const FEATURES: WasmFeatures =
    WasmFeatures::WASM3.union(WasmFeatures::WIDE_ARITHMETIC).union(WasmFeatures::LEGACY_EXCEPTIONS);

pub(crate) const SHARED_MEMORY: &str =
    "it has a shared memory, which another thread could change between a check and its use; build it without threads";

/// A valid core module or component.
pub(crate) enum Guest {
    Module(Box<Module>),
    Component(Box<Component>),
}

impl Guest {
    /// `content` is a binary or text.
    pub(crate) fn read(name: &str, content: &[u8]) -> Result<Guest, Diagnostic> {
        let read = || -> anyhow::Result<Guest> {
            crate::limits::check_guest_size(content)?;
            // Only text may start with a byte order mark.
            let content =
                content.strip_prefix("\u{feff}".as_bytes()).filter(|rest| !rest.starts_with(b"\0")).unwrap_or(content);
            let mut parser = wat::Parser::new();
            let bytes = parser
                .generate_dwarf(wat::GenerateDwarf::Lines)
                .parse_bytes(Some(Path::new(name)), content)?
                .into_owned();
            let digest = short_digest(content);
            Ok(if wasmparser::Parser::is_component(&bytes) {
                let mut component = Component::read(name, bytes)?;
                component.digest = digest;
                Guest::Component(Box::new(component))
            } else {
                let mut module = Module::read(name, bytes)?;
                module.digest = digest;
                module.is_from_text = !content.starts_with(b"\0asm");
                Guest::Module(Box::new(module))
            })
        };
        read().map_err(|error| {
            let text = format!("{error:#}");
            // The text parser's errors go on to quote the source.
            match text.split_once('\n') {
                Some((cause, source)) => Diagnostic::new(format!("{name}: {cause}")).note("note", source.trim_start()),
                None => Diagnostic::new(format!("{name}: {text}")),
            }
        })
    }

    /// How messages call it: usually its path.
    pub(crate) fn name(&self) -> &str {
        match self {
            Guest::Module(module) => &module.name,
            Guest::Component(component) => &component.name,
        }
    }

    pub(crate) fn id(&self) -> GuestId {
        let digest = match self {
            Guest::Module(module) => &module.digest,
            Guest::Component(component) => &component.digest,
        };
        GuestId::new(Path::new(self.name()), digest)
    }

    /// Always the binary format.
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Guest::Module(module) => &module.bytes,
            Guest::Component(component) => &component.bytes,
        }
    }

    /// The TOML documents of its `proviso.spec` sections.
    pub(crate) fn embedded_specs(&self) -> &[String] {
        match self {
            Guest::Module(module) => &module.embedded_specs,
            Guest::Component(component) => &component.embedded_specs,
        }
    }

    /// Whether it imports a function that has one of these names in its module or interface.
    pub(crate) fn imports_any(&self, names: &[&str]) -> bool {
        match self {
            Guest::Module(module) => module.imports.iter().any(|import| names.contains(&import.name.as_str())),
            Guest::Component(component) => component.imports.iter().any(|import| names.contains(&import.name.as_str())),
        }
    }

    /// Set if it checks itself.
    pub(crate) fn woven(&self) -> Option<&module::WovenSection> {
        if let Guest::Module(module) = self { module.woven.as_ref() } else { None }
    }

    /// The core modules that hold its code.
    pub(crate) fn modules(&self) -> Vec<&Module> {
        match self {
            Guest::Module(module) => vec![module],
            Guest::Component(component) => component.modules().map(|(_, module)| module).collect(),
        }
    }
}
