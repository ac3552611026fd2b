;; Takes whatever it is given, so that a spec's preconditions are all that is tested.
(module
  (memory (export "memory") 20)
  (global $next (mut i32) (i32.const 64))
  (func (export "malloc") (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (local.get $size))))
  (func (export "free") (param $ptr i32) (global.set $next (local.get $ptr)))
  (func (export "one") (param i32))
  (func (export "two") (param i32 i32))
  (func (export "three") (param i32 i32 i32))
  (func (export "wide") (param i64 i64))
  (func (export "real") (param f64 f32)))
