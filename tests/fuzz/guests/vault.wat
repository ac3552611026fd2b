;; Wrong on purpose: it forgets to lock, but only after open, deposit, freeze and close, in that order.
(module
  (global $stage (mut i32) (i32.const 0))
  (global $locked (export "locked") (mut i32) (i32.const 1))
  (func $advance (param $from i32)
    (global.set $stage
      (select (i32.add (local.get $from) (i32.const 1)) (i32.const 0) (i32.eq (global.get $stage) (local.get $from)))))
  (func (export "open") (global.set $locked (i32.const 0)) (global.set $stage (i32.const 1)))
  (func (export "deposit") (param $amount i32)
    (call $advance (select (i32.const 1) (i32.const -1) (i32.gt_u (local.get $amount) (i32.const 500)))))
  (func (export "freeze") (call $advance (i32.const 2)))
  (func (export "audit") (global.set $stage (i32.const 0)))
  (func (export "close") (global.set $locked (i32.ne (global.get $stage) (i32.const 3)))))
