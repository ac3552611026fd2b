//! Contracts on buffers: a quantifier, and two published modules at work.

use crate::{Group, Subject};
use proviso::{CheckedModule, Spec};
use std::hint::black_box;
use std::path::PathBuf;
use wasmtime::error::Context;
use wasmtime::{Config, Engine, Extern, Linker, Memory, Module, Result, Store, WasmParams, WasmResults, ensure};

const MIB: usize = 1 << 20;

/// Words in a fixed random order, which compress about as well as prose.
fn text(length: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(1u64), |state| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
    });
    states.flat_map(|state| format!("word{:x} ", (state >> 33) % 3000).into_bytes()).take(length).collect()
}

fn published(name: &str) -> Result<Vec<u8>> {
    let path = PathBuf::from(std::env::var_os("CORPUS").context("use benches/run")?).join(format!("{name}.wasm"));
    std::fs::read(&path).with_context(|| format!("cannot read {}: run tests/run corpus::", path.display()))
}

/// One function of a module, unchecked and under a contract. `prepare` fills the memory, and gives the arguments.
fn both_ways<Params, Results>(
    wasm: &[u8],
    (name, memory): (&str, &str),
    contract: &str,
    prepare: impl Fn(&mut Store<()>, Memory) -> Result<Params>,
    is_right: fn(&Results) -> bool,
) -> Result<Vec<Subject>>
where
    Params: WasmParams + Copy + 'static,
    Results: WasmResults + 'static,
{
    let mut config = Config::new();
    // A wrapper moves the body, and where a hot loop falls in a cache line changes its speed by a fifth.
    // SAFETY: alignment changes nothing that the code does.
    unsafe { config.cranelift_flag_set("log2_min_function_alignment", "6") };
    let engine = Engine::new(&config)?;
    let mut linker = Linker::new(&engine);
    linker.func_wrap("env", "emscripten_notify_memory_growth", |_: u32| {})?;
    let verify = move |result: Result<Results>| is_right(&result?).then_some(()).context("the result is wrong");

    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate(&mut store, &Module::new(&engine, wasm)?)?;
    let found =
        instance.get_export(&mut store, memory).and_then(Extern::into_memory).context("the memory is exported")?;
    let (arguments, function) = (prepare(&mut store, found)?, instance.get_typed_func(&mut store, name)?);
    let unchecked = Subject::repeating("unchecked", move || verify(function.call(&mut store, arguments)));

    let mut store = Store::new(&engine, ());
    let module = CheckedModule::new(&engine, wasm, &Spec::parse(name, contract)?)?;
    let instance = module.instantiate(&mut store, &linker)?;
    let found = instance.get_memory(&mut store, memory).context("the memory is exported")?;
    let (arguments, function) = (prepare(&mut store, found)?, instance.get_typed_func(&mut store, name)?);
    verify(function.call(&mut store, arguments))?;
    ensure!(module.verdict().passed(), "the contract is not being checked");
    Ok(vec![unchecked, Subject::repeating("Proviso", move || verify(function.call(&mut store, arguments)))])
}

/// Copies `content` to new pages at the end of memory, with room after it, and gives its address.
fn append(store: &mut Store<()>, memory: Memory, content: &[u8], room: usize) -> Result<u32> {
    let address = memory.grow(&mut *store, (content.len() + room).div_ceil(1 << 16) as u64)? as usize * (1 << 16);
    memory.write(store, address, content)?;
    Ok(address as u32)
}

pub(crate) fn quantifier() -> Result<Group> {
    let content = text(MIB);
    let guest = wat::parse_str(r#"(module (memory (export "memory") 0) (func (export "take") (param i32 i32)))"#)?;
    let contract = "[functions.take]\nsignature = '(data: bytes)'\nargs.data = 'it.all(byte, byte < 128)'";
    let prepare = |store: &mut Store<()>, memory| Ok((append(store, memory, &content, 0)?, MIB as u32));
    let mut subjects = both_ways(&guest, ("take", "memory"), contract, prepare, |(): &()| true)?;
    subjects[0] = Subject::repeating("a short-circuiting loop in Rust", move || {
        black_box(&content).iter().all(|&byte| byte < 128).then_some(()).context("not ASCII")
    });
    Ok(Group { name: "`all` over 1 MiB", subjects })
}

pub(crate) fn xxhash() -> Result<Group> {
    let prepare = |store: &mut Store<()>, memory| Ok((append(store, memory, &text(1 << 16), 0)?, 1u32 << 16, 0u64));
    let contract = "[functions.xxh64]\nsignature = '(input: bytes, seed: u64) -> u64'\nraises = []\n\
        fn = 'size(input) > 0 ==> ret != 0xef46db3751d8e999'";
    let subjects = both_ways(&published("xxhash")?, ("xxh64", "mem"), contract, prepare, |hash: &u64| *hash != 0)?;
    Ok(Group { name: "xxhash on 64 KiB", subjects })
}

pub(crate) fn zstd() -> Result<Group> {
    let frame = zstd::bulk::compress(&text(MIB), 3)?;
    let contract = "[functions.ZSTD_decompress]\nsignature = '(target: ptr, capacity: u32, source: bytes) -> s32'\n\
        requires = 'target + capacity <= mem.size'\nraises = []\nfn = 'ret > -120 && ret <= capacity'";
    let prepare = |store: &mut Store<()>, memory: Memory| {
        // The guest's own heap must not grow into the buffers.
        memory.grow(&mut *store, 64)?;
        let source = append(store, memory, &frame, MIB)?;
        Ok((source + frame.len() as u32, MIB as u32, source, frame.len() as u32))
    };
    let subjects =
        both_ways(&published("zstddec")?, ("ZSTD_decompress", "memory"), contract, prepare, |size: &i32| {
            *size == MIB as i32
        })?;
    Ok(Group { name: "zstddec on 1 MiB", subjects })
}
