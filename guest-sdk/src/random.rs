//! Randomness that follows the host's seed, so that a run can be replayed. It is not fit for secrets.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::host;

/// Random bits from the host.
///
/// Where the SDK is inactive they come from a small generator, which `std` seeds as it does a `HashMap`. Without
/// that feature every run gets the same sequence.
pub fn get_random() -> u64 {
    host::random().unwrap_or_else(without_host)
}

fn without_host() -> u64 {
    static DRAWS: AtomicU32 = AtomicU32::new(0);
    // Some targets have no atomic addition.
    let draws = DRAWS.load(Relaxed).wrapping_add(1);
    DRAWS.store(draws, Relaxed);
    #[cfg(feature = "std")]
    let draws = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), draws);
    #[cfg(not(feature = "std"))]
    let draws = u64::from(draws);

    // SplitMix64.
    let bits = draws.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A random element, or `None` of an empty slice.
pub fn random_choice<T>(slice: &[T]) -> Option<&T> {
    if slice.len() < 2 {
        return slice.first();
    }
    // Scaling favours an index by at most len / 2^64.
    slice.get(((u128::from(get_random()) * slice.len() as u128) >> 64) as usize)
}

/// [`get_random`] as a generator for the `rand` crate, in the versions that the `rand_v0_*` features name.
#[derive(Copy, Clone, Debug, Default)]
pub struct AntithesisRng;

#[cfg(any(feature = "rand_core_v0_6", feature = "rand_core_v0_9", feature = "rand_core_v0_10"))]
fn fill(bytes: &mut [u8]) {
    for chunk in bytes.chunks_mut(8) {
        chunk.copy_from_slice(&get_random().to_le_bytes()[..chunk.len()]);
    }
}

#[cfg(feature = "rand_core_v0_6")]
impl rand_core_v0_6::RngCore for AntithesisRng {
    fn next_u32(&mut self) -> u32 {
        get_random() as u32
    }

    fn next_u64(&mut self) -> u64 {
        get_random()
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        fill(bytes);
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), rand_core_v0_6::Error> {
        fill(bytes);
        Ok(())
    }
}

#[cfg(feature = "rand_core_v0_9")]
impl rand_core_v0_9::RngCore for AntithesisRng {
    fn next_u32(&mut self) -> u32 {
        get_random() as u32
    }

    fn next_u64(&mut self) -> u64 {
        get_random()
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        fill(bytes);
    }
}

#[cfg(feature = "rand_core_v0_10")]
impl rand_core_v0_10::TryRng for AntithesisRng {
    type Error = core::convert::Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        Ok(get_random() as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        Ok(get_random())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error> {
        fill(bytes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn without_a_host_every_element_is_chosen() {
        let chosen: BTreeSet<_> = (0..1000).filter_map(|_| random_choice(&[1, 2, 3]).copied()).collect();
        assert_eq!(chosen, BTreeSet::from([1, 2, 3]));
        assert_eq!(random_choice::<u8>(&[]), None);
    }
}
