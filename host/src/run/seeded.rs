//! WASI clocks and randomness that follow a seed.

use crate::generate::Random;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// Each reading moves the clock on, so that a guest that waits for it gets there.
const TICK_NANOS: u64 = 1_000_000;
/// The wall clock starts at some second of the year 2025.
const FIRST_SECOND: u64 = 1_735_689_600;
const YEAR_SECONDS: u64 = 365 * 24 * 60 * 60;

#[derive(Clone)]
pub(super) struct Clock {
    elapsed: Arc<AtomicU64>,
    start: Duration,
}

/// Gives the clock, which sleeping must move on too.
pub(super) fn seed(wasi: &mut WasiCtxBuilder, seed: u64) -> Clock {
    let mut seeds = Random::new(seed);
    let clock =
        Clock { elapsed: Arc::default(), start: Duration::from_secs(FIRST_SECOND + seeds.next() % YEAR_SECONDS) };
    wasi.wall_clock(clock.clone()).monotonic_clock(clock.clone());
    wasi.secure_random(Random::new(seeds.next()))
        .insecure_random(Random::new(seeds.next()))
        .insecure_random_seed(seeds.next().into());
    clock
}

impl Clock {
    fn read(&self) -> u64 {
        self.elapsed.fetch_add(TICK_NANOS, Relaxed).wrapping_add(TICK_NANOS)
    }

    /// How long until the earliest clock among the `subscriptions` of a `poll_oneoff` is due.
    pub(super) fn wait_of(&self, subscriptions: &[u8]) -> Option<u64> {
        let wait = |subscription: &[u8; 48]| {
            let (is_clock, is_wall, is_absolute) =
                (subscription[8] == 0, subscription[16] == 0, subscription[40] & 1 == 1);
            let timeout = u64::from_le_bytes(*subscription[24..].first_chunk()?);
            let now = self.elapsed.load(Relaxed) + if is_wall { self.start.as_nanos() as u64 } else { 0 };
            is_clock.then(|| if is_absolute { timeout.saturating_sub(now) } else { timeout })
        };
        subscriptions.as_chunks().0.iter().filter_map(wait).min()
    }

    pub(super) fn advance(&self, nanos: u64) {
        self.elapsed.fetch_add(nanos, Relaxed);
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK_NANOS)
    }

    fn now(&self) -> Duration {
        self.start + Duration::from_nanos(self.read())
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        TICK_NANOS
    }

    fn now(&self) -> u64 {
        self.read()
    }
}

impl rand_core::TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.next() as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.next())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        bytes.chunks_mut(8).for_each(|chunk| chunk.copy_from_slice(&self.next().to_le_bytes()[..chunk.len()]));
        Ok(())
    }
}
