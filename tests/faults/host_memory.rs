//! What the host keeps for a guest meets a limit of ours, and wasmtime's own caps do not come first.

use crate::faults::sh;
use proviso_tests::{Folder, Ran};

/// Well inside 4 GB.
fn run(guest: &str, spec: &str, step: &str) -> Ran {
    let folder = Folder::new();
    folder.write("g.wat", guest).write("s.toml", spec);
    sh(&folder, &format!("ulimit -d 3000000; proviso run g.wat --spec s.toml --invoke '{step}'"))
}

#[test]
fn the_buffers_of_calls_that_wait_meet_a_limit() {
    let guest = r#"(module (memory (export "memory") 64)
        (func $descend (export "descend") (param $start i32) (param $length i32) (param $levels i32)
          (br_if 0 (i32.eqz (local.get $levels)))
          (call $descend (local.get $start) (local.get $length) (i32.sub (local.get $levels) (i32.const 1)))))"#;
    let spec = "functions.descend = { signature = '(page: bytes, levels: u32)', fn = 'page == mem.bytes(0, 4000000)' }";
    run(guest, spec, "descend(at(0, 4000000), 5)").exits(0);
    run(guest, spec, "expect trap descend(at(0, 4000000), 5000)")
        .exits(3)
        .complains("limit reached")
        .complains("512MiB");
}

#[test]
fn variables_meet_a_limit_together() {
    let steps: String = (0..40).map(|number| format!(r#"let v{number} = repeat(b"x", 200000000);"#)).collect();
    run("(module)", "", &steps).exits(3).complains("limit reached").complains("variables");
}

const COMPONENT: &str = r#"(component
    (type $ticket (resource (rep i32)))
    (core func $new (canon resource.new $ticket))
    (core module $code
      (import "host" "new" (func $new (param i32) (result i32)))
      (memory (export "memory") 1024)
      (func (export "issue") (param $count i32)
        (loop $again
          (drop (call $new (local.get $count)))
          (br_if $again (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))
      (func (export "zeros") (param $count i32) (result i32)
        (i32.store (i32.const 8) (i32.const 64))
        (i32.store (i32.const 12) (local.get $count))
        (i32.const 8)))
    (core instance $core (instantiate $code (with "host" (instance (export "new" (func $new))))))
    (func (export "issue") (param "count" u32) (canon lift (core func $core "issue")))
    (func (export "zeros") (param "count" u32) (result (list u8))
      (canon lift (core func $core "zeros") (memory (core memory $core "memory")))))"#;

#[test]
fn a_component_may_return_megabytes_and_too_many_are_no_trap() {
    let spec = "functions.zeros = { raises = 'other', fn = 'size(ret) == count' }";
    run(COMPONENT, spec, "size(zeros(3000000))").exits(0).prints("3000000");
    run(COMPONENT, spec, "expect trap zeros(60000000)").exits(3).complains("limit reached");
}

#[test]
fn a_component_may_hold_a_million_handles_and_too_many_are_no_trap() {
    let spec = "functions.issue.raises = 'other'";
    run(COMPONENT, spec, "issue(1100000)").exits(0);
    run(COMPONENT, spec, "expect trap issue(5000000)").exits(3).complains("limit reached").complains("handles");
}
