//! Holds the clauses that a guest carries to the limits that its embedder set for the guest's own code.

use super::fault::StepFailed;
use crate::diagnostic::Diagnostic;
use crate::expr::eval::Stop;
use crate::limits::UNYIELDING_WORK;
use std::sync::OnceLock;
use wasmtime::{Instance, Module, Result, StoreContextMut, Trap, TypedFunc};

/// How much work passes between two looks at the epoch.
const EPOCH_INTERVAL: u64 = 1 << 16;

/// Of one instance.
#[derive(Default)]
pub(crate) struct Meter {
    /// The engine looks at the epoch only where wasm runs, so this is an empty function.
    probe: OnceLock<TypedFunc<(), ()>>,
}

impl Meter {
    /// `spent` is the work of the checks that are running, which this adds to.
    pub(crate) fn spend<T>(
        &self,
        store: &mut StoreContextMut<T>,
        is_sync: bool,
        spent: &mut u64,
        work: u64,
    ) -> Result<(), Stop> {
        let before = std::mem::replace(spent, *spent + work);
        let mut charge = || {
            if let Ok(fuel) = store.get_fuel() {
                store.set_fuel(fuel.saturating_sub(work))?;
                fuel.checked_sub(work).ok_or(Trap::OutOfFuel)?;
            }
            if !store.engine().get_epoch_interruption() || before / EPOCH_INTERVAL == *spent / EPOCH_INTERVAL {
                return Ok(());
            }
            if is_sync {
                return self.look_at_epoch(store);
            }
            let error =
                format!("checks cannot yield in an async store, and these took over {UNYIELDING_WORK} operations");
            if *spent > UNYIELDING_WORK { Err(StepFailed(Diagnostic::new(error)).into()) } else { Ok(()) }
        };
        charge().map_err(|error| Stop::Halt(Box::new(error)))
    }

    fn look_at_epoch<T>(&self, store: &mut StoreContextMut<T>) -> Result<()> {
        if let Some(probe) = self.probe.get() {
            return probe.call(store, ());
        }
        let module = Module::from_binary(store.engine(), &wat::parse_str(r#"(module (func (export "probe")))"#)?)?;
        let probe = Instance::new(&mut *store, &module, &[])?.get_typed_func(&mut *store, "probe")?;
        self.probe.get_or_init(|| probe).call(store, ())
    }
}
