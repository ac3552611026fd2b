//! The operands of an assertion, which reach the host only when they are news.

use core::sync::atomic::Ordering::Relaxed;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::site::Site;
use crate::{host, json};

#[cfg(target_has_atomic = "64")]
type Word = core::sync::atomic::AtomicU64;

/// Every wasm target has 64-bit atomics. Elsewhere the macros must type-check, but never get as far as this state.
#[cfg(not(target_has_atomic = "64"))]
struct Word;

#[cfg(not(target_has_atomic = "64"))]
impl Word {
    const fn new(_: u64) -> Self {
        Self
    }

    fn load(&self, _: core::sync::atomic::Ordering) -> u64 {
        0
    }

    fn store(&self, _: u64, _: core::sync::atomic::Ordering) {}
}

/// A primitive number.
#[diagnostic::on_unimplemented(message = "a comparison with guidance takes two primitive numbers, not `{Self}`")]
pub trait Number: Copy + Serialize {
    /// The nearest double.
    fn approximate(self) -> f64;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Number for $number {
            #[inline]
            fn approximate(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

/// The two sides of a comparison.
pub struct Numbers<T>(pub T, pub T);

impl<T: Serialize> Serialize for Numbers<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("left", &self.0)?;
        map.serialize_entry("right", &self.1)?;
        map.end()
    }
}

/// The greatest or least `left - right` so far.
pub struct Extreme<const MAXIMIZE: bool>(Word);

impl<const MAXIMIZE: bool> Extreme<MAXIMIZE> {
    /// Before the first hit.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(Word::new(f64::NAN.to_bits()))
    }

    /// Sends finite operands that beat the best so far.
    #[inline]
    pub fn guide<T: Number>(&self, site: &Site, operands: &Numbers<T>) {
        let (left, right) = (operands.0.approximate(), operands.1.approximate());
        let (gap, best) = (left - right, f64::from_bits(self.0.load(Relaxed)));
        let no_better = if MAXIMIZE { gap <= best } else { gap >= best };
        if !no_better && left.is_finite() && right.is_finite() {
            self.0.store(gap.to_bits(), Relaxed);
            send(site, operands);
        }
    }
}

/// Named conditions.
pub struct Booleans<const COUNT: usize>(pub &'static [&'static str; COUNT], pub [bool; COUNT]);

impl<const COUNT: usize> Serialize for Booleans<COUNT> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

/// The conditions that were sent last: a bit each, below a leading one.
pub struct Latest(Word);

impl Latest {
    /// Before the first hit.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(Word::new(0))
    }

    /// Sends conditions that changed. More than the word holds are always sent.
    #[inline]
    pub fn guide<const COUNT: usize>(&self, site: &Site, operands: &Booleans<COUNT>) {
        let bits = operands.1.iter().fold(1, |bits, &value| bits << 1 | u64::from(value));
        if COUNT >= 64 || bits != self.0.load(Relaxed) {
            self.0.store(bits, Relaxed);
            send(site, operands);
        }
    }
}

#[cold]
fn send(site: &Site, operands: &impl Serialize) {
    host::guide(site.record, json::details(operands).as_str());
}
