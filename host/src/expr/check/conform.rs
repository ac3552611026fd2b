//! Fits values to the types of a component. A literal has no type of a record or a variant by itself:
//! it is a map, a list or a string until it meets one, and then its fields and cases are checked.

use super::{Checker, constant, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::builtin::Builtin;
use crate::expr::syntax::Name;
use crate::expr::tree::{Node, Op};
use crate::expr::{Type, Value, message};
use std::sync::Arc;

type Conformed = Result<Node, Diagnostic>;

/// An option as its value, which `null` lacks; an enum as a string; a char as an int.
pub(super) fn plain(mut operand: Node) -> Node {
    match operand.ty.clone() {
        Type::Option(inner) => {
            let span = operand.span.clone();
            return plain(node(Op::Unwrap, vec![operand], (*inner).clone(), &span));
        }
        Type::Enum(_) => operand.ty = Type::String,
        Type::Char => operand.ty = Type::Int,
        _ => {}
    }
    operand
}

/// The items of a list literal, or the keys and values of a map literal in turn.
fn literal_parts(literal: &Node) -> Option<(bool, Vec<Node>)> {
    match &literal.op {
        Op::List => Some((false, literal.operands.clone())),
        Op::Map => Some((true, literal.operands.clone())),
        // A list of constants keeps its items, though it needs them only for this.
        Op::Constant(Value::List(_)) => Some((false, literal.operands.clone())),
        _ => None,
    }
}

/// Whether it is a literal that a component's type could give a meaning to, or chooses among such.
fn is_literal(operand: &Node) -> bool {
    let is_branch = |branch: &Node| is_literal(branch) || branch.ty == Type::Null;
    match operand.op {
        Op::Conditional => operand.operands[1..].iter().all(is_branch),
        _ => text_of(operand).is_some() || literal_parts(operand).is_some(),
    }
}

fn text_of(literal: &Node) -> Option<&Arc<str>> {
    match &literal.op {
        Op::Constant(Value::String(text)) => Some(text),
        _ => None,
    }
}

/// The member of this name. `_` stands for `-`, as it does in an identifier.
pub(super) fn member_named<'m, T>(
    members: &'m [(Arc<str>, T)],
    name: &str,
    what: &str,
    span: &Span,
) -> Result<&'m (Arc<str>, T), Diagnostic> {
    let found = members.iter().find(|(known, _)| super::spells(name, known));
    found.ok_or_else(|| {
        Diagnostic::at(span, format!("there is no {what} `{name}`"))
            .suggest(name, members.iter().map(|(known, _)| known))
    })
}

fn string(text: &Arc<str>, ty: &Type, span: &Span) -> Node {
    constant(Value::String(text.clone()), ty.clone(), span)
}

/// `given` as a value of the type `wanted`. What only its value can settle is checked when it is passed.
pub(super) fn conform(given: Node, wanted: &Type, role: &str) -> Conformed {
    let span = &given.span.clone();
    let retyped = |given: Node| Ok(Node { ty: wanted.clone(), ..given });
    match (wanted, text_of(&given), literal_parts(&given)) {
        (Type::Unknown | Type::Any, ..) => Ok(given),
        _ if wanted.is_of_component() && matches!(given.op, Op::Conditional) => {
            let mut operands = given.operands;
            for branch in &mut operands[1..] {
                *branch = conform(branch.clone(), wanted, role)?;
            }
            Ok(node(Op::Conditional, operands, wanted.clone(), span))
        }
        (Type::Option(_), ..) if given.ty == Type::Null => retyped(given),
        (Type::Option(inner), ..) if !matches!(given.ty, Type::Option(_)) => retyped(conform(given, inner, role)?),
        (Type::Char, Some(text), _) if text.chars().count() == 1 => {
            Ok(constant(Value::Int(text.chars().map(|c| i128::from(u32::from(c))).sum()), Type::Char, span))
        }
        (Type::Enum(cases), Some(text), _) => {
            let cases: Vec<_> = cases.iter().map(|case| (case.clone(), ())).collect();
            Ok(string(&member_named(&cases, text, "case", span)?.0, wanted, span))
        }
        (Type::Variant(cases), Some(text), _) => match member_named(cases, text, "case", span)? {
            (case, None) => Ok(string(case, wanted, span)),
            (case, Some(_)) => Err(Diagnostic::at(span, format!("the case `{case}` has a payload")).help(format!(
                "build it as {{'{case}': ...}}, and test for it with `has(v.{})`",
                case.replace('-', "_")
            ))),
        },
        (Type::Variant(cases), _, Some((true, parts))) => case_literal(cases, &parts, wanted, span),
        (Type::Record(fields), _, Some((true, parts))) => record_literal(fields, parts, wanted, span),
        (Type::List(item), _, Some((false, items))) => {
            let items = items.into_iter().map(|part| conform(part, item, "an item")).collect::<Result<_, _>>()?;
            Ok(super::operator::list(items, wanted.clone(), span))
        }
        (Type::Tuple(types), _, Some((false, items))) if types.len() == items.len() => {
            let items = items
                .into_iter()
                .zip(types.iter())
                .map(|(part, ty)| conform(part, ty, "an item"))
                .collect::<Result<_, _>>()?;
            Ok(super::operator::list(items, wanted.clone(), span))
        }
        (Type::Map(_, item), _, Some((true, mut parts))) if **item == Type::Double || item.is_of_component() => {
            for value in parts.iter_mut().skip(1).step_by(2) {
                *value = conform(value.clone(), item, "a value")?;
            }
            Ok(node(Op::Map, parts, wanted.clone(), span))
        }
        (Type::Bytes, _, Some((false, _))) if given.ty.fits(&Type::list(Type::Int)) => {
            Ok(node(Op::Builtin(Builtin::Bytes), vec![given], Type::Bytes, span))
        }
        (Type::Double, ..) if let Op::Constant(Value::Int(n)) = given.op => {
            Ok(constant(Value::Double(n as f64), Type::Double, span))
        }
        _ if given.ty.fits(wanted) => Ok(given),
        _ if !matches!(wanted, Type::Option(_))
            && let Type::Option(inner) = given.ty.clone() =>
        {
            conform(node(Op::Unwrap, vec![given], (*inner).clone(), span), wanted, role)
        }
        _ if wanted.admits(&given.ty) => retyped(given),
        _ => Err(Diagnostic::at(span, format!("{role} must be {wanted}, but this is {}", given.ty))),
    }
}

