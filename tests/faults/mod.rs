//! What goes wrong around a run: input past a limit, a kill, a full disk, hostile text, and files as people save them.

#![cfg(target_os = "linux")]

mod host_memory;
mod killed;
mod limits;
mod saved;
mod text;
mod writes;

use proviso_tests::{Folder, Ran, root};

fn sh(folder: &Folder, line: &str) -> Ran {
    Ran::of(&mut folder.shell(line))
}

/// A folder with these files of `specs/`.
fn with_examples(names: &[&str]) -> Folder {
    let folder = Folder::new();
    names.iter().for_each(|name| _ = folder.write(name, std::fs::read(root().join("specs").join(name)).unwrap()));
    folder
}

/// A guest whose `spam(times, length)` sends that many events, each with that many bytes of details.
const SPAMMER: &str = r#"(module
    (import "proviso:guest/host@1.0.0" "event" (func $event (param i32 i32 i32 i32)))
    (memory 128)
    (func (export "spam") (param $times i32) (param $length i32)
      (memory.fill (i32.const 0) (i32.const 120) (local.get $length))
      (loop $again
        (call $event (i32.const 0) (i32.const 1) (i32.const 0) (local.get $length))
        (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))))"#;
