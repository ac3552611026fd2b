//! A generated module behaves in every kind of wrapper as it does in none.

use super::assert_valid;
use crate::plan::{self, Request};
use crate::spec::Document;
use crate::weave::{Mode, weave};
use crate::{CheckedInstance, CheckedModule, Spec};
use arbitrary::{Arbitrary, Unstructured};
use std::sync::{Arc, LazyLock};
use wasmtime::{
    Config, Engine, Extern, ExternType, FuncType, Instance, Linker, Module, Result, Store, StoreLimits,
    StoreLimitsBuilder, ThrownException, Trap, Val, ValType,
};

const MEMORY_BYTES: usize = 1 << 20;
/// Calls and turns of loops in an instance's life.
const FUEL: u32 = 400;
/// Room for that many calls, with their wrappers, so that no stack overflows.
const WASM_STACK: usize = 64 << 20;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    config.wasm_exceptions(true).cranelift_nan_canonicalization(true);
    config.max_wasm_stack(WASM_STACK).async_stack_size(2 * WASM_STACK);
    Engine::new(config.cranelift_opt_level(wasmtime::OptLevel::None)).expect("the settings fit together")
});

fn generate(input: &mut Unstructured) -> arbitrary::Result<Vec<u8>> {
    let config = wasm_smith::Config {
        export_everything: input.arbitrary()?,
        tail_call_enabled: input.arbitrary()?,
        exceptions_enabled: input.arbitrary()?,
        gc_enabled: input.arbitrary()?,
        disallow_traps: input.arbitrary()?,
        min_types: 1,
        max_types: 8,
        min_funcs: 2,
        max_funcs: 8,
        min_exports: 2,
        max_exports: 8,
        max_imports: 4,
        max_globals: 6,
        max_tags: 3,
        max_memories: 2,
        max_tables: 2,
        max_data_segments: 3,
        max_element_segments: 3,
        max_elements: 10,
        max_table_elements: 100,
        max_memory32_bytes: MEMORY_BYTES as u64,
        max_memory64_bytes: MEMORY_BYTES as u128,
        limit_arrays_in_const_exprs: true,
        // The first is refused, and the second may differ from run to run.
        threads_enabled: false,
        relaxed_simd_enabled: false,
        ..Default::default()
    };
    let mut module = wasm_smith::Module::new(config, input)?;
    module.ensure_termination(FUEL).map_err(|_| arbitrary::Error::IncorrectFormat)?;
    Ok(module.to_bytes())
}

/// Stops no call, though some of its clauses are false, and puts a contract on each function that can have one.
fn spec(module: &Module, input: &mut Unstructured) -> arbitrary::Result<String> {
    let clauses = *input.choose(&[
        "",
        "requires = '1 < 2'\n",
        "fn = 'old(1) == 1'\nsometimes = '1 < 2'\n",
        "on_error = 'record'\nrequires = '1 > 2'\nafter = 'let done = true'\n",
        "on_error = 'record'\nfn = 'old(1) == 2'\nsometimes = '1 > 2'\n",
        "on_error = 'record'\nraises = []\n",
    ])?;
    let mut spec = format!("calls = '{}'\n", input.choose(&["all", "boundary"])?);
    if module.exports().any(|export| export.ty().func().is_some()) {
        spec += &format!("[functions.'*']\n{clauses}");
    }
    if module.imports().any(|import| import.ty().func().is_some()) && input.arbitrary()? {
        spec += &format!("[imports.'*']\n{clauses}");
    }
    Ok(spec)
}

#[derive(Arbitrary, Clone, Copy)]
enum Wrapper {
    Interpreted,
    Compiled,
    Standalone,
}

enum AnyInstance {
    Plain(Instance),
    Checked(CheckedInstance),
}

impl AnyInstance {
    fn export(&self, store: &mut Store<StoreLimits>, name: &str) -> Option<Extern> {
        match self {
            AnyInstance::Plain(instance) => instance.get_export(store, name),
            AnyInstance::Checked(instance) => instance.get_export(store, name),
        }
    }

    fn call(&self, store: &mut Store<StoreLimits>, name: &str, ty: &FuncType, seed: u64) -> Result<String> {
        let argument = |(position, ty): (u32, ValType)| match (seed.rotate_left(13 * position), &ty) {
            (bits, ValType::I32) => Some(Val::I32(bits as i32)),
            (bits, ValType::I64) => Some(Val::I64(bits as i64)),
            (bits, ValType::F32) => Some(Val::F32(bits as u32)),
            (bits, ValType::F64) => Some(Val::F64(bits)),
            (bits, ValType::V128) => Some(Val::V128((u128::from(bits) << 40).into())),
            _ => ty.default_value(),
        };
        let Some(arguments) = (0..).zip(ty.params()).map(argument).collect::<Option<Vec<_>>>() else {
            return Ok("not called".to_owned());
        };
        let mut results = vec![Val::I32(0); ty.results().len()];
        match self {
            AnyInstance::Plain(it) => it.get_func(&mut *store, name).map(|it| it.call(store, &arguments, &mut results)),
            AnyInstance::Checked(it) => {
                it.get_func(&mut *store, name).map(|it| it.call(store, &arguments, &mut results))
            }
        }
        .expect("every export is kept")?;
        Ok(results.iter().map(describe).collect())
    }
}

