//! Settles which calls reach which contracts.

use super::{Callee, Contract};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::expr::tree::{Assignee, Step};
use crate::guest::Guest;
use crate::guest::module::Module;
use crate::ids::{CalleeId, ContractId};
use crate::spec::Section;
use index_vec::IndexVec;
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(super) fn connect(
    guest: &Guest,
    callees: &mut IndexVec<CalleeId, Callee>,
    contracts: &mut IndexVec<ContractId, Contract>,
    watched: &[CalleeId],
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
        place_in_module(module, &callees.raw, &mut contracts.raw, errors);
    }
    let command = callees.iter().find(|callee| callee.is_command()).map(|callee| callee.function);
    let defined = |function| if let Guest::Module(module) = guest { module.behind_shim(function) } else { function };
    let watched: HashSet<_> = watched.iter().collect();
    let mut beneath: HashMap<u32, Vec<ContractId>> = HashMap::new();
    for (index, contract) in contracts.iter_mut_enumerated() {
        contract.ends_at_exit =
            contract.section != Section::Procedures && command.map(defined) == Some(defined(contract.function));
        match contract.callee {
            Some(callee) => {
                // `outer` names the parameters as the first contract does.
                contract.is_watched = watched.contains(&callee) && callees[callee].contracts.is_empty();
                callees[callee].contracts.push(index);
            }
            None => beneath.entry(contract.function).or_default().push(index),
        }
    }
    for callee in callees {
        // What only the host's calls reach is around the rest.
        callee.contracts.sort_by_key(|&index| contracts[index].covers_inner_calls);
        callee.contracts.extend(beneath.get(&callee.function).into_iter().flatten());
    }
}

/// A step that calls an entry of a table may reach a function that has a contract and no export.
pub(super) fn add_table_entries(
    guest: &Module,
    callees: &mut IndexVec<CalleeId, Callee>,
    contracts: &IndexVec<ContractId, Contract>,
) {
    let mut known: HashSet<_> = callees.iter().map(|callee| callee.function).collect();
    let mut entries = IndexMap::<u32, Callee>::new();
    for (index, contract) in contracts.iter_enumerated() {
        let Contract { function, label, layout, .. } = contract;
        if guest.referenced_functions().contains(function) && known.insert(*function) {
            let (name, layout) = (label.clone(), layout.clone());
            entries.insert(
                *function,
                Callee { elsewhere: None, name, function: *function, export: None, layout, contracts: Vec::new() },
            );
        }
        if let Some(entry) = entries.get_mut(function) {
            entry.contracts.push(index);
        }
    }
    callees.extend(entries.into_values());
}

/// Decides which exports' contracts the module's own calls can reach.
fn place_in_module(guest: &Module, callees: &[Callee], contracts: &mut [Contract], errors: &mut Diagnostics) {
    let mut names = HashMap::<u32, usize>::new();
    for callee in callees.iter().filter(|callee| callee.export.is_some()) {
        *names.entry(guest.behind_shim(callee.function)).or_default() += 1;
    }
    let mut claimants = IndexMap::<u32, Vec<&mut Contract>>::new();
    for contract in contracts.iter_mut().filter(|contract| contract.callee.is_some() && contract.covers_inner_calls) {
        claimants.entry(guest.behind_shim(contract.function)).or_default().push(contract);
    }
    for (defined, claimants) in claimants {
        let judge = match names[&defined] {
            1 => claimants[0].callee,
            _ if guest.is_used_inside(defined) => errors.keep(judge_of_inner_calls(&claimants)).flatten(),
            _ => None,
        };
        for contract in claimants {
            contract.covers_inner_calls = contract.callee == judge;
            // The guest's own calls go past a shim.
            if contract.covers_inner_calls && defined != contract.function && guest.is_used_inside(defined) {
                contract.function = defined;
            }
            errors.extend(state_warning(guest, contract));
        }
    }
}

/// The guest's own call of a function uses none of its names, so one name's contracts must stand for it.
fn judge_of_inner_calls(claimants: &[&mut Contract]) -> Result<Option<CalleeId>, Diagnostic> {
    let is_settled = claimants.iter().any(|contract| contract.claims_inner_calls);
    let candidates = claimants.iter().filter(|contract| contract.claims_inner_calls || !is_settled);
    let mut written = candidates.filter_map(|contract| Some((contract, contract.span.as_ref()?.place())));
    let Some((first, place)) = written.next() else { return Ok(claimants[0].callee) };
    // One pattern says the same under every name.
    let is_same_text = |other: &Place| Arc::ptr_eq(&other.source, &place.source) && other.range == place.range;
    match written.find(|(other, at)| other.callee != first.callee && !is_same_text(at)) {
        None => Ok(first.callee),
        Some((other, at)) => {
            let message = format!(
                "`{}` and `{}` are one function, which the guest calls too, and both have contracts",
                first.label, other.label
            );
            Err(Diagnostic::at(&at, message).help("write `calls = \"all\"` in just the one that judges those calls"))
        }
    }
}

fn state_warning(guest: &Module, contract: &Contract) -> Option<Diagnostic> {
    let updates = contract.checks.steps().flat_map(Step::targets).any(|target| matches!(target, Assignee::State(_)));
    if !updates || !contract.covers_inner_calls || !guest.is_used_inside(contract.function) {
        return None;
    }
    let message = format!("the guest also calls `{}` itself, so those calls update the state too", contract.label);
    Some(Diagnostic::at(contract.span.as_ref()?, message).help("`calls = \"boundary\"` leaves them out").warning())
}
