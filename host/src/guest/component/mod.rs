//! What a component's bytes say about it: its functions, with their types, and its resources.

mod facade;
mod forwarder;
mod loans;
mod read;
mod trampolines;

pub(crate) use facade::{FACADE_IMPORT, Facade};
pub(crate) use forwarder::{FORWARDED_EXPORT, forwarder, forwarding_obstacle};

use super::frame::Frame;
use super::module::Module;
use crate::abi::{ComponentFunction, Resource, Wit, http};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

const WASI_PACKAGES: [&str; 7] = ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"];

/// Whether an interface is one of WASI 0.2 or 0.3 that the commands provide.
pub(crate) fn is_wasi(interface: &str) -> bool {
    let Some((name, version)) = interface.strip_prefix("wasi:").and_then(|rest| rest.split_once('@')) else {
        return false;
    };
    WASI_PACKAGES.contains(&name.split('/').next().unwrap_or_default())
        && name != "http/incoming-handler"
        && (version.starts_with("0.2.") || (version.starts_with("0.3.") && !version.contains('-')))
}

/// The names that may stand for an item of an interface: its own, with the interface, and with the version too.
pub(crate) fn spellings(full_name: &str) -> Vec<String> {
    let Some((interface, name)) = full_name.rsplit_once('#') else { return vec![full_name.to_owned()] };
    let unversioned = format!("{}#{name}", interface.split('@').next().unwrap_or_default());
    let mut all = vec![name.to_owned(), unversioned, full_name.to_owned()];
    all.dedup();
    all
}

/// A valid component.
pub(crate) struct Component {
    pub name: String,
    /// Of its file.
    pub digest: String,
    pub bytes: Vec<u8>,
    pub exports: Vec<Arc<ComponentFunction>>,
    pub imports: Vec<Arc<ComponentFunction>>,
    /// The resources that the host must define.
    pub imported_resources: Vec<Arc<Resource>>,
    pub exported_interfaces: Vec<String>,
    /// By their full names.
    pub named_types: Vec<(String, Wit)>,
    pub embedded_specs: Vec<String>,
    /// Whether it can run only in an engine that supports concurrency.
    pub is_concurrent: bool,
    /// Where each core module lies. One is read only if it is probed, or a backtrace passes through it.
    modules: Vec<(Range<usize>, OnceLock<Option<Module>>)>,
}

impl Component {
    /// The exports have the first indices, and the imports follow.
    pub(crate) fn function(&self, index: u32) -> &Arc<ComponentFunction> {
        self.exports.get(index as usize).unwrap_or_else(|| &self.imports[index as usize - self.exports.len()])
    }

    /// For a host that provides HTTP itself, and so can read what its handles hold.
    pub(crate) fn show_http_as_values(&mut self) {
        for (functions, is_export) in [(&mut self.exports, true), (&mut self.imports, false)] {
            for function in functions {
                *function = http::over_values(function, is_export).map_or(function.clone(), Arc::new);
            }
        }
        if self.uses_http() {
            self.named_types.extend(http::named_types().map(|(name, ty)| (name.to_owned(), ty.clone())));
        }
    }

    pub(crate) fn uses_http(&self) -> bool {
        let interfaces = self.imported_resources.iter().flat_map(|resource| &resource.interface);
        interfaces.filter(|interface| is_wasi(interface)).any(|interface| interface.starts_with("wasi:http/"))
    }

    fn module(&self, position: usize) -> Option<&Module> {
        let (extent, module) = &self.modules[position];
        // Reports that know a module only by its name must keep two apart.
        let name = if position == 0 { self.name.clone() } else { format!("{}#{position}", self.name) };
        module.get_or_init(|| Module::read(&name, self.bytes[extent.clone()].to_vec()).ok()).as_ref()
    }

    /// Each with its offset. Those that `wit-component` adds, to link the others or to adapt WASI, are left out.
    pub(crate) fn modules(&self) -> impl Iterator<Item = (usize, &Module)> {
        let is_glue = |module: &Module| {
            module.exports.iter().any(|export| export.name == "$imports")
                || module.imports.iter().any(|import| import.name == "$imports" || import.module == "__main_module__")
        };
        let all = (0..self.modules.len()).filter_map(|at| Some((self.modules[at].0.start, self.module(at)?)));
        all.filter(move |(_, module)| !is_glue(module))
    }

    /// As `Module::frames_at`, with an offset that counts from the start of the component.
    pub(super) fn frames_at(&self, function: u32, offset: Option<usize>) -> Option<Vec<Arc<Frame>>> {
        let position = self.modules.iter().position(|(extent, _)| offset.is_some_and(|it| extent.contains(&it)))?;
        let (module, offset) = (self.module(position)?, offset? - self.modules[position].0.start);
        // The engine's own adapters have offsets too, which lie in no body of this index.
        let body = module.functions.get(function as usize)?.body.as_ref()?;
        body.contains(&offset).then(|| module.frames_at(function, Some(offset)))
    }
}
