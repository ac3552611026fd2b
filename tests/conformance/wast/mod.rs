//! Wrapping changes nothing. Each script of WebAssembly's test suite runs in plain wasmtime, and with every
//! export under a contract that always holds in each kind of wrapper. All runs must meet the script, and give the same outcomes to the bit.

mod hosts;
mod script;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use libtest_mimic::Trial;
use wasmtime::{Engine, Result, ensure};

use hosts::{Plain, Wrapped, Wrapper};

static TOTALS: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());

pub fn trials(folder: &Path) -> anyhow::Result<Vec<Trial>> {
    let engine = Engine::new(wasmtime::Config::new().wasm_exceptions(true))?;
    let mut trials = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let (path, engine) = (entry?.into_path(), engine.clone());
        if path.extension().is_some_and(|extension| extension == "wast") {
            let name = format!("wast/{}", path.strip_prefix(folder)?.display());
            trials.push(Trial::test(name, move || check(&engine, &path).map_err(crate::conformance::failed)));
        }
    }
    anyhow::ensure!(!trials.is_empty(), "no script under {}", folder.display());
    Ok(trials)
}

fn check(engine: &Engine, path: &Path) -> Result<()> {
    let mut text = std::fs::read_to_string(path)?;
    if text.contains("return_call") {
        // The host judges each tail call, and 30,000 would still overflow the stack if they used it.
        text = text.replace("const 1_000_00", "const 30_00");
    }
    let plain = script::run(engine, &Plain, &text).map_err(|error| error.context("unwrapped"))?;
    // In a woven module a postcondition makes a tail call use stack, and some scripts make very many in a row.
    let standalone = Wrapper::Standalone { judges_results: !text.contains("return_call") };
    [Wrapper::Interpreted, Wrapper::Framed, Wrapper::Quick, Wrapper::Probed, standalone].into_iter().try_for_each(
        |wrapper| {
            compare(engine, &text, &plain, wrapper).map_err(|error| error.context(format!("{wrapper:?} wrappers")))
        },
    )
}

fn compare(engine: &Engine, text: &str, plain: &script::Transcript, wrapper: Wrapper) -> Result<()> {
    let host = Wrapped::new(wrapper);
    let wrapped = script::run(engine, &host, text)?;
    ensure!(plain.outcomes.len() == wrapped.outcomes.len(), "the two runs differ in length");
    for (plain, wrapped) in plain.outcomes.iter().zip(&wrapped.outcomes) {
        ensure!(plain == wrapped, "unwrapped: {plain:?}\nwrapped: {wrapped:?}");
    }

    let counts = host.finish()?;
    let held = |name: &str, clause: &str| {
        // A woven module's catalog cannot hold a NUL.
        let ids = [name.to_owned(), name.replace('\0', "\u{fffd}")].map(|name| format!("wast/{name}: {clause}"));
        ids.iter().find_map(|id| counts.get(id)).map_or(0, |[held, _]| *held)
    };
    ensure!(counts.values().all(|[_, failed]| *failed == 0), "a clause was false: {counts:?}");
    // The guest's own calls of its exports are counted too, so there may be more.
    for (name, calls) in &wrapped.calls {
        for (clause, least) in [("requires", calls.made), ("raises", calls.made), ("fn", calls.returned)] {
            let is_left_out = match clause {
                "raises" => !wrapper.judges_traps(),
                "fn" => wrapper == Wrapper::Standalone { judges_results: false },
                _ => false,
            };
            let (held, least) = (held(name, clause), if is_left_out { 0 } else { least });
            ensure!(held >= least, "`{name}: {clause}` was judged {held} times in {least} calls");
        }
    }

    let mut totals = TOTALS.lock().expect("no script panics while it counts");
    let mut add = |what, count| *totals.entry(what).or_default() += count;
    add("wrapped runs of scripts", 1);
    wrapped.outcomes.iter().for_each(|outcome| add(outcome.directive, 1));
    wrapped.calls.values().for_each(|calls| add("calls from the host", calls.made));
    for (clause, what) in [(": requires", "preconditions held"), (": fn", "postconditions held")] {
        counts.iter().filter(|(id, _)| id.ends_with(clause)).for_each(|(_, [held, _])| add(what, *held));
    }
    Ok(())
}

pub fn print_totals() {
    for (what, count) in TOTALS.lock().expect("no script panics while it counts").iter() {
        println!("wast: {count:>9} {what}");
    }
}
