//! A component that has the exports of a guest, and hands each call to the host. Generated bindings take only an instance
//! of wasmtime's own, so they are given one of this.

use super::trampolines::Trampolines;
use super::{Component, forwarding_obstacle};
use crate::abi::Resource;
use std::fmt::Write;
use std::sync::Arc;

/// The host defines `f0`, `f1` and so on here, one for each export.
pub(crate) const FACADE_IMPORT: &str = "proviso:checked/exports";

pub(crate) struct Facade {
    pub text: String,
    /// Of those that the guest defines, the host defines a stand-in for each, as `r0`, `r1` and so on.
    pub resources: Vec<Arc<Resource>>,
}

impl Facade {
    /// The error names an export that it cannot have.
    pub(crate) fn of(guest: &Component) -> Result<Facade, String> {
        if let Some((function, why)) = guest.exports.iter().find_map(|it| Some((it, forwarding_obstacle(it)?))) {
            return Err(format!("`{}` cannot be called through bindings: {why}", function.full_name()));
        }
        let functions: Vec<_> = guest.exports.iter().enumerate().map(|(at, it)| (format!("f{at}"), &**it)).collect();
        let trampolines = Trampolines::new(Some(FACADE_IMPORT), &functions);
        let mut text = format!("(component {}", trampolines.text);
        text += &exports(guest, &trampolines, None);
        for (position, interface) in guest.exported_interfaces.iter().enumerate() {
            text += &exported_interface(guest, &trampolines, position, interface);
        }
        Ok(Facade { text: text + ")", resources: trampolines.named.resources.into_iter().collect() })
    }
}

/// The resources and the functions of one interface, or of the component itself.
fn exports(guest: &Component, trampolines: &Trampolines, interface: Option<&str>) -> String {
    let (mut text, mut types) = (String::new(), trampolines.types.clone());
    for (index, resource) in trampolines.named.resources.iter().enumerate() {
        if !resource.is_imported && resource.interface.as_deref() == interface {
            _ = write!(text, "(export $e{index} {:?} (type $r{index}))", resource.name);
            types.iter_mut().for_each(|ty| *ty = ty.replace(&format!("$r{index})"), &format!("$e{index})")));
        }
    }
    for (index, function) in guest.exports.iter().enumerate().filter(|(_, it)| it.path == interface.as_slice()) {
        _ = writeln!(text, "(export {:?} (func $f{index}) (func {}))", function.name, types[index]);
    }
    text
}

/// A method can be exported only beside its resource, and only a component can put the two together.
fn exported_interface(guest: &Component, trampolines: &Trampolines, position: usize, interface: &str) -> String {
    let Trampolines { named, types, .. } = trampolines;
    let (mut imports, mut given) = (String::new(), String::new());
    for index in 0..named.resources.len() {
        _ = write!(imports, "(import \"r{index}\" (type $r{index} (sub resource)))");
        _ = write!(given, "(with \"r{index}\" (type $r{index}))");
    }
    imports += &named.declare_types("import");
    (0..named.types.len()).for_each(|index| _ = write!(given, "(with \"forwarded-t{index}\" (type $t{index}))"));
    for (index, _) in guest.exports.iter().enumerate().filter(|(_, it)| it.path == [interface]) {
        _ = writeln!(imports, "(import \"f{index}\" (func $f{index} {}))", types[index]);
        _ = write!(given, "(with \"f{index}\" (func $f{index}))");
    }
    let exports = exports(guest, trampolines, Some(interface));
    format!(
        "(component $shim{position} {imports} {exports})
         (instance $interface{position} (instantiate $shim{position} {given}))
         (export {interface:?} (instance $interface{position}))\n"
    )
}
