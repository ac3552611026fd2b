//! The host's side of the interface that guests import to report their own assertions.

use super::values::CoreValues;
use super::{Checked, InstanceMachine};
use crate::catalog::parse_record;
use crate::expr::eval::{Machine, Refusal, memory};
use crate::guest::{Guest, Import};
use crate::runtime::judge::lock;
use std::sync::Arc;
use wasmparser::ValType;
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Func, FuncType, Result, StoreContextMut, Val, format_err};

const INTERFACE: &str = "proviso:guest/host@1.0.0";

#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Hit,
    Declare,
    Guide,
    Event,
    SetupComplete,
    Random,
    Panic,
}

/// The function of the interface that an import is, if it is one. Otherwise a guest whose hits could
/// not be heard would pass, so an unknown name, version or type is an error.
pub(crate) fn check_import(guest: &Guest, import: &Import) -> Result<Option<Entry>, String> {
    if !import.module.starts_with("proviso:guest/") {
        return Ok(None);
    }
    let unknown = || format!("the guest imports `{}`, which is no function of `{INTERFACE}`", import.dotted_name());
    let address = guest.address_type.unwrap_or(ValType::I32);
    let (entry, parameters) = match import.name.as_str() {
        _ if import.module != INTERFACE => return Err(unknown()),
        "hit" => (Entry::Hit, vec![address, address, ValType::I32, address, address]),
        "declare" => (Entry::Declare, vec![address; 2]),
        "guide" => (Entry::Guide, vec![address; 4]),
        "event" => (Entry::Event, vec![address; 4]),
        "setup-complete" => (Entry::SetupComplete, vec![address; 2]),
        "random" => (Entry::Random, vec![]),
        "panic" => (Entry::Panic, vec![address; 2]),
        _ => return Err(unknown()),
    };
    let results: &[_] = if matches!(entry, Entry::Random) { &[ValType::I64] } else { &[] };
    let function = guest.function(import.function.ok_or_else(unknown)?);
    if function.parameters != parameters || function.results != results {
        let wanted = wasmparser::FuncType::new(parameters, results.iter().copied());
        return Err(format!("the guest imports `{}` with the wrong type: it is {wanted}", import.dotted_name()));
    }
    Ok(Some(entry))
}

pub(super) fn function<T: 'static>(
    checked: &Arc<Checked>,
    store: &mut StoreContextMut<T>,
    ty: FuncType,
    entry: Entry,
) -> Func {
    let checked = checked.clone();
    Func::new(store, ty, move |mut caller, arguments, results| {
        let served = checked.machine(caller.as_context_mut()).serve(entry, arguments, results);
        served.map_err(|error| format_err!("bad call of `{INTERFACE}`: {error:#}"))
    })
}

fn buffer<'m>(memory: &'m [u8], arguments: &mut std::slice::Iter<Val>) -> Result<&'m [u8]> {
    match memory::extent(memory, arguments.bits().into(), arguments.bits().into()) {
        Ok(extent) => Ok(&memory[extent]),
        Err(Refusal::NoValue(why) | Refusal::TooLarge(why)) => Err(format_err!("{why}")),
    }
}

impl<T> InstanceMachine<'_, T> {
    fn serve(&mut self, entry: Entry, arguments: &[Val], results: &mut [Val]) -> Result<()> {
        let checked = self.checked;
        let recorder = &checked.judge.surroundings.recorder;
        let (memory, arguments) = (&*self.memory(), &mut arguments.iter());
        let text = |arguments: &mut _| buffer(memory, arguments).map(String::from_utf8_lossy);
        let record = |arguments: &mut _| parse_record(buffer(memory, arguments)?).context("its record");
        match entry {
            Entry::Hit => recorder.guest_hit(&record(arguments)?, arguments.bits() != 0, &text(arguments)?)?,
            Entry::Declare => _ = recorder.declare(&record(arguments)?)?,
            Entry::Guide => recorder.guide(&record(arguments)?, &text(arguments)?)?,
            Entry::Event => recorder.event(&text(arguments)?, &text(arguments)?)?,
            Entry::SetupComplete => recorder.setup_complete(&text(arguments)?)?,
            Entry::Random => results[0] = Val::I64(lock(&checked.random).next() as i64),
            Entry::Panic => *lock(&checked.panic) = Some(text(arguments)?.into_owned()),
        }
        Ok(())
    }
}
