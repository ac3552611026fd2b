//! The grammar of steps.

use super::lexer::TokenKind;
use super::{Name, Parser, Step, StepKind};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, Text};
use crate::expr::Value;
use std::sync::Arc;

/// The steps that could be read. After an error it goes on at the next line, to find the others too.
pub(crate) fn parse_steps(text: &Arc<Text>, errors: &mut Diagnostics) -> Vec<Step> {
    let mut parser = Parser::new(text);
    parser.newline_ends_step = true;
    let mut steps = parser.steps(errors);
    while !parser.is_at_end() {
        errors.push(parser.expected("a step"));
        parser.advance();
        steps.extend(parser.steps(errors));
    }
    steps
}

impl Parser {
    /// Up to a `}` or the end.
    fn steps(&mut self, errors: &mut Diagnostics) -> Vec<Step> {
        let mut steps = Vec::new();
        while !self.is_at_end() && !self.is("}") {
            if self.eat(";") {
                continue;
            }
            let first = self.position;
            match self.whole_step(errors) {
                Ok(step) => steps.push(step),
                Err(error) => {
                    errors.push(error);
                    self.skip_step(first);
                }
            }
        }
        steps
    }

    /// Moves past the step that starts at token `first`, its blocks included.
    fn skip_step(&mut self, first: usize) {
        if self.is_at_end() {
            return;
        }
        let failed_at = std::mem::replace(&mut self.position, first);
        let mut open_braces = 0usize;
        while !self.is_at_end() {
            let is_past = self.position >= failed_at.max(first + 1);
            if is_past && open_braces == 0 && self.is_at_end_of_step() {
                return;
            }
            open_braces = (open_braces + usize::from(self.is("{"))).saturating_sub(usize::from(self.is("}")));
            self.advance();
        }
    }

    fn is_at_end_of_step(&self) -> bool {
        self.is_at_end() || self.peek().starts_line || self.is("}") || self.is(";")
    }

    fn whole_step(&mut self, errors: &mut Diagnostics) -> Result<Step, Diagnostic> {
        let step = self.step(errors)?;
        if self.is_at_end_of_step() { Ok(step) } else { Err(self.expected("the end of the step")) }
    }

    fn block(&mut self, errors: &mut Diagnostics) -> Result<Vec<Step>, Diagnostic> {
        self.expect("{")?;
        let steps = self.nested(|parser| Ok(parser.steps(errors)))?;
        self.expect("}")?;
        Ok(steps)
    }

    /// A type, whose grammar is that of signatures.
    fn up_to_equals(&mut self) -> Result<Span, Diagnostic> {
        let start = self.next_span();
        if self.is("=") {
            return Err(self.expected("a type"));
        }
        while !self.is("=") && !self.is_at_end() && !self.peek().starts_line {
            self.advance();
        }
        Ok(self.since(&start))
    }

    fn step(&mut self, errors: &mut Diagnostics) -> Result<Step, Diagnostic> {
        let start = self.next_span();
        let kind = if self.eat("let") {
            let name = self.name("a variable's name")?;
            let ty = if self.eat(":") { Some(self.up_to_equals()?) } else { None };
            self.expect("=")?;
            StepKind::Let(name, ty, self.expression()?)
        } else if self.eat("for") {
            let name = self.name("a variable's name")?;
            self.expect("in")?;
            StepKind::For(name, self.expression()?, self.block(errors)?)
        } else if self.eat("if") {
            StepKind::If(self.expression()?, self.block(errors)?, self.otherwise(errors)?)
        } else if self.eat("expect") {
            self.expectation()?
        } else if self.eat("return") {
            let mut results = Vec::new();
            while !self.is_at_end_of_step() && (results.is_empty() || self.eat(",")) {
                results.push(self.expression()?);
            }
            StepKind::Return(results)
        } else {
            let expression = self.expression()?;
            if self.eat("=") { StepKind::Assign(expression, self.expression()?) } else { StepKind::Do(expression) }
        };
        Ok(Step { kind, span: self.since(&start) })
    }

    fn otherwise(&mut self, errors: &mut Diagnostics) -> Result<Vec<Step>, Diagnostic> {
        if !self.eat("else") {
            Ok(Vec::new())
        } else if self.is("if") {
            Ok(vec![self.nested(|parser| parser.step(errors))?])
        } else {
            self.block(errors)
        }
    }

    /// Whether a name or a literal stands on the same line, `ahead` tokens on.
    fn operand_follows(&self, ahead: usize) -> bool {
        let token = self.peek_at(ahead);
        !token.starts_line
            && token.span.as_str() != "in"
            && matches!(token.kind, TokenKind::Word | TokenKind::Quoted(_) | TokenKind::Literal(_))
    }

    /// `violation` and `trap` are keywords only before an operand, so a guest may export either name.
    fn expectation(&mut self) -> Result<StepKind, Diagnostic> {
        if self.operand_follows(1) && self.eat("violation") {
            let clause = match self.peek().kind.clone() {
                TokenKind::Literal(Value::String(id)) => Some(Name { text: id.to_string(), span: self.advance().span }),
                _ => None,
            };
            Ok(StepKind::ExpectViolation(clause, self.expression()?))
        } else if self.operand_follows(1) && self.eat("trap") {
            let kind = if self.operand_follows(1) { Some(self.name("a kind of trap")?) } else { None };
            Ok(StepKind::ExpectTrap(kind, self.expression()?))
        } else {
            Ok(StepKind::Expect(self.expression()?))
        }
    }
}
