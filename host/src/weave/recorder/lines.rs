//! The two modules that compare a guest's memory with a copy of it, a line at a time.
//!
//! Node 20 lets a module have one memory, so `scanner` has the guest's and passes each line in vectors to `shadow`, which
//! has the copy. A line is *open* from the guest's first use of it until control next passes to JavaScript.

use super::LINE_BYTES;
use crate::limits::RECORDED_MEMORY_BYTES;
use anyhow::Result;

/// The shadow's memory starts with the buffer of events, whose first word is where they end. A block for each of the
/// guest's pages follows: the copy, and then a state and a link for each line.
pub(super) const BUFFER_BYTES: u32 = 1 << 18;
pub(super) const BLOCK_BYTES: u32 = PAGE_BYTES + 8 * LINES_IN_PAGE;
const PAGE_BYTES: u32 = 1 << 16;
const LINES_IN_PAGE: u32 = PAGE_BYTES / LINE_BYTES;

fn for_each_vector(text: impl Fn(u32, u32) -> String) -> String {
    (0..LINE_BYTES / 16).map(|number| text(number, 16 * number)).collect()
}

/// `event` is the first byte of the event that has a line.
pub(crate) fn shadow(event: u8) -> Result<Vec<u8>> {
    let parameters = for_each_vector(|n, _| format!("(param $v{n} v128)"));
    let differences = for_each_vector(|n, at| {
        format!("(v128.xor (local.get $v{n}) (v128.load offset={at} (local.get $copy))) v128.or ")
    });
    let store = |place: &str| {
        for_each_vector(|n, at| format!("(v128.store offset={at} (local.get {place}) (local.get $v{n}))"))
    };
    let (to_copy, to_event) = (store("$copy"), store("$end"));
    let locate = format!(
        "(local $copy i32) (local $state i32) (local $end i32)
        (local.set $copy (i32.add (i32.const {BUFFER_BYTES})
          (i32.mul (i32.div_u (local.get $line) (i32.const {LINES_IN_PAGE})) (i32.const {BLOCK_BYTES}))))
        (local.set $end (i32.rem_u (local.get $line) (i32.const {LINES_IN_PAGE})))
        (local.set $state (i32.add (i32.add (local.get $copy) (i32.const {PAGE_BYTES})) (i32.mul (local.get $end) (i32.const 8))))
        (local.set $copy (i32.add (local.get $copy) (i32.mul (local.get $end) (i32.const {LINE_BYTES}))))"
    );
    // A state is 0 until the line is first opened, 1 while it is open, and 2 otherwise. The copy starts as zeros, so
    // a line that a data segment may have filled is always recorded the first time.
    Ok(wat::parse_str(format!(
        r#"(module
        (import "recorder" "memory" (memory 0))
        (import "recorder" "flush" (func $flush))
        (import "recorder" "dataLines" (global $data_lines i32))
        (global $last_opened (mut i32) (i32.const -1))
        (func (export "open") (param $line i32) {parameters} {locate}
          (br_if 0 (i32.eq (i32.load (local.get $state)) (i32.const 1)))
          v128.const i64x2 0 0 {differences} v128.any_true
          (i32.and (i32.eqz (i32.load (local.get $state))) (i32.lt_u (local.get $line) (global.get $data_lines)))
          i32.or
          (i32.store (local.get $state) (i32.const 1))
          (i32.store offset=4 (local.get $state) (global.get $last_opened))
          (global.set $last_opened (local.get $line))
          i32.eqz br_if 0
          (local.set $end (i32.load (i32.const 0)))
          (i32.store8 (local.get $end) (i32.const {event}))
          (i32.store offset=1 (local.get $end) (local.get $line))
          (local.set $end (i32.add (local.get $end) (i32.const 5)))
          {to_event}
          (i32.store (i32.const 0) (i32.add (local.get $end) (i32.const {LINE_BYTES})))
          (if (i32.gt_u (local.get $end) (i32.div_u (i32.const {BUFFER_BYTES}) (i32.const 2))) (then (call $flush))))
        (func (export "lastOpened") (result i32) (global.get $last_opened))
        (func (export "close") (param $line i32) {parameters} (result i32) {locate}
          {to_copy}
          (i32.store (local.get $state) (i32.const 2))
          (global.set $last_opened (i32.load offset=4 (local.get $state)))
          (global.get $last_opened)))"#
    ))?)
}

pub(crate) fn scanner() -> Result<Vec<u8>> {
    let parameters = for_each_vector(|_, _| "(param v128)".to_owned());
    let content = for_each_vector(|_, at| {
        format!("(v128.load offset={at} (i32.mul (local.get $line) (i32.const {LINE_BYTES})))")
    });
    // Past the limit the recording has failed, but the guest must run on.
    let most = format!("(i32.const {})", RECORDED_MEMORY_BYTES / u64::from(PAGE_BYTES));
    let pages = format!("(select (memory.size) {most} (i32.lt_u (memory.size) {most}))");
    let line_count = format!("(i32.mul {pages} (i32.const {LINES_IN_PAGE}))");
    Ok(wat::parse_str(format!(
        r#"(module
        (import "guest" "memory" (memory 0))
        (import "guest" "tags" (table $tags 0 externref))
        (import "guest" "tag" (global $tag externref))
        (import "guest" "turn" (global $turn (mut i64)))
        (import "shadow" "open" (func $open_in_shadow (param i32) {parameters}))
        (import "shadow" "lastOpened" (func $last_opened (result i32)))
        (import "shadow" "close" (func $close_in_shadow (param i32) {parameters} (result i32)))
        (func $open (param $line i32)
          (if (i32.lt_u (local.get $line) {line_count}) (then (call $open_in_shadow (local.get $line) {content}))))
        (func $touch (export "touchLine") (param $line i32)
          (br_if 0 (i32.ge_u (local.get $line) {line_count}))
          (call $open (local.get $line))
          (call $open (i32.add (local.get $line) (i32.const 1)))
          (table.set $tags (local.get $line) (global.get $tag)))
        (func (export "touchRange") (param $at i32) (param $length i32) (local $line i32) (local $last i32)
          (br_if 0 (i32.eqz (local.get $length)))
          (local.set $line (i32.div_u (local.get $at) (i32.const {LINE_BYTES})))
          (local.set $last (i32.wrap_i64 (i64.div_u
            (i64.add (i64.extend_i32_u (local.get $at)) (i64.extend_i32_u (i32.sub (local.get $length) (i32.const 1))))
            (i64.const {LINE_BYTES}))))
          (br_if 0 (i32.ge_u (local.get $last) {line_count}))
          (loop
            (if (ref.is_null (table.get $tags (local.get $line))) (then (call $touch (local.get $line))))
            (br_if 0 (i32.le_u (local.tee $line (i32.add (local.get $line) (i32.const 2))) (local.get $last)))))
        (func $next_turn (export "nextTurn") (global.set $turn (i64.add (global.get $turn) (i64.const 0x100000000))))
        (func (export "closeAll") (local $line i32)
          (call $next_turn)
          (local.set $line (call $last_opened))
          (loop
            (br_if 1 (i32.lt_s (local.get $line) (i32.const 0)))
            (if (i32.eqz (ref.is_null (table.get $tags (local.get $line))))
              (then (table.set $tags (local.get $line) (ref.null extern))))
            (local.set $line (call $close_in_shadow (local.get $line) {content}))
            (br 0))))"#
    ))?)
}
