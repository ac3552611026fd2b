//! Where a linker keeps a guest's imports. It may hold an interface under a later version than the guest
//! asks for, and a new instance under the guest's version would hide that one.

use super::made::passes_made;
use crate::abi::ComponentFunction;
use crate::guest::Guest;
use crate::plan::Plan;
use crate::spec::Section;
use std::collections::HashMap;
use wasmtime::component::{Component, Linker, LinkerInstance};
use wasmtime::{Result, ensure};

/// For each interface that has a contract or a made resource, the linker's name for it.
pub(super) struct Versions(HashMap<String, String>);

impl Versions {
    /// Fails if one definition would answer two imports, since a contract on it could not tell them apart.
    pub(super) fn of<T: 'static>(linker: &Linker<T>, plan: &Plan) -> Result<Versions> {
        let mut held = HashMap::new();
        let mut name_of = |function: &ComponentFunction| {
            let interface = function.path.first()?;
            Some(held.entry(interface.clone()).or_insert_with(|| held_as(linker, interface)).clone())
        };
        let imports = match &*plan.guest {
            Guest::Component(component) => &component.imports[..],
            Guest::Module(_) => &[],
        };
        for contract in plan
            .contracts
            .iter()
            .filter(|contract| contract.section == Section::Imports && !contract.layout.wit().is_http)
        {
            let function = contract.layout.wit();
            let name = name_of(function);
            for other in imports.iter().filter(|other| other.name == function.name && other.path != function.path) {
                ensure!(
                    other.path.get(1..) != function.path.get(1..) || name_of(other) != name,
                    "the calls of `{}` cannot be checked: the host answers `{}` with the same function",
                    function.full_name(),
                    other.full_name()
                );
            }
        }
        imports.iter().filter(|function| passes_made(plan, function)).for_each(|function| _ = name_of(function));
        for interface in plan.made_resources.iter().filter_map(|resource| resource.path().into_iter().next()) {
            held.entry(interface).or_insert_with_key(|interface| held_as(linker, interface));
        }
        for (interface, name) in held.iter().filter(|(interface, name)| interface != name) {
            ensure!(
                is_picked(linker, interface, name)?,
                "the calls of `{interface}` cannot be checked: the host has it under several versions; define that one too"
            );
        }
        Ok(Versions(held))
    }

    pub(super) fn instance_of<'l, T>(
        &self,
        linker: &'l mut Linker<T>,
        path: &[String],
    ) -> Result<LinkerInstance<'l, T>> {
        let held: Vec<_> = path.iter().take(1).map(|interface| &self.0[interface]).chain(path.iter().skip(1)).collect();
        instance_at(linker, &held)
    }
}

/// The instance of exactly this path, made if need be.
pub(crate) fn instance_at<'l, T>(linker: &'l mut Linker<T>, path: &[impl AsRef<str>]) -> Result<LinkerInstance<'l, T>> {
    path.iter().try_fold(linker.root(), |instance, name| instance.into_instance(name.as_ref()))
}

/// A linker cannot be listed, so names are tried: it refuses to define one that it has.
pub(crate) fn held_as<T>(linker: &Linker<T>, interface: &str) -> String {
    let mut probe = linker.clone();
    probe.allow_shadowing(false);
    let is_defined = |name: &String| probe.root().func_new(name, |_, _, _, _| Ok(())).is_err();
    let mut names = std::iter::once(interface.to_owned()).chain(compatible_names(interface));
    names.find(is_defined).unwrap_or_else(|| interface.to_owned())
}

/// Not every version is tried, so the linker may prefer one that was not, and its calls would pass no contract.
fn is_picked<T: 'static>(linker: &Linker<T>, interface: &str, name: &str) -> Result<bool> {
    let mut marked = linker.clone();
    instance_at(&mut marked, &[name])?.func_new("proviso-mark", |_, _, _, _| Ok(()))?;
    let asker =
        wat::parse_str(format!(r#"(component (import "{interface}" (instance (export "proviso-mark" (func)))))"#))?;
    Ok(marked.instantiate_pre(&Component::from_binary(linker.engine(), &asker)?).is_ok())
}

/// The latest first, which is the one that a linker picks.
fn compatible_names(interface: &str) -> impl Iterator<Item = String> {
    const RELEASES: u32 = 40;
    let (name, version) = interface.split_once('@').unwrap_or_default();
    let lines: Vec<_> = match version.split('.').collect::<Vec<_>>()[..] {
        ["0", "0", _] => Vec::new(),
        ["0", minor, patch] if !patch.contains('-') => vec![format!("0.{minor}")],
        [major, _, patch] if !patch.contains('-') => {
            (0..RELEASES).rev().map(|minor| format!("{major}.{minor}")).collect()
        }
        _ => Vec::new(),
    };
    let releases =
        lines.into_iter().flat_map(move |line| (0..RELEASES).rev().map(move |patch| format!("{name}@{line}.{patch}")));
    releases.filter(move |candidate| candidate != interface)
}
