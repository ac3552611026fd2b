//! Validates a component and reads its imports and exports.

use super::{Component, is_wasi};
use crate::abi::{ComponentFunction, Resource, Wit, qualified};
use crate::expr::IntType;
use crate::guest::embedded::EmbeddedSpecs;
use crate::guest::module::WOVEN_SECTION;
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;
use std::sync::Arc;
use wasmparser::component_types::{
    AliasableResourceId, ComponentAnyTypeId, ComponentDefinedType, ComponentDefinedTypeId, ComponentEntityType,
    ComponentValType, ResourceId,
};
use wasmparser::types::Types;
use wasmparser::{Parser, Payload, PrimitiveValType, Validator, WasmFeatures};

impl Component {
    pub(in crate::guest) fn read(name: &str, bytes: Vec<u8>) -> Result<Component> {
        let plain = crate::guest::FEATURES | WasmFeatures::COMPONENT_MODEL;
        let validate = |features| Validator::new_with_features(features).validate_all(&bytes);
        let (types, is_concurrent) = match validate(plain) {
            Ok(types) => (types, false),
            Err(_) => (validate(plain | WasmFeatures::CM_ASYNC).context("this is not a valid component")?, true),
        };
        let mut reader = TypeReader {
            types: &types,
            resources: HashMap::new(),
            defined: HashMap::new(),
            named: Vec::new(),
            is_import: true,
        };
        let (mut imports, mut exports, mut imported_resources) = (Vec::new(), Vec::new(), Vec::new());
        let mut exported_interfaces = Vec::new();
        let (mut specs, mut modules, mut depth) = (EmbeddedSpecs::default(), Vec::new(), 0);
        for payload in Parser::new(0).parse_all(&bytes) {
            let payload = payload?;
            specs.visit(&payload)?;
            match payload {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ModuleSection { unchecked_range, .. } => modules.push((unchecked_range, Default::default())),
                Payload::CustomSection(section) if section.name() == WOVEN_SECTION => {
                    bail!(
                        "it holds a woven module, whose counts cannot be read through a component; build it from the original"
                    )
                }
                Payload::MemorySection(memories) => {
                    for memory in memories {
                        ensure!(!memory?.shared, crate::guest::SHARED_MEMORY);
                    }
                }
                Payload::ComponentImportSection(section) if depth == 1 => {
                    for import in section {
                        let name = import?.name.name;
                        let item = types.component_item_for_import(name).context("an import has no type")?;
                        reader.is_import = true;
                        reader.item(&[], name, &item.ty, &mut imports, &mut imported_resources)?;
                    }
                }
                Payload::ComponentExportSection(section) if depth == 1 => {
                    for export in section {
                        let name = export?.name.name;
                        let item = types.component_item_for_export(name).context("an export has no type")?;
                        if matches!(item.ty, ComponentEntityType::Instance(_)) {
                            exported_interfaces.push(name.to_owned());
                        }
                        reader.is_import = false;
                        reader.item(&[], name, &item.ty, &mut exports, &mut Vec::new())?;
                    }
                }
                _ => {}
            }
        }
        let embedded_specs = specs.documents();
        let uses_wasi_3 = imports.iter().flat_map(|it| it.path.first()).any(|it| is_wasi(it) && it.contains("@0.3."));
        Ok(Component {
            name: name.to_owned(),
            digest: String::new(),
            bytes,
            exports,
            imports,
            imported_resources,
            embedded_specs,
            exported_interfaces,
            named_types: reader.named,
            is_concurrent: is_concurrent || uses_wasi_3,
            modules,
        })
    }
}

struct TypeReader<'a> {
    types: &'a Types,
    resources: HashMap<ResourceId, Arc<Resource>>,
    defined: HashMap<ComponentDefinedTypeId, Wit>,
    named: Vec<(String, Wit)>,
    /// Whether an import is being read.
    is_import: bool,
}

