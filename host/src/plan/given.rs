//! The generated variables of a scenario: their types, and the conditions on them.

use crate::abi::{TypeScope, ValueType};
use crate::diagnostic::{Diagnostic, Text};
use crate::expr::check::{Checker, SpecNames};
use crate::expr::syntax::is_identifier;
use crate::expr::tree::{Node, Slot};
use crate::spec;
use std::sync::Arc;

const DEFAULT_CASES: u64 = 100;

pub(crate) struct Given {
    pub variables: Vec<Generated>,
    pub conditions: Vec<Node>,
    pub cases: u64,
    /// As they were written, for printing a failed case.
    pub steps: Arc<Text>,
}

pub(crate) struct Generated {
    pub name: String,
    pub slot: Slot,
    pub ty: ValueType,
}

fn generated_type(types: &TypeScope, written: &Arc<Text>, earlier: &[Generated]) -> Result<ValueType, Diagnostic> {
    let seen: Vec<_> = earlier.iter().map(|variable| (variable.name.as_str(), &variable.ty)).collect();
    match types.parse_type(written, &seen)? {
        ty if ty.any(&mut |part| *part == ValueType::Ref) => {
            Err(Diagnostic::at(&written.place, "a `ref` cannot be generated: only the guest can make one"))
        }
        ty => Ok(ty),
    }
}

/// Leaves the variables in the checker's scope, for the scenario's steps.
pub(super) fn check(
    scenario: &spec::Scenario,
    names: &SpecNames,
    types: &TypeScope,
    checker: &mut Checker,
) -> Option<Given> {
    let mut variables = Vec::new();
    for (name, written) in &scenario.given {
        if !is_identifier(&name.value) || names.state.contains_key(&name.value) {
            checker
                .errors
                .push(Diagnostic::at(&name.place, format!("`{}` cannot be the name of a variable", name.value)));
        }
        let parsed = generated_type(types, written, &variables).map_err(|error| checker.errors.push(error)).ok();
        let slot =
            checker.declare_given(&name.value, parsed.as_ref().map_or(crate::expr::Type::Unknown, ValueType::ty));
        variables.extend(parsed.map(|ty| Generated { name: name.value.clone(), slot, ty }));
    }
    let conditions = scenario.conditions.iter().map(|condition| checker.clause(&condition.text)).collect();
    let (cases, steps) = (scenario.cases.unwrap_or(DEFAULT_CASES), scenario.steps.clone());
    (!scenario.given.is_empty()).then_some(Given { variables, conditions, cases, steps })
}

/// For a scenario of which nothing is generated but what `any()` gives.
pub(super) fn only_answers(scenario: &spec::Scenario) -> Given {
    Given { variables: Vec::new(), conditions: Vec::new(), cases: DEFAULT_CASES, steps: scenario.steps.clone() }
}
