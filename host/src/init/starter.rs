//! Writes a first spec for a guest: every export and import, with the signature that the guest reveals.

use crate::abi::{Abi, ComponentFunction, ValueType, Wit};
use crate::expr::Type;
use crate::expr::syntax::spell;
use crate::guest::Guest;
use crate::guest::component::{Component, forwarding_obstacle};
use crate::guest::module::Module;
use crate::plan::{Callee, Plan, Prototype, infer_signature, prototypes};
use crate::run::is_provided;
use crate::spec::Section;
use crate::terminal::printable;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;

/// `plan` is that of the guest with no spec file.
pub(super) fn starter_spec(plan: &Plan, guest_path: &str) -> String {
    let mut spec = Starter { text: format!("guest = {}\n", string(guest_path)), plan, aliases: 0 };
    let exports: Vec<_> = plan.callees.iter().filter_map(|callee| Some((callee.export.as_deref()?, callee))).collect();
    let mut from_dwarf = HashMap::new();
    match &*plan.guest {
        Guest::Module(module) => {
            from_dwarf = prototypes(module);
            if from_dwarf.values().any(|it| it.signature.types().any(ValueType::is_buffer)) {
                spec.c_allocator(&exports);
            }
            spec.module_exports(module, &exports, &from_dwarf);
            spec.module_imports(module);
        }
        Guest::Component(component) => {
            for (_, callee) in &exports {
                spec.contract(
                    Section::Functions,
                    &callee.name,
                    vec![format!("# {}", callee.layout)],
                    !callee.contracts.is_empty(),
                );
            }
            spec.component_imports(component);
        }
    }
    let takes_no_handle =
        |callee: &Callee| !callee.layout.parameters.iter().any(|parameter| matches!(parameter.ty, Type::Handle(_)));
    // The example passes core values.
    let takes_numbers = |name| from_dwarf.get(name).is_none_or(|it| it.signature.types().all(ValueType::is_scalar));
    let exports: Vec<_> = exports.iter().filter(|(name, _)| takes_numbers(name)).copied().collect();
    let first =
        exports.iter().find(|(name, callee)| !name.starts_with('_') && takes_no_handle(callee)).or(exports.first());
    let step = match (plan.command, first) {
        (Some(_), _) => "expect start() == 0".to_owned(),
        (None, Some((_, callee))) => example_step(callee),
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
            self.text.push_str("# The guest carries a contract for this one. A contract here is checked beside it.\n");
        }
        keys.iter().for_each(|line| _ = writeln!(self.text, "{}{line}", if is_embedded { "# " } else { "" }));
    }

    fn c_allocator(&mut self, exports: &[(&str, &Callee)]) {
        let has = |wanted: &str, result: Type| {
            let fits = |callee: &Callee| {
                matches!(&callee.layout.parameters[..], [only] if only.ty == Type::Int)
                    && callee.layout.result_type == result
            };
            exports.iter().any(|(name, callee)| *name == wanted && fits(callee))
        };
        self.text += if has("malloc", Type::Int) && has("free", Type::Nothing) {
            "\n[memory]\nalloc = \"malloc(size)\"\nfree = \"free(ptr)\"\n"
        } else {
            "\n# To pass a value that lies in memory, export an allocator and name it under [memory].\n"
        };
    }

    fn module_exports(&mut self, module: &Module, exports: &[(&str, &Callee)], from_dwarf: &HashMap<&str, Prototype>) {
        let mut names_of: HashMap<u32, Vec<&str>> = HashMap::new();
        exports
            .iter()
            .for_each(|(name, callee)| names_of.entry(module.behind_shim(callee.function)).or_default().push(name));
        for &(name, callee) in exports {
            let is_embedded =
                callee.contracts.iter().any(|&contract| self.plan.contracts[contract].section == Section::Functions);
            let prototype = from_dwarf.get(name).filter(|_| !is_embedded);
            let signature = prototype.map_or_else(|| callee.layout.to_string(), |it| it.signature.to_string());
            let notes = prototype.iter().flat_map(|it| &it.notes);
            let mut keys: Vec<_> = notes.map(|note| format!("# {}", printable(note))).collect();
            keys.push(format!("signature = {}", string(&signature)));
            let is_handle = |ty: &ValueType| matches!(ty, ValueType::Handle(_));
            if let Some(other) = names_of[&module.behind_shim(callee.function)].iter().find(|other| **other != name) {
                keys.push(format!("calls = \"boundary\" # It is also exported as {}.", printable(other)));
            } else if prototype.is_some_and(|it| it.signature.types().any(is_handle))
                && module.is_used_inside(module.behind_shim(callee.function))
            {
                keys.push("calls = \"boundary\" # The guest calls it too, perhaps with handles of its own.".to_owned());
            }
            self.contract(Section::Functions, name, keys, is_embedded);
        }
    }

    fn has_embedded_import(&self, function: u32) -> bool {
        self.plan.contracts.iter().any(|contract| contract.section == Section::Imports && contract.function == function)
    }

    /// A contract on an import that the host provides costs an instance, so those are only listed.
    fn component_imports(&mut self, component: &Component) {
        let is_provided = |function: &ComponentFunction| {
            !function.is_http && function.path.first().is_some_and(|interface| is_provided(interface))
        };
        let (provided, own): (Vec<_>, Vec<_>) =
            (component.exports.len() as u32..).zip(&component.imports).partition(|it| is_provided(it.1));
        for (index, function) in own {
            let name = function.full_name();
            let mut keys = vec![format!("# {function}")];
            keys.extend(stub_of(function).map(|stub| format!("# stub = {}", string(&stub))));
            if !function.is_http && forwarding_obstacle(function).is_some() {
                _ = writeln!(self.text, "\n# [imports.{}]\n{}", string(&name), keys.join("\n"));
            } else {
                self.contract(Section::Imports, &name, keys, self.has_embedded_import(index));
            }
        }
        if !provided.is_empty() {
            self.text += "\n# Proviso provides these imports. To check one, give it a contract.\n";
        }
        provided
            .iter()
            .for_each(|(_, function)| _ = writeln!(self.text, "# [imports.{}]", string(&function.full_name())));
    }

    fn module_imports(&mut self, guest: &Module) {
        let mut seen = HashSet::new();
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
            if !is_provided(&import.module) {
                let results: Vec<_> = signature.results.iter().map(core_example).collect();
                let stub = if results.is_empty() { String::new() } else { format!("return {}", results.join(", ")) };
                keys.push(format!("# stub = {}", string(&stub)));
            }
            self.contract(Section::Imports, &name, keys, self.has_embedded_import(function));
        }
    }
}

