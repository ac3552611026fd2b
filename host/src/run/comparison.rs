//! Compares what two builds of a guest do in the same steps.

use super::transcript::{Source, Transcript, difference};
use super::watcher::Watcher;
use super::{Ending, Sandbox, SessionResult, StopCause};
use crate::abi::{Layout, ValueType};
use crate::diagnostic::Diagnostic;
use crate::expr::eval::{Argument, Call, Stop};
use crate::expr::tree::{Node, Op, Stream};
use crate::expr::{Key, Value};
use crate::plan::{Contract, Plan};
use crate::runtime::lock;
use std::sync::{Arc, Mutex};

/// All that passes between a guest and its host. Each entry has a name, a list of arguments or null, and a value.
#[derive(Default)]
pub(crate) struct Exchanges(Mutex<Transcript>);

/// Of an address, only whether it is null can be compared.
fn address(value: &Value) -> Value {
    if matches!(value, Value::Null | Value::Int(0)) { Value::Null } else { Value::String("an address".into()) }
}

fn without_addresses(ty: Option<&ValueType>, value: &Value) -> Value {
    match (ty, value) {
        (_, Value::Handle(_)) | (Some(ValueType::Pointer), _) => address(value),
        // WebAssembly leaves open which NaN an operation gives.
        (_, Value::Double(x)) if x.is_nan() => Value::Double(f64::NAN),
        (Some(ValueType::Option(inner, _) | ValueType::PointerTo(inner) | ValueType::Sized(inner, _)), _) => {
            without_addresses(Some(inner), value)
        }
        (_, Value::List(items)) => {
            let item = ty.and_then(|ty| ty.parts().first().copied());
            Value::list(items.iter().map(|own| without_addresses(item, own)).collect())
        }
        (_, Value::Map(_)) => with_fields(value, |name| match ty? {
            ValueType::Struct(own) => own.fields.iter().find(|field| *field.name == *name).map(|field| &field.ty),
            ValueType::Result(ok, error) => (if name == "ok" { ok.as_ref() } else { Some(error) }).map(|it| &**it),
            _ => None,
        }),
        _ => value.clone(),
    }
}

fn with_fields<'t>(record: &Value, type_of: impl Fn(&str) -> Option<&'t ValueType>) -> Value {
    let Value::Map(entries) = record else { return record.clone() };
    let field = |(key, value): (&Key, &Value)| {
        (key.clone(), without_addresses(if let Key::String(name) = key { type_of(name) } else { None }, value))
    };
    Value::Map(Arc::new(entries.iter().map(field).collect()))
}

fn arguments(layout: &Layout, values: impl Iterator<Item = Value>) -> Vec<Value> {
    let type_at = |position: usize| Some(&layout.written()?.parameters.get(position)?.ty);
    values.enumerate().map(|(position, value)| without_addresses(type_at(position), &value)).collect()
}

fn result(layout: &Layout, value: &Value) -> Value {
    let Some(signature) = layout.written() else { return without_addresses(None, value) };
    match (&signature.results[..], value) {
        (results, _) if layout.outputs().next().is_some() => with_fields(value, |name| {
            signature.parameters.iter().find(|it| it.name == name).map(|it| &it.ty).or(results.first())
        }),
        (several @ [_, _, ..], Value::List(items)) => {
            Value::list(several.iter().zip(items.iter()).map(|(ty, item)| without_addresses(Some(ty), item)).collect())
        }
        (results, _) => without_addresses(results.first(), value),
    }
}

impl Exchanges {
    fn add(&self, name: &str, arguments: Value, value: Value) {
        lock(&self.0).add(Source::Named, &[Value::String(name.into()), arguments, value]);
    }

