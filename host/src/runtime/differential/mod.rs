//! The ways of checking, against each other. Compiled code that is wrongly content would pass the gate unseen.

mod clause_generator;
mod clauses;
mod contract_generator;
mod contracts;

use super::module::{CompiledModule, ModuleInstance};
use super::{CallMode, InstanceContext, Observer};
use crate::guest::Guest;
use crate::plan::{self, Plan, Request};
use crate::spec::Document;
use crate::verdict::RunRecorder;
use crate::weave::Linkage;
use std::sync::Arc;
use wasmtime::{AsContextMut, Instance, Linker, Result, Store};

fn plan_of(guest: &[u8], spec: &str) -> Arc<Plan> {
    let specs = &[Arc::new(Document::parse("generated", spec))];
    let plan = plan::build(plan::read_guest("generated", guest, specs), &Request { specs, ..Request::default() });
    Arc::new(plan.unwrap_or_else(|errors| panic!("{errors}")))
}

fn hosted(
    store: &mut Store<()>,
    linker: &Linker<()>,
    plan: &Arc<Plan>,
    compiles: bool,
    recorder: RunRecorder,
    observer: Arc<dyn Observer>,
) -> Result<Arc<ModuleInstance>> {
    let compiled = CompiledModule::new(store.engine(), plan.clone(), Linkage::Shared, compiles)?;
    let (store, context) =
        (&mut store.as_context_mut(), InstanceContext { recorder, observer, deadline: None, seed: 0, traces: false });
    let (checked, imports) = ModuleInstance::link(&compiled, context, store, CallMode::SYNC, |store, import| {
        linker.get(store, import.module(), import.name())
    })?;
    let instance = Instance::new(&mut *store, &compiled.module, &imports)?;
    checked.attach(store, CallMode::SYNC, instance)?;
    Ok(checked)
}

/// The ids that a woven module counts, in order.
fn counted_ids(woven: &[u8]) -> Result<Vec<String>> {
    let guest = Guest::read("woven", woven)?;
    Ok(guest.woven().iter().flat_map(|section| &section.properties).map(|property| property.id.clone()).collect())
}
