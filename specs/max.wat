;; The larger of two integers.
(module
  (func (export "max_int") (param $x i32) (param $y i32) (result i32)
    (select (local.get $x) (local.get $y) (i32.ge_s (local.get $x) (local.get $y)))))
