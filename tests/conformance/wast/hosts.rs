//! The two ways to run a module: in plain wasmtime, and through Proviso's library.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, channel};

use proviso::catalog::{Event, Recorder, Sink};
use proviso::{CheckedInstance, CheckedModule, Spec};
use wasmtime::error::Context;
use wasmtime::{Engine, Extern, Instance, Linker, Module, Result, Store, Val};

const ALWAYS_HOLDS: &str = r#"
[functions."*"]
requires = "1 + 1 == 2"
fn = "old(1 + 1) == 2"
raises = [
  "unreachable", "memory_out_of_bounds", "table_out_of_bounds", "integer_divide_by_zero", "integer_overflow",
  "invalid_conversion", "indirect_call", "null_reference", "stack_overflow", "exception", "exit", "abort", "other",
]
"#;

pub trait Host {
    type Module: Clone;
    type Instance: Clone;

    fn compile(&self, engine: &Engine, wasm: &[u8]) -> Result<Self::Module>;
    fn instantiate(store: &mut Store<()>, linker: &Linker<()>, module: &Self::Module) -> Result<Self::Instance>;
    fn export(store: &mut Store<()>, instance: &Self::Instance, name: &str) -> Option<Extern>;
    fn call(store: &mut Store<()>, instance: &Self::Instance, name: &str, arguments: &[Val]) -> Result<Vec<Val>>;
}

/// Those of a module that is malformed are cut short.
pub fn exports(wasm: &[u8]) -> impl Iterator<Item = wasmparser::Export<'_>> {
    let sections =
        wasmparser::Parser::new(0).parse_all(wasm).map_while(Result::ok).filter_map(|payload| match payload {
            wasmparser::Payload::ExportSection(section) => Some(section),
            _ => None,
        });
    sections.flatten().map_while(Result::ok)
}

pub struct Plain;

impl Host for Plain {
    type Module = Module;
    type Instance = Instance;

    fn compile(&self, engine: &Engine, wasm: &[u8]) -> Result<Module> {
        Module::from_binary(engine, wasm)
    }

    fn instantiate(store: &mut Store<()>, linker: &Linker<()>, module: &Module) -> Result<Instance> {
        linker.instantiate(store, module)
    }

    fn export(store: &mut Store<()>, instance: &Instance, name: &str) -> Option<Extern> {
        instance.get_export(store, name)
    }

    fn call(store: &mut Store<()>, instance: &Instance, name: &str, arguments: &[Val]) -> Result<Vec<Val>> {
        let function = instance.get_func(&mut *store, name).context("no such function")?;
        let mut results = vec![Val::I32(0); function.ty(&*store).results().len()];
        function.call(store, arguments, &mut results).map(|()| results)
    }
}

pub struct Wrapped {
    recorder: Recorder,
    events: Receiver<Event>,
}

struct Forward(Sender<Event>);

impl Sink for Forward {
    fn write(&mut self, event: &Event) -> std::io::Result<()> {
        self.0.send(event.clone()).map_err(std::io::Error::other)
    }
}

impl Wrapped {
    pub fn new() -> Wrapped {
        let (sender, events) = channel();
        Wrapped { recorder: Recorder::with_sink(Forward(sender)), events }
    }

    /// How often each clause was true and false.
    pub fn finish(self) -> Result<BTreeMap<String, [u64; 2]>> {
        self.recorder.finish()?;
        let end = self.events.try_iter().last().context("the log is empty")?;
        let mut end: serde_json::Value = serde_json::from_str(end.line())?;
        Ok(serde_json::from_value(end["proviso_end"]["counts"].take())?)
    }
}

impl Host for Wrapped {
    type Module = CheckedModule;
    type Instance = CheckedInstance;

    fn compile(&self, engine: &Engine, wasm: &[u8]) -> Result<CheckedModule> {
        // A pattern that matches nothing is an error.
        let has_function = exports(wasm).any(|export| export.kind == wasmparser::ExternalKind::Func);
        let spec = Spec::parse("wast", if has_function { ALWAYS_HOLDS } else { "" })?;
        CheckedModule::new(engine, wasm, &spec)?.with_recorder(&self.recorder)
    }

    fn instantiate(store: &mut Store<()>, linker: &Linker<()>, module: &CheckedModule) -> Result<CheckedInstance> {
        module.instantiate(store, linker)
    }

    fn export(store: &mut Store<()>, instance: &CheckedInstance, name: &str) -> Option<Extern> {
        instance.get_export(store, name)
    }

    fn call(store: &mut Store<()>, instance: &CheckedInstance, name: &str, arguments: &[Val]) -> Result<Vec<Val>> {
        let function = instance.get_func(&mut *store, name).context("no such function")?;
        let mut results = vec![Val::I32(0); function.ty(&*store).results().len()];
        function.call(store, arguments, &mut results).map(|()| results)
    }
}