impl TypeReader<'_> {
    fn item(
        &mut self,
        path: &[String],
        name: &str,
        ty: &ComponentEntityType,
        functions: &mut Vec<Arc<ComponentFunction>>,
        new_resources: &mut Vec<Arc<Resource>>,
    ) -> Result<()> {
        let (types, interface) = (self.types, (!path.is_empty()).then(|| path.join("#")));
        let full_name = qualified(interface.as_deref(), name);
        match ty {
            ComponentEntityType::Instance(instance) => {
                let path = [path, &[name.to_owned()]].concat();
                for (name, item) in &types[*instance].exports {
                    self.item(&path, name, &item.ty, functions, new_resources)?;
                }
            }
            ComponentEntityType::Type { created: ComponentAnyTypeId::Resource(id), .. } => {
                self.resources.entry(id.resource()).or_insert_with(|| {
                    let resource = Arc::new(Resource { interface, name: name.to_owned(), is_imported: self.is_import });
                    new_resources.push(resource.clone());
                    resource
                });
                self.named.push((full_name, self.handle(id, true)?));
            }
            // One that cannot be read matters only if a function uses it.
            ComponentEntityType::Type { created: ComponentAnyTypeId::Defined(id), .. } => {
                let ty = self.value(&ComponentValType::Type(*id));
                self.named.extend(ty.map(|ty| (full_name, ty)));
            }
            ComponentEntityType::Func(function) => {
                let function = &types[*function];
                let parameters = function.params.iter().map(|(name, ty)| Ok((name.to_string(), self.value(ty)?)));
                let parameters = parameters.collect::<Result<_>>().with_context(|| format!("in `{name}`"))?;
                let result = self.optional(&function.result).with_context(|| format!("in `{name}`"))?;
                functions.push(Arc::new(ComponentFunction {
                    path: path.to_vec(),
                    name: name.to_owned(),
                    parameters,
                    result,
                    is_async: function.async_,
                    is_http: false,
                }));
            }
            _ => {}
        }
        Ok(())
    }

    fn optional(&mut self, ty: &Option<ComponentValType>) -> Result<Option<Wit>> {
        ty.as_ref().map(|ty| self.value(ty)).transpose()
    }

    fn value(&mut self, ty: &ComponentValType) -> Result<Wit> {
        match ty {
            ComponentValType::Primitive(ty) => primitive(*ty),
            ComponentValType::Type(id) => {
                if !self.defined.contains_key(id) {
                    let defined = self.defined_type(&self.types[*id])?;
                    self.defined.insert(*id, defined);
                }
                Ok(self.defined[id].clone())
            }
        }
    }

    fn handle(&self, id: &AliasableResourceId, is_owned: bool) -> Result<Wit> {
        Ok(Wit::Handle {
            resource: self.resources.get(&id.resource()).context("a resource has no name")?.clone(),
            is_owned,
        })
    }

    fn defined_type(&mut self, ty: &ComponentDefinedType) -> Result<Wit> {
        use ComponentDefinedType as Defined;
        Ok(match ty {
            Defined::Primitive(ty) => primitive(*ty)?,
            Defined::Record(record) => Wit::Record(
                record
                    .fields
                    .iter()
                    .map(|(name, ty)| Ok((name.as_str().into(), self.value(ty)?)))
                    .collect::<Result<_>>()?,
            ),
            Defined::Variant(variant) => Wit::Variant(
                variant
                    .cases
                    .iter()
                    .map(|(name, case)| Ok((name.as_str().into(), self.optional(&case.ty)?)))
                    .collect::<Result<_>>()?,
            ),
            Defined::List { element, .. } => Wit::List(Arc::new(self.value(element)?)),
            Defined::Tuple(tuple) => Wit::Tuple(tuple.types.iter().map(|ty| self.value(ty)).collect::<Result<_>>()?),
            Defined::Flags(names) => Wit::Flags(names.iter().map(|name| name.as_str().into()).collect()),
            Defined::Enum(names) => Wit::Enum(names.iter().map(|name| name.as_str().into()).collect()),
            Defined::Option { ty, .. } => Wit::Option(Arc::new(self.value(ty)?)),
            Defined::Result { ok, err, .. } => {
                Wit::Result([("ok".into(), self.optional(ok)?), ("err".into(), self.optional(err)?)].into())
            }
            Defined::Own(id) => self.handle(id, true)?,
            Defined::Borrow(id) => self.handle(id, false)?,
            Defined::Future { .. } => Wit::Opaque("future"),
            Defined::Stream { .. } => Wit::Opaque("stream"),
            _ => bail!("maps and lists of a fixed length are not supported"),
        })
    }
}

fn primitive(ty: PrimitiveValType) -> Result<Wit> {
    Ok(match ty {
        PrimitiveValType::Bool => Wit::Bool,
        PrimitiveValType::F32 => Wit::F32,
        PrimitiveValType::F64 => Wit::F64,
        PrimitiveValType::Char => Wit::Char,
        PrimitiveValType::String => Wit::String,
        other => {
            Wit::Int(IntType::named(&other.to_string()).with_context(|| format!("the type {other} is not supported"))?)
        }
    })
}
