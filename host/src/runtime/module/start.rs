//! Makes an instance of a module, in the same way for the library and for the commands.

use super::{CompiledModule, Handles, ModuleInstance, guest_api, hooks, stub, threads};
use crate::expr::eval::Stop;
use crate::expr::{Value, nan};
use crate::ids::CalleeId;
use crate::runtime::{CallMode, InstanceContext, Judge};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use wasmparser::ExternalKind;
use wasmtime::{
    AsContextMut, Extern, Func, Global, GlobalType, ImportType, Instance, Result, StoreContextMut, Val, ValType,
};

impl ModuleInstance {
    /// Also gives its imports: a spec's stub or value first, then the guest SDK's interface, then what `provide` gives.
    pub(crate) fn link<T: 'static>(
        compiled: &Arc<CompiledModule>,
        context: InstanceContext,
        store: &mut StoreContextMut<T>,
        mode: &'static CallMode<T>,
        mut provide: impl FnMut(&mut StoreContextMut<T>, &ImportType) -> Result<Extern>,
    ) -> Result<(Arc<ModuleInstance>, Vec<Extern>)> {
        let plan = &compiled.plan;
        let checked = Arc::new(ModuleInstance {
            compiled: compiled.clone(),
            judge: Arc::new(Judge::new(plan.clone(), context)),
            handles: OnceLock::new(),
            spilled: Mutex::default(),
            references: Mutex::default(),
            js: Mutex::default(),
            is_open: plan.contracts.iter().map(|_| false.into()).collect(),
            open_calls: 0.into(),
            woven_counts: Mutex::default(),
            undo: Mutex::default(),
            watch: Mutex::default(),
        });
        let (mut imports, mut globals) = (Vec::new(), HashMap::new());
        for (import, own) in compiled.module.imports().zip(&plan.module().imports) {
            let stub = own.function.and_then(|function| compiled.stubs.get(&function));
            imports.push(match (import.ty().func().cloned(), stub) {
                (None, _)
                    if let Some(ty) = import.ty().global()
                        && let Some((name, value)) = plan.imported_globals.get_key_value(&own.dotted_name()) =>
                {
                    // Two imports of one name are one global.
                    let fresh = new_global(store, ty, value)?;
                    Extern::Global(*globals.entry(name).or_insert(fresh))
                }
                (None, _) => provide(store, &import)?,
                (Some(ty), Some(&contract)) => stub::function(&checked, store, mode, ty, contract).into(),
                (Some(ty), None) if let Some(name) = threads::name_if_it_spawns(plan, own) => {
                    threads::refusal(store, ty, name).into()
                }
                (Some(ty), None) => match guest_api::check_import(plan.module(), own).map_err(wasmtime::Error::msg)? {
                    Some(service) => guest_api::function(&checked, store, ty, service).into(),
                    None => provide(store, &import)?,
                },
            });
        }
        Ok((checked, imports))
    }

    /// Connects a new instance to its hooks. Gives what must run before anything else: the start function, and then a
    /// reactor's `_initialize`.
    pub(crate) fn attach<T: 'static>(
        self: &Arc<Self>,
        store: &mut StoreContextMut<T>,
        mode: &'static CallMode<T>,
        instance: Instance,
    ) -> Result<Vec<(Option<CalleeId>, Func)>> {
        let CompiledModule { plan, map, .. } = &*self.compiled;
        let tag = |export: &crate::guest::module::Export| {
            Some((export.name.as_str().into(), instance.get_tag(&mut *store, &export.name)?))
        };
        let tags = plan.module().exports_of(ExternalKind::Tag).filter_map(tag).collect();
        self.handles.get_or_init(|| Handles {
            instance,
            tags,
            probe_memory: instance.get_memory(&mut *store, &map.probe_memory()),
            shadow: instance.get_memory(&mut *store, &map.shadow_memory()),
            memory: instance.get_memory(&mut *store, &map.memory()),
            globals: plan.globals.iter().filter_map(|name| instance.get_global(&mut *store, name)).collect(),
            by_index: (0..map.global_count).map(|_| OnceLock::new()).collect(),
            callees: plan.callees.iter().map(|_| OnceLock::new()).collect(),
            callees_by_address: OnceLock::new(),
        });
        hooks::install(self, store, mode)?;
        self.machine(store.as_context_mut(), mode).select_mutant();
        self.machine(store.as_context_mut(), mode).begin_watching();
        self.machine(store.as_context_mut(), mode).prepare_js()?;
        let start = instance.get_func(&mut *store, &map.start()).map(|start| (None, start));
        let initializer = plan.initializer().map(|callee| (Some(callee), self.function(&mut *store, callee)));
        Ok(start.into_iter().chain(initializer).collect())
    }

    /// Calls what `attach` gave, in a store that is not async.
    pub(crate) fn start<T>(
        &self,
        store: &mut StoreContextMut<T>,
        functions: Vec<(Option<CalleeId>, Func)>,
    ) -> Result<(), Stop> {
        for (callee, function) in functions {
            let call = self.begin_call(store.as_context_mut(), callee)?;
            let outcome = function.call(&mut *store, &[], &mut []);
            self.machine(store.as_context_mut(), CallMode::SYNC).end_call(call, outcome)?;
        }
        Ok(())
    }
}

fn new_global<T>(store: &mut StoreContextMut<T>, ty: &GlobalType, value: &Value) -> Result<Global> {
    let value = match (ty.content(), value) {
        (ValType::I32, Value::Int(n)) => Val::I32(*n as i32),
        (ValType::I64, Value::Int(n)) => Val::I64(*n as i64),
        (ValType::F32, Value::Double(x)) => Val::F32(nan::narrow(*x).to_bits()),
        (ValType::F64, Value::Double(x)) => Val::F64(x.to_bits()),
        _ => unreachable!("the plan has fitted the value to the type"),
    };
    Global::new(store, ty.clone(), value)
}
