//! Writes a first spec for a guest: every export and import, with the signature that the guest reveals.

use super::{Plan, infer_signature};
use crate::expr::syntax::spell;
use crate::spec::{Section, Signature, ValueType};
use crate::terminal::printable;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;

/// `plan` is that of the guest with no spec file.
pub(crate) fn starter_spec(plan: &Plan, guest_path: &str) -> String {
    let mut spec = Starter { text: format!("guest = {}\n", string(guest_path)), plan, aliases: 0 };
    let mut names_of: HashMap<u32, Vec<&str>> = HashMap::new();
    let exports: Vec<_> = plan.callees.iter().filter_map(|callee| Some((callee.export.as_deref()?, callee))).collect();
    exports
        .iter()
        .for_each(|(name, callee)| names_of.entry(plan.guest.behind_shim(callee.function)).or_default().push(name));
    for &(name, callee) in &exports {
        let mut keys = vec![format!("signature = {}", string(&callee.layout.signature.to_string()))];
        if let Some(other) = names_of[&plan.guest.behind_shim(callee.function)].iter().find(|other| **other != name) {
            keys.push(format!("calls = \"boundary\" # It is also exported as {}.", printable(other)));
        }
        let is_embedded =
            callee.contracts.iter().any(|&contract| plan.contracts[contract].section == Section::Functions);
        spec.contract(Section::Functions, name, keys, is_embedded);
    }
    spec.imports();
    let first = exports.iter().find(|(name, _)| !name.starts_with('_')).or(exports.first());
    let step = match (plan.command(), first) {
        (Some(_), _) => "expect start() == 0".to_owned(),
        (None, Some((name, callee))) => example_step(name, &callee.layout.signature),
        (None, None) => "expect true".to_owned(),
    };
    spec.text + &format!("\n# [[scenario]]\n# name = \"first call\"\n# steps = '''\n# {}\n# '''\n", printable(&step))
}

struct Starter<'a> {
    text: String,
    plan: &'a Plan,
    aliases: usize,
}

impl Starter<'_> {
    fn contract(&mut self, section: Section, name: &str, mut keys: Vec<String>, is_embedded: bool) {
        let mut heading = name.to_owned();
        // As a heading, such a name would be a pattern.
        if name.contains(['*', '?']) {
            self.aliases += 1;
            heading = format!("{}_alias{}", name.replace(['*', '?'], "_"), self.aliases);
            keys.insert(
                0,
                format!("{} = {}", if section == Section::Imports { "import" } else { "export" }, string(name)),
            );
        }
        let is_bare = !heading.is_empty() && heading.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        keys.insert(0, format!("[{}.{}]", section.key(), if is_bare { heading } else { string(&heading) }));
        self.text.push('\n');
        if is_embedded {
            self.text.push_str("# The guest carries a contract for this one, which a contract here would replace.\n");
        }
        keys.iter().for_each(|line| _ = writeln!(self.text, "{}{line}", if is_embedded { "# " } else { "" }));
    }

    fn imports(&mut self) {
        let (plan, mut seen) = (self.plan, HashSet::new());
        let guest = &plan.guest;
        for import in guest.imports.iter().filter(|import| seen.insert(import.dotted_name())) {
            let name = import.dotted_name();
            let Some(function) = import.function else {
                _ = writeln!(self.text, "\n# It also imports {}, which is not a function.", printable(&name));
                continue;
            };
            let signature = infer_signature(guest, function);
            let written = signature.to_string();
            let mut namesakes =
                guest.imports.iter().filter(|other| other.dotted_name() == name).filter_map(|other| other.function);
            let has_one_type = namesakes.all(|other| infer_signature(guest, other).to_string() == written);
            let mut keys: Vec<_> =
                has_one_type.then(|| format!("signature = {}", string(&written))).into_iter().collect();
            if import.module != "wasi_snapshot_preview1" && !import.module.starts_with("proviso:guest/") {
                let results: Vec<_> = signature.results.iter().map(|ty| example(*ty)).collect();
                let stub = if results.is_empty() { String::new() } else { format!("return {}", results.join(", ")) };
                keys.push(format!("# stub = {}", string(&stub)));
            }
            let is_embedded = plan
                .contracts
                .iter()
                .any(|contract| contract.section == Section::Imports && contract.function == function);
            self.contract(Section::Imports, &name, keys, is_embedded);
        }
    }
}

/// A TOML string on one line, with nothing in it that a terminal would act on.
fn string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if crate::terminal::is_invisible(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn example(ty: ValueType) -> &'static str {
    match ty {
        ValueType::F32 | ValueType::F64 => "0.0",
        ValueType::Bool => "false",
        ValueType::Ref => "null",
        ValueType::V128 => "repeat(b\"\\x00\", 16)",
        buffer if buffer.is_buffer() => "at(0, 0)",
        _ => "0",
    }
}

fn example_step(name: &str, signature: &Signature) -> String {
    let call = format!("{}({})", spell(name), signature.parameter_types().map(example).collect::<Vec<_>>().join(", "));
    match signature.results[..] {
        [result] if !result.is_buffer() => format!("expect {call} == {}", example(result)),
        _ => call,
    }
}
