//! A cursor over tokens, which the grammars of expressions, steps and signatures share.

use super::Name;
use super::lexer::{Token, TokenKind, tokenize};
use crate::diagnostic::{Diagnostic, Span, Text};
use crate::limits::NESTING;
use std::sync::Arc;

pub(crate) struct Parser {
    tokens: Vec<Token>,
    pub(super) position: usize,
    nesting: usize,
    /// True between steps, and false inside brackets and in a clause.
    pub(super) newline_ends_step: bool,
}

impl Parser {
    pub(crate) fn new(text: &Arc<Text>) -> Parser {
        Parser { tokens: tokenize(text), position: 0, nesting: 0, newline_ends_step: false }
    }

    pub(super) fn peek_at(&self, ahead: usize) -> &Token {
        &self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn peek(&self) -> &Token {
        self.peek_at(0)
    }

    pub(super) fn advance(&mut self) -> Token {
        let token = self.peek().clone();
        self.position += usize::from(!self.is_at_end());
        token
    }

    pub(crate) fn is_at_end(&self) -> bool {
        matches!(self.peek().kind, TokenKind::End)
    }

    pub(crate) fn next_span(&self) -> Span {
        self.peek().span.clone()
    }

    /// From `start` to the end of the last token that was taken.
    pub(crate) fn since(&self, start: &Span) -> Span {
        start.to(&self.tokens[self.position.saturating_sub(1)].span)
    }

    /// Whether the next token is this symbol or word.
    pub(crate) fn is(&self, text: &str) -> bool {
        self.peek().span.as_str() == text
    }

    pub(crate) fn is_next_but_one(&self, text: &str) -> bool {
        self.peek_at(1).span.as_str() == text
    }

    pub(crate) fn eat(&mut self, text: &str) -> bool {
        let is_there = self.is(text);
        self.position += usize::from(is_there);
        is_there
    }

    pub(crate) fn expect(&mut self, text: &str) -> Result<(), Diagnostic> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// Takes one `>`, which may be half of a `>>`.
    pub(crate) fn close_angle(&mut self) -> Result<(), Diagnostic> {
        if !self.is(">>") {
            return self.expect(">");
        }
        self.tokens[self.position].span = self.peek().span.without_first(1);
        Ok(())
    }

    pub(crate) fn expect_end(&self, what: &str) -> Result<(), Diagnostic> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected(what)) }
    }

    pub(crate) fn expected(&self, what: &str) -> Diagnostic {
        let Token { kind, span, .. } = self.peek();
        let found = Diagnostic::at(span, format!("expected {what}, found `{}`", span.one_line()));
        match (kind, span.as_str()) {
            (TokenKind::Bad(error), _) => (**error).clone(),
            (TokenKind::End, _) => Diagnostic::at(span, format!("expected {what}, but the text ends here")),
            (_, "=") => found.help("equality is `==`"),
            (_, "and") => found.help("write `&&`"),
            (_, "or") => found.help("write `||`"),
            _ => found,
        }
    }

    pub(crate) fn name(&mut self, what: &str) -> Result<Name, Diagnostic> {
        let Token { kind, span, .. } = self.peek().clone();
        let name = match kind {
            TokenKind::Word => Name { text: span.as_str().to_owned(), span },
            TokenKind::Quoted(text) => Name { text, span },
            _ => return Err(self.expected(what)),
        };
        self.advance();
        Ok(name)
    }

    /// Items with commas between them, up to and including `close`.
    pub(crate) fn separated<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Parser) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        self.bracketed(|parser| {
            let mut items = Vec::new();
            while !parser.eat(close) {
                items.push(item(parser)?);
                if !parser.is(close) && !parser.eat(",") {
                    return Err(parser.expected(&format!("`,` or `{close}`")));
                }
            }
            Ok(items)
        })
    }

    pub(super) fn bracketed<T>(&mut self, inside: impl FnOnce(&mut Parser) -> T) -> T {
        let outside = std::mem::replace(&mut self.newline_ends_step, false);
        let parsed = inside(self);
        self.newline_ends_step = outside;
        parsed
    }

    /// Every recursive rule goes through here, so that no input can exhaust the stack.
    pub(crate) fn nested<T>(
        &mut self,
        inside: impl FnOnce(&mut Parser) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        if self.nesting == NESTING {
            return Err(too_deep(&self.peek().span));
        }
        self.nesting += 1;
        let parsed = inside(self);
        self.nesting -= 1;
        parsed
    }
}

pub(super) fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::at(span, format!("this is nested more than {NESTING} deep, which is the limit"))
}
