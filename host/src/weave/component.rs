//! Adds probes to the core modules of a component.
//!
//! The host cannot reach a memory inside a component, but it can look in place at a list that a function has returned.
//! So for each instance of a probed module, the component gains an export whose result is all of the probes' memory.
//! Everything is appended, so no index changes.

use super::additions::Additions;
use super::map::BodyOrigin;
use super::passes::{self, Pass, Probed};
use super::probes::{FunctionProbes, Probes, Probing};
use crate::guest::component::Component;
use crate::guest::module::Module;
use anyhow::{Context, Result, ensure};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, CodeSection, ComponentAliasSection, ComponentExportKind,
    ComponentExportSection, ComponentSectionId, ComponentTypeSection, ComponentValType, ExportKind, ExportSection,
    InstanceSection, MemorySection, ModuleArg, NestedComponentSection, PrimitiveValType, RawSection, SectionId,
};
use wasmparser::types::TypesRef;
use wasmparser::{ComponentInstance, Encoding, Instance, Parser, Payload, Validator, WasmFeatures};

const MEMORY_EXPORT: &str = "proviso:probes";

pub(crate) struct ProbedComponent {
    pub bytes: Vec<u8>,
    pub probes: Arc<Probes>,
    /// The names of the exports that give a memory of probes.
    pub views: Vec<String>,
    /// Of each of the guest's function bodies, in order.
    origins: Vec<BodyOrigin>,
}

/// A component that is being written, and that may be inside another.
#[derive(Default)]
struct Level {
    component: wasm_encoder::Component,
    /// By index, the position of each probed module among the guest's.
    modules: HashMap<u32, usize>,
    /// By index, the module behind each view of a nested component.
    components: HashMap<u32, Vec<usize>>,
    views: Vec<(View, usize)>,
}

enum View {
    OfCoreInstance(u32),
    /// An instance of a nested component, and the number of its view.
    Nested(u32, usize),
}

impl ProbedComponent {
    /// An offset in the probed component as one in the guest.
    pub(crate) fn original_offset(&self, offset: usize) -> Option<usize> {
        let earlier = &self.origins[..self.origins.partition_point(|origin| origin.woven_start <= offset)];
        Some(earlier.last()?.original_offset(offset))
    }
}

pub(crate) fn probe_component(guest: &Component, probing: Probing) -> Result<ProbedComponent> {
    let (starts, modules): (Vec<_>, Vec<_>) = guest.modules().unzip();
    let probes = Probes::new(&modules, probing);
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let (mut levels, mut is_in_module, mut edits) = (Vec::<Level>::new(), false, HashMap::new());
    // For each function body that is written, that of the guest which it stands for.
    let mut bodies = Vec::new();
    let mut outermost = Level::default();
    for payload in Parser::new(0).parse_all(&guest.bytes) {
        let payload = payload?;
        match (&payload, levels.last_mut().zip(validator.types(0))) {
            (Payload::Version { encoding: Encoding::Component, .. }, _) => levels.push(Level::default()),
            (Payload::CodeSectionEntry(body), _) => {
                let start = body.range().start;
                bodies.push(Some(edits.remove(&start).unwrap_or_else(|| BodyOrigin::unchanged(start))));
            }
            (Payload::End(_), _) if is_in_module => is_in_module = false,
            _ if is_in_module => {}
            (Payload::ModuleSection { unchecked_range, .. }, Some((level, types))) => {
                is_in_module = true;
                if let Ok(position) = starts.binary_search(&unchecked_range.start) {
                    let (bytes, origins) = probe_module(modules[position], &probes, &probes.modules[position])?;
                    for mut origin in origins {
                        origin.original_start += unchecked_range.start;
                        edits.insert(origin.original_start, origin);
                    }
                    level.add_module(&bytes);
                    level.modules.insert(types.module_count(), position);
                } else {
                    level.add_module(&guest.bytes[unchecked_range.clone()]);
                }
            }
            (Payload::ComponentSection { .. }, _) => {}
            (Payload::End(_), Some((level, types))) => {
                if level.export_views(types, &probes)? {
                    bodies.push(None);
                }
                let ended = levels.pop().context("a component ends twice")?;
                match levels.last_mut().zip(validator.types(1)) {
                    Some((outer, types)) => outer.add_component(types.component_count(), &ended),
                    None => outermost = ended,
                }
            }
            (_, Some((level, types))) => level.copy(&payload, types, &guest.bytes)?,
            _ => {}
        }
        validator.payload(&payload)?;
    }
    let viewed: HashSet<_> = outermost.views.iter().map(|(_, module)| module).collect();
    ensure!(
        viewed.len() == modules.len() || !probing.counts_blocks,
        "one of its core modules is not instantiated where it is defined, so what that runs cannot be counted"
    );
    let bytes = outermost.component.finish();
    let (origins, views) = (placed(bodies, &bytes)?, (0..outermost.views.len()).map(view_name).collect());
    Ok(ProbedComponent { bytes, probes: Arc::new(probes), views, origins })
}

