//! The resources whose handles a spec makes. Such a handle is only a number, so between the engine and the judge it
//! travels as a `Val::U32`.

use super::{ComponentInstance, versions::Versions};
use crate::abi::{ComponentFunction, Resource, Wit};
use crate::expr::{Reference, Value};
use crate::guest::Guest;
use crate::plan::Plan;
use crate::runtime::MissingImport;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use wasmtime::component::{Linker, LinkerInstance, ResourceAny, ResourceDynamic, ResourceType, Val};
use wasmtime::{AsContextMut, Result};

#[derive(Debug)]
struct Made {
    /// Its full name.
    resource: Arc<str>,
    number: u32,
}

impl Reference for Made {
    fn identity(&self) -> Option<String> {
        Some(format!("{:010} {}", self.number, self.resource))
    }

    fn made(&self) -> Option<(&str, u32)> {
        Some((&self.resource, self.number))
    }
}

pub(crate) fn made_handle(resource: Arc<str>, number: u32) -> Value {
    Value::Ref(Arc::new(Made { resource, number }))
}

/// For a resource type of ours. They count down, since an embedder's will count up.
pub(super) fn fresh_tag() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(u32::MAX);
    NEXT.fetch_sub(1, Relaxed)
}

pub(crate) fn passes_made(plan: &Plan, function: &ComponentFunction) -> bool {
    !plan.made_resources.is_empty()
        && function.passes(|resource| plan.made_resources.iter().any(|it| **it == *resource))
}

/// Is given a handle's resource, whether it is owned, and the handle.
type Visitor<'a> = dyn FnMut(&Arc<Resource>, bool, &mut Val) -> Result<()> + 'a;

pub(super) fn each_handle(ty: &Wit, val: &mut Val, visit: &mut Visitor) -> Result<()> {
    let payload_of = |name: &str| match ty {
        Wit::Variant(cases) | Wit::Result(cases) => cases.iter().find(|case| &*case.0 == name)?.1.as_ref(),
        _ => None,
    };
    let (inner, val) = match (ty, val) {
        (Wit::Handle { resource, is_owned }, val) => return visit(resource, *is_owned, val),
        (Wit::List(item), Val::List(items)) if item.any(&|part| matches!(part, Wit::Handle { .. })) => {
            return items.iter_mut().try_for_each(|val| each_handle(item, val, visit));
        }
        (Wit::Tuple(types), Val::Tuple(vals)) => {
            return types.iter().zip(vals).try_for_each(|(ty, val)| each_handle(ty, val, visit));
        }
        (Wit::Record(fields), Val::Record(vals)) => {
            return fields.iter().zip(vals).try_for_each(|((_, ty), (_, val))| each_handle(ty, val, visit));
        }
        (Wit::Option(inner), Val::Option(Some(val))) => (Some(&**inner), val),
        (_, Val::Variant(name, Some(val))) => (payload_of(name), val),
        (_, Val::Result(Ok(Some(val)))) => (payload_of("ok"), val),
        (_, Val::Result(Err(Some(val)))) => (payload_of("err"), val),
        _ => return Ok(()),
    };
    inner.map_or(Ok(()), |ty| each_handle(ty, val, visit))
}

impl ComponentInstance {
    fn tag_of(&self, resource: &Arc<Resource>) -> Option<u32> {
        Some(self.compiled.made_tags[self.compiled.plan.made_resources.iter().position(|it| it == resource)?])
    }

    /// Takes the made handles in `val` from the engine, and leaves their numbers.
    pub(super) fn adopt(&self, mut store: impl AsContextMut, ty: &Wit, val: &mut Val) -> Result<()> {
        each_handle(ty, val, &mut |resource, _, val| {
            if let (Some(_), Val::Resource(handle)) = (self.tag_of(resource), &val) {
                *val = Val::U32(handle.try_into_resource_dynamic(&mut store)?.rep());
            }
            Ok(())
        })
    }

    /// The reverse. The handles that are only lent are added to `lent`, for the caller to take back.
    pub(super) fn hand_over(
        &self,
        mut store: impl AsContextMut,
        ty: &Wit,
        val: &mut Val,
        lent: &mut Vec<ResourceAny>,
    ) -> Result<()> {
        each_handle(ty, val, &mut |resource, is_owned, val| {
            if let (Some(tag), Val::U32(number)) = (self.tag_of(resource), &val) {
                let handle = ResourceDynamic::new_own(*number, tag).try_into_resource_any(&mut store)?;
                lent.extend((!is_owned).then_some(handle));
                *val = Val::Resource(handle);
            }
            Ok(())
        })
    }

    /// No function of the host's could take or give these handles, so only stubs do.
    pub(super) fn define_made<T>(&self, linker: &mut Linker<T>, versions: &Versions) -> Result<()> {
        let plan = &self.compiled.plan;
        let Guest::Component(guest) = &*plan.guest else { return Ok(()) };
        for (resource, &tag) in plan.made_resources.iter().zip(&self.compiled.made_tags) {
            let mut instance = versions.instance_of(linker, &resource.path())?;
            instance.resource(&resource.name, ResourceType::host_dynamic(tag), |_, _| Ok(()))?;
        }
        for function in guest.imports.iter().filter(|function| passes_made(plan, function)) {
            define_missing(&mut versions.instance_of(linker, &function.path)?, function)?;
        }
        Ok(())
    }
}

pub(crate) fn define_missing<T>(instance: &mut LinkerInstance<T>, function: &ComponentFunction) -> Result<()> {
    let name = function.full_name();
    let missing = move || Err(MissingImport(name.clone()).into());
    match function.is_async {
        true => instance.func_new_concurrent(&function.name, move |_, _, _, _| Box::pin(std::future::ready(missing()))),
        false => instance.func_new(&function.name, move |_, _, _, _| missing()),
    }
}
