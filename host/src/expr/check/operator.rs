//! Types of literals and operators.

use super::conform::{align, conform, plain};
use super::{Checker, constant, node, raw_output, unknown};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::syntax::{Arithmetic, Comparison, Expr, ExprKind, Name, Unary};
use crate::expr::tree::{Node, Op};
use crate::expr::{Type, Value};

impl Checker<'_> {
    pub(super) fn operator(&mut self, expr: &Expr) -> Node {
        let span = &expr.span;
        match &expr.kind {
            ExprKind::Literal(value) => constant(value.clone(), literal_type(value), span),
            ExprKind::Name(name) => self.name(name),
            ExprKind::List(items) => {
                let items = self.values(items);
                let ty = if self.allows_mixed(&items) {
                    Type::Tuple(items.iter().map(|item| item.ty.clone()).collect())
                } else {
                    Type::list(self.common_type(items.iter(), "the items of a list"))
                };
                list(items, ty, span)
            }
            ExprKind::Map(entries) => self.map(entries, span),
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand, span),
            ExprKind::Arithmetic(operator, left, right) => self.arithmetic(*operator, left, right, span),
            ExprKind::Compare(comparison, left, right) => self.compare(*comparison, left, right, span),
            ExprKind::In(item, collection) => self.membership(item, collection, span),
            ExprKind::And(operands) => self.logic(Op::And, "`&&`", operands, span),
            ExprKind::Or(operands) => self.logic(Op::Or, "`||`", operands, span),
            ExprKind::Implies(premise, conclusion) => self.logic(Op::Implies, "`==>`", [&**premise, conclusion], span),
            ExprKind::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                let operands =
                    vec![self.typed(condition, &Type::Bool, "a condition"), self.value(then), self.value(otherwise)];
                let ty = match (&operands[1].ty, &operands[2].ty) {
                    (a, b) if a.fits(b) || !self.allows_structures => {
                        self.common_type(operands[1..].iter(), "the branches of `?:`")
                    }
                    (Type::Null, some) | (some, Type::Null) => Type::Option(some.clone().into()),
                    (a, b) if a.admits(b) => a.clone(),
                    (a, b) if b.admits(a) => b.clone(),
                    _ => self.common_type(operands[1..].iter(), "the branches of `?:`"),
                };
                node(Op::Conditional, operands, ty, span)
            }
            ExprKind::Index(collection, index) => {
                let (collection, index) = (self.operand(collection), self.value(index));
                self.index(collection, index, span)
            }
            ExprKind::CallEntry { table, index, arguments } => self.call_entry(table, index, arguments, span),
            ExprKind::Field(receiver, name) => self.field(receiver, name, span),
            ExprKind::Call { receiver, name, arguments } => self.call(receiver.as_deref(), name, arguments, span),
        }
    }

    /// Whether these parts of a literal differ in type, and could be those of a component's tuple or record.
    fn allows_mixed<'n>(&self, parts: impl IntoIterator<Item = &'n Node>) -> bool {
        self.allows_structures
            && parts.into_iter().try_fold(Type::Unknown, |common, part| common.join(&part.ty)).is_none()
    }

    fn common_type<'n>(&mut self, nodes: impl Iterator<Item = &'n Node>, role: &str) -> Type {
        let mut common = Type::Unknown;
        for next in nodes {
            match common.join(&next.ty) {
                Some(joined) => common = joined,
                None => {
                    let message = format!("{role} must have one type, but this is {} after {common}", next.ty);
                    return self.error(&next.span, message).ty;
                }
            }
        }
        common
    }

    fn map(&mut self, entries: &[(Expr, Expr)], span: &Span) -> Node {
        let operands: Vec<_> =
            entries.iter().flat_map(|(key, value)| [key, value]).map(|expr| self.value(expr)).collect();
        let field = |[key, value]: &[Node; 2]| match &key.op {
            Op::Constant(Value::String(name)) => Some((name.clone(), value.ty.clone())),
            _ => None,
        };
        if self.allows_mixed(operands.iter().skip(1).step_by(2))
            && let Some(fields) = operands.as_chunks().0.iter().map(field).collect()
        {
            return node(Op::Map, operands, Type::Record(fields), span);
        }
        let key = self.common_type(operands.iter().step_by(2), "the keys of a map");
        let value = self.common_type(operands.iter().skip(1).step_by(2), "the values of a map");
        if !key.is_key() {
            return self.error(
                &operands[0].span,
                format!("a key must be an int, a bool, a string, bytes or a handle, but this is {key}"),
            );
        }
        node(Op::Map, operands, Type::map(key, value), span)
    }

    fn logic<'e>(&mut self, op: Op, symbol: &str, operands: impl IntoIterator<Item = &'e Expr>, span: &Span) -> Node {
        let role = format!("an operand of {symbol}");
        let operands = operands.into_iter().map(|operand| self.typed(operand, &Type::Bool, &role)).collect();
        node(op, operands, Type::Bool, span)
    }

    fn unary(&mut self, operator: Unary, operand: &Expr, span: &Span) -> Node {
        let operand = self.operand(operand);
        let (ty, role) = match operator {
            Unary::Not => (Type::Bool, "the operand of `!`"),
            Unary::Complement => (Type::Int, "the operand of `~`"),
            Unary::Negate if operand.ty.is_number() => (operand.ty.clone(), ""),
            Unary::Negate => return self.error(span, format!("`-` takes a number, but this is {}", operand.ty)),
        };
        if let (Unary::Negate, Op::Constant(Value::Double(x))) = (operator, &operand.op) {
            return constant(Value::Double(-x), ty, span);
        }
        node(Op::Unary(operator), vec![self.coerce(operand, &ty, role)], ty, span)
    }

    fn arithmetic(&mut self, operator: Arithmetic, left: &Expr, right: &Expr, span: &Span) -> Node {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        let (left, right) = (self.operand(left), self.operand(right));
        let result = left.ty.join(&right.ty).filter(|ty| match ty {
            Type::Int | Type::Any | Type::Unknown => true,
            Type::Double => matches!(operator, Add | Subtract | Multiply | Divide),
            Type::String | Type::Bytes | Type::List(_) => operator == Add,
            _ => false,
        });
        if let Some(ty) = result {
            return node(Op::Arithmetic(operator), vec![left, right], ty, span);
        }
        let mut error =
            Diagnostic::at(span, format!("`{}` does not take {} and {}", operator.symbol(), left.ty, right.ty));
        if left.ty.is_number() && right.ty.is_number() && left.ty != right.ty {
            error = error.help("convert one with `double(n)` or `int(x)`, or write `2.0` for `2`");
        }
        self.reject(span, error)
    }

    fn compare(&mut self, comparison: Comparison, left: &Expr, right: &Expr, span: &Span) -> Node {
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        let first = self.value(left);
        let second = match &right.kind {
            ExprKind::Conditional(_) if is_equality && first.ty.is_of_component() => {
                self.typed(right, &first.ty, "what it is compared with")
            }
            _ => self.value(right),
        };
        let mut operands = match align(first, second) {
            Ok(operands) if is_equality => operands.to_vec(),
            Ok(operands) => operands.map(plain).to_vec(),
            Err(error) => return self.reject(span, error),
        };
        if operands.iter().any(|operand| operand.ty == Type::Bytes) {
            operands = operands.into_iter().map(raw_output).collect();
        }
        let (a, b) = (&operands[0].ty, &operands[1].ty);
        if if is_equality { a.has_equality_with(b) } else { a.has_order_with(b) } {
            return node(Op::Compare(comparison), operands, Type::Bool, span);
        }
        let error =
            Diagnostic::at(span, format!("cannot {} {a} with {b}", if is_equality { "compare" } else { "order" }));
        let error = match (&left.kind, a, b) {
            (ExprKind::Compare(..), ..) => error.help("comparisons do not chain: write `a < b && b < c`"),
            (_, Type::Bytes, Type::String) | (_, Type::String, Type::Bytes) => {
                error.help("write bytes as b'...', or convert with `string(b)`, `bytes(s)` or `hex(b)`")
            }
            _ => error,
        };
        self.reject(span, error)
    }

    /// The type of the items that `collection` gives to a quantifier, a loop or `in`.
    pub(super) fn item_type(&mut self, collection: &Node) -> Type {
        collection.ty.item().unwrap_or_else(|| {
            self.error(&collection.span, format!("expected a list, a map or bytes, but this is {}", collection.ty)).ty
        })
    }

    fn membership(&mut self, item: &Expr, collection: &Expr, span: &Span) -> Node {
        let (mut item, mut collection) = (self.value(item), self.operand(collection));
        match collection.ty.item().filter(Type::is_of_component) {
            Some(member) if matches!(item.op, Op::Constant(_) | Op::Map) => {
                item = self.coerce(item, &member, "an item")
            }
            _ if item.ty.is_of_component() && matches!(collection.op, Op::Constant(_) | Op::List) => {
                collection = conform(collection, &Type::list(item.ty.clone()), "the list")
                    .unwrap_or_else(|error| self.reject(span, error));
            }
            _ => {}
        }
        if !item.ty.has_equality_with(&self.item_type(&collection)) {
            return self.error(span, format!("{} cannot be in {}", item.ty, collection.ty));
        }
        node(Op::In, vec![item, collection], Type::Bool, span)
    }

    pub(super) fn index(&mut self, collection: Node, index: Node, span: &Span) -> Node {
        let (key, item) = match (&collection.ty, &index.op) {
            (Type::List(item), _) => (Type::Int, (**item).clone()),
            (Type::Map(key, value), _) => ((**key).clone(), (**value).clone()),
            (Type::Bytes, _) => (Type::Int, Type::Int),
            (loose @ (Type::Any | Type::Unknown), _) => (Type::Unknown, loose.clone()),
            (Type::Tuple(parts), Op::Constant(Value::Int(n))) if (0..parts.len() as i128).contains(n) => {
                (Type::Int, parts[*n as usize].clone())
            }
            (Type::Tuple(parts), _) => {
                return self.error(
                    &index.span,
                    format!("the index of a result must be a literal from 0 to {}", parts.len() - 1),
                );
            }
            (other, _) => return self.error(&collection.span, format!("{other} cannot be indexed")),
        };
        let index = self.coerce(index, &key, "the index");
        node(Op::Index, vec![collection, index], item, span)
    }

    /// `map.key`, or with `is_test` `has(map.key)`.
    pub(super) fn member(&mut self, receiver: Node, name: &Name, is_test: bool, span: &Span) -> Node {
        let key = constant(Value::String(name.text.as_str().into()), Type::String, &name.span);
        match &receiver.ty {
            Type::Unknown => unknown(span),
            Type::Any if is_test => node(Op::Has { is_field: true }, vec![receiver, key], Type::Bool, span),
            Type::Any => node(Op::Index, vec![receiver, key], Type::Any, span),
            handle if name.text == "ptr" && !is_test && is_core_handle(handle) => {
                node(Op::Address, vec![plain(receiver)], Type::Int, span)
            }
            Type::Record(_) | Type::Variant(_) | Type::Enum(_) | Type::Option(_) => {
                self.component_member(receiver, name, is_test, span).unwrap_or_else(|error| self.reject(span, error))
            }
            Type::Map(keys, _) if keys.fits(&Type::String) && is_test => {
                node(Op::In, vec![key, receiver], Type::Bool, span)
            }
            Type::Map(keys, _) if keys.fits(&Type::String) => self.index(receiver, key, span),
            other => {
                let error = Diagnostic::at(&name.span, format!("{other} has no field `{}`", name.text));
                let error = match name.text.as_str() {
                    "ptr" => error.help("only a handle, or a parameter or result that is in memory, has an address"),
                    "len" | "length" | "size" => error.help("write `size(x)`"),
                    _ => error,
                };
                self.reject(span, error)
            }
        }
    }
}

fn is_core_handle(ty: &Type) -> bool {
    matches!(if let Type::Option(inner) = ty { inner } else { ty }, Type::CoreHandle(_))
}

fn literal_type(value: &Value) -> Type {
    match value {
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int,
        Value::Double(_) => Type::Double,
        Value::String(_) => Type::String,
        Value::Bytes(_) => Type::Bytes,
        _ => Type::Null,
    }
}

/// A list of constants is built once, here, and not on every call.
pub(super) fn list(items: Vec<Node>, ty: Type, span: &Span) -> Node {
    let constants = items.iter().map(|item| match &item.op {
        Op::Constant(value) => Some(value.clone()),
        _ => None,
    });
    match constants.collect() {
        Some(values) => node(Op::Constant(Value::list(values)), items, ty, span),
        None => node(Op::List, items, ty, span),
    }
}
