//! Settles which calls reach which contracts.

use super::{Callee, Contract};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::expr::tree::{Step, Target};
use crate::guest::Guest;
use crate::guest::module::Module;
use crate::spec::Section;
use std::collections::{HashMap, HashSet};

pub(super) fn connect(
    guest: &Guest,
    callees: &mut [Callee],
    contracts: &mut Vec<Contract>,
    watched: &[usize],
    errors: &mut Diagnostics,
) {
    // `outer` needs a record of the running call, which only a wrapper keeps.
    let mut is_wrapped: HashSet<_> = contracts.iter().filter_map(|contract| contract.callee).collect();
    for &index in watched.iter().filter(|&&index| is_wrapped.insert(index)) {
        let Callee { name, function, layout, .. } = &callees[index];
        contracts.push(Contract {
            callee: Some(index),
            ..Contract::blank(name.clone(), Section::Functions, *function, layout.clone())
        });
    }
    if let Guest::Module(module) = guest {
        place_in_module(module, callees, contracts, errors);
        errors.extend(contracts.iter().filter_map(|contract| exit_warning(guest, callees, contract)));
    }
    let watched: HashSet<_> = watched.iter().collect();
    let mut beneath: HashMap<u32, Vec<usize>> = HashMap::new();
    for (index, contract) in contracts.iter_mut().enumerate() {
        contract.is_watched = contract.callee.is_some_and(|callee| watched.contains(&callee));
        match contract.callee {
            Some(callee) => callees[callee].contracts.push(index),
            None => beneath.entry(contract.function).or_default().push(index),
        }
    }
    for callee in callees {
        callee.contracts.extend(beneath.get(&callee.function).into_iter().flatten());
    }
}

/// Decides which exports' contracts the module's own calls can reach.
fn place_in_module(guest: &Module, callees: &[Callee], contracts: &mut [Contract], errors: &mut Diagnostics) {
    let mut export_names: HashMap<u32, Vec<&str>> = HashMap::new();
    for callee in callees.iter() {
        export_names.entry(guest.behind_shim(callee.function)).or_default().extend(callee.export.as_deref());
    }
    for contract in contracts.iter_mut().filter(|contract| contract.callee.is_some() && contract.covers_inner_calls) {
        let defined = guest.behind_shim(contract.function);
        let names = &export_names[&defined];
        contract.covers_inner_calls = names.len() == 1;
        // The guest's own calls go past a shim.
        if contract.covers_inner_calls && defined != contract.function && guest.is_used_inside(defined) {
            contract.function = defined;
        }
        if let Some(span) = &contract.span {
            errors.extend(inner_call_warning(guest, contract, names, &span.place()));
        }
    }
}

fn inner_call_warning(guest: &Module, contract: &Contract, export_names: &[&str], place: &Place) -> Option<Diagnostic> {
    let warning = if export_names.len() > 1 {
        let names = export_names.join("` and `");
        Diagnostic::at(
            place,
            format!("`{names}` are one function, so the guest's own calls of it are checked by neither contract"),
        )
        .help("`calls = \"boundary\"` accepts that; a contract under `[internal]` checks them")
    } else if updates_state(&contract.before) | updates_state(&contract.after)
        && guest.is_used_inside(contract.function)
    {
        Diagnostic::at(
            place,
            format!("the guest also calls `{}` itself, so those calls update the state too", contract.label),
        )
        .help("`calls = \"boundary\"` leaves them out")
    } else {
        return None;
    };
    Some(warning.warning())
}

fn exit_warning(guest: &Guest, callees: &[Callee], contract: &Contract) -> Option<Diagnostic> {
    let place = contract.span.as_ref().filter(|_| contract.callee.is_some_and(|it| callees[it].is_command()))?.place();
    let follows_body = !contract.postconditions.is_empty() || !contract.after.is_empty();
    (follows_body && guest.imports_any(&["proc_exit"])).then(|| {
        Diagnostic::at(&place, "when the command ends with `proc_exit`, its postconditions and `after` do not run")
            .help("an `invariant` is checked then too")
            .warning()
    })
}

fn updates_state(steps: &[Step]) -> bool {
    steps.iter().flat_map(Step::targets).any(|target| matches!(target, Target::State(_)))
}
