//! The progress bar, which only a terminal gets.

use crate::gate::support::{Folder, Ran, oracle};

#[test]
#[cfg(unix)]
fn a_terminal_gets_a_progress_bar_and_a_pipe_does_not() {
    let folder = Folder::new();
    folder.write("g.wat", r#"(module (func (export "one") (result i32) (i32.const 1)))"#);
    folder.write("g.toml", "guest = 'g.wat'\nscenario = [{ name = 'one', steps = 'expect one() == 1' }]");
    assert_eq!(folder.run("test g.toml").exits(0).stderr, "");

    let Some(mut terminal) = proviso_tests::tool("python3") else { return };
    proviso_tests::isolate(&mut terminal);
    terminal.arg(oracle("in_terminal.py")).arg(proviso_tests::binary()).arg("test").arg(folder.path("g.toml"));
    Ran::of(terminal.env("TERM", "xterm")).exits(0).prints("/1 scenarios").prints("scenarios: 1 passed");
}
