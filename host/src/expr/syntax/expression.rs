//! The grammar of expressions.

use super::lexer::TokenKind;
use super::parser::{Parser, too_deep};
use super::{Arithmetic, Comparison, Expr, ExprKind, Name, Unary};
use crate::diagnostic::{Diagnostic, Span, Text};
use crate::expr::Value;
use crate::limits::NESTING;
use std::sync::Arc;

type Parsed = Result<Expr, Diagnostic>;

pub(crate) fn parse_expression(text: &Arc<Text>) -> Parsed {
    let mut parser = Parser::new(text);
    let expression = parser.expression()?;
    parser.expect_end("an operator")?;
    Ok(expression)
}

#[derive(Clone, Copy)]
enum Infix {
    Or,
    And,
    In,
    Compare(Comparison),
    Arithmetic(Arithmetic),
}

/// An operator, and how tightly it binds.
fn infix(symbol: &str) -> Option<(Infix, u8)> {
    Some(match symbol {
        "||" => (Infix::Or, 1),
        "&&" => (Infix::And, 2),
        "in" => (Infix::In, 3),
        "==" => (Infix::Compare(Comparison::Equal), 3),
        "!=" => (Infix::Compare(Comparison::NotEqual), 3),
        "<" => (Infix::Compare(Comparison::Less), 3),
        "<=" => (Infix::Compare(Comparison::LessOrEqual), 3),
        ">" => (Infix::Compare(Comparison::Greater), 3),
        ">=" => (Infix::Compare(Comparison::GreaterOrEqual), 3),
        "|" => (Infix::Arithmetic(Arithmetic::BitOr), 4),
        "^" => (Infix::Arithmetic(Arithmetic::BitXor), 5),
        "&" => (Infix::Arithmetic(Arithmetic::BitAnd), 6),
        "<<" => (Infix::Arithmetic(Arithmetic::ShiftLeft), 7),
        ">>" => (Infix::Arithmetic(Arithmetic::ShiftRight), 7),
        "+" => (Infix::Arithmetic(Arithmetic::Add), 8),
        "-" => (Infix::Arithmetic(Arithmetic::Subtract), 8),
        "*" => (Infix::Arithmetic(Arithmetic::Multiply), 9),
        "/" => (Infix::Arithmetic(Arithmetic::Divide), 9),
        "%" => (Infix::Arithmetic(Arithmetic::Remainder), 9),
        _ => return None,
    })
}

impl ExprKind {
    fn deepest_child(&self) -> usize {
        let deepest = |children: &[Expr]| children.iter().map(|child| child.depth).max().unwrap_or(0);
        match self {
            ExprKind::Literal(_) | ExprKind::Name(_) => 0,
            ExprKind::List(items) | ExprKind::And(items) | ExprKind::Or(items) => deepest(items),
            ExprKind::Conditional(parts) => deepest(&parts[..]),
            ExprKind::Map(entries) => entries.iter().map(|(key, value)| key.depth.max(value.depth)).max().unwrap_or(0),
            ExprKind::Unary(_, only) | ExprKind::Field(only, _) => only.depth,
            ExprKind::Arithmetic(_, a, b)
            | ExprKind::Compare(_, a, b)
            | ExprKind::In(a, b)
            | ExprKind::Implies(a, b)
            | ExprKind::Index(a, b) => a.depth.max(b.depth),
            ExprKind::CallEntry { table, index, arguments } => deepest(arguments).max(table.depth).max(index.depth),
            ExprKind::Call { receiver, arguments, .. } => {
                deepest(arguments).max(receiver.as_ref().map_or(0, |r| r.depth))
            }
        }
    }
}

impl Parser {
    fn finish(&self, start: &Span, kind: ExprKind) -> Parsed {
        let (span, depth) = (self.since(start), kind.deepest_child() + 1);
        if depth > NESTING { Err(too_deep(&span)) } else { Ok(Expr { kind, span, depth }) }
    }

    /// A line that opens with one of these could be a step, so it does not continue the line above.
    fn is_at_next_step(&self) -> bool {
        self.newline_ends_step && self.peek().starts_line && ["(", "[", "-"].iter().any(|symbol| self.is(symbol))
    }

    pub(crate) fn expression(&mut self) -> Parsed {
        self.nested(|parser| {
            let start = parser.next_span();
            let premise = parser.conditional()?;
            if !parser.eat("==>") {
                return Ok(premise);
            }
            let conclusion = parser.expression()?;
            parser.finish(&start, ExprKind::Implies(Box::new(premise), Box::new(conclusion)))
        })
    }

    fn conditional(&mut self) -> Parsed {
        let start = self.next_span();
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.nested(Parser::conditional)?;
        self.finish(&start, ExprKind::Conditional(Box::new([condition, then, otherwise])))
    }

