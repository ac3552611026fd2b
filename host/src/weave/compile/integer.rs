//! Exact integers. Each has a known range: within that of i64 it is one word, and otherwise two.

use super::{Emitter, Helper};
use crate::expr::IntType;
use crate::expr::syntax::{Arithmetic, Comparison};
use wasm_encoder::ValType::{F64, I64};

#[derive(Clone, Copy)]
pub(in crate::weave) enum Word {
    Constant(i64),
    Local(u32),
}

#[derive(Clone, Copy)]
pub(in crate::weave) struct Int {
    pub low: Word,
    /// `None` if it is only the sign of `low`.
    high: Option<Word>,
    pub min: i128,
    pub max: i128,
}

/// The least and the greatest value. `None` if either could be outside i128.
type IntRange = Option<(i128, i128)>;

const ANY: (i128, i128) = (i128::MIN, i128::MAX);

fn is_narrow((min, max): (i128, i128)) -> bool {
    i64::try_from(min).is_ok() && i64::try_from(max).is_ok()
}

impl Int {
    pub(in crate::weave) fn constant(n: i128) -> Int {
        Int::of(Word::Constant(n as i64), Word::Constant((n >> 64) as i64), (n, n))
    }

    fn of(low: Word, high: Word, (min, max): (i128, i128)) -> Int {
        Int { low, high: (!is_narrow((min, max))).then_some(high), min, max }
    }

    /// The same number, once it is known to lie in a range that needs one word.
    pub(super) fn within(self, min: i128, max: i128) -> Int {
        let min = self.min.clamp(min, max);
        Int { low: self.low, high: None, min, max: self.max.clamp(min, max) }
    }

    /// The same number, with what is known of its range.
    pub(super) fn bounded(self, min: i128, max: i128) -> Int {
        Int { high: self.high.filter(|_| !is_narrow((min, max))), min, max, ..self }
    }

    /// The least and greatest that `operate` gives at the corners of two ranges.
    fn corners(self, (min, max): (i128, i128), operate: impl Fn(i128, i128) -> Option<i128>) -> IntRange {
        let corners =
            [operate(self.min, min)?, operate(self.min, max)?, operate(self.max, min)?, operate(self.max, max)?];
        Some((corners.into_iter().min()?, corners.into_iter().max()?))
    }

    fn magnitude(self) -> Option<i128> {
        Some(self.min.checked_abs()?.max(self.max.checked_abs()?))
    }
}

