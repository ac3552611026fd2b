;; Wrong on purpose: when y is the larger, it still gives x.
(module
  (func (export "max_int") (param $x i32) (param $y i32) (result i32)
    (select (local.get $x) (local.get $x) (i32.ge_s (local.get $x) (local.get $y)))))
