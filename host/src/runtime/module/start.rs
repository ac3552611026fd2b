//! Makes an instance of a module, in the same way for the library and for the commands.

use super::{CompiledModule, Handles, ModuleInstance, guest_api, hooks, stub};
use crate::expr::eval::Stop;
use crate::ids::CalleeId;
use crate::runtime::{CallMode, InstanceContext, Judge};
use std::sync::{Arc, Mutex, OnceLock};
use wasmparser::ExternalKind;
use wasmtime::{AsContextMut, Extern, Func, ImportType, Instance, Result, StoreContextMut};

impl ModuleInstance {
    /// Also gives its imports: a stub first, then the guest SDK's interface, then what `provide` gives.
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
        });
        let mut imports = Vec::new();
        for (import, own) in compiled.module.imports().zip(&plan.module().imports) {
            let stub = own.function.and_then(|function| compiled.stubs.get(&function));
            imports.push(match (import.ty().func().cloned(), stub) {
                (None, _) => provide(store, &import)?,
                (Some(ty), Some(&contract)) => stub::function(&checked, store, mode, ty, contract).into(),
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
            memory: instance.get_memory(&mut *store, &map.memory()),
            globals: plan.globals.iter().filter_map(|name| instance.get_global(&mut *store, name)).collect(),
            by_index: (0..map.global_count).map(|_| OnceLock::new()).collect(),
            callees: plan.callees.iter().map(|_| OnceLock::new()).collect(),
        });
        hooks::install(self, store, mode)?;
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
