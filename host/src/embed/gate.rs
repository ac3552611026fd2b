//! `proviso test`, as a function.

use super::Verdict;
use crate::gate::{GateOptions, Progress};
use crate::run::Engines;
use crate::verdict::{Baseline, Recorder};
use std::path::PathBuf;
use wasmtime::Result;

/// Runs the scenarios of specs, each on a fresh instance, and judges them as `proviso test` does.
///
/// ```
/// let spec = concat!(env!("CARGO_MANIFEST_DIR"), "/../specs/max.toml");
/// let verdict = proviso::Gate::new(spec).run()?;
/// assert!(verdict.passed(), "{verdict}");
/// # wasmtime::error::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Gate {
    options: GateOptions,
    baseline: Option<PathBuf>,
}

struct Silence;

impl Progress for Silence {}

impl Gate {
    /// For a spec, or a folder to search for specs.
    pub fn new(spec: impl Into<PathBuf>) -> Gate {
        Gate { options: GateOptions::default(), baseline: None }.spec(spec)
    }

    /// Adds another spec or folder.
    pub fn spec(mut self, spec: impl Into<PathBuf>) -> Gate {
        self.options.specs.push(spec.into());
        self
    }

    /// Uses this guest instead of the one that a spec names.
    pub fn guest(mut self, guest: impl Into<PathBuf>) -> Gate {
        self.options.guest = Some(guest.into());
        self
    }

    /// Runs only the scenarios that are named this way. What is never hit then fails nothing.
    pub fn scenario(mut self, name: impl Into<String>) -> Gate {
        self.options.scenarios.push(name.into());
        self
    }

    /// Sets the seed of generated inputs, and of the guest's clocks and randomness. The default is 0.
    pub fn seed(mut self, seed: u64) -> Gate {
        self.options.seed = Some(seed);
        self
    }

    /// Fails the verdict on what has gone or changed since this catalog was written.
    pub fn baseline(self, catalog: impl Into<PathBuf>) -> Gate {
        Gate { baseline: Some(catalog.into()), ..self }
    }

    /// Runs the scenarios. It prints nothing, and writes only to wasmtime's cache and where a spec lets the guest write.
    ///
    /// # Errors
    ///
    /// If a spec, a guest or the baseline is unusable. The error shows every fault.
    pub fn run(&self) -> Result<Verdict> {
        let planned = self.options.plan()?;
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose()?.unwrap_or_default();
        let finished = planned.run(&mut Engines::new(true, true), &Recorder::new(), &baseline, &Silence)?;
        Ok(Verdict(finished.report))
    }
}
