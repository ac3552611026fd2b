//! What a checked module and a checked component have in common: a plan, a recorder and a callback.

use super::Spec;
use crate::generate::Random;
use crate::guest::Guest;
use crate::limits;
use crate::plan::{self, Plan, Request};
use crate::runtime::{InstanceContext, Observer, Violation};
use crate::spec::OnError;
use crate::verdict::{Recorder, RunRecorder};
use std::path::Path;
use std::sync::Arc;
use wasmtime::error::Context;
use wasmtime::{Result, bail};

/// What an `on_error` callback wants done with a call that broke a contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Fail the call, with an error that downcasts to the [`Violation`].
    Stop,
    /// Let the call go on, as `on_error = "record"` does. No later clause of it is judged.
    Continue,
}

type Callback = dyn Fn(&Violation) -> Decision + Send + Sync;

struct Embedder(Option<Box<Callback>>);

impl Observer for Embedder {
    fn judges_failed_steps(&self) -> bool {
        false
    }

    fn decide(&self, violation: &Violation) -> Option<OnError> {
        self.0.as_ref().map(|callback| match callback(violation) {
            Decision::Stop => OnError::Fail,
            Decision::Continue => OnError::Record,
        })
    }
}

#[derive(Clone)]
pub(super) struct Settings {
    pub plan: Arc<Plan>,
    pub recorder: Recorder,
    run: RunRecorder,
    observer: Arc<Embedder>,
}

pub(super) fn read(path: &Path) -> Result<(String, Vec<u8>)> {
    Ok((
        path.display().to_string(),
        limits::read(path, limits::GUEST_BYTES).with_context(|| format!("cannot read the guest {}", path.display()))?,
    ))
}

impl Settings {
    pub(super) fn new(name: &str, wasm: &[u8], spec: &Spec, wants_component: bool) -> Result<Settings> {
        let specs = std::slice::from_ref(&spec.document);
        let guest = plan::read_guest(name, wasm, specs);
        match guest.as_deref() {
            Ok(Guest::Module(_)) if wants_component => bail!("{name} is a core module: use `proviso::CheckedModule`"),
            Ok(Guest::Component(_)) if !wants_component => {
                bail!("{name} is a component: use `proviso::component::CheckedComponent`")
            }
            _ => {}
        }
        let plan = Arc::new((spec.prepare)(plan::build(guest, &Request { specs, ..Request::default() })?));
        let recorder = Recorder::new();
        Ok(Settings { run: plan.begin(&recorder, false)?, plan, recorder, observer: Arc::new(Embedder(None)) })
    }

    pub(super) fn with_recorder(self, recorder: &Recorder) -> Result<Settings> {
        Ok(Settings { run: self.plan.begin(recorder, false)?, recorder: recorder.clone(), ..self })
    }

    pub(super) fn on_error(self, callback: Box<Callback>) -> Settings {
        Settings { observer: Arc::new(Embedder(Some(callback))), ..self }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        self.plan.warnings.sorted().into_iter().map(ToString::to_string).collect()
    }

    pub(super) fn context(&self) -> InstanceContext {
        InstanceContext {
            selection: None,
            recorder: self.run.clone(),
            observer: self.observer.clone(),
            deadline: None,
            seed: Random::fresh_seed(),
            traces: false,
            is_metered: !self.plan.guest.embedded_specs().is_empty(),
        }
    }
}