/// With none, no step can make its result.
fn stub_of(function: &ComponentFunction) -> Option<String> {
    let Some(result) = &function.result else { return Some(String::new()) };
    let is_hosts = |part: &Wit| match part {
        Wit::Handle { resource, .. } => resource.interface.as_deref().is_some_and(is_provided),
        other => matches!(other, Wit::Opaque(_)),
    };
    (!result.any(&is_hosts)).then(|| "return any()".to_owned())
}

/// A TOML string on one line, with nothing in it that a terminal would act on.
pub(super) fn string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if crate::terminal::is_invisible(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn core_example(ty: &ValueType) -> String {
    match ty {
        ValueType::V128 => "repeat(b\"\\x00\", 16)".to_owned(),
        buffer if buffer.is_buffer() => "at(0, 0)".to_owned(),
        other => example(&other.ty()),
    }
}

fn example(ty: &Type) -> String {
    let listed = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(", ");
    match ty {
        Type::Record(fields) => {
            format!("{{{}}}", listed(&mut fields.iter().map(|(name, ty)| format!("'{name}': {}", example(ty)))))
        }
        Type::Tuple(parts) => format!("[{}]", listed(&mut parts.iter().map(example))),
        Type::Variant(cases) => match &cases[0] {
            (name, Some(payload)) => format!("{{'{name}': {}}}", example(payload)),
            (name, None) => format!("'{name}'"),
        },
        Type::Enum(cases) => format!("'{}'", cases[0]),
        Type::Char => "'a'".to_owned(),
        Type::Ref | Type::Option(_) => "null".to_owned(),
        Type::Handle(_) => "handle".to_owned(),
        plain => crate::expr::Value::zero(plain).to_string(),
    }
}

fn example_step(callee: &Callee) -> String {
    let arguments: Vec<_> = match &callee.layout.abi {
        Abi::Core(signature) => signature.parameter_types().map(core_example).collect(),
        Abi::Component(function) if function.is_http => {
            return format!("expect {}({{'path': '/'}}).status == 200", spell(&callee.name));
        }
        Abi::Component(_) | Abi::Procedure(_) => {
            callee.layout.parameters.iter().map(|parameter| example(&parameter.ty)).collect()
        }
    };
    let call = format!("{}({})", spell(&callee.name), arguments.join(", "));
    match &callee.layout.result_type {
        result @ (Type::Int | Type::Double | Type::Bool) => format!("expect {call} == {}", example(result)),
        _ => call,
    }
}
