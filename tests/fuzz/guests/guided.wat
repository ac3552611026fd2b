;; Asserts that `3x + 7` is sometimes within 1 of a square that is nowhere in its code: one input in 2^32 or so.
(module
  (import "proviso:guest/host@1.0.0" "hit" (func $hit (param i32 i32 i32 i32 i32)))
  (import "proviso:guest/host@1.0.0" "guide" (func $guide (param i32 i32 i32 i32)))
  (memory 1)
  (@custom "proviso.catalog" "1\00Sometimes\00numeric:min\00on target\00guided.wat\001\001\00\00aim\00")
  (data (i32.const 0) "1\00Sometimes\00numeric:min\00on target\00guided.wat\001\001\00\00aim\00")
  (data (i32.const 128) "{\"left\":            ,\"right\":2}")

  (func (export "aim") (param $x i32) (result i32) (local $gap i64) (local $rest i64) (local $at i32)
    (local.set $gap
      (i64.sub
        (i64.add (i64.mul (i64.extend_i32_u (local.get $x)) (i64.const 3)) (i64.const 7))
        (i64.mul (i64.const 77773) (i64.const 77773))))
    (if (i64.lt_s (local.get $gap) (i64.const 0)) (then (local.set $gap (i64.sub (i64.const 0) (local.get $gap)))))
    (call $hit (i32.const 0) (i32.const 54) (i64.lt_u (local.get $gap) (i64.const 2)) (i32.const 0) (i32.const 0))

    (memory.fill (i32.const 136) (i32.const 32) (i32.const 12))
    (local.set $rest (local.get $gap))
    (local.set $at (i32.const 148))
    (loop $digits
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (i64.store8 (local.get $at) (i64.add (i64.const 48) (i64.rem_u (local.get $rest) (i64.const 10))))
      (local.set $rest (i64.div_u (local.get $rest) (i64.const 10)))
      (br_if $digits (i64.ne (local.get $rest) (i64.const 0))))
    (call $guide (i32.const 0) (i32.const 54) (i32.const 128) (i32.const 31))
    (i64.lt_u (local.get $gap) (i64.const 2))))
