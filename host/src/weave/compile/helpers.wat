;; What is too long to write out at each use. Every helper takes five i64 and gives one, calls nothing, and uses only
;; the first version of wasm. An i128 is its low word, then its high word. A result of several words takes a call for
;; each `$part`. The order is that of `Helper`.
(module
  (memory 0)

  ;; Multiply. Parts: low, high, whether it overflows.
  (func (param $al i64) (param $ah i64) (param $bl i64) (param $bh i64) (param $part i64) (result i64)
    (local $negative i32) (local $low i64) (local $high i64) (local $middle i64) (local $cross i64)
    (local $overflow i32)
    (local.set $negative (i64.lt_s (i64.xor (local.get $ah) (local.get $bh)) (i64.const 0)))
    (if (i64.lt_s (local.get $ah) (i64.const 0)) (then
      (local.set $ah (i64.sub (i64.extend_i32_u (i64.eqz (local.get $al))) (i64.add (local.get $ah) (i64.const 1))))
      (local.set $al (i64.sub (i64.const 0) (local.get $al)))))
    (if (i64.lt_s (local.get $bh) (i64.const 0)) (then
      (local.set $bh (i64.sub (i64.extend_i32_u (i64.eqz (local.get $bl))) (i64.add (local.get $bh) (i64.const 1))))
      (local.set $bl (i64.sub (i64.const 0) (local.get $bl)))))
    ;; The product of the low words, by halves.
    (local.set $middle (i64.add
      (i64.mul (i64.shr_u (local.get $al) (i64.const 32)) (i64.and (local.get $bl) (i64.const 0xffffffff)))
      (i64.shr_u
        (i64.mul (i64.and (local.get $al) (i64.const 0xffffffff)) (i64.and (local.get $bl) (i64.const 0xffffffff)))
        (i64.const 32))))
    (local.set $high (i64.add
      (i64.add
        (i64.mul (i64.shr_u (local.get $al) (i64.const 32)) (i64.shr_u (local.get $bl) (i64.const 32)))
        (i64.shr_u (local.get $middle) (i64.const 32)))
      (i64.shr_u
        (i64.add
          (i64.mul (i64.and (local.get $al) (i64.const 0xffffffff)) (i64.shr_u (local.get $bl) (i64.const 32)))
          (i64.and (local.get $middle) (i64.const 0xffffffff)))
        (i64.const 32))))
    (local.set $low (i64.mul (local.get $al) (local.get $bl)))
    ;; At most one of the high words may count. Make it a's.
    (if (i64.ne (local.get $bh) (i64.const 0)) (then
      (local.set $overflow (i64.ne (local.get $ah) (i64.const 0)))
      (local.set $ah (local.get $bh))
      (local.set $bl (local.get $al))))
    (if (i64.ne (local.get $ah) (i64.const 0)) (then
      (local.set $cross (i64.mul (local.get $ah) (local.get $bl)))
      (local.set $high (i64.add (local.get $high) (local.get $cross)))
      (local.set $overflow (i32.or (local.get $overflow) (i32.or
        (i64.ne (i64.div_u (local.get $cross) (local.get $ah)) (local.get $bl))
        (i64.lt_u (local.get $high) (local.get $cross)))))))
    (if (local.get $negative) (then
      (local.set $high (i64.sub (i64.extend_i32_u (i64.eqz (local.get $low))) (i64.add (local.get $high) (i64.const 1))))
      (local.set $low (i64.sub (i64.const 0) (local.get $low)))))
    (if (i64.eqz (local.get $part)) (then (return (local.get $low))))
    (if (i64.eq (local.get $part) (i64.const 1)) (then (return (local.get $high))))
    (i64.extend_i32_u (i32.or (local.get $overflow) (i32.and
      (i32.ne (i64.lt_s (local.get $high) (i64.const 0)) (local.get $negative))
      (i64.ne (i64.or (local.get $low) (local.get $high)) (i64.const 0))))))

  ;; Divide, towards zero, by anything but zero. Parts: the quotient's low and high, the remainder's low and high.
  (func (param $al i64) (param $ah i64) (param $bl i64) (param $bh i64) (param $part i64) (result i64)
    (local $negative i32) (local $rl i64) (local $rh i64) (local $bits i32)
    (local.set $negative (i64.lt_s
      (select (i64.xor (local.get $ah) (local.get $bh)) (local.get $ah) (i64.lt_u (local.get $part) (i64.const 2)))
      (i64.const 0)))
    (if (i64.lt_s (local.get $ah) (i64.const 0)) (then
      (local.set $ah (i64.sub (i64.extend_i32_u (i64.eqz (local.get $al))) (i64.add (local.get $ah) (i64.const 1))))
      (local.set $al (i64.sub (i64.const 0) (local.get $al)))))
    (if (i64.lt_s (local.get $bh) (i64.const 0)) (then
      (local.set $bh (i64.sub (i64.extend_i32_u (i64.eqz (local.get $bl))) (i64.add (local.get $bh) (i64.const 1))))
      (local.set $bl (i64.sub (i64.const 0) (local.get $bl)))))
    (if (i64.eqz (i64.or (local.get $ah) (local.get $bh)))
      (then
        (local.set $rl (i64.rem_u (local.get $al) (local.get $bl)))
        (local.set $al (i64.div_u (local.get $al) (local.get $bl))))
      (else
        ;; Long division: a's bits move up into the remainder, and the quotient's come in behind them.
        (loop $bit
          (local.set $rh (i64.or (i64.shl (local.get $rh) (i64.const 1)) (i64.shr_u (local.get $rl) (i64.const 63))))
          (local.set $rl (i64.or (i64.shl (local.get $rl) (i64.const 1)) (i64.shr_u (local.get $ah) (i64.const 63))))
          (local.set $ah (i64.or (i64.shl (local.get $ah) (i64.const 1)) (i64.shr_u (local.get $al) (i64.const 63))))
          (local.set $al (i64.shl (local.get $al) (i64.const 1)))
          (if (select
                (i64.ge_u (local.get $rl) (local.get $bl))
                (i64.gt_u (local.get $rh) (local.get $bh))
                (i64.eq (local.get $rh) (local.get $bh)))
            (then
              (local.set $rh (i64.sub
                (i64.sub (local.get $rh) (local.get $bh))
                (i64.extend_i32_u (i64.lt_u (local.get $rl) (local.get $bl)))))
              (local.set $rl (i64.sub (local.get $rl) (local.get $bl)))
              (local.set $al (i64.or (local.get $al) (i64.const 1)))))
          (br_if $bit (i32.lt_u (local.tee $bits (i32.add (local.get $bits) (i32.const 1))) (i32.const 128))))))
    (if (i64.ge_u (local.get $part) (i64.const 2)) (then
      (local.set $al (local.get $rl))
      (local.set $ah (local.get $rh))))
    (if (local.get $negative) (then
      (local.set $ah (i64.sub (i64.extend_i32_u (i64.eqz (local.get $al))) (i64.add (local.get $ah) (i64.const 1))))
      (local.set $al (i64.sub (i64.const 0) (local.get $al)))))
    (select (local.get $ah) (local.get $al) (i32.wrap_i64 (i64.and (local.get $part) (i64.const 1)))))

  ;; Shift by 0 to 128. Parts: low and high to the left, low and high to the right.
  (func (param $low i64) (param $high i64) (param $by i64) (param i64) (param $part i64) (result i64)
    (local $step i64)
    (loop $more
      (if (i64.ne (local.get $by) (i64.const 0)) (then
        (local.set $step (select (local.get $by) (i64.const 63) (i64.lt_u (local.get $by) (i64.const 63))))
        (if (i64.lt_u (local.get $part) (i64.const 2))
          (then
            (local.set $high (i64.or
              (i64.shl (local.get $high) (local.get $step))
              (i64.shr_u (local.get $low) (i64.sub (i64.const 64) (local.get $step)))))
            (local.set $low (i64.shl (local.get $low) (local.get $step))))
          (else
            (local.set $low (i64.or
              (i64.shr_u (local.get $low) (local.get $step))
              (i64.shl (local.get $high) (i64.sub (i64.const 64) (local.get $step)))))
            (local.set $high (i64.shr_s (local.get $high) (local.get $step)))))
        (local.set $by (i64.sub (local.get $by) (local.get $step)))
        (br $more))))
    (select (local.get $high) (local.get $low) (i32.wrap_i64 (i64.and (local.get $part) (i64.const 1)))))

  ;; ToDouble: the bits of the nearest f64.
  (func (param $low i64) (param $high i64) (param i64 i64 i64) (result i64)
    (local $sign i64) (local $scale f64)
    (local.set $sign (i64.and (local.get $high) (i64.const 0x8000000000000000)))
    (if (i64.lt_s (local.get $high) (i64.const 0)) (then
      (local.set $high (i64.sub (i64.extend_i32_u (i64.eqz (local.get $low))) (i64.add (local.get $high) (i64.const 1))))
      (local.set $low (i64.sub (i64.const 0) (local.get $low)))))
    (local.set $scale (f64.const 1))
    ;; A bit that is shifted out stays in the lowest, so that the one rounding still sees it.
    (loop $halve
      (if (i64.ne (local.get $high) (i64.const 0)) (then
        (local.set $low (i64.or
          (i64.or (i64.shr_u (local.get $low) (i64.const 1)) (i64.and (local.get $low) (i64.const 1)))
          (i64.shl (local.get $high) (i64.const 63))))
        (local.set $high (i64.shr_u (local.get $high) (i64.const 1)))
        (local.set $scale (f64.add (local.get $scale) (local.get $scale)))
        (br $halve))))
    (i64.or (local.get $sign) (i64.reinterpret_f64 (f64.mul (f64.convert_i64_u (local.get $low)) (local.get $scale)))))

  ;; Truncate the bits of an f64 that is within the range of i128. Parts: low, high.
  (func (param $bits i64) (param $part i64) (param i64 i64 i64) (result i64)
    (local $size f64) (local $low i64) (local $high i64)
    (local.set $size (f64.abs (f64.reinterpret_i64 (local.get $bits))))
    (local.set $high (i64.trunc_f64_u (f64.mul (local.get $size) (f64.const 0x1p-64))))
    (local.set $low (i64.trunc_f64_u
      (f64.sub (local.get $size) (f64.mul (f64.convert_i64_u (local.get $high)) (f64.const 0x1p64)))))
    (if (i64.lt_s (local.get $bits) (i64.const 0)) (then
      (local.set $high (i64.sub (i64.extend_i32_u (i64.eqz (local.get $low))) (i64.add (local.get $high) (i64.const 1))))
      (local.set $low (i64.sub (i64.const 0) (local.get $low)))))
    (select (local.get $high) (local.get $low) (i32.wrap_i64 (local.get $part))))

  ;; Characters: how many the UTF-8 at an address and length holds, or -1 if it is not UTF-8.
  (func (param $at i64) (param $end i64) (param i64 i64 i64) (result i64)
    (local $count i64) (local $lead i32) (local $more i32) (local $least i32) (local $most i32) (local $byte i32)
    (local.set $end (i64.add (local.get $at) (local.get $end)))
    (block $invalid
      (loop $character
        (if (i64.ge_u (local.get $at) (local.get $end)) (then (return (local.get $count))))
        (if (i64.le_u (i64.add (local.get $at) (i64.const 8)) (local.get $end)) (then
          (if (i64.eqz (i64.and (i64.load (i32.wrap_i64 (local.get $at))) (i64.const 0x8080808080808080))) (then
            (local.set $at (i64.add (local.get $at) (i64.const 8)))
            (local.set $count (i64.add (local.get $count) (i64.const 8)))
            (br $character)))))
        (local.set $lead (i32.load8_u (i32.wrap_i64 (local.get $at))))
        (local.set $at (i64.add (local.get $at) (i64.const 1)))
        (local.set $count (i64.add (local.get $count) (i64.const 1)))
        (br_if $character (i32.lt_u (local.get $lead) (i32.const 0x80)))
        (br_if $invalid (i32.gt_u (i32.sub (local.get $lead) (i32.const 0xc2)) (i32.const 0x32)))
        (local.set $more (i32.add (i32.const 1)
          (i32.add (i32.ge_u (local.get $lead) (i32.const 0xe0)) (i32.ge_u (local.get $lead) (i32.const 0xf0)))))
        ;; The second byte's range rules out long forms, surrogates and what is past U+10FFFF.
        (local.set $least (select (i32.const 0xa0)
          (select (i32.const 0x90) (i32.const 0x80) (i32.eq (local.get $lead) (i32.const 0xf0)))
          (i32.eq (local.get $lead) (i32.const 0xe0))))
        (local.set $most (select (i32.const 0x9f)
          (select (i32.const 0x8f) (i32.const 0xbf) (i32.eq (local.get $lead) (i32.const 0xf4)))
          (i32.eq (local.get $lead) (i32.const 0xed))))
        (loop $continuation
          (br_if $invalid (i64.ge_u (local.get $at) (local.get $end)))
          (local.set $byte (i32.load8_u (i32.wrap_i64 (local.get $at))))
          (br_if $invalid (i32.or (i32.lt_u (local.get $byte) (local.get $least)) (i32.gt_u (local.get $byte) (local.get $most))))
          (local.set $least (i32.const 0x80))
          (local.set $most (i32.const 0xbf))
          (local.set $at (i64.add (local.get $at) (i64.const 1)))
          (br_if $continuation (local.tee $more (i32.sub (local.get $more) (i32.const 1)))))
        (br $character)))
    (i64.const -1))

  ;; Terminator: how far the first NUL from an address is, before an end; or -1.
  (func (param $start i64) (param $end i64) (param i64 i64 i64) (result i64)
    (local $at i64)
    (local.set $at (local.get $start))
    (loop $byte
      (if (i64.lt_u (local.get $at) (local.get $end)) (then
        (if (i32.eqz (i32.load8_u (i32.wrap_i64 (local.get $at))))
          (then (return (i64.sub (local.get $at) (local.get $start)))))
        (local.set $at (i64.add (local.get $at) (i64.const 1)))
        (br $byte))))
    (i64.const -1))

  ;; Order: below, at or above zero, as the first address and length sorts against the second.
  (func (param $at i64) (param $left i64) (param $other i64) (param $other_left i64) (param i64) (result i64)
    (local $step i64) (local $difference i64)
    (loop $same
      (if (i32.or (i64.eqz (local.get $left)) (i64.eqz (local.get $other_left)))
        (then (return (i64.sub (local.get $left) (local.get $other_left)))))
      (local.set $step (i64.const 1))
      (if (i32.and (i64.ge_u (local.get $left) (i64.const 8)) (i64.ge_u (local.get $other_left) (i64.const 8))) (then
        (if (i64.eq (i64.load (i32.wrap_i64 (local.get $at))) (i64.load (i32.wrap_i64 (local.get $other))))
          (then (local.set $step (i64.const 8))))))
      (local.set $difference
        (i64.sub (i64.load8_u (i32.wrap_i64 (local.get $at))) (i64.load8_u (i32.wrap_i64 (local.get $other)))))
      (local.set $at (i64.add (local.get $at) (local.get $step)))
      (local.set $other (i64.add (local.get $other) (local.get $step)))
      (local.set $left (i64.sub (local.get $left) (local.get $step)))
      (local.set $other_left (i64.sub (local.get $other_left) (local.get $step)))
      (br_if $same (i64.eqz (local.get $difference))))
    (local.get $difference)))
