//! Reads one contract's table.

use super::reader::{Reader, Toml};
use super::{Calls, Contract, Raises, Section, keys};
use crate::diagnostic::{Diagnostic, Text};
use std::sync::Arc;
use toml::de::DeValue;

impl Reader {
    pub(super) fn contract(&mut self, section: Section, name: Arc<Text>, table: &Toml) -> Option<Contract> {
        let heading = format!("{}.{}", section.key(), name.value);
        let entries = self.entries(table, &heading);
        let is_valid = |key: &Text| keys::contract(section).any(|valid| valid.name == key.value);
        // `[imports.env.log]` is TOML for a contract named `env` with a key `log`.
        if let Some((inner, _)) = entries.first()
            && section == Section::Imports
            && !name.value.contains('.')
            && entries.iter().all(|(key, value)| !is_valid(key) && value.get_ref().is_table())
        {
            let error = Diagnostic::at(&inner.place, format!("unknown key `{}` in `[{heading}]`", inner.value));
            self.errors
                .push(error.help(format!("quote the whole name: `[imports.\"{}.{}\"]`", name.value, inner.value)));
            return None;
        }
        let mut contract = Contract::empty(section, name);
        for (written, value) in entries {
            let key = written.value.as_str();
            if !is_valid(&written) {
                match Section::ALL.into_iter().find(|other| keys::contract(*other).any(|valid| valid.name == key)) {
                    Some(other) => {
                        let message = format!("`{key}` belongs under `[{}]`, not `[{}]`", other.key(), section.key());
                        self.errors.push(Diagnostic::at(&written.place, message));
                    }
                    None => self.unknown_key(&written, &format!("`[{heading}]`"), keys::contract(section)),
                }
                continue;
            }
            match key {
                "signature" => contract.signature = self.text(value, key),
                "args" => {
                    for (parameter, clauses) in self.entries(value, key) {
                        let clauses = self.clauses(clauses, &format!("args.{}", parameter.value));
                        contract.args.push((parameter, clauses));
                    }
                }
                "requires" => contract.requires = self.clauses(value, key),
                "before" => contract.before = self.text(value, key),
                "raises" => contract.raises = self.raises(value),
                "ret" => contract.ret = self.clauses(value, key),
                "fn" => contract.function = self.clauses(value, key),
                "fn_p" => contract.function_predicate = self.clauses(value, key),
                "sometimes" => {
                    self.refuse_slips_into_sometimes(value);
                    contract.sometimes = self.clauses(value, key);
                }
                "after" => contract.after = self.text(value, key),
                "on_error" => contract.on_error = self.on_error(value),
                "calls" => {
                    contract.calls = self.calls(value);
                    if section == Section::Internal && matches!(contract.calls, Some((Calls::Boundary, _))) {
                        let message = "the host never calls an internal function, so `boundary` would check nothing";
                        self.errors.push(Diagnostic::at(self.place(value), message));
                    }
                }
                "optional" => contract.is_optional = self.flag(value, key),
                "pure" => contract.is_pure = self.flag(value, key),
                "export" | "import" => contract.alias_of = self.text(value, key),
                "stub" | "steps" => contract.stub = self.text(value, key),
                _ => self.unknown_key(&written, &format!("`[{heading}]`"), keys::contract(section)),
            }
        }
        if section == Section::Procedures && contract.stub.is_none() {
            self.errors.push(Diagnostic::at(&contract.name.place, "this procedure has no `steps`"));
        }
        table.get_ref().is_table().then_some(contract)
    }

    /// There, a clause that must always hold would have to hold only once.
    fn refuse_slips_into_sometimes(&mut self, value: &Toml) {
        let Some(table) = value.get_ref().as_table() else { return };
        for (key, _) in self.entries_of(table) {
            let name = key.value.as_str();
            if matches!(name, "requires" | "fn") && self.is_bare_and_first(&key) {
                let message = format!("`{name}` is a key of the contract, but here it is part of `sometimes`");
                let help = format!("move it above this table, or write `\"{name}\"` in quotes to keep it here");
                self.errors.push(Diagnostic::at(&key.place, message).help(help));
            }
        }
    }

    fn raises(&mut self, value: &Toml) -> Option<Raises> {
        let allowed = match value.get_ref() {
            DeValue::String(_) => vec![(self.text(value, "raises")?, None)],
            DeValue::Array(kinds) => kinds.iter().filter_map(|kind| Some((self.text(kind, "raises")?, None))).collect(),
            DeValue::Table(_) => {
                self.pairs(value, "raises").into_iter().map(|(kind, when)| (kind, Some(when))).collect()
            }
            _ => {
                return self.wrong_shape(
                    value,
                    "raises",
                    "a kind of trap, a list of them, or a table of kind to condition",
                );
            }
        };
        Some(Raises { place: self.place(value), allowed })
    }
}

impl Contract {
    fn empty(section: Section, name: Arc<Text>) -> Contract {
        Contract {
            section,
            name,
            alias_of: None,
            signature: None,
            args: Vec::new(),
            requires: Vec::new(),
            before: None,
            raises: None,
            ret: Vec::new(),
            function: Vec::new(),
            function_predicate: Vec::new(),
            sometimes: Vec::new(),
            after: None,
            stub: None,
            on_error: None,
            calls: None,
            is_optional: false,
            is_pure: false,
        }
    }
}
