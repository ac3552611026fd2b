//! A spec as it was written: TOML to a document that keeps its places. Nothing here knows the guest.

mod contract;
pub(crate) mod discover;
mod document;
pub(crate) mod keys;
mod memory;
mod reader;
pub(crate) mod schema;
mod search;

pub(crate) use search::Search;

pub(crate) use memory::MemoryCheck;

use crate::abi::Declaration;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source, Text};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
pub(crate) struct Document {
    /// `None` for one that is embedded in a guest or given as text.
    pub path: Option<PathBuf>,
    pub is_embedded: bool,
    /// It is part of what a `toolchain` supplies.
    pub is_bundled: bool,
    /// The prefix of its ids.
    pub name: Option<String>,
    pub guest: Option<Arc<Text>>,
    /// Each name, with the path of a spec.
    pub guests: Vec<(Arc<Text>, Arc<Text>)>,
    pub sha256: Option<Arc<Text>>,
    pub toolchain: Option<(Toolchain, Place)>,
    pub on_error: Option<OnError>,
    pub calls: Option<(Calls, Place)>,
    pub setup: Option<Arc<Text>>,
    pub teardown: Option<Arc<Text>>,
    pub invariants: Vec<Clause>,
    pub contracts: Vec<Contract>,
    /// These three hold each key with its value.
    pub predicates: Vec<(Arc<Text>, Arc<Text>)>,
    pub state: Vec<(Arc<Text>, Arc<Text>)>,
    pub waivers: Vec<(Arc<Text>, Arc<Text>)>,
    /// For each predicate that is named like a top-level key, the error if nothing uses it.
    pub slips: Vec<(String, Diagnostic)>,
    pub alloc: Option<Arc<Text>>,
    pub free: Option<Arc<Text>>,
    pub stack: Option<Arc<Text>>,
    pub memory_checks: Vec<(MemoryCheck, Place)>,
    pub types: Vec<Declaration>,
    pub js: Option<Js>,
    pub globals: Vec<GlobalValue>,
    pub scenarios: Vec<Scenario>,
    pub search: Search,
    pub limits: Limits,
    pub wasi: Wasi,
    /// What could not be read. The rest still is, so that planning can report its errors with these.
    pub errors: Diagnostics,
    /// It is not TOML, so nothing of it is known.
    pub is_unreadable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OnError {
    #[default]
    Fail,
    Record,
}

impl OnError {
    /// From one of the two words that a flag allows.
    pub(crate) fn named(word: &str) -> OnError {
        if word == "record" { OnError::Record } else { OnError::Fail }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Calls {
    #[default]
    All,
    Boundary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Toolchain {
    WasmBindgen,
    Emscripten,
    AssemblyScript,
}

impl Toolchain {
    const ALL: [Toolchain; 3] = [Toolchain::WasmBindgen, Toolchain::Emscripten, Toolchain::AssemblyScript];

    pub(crate) fn name(self) -> &'static str {
        keys::TOOLCHAINS[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Section {
    Functions,
    Procedures,
    Internal,
    Imports,
}

impl Section {
    pub(crate) const ALL: [Section; 4] = [Section::Functions, Section::Procedures, Section::Internal, Section::Imports];

    pub(crate) fn key(self) -> &'static str {
        match self {
            Section::Functions => "functions",
            Section::Procedures => "procedures",
            Section::Internal => "internal",
            Section::Imports => "imports",
        }
    }
}

/// What `[globals]` gives one imported global.
pub(crate) struct GlobalValue {
    pub name: Arc<Text>,
    /// An int or a double.
    pub value: crate::expr::Value,
    pub place: Place,
}

pub(crate) struct Clause {
    /// The id without the spec and function: `fn`, `args.x`, `sometimes.y wins`.
    pub key: String,
    pub text: Arc<Text>,
}

pub(crate) struct Contract {
    pub section: Section,
    pub name: Arc<Text>,
    /// The real name, when `name` is an alias.
    pub alias_of: Option<Arc<Text>>,
    pub signature: Option<Arc<Text>>,
    pub args: Vec<(Arc<Text>, Vec<Clause>)>,
    pub requires: Vec<Clause>,
    pub before: Option<Arc<Text>>,
    pub raises: Option<Raises>,
    pub ret: Vec<Clause>,
    pub function: Vec<Clause>,
    pub function_predicate: Vec<Clause>,
    pub sometimes: Vec<Clause>,
    pub after: Option<Arc<Text>>,
    /// An import's `stub`, or a procedure's `steps`.
    pub stub: Option<Arc<Text>>,
    pub on_error: Option<OnError>,
    pub calls: Option<(Calls, Place)>,
    pub is_optional: bool,
    pub is_pure: bool,
}

impl Contract {
    /// Whether it says anything that could fail a call.
    pub(crate) fn has_checks(&self) -> bool {
        let clauses = [&self.requires, &self.ret, &self.function, &self.function_predicate, &self.sometimes];
        clauses.iter().any(|clauses| !clauses.is_empty())
            || !self.args.is_empty()
            || self.raises.is_some()
            || self.before.is_some()
            || self.after.is_some()
    }
}

pub(crate) struct Raises {
    pub place: Place,
    /// Each kind, and the condition under which it is allowed.
    pub allowed: Vec<(Arc<Text>, Option<Arc<Text>>)>,
}

pub(crate) struct Scenario {
    pub name: Arc<Text>,
    pub steps: Arc<Text>,
    /// Each generated variable, with its type.
    pub given: Vec<(Arc<Text>, Arc<Text>)>,
    pub conditions: Vec<Clause>,
    pub cases: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Limits {
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    pub fuel: Option<u64>,
}

impl Limits {
    pub(crate) fn or(self, fallback: Limits) -> Limits {
        Limits {
            timeout: self.timeout.or(fallback.timeout),
            memory: self.memory.or(fallback.memory),
            fuel: self.fuel.or(fallback.fuel),
        }
    }
}

/// How a guest names JavaScript values by index.
#[derive(Clone)]
pub(crate) struct Js {
    /// The index of `undefined`. Those of `null`, `true` and `false` follow.
    pub undefined: u32,
    /// The exported table that holds the values, and the exports that give and take back an index of it.
    pub table: Option<Arc<Text>>,
    pub alloc: Option<Arc<Text>>,
    pub free: Option<Arc<Text>>,
}

impl Default for Js {
    fn default() -> Js {
        Js { undefined: 128, table: None, alloc: None, free: None }
    }
}

/// What a guest is granted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wasi {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub stdin: Option<String>,
    pub dirs: Vec<GrantedFolder>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GrantedFolder {
    pub guest_path: String,
    pub host_path: PathBuf,
    pub is_writable: bool,
}

impl Wasi {
    pub(crate) fn lets_write(&self) -> bool {
        self.dirs.iter().any(|folder| folder.is_writable)
    }
}

impl Document {
    pub(crate) fn load(path: &Path) -> Result<Document, Diagnostic> {
        let shown = path.display().to_string();
        let text = crate::limits::read_source(path)
            .map_err(|error| Diagnostic::new(format!("cannot read the spec {shown}: {error}")))?;
        let name = path.file_stem().map(|stem| stem.to_string_lossy().into_owned());
        Ok(Document { path: Some(path.to_owned()), name, ..Document::default() }.read(&Source::new(shown, &text)))
    }

    pub(crate) fn parse(name: &str, text: &str) -> Document {
        Document { name: Some(name.to_owned()), ..Document::default() }.read(&Source::new(name, text))
    }

    /// `origin` says where in which guest it was found.
    pub(crate) fn embedded(origin: String, text: &str) -> Document {
        Document { is_embedded: true, ..Document::default() }.read(&Source::new(origin, text))
    }

    pub(crate) fn bundled(toolchain: Toolchain, text: &str) -> Document {
        let (name, origin) = (Some(toolchain.name().to_owned()), format!("<toolchain {}>", toolchain.name()));
        Document { is_bundled: true, name, ..Document::default() }.read(&Source::new(origin, text))
    }

    /// What its paths are relative to.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.path.as_deref()?.parent()
    }

    pub(crate) fn guest_path(&self) -> Option<PathBuf> {
        Some(self.folder()?.join(&self.guest.as_ref()?.value))
    }

    /// A property's full id.
    pub(crate) fn id(&self, local: &str) -> String {
        self.name.as_ref().map_or(local.to_owned(), |name| format!("{name}/{local}"))
    }
}
