//! Reads a spec's top level.

use super::reader::{Reader, Toml};
use super::{
    Calls, Document, GlobalValue, GrantedFolder, Js, Limits, OnError, Scenario, Section, Toolchain, Wasi, keys,
};
use crate::abi::Declaration;
use crate::diagnostic::{Diagnostic, Place, Source, Text};
use crate::expr::Value;
use crate::limits;
use crate::units;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use toml::de::{DeTable, DeValue};

impl Document {
    pub(super) fn read(mut self, source: &Arc<Source>) -> Document {
        crate::diagnostic::allow_more_suggestions();
        let mut reader = Reader { source: source.clone(), errors: Default::default() };
        if let Err(error) = limits::check_size(source.text.len() as u64, limits::SOURCE_BYTES) {
            let errors = Diagnostic::new(format!("cannot read the spec {}: {error}", source.name)).into();
            return Document { errors, is_unreadable: true, ..self };
        }
        let (table, syntax_errors) = DeTable::parse_recoverable(&source.text);
        for error in &syntax_errors {
            let place = Place::new(source, error.span().unwrap_or_default());
            reader.errors.push(Diagnostic::at(place, format!("this is not valid TOML: {}", error.message())));
        }
        // What is recovered after a syntax error is a guess, and would only add false errors.
        if syntax_errors.is_empty() {
            for (key, value) in reader.entries_of(table.get_ref()) {
                self.read_key(&mut reader, &key, value);
            }
        }
        self.is_unreadable = !syntax_errors.is_empty();
        self.errors = reader.errors;
        self
    }

    fn read_key(&mut self, reader: &mut Reader, written: &Text, value: &Toml) {
        let key = written.value.as_str();
        if self.is_embedded && !keys::EMBEDDED.contains(&key) {
            let message =
                format!("a spec inside a guest holds only a name, contracts, types and predicates, not `{key}`");
            return reader.errors.push(Diagnostic::at(&written.place, message).suggest(key, keys::EMBEDDED));
        }
        if let Some(section) = Section::ALL.into_iter().find(|section| section.key() == key) {
            for (name, table) in reader.entries(value, key) {
                self.contracts.extend(reader.contract(section, name, table));
            }
            return;
        }
        match key {
            "version" => {
                if let Some(version) = reader.count(value, key).filter(|&version| version != 1) {
                    let message = format!("this spec is of version {version}, and this Proviso reads version 1");
                    reader.errors.push(Diagnostic::at(reader.place(value), message));
                }
            }
            "name" => {
                let nonempty = |name: &str| {
                    if name.is_empty() { Err("a spec's name cannot be empty".into()) } else { Ok(name.into()) }
                };
                self.name = reader.parsed(value, key, nonempty).or(self.name.take());
            }
            "guest" => self.guest = reader.text(value, key),
            "guests" => self.guests = reader.own_pairs(value, key),
            "sha256" => self.sha256 = reader.text(value, key),
            "toolchain" => {
                let toolchain = reader.choice(value, key, keys::TOOLCHAINS, &Toolchain::ALL);
                self.toolchain = toolchain.map(|toolchain| (toolchain, reader.place(value)));
            }
            "on_error" => self.on_error = reader.on_error(value),
            "calls" => self.calls = reader.calls(value),
            "setup" => self.setup = reader.text(value, key),
            "teardown" => self.teardown = reader.text(value, key),
            "invariant" => self.invariants = reader.clauses(value, key),
            "predicates" => {
                self.predicates = reader.pairs(value, key);
                let names = self.predicates.iter().map(|(name, _)| name);
                self.slips = names.filter_map(|name| Some((name.value.clone(), reader.slip(name, key)?))).collect();
            }
            "state" => self.state = reader.pairs(value, key),
            "waive" => self.waivers = reader.pairs(value, key),
            "memory" => self.read_memory(reader, written, value),
            "globals" => self.globals = reader.globals(value),
            "types" => {
                let entries = reader.entries(value, key).into_iter();
                self.types = entries.filter_map(|(name, value)| reader.declaration(name, value)).collect();
            }
            "js" => self.js = Some(reader.js(value)),
            "scenario" => self.scenarios = reader.scenarios(value),
            "fuzz" => self.search = reader.search(value, self.folder()),
            "limits" => self.limits = reader.limits(value),
            "wasi" => self.wasi = reader.wasi(value, self.folder()),
            _ => reader.unknown_key(written, "the spec", keys::TOP),
        }
    }

