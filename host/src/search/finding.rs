//! A failure as the user gets it: what went wrong, and a scenario that shows it again.

use super::Fuzzer;
use super::sequence::{CaseFailure, ExecutedCall, Execution, FailureKey};
use super::targets::Kind;
use crate::abi::ValueType;
use crate::diagnostic::Diagnostic;
use crate::expr::eval::Argument;
use crate::expr::syntax::spell;
use crate::expr::{Value, message};
use crate::generate::constants::FOUND;
use crate::generate::draw::Fed;
use crate::terminal::is_invisible;
use std::fmt::Write;

/// Longer text that repeats is written with `repeat`.
const PLAIN_BYTES: usize = 64;

pub(crate) struct Finding {
    /// The function or scenario that was being driven.
    pub target: String,
    pub diagnostic: Diagnostic,
    /// None if nothing failed on any one input.
    pub scenario: Option<Pasteable>,
    /// The guest could not be linked.
    pub is_unusable: bool,
    /// It ended at an import that nothing answers.
    pub lacks_import: bool,
}

pub(crate) struct Pasteable {
    pub name: String,
    steps: String,
    /// The seed that it needs, if the guest can see one.
    pub seed: Option<u64>,
}

impl Finding {
    /// Its diagnostic, with the scenario as a note.
    pub(crate) fn with_case(&self) -> Diagnostic {
        let mut diagnostic = self.diagnostic.clone();
        diagnostic.notes.extend(self.scenario.as_ref().map(|case| ("case", case.toml().trim_end().to_owned())));
        diagnostic
    }
}

impl Pasteable {
    pub(crate) fn toml(&self) -> String {
        let is_plain = !self.steps.contains("'''") && !self.steps.contains(|c| is_invisible(c) && !"\n\t".contains(c));
        let steps = if is_plain { format!("'''\n{}'''", self.steps) } else { quoted(&self.steps) };
        let seed = self.seed.map(|seed| format!("# Run it with --seed {seed}.\n")).unwrap_or_default();
        format!("[[scenario]]\n{seed}name = {}\nsteps = {steps}\n", quoted(&self.name))
    }
}

/// The literal of a string is also one in TOML.
fn quoted(text: &str) -> String {
    Value::String(text.into()).to_string()
}

impl Fuzzer {
    pub(super) fn finding(&self, execution: &Execution, failure: CaseFailure, earlier: &[Finding]) -> Finding {
        let (moves, plan) = (&execution.trace.executed, self.sandbox.plan());
        let target = moves.last().map_or("setup", |last| &self.targets[last.planned.target].name).to_owned();
        let mut steps = String::new();
        for (position, made) in moves.iter().enumerate() {
            let is_used = moves.iter().flat_map(|later| &later.fed).any(|fed| fed.produced.step == Some(position));
            for (stub, answer) in &made.answers {
                let import = quoted(stub.strip_prefix("import ").unwrap_or(stub));
                _ = writeln!(steps, "{}({import}, {})", self.built_in("answer"), literal(answer, &[]));
            }
            _ = match made.expected {
                Some(what) => write!(steps, "expect {what} "),
                None if is_used => write!(steps, "let {} = ", variable(position)),
                None => Ok(()),
            };
            _ = writeln!(steps, "{}", self.step(made).trim_end());
        }
        if moves.is_empty() {
            steps.push_str("// It fails before the first step.\n");
        }
        let taken = plan.script.scenarios.iter().map(|scenario| &scenario.id.name);
        let taken: Vec<_> = taken.chain(earlier.iter().flat_map(|it| &it.scenario).map(|it| &it.name)).collect();
        let mut name = format!("{FOUND}{target}");
        for number in 2.. {
            if !taken.contains(&&name) {
                break;
            }
            name = format!("{FOUND}{target}, {number}");
        }
        let seed = Some(execution.guest_seed).filter(|seed| *seed != 0 && self.sandbox.depends_on_seed());
        let lacks_import = failure.key.lacks_import();
        let (mut diagnostic, is_unusable) = (failure.diagnostic.clone(), failure.key == FailureKey::Unusable);
        diagnostic.notes.extend(failure.place().map(|place| ("place", place.to_owned())));
        if moves.last().is_some_and(|last| self.has_invented_pointer(last)) {
            let why = "a `ptr` that it was given is a made-up number; say what it points to, as with `*T`, `out T` or `handle<T>`, or bound it in `requires`";
            diagnostic = diagnostic.note("note", why);
        }
        Finding {
            target,
            diagnostic,
            scenario: (!is_unusable).then_some(Pasteable { name, steps, seed }),
            is_unusable,
            lacks_import,
        }
    }