impl Emitter<'_> {
    pub(super) fn push(&mut self, word: Word) {
        match word {
            Word::Constant(n) => self.op().i64_const(n),
            Word::Local(local) => self.op().local_get(local),
        };
    }

    pub(in crate::weave) fn push_words(&mut self, n: Int) {
        self.push(n.low);
        self.push_high(n);
    }

    fn push_high(&mut self, n: Int) {
        match n.high {
            Some(high) => self.push(high),
            None if n.min >= 0 => self.push(Word::Constant(0)),
            None => {
                self.push(n.low);
                self.op().i64_const(63).i64_shr_s();
            }
        }
    }

    fn word(&mut self) -> Word {
        Word::Local(self.keep(I64))
    }

    /// The i64 on the stack. If its range is not negative, it is unsigned.
    pub(super) fn int_within(&mut self, min: i128, max: i128) -> Int {
        Int::of(self.word(), Word::Constant(0), (min, max))
    }

    pub(super) fn int_of_type(&mut self, ty: IntType) -> Int {
        self.int_within(ty.min(), ty.max())
    }

    /// The two words on the stack, the high one on top.
    pub(super) fn wide(&mut self, bounds: IntRange) -> Int {
        let high = self.word();
        Int::of(self.word(), high, bounds.unwrap_or(ANY))
    }

    /// Locals that can be assigned any value in a range.
    pub(super) fn int_variable(&mut self, min: i128, max: i128) -> Int {
        Int::of(Word::Local(self.local(I64)), Word::Local(self.local(I64)), (min, max))
    }

    pub(super) fn assign_int(&mut self, variable: Int, value: Int) {
        self.push_words(value);
        for word in [variable.high, Some(variable.low)] {
            match word {
                Some(Word::Local(local)) => self.op().local_set(local),
                _ => self.op().drop(),
            };
        }
    }

    /// Leaves an i32.
    pub(super) fn compare_ints(&mut self, comparison: Comparison, a: Int, b: Int) {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let lows = |emitter: &mut Self| [a.low, b.low].into_iter().for_each(|word| emitter.push(word));
        let highs = |emitter: &mut Self| [a, b].into_iter().for_each(|n| emitter.push_high(n));
        let compare = |emitter: &mut Self, is_signed: bool| {
            let mut op = emitter.op();
            match (comparison, is_signed) {
                (Equal, _) => op.i64_eq(),
                (NotEqual, _) => op.i64_ne(),
                (Less, true) => op.i64_lt_s(),
                (Less, false) => op.i64_lt_u(),
                (LessOrEqual, true) => op.i64_le_s(),
                (LessOrEqual, false) => op.i64_le_u(),
                (Greater, true) => op.i64_gt_s(),
                (Greater, false) => op.i64_gt_u(),
                (GreaterOrEqual, true) => op.i64_ge_s(),
                (GreaterOrEqual, false) => op.i64_ge_u(),
            };
        };
        let is_narrow = a.high.is_none() && b.high.is_none();
        lows(self);
        compare(self, is_narrow);
        if !is_narrow {
            // The low words decide only where the high ones are equal.
            highs(self);
            compare(self, true);
            highs(self);
            self.op().i64_eq().select();
        }
    }

    pub(super) fn require_ints(&mut self, comparison: Comparison, a: Int, b: Int) {
        let is_certain = match comparison {
            Comparison::LessOrEqual => a.max <= b.min,
            Comparison::Less => a.max < b.min,
            Comparison::NotEqual => a.max < b.min || b.max < a.min,
            _ => false,
        };
        if !is_certain {
            self.compare_ints(comparison, a, b);
            self.fail_unless();
        }
    }

    /// `a` if the i32 on the stack is true, and otherwise `b`.
    pub(super) fn select_int(&mut self, a: Int, b: Int, (min, max): (i128, i128)) -> Int {
        let condition = self.keep(wasm_encoder::ValType::I32);
        self.push(a.low);
        self.push(b.low);
        self.op().local_get(condition).select();
        self.push_high(a);
        self.push_high(b);
        self.op().local_get(condition).select();
        self.wide(Some((min, max)))
    }

    /// Leaves one word of what a helper computes from two integers.
    fn ask(&mut self, helper: Helper, a: Int, b: Int, part: i64) {
        self.push_words(a);
        self.push_words(b);
        self.op().i64_const(part);
        self.call_helper(helper, 5);
    }

    fn ask_both(&mut self, helper: Helper, a: Int, b: Int, first_part: i64, bounds: IntRange) -> Int {
        self.ask(helper, a, b, first_part);
        self.ask(helper, a, b, first_part + 1);
        self.wide(bounds)
    }

    pub(super) fn arithmetic(&mut self, operator: Arithmetic, a: Int, b: Int) -> Int {
        use Arithmetic as A;
        let zero = Int::constant(0);
        let b = match operator {
            A::Divide | A::Remainder => {
                self.require_ints(Comparison::NotEqual, b, zero);
                b
            }
            A::ShiftLeft | A::ShiftRight => self.shift_count(b),
            _ => b,
        };
        let bounds = bounds(operator, a, b);
        let fits_one_word = match operator {
            // The low word of these needs only the operands' low words.
            A::Add | A::Subtract | A::Multiply | A::BitAnd | A::BitOr | A::BitXor => true,
            A::ShiftLeft | A::ShiftRight => a.high.is_none() && b.max < 64,
            A::Divide | A::Remainder => a.high.is_none() && b.high.is_none(),
        };
        if let Some((min, max)) = bounds.filter(|bounds| fits_one_word && is_narrow(*bounds)) {
            self.low_word(operator, a.low, b.low);
            return self.int_within(min, max);
        }
        match operator {
            A::Add | A::Subtract => self.add_wide(operator, a, b, bounds),
            A::BitAnd | A::BitOr | A::BitXor => {
                self.low_word(operator, a.low, b.low);
                let [a, b] = [a, b].map(|n| {
                    self.push_high(n);
                    self.word()
                });
                self.low_word(operator, a, b);
                self.wide(bounds)
            }
            A::Multiply => {
                if bounds.is_none() {
                    self.ask(Helper::Multiply, a, b, 2);
                    self.op().i32_wrap_i64();
                    self.fail_if();
                }
                self.ask_both(Helper::Multiply, a, b, 0, bounds)
            }
            A::Divide => {
                if bounds.is_none() {
                    self.compare_ints(Comparison::Equal, a, Int::constant(i128::MIN));
                    self.compare_ints(Comparison::Equal, b, Int::constant(-1));
                    self.op().i32_and();
                    self.fail_if();
                }
                self.ask_both(Helper::Divide, a, b, 0, bounds)
            }
            A::Remainder => self.ask_both(Helper::Divide, a, b, 2, bounds),
            A::ShiftRight => self.ask_both(Helper::Shift, a, b, 2, bounds),
            A::ShiftLeft => {
                let shifted = self.ask_both(Helper::Shift, a, b, 0, bounds);
                if bounds.is_none() {
                    let back = self.ask_both(Helper::Shift, shifted, b, 2, None);
                    self.require_ints(Comparison::Equal, back, a);
                }
                shifted
            }
        }
    }

    /// From 0 to 128. Shifting by 128 leaves only zeros or the sign, as any more would.
    fn shift_count(&mut self, count: Int) -> Int {
        let most = Int::constant(128);
        self.require_ints(Comparison::LessOrEqual, Int::constant(0), count);
        if count.max <= 128 {
            return count.within(0, 128);
        }
        self.compare_ints(Comparison::Less, count, most);
        self.select_int(count, most, (0, 128))
    }

    fn low_word(&mut self, operator: Arithmetic, a: Word, b: Word) {
        self.push(a);
        self.push(b);
        let mut op = self.op();
        match operator {
            Arithmetic::Add => op.i64_add(),
            Arithmetic::Subtract => op.i64_sub(),
            Arithmetic::Multiply => op.i64_mul(),
            Arithmetic::Divide => op.i64_div_s(),
            Arithmetic::Remainder => op.i64_rem_s(),
            Arithmetic::BitAnd => op.i64_and(),
            Arithmetic::BitOr => op.i64_or(),
            Arithmetic::BitXor => op.i64_xor(),
            Arithmetic::ShiftLeft => op.i64_shl(),
            Arithmetic::ShiftRight => op.i64_shr_s(),
        };
    }

    fn add_wide(&mut self, operator: Arithmetic, a: Int, b: Int, bounds: IntRange) -> Int {
        let is_sum = operator == Arithmetic::Add;
        self.low_word(operator, a.low, b.low);
        let low = self.word();
        let [a_high, b_high] = [a, b].map(|n| {
            self.push_high(n);
            self.word()
        });
        self.low_word(operator, a_high, b_high);
        let partial = self.word();
        let carries_if_less = if is_sum { [low, a.low] } else { [a.low, b.low] };
        carries_if_less.into_iter().for_each(|word| self.push(word));
        self.op().i64_lt_u().i64_extend_i32_u();
        let carry = self.word();
        self.low_word(operator, partial, carry);
        let high = self.word();
        if bounds.is_none() {
            // It overflowed if the result's sign is one that these operands cannot give.
            self.low_word(Arithmetic::BitXor, a_high, high);
            self.low_word(Arithmetic::BitXor, b_high, if is_sum { high } else { a_high });
            self.op().i64_and().i64_const(0).i64_lt_s();
            self.fail_if();
        }
        Int::of(low, high, bounds.unwrap_or(ANY))
    }

    pub(super) fn wrap(&mut self, ty: IntType, n: Int) -> Int {
        let spare = i64::from(64 - ty.bits);
        self.push(n.low);
        self.op().i64_const(spare).i64_shl().i64_const(spare);
        if ty.signed {
            _ = self.op().i64_shr_s()
        } else {
            _ = self.op().i64_shr_u()
        }
        self.int_of_type(ty)
    }

    /// Gives an f64 local.
    pub(super) fn int_to_double(&mut self, n: Int) -> u32 {
        if n.high.is_none() {
            self.push(n.low);
            self.op().f64_convert_i64_s();
        } else {
            self.push_words(n);
            self.call_helper(Helper::ToDouble, 2);
            self.op().f64_reinterpret_i64();
        }
        self.keep(F64)
    }

    /// Leaves whether an f64 local truncates to an i128.
    pub(super) fn is_in_int_range(&mut self, x: u32) {
        let limit = -(i128::MIN as f64);
        self.op()
            .local_get(x)
            .f64_const((-limit).into())
            .f64_ge()
            .local_get(x)
            .f64_const(limit.into())
            .f64_lt()
            .i32_and();
    }

    /// It must be in range.
    pub(super) fn truncate(&mut self, x: u32) -> Int {
        for part in [0, 1] {
            self.op().local_get(x).i64_reinterpret_f64().i64_const(part);
            self.call_helper(Helper::Truncate, 2);
        }
        self.wide(None)
    }

    /// Two f64 locals that compare as `n` and the local `x` do, with nothing rounded.
    pub(super) fn stand_in(&mut self, n: Int, x: u32) -> (u32, u32) {
        let rounded = self.int_to_double(n);
        if n.magnitude().is_some_and(|magnitude| magnitude <= 1 << 53) {
            return (rounded, x);
        }
        // Rounding keeps order, so only a tie needs the integers. Past the range, `x` is the greater.
        let (left, right) = (self.local(F64), self.local(F64));
        self.op()
            .local_get(rounded)
            .local_set(left)
            .local_get(x)
            .local_set(right)
            .local_get(rounded)
            .local_get(x)
            .f64_eq();
        self.when(None);
        self.op().f64_const(0.0.into()).local_set(right).f64_const((-1.0).into()).local_set(left);
        self.is_in_int_range(x);
        self.when(None);
        let whole = self.truncate(x);
        self.compare_ints(Comparison::Greater, n, whole);
        self.compare_ints(Comparison::Less, n, whole);
        self.op().i32_sub().f64_convert_i32_s().local_set(left);
        self.close();
        self.close();
        (left, right)
    }
}

