//! Imports that a spec answers with steps.

use super::lift::Lifter;
use super::lower::{Lowerer, write_parts};
use super::slots::Subject;
use super::{ModuleInstance, ModuleMachine};
use crate::abi::{ValueType, check_value};
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use crate::expr::eval::{Argument, Machine, Stop, memory};
use crate::expr::tree::{Assignee, Step};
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
    /// A stub that assigns to a `js` parameter changes the object that the guest holds.
    fn change_objects(
        &mut self,
        contract: &Contract,
        stub: &Stub,
        arguments: &[Val],
        slots: &[Value],
    ) -> Result<(), Stop> {
        let signature = contract.layout.signature();
        let mut at = usize::from(signature.has_return_area);
        for (slot, ty) in signature.parameter_types().enumerate() {
            let is_it = |target: Assignee| matches!(target, Assignee::Variable(own) if own == slot);
            if matches!(ty, ValueType::Js { .. }) && stub.steps.iter().flat_map(Step::targets).any(is_it) {
                self.change_js(&arguments[at], &slots[slot], &stub.span)?;
            }
            at += ty.width();
        }
        Ok(())
    }

    fn answer(&mut self, contract: &Contract, stub: &Stub, ty: &FuncType, arguments: &[Val]) -> Result<Vec<Val>, Stop> {
        let signature = contract.layout.signature();
        let core = self.core_values(&signature.flat_parameters(), arguments);
        let (mut slots, mut lifter) = (vec![Value::Nothing; contract.slots], Lifter::new(self));
        // The wrapper around the import has judged these already.
        lifter.arguments(Subject::of(contract), &core, &[], &mut slots)?;
        let taken = lifter.resources;
        self.note_arguments(contract.function, &slots[..signature.parameters.len()]);
        let returned = match self.checked.judge.run_stub(self, contract, &mut slots)? {
            Value::List(parts) if signature.results.len() > 1 => parts.to_vec(),
            only => vec![only],
        };
        self.change_objects(contract, stub, arguments, &slots)?;
        taken
            .into_iter()
            .try_for_each(|resource| self.release(resource, "while freeing what the stub took", &stub.span))?;

        let address_bytes = self.checked.judge.plan.address_bytes();
        let (mut lowerer, mut area) = (Lowerer::new(self, &stub.span), Vec::new());
        area.resize(if signature.has_return_area { signature.return_area(address_bytes).0 } else { 0 }, 0);
        if let Some(ty) = signature.returned_struct() {
            if let Err(unfit) = check_value(lowerer.machine, ty, &returned[0], &slots) {
                return Err(misfit(stub, &unfit.explain("ret", ty)?));
            }
            lowerer.store(ty, &returned[0], &mut area)?;
        } else {
            for (position, (ty, value)) in signature.results.iter().zip(returned).enumerate() {
                lowerer.add(position, "ret", ty, &Argument::Value(value), &slots)?;
            }
            if signature.has_return_area {
                write_parts(&signature.flat_results(), &lowerer.core, address_bytes, &mut area);
            }
        }
        // The wrapper reports a result that its core value can carry, as a violation.
        let is_narrow = |ty: &ValueType, value: &Value| {
            ty.is_scalar() && !ty.takes_any_bits() && matches!(value, Value::Int(n) if i32::try_from(*n).is_ok())
        };
        if let Some((.., why)) = lowerer.unfit.iter().find(|(at, value, _)| !is_narrow(&signature.results[*at], value))
        {
            return Err(misfit(stub, why));
        }
        let values = lowerer.vals(&Vec::from_iter(ty.results()))?;
        if signature.has_return_area {
            memory::write(self.memory(), core[0].bits().into(), &area).map_err(|refusal| refusal.at(&stub.span))?;
        }
        Ok(values)
    }
}

fn misfit(stub: &Stub, why: &str) -> Stop {
    Stop::failed(Diagnostic::at(&stub.span, format!("this stub's result does not fit: {why}")))
}
