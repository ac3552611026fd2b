;; Three ways to add.
(module
  (func $add (export "add") (param $a i32) (param $b i32) (result i32)
    (i32.add (local.get $a) (local.get $b)))
  (func (export "add_wide") (param $a i64) (param $b i64) (result i64)
    (i64.add (local.get $a) (local.get $b)))
  (func (export "add_wrapping") (param $a i32) (param $b i32) (result i32)
    (i32.add (local.get $a) (local.get $b))))
