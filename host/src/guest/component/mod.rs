//! What a component's bytes say about it: its functions, with their types, and its resources.

mod forwarder;
mod read;

pub(crate) use forwarder::{FORWARDED_EXPORT, forwarder, forwarding_obstacle};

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
    /// Where each core module lies. One is read only if a backtrace passes through it.
    modules: Vec<(Range<usize>, OnceLock<Option<Module>>)>,
}

impl Component {
    /// The exports have the first indices, and the imports follow.
    pub(crate) fn function(&self, index: u32) -> &Arc<ComponentFunction> {
        self.exports.get(index as usize).unwrap_or_else(|| &self.imports[index as usize - self.exports.len()])
    }

    /// As `Module::describe_frames`, with offsets that count from the start of the component.
    pub(super) fn describe_frames(&self, frames: &[(u32, Option<usize>)]) -> Vec<String> {
        let module_of = |&(function, offset): &(u32, Option<usize>)| {
            let (extent, module) =
                self.modules.iter().find(|(extent, _)| offset.is_some_and(|offset| extent.contains(&offset)))?;
            let module =
                module.get_or_init(|| Module::read(&self.name, self.bytes[extent.clone()].to_vec()).ok()).as_ref()?;
            // The engine's own adapters have offsets too, which lie in no body of this index.
            let offset = offset? - extent.start;
            module
                .functions
                .get(function as usize)?
                .body
                .as_ref()?
                .contains(&offset)
                .then_some((module, (function, Some(offset))))
        };
        let located: Vec<_> = frames.iter().filter_map(module_of).collect();
        let runs = located.chunk_by(|a, b| std::ptr::eq(a.0, b.0));
        runs.flat_map(|run| run[0].0.describe_frames(&run.iter().map(|(_, frame)| *frame).collect::<Vec<_>>()))
            .collect()
    }
}
