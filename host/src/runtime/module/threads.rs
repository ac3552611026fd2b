//! A module with a shared memory runs on one thread, so that nothing changes between a check and its use.

use crate::guest::module::Import;
use crate::plan::Plan;
use crate::runtime::fault::NeedsThread;
use wasmtime::{Error, Func, FuncType, StoreContextMut, Trap};

/// The imports by which wasi-threads and emscripten start a thread.
const SPAWNERS: [&str; 5] =
    ["thread-spawn", "thread_spawn", "pthread_create", "__pthread_create_js", "_emscripten_create_wasm_worker"];

/// A minified import is known by the alias that a spec gives it.
pub(super) fn name_if_it_spawns(plan: &Plan, import: &Import) -> Option<String> {
    if !plan.module().has_shared_memory() {
        return None;
    }
    let contracts = plan.contracts.iter().filter(|contract| Some(contract.function) == import.function);
    let aliases = contracts.filter_map(|contract| contract.label.strip_prefix("import ").map(str::to_owned));
    let spawns = |name: &String| name.rsplit('.').next().is_some_and(|last| SPAWNERS.contains(&last));
    aliases.chain([import.dotted_name()]).find(spawns)
}

pub(super) fn refusal<T>(store: &mut StoreContextMut<T>, ty: FuncType, name: String) -> Func {
    Func::new(store, ty, move |_, _, _| Err(NeedsThread(format!("called `{name}` to start a thread")).into()))
}

/// The rewriter leaves only a wait that would never end, and that traps because the memory is no longer shared.
pub(super) fn explain_wait(error: Error) -> Error {
    if error.downcast_ref() != Some(&Trap::AtomicWaitNonSharedMemory) {
        return error;
    }
    NeedsThread("would wait for ever in `memory.atomic.wait`".to_owned()).into()
}
