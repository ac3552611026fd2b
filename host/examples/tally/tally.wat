;; The world of tally.wit. A counter is the address of its count.
(component
  (type $counter (resource (rep i32)))
  (core func $new (canon resource.new $counter))
  (core module $m
    (import "" "new" (func $new (param i32) (result i32)))
    (memory 1)
    (global $last (mut i32) (i32.const 0))
    (func (export "make") (param $start i32) (result i32)
      (global.set $last (i32.add (global.get $last) (i32.const 4)))
      (i32.store (global.get $last) (local.get $start))
      (call $new (global.get $last)))
    (func (export "add") (param $self i32) (param $step i32) (result i32)
      (i32.store (local.get $self) (i32.add (i32.load (local.get $self)) (local.get $step)))
      (i32.load (local.get $self))))
  (core instance $i (instantiate $m (with "" (instance (export "new" (func $new))))))
  (func $make (param "start" u32) (result (own $counter)) (canon lift (core func $i "make")))
  (func $add (param "self" (borrow $counter)) (param "step" u32) (result u32) (canon lift (core func $i "add")))
  (component $interface
    (import "counter" (type $given (sub resource)))
    (import "make" (func $make (param "start" u32) (result (own $given))))
    (import "add" (func $add (param "self" (borrow $given)) (param "step" u32) (result u32)))
    (export $counter "counter" (type $given))
    (export "[constructor]counter" (func $make) (func (param "start" u32) (result (own $counter))))
    (export "[method]counter.add" (func $add) (func (param "self" (borrow $counter)) (param "step" u32) (result u32))))
  (instance $counters
    (instantiate $interface (with "counter" (type $counter)) (with "make" (func $make)) (with "add" (func $add))))
  (export "example:tally/counters" (instance $counters)))