fn placed(bodies: Vec<Option<BodyOrigin>>, bytes: &[u8]) -> Result<Vec<BodyOrigin>> {
    let (mut bodies, mut origins) = (bodies.into_iter(), Vec::new());
    for payload in Parser::new(0).parse_all(bytes) {
        if let Payload::CodeSectionEntry(body) = payload?
            && let Some(Some(mut origin)) = bodies.next()
        {
            origin.woven_start = body.range().start;
            origins.push(origin);
        }
    }
    Ok(origins)
}

fn view_name(number: usize) -> String {
    format!("proviso-probes-n{number}")
}

impl Level {
    fn add_module(&mut self, bytes: &[u8]) {
        self.component.section(&RawSection { id: ComponentSectionId::CoreModule.into(), data: bytes });
    }

    fn add_component(&mut self, index: u32, nested: &Level) {
        self.component.section(&NestedComponentSection(&nested.component));
        self.components.insert(index, nested.views.iter().map(|(_, module)| *module).collect());
    }

    /// `types` count what came before the section.
    fn copy(&mut self, payload: &Payload, types: TypesRef, bytes: &[u8]) -> Result<()> {
        match payload {
            Payload::InstanceSection(instances) => {
                for (index, instance) in (types.core_instance_count()..).zip(instances.clone()) {
                    if let Instance::Instantiate { module_index, .. } = instance? {
                        self.views.extend(self.modules.get(&module_index).map(|it| (View::OfCoreInstance(index), *it)));
                    }
                }
            }
            Payload::ComponentInstanceSection(instances) => {
                for (index, instance) in (types.component_instance_count()..).zip(instances.clone()) {
                    if let ComponentInstance::Instantiate { component_index, .. } = instance? {
                        let modules = self.components.get(&component_index).into_iter().flatten().enumerate();
                        self.views.extend(modules.map(|(number, module)| (View::Nested(index, number), *module)));
                    }
                }
            }
            _ => {}
        }
        if let Some((id, extent)) = payload.as_section() {
            self.component.section(&RawSection { id, data: &bytes[extent] });
        }
        Ok(())
    }

