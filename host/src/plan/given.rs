//! The generated variables of a scenario: their types, and the conditions on them.

use crate::abi::{ValueType, Wit, value_type};
use crate::diagnostic::{Diagnostic, Text};
use crate::expr::IntType;
use crate::expr::check::{Checker, SpecNames};
use crate::expr::syntax::{Parser, is_identifier};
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
    pub ty: Wit,
    /// Set if its type is one of a signature.
    pub core: Option<ValueType>,
}

/// The type of a component that has the same values.
pub(crate) fn shape_of(ty: ValueType, address_bits: u32) -> Wit {
    match ty {
        ValueType::Int(int) | ValueType::Low(int) => Wit::Int(int),
        ValueType::Undeclared { bits } => Wit::Int(IntType { signed: true, bits }),
        ValueType::Pointer => Wit::Int(IntType { signed: false, bits: address_bits }),
        ValueType::F32 => Wit::F32,
        ValueType::F64 => Wit::F64,
        ValueType::Bool => Wit::Bool,
        ValueType::Char => Wit::Char,
        ValueType::Bytes | ValueType::V128 => Wit::List(Arc::new(Wit::BYTE)),
        ValueType::String | ValueType::CString => Wit::String,
        ValueType::Ref => Wit::Opaque("ref"),
    }
}

fn generated_type(parser: &mut Parser) -> Result<(Wit, Option<ValueType>), Diagnostic> {
    let span = parser.next_span();
    if parser.eat("list") {
        parser.expect("<")?;
        let (item, core) = parser.nested(generated_type)?;
        if matches!(core, Some(ValueType::CString | ValueType::V128)) {
            return Err(Diagnostic::at(&span, "a list of these cannot be generated: use `string` or `bytes`"));
        }
        return parser.close_angle().map(|()| (Wit::List(Arc::new(item)), None));
    }
    let ty = match () {
        _ if parser.eat("int") => ValueType::Int(IntType { signed: true, bits: 64 }),
        _ if parser.eat("double") => ValueType::F64,
        _ => value_type(parser)?.0,
    };
    if ty == ValueType::Ref {
        return Err(Diagnostic::at(&span, "a `ref` cannot be generated: only the guest can make one"));
    }
    Ok((shape_of(ty, 32), Some(ty)))
}

/// Leaves the variables in the checker's scope, for the scenario's steps.
pub(super) fn check(scenario: &spec::Scenario, names: &SpecNames, checker: &mut Checker) -> Option<Given> {
    let mut variables = Vec::new();
    for (name, written) in &scenario.given {
        if !is_identifier(&name.value) || names.state.contains_key(&name.value) {
            checker
                .errors
                .push(Diagnostic::at(&name.place, format!("`{}` cannot be the name of a variable", name.value)));
        }
        let mut parser = Parser::new(written);
        let parsed = generated_type(&mut parser).and_then(|ty| parser.expect_end("the end of the type").map(|()| ty));
        let parsed = parsed.map_err(|error| checker.errors.push(error)).ok();
        let ty = parsed.as_ref().map_or(crate::expr::Type::Unknown, |(ty, _)| ty.ty());
        let slot = checker.declare_given(&name.value, ty);
        variables.extend(parsed.map(|(ty, core)| Generated { name: name.value.clone(), slot, ty, core }));
    }
    let conditions = scenario.conditions.iter().map(|condition| checker.clause(&condition.text)).collect();
    let (cases, steps) = (scenario.cases.unwrap_or(DEFAULT_CASES), scenario.steps.clone());
    (!scenario.given.is_empty()).then_some(Given { variables, conditions, cases, steps })
}
