//! What a component's bytes say about it: its functions, with their types, and its resources.

mod forwarder;
mod read;

pub(crate) use forwarder::{FORWARDED_EXPORT, forwarder, forwarding_obstacle};

use super::frame::Frame;
use super::module::Module;
use crate::abi::{ComponentFunction, Resource};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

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
