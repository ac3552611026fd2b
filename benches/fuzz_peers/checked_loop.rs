//! The least that a fuzzer could do: checked calls of `max_int` on random valid inputs. Prints calls a second.

use proviso::{CheckedModule, Spec};
use std::time::{Duration, Instant};
use wasmtime::{Engine, Linker, Result, Store, bail};

const CALLS_BETWEEN_CLOCKS: u64 = 100_000;

fn main() -> Result<()> {
    let [_, guest, spec, seconds] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: checked_loop GUEST SPEC SECONDS")
    };
    let (engine, time) = (Engine::default(), Duration::from_secs(seconds.parse()?));
    let mut store = Store::new(&engine, ());
    let module = CheckedModule::from_file(&engine, guest, &Spec::load(spec)?)?;
    let instance = module.instantiate(&mut store, &Linker::new(&engine))?;
    let max_int = instance.get_typed_func::<(i32, i32), i32>(&mut store, "max_int")?;
    let (started, mut state, mut calls) = (Instant::now(), 1u64, 0);
    while started.elapsed() < time {
        for _ in 0..CALLS_BETWEEN_CLOCKS {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            max_int.call(&mut store, ((state >> 33) as i32, (state >> 2) as i32 & i32::MAX))?;
        }
        calls += CALLS_BETWEEN_CLOCKS;
    }
    println!("{:.0}", calls as f64 / started.elapsed().as_secs_f64());
    Ok(())
}