    fn read_memory(&mut self, reader: &mut Reader, written: &Text, table: &Toml) {
        for (key, value) in reader.entries(table, "memory") {
            match key.value.as_str() {
                "alloc" => self.alloc = reader.text(value, "alloc"),
                "free" => self.free = reader.text(value, "free"),
                "stack" => self.stack = reader.text(value, "stack"),
                "checks" => self.memory_checks = reader.memory_checks(value),
                _ => reader.unknown_key(&key, "`[memory]`", keys::MEMORY),
            }
        }
        let has = |key: &str| table.get_ref().get(key).is_some();
        if table.get_ref().is_table() && !has("alloc") && self.stack.is_none() && (has("free") || !has("checks")) {
            reader
                .errors
                .push(Diagnostic::at(&written.place, "`[memory]` needs `alloc`, as in `alloc = \"malloc(size)\"`"));
        }
    }
}

impl Reader {
    pub(super) fn on_error(&mut self, value: &Toml) -> Option<OnError> {
        self.choice(value, "on_error", keys::ON_ERROR, &[OnError::Fail, OnError::Record])
    }

    pub(super) fn calls(&mut self, value: &Toml) -> Option<(Calls, Place)> {
        self.choice(value, "calls", keys::CALLS, &[Calls::All, Calls::Boundary]).map(|calls| (calls, self.place(value)))
    }

    fn globals(&mut self, table: &Toml) -> Vec<GlobalValue> {
        let mut globals = Vec::new();
        for (name, written) in self.entries(table, "globals") {
            let number = match written.get_ref() {
                DeValue::Integer(n) => i128::from_str_radix(n.as_str(), n.radix()).ok().map(Value::Int),
                DeValue::Float(x) => x.as_str().parse().ok().map(Value::Double),
                _ => None,
            };
            let wanted = "a number, under a \"MODULE.NAME\" in quotes";
            if let Some(value) = number.or_else(|| self.wrong_shape(written, &name.value, wanted)) {
                globals.push(GlobalValue { name, value, place: self.place(written) });
            }
        }
        globals
    }

    fn declaration(&mut self, name: Arc<Text>, value: &Toml) -> Option<Declaration> {
        if let Some(error) = self.slip(&name, "types") {
            self.errors.push(error);
        }
        if !value.get_ref().is_table() {
            return Some(Declaration { ty: self.text(value, &name.value)?, name, read: None, write: None });
        }
        let (mut ty, mut read, mut write) = (None, None, None);
        for (key, value) in self.entries(value, &name.value) {
            match key.value.as_str() {
                "is" => ty = self.text(value, "is"),
                "read" => read = self.text(value, "read"),
                "write" => write = self.text(value, "write"),
                _ => self.unknown_key(&key, "a type", keys::TYPE),
            }
        }
        if ty.is_none() || read.is_none() {
            let error = Diagnostic::at(&name.place, "a type that is a table needs `is` and `read`");
            self.errors.push(error.help("a struct is a string, as in `point = \"{ x: s32, y: s32 }\"`"));
        }
        Some(Declaration { name, ty: ty?, read, write })
    }

    fn js(&mut self, table: &Toml) -> Js {
        let mut js = Js::default();
        for (key, value) in self.entries(table, "js") {
            match key.value.as_str() {
                "undefined" => match self.count(value, "undefined") {
                    Some(index @ ..=0xffff) => js.undefined = index as u32,
                    Some(_) => {
                        self.errors.push(Diagnostic::at(self.place(value), "this index is over the limit of 65535"))
                    }
                    None => {}
                },
                "table" => js.table = self.text(value, "table"),
                "alloc" => js.alloc = self.text(value, "alloc"),
                "free" => js.free = self.text(value, "free"),
                _ => self.unknown_key(&key, "`[js]`", keys::JS),
            }
        }
        js
    }

    fn scenarios(&mut self, value: &Toml) -> Vec<Scenario> {
        let tables = self.list(value, "scenario", "a list of tables, each written `[[scenario]]`");
        let scenarios: Vec<_> = tables.iter().filter_map(|table| self.scenario(table)).collect();
        let mut names = HashSet::new();
        for Scenario { name, .. } in scenarios.iter().filter(|scenario| !names.insert(&scenario.name.value)) {
            self.errors.push(Diagnostic::at(&name.place, format!("two scenarios are named `{}`", name.value)));
        }
        scenarios
    }