fn describe(value: &Val) -> String {
    value.ref_().map_or_else(|| format!("{value:?}"), |reference| format!("null: {}", reference.is_null()))
}

fn ending(store: &mut Store<StoreLimits>, error: wasmtime::Error) -> String {
    assert!(!error.is::<crate::Violation>(), "{error:?}");
    store.take_pending_exception();
    format!("{:?}, thrown: {}", error.downcast_ref::<Trap>(), error.is::<ThrownException>())
}

/// What each export gives and holds. `None` if the imports cannot be made up.
fn observe(
    original: &Module,
    seed: u64,
    instantiate: impl FnOnce(&mut Store<StoreLimits>, &Linker<StoreLimits>) -> Result<AnyInstance>,
) -> Option<Vec<String>> {
    let limits = StoreLimitsBuilder::new().memory_size(8 * MEMORY_BYTES).table_elements(1000).build();
    let (mut store, mut linker) = (Store::new(&ENGINE, limits), Linker::new(&ENGINE));
    store.limiter(|limits| limits);
    linker.define_unknown_imports_as_default_values(&mut store, original).ok()?;
    let subject = match instantiate(&mut store, &linker) {
        Ok(subject) => subject,
        Err(error) => return Some(vec![ending(&mut store, error)]),
    };
    let mut seen = Vec::new();
    for export in original.exports().chain(original.exports()) {
        let outcome = match (export.ty(), subject.export(&mut store, export.name()).expect("every export is kept")) {
            (ExternType::Func(ty), _) => subject.call(&mut store, export.name(), &ty, seed >> (seen.len() % 64)),
            (_, Extern::Global(global)) => Ok(describe(&global.get(&mut store))),
            (_, Extern::Memory(memory)) => Ok(crc32fast::hash(memory.data(&store)).to_string()),
            (_, Extern::Table(table)) => Ok(table.size(&store).to_string()),
            _ => continue,
        };
        seen.push(format!("{}: {}", export.name(), outcome.unwrap_or_else(|error| ending(&mut store, error))));
    }
    Some(seen)
}

fn wrapped(wasm: &[u8], spec: &str, wrapper: Wrapper) -> Result<Box<Instantiate>> {
    let spec = match wrapper {
        Wrapper::Interpreted => Spec::parse("generated", spec)?.interpreted(),
        Wrapper::Compiled => Spec::parse("generated", spec)?,
        Wrapper::Standalone => {
            let specs = &[Arc::new(Document::parse("generated", spec))];
            let plan =
                plan::build(plan::read_guest("generated", wasm, specs), &Request { specs, ..Request::default() })?;
            let woven = weave(&plan, Mode::Standalone).map_err(wasmtime::Error::from_anyhow)?;
            assert!(woven.omissions.is_empty());
            assert_valid(&woven.bytes);
            let module = Module::new(&ENGINE, &woven.bytes)?;
            return Ok(Box::new(move |store, linker| linker.instantiate(store, &module).map(AnyInstance::Plain)));
        }
    };
    let module = CheckedModule::new(&ENGINE, wasm, &spec)?;
    Ok(Box::new(move |store, linker| module.instantiate(store, linker).map(AnyInstance::Checked)))
}

type Instantiate = dyn FnOnce(&mut Store<StoreLimits>, &Linker<StoreLimits>) -> Result<AnyInstance>;

fn compare(input: &mut Unstructured) -> Option<bool> {
    let (wrapper, seed, choices): (Wrapper, u64, [u8; 3]) = input.arbitrary().ok()?;
    let wasm = generate(input).ok()?;
    let original = Module::new(&ENGINE, &wasm).ok()?;
    // The SDK's imports are ours to answer, or to refuse.
    if original.imports().any(|import| import.module().starts_with("proviso:guest/")) {
        return None;
    }
    let spec = spec(&original, &mut Unstructured::new(&choices)).ok()?;
    let instantiate = wrapped(&wasm, &spec, wrapper).unwrap_or_else(|error| panic!("{error:?}"));
    let plain = observe(&original, seed, |store, linker| linker.instantiate(store, &original).map(AnyInstance::Plain))?;
    let checked = observe(&original, seed, instantiate)?;
    assert!(plain == checked, "{spec}\nplain: {plain:#?}\nwrapped: {checked:#?}");
    Some(plain.len() > 1)
}

/// The input steers wasm-smith, and chooses the contracts and the wrappers.
pub fn rewriter(data: &[u8]) -> bool {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(2 * WASM_STACK);
        let comparing = thread.spawn_scoped(scope, || compare(&mut Unstructured::new(data))).expect("a thread starts");
        comparing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) == Some(true)
    })
}