    /// Gives whether that took a module, which has one function.
    fn export_views(&mut self, types: TypesRef, probes: &Probes) -> Result<bool> {
        if self.views.is_empty() {
            return Ok(false);
        }
        let (list, length) = (probes.bytes() - 8, probes.used_bytes());
        self.add_module(&wat::parse_str(format!(
            r#"(module (import "probed" "{MEMORY_EXPORT}" (memory 1)) (func (export "view") (result i32)
                (i32.store offset=4 (i32.const {list}) (i32.const {length})) (i32.const {list})))"#
        ))?);
        let (mut new_types, list_type) = (ComponentTypeSection::new(), types.component_type_count());
        new_types.defined_type().list(PrimitiveValType::U8);
        new_types.function().params::<_, ComponentValType>([]).result(Some(ComponentValType::Type(list_type)));
        self.component.section(&new_types);
        let mut lifted = 0;
        for (number, (view, _)) in self.views.iter().enumerate() {
            let mut aliases = ComponentAliasSection::new();
            match *view {
                View::OfCoreInstance(instance) => {
                    let (viewer, probed) =
                        (types.core_instance_count() + lifted, ("probed", ModuleArg::Instance(instance)));
                    self.component.section(InstanceSection::new().instantiate(types.module_count(), [probed]));
                    aliases.alias(Alias::CoreInstanceExport { instance: viewer, kind: ExportKind::Func, name: "view" });
                    aliases.alias(Alias::CoreInstanceExport {
                        instance,
                        kind: ExportKind::Memory,
                        name: MEMORY_EXPORT,
                    });
                    let (function, memory) = (types.function_count() + lifted, types.memory_count() + lifted);
                    let mut lifts = CanonicalFunctionSection::new();
                    lifts.lift(function, list_type + 1, [CanonicalOption::Memory(memory)]);
                    self.component.section(&aliases).section(&lifts);
                    lifted += 1;
                }
                View::Nested(instance, inner) => {
                    let (kind, name) = (ComponentExportKind::Func, &view_name(inner));
                    self.component.section(aliases.alias(Alias::InstanceExport { instance, kind, name }));
                }
            }
            // An export takes an index too.
            let (name, function) = (view_name(number), types.component_function_count() + 2 * number as u32);
            self.component.section(ComponentExportSection::new().export(
                name.as_str(),
                ComponentExportKind::Func,
                function,
                None,
            ));
        }
        Ok(true)
    }
}

/// Also gives where each of its function bodies came from.
fn probe_module(guest: &Module, probes: &Probes, functions: &[FunctionProbes]) -> Result<(Vec<u8>, Vec<BodyOrigin>)> {
    let (mut memories, mut exports, mut unchanged) = (MemorySection::new(), ExportSection::new(), HashMap::new());
    for payload in Parser::new(0).parse_all(&guest.bytes) {
        match payload? {
            Payload::MemorySection(section) => RoundtripReencoder.parse_memory_section(&mut memories, section)?,
            Payload::ExportSection(section) => RoundtripReencoder.parse_export_section(&mut exports, section)?,
            other => unchanged.extend(other.as_section()),
        }
    }
    memories.memory(probes.memory_type());
    exports.export(MEMORY_EXPORT, ExportKind::Memory, guest.memory_count);
    let (mut code, mut origins, mut unused) = (CodeSection::new(), Vec::new(), Additions::new(false, 0, 0, 0));
    for function in guest.defined_functions() {
        let pass: Box<dyn Pass> = Box::new(Probed::new(probes, &functions[function as usize], guest.memory_count));
        let edited = passes::edit(guest, function, &mut unused, &mut [pass])?;
        let (body, start) = edited.to_function();
        code.function(&body);
        origins.push(BodyOrigin::of(guest, function, start, edited.shifts));
    }
    let mut module = wasm_encoder::Module::new();
    let copy = |module: &mut wasm_encoder::Module, ids: &[SectionId]| {
        for (id, extent) in ids.iter().filter_map(|&id| unchanged.get_key_value(&id.into())) {
            module.section(&RawSection { id: *id, data: &guest.bytes[extent.clone()] });
        }
    };
    copy(&mut module, &[SectionId::Type, SectionId::Import, SectionId::Function, SectionId::Table]);
    copy(module.section(&memories), &[SectionId::Tag, SectionId::Global]);
    copy(module.section(&exports), &[SectionId::Start, SectionId::Element, SectionId::DataCount]);
    copy(module.section(&code), &[SectionId::Data]);
    Ok((module.finish(), origins))
}