    fn has_invented_pointer(&self, made: &ExecutedCall) -> bool {
        let mut inputs = self.targets[made.planned.target].inputs.all.iter().enumerate();
        inputs.any(|(at, input)| {
            input.declared == Some(ValueType::Pointer) && made.fed.iter().all(|fed| fed.input != Some(at))
        })
    }

    fn step(&self, made: &ExecutedCall) -> String {
        let plan = self.sandbox.plan();
        let argument = |(position, argument): (usize, &Argument)| match (
            made.fed.iter().find(|fed| fed.input == Some(position)),
            argument,
        ) {
            (Some(fed), _) => reference(fed),
            (None, Argument::Value(value)) => literal(value, &made.fed),
            (None, Argument::At(address, length)) => format!("at({address}, {length})"),
        };
        let arguments: Vec<_> = made.arguments.iter().enumerate().map(argument).collect();
        match self.targets[made.planned.target].kind {
            Kind::Call { callee, .. } => {
                let callee = &plan.callees[callee];
                let arguments = Vec::from_iter(callee.layout.passed(arguments));
                let is_fed = |first: Option<&String>| made.fed.iter().any(|fed| first == Some(&reference(fed)));
                match method_name(&callee.name).filter(|_| is_fed(arguments.first())) {
                    Some(method) => format!("{}.{method}({})", arguments[0], arguments[1..].join(", ")),
                    None => format!("{}({})", spell(&callee.name), arguments.join(", ")),
                }
            }
            Kind::Drop => format!("{}({})", self.built_in("drop"), arguments.join(", ")),
            Kind::Scenario(index) => {
                let given = plan.script.scenarios[index].given.iter();
                let variables = given.clone().flat_map(|given| &given.variables).zip(arguments);
                let bindings = variables.map(|(variable, written)| {
                    format!("let {}{} = {written}\n", variable.name, annotation(&variable.ty))
                });
                bindings.chain(given.map(|given| given.steps.value.clone())).collect()
            }
        }
    }

    fn built_in(&self, name: &str) -> String {
        if self.sandbox.plan().callee_named(name).is_some() { format!("std.{name}") } else { name.to_owned() }
    }
}

/// As it follows a handle, if that needs no backquotes.
fn method_name(function: &str) -> Option<String> {
    let name = function.strip_prefix("[method]")?.split_once('.')?.1.replace('-', "_");
    (spell(&name) == name).then_some(name)
}

fn variable(step: usize) -> String {
    format!("result{}", step + 1)
}

fn reference(fed: &Fed) -> String {
    fed.produced.step.map(variable).unwrap_or_default() + &fed.produced.path
}

/// The type of a variable, where its literal would not say it: `[]`, `null` and a map could each be of several.
fn annotation(ty: &ValueType) -> String {
    match ty {
        ValueType::Sized(run, _) => annotation(run),
        ValueType::Char => format!(": {ty}"),
        _ if ty.is_plain() || ty.is_sized() || matches!(ty, ValueType::Handle(_)) => String::new(),
        ValueType::List(item) if matches!(**item, ValueType::Int(_)) => String::new(),
        _ => format!(": {ty}"),
    }
}

fn literal(value: &Value, fed: &[Fed]) -> String {
    match value {
        Value::Ref(_) | Value::Handle(_) if let Some(fed) = fed.iter().find(|it| it.produced.is_handle(value)) => {
            reference(fed)
        }
        Value::Ref(own) if let Some((resource, _)) = own.made() => format!("std.new({})", quoted(resource)),
        Value::Ref(_) | Value::Handle(_) => "null".to_owned(),
        Value::List(items) => {
            format!("[{}]", items.iter().map(|item| literal(item, fed)).collect::<Vec<_>>().join(", "))
        }
        Value::Map(entries) => {
            let written = entries.iter().filter(|(key, item)| !message::is_left_out(entries, key, item));
            let entries = written.map(|(key, item)| format!("{}: {}", Value::from(key.clone()), literal(item, fed)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        Value::Bytes(bytes) if bytes.len() > PLAIN_BYTES && bytes.iter().all(|byte| *byte == bytes[0]) => {
            format!("std.repeat({}, {})", Value::Bytes(bytes[..1].into()), bytes.len())
        }
        Value::String(text) if text.len() > PLAIN_BYTES && text.bytes().all(|byte| byte == text.as_bytes()[0]) => {
            format!("std.repeat({}, {})", quoted(&text[..1]), text.len())
        }
        other => other.to_string(),
    }
}
