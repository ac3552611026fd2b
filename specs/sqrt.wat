;; A square root that traps where it has no answer.
(module
  (func $require (param $holds i32)
    (if (i32.eqz (local.get $holds)) (then unreachable)))
  (func (export "checked_sqrt") (param $x f64) (result f64)
    (call $require (f64.ge (local.get $x) (f64.const 0)))
    (f64.sqrt (local.get $x))))