    pub(super) fn add_call(&self, plan: &Plan, call: &Call, outcome: &Result<Value, Stop>) {
        let callee = &plan.callees[call.callee];
        let allocator = plan.allocator.iter().flat_map(|it| [&it.alloc, &it.free, &it.stack]).flatten();
        if allocator.flat_map(Node::walk).any(|node| matches!(node.op, Op::Call(own) if own == call.callee)) {
            return;
        }
        let passed = call.arguments.iter().map(|argument| match argument {
            Argument::Value(value) => value.clone(),
            Argument::At(at, length) => Value::list(vec![address(&Value::Int(*at)), Value::Int(*length)]),
        });
        let ended = |how: &str| Value::case("ends in", Value::String(how.into()));
        let value = match outcome {
            Ok(value) => result(&callee.layout, value),
            Err(Stop::Trap(trap)) if let Some(status) = trap.status => ended(&format!("exit {status}")),
            Err(Stop::Trap(trap)) => ended(&format!("a trap: {}", trap.kind)),
            Err(Stop::Limit(limit)) => ended(&limit.to_string()),
            Err(_) => ended("a failure"),
        };
        self.add(&callee.name, Value::list(callee.layout.passed(arguments(&callee.layout, passed)).collect()), value);
    }

    pub(super) fn add_import(&self, contract: &Contract, values: &[Value]) {
        self.add(&contract.label, Value::list(arguments(&contract.layout, values.iter().cloned())), Value::Nothing);
    }

    pub(super) fn end(&self, watcher: &Watcher, outcome: &SessionResult) {
        let ending = outcome.failure("").map_or("it held".to_owned(), |failure| failure.reason);
        self.add("the end of the run", Value::Null, Value::String(ending.into()));
        for (name, stream) in [("stdout", Stream::Stdout), ("stderr", Stream::Stderr)] {
            self.add(name, Value::Null, Value::Bytes(watcher.captured(stream, 0).into()));
        }
    }

    fn against(&self) -> Arc<Exchanges> {
        Arc::new(Exchanges(Mutex::new(Transcript { other: lock(&self.0).digests[..].into(), ..Transcript::default() })))
    }

    fn differing(&self) -> Option<[Value; 3]> {
        lock(&self.0).differences.swap_remove(&Source::Named)?.try_into().ok()
    }

    /// Only digests are kept, so if the rival's run differs, this one's is made again for its side of the difference.
    pub(crate) fn first_difference(
        &self,
        rival: &Sandbox,
        run_rival: impl FnOnce(Arc<Exchanges>),
        run_again: impl FnOnce(Arc<Exchanges>),
    ) -> Option<Ending> {
        let other = self.against();
        run_rival(other.clone());
        let (theirs, again) = (other.differing()?, other.against());
        run_again(again.clone());
        let Some(ours) = again.differing().filter(|_| lock(&again.0).digests == lock(&self.0).digests) else {
            let error = Diagnostic::new("the builds cannot be compared, because two runs of this one differ");
            return Some(Ending::StepFailed(error));
        };
        let (name, same_call) = (text(&ours[0]), call_text(&ours) == call_text(&theirs));
        let (message, [own, other]) = match difference("ret", &ours[2], &theirs[2]).filter(|_| same_call) {
            Some((_, sides)) if matches!(ours[1], Value::Null) => (format!("{name} differs"), sides),
            Some((part, sides)) => (format!("`{}` differs in {part}", call_text(&ours)), sides),
            None => (format!("the calls differ at `{name}`"), [call_text(&ours), call_text(&theirs)]),
        };
        let error = Diagnostic::new(message).note("this build", own).note("the other", other);
        Some(Ending::Stopped(StopCause::Difference(name), error.note("against", rival.plan().guest.name()).into()))
    }
}

fn text(name: &Value) -> String {
    String::from_utf8_lossy(name.as_bytes().unwrap_or_default()).into_owned()
}

fn call_text([name, arguments, _]: &[Value; 3]) -> String {
    let Value::List(arguments) = arguments else { return text(name) };
    format!("{}({})", text(name), Vec::from_iter(arguments.iter().map(Value::brief)).join(", "))
}
