//! The programs in `host/examples`, and the manual's diffs between them.

#[path = "../../host/examples/checked_bindings.rs"]
mod checked_bindings;
#[path = "../../host/examples/checked_host.rs"]
mod checked_host;
#[path = "../../host/examples/plain_bindings.rs"]
mod plain_bindings;
#[path = "../../host/examples/plain_host.rs"]
mod plain_host;
#[path = "../../host/examples/plugin_host.rs"]
mod plugin_host;
#[path = "../../host/examples/tokio_host.rs"]
mod tokio_host;

use proviso_tests::root;
use wasmtime::Result;

#[test]
fn the_examples_run() -> Result<()> {
    plain_host::main()?;
    checked_host::main()?;
    plain_bindings::main()?;
    checked_bindings::main()?;
    plugin_host::main()?;
    tokio_host::main()
}

#[test]
fn the_manuals_diffs_turn_the_plain_hosts_into_the_checked_ones_in_five_lines() -> Result<()> {
    let read = |path: &str| std::fs::read_to_string(root().join(path));
    let manual = read("docs/embedding.md")?;
    for (position, host) in [(1, "host"), (2, "bindings")] {
        let diff = manual.split("```diff\n").nth(position).unwrap().split("```").next().unwrap();
        for (example, absent) in [("plain", '+'), ("checked", '-')] {
            let source = read(&format!("host/examples/{example}_{host}.rs"))?;
            let code: Vec<_> = source.lines().skip_while(|line| line.starts_with("//!") || line.is_empty()).collect();
            let side =
                diff.lines().filter(|line| !line.starts_with(absent)).map(|line| line.get(1..).unwrap_or_default());
            assert_eq!(side.collect::<Vec<_>>(), code);
        }
        let changed = diff.lines().filter(|line| line.starts_with(['+', '-'])).count();
        assert!((1..=5).contains(&changed), "{changed} lines are added or removed");
    }
    Ok(())
}