fn key_text(key: &Node) -> Result<&Arc<str>, Diagnostic> {
    text_of(key).ok_or_else(|| Diagnostic::at(&key.span, "the name of a field or case must be a string literal"))
}

fn case_literal(cases: &[(Arc<str>, Option<Type>)], parts: &[Node], ty: &Type, span: &Span) -> Conformed {
    let [key, payload] = parts else {
        return Err(Diagnostic::at(span, "a variant has exactly one case, as in {'case': payload}"));
    };
    match member_named(cases, key_text(key)?, "case", &key.span)? {
        (case, Some(wanted)) => {
            let payload = conform(payload.clone(), wanted, &format!("the payload of `{case}`"))?;
            Ok(node(Op::Map, vec![string(case, &Type::String, &key.span), payload], ty.clone(), span))
        }
        (case, None) if payload.ty == Type::Null => Ok(string(case, ty, span)),
        (case, None) => {
            Err(Diagnostic::at(&payload.span, format!("the case `{case}` has no payload"))
                .help(format!("write '{case}'")))
        }
    }
}

/// A field that is an option may be left out.
fn record_literal(fields: &[(Arc<str>, Type)], parts: Vec<Node>, ty: &Type, span: &Span) -> Conformed {
    let (mut operands, mut given, is_message) = (Vec::new(), Vec::new(), message::is_message(fields));
    for [key, value] in parts.as_chunks().0 {
        let (field, wanted) = member_named(fields, key_text(key)?, "field", &key.span)?;
        let value = match (wanted, &value.ty) {
            (Type::Bytes, Type::String) if is_message => {
                node(Op::Builtin(Builtin::Bytes), vec![value.clone()], Type::Bytes, &value.span)
            }
            _ => conform(value.clone(), wanted, &format!("the field `{field}`"))?,
        };
        operands.extend([string(field, &Type::String, &key.span), value]);
        given.push(field);
    }
    for (field, wanted) in fields.iter().filter(|(field, _)| !given.contains(&field)) {
        let value = match wanted {
            Type::Option(_) => constant(Value::Null, Type::Null, span),
            _ if is_message => constant(message::default_of(field, wanted), wanted.clone(), span),
            _ => return Err(Diagnostic::at(span, format!("this record lacks the field `{field}`"))),
        };
        operands.extend([string(field, &Type::String, span), value]);
    }
    Ok(node(Op::Map, operands, ty.clone(), span))
}

/// Two operands that are to be compared, with a literal fitted to the type of the other.
pub(super) fn align(left: Node, right: Node) -> Result<[Node; 2], Diagnostic> {
    let role = "what it is compared with";
    Ok(match () {
        _ if left.ty.is_of_component() && !is_literal(&left) && is_literal(&right) => {
            let right = conform(right, &left.ty, role)?;
            [left, right]
        }
        _ if right.ty.is_of_component() && !is_literal(&right) && is_literal(&left) => {
            [conform(left, &right.ty, role)?, right]
        }
        _ => [left, right],
    })
}

impl Checker<'_> {
    /// `record.field` or `variant.case`, or with `is_test` the same under `has`. A record has a field
    /// that is an option only if it is not `null`.
    pub(super) fn component_member(&mut self, receiver: Node, name: &Name, is_test: bool, span: &Span) -> Conformed {
        let key = |member: &Arc<str>| string(member, &Type::String, &name.span);
        let inner = match &receiver.ty {
            Type::Option(inner) => (**inner).clone(),
            other => other.clone(),
        };
        let (member, ty) = match &inner {
            Type::Record(fields) => member_named(fields, &name.text, "field", &name.span)
                .map(|(field, ty)| (field.clone(), Some(ty.clone())))?,
            Type::Variant(cases) => member_named(cases, &name.text, "case", &name.span)?.clone(),
            Type::Enum(cases) if is_test => {
                let cases: Vec<_> = cases.iter().map(|case| (case.clone(), None)).collect();
                member_named(&cases, &name.text, "case", &name.span)?.clone()
            }
            other => return Err(Diagnostic::at(&name.span, format!("{other} has no field `{}`", name.text))),
        };
        match ty {
            _ if is_test => Ok(node(
                Op::Has { is_field: matches!(inner, Type::Record(_)) },
                vec![receiver, key(&member)],
                Type::Bool,
                span,
            )),
            Some(ty) => Ok(node(Op::Member, vec![plain(receiver), key(&member)], ty, span)),
            None => Err(Diagnostic::at(span, format!("the case `{member}` has no payload to read"))
                .help("test for it with `has(...)`")),
        }
    }
}