    /// Operators that bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed {
        let start = self.next_span();
        let mut left = self.unary()?;
        while let Some((operator, binding)) = infix(self.peek().span.as_str()) {
            if binding <= floor || self.is_at_next_step() {
                break;
            }
            let symbol = self.advance().span;
            let right = self.nested(|parser| parser.binary(binding))?;
            let kind = match operator {
                Infix::Or => ExprKind::Or(self.chain(vec![left, right], symbol.as_str(), binding)?),
                Infix::And => ExprKind::And(self.chain(vec![left, right], symbol.as_str(), binding)?),
                Infix::In => ExprKind::In(Box::new(left), Box::new(right)),
                Infix::Compare(comparison) => ExprKind::Compare(comparison, Box::new(left), Box::new(right)),
                Infix::Arithmetic(operator) => ExprKind::Arithmetic(operator, Box::new(left), Box::new(right)),
            };
            left = self.finish(&start, kind)?;
        }
        Ok(left)
    }

    /// Keeps a run of `&&` or `||` flat, so that its length does not count as depth.
    fn chain(&mut self, mut operands: Vec<Expr>, symbol: &str, binding: u8) -> Result<Vec<Expr>, Diagnostic> {
        while self.eat(symbol) {
            operands.push(self.nested(|parser| parser.binary(binding))?);
        }
        Ok(operands)
    }

    fn unary(&mut self) -> Parsed {
        let start = self.next_span();
        let operator = match start.as_str() {
            "!" => Unary::Not,
            "-" => Unary::Negate,
            "~" => Unary::Complement,
            _ => return self.postfix(),
        };
        self.advance();
        if let (Unary::Negate, &TokenKind::Integer(magnitude)) = (operator, &self.peek().kind)
            && let Some(negative) = 0i128.checked_sub_unsigned(magnitude)
        {
            self.advance();
            return self.finish(&start, ExprKind::Literal(Value::Int(negative)));
        }
        let operand = self.nested(Parser::unary)?;
        self.finish(&start, ExprKind::Unary(operator, Box::new(operand)))
    }

    fn postfix(&mut self) -> Parsed {
        let start = self.next_span();
        let mut operand = self.primary()?;
        while !self.is_at_next_step() {
            let kind = if self.eat(".") {
                let name = self.name("a name after the `.`")?;
                self.call_or_name(Some(Box::new(operand)), name)?
            } else if self.eat("[") {
                let (whole, index) = (Box::new(operand), Box::new(self.closed_by("]")?));
                if !self.is_at_next_step() && self.eat("(") {
                    ExprKind::CallEntry { table: whole, index, arguments: self.separated(")", Parser::expression)? }
                } else {
                    ExprKind::Index(whole, index)
                }
            } else {
                break;
            };
            operand = self.finish(&start, kind)?;
        }
        Ok(operand)
    }

    fn closed_by(&mut self, close: &str) -> Parsed {
        let inside = self.bracketed(Parser::expression)?;
        self.expect(close)?;
        Ok(inside)
    }

    fn call_or_name(&mut self, receiver: Option<Box<Expr>>, name: Name) -> Result<ExprKind, Diagnostic> {
        if !self.is_at_next_step() && self.eat("(") {
            return Ok(ExprKind::Call { receiver, name, arguments: self.separated(")", Parser::expression)? });
        }
        Ok(match receiver {
            Some(receiver) => ExprKind::Field(receiver, name),
            None => ExprKind::Name(name),
        })
    }

    pub(crate) fn primary(&mut self) -> Parsed {
        let token = self.peek().clone();
        let literal = match (token.kind, token.span.as_str()) {
            (TokenKind::Literal(value), _) => value,
            (TokenKind::Integer(n), _) => {
                Value::Int(n.try_into().map_err(|_| Diagnostic::at(&token.span, "this number is too large"))?)
            }
            (_, "true") => Value::Bool(true),
            (_, "false") => Value::Bool(false),
            (_, "null") => Value::Null,
            _ if self.eat("(") => return self.closed_by(")"),
            _ => {
                let kind = self.compound()?;
                return self.finish(&token.span, kind);
            }
        };
        self.advance();
        self.finish(&token.span, ExprKind::Literal(literal))
    }

    fn compound(&mut self) -> Result<ExprKind, Diagnostic> {
        if self.eat("[") {
            Ok(ExprKind::List(self.separated("]", Parser::expression)?))
        } else if self.eat("{") {
            Ok(ExprKind::Map(self.separated("}", |parser| {
                let key = parser.expression()?;
                parser.expect(":")?;
                Ok((key, parser.expression()?))
            })?))
        } else {
            let name = self.name("an expression")?;
            self.call_or_name(None, name)
        }
    }
}
