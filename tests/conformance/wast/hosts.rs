//! The ways to run a module: in plain wasmtime, and through Proviso's library with each kind of wrapper.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, channel};

use proviso::catalog::{Event, Recorder, Sink};
use proviso::{CheckedInstance, CheckedModule, Spec};
use proviso_tests::Folder;
use wasmparser::{Validator, WasmFeatures};
use wasmtime::error::Context;
use wasmtime::{Engine, Extern, Instance, Linker, Module, Result, Store, Val, ensure};

const ALWAYS_HOLDS: &str = r#"
[functions."*"]
requires = "1 + 1 == 2"
fn = "old(1 + 1) == 2"
"#;

const ALLOWS_EVERY_TRAP: &str = r#"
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
    fn flush(_: &mut Store<()>, _: &Self::Instance) -> Result<()> {
        Ok(())
    }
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapper {
    Interpreted,
    /// Compiled, with `raises`, for which the host follows each call.
    Framed,
    /// Compiled, and unseen by the host while all holds.
    Quick,
    /// The same, with every block counted, every comparison watched, and every mutant in place but not selected.
    Probed,
    /// From `proviso weave`.
    Standalone {
        judges_results: bool,
    },
}

impl Wrapper {
    pub fn judges_traps(self) -> bool {
        matches!(self, Wrapper::Interpreted | Wrapper::Framed)
    }
}

pub struct Wrapped {
    wrapper: Wrapper,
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
    pub fn new(wrapper: Wrapper) -> Wrapped {
        let (sender, events) = channel();
        Wrapped { wrapper, recorder: Recorder::with_sink(Forward(sender)), events }
    }

    /// How often each clause was true and false.
    pub fn finish(self) -> Result<BTreeMap<String, [u64; 2]>> {
        self.recorder.finish()?;
        let mut totals = BTreeMap::<String, [u64; 2]>::new();
        for event in self.events.try_iter() {
            let line: serde_json::Value = serde_json::from_str(event.line())?;
            for (id, counts) in line["proviso_end"]["counts"].as_object().into_iter().flatten() {
                let [held, failed]: [u64; 2] = serde_json::from_value(counts.clone())?;
                let total = totals.entry(id.clone()).or_default();
                *total = [total[0] + held, total[1] + failed];
            }
        }
        Ok(totals)
    }
}

/// The output of `proviso weave`, which must be valid in each version of wasm that its original is.
fn woven(wasm: &[u8], judges_results: bool) -> Result<Vec<u8>> {
    let is_valid = |wasm, features| Validator::new_with_features(features).validate_all(wasm).is_ok();
    let folder = Folder::new();
    let spec = ALWAYS_HOLDS.lines().filter(|line| judges_results || !line.starts_with("fn "));
    folder.write("guest.wasm", wasm).write("wast.toml", spec.collect::<Vec<_>>().join("\n"));
    let ran = folder.run("weave guest.wasm --spec wast.toml -o woven.wasm");
    ensure!(ran.code == 0, "{}", ran.stderr);
    let woven = std::fs::read(folder.path("woven.wasm"))?;
    for version in [WasmFeatures::MVP, WasmFeatures::WASM1, WasmFeatures::WASM2] {
        assert!(is_valid(&woven, version) || !is_valid(wasm, version), "the woven module needs more than {version:?}");
    }
    Ok(woven)
}

impl Host for Wrapped {
    type Module = CheckedModule;
    type Instance = CheckedInstance;

    fn compile(&self, engine: &Engine, wasm: &[u8]) -> Result<CheckedModule> {
        // A pattern that matches nothing is an error.
        let has_function = exports(wasm).any(|export| export.kind == wasmparser::ExternalKind::Func);
        let (wasm, spec) = match self.wrapper {
            _ if !has_function => (wasm.to_vec(), String::new()),
            Wrapper::Standalone { judges_results } => (woven(wasm, judges_results)?, String::new()),
            Wrapper::Quick | Wrapper::Probed => (wasm.to_vec(), ALWAYS_HOLDS.to_owned()),
            Wrapper::Interpreted | Wrapper::Framed => (wasm.to_vec(), [ALWAYS_HOLDS, ALLOWS_EVERY_TRAP].concat()),
        };
        let spec = Spec::parse("wast", &spec)?;
        let spec = if self.wrapper == Wrapper::Interpreted { spec.interpreted() } else { spec };
        let spec = if self.wrapper == Wrapper::Probed { spec.probed().mutated() } else { spec };
        CheckedModule::new(engine, wasm, &spec)?.with_recorder(&self.recorder)
    }

    fn flush(store: &mut Store<()>, instance: &CheckedInstance) -> Result<()> {
        instance.flush_counts(store)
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
