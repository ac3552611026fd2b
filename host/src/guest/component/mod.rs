//! What a component's bytes say about it: its functions, with their types, and its resources.

mod forwarder;
mod read;
mod wit;

pub(crate) use forwarder::{FORWARDED_EXPORT, forwarder, forwarding_obstacle};
pub(crate) use wit::{Resource, Wit};

use super::module::Module;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A valid component.
pub(crate) struct Component {
    pub name: String,
    /// Of its file.
    pub digest: String,
    pub bytes: Vec<u8>,
    pub exports: Vec<Arc<Function>>,
    pub imports: Vec<Arc<Function>>,
    /// The resources that the host must define.
    pub imported_resources: Vec<Arc<Resource>>,
    pub embedded_specs: Vec<String>,
    /// Whether it can run only in an engine that supports concurrency.
    pub is_concurrent: bool,
    /// Where each core module lies. One is read only if a backtrace passes through it.
    modules: Vec<(Range<usize>, OnceLock<Option<Module>>)>,
}

pub(crate) struct Function {
    /// The instances that hold it, outermost first. Usually that is one interface.
    pub path: Vec<String>,
    pub name: String,
    pub parameters: Vec<(String, Wit)>,
    pub result: Option<Wit>,
    pub is_async: bool,
}

fn qualified(interface: Option<&str>, name: &str) -> String {
    interface.map_or(name.to_owned(), |interface| format!("{interface}#{name}"))
}

impl Function {
    pub(crate) fn interface(&self) -> Option<String> {
        Some(self.path.join("#")).filter(|interface| !interface.is_empty())
    }

    pub(crate) fn full_name(&self) -> String {
        qualified(self.interface().as_deref(), &self.name)
    }

    /// The names that may stand for it, shortest first. The last is its full name.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let unversioned: Vec<_> =
            self.path.iter().map(|instance| instance.split('@').next().unwrap_or_default()).collect();
        let interfaces = [None, Some(unversioned.join("#")), self.interface()];
        let mut spellings = interfaces
            .map(|interface| qualified(interface.as_deref().filter(|name| !name.is_empty()), &self.name))
            .to_vec();
        spellings.dedup();
        spellings
    }

    /// Whether it is `run` of a WASI command.
    pub(crate) fn is_command(&self) -> bool {
        matches!(&self.path[..], [interface] if interface.starts_with("wasi:cli/run@"))
            && self.name == "run"
            && self.parameters.is_empty()
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Wit> {
        self.parameters.iter().map(|(_, ty)| ty).chain(&self.result)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        write!(f, "({})", parameters.join(", "))?;
        self.result.iter().try_for_each(|result| write!(f, " -> {result}"))
    }
}

impl Component {
    /// The exports have the first indices, and the imports follow.
    pub(crate) fn function(&self, index: u32) -> &Arc<Function> {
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
