//! The engines that guests are compiled for.

use crate::guest::Guest;
use crate::limits::BACKTRACE_FRAMES;
use crate::spec::Limits;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use wasmtime::{Cache, Config, Engine, Result};

/// Wrappers take stack too. With four times wasmtime's default, what recurses safely there does here.
const WASM_STACK: usize = 2 << 20;

/// Counting time or fuel, or allowing concurrency, slows a guest, so an engine does only what its guests need.
pub(crate) struct Engines {
    cache: Option<Cache>,
    /// Whether clauses are compiled into the modules.
    pub(super) compiles_clauses: bool,
    made: HashMap<(bool, bool, bool), Engine>,
}

impl Engines {
    /// Where no cache can be kept, modules are compiled each time.
    pub(crate) fn new(uses_cache: bool, compiles_clauses: bool) -> Engines {
        Engines {
            compiles_clauses,
            cache: uses_cache.then(|| Cache::from_file(None).ok()).flatten(),
            made: HashMap::new(),
        }
    }

    pub(super) fn get(&mut self, guest: &Guest, limits: Limits) -> Result<Engine> {
        let is_concurrent = matches!(guest, Guest::Component(component) if component.is_concurrent);
        let needs @ (has_timeout, has_fuel, _) = (limits.timeout.is_some(), limits.fuel.is_some(), is_concurrent);
        if let Some(engine) = self.made.get(&needs) {
            return Ok(engine.clone());
        }
        let mut config = Config::new();
        config
            .cache(self.cache.clone())
            .epoch_interruption(has_timeout)
            .consume_fuel(has_fuel)
            .wasm_wide_arithmetic(true)
            .concurrency_support(is_concurrent);
        config
            .max_wasm_stack(WASM_STACK)
            .async_stack_size(2 * WASM_STACK)
            .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES));
        let engine = Engine::new(&config)?;
        if has_timeout {
            super::threads::tick(&engine)?;
        }
        self.made.insert(needs, engine.clone());
        Ok(engine)
    }
}
