//! The host's side of the interface that guests import to report their own assertions.

use super::values::CoreValue;
use super::{ModuleInstance, ModuleMachine};
use crate::catalog::{AssertionKind, CatalogError, GUEST_API, parse_record};
use crate::expr::eval::{Machine, Refusal, memory};
use crate::guest::module::{Import, Module};
use crate::runtime::CallMode;
use std::sync::Arc;
use wasmparser::ValType;
use wasmtime::{AsContextMut, Func, FuncType, Result, StoreContextMut, Val};

#[derive(Clone, Copy)]
pub(crate) enum Service {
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
pub(crate) fn check_import(guest: &Module, import: &Import) -> Result<Option<Service>, String> {
    if !import.module.starts_with("proviso:guest/") {
        return Ok(None);
    }
    let unknown = || format!("the guest imports `{}`, which is no function of `{GUEST_API}`", import.dotted_name());
    let address = guest.address_type.unwrap_or(ValType::I32);
    let (service, parameters) = match import.name.as_str() {
        _ if import.module != GUEST_API => return Err(unknown()),
        "hit" => (Service::Hit, vec![address, address, ValType::I32, address, address]),
        "declare" => (Service::Declare, vec![address; 2]),
        "guide" => (Service::Guide, vec![address; 4]),
        "event" => (Service::Event, vec![address; 4]),
        "setup-complete" => (Service::SetupComplete, vec![address; 2]),
        "random" => (Service::Random, vec![]),
        "panic" => (Service::Panic, vec![address; 2]),
        _ => return Err(unknown()),
    };
    let results: &[_] = if matches!(service, Service::Random) { &[ValType::I64] } else { &[] };
    let function = guest.function(import.function.ok_or_else(unknown)?);
    if function.parameters != parameters || function.results != results {
        let wanted = wasmparser::FuncType::new(parameters, results.iter().copied());
        return Err(format!("the guest imports `{}` with the wrong type: it is {wanted}", import.dotted_name()));
    }
    Ok(Some(service))
}

pub(super) fn function<T: 'static>(
    checked: &Arc<ModuleInstance>,
    store: &mut StoreContextMut<T>,
    ty: FuncType,
    service: Service,
) -> Func {
    let checked = checked.clone();
    Func::new(store, ty, move |mut caller, arguments, results| {
        let served = checked.machine(caller.as_context_mut(), CallMode::CLOSED).serve(service, arguments, results);
        checked.judge.heard(served)
    })
}

fn number(arguments: &mut std::slice::Iter<Val>) -> u64 {
    arguments.next().map_or(0, |val| CoreValue::of(val).bits())
}

fn buffer<'m>(memory: &'m [u8], arguments: &mut std::slice::Iter<Val>) -> Result<&'m [u8], CatalogError> {
    match memory::extent(memory, number(arguments).into(), number(arguments).into()) {
        Ok(extent) => Ok(&memory[extent]),
        Err(Refusal::NoValue(why) | Refusal::TooLarge(why)) => Err(CatalogError::new(why)),
    }
}

impl<T> ModuleMachine<'_, T> {
    fn serve(&mut self, service: Service, arguments: &[Val], results: &mut [Val]) -> Result<(), CatalogError> {
        let checked = self.checked;
        let recorder = &checked.judge.context.recorder;
        let (memory, arguments) = (&*self.memory(), &mut arguments.iter());
        let text = |arguments: &mut _| buffer(memory, arguments).map(String::from_utf8_lossy);
        let record =
            |arguments: &mut _| parse_record(buffer(memory, arguments)?).map_err(|error| error.at("its record"));
        match service {
            Service::Hit => {
                let (site, condition) = (record(arguments)?, number(arguments) != 0);
                // A clause's own call is no evidence that the guest gets here.
                if !checked.judge.is_muted()
                    || site.kind == AssertionKind::Unreachable
                    || site.kind.is_broken_by(condition)
                {
                    recorder.guest_hit(&site, condition, &text(arguments)?)?
                }
            }
            Service::Declare => _ = recorder.declare(&record(arguments)?)?,
            Service::Guide => recorder.guide(&record(arguments)?, &text(arguments)?)?,
            Service::Event => recorder.event(&text(arguments)?, &text(arguments)?)?,
            Service::SetupComplete => recorder.setup_complete(&text(arguments)?)?,
            Service::Random => results[0] = Val::I64(checked.judge.random() as i64),
            Service::Panic => checked.judge.note_panic(text(arguments)?.into_owned()),
        }
        Ok(())
    }
}
