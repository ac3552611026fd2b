//! Which of a core module's handles are live.

use super::{ActiveCall, Judge, lock};
use crate::abi::Unfit;
use crate::expr::{Handle, Value};
use crate::limits::{HANDLES, Limit, LimitReached};
use std::collections::HashMap;
use std::sync::Arc;

/// By kind and address.
pub(super) type LiveHandles = HashMap<(Arc<str>, u64), Arc<Handle>>;

impl Judge {
    /// The live handle at an address. If it `is_given` out, it becomes live.
    pub(crate) fn handle(&self, kind: &Arc<str>, address: u64, is_given: bool) -> Result<Value, Unfit> {
        let (mut live, key) = (lock(&self.handles), (kind.clone(), address));
        if let Some(handle) = live.get(&key) {
            return Ok(Value::Handle(handle.clone()));
        }
        if address == 0 {
            return Err(Unfit::new(format!("it is null; if it may be, its type is `option<handle<{kind}>>`")));
        }
        if !is_given {
            return Err(Unfit::new(format!(
                "{address} is not a live handle<{kind}>: no call gave it, or one has taken it as `owned`"
            )));
        }
        if live.len() == HANDLES {
            return Err(Unfit::Stopped(
                LimitReached(Limit::Handles, format!("more than {HANDLES} handles are live")).into(),
            ));
        }
        let handle = Handle::new(kind.clone(), address);
        // What a pure call makes is undone.
        if !self.is_muted() {
            live.insert(key, handle.clone());
        }
        Ok(Value::Handle(handle))
    }

    /// Ends the handles that a call has taken as `owned`. They last until its body has, which may pass them on.
    pub(crate) fn end_handles(&self, call: &ActiveCall) {
        let parameters = self.plan.contracts[call.contract].layout.written().into_iter().flat_map(|it| &it.parameters);
        for (_, value) in parameters.zip(&call.slots).filter(|(parameter, _)| parameter.is_given_away()) {
            value.any(&mut |part| {
                if let Value::Handle(handle) = part
                    && handle.end()
                {
                    lock(&self.handles).remove(&(handle.kind.clone(), handle.address));
                }
                false
            });
        }
    }
}
