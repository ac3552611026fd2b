//! Text to syntax trees, with spans.

mod escape;
mod expression;
mod lexer;
mod parser;
mod step;

pub(crate) use expression::parse_expression;
pub(crate) use lexer::{compact, is_identifier, same_tokens};
pub(crate) use parser::Parser;
pub(crate) use step::parse_steps;

use super::Value;
use crate::diagnostic::Span;

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    pub span: Span,
}

/// `name` as an expression has to spell it.
pub(crate) fn spell(name: &str) -> String {
    if is_identifier(name) { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Literal(Value),
    Name(Name),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Unary(Unary, Box<Expr>),
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    In(Box<Expr>, Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Implies(Box<Expr>, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    Index(Box<Expr>, Box<Expr>),
    Field(Box<Expr>, Name),
    Call { receiver: Option<Box<Expr>>, name: Name, arguments: Vec<Expr> },
    CallEntry { table: Box<Expr>, index: Box<Expr>, arguments: Vec<Expr> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Not,
    Negate,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

impl Arithmetic {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Arithmetic::Add => "+",
            Arithmetic::Subtract => "-",
            Arithmetic::Multiply => "*",
            Arithmetic::Divide => "/",
            Arithmetic::Remainder => "%",
            Arithmetic::BitAnd => "&",
            Arithmetic::BitOr => "|",
            Arithmetic::BitXor => "^",
            Arithmetic::ShiftLeft => "<<",
            Arithmetic::ShiftRight => ">>",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum StepKind {
    /// With the text of its type, if it has one.
    Let(Name, Option<Span>, Expr),
    Assign(Expr, Expr),
    For(Name, Expr, Vec<Step>),
    If(Expr, Vec<Step>, Vec<Step>),
    Expect(Expr),
    /// With the id of the clause that must fail, if one is given.
    ExpectViolation(Option<Name>, Expr),
    ExpectTrap(Option<Name>, Expr),
    Return(Vec<Expr>),
    Do(Expr),
}
