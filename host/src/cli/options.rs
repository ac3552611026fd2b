//! The flags that every command that runs a guest takes.

use super::gate::Gate;
use crate::catalog::Recorder;
use crate::drive::Engines;
use crate::plan::Plan;
use crate::spec::Limits;
use crate::units;
use std::path::PathBuf;
use std::time::Duration;

/// Of a scenario or a generated case.
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct RunOptions {
    /// Write the event log to this file, replacing it
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,

    /// Make the guest's clocks and randomness follow this number
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// Stop a run or a scenario after this long: a number with ms, s or m
    #[arg(long, value_name = "T", value_parser = units::parse_duration)]
    timeout: Option<Duration>,

    /// Stop when the guest grows past this: bytes, or a number with KiB, MiB or GiB [default: 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    max_memory: Option<u64>,

    /// Stop after about this many instructions
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,

    /// Evaluate every clause on the host, compiling none
    #[arg(long)]
    pub interpret: bool,

    /// Neither read nor write wasmtime's cache of compiled modules
    #[arg(long)]
    no_cache: bool,
}

impl RunOptions {
    /// Those that the command line sets.
    pub(super) fn limits(&self) -> Limits {
        Limits { timeout: self.timeout, memory: self.max_memory, fuel: self.fuel }
    }

    pub(super) fn engines(&self) -> Engines {
        Engines::new(!self.no_cache, !self.interpret)
    }

    /// A recorder whose log has begun, with every property of the plans declared. Make it before compiling, which
    /// can take minutes: a run that was killed then would leave the log of an earlier run, or no trace in a shared one.
    pub(super) fn recorder<'a>(
        &self,
        plans: impl Iterator<Item = &'a Plan> + Clone,
        gate: Option<&Gate>,
    ) -> anyhow::Result<Recorder> {
        let inputs = plans.clone().flat_map(|plan| plan.spec_paths.iter().cloned().chain([plan.guest.name().into()]));
        let outputs = self.events.iter().chain(gate.into_iter().flat_map(Gate::outputs));
        super::output::keep_apart(outputs, inputs.chain(gate.and_then(Gate::baseline_file)))?;
        // Found before the log is opened, so that a run that cannot begin leaves the old log whole.
        let rehearsal = Recorder::new();
        plans.clone().try_for_each(|plan| plan.declare(&rehearsal))?;
        let environment = super::events::environment(gate)?;
        crate::catalog::register(&rehearsal, &environment)?;

        let recorder = super::events::open(self.events.as_deref())?;
        recorder.start(&plans.clone().flat_map(|plan| plan.waivers.clone()).collect());
        plans.clone().try_for_each(|plan| plan.declare(&recorder))?;
        crate::catalog::register(&recorder, &environment)?;
        Ok(recorder)
    }
}
