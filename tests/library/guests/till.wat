(module
  (import "env" "price" (func $price (param $item i32) (result i32)))
  (memory (export "memory") 1)
  (global $total (mut i32) (i32.const 0))
  (func (export "total") (result i32) (global.get $total))
  ;; Item 7 is charged twice.
  (func (export "buy") (param $item i32) (result i32) (local $cost i32)
    (local.set $cost (call $price (local.get $item)))
    (global.set $total (i32.add (global.get $total) (i32.shl (local.get $cost) (i32.eq (local.get $item) (i32.const 7)))))
    (local.get $cost))
  (func (export "split") (param $ways i32) (result i32) (i32.div_u (global.get $total) (local.get $ways)))
  (func (export "grow") (param $pages i32) (result i32) (memory.grow (local.get $pages))))
