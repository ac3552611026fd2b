//! The embedder's own allocator, limiter, threads, sink and terminal.

use std::io;
use std::process::Command;
use std::sync::{Arc, Mutex};

use proviso::Verdict;
use proviso::catalog::{Event, Recorder, Sink};
use serde_json::Value;
use wasmtime::{Config, Engine, PoolingAllocationConfig, Result, Store, StoreLimits, StoreLimitsBuilder};

use crate::library::support::*;

#[test]
fn the_pooling_allocator_and_a_limiter_keep_their_limits() -> Result<()> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(2).total_tables(1).total_stacks(1).total_gc_heaps(1).max_memory_size(1 << 20);
    pool.total_core_instances(4).total_component_instances(2);
    let engine = Engine::new(Config::new().allocation_strategy(pool))?;
    let (module, component) = (till_module(&engine), till_component(&engine));
    let limited = |instances| {
        let limits = StoreLimitsBuilder::new().memory_size(2 << 16).tables(0).instances(instances).build();
        let mut store = Store::new(&engine, limits);
        store.limiter(|limits: &mut StoreLimits| limits);
        store
    };
    // More rounds than slots, so each must give its slots back.
    for _ in 0..6 {
        let mut store = limited(1);
        let instance = module.instantiate(&mut store, &module_linker(&engine))?;
        let mut call = |name, n| instance.get_typed_func::<i32, i32>(&mut store, name)?.call(&mut store, n);
        assert_eq!([call("grow", 1)?, call("grow", 1)?, call("buy", 2)?], [1, -1, 20]);
        violation(call("buy", OVERCHARGED));

        store = limited(3);
        let instance = component.instantiate(&mut store, &component_linker(&engine, PRICES))?;
        let mut call = |name, n| instance.get_typed_func::<(i32,), (i32,)>(&mut store, name)?.call(&mut store, (n,));
        assert_eq!([call("grow", 1)?, call("grow", 1)?, call("buy", 2)?], [(1,), (-1,), (20,)]);
        violation(call("buy", OVERCHARGED));
    }
    Ok(())
}

struct Lines(Arc<Mutex<String>>);

impl Sink for Lines {
    fn write(&mut self, event: &Event) -> io::Result<()> {
        self.0.lock().unwrap().push_str(event.line());
        Ok(())
    }
}

#[test]
fn many_threads_feed_one_recorder_whose_log_gives_the_same_verdict() -> Result<()> {
    const THREADS: u64 = 8;
    const CALLS: u64 = 50;
    let (engine, log) = (Engine::default(), Arc::new(Mutex::new(String::new())));
    let recorder = Recorder::with_sink(Lines(log.clone()));
    let module = till_module(&engine).with_recorder(&recorder)?;
    let component = till_component(&engine).with_recorder(&recorder)?;
    let work = || -> Result<()> {
        let mut store = Store::new(&engine, ());
        let core = module.instantiate(&mut store, &module_linker(&engine))?;
        let lifted = component.instantiate(&mut store, &component_linker(&engine, PRICES))?;
        let core = core.get_typed_func::<i32, i32>(&mut store, "buy")?;
        let lifted = lifted.get_typed_func::<(i32,), (i32,)>(&mut store, "buy")?;
        for _ in 0..CALLS {
            assert_eq!((core.call(&mut store, 1)?,), lifted.call(&mut store, (1,))?);
        }
        violation(lifted.call(&mut store, (OVERCHARGED,)));
        violation(core.call(&mut store, OVERCHARGED));
        Ok(())
    };
    std::thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(|| work().unwrap())));
    recorder.finish()?;
    // The module and the component each have the property.
    assert_eq!(Verdict::of(&recorder).failed().collect::<Vec<_>>(), ["till/buy: fn"; 2]);

    let log = log.lock().unwrap();
    for line in log.lines().rev().take(2) {
        let end: Value = serde_json::from_str(line)?;
        assert_eq!(end["proviso_end"]["counts"]["till/buy: fn"], serde_json::json!([THREADS * CALLS, THREADS]));
    }
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &*log)?;
    let report = proviso_tests::proviso().arg("report").arg(file.path()).output()?;
    assert_eq!(report.status.code(), Some(1));
    assert!(String::from_utf8(report.stdout)?.contains("2 failed"));
    Ok(())
}

#[test]
fn the_library_prints_nothing() -> Result<()> {
    let tests = ["library::modules::", "library::components::", "library::async_calls::"];
    let output =
        Command::new(std::env::current_exe()?).args(tests).args(["--nocapture", "--test-threads=1"]).output()?;
    assert!(output.status.success());
    assert_eq!(String::from_utf8(output.stderr)?, "");
    let stdout = String::from_utf8(output.stdout)?;
    let is_result = |line: &&str| line.starts_with("test ") && line.ends_with(" ... ok");
    let is_frame = |line: &&str| line.is_empty() || line.starts_with("running ") || line.starts_with("test result: ");
    assert!(stdout.lines().any(|line| is_result(&line)));
    assert_eq!(stdout.lines().find(|line| !is_result(line) && !is_frame(line)), None);
    Ok(())
}