    fn scenario(&mut self, table: &Toml) -> Option<Scenario> {
        let (mut name, mut steps, mut cases) = (None, None, None);
        let (mut given, mut conditions) = (Vec::new(), Vec::new());
        for (key, value) in self.entries(table, "scenario") {
            match key.value.as_str() {
                "name" => name = self.text(value, "name"),
                "steps" => steps = self.text(value, "steps"),
                "given" => given = self.pairs(value, "given"),
                "where" => conditions = self.clauses(value, "where"),
                "cases" => cases = self.count(value, "cases"),
                _ => self.unknown_key(&key, "a scenario", keys::SCENARIO),
            }
        }
        for needed in ["name", "steps"] {
            if table.get_ref().is_table() && table.get_ref().get(needed).is_none() {
                self.errors.push(Diagnostic::at(self.place(table), format!("this scenario has no `{needed}`")));
            }
        }
        for key in ["where", "cases"].into_iter().filter(|_| given.is_empty()) {
            if let Some(value) = table.get_ref().get(key) {
                let error = Diagnostic::at(self.place(value), format!("`{key}` needs a variable in `given`"));
                self.errors.push(error.help("declare one, as in `given = { n = \"u8\" }`"));
            }
        }
        if let Some(value) = table.get_ref().get("cases").filter(|_| cases == Some(0)) {
            self.errors.push(Diagnostic::at(self.place(value), "`cases` must be at least 1"));
        }
        let steps = steps?;
        Some(Scenario { name: name.unwrap_or_else(|| steps.clone()), steps, given, conditions, cases })
    }

    fn limits(&mut self, table: &Toml) -> Limits {
        let mut limits = Limits::default();
        for (key, value) in self.entries(table, "limits") {
            match key.value.as_str() {
                "timeout" => limits.timeout = self.parsed(value, "timeout", units::parse_duration),
                "memory" if value.get_ref().is_integer() => limits.memory = self.count(value, "memory"),
                "memory" => limits.memory = self.parsed(value, "memory", units::parse_size),
                "fuel" => limits.fuel = self.count(value, "fuel"),
                _ => self.unknown_key(&key, "`[limits]`", keys::LIMITS),
            }
        }
        limits
    }

    fn wasi(&mut self, table: &Toml, folder: Option<&Path>) -> Wasi {
        let mut wasi = Wasi::default();
        for (key, value) in self.entries(table, "wasi") {
            match key.value.as_str() {
                "args" => {
                    wasi.args = self.texts(value, "args").iter().map(|argument| argument.value.clone()).collect();
                }
                "env" => {
                    wasi.env = self
                        .own_pairs(value, "wasi.env")
                        .iter()
                        .map(|(k, v)| (k.value.clone(), v.value.clone()))
                        .collect()
                }
                "stdin" => wasi.stdin = self.text(value, "stdin").map(|text| text.value.clone()),
                "dirs" => {
                    for (guest_path, granted) in self.entries(value, "dirs") {
                        wasi.dirs.extend(self.granted_folder(&guest_path, granted, folder));
                    }
                }
                _ => self.unknown_key(&key, "`[wasi]`", keys::WASI),
            }
        }
        wasi
    }

    /// A path, or a table of `path` and `write`.
    fn granted_folder(&mut self, guest_path: &Text, value: &Toml, folder: Option<&Path>) -> Option<GrantedFolder> {
        let (mut path, mut is_writable) = (None, false);
        if value.get_ref().is_table() {
            for (key, value) in self.entries(value, "dirs") {
                match key.value.as_str() {
                    "path" => path = self.text(value, "path"),
                    "write" => is_writable = self.flag(value, "write"),
                    _ => self.unknown_key(&key, "a folder", keys::FOLDER),
                }
            }
            if value.get_ref().get("path").is_none() {
                self.errors.push(Diagnostic::at(self.place(value), "this folder has no `path`"));
            }
        } else {
            path = self.text(value, &format!("dirs.{}", guest_path.value));
        }
        let path = path?;
        let refuse = |why| Diagnostic::at(&path.place, format!("cannot grant the folder `{}`: {why}", path.value));
        let host_path = self.errors.keep(grant(folder, &path.value).map_err(refuse))?;
        Some(GrantedFolder { guest_path: guest_path.value.clone(), host_path, is_writable })
    }
}

fn grant(folder: Option<&Path>, name: &str) -> anyhow::Result<std::path::PathBuf> {
    let Some(folder) = folder else { anyhow::bail!("this spec is not a file, so it has no folder of its own") };
    let path = crate::confine::inside(folder, Path::new(name))?;
    anyhow::ensure!(path.is_dir(), "it is not a folder");
    Ok(path)
}
