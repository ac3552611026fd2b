//! A session whose calls are those that Node recorded.

use super::linked::Linked;
use super::watcher::Watcher;
use super::{Ending, Session, SessionResult};
use crate::diagnostic::Diagnostic;
use crate::expr::eval::Machine;
use crate::limits::LimitReached;
use crate::runtime::module::replay::Player;
use crate::runtime::{CallMode, Deadline, InstanceContext};
use std::sync::Arc;
use wasmtime::AsContextMut;

impl Session {
    /// It runs on a thread that can be left behind, so the guest's code need not look at the time.
    pub(crate) fn run_recorded(self, player: Arc<Player>) -> SessionResult {
        let watcher = self.watcher();
        self.supervise(watcher, true, move |session, watcher, deadline, check_running| {
            session.play(&player, watcher, deadline, check_running).unwrap_or_else(|error| {
                Ending::Unusable(Diagnostic::new(format!(
                    "cannot instantiate {}: {error:#}",
                    session.sandbox.plan().guest.name()
                )))
            })
        })
    }

    fn play(
        &self,
        player: &Arc<Player>,
        watcher: &Arc<Watcher>,
        deadline: Option<Deadline>,
        check_running: impl Fn() -> Result<(), LimitReached> + Send + Sync + 'static,
    ) -> wasmtime::Result<Ending> {
        let Linked::Module(compiled, _) = &self.sandbox.linked else { wasmtime::bail!("it is a component") };
        let (recorder, observer) = (self.recorder.clone(), watcher.clone());
        let context = InstanceContext {
            recorder,
            observer,
            deadline,
            seed: self.seed,
            traces: false,
            is_metered: false,
            selection: None,
        };
        let mut store = self.sandbox.store(&watcher.streams, None, check_running)?;
        let checked = player.instantiate(compiled, context, &mut store.as_context_mut())?;
        let mut machine = checked.machine(store.as_context_mut(), CallMode::SYNC);
        let played = player.play(&mut machine);
        self.sandbox.totals.as_ref().inspect(|totals| totals.add(machine.probe_memory()));
        _ = machine.store.set_fuel(u64::MAX);
        machine.store.set_epoch_deadline(u32::MAX.into());
        machine.flush_counts()?;
        Ok(played.map_or_else(|stop| self.ending(stop, watcher, None), |()| Ending::Completed))
    }
}
