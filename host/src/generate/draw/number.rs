//! Integers and doubles, with a taste for the values at which code goes wrong.

use super::Drawer;
use crate::abi::Wit;
use crate::expr::syntax::Comparison;
use crate::expr::{Value, nan};
use crate::generate::Random;
use crate::generate::constants::Constants;
use crate::generate::rules::{Bounds, Demand};

const SURROGATES: std::ops::Range<i128> = 0xd800..0xe000;

fn interesting_integer(random: &mut Random, (low, high): Bounds, constants: &Constants, recent: &[i128]) -> i128 {
    let nudge = [0, 0, 1, -1][random.below(4)];
    let sign = if low < 0 { random.sign() } else { 1 };
    let wanted = match random.below(16) {
        0 => Some(low + i128::abs(nudge)),
        1 => Some(high - i128::abs(nudge)),
        2..=4 => Some(0.clamp(low, high) + sign * random.below(17) as i128),
        // The guest's code does not say whether a constant is signed.
        5..=7 => constants.integer(random).map(|n| match n {
            _ if n >= 0 || low < 0 => n + nudge,
            _ if high < 1 << 32 => n + (1 << 32) + nudge,
            _ => n + (1 << 64) + nudge,
        }),
        8..=10 => random.pick(recent).map(|n| n + nudge * random.below(2) as i128),
        11..=13 => {
            let power = 1 << random.below(129 - low.abs().max(high.abs()).leading_zeros() as usize);
            Some(sign * if random.one_in(3) { power + nudge } else { random.within(0, power) })
        }
        _ => None,
    };
    wanted.filter(|n| (low..=high).contains(n)).unwrap_or_else(|| random.within(low, high))
}

/// Numbers the floats of one width in their order, with zero at 0, -0.0 at -1 and the NaNs of each sign beyond its infinity.
#[derive(Clone, Copy)]
struct Floats {
    is_single: bool,
}

impl Floats {
    /// The bits of infinity, and how many NaNs follow it.
    fn limits(self) -> (i128, i128) {
        if self.is_single { (0xff << 23, (1 << 23) - 1) } else { (0x7ff << 52, (1 << 52) - 1) }
    }

    /// The NaNs are turned round, so that the ordinary one is the simplest.
    fn turned(self, magnitude: i128, direction: i128) -> i128 {
        let (infinity, nans) = self.limits();
        if magnitude <= infinity {
            magnitude
        } else {
            infinity + 1 + (magnitude - infinity - 1 + direction * (nans / 2)).rem_euclid(nans)
        }
    }

    fn rank(self, x: f64) -> i128 {
        let bits = if self.is_single { nan::narrow(x.abs()).to_bits().into() } else { i128::from(x.abs().to_bits()) };
        if x.is_sign_negative() { -1 - self.turned(bits, -1) } else { self.turned(bits, -1) }
    }

    fn at(self, rank: i128) -> f64 {
        match rank {
            ..0 => -self.at(-1 - rank),
            _ if self.is_single => nan::widen(f32::from_bits(self.turned(rank, 1) as u32)),
            _ => f64::from_bits(self.turned(rank, 1) as u64),
        }
    }

    fn interesting(self, random: &mut Random, (low, high): Bounds, constants: &Constants) -> i128 {
        let (sign, fraction) = (random.sign() as f64, random.within(0, 1 << 53) as f64 / (1u64 << 53) as f64);
        let special = [0.0, 1.0, 0.5, 0.1, f64::MIN_POSITIVE, f64::EPSILON, f64::MAX, f64::INFINITY, f64::NAN];
        let wanted = match random.below(12) {
            0 => Some(low + random.below(2) as i128),
            1 => Some(high - random.below(3) as i128),
            2 | 3 => random.pick(&special).map(|x| self.rank(x.copysign(sign))),
            4 => constants.double(random).map(|x| self.rank(x) + random.within(-1, 1)),
            5 => constants.integer(random).map(|n| self.rank(n as f64)),
            6 => Some(self.rank(sign * 2f64.powi(random.below(66) as i32))),
            7 | 8 => Some(self.rank(sign * fraction * 10f64.powi(random.below(7) as i32))),
            9 | 10 => Some(self.at(low) * (1.0 - fraction) + self.at(high) * fraction)
                .filter(|x| x.is_finite())
                .map(|x| self.rank(x)),
            _ => None,
        };
        wanted.filter(|rank| (low..=high).contains(rank)).unwrap_or_else(|| random.within(low, high))
    }
}

impl Drawer<'_> {
    pub(super) fn integer(&mut self, part: usize, demands: &[&Demand]) -> i128 {
        let bounds = self.bounds_of(part);
        let (constants, recent) = (self.constants, self.history.recent());
        let n = self.chooser.choose(bounds, |random| interesting_integer(random, bounds, constants, recent));
        let mut n = self.congruent(n, bounds, demands);
        if self.inputs.parts[part].ty == Wit::Char && SURROGATES.contains(&n) {
            n = SURROGATES.end;
        }
        self.bounds[part] = (n, n);
        self.history.remember(n);
        n
    }

    /// A number near `n` that leaves the remainders that are demanded.
    pub(super) fn congruent(&mut self, mut n: i128, (low, high): Bounds, demands: &[&Demand]) -> i128 {
        for demand in demands {
            if let Demand::Congruent(modulus, remainder) = demand
                && let Some(modulus) = self.evaluate_integer(modulus).filter(|modulus| (1..=1 << 64).contains(modulus))
            {
                let below = n - n.saturating_sub(*remainder).rem_euclid(modulus);
                n = [below, below + modulus].into_iter().find(|n| (low..=high).contains(n)).unwrap_or(n);
            }
        }
        n
    }

    pub(super) fn double(&mut self, is_single: bool, demands: &[&Demand]) -> f64 {
        let floats = Floats { is_single };
        let (least, infinity) = (floats.rank(f64::NEG_INFINITY), floats.rank(f64::INFINITY));
        let mut bounds = (least - floats.limits().1, infinity + floats.limits().1);
        for demand in demands {
            let (low, high) = match demand {
                Demand::Finite => (least + 1, infinity - 1),
                Demand::Compared(comparison, other) => {
                    let rank = match self.evaluate(other) {
                        Some(Value::Double(x)) => floats.rank(x),
                        Some(Value::Int(n)) => floats.rank(n as f64),
                        _ => continue,
                    };
                    // The two zeros are equal.
                    let (first, last) = if matches!(rank, -1 | 0) { (-1, 0) } else { (rank, rank) };
                    match comparison {
                        Comparison::Less => (least, first - 1),
                        Comparison::LessOrEqual => (least, last),
                        Comparison::Greater => (last + 1, infinity),
                        Comparison::GreaterOrEqual => (first, infinity),
                        Comparison::Equal => (first, last),
                        Comparison::NotEqual => continue,
                    }
                }
                _ => continue,
            };
            bounds = Some((bounds.0.max(low), bounds.1.min(high))).filter(|(low, high)| low <= high).unwrap_or(bounds);
        }
        // This comes first on the tape, so that shrinking prefers a whole number.
        let is_whole = self.chooser.choose((0, 1), |random| (!random.one_in(4)).into()) == 0;
        let constants = self.constants;
        let x = floats.at(self.chooser.choose(bounds, |random| floats.interesting(random, bounds, constants)));
        Some(x.trunc())
            .filter(|whole| is_whole && !x.is_nan() && (bounds.0..=bounds.1).contains(&floats.rank(*whole)))
            .unwrap_or(x)
    }
}
