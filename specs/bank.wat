;; An account that states its own properties, one of each kind. Each record stands twice: in the
;; custom section for the catalog, and in memory for `hit`.
(module
  (import "proviso:guest/host@1.0.0" "hit" (func $hit (param i32 i32 i32 i32 i32)))
  (memory 1)
  (global $balance (export "balance") (mut i32) (i32.const 100))

  (@custom "proviso.catalog"
    "1\00Always\00\00balance is never negative\00bank.wat\0031\005\00\00withdraw\00"
    "1\00AlwaysOrUnreachable\00\00a fee is small\00bank.wat\0036\005\00\00charge\00"
    "1\00Sometimes\00\00the account is emptied\00bank.wat\0032\005\00\00withdraw\00"
    "1\00Reachable\00\00a withdrawal is refused\00bank.wat\0028\005\00\00withdraw\00"
    "1\00Unreachable\00\00a negative amount is withdrawn\00bank.wat\0025\005\00\00withdraw\00")
  (data (i32.const 0) "1\00Always\00\00balance is never negative\00bank.wat\0031\005\00\00withdraw\00")
  (data (i32.const 128) "1\00AlwaysOrUnreachable\00\00a fee is small\00bank.wat\0036\005\00\00charge\00")
  (data (i32.const 256) "1\00Sometimes\00\00the account is emptied\00bank.wat\0032\005\00\00withdraw\00")
  (data (i32.const 384) "1\00Reachable\00\00a withdrawal is refused\00bank.wat\0028\005\00\00withdraw\00")
  (data (i32.const 512) "1\00Unreachable\00\00a negative amount is withdrawn\00bank.wat\0025\005\00\00withdraw\00")

  (func $report (param $record i32) (param $length i32) (param $condition i32)
    (call $hit (local.get $record) (local.get $length) (local.get $condition) (i32.const 0) (i32.const 0)))

  (func $withdraw (export "withdraw") (param $amount i32) (result i32)
    (if (i32.lt_s (local.get $amount) (i32.const 0))
      (then (call $report (i32.const 512) (i32.const 70) (i32.const 0))))
    (if (i32.gt_s (local.get $amount) (global.get $balance))
      (then
        (call $report (i32.const 384) (i32.const 61) (i32.const 1))
        (return (i32.const 0))))
    (global.set $balance (i32.sub (global.get $balance) (local.get $amount)))
    (call $report (i32.const 0) (i32.const 60) (i32.ge_s (global.get $balance) (i32.const 0)))
    (call $report (i32.const 256) (i32.const 60) (i32.eqz (global.get $balance)))
    (i32.const 1))

  (func (export "charge") (param $fee i32)
    (call $report (i32.const 128) (i32.const 60) (i32.le_s (local.get $fee) (i32.const 5)))
    (drop (call $withdraw (local.get $fee)))))
