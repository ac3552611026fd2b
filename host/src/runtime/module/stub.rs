//! Imports that a spec answers with steps.

use super::values::Lifter;
use super::{ModuleInstance, ModuleMachine};
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use crate::expr::eval::{Argument, Machine, Stop};
use crate::ids::ContractId;
use crate::plan::{Contract, Stub};
use crate::runtime::CallMode;
use std::sync::Arc;
use wasmtime::{AsContextMut, Func, FuncType, StoreContextMut, Val};

pub(super) fn function<T: 'static>(
    checked: &Arc<ModuleInstance>,
    store: &mut StoreContextMut<T>,
    mode: &'static CallMode<T>,
    ty: FuncType,
    contract: ContractId,
) -> Func {
    let checked = checked.clone();
    Func::new(store, ty.clone(), move |mut caller, arguments, results| {
        let contract = &checked.judge.plan.contracts[contract];
        let stub = contract.stub.as_ref().expect("only a contract with a stub is linked");
        results.clone_from_slice(
            &checked
                .machine(caller.as_context_mut(), mode)
                .answer(contract, stub, &ty, arguments)
                .map_err(|stop| checked.judge.stub_error(contract, stop))?,
        );
        Ok(())
    })
}

impl<T> ModuleMachine<'_, T> {
    fn answer(&mut self, contract: &Contract, stub: &Stub, ty: &FuncType, arguments: &[Val]) -> Result<Vec<Val>, Stop> {
        let mut slots = vec![Value::Nothing; contract.slots];
        // The wrapper around the import has judged these already.
        Lifter::new(self.memory(), contract.span.as_ref()).parameters(
            &contract.layout,
            &mut arguments.iter(),
            &mut slots,
        )?;
        let types = &contract.layout.signature().results;
        let returned: Vec<_> = match self.checked.judge.run_stub(self, contract, &mut slots)? {
            Value::List(parts) if types.len() > 1 => parts.iter().cloned().map(Argument::Value).collect(),
            only => vec![Argument::Value(only)],
        };
        let lowered = self.lower_all(types.iter().copied(), &returned, ty.results(), &stub.span)?;
        let is_narrow = |position: usize, value: &Value| {
            // The wrapper reports a result that its core value can carry, as a violation.
            !types[position].takes_any_bits() && matches!(value, Value::Int(n) if i32::try_from(*n).is_ok())
        };
        match lowered.unfit.iter().find(|(position, value, _)| !is_narrow(*position, value)) {
            Some((_, _, why)) => {
                Err(Stop::failed(Diagnostic::at(&stub.span, format!("this stub's result does not fit: {why}"))))
            }
            None => Ok(lowered.values),
        }
    }
}