fn bounds(operator: Arithmetic, a: Int, b: Int) -> IntRange {
    let b_range = (b.min, b.max);
    // Every value of both lies within -reach - 1 to reach, where reach is all ones.
    let reach = [a.min, a.max, b.min, b.max].map(|n| if n < 0 { !n } else { n }).into_iter().max()?;
    let reach = i128::MAX >> (reach.leading_zeros() - 1);
    match operator {
        Arithmetic::Add => a.corners(b_range, i128::checked_add),
        Arithmetic::Subtract => a.corners(b_range, i128::checked_sub),
        Arithmetic::Multiply => a.corners(b_range, i128::checked_mul),
        Arithmetic::Divide if b.min > 0 => a.corners(b_range, i128::checked_div),
        Arithmetic::Divide => {
            a.magnitude().map(|magnitude| (if a.min >= 0 && b.min >= 0 { 0 } else { -magnitude }, magnitude))
        }
        Arithmetic::Remainder => {
            let below = b.magnitude().map_or(i128::MAX, |magnitude| (magnitude - 1).max(0));
            Some((a.min.clamp(-below, 0), a.max.clamp(0, below)))
        }
        Arithmetic::BitAnd if a.min >= 0 || b.min >= 0 => {
            Some((0, [a, b].iter().filter(|n| n.min >= 0).map(|n| n.max).min()?))
        }
        Arithmetic::BitAnd | Arithmetic::BitOr | Arithmetic::BitXor => {
            Some((if a.min >= 0 && b.min >= 0 { 0 } else { !reach }, reach))
        }
        Arithmetic::ShiftLeft => a.corners(b_range, |n, by| (by < 128 && (n << by) >> by == n).then(|| n << by)),
        Arithmetic::ShiftRight => a.corners(b_range, |n, by| Some(n >> by.min(127))),
    }
}
