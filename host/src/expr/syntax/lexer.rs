//! Text to tokens.

use super::escape::unescape;
use crate::diagnostic::{Diagnostic, Span, Text};
use crate::expr::Value;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(super) enum TokenKind {
    Word,
    Quoted(String),
    /// Unsigned, so that the least integer can be written with a minus before it.
    Integer(u128),
    Literal(Value),
    Symbol,
    /// Reported when the parser gets here, so that the steps around it are still read.
    Bad(Box<Diagnostic>),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: TokenKind,
    pub span: Span,
    pub starts_line: bool,
}

/// Longest first.
const SYMBOLS: [&str; 34] = [
    "==>", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "->", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "<",
    ">", "=", "?", ":", ".", ",", ";", "(", ")", "[", "]", "{", "}",
];

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `name` can be written without backquotes.
pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(is_word_character)
        && !matches!(name, "true" | "false" | "null" | "in" | "let" | "for" | "if" | "else" | "expect" | "return")
}

pub(super) fn tokenize(text: &Arc<Text>) -> Vec<Token> {
    let mut lexer = Lexer { text, at: 0 };
    let mut tokens = Vec::new();
    loop {
        let end_of_last = lexer.at;
        let starts_line = lexer.skip_blanks();
        let start = lexer.at;
        if lexer.rest().is_empty() {
            tokens.push(Token { kind: TokenKind::End, span: Span::new(text, end_of_last..end_of_last), starts_line });
            return tokens;
        }
        let kind = lexer.token().unwrap_or_else(|error| {
            lexer.at = start;
            lexer.take_while(|c| c != '\n');
            TokenKind::Bad(Box::new(error))
        });
        tokens.push(Token { kind, span: Span::new(text, start..lexer.at), starts_line });
    }
}

struct Lexer<'a> {
    text: &'a Arc<Text>,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text.value[self.at..]
    }

    fn error(&self, range: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&Span::new(self.text, range), message)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let is_there = self.rest().starts_with(prefix);
        self.at += if is_there { prefix.len() } else { 0 };
        is_there
    }

    /// Whether a line ended among them.
    fn skip_blanks(&mut self) -> bool {
        let mut line_ended = false;
        loop {
            line_ended |= self.take_while(char::is_whitespace).contains('\n');
            if !self.eat("//") {
                return line_ended;
            }
            self.take_while(|c| c != '\n');
        }
    }

    fn token(&mut self) -> Result<TokenKind, Diagnostic> {
        let (start, rest) = (self.at, self.rest());
        if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            return self.number();
        }
        let word = self.take_while(is_word_character).to_ascii_lowercase();
        if self.rest().starts_with(['\'', '"']) && matches!(word.as_str(), "" | "r" | "b" | "br" | "rb") {
            return self.string(word.contains('r'), word.contains('b'));
        }
        if !word.is_empty() {
            return Ok(TokenKind::Word);
        }
        if self.eat("`") {
            return self.quoted_name(start);
        }
        if SYMBOLS.iter().any(|symbol| self.eat(symbol)) {
            return Ok(TokenKind::Symbol);
        }
        let stray = rest.chars().next().unwrap_or_default();
        let error = self.error(start..start + stray.len_utf8(), format!("unexpected character `{stray}`"));
        Err(match stray {
            '#' => error.help("a comment starts with `//`"),
            '‘' | '’' | '“' | '”' => error.help("write straight quotes"),
            _ => error.help("a guest's name with unusual characters goes in backquotes"),
        })
    }

    fn quoted_name(&mut self, start: usize) -> Result<TokenKind, Diagnostic> {
        let mut name = String::new();
        loop {
            name.push_str(self.take_while(|c| c != '`'));
            if !self.eat("`") {
                return Err(self.error(start..start + 1, "this backquote is never closed"));
            }
            if !self.eat("`") {
                return Ok(TokenKind::Quoted(name));
            }
            name.push('`');
        }
    }

    fn number(&mut self) -> Result<TokenKind, Diagnostic> {
        let start = self.at;
        let radix = if self.eat("0x") || self.eat("0X") { 16 } else { 10 };
        let digits = self.take_while(|c| c.is_digit(radix));
        let end_of_digits = self.at;
        if radix == 10 {
            for leads in [&["."][..], &["e", "E", "e+", "E+", "e-", "E-"]] {
                let digit_follows = |lead: &&&str| {
                    self.rest()
                        .strip_prefix(**lead)
                        .is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()))
                };
                if let Some(lead) = leads.iter().find(digit_follows) {
                    self.eat(lead);
                    self.take_while(|c| c.is_ascii_digit());
                }
            }
        }
        let (written, is_double) = (&self.text.value[start..self.at], self.at > end_of_digits);
        let suffix = self.take_while(is_word_character);
        let number = match suffix {
            "" if is_double => {
                written.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Double).map(TokenKind::Literal)
            }
            "" | "u" | "U" if !is_double && !digits.is_empty() => {
                u128::from_str_radix(digits, radix).ok().map(TokenKind::Integer)
            }
            _ => return Err(self.error(start..self.at, format!("`{written}{suffix}` is not a number"))),
        };
        number.ok_or_else(|| self.error(start..self.at, "this number is too large"))
    }

    fn string(&mut self, is_raw: bool, is_bytes: bool) -> Result<TokenKind, Diagnostic> {
        let opening = self.at;
        let quote = ["'''", "\"\"\"", "'"].into_iter().find(|quote| self.rest().starts_with(quote)).unwrap_or("\"");
        self.eat(quote);
        let start = self.at;
        while !self.rest().starts_with(quote) {
            if !is_raw {
                self.eat("\\");
            }
            match self.rest().chars().next() {
                Some(c) if c != '\n' || quote.len() == 3 => self.at += c.len_utf8(),
                _ => return Err(self.error(opening..start, "this string is never closed")),
            }
        }
        let body = &self.text.value[start..self.at];
        self.eat(quote);
        let content = if is_raw {
            body.as_bytes().to_vec()
        } else {
            unescape(body, is_bytes).map_err(|(range, why)| self.error(start + range.start..start + range.end, why))?
        };
        Ok(TokenKind::Literal(if is_bytes {
            Value::Bytes(content.into())
        } else {
            Value::String(String::from_utf8_lossy(&content).into())
        }))
    }
}

/// Whether two texts differ in nothing but white space, comments and the spelling of literals.
pub(crate) fn same_tokens(a: &str, b: &str) -> bool {
    let spelled = |text| {
        let spell = |token: Token| match token.kind {
            TokenKind::Literal(value) => value.to_string(),
            TokenKind::Integer(n) => n.to_string(),
            _ => token.span.as_str().to_owned(),
        };
        tokenize(&Text::standalone("", text)).into_iter().map(spell).collect::<Vec<_>>()
    };
    a == b || spelled(a) == spelled(b)
}

/// The text without its comments, and with one space for each run of white space outside its literals.
pub(crate) fn compact(text: &Arc<Text>) -> String {
    let (mut compact, mut last) = (String::new(), None::<Span>);
    for Token { span, .. } in tokenize(text).into_iter().filter(|token| !matches!(token.kind, TokenKind::End)) {
        if last.is_some_and(|last| last.to(&span).as_str().len() > last.as_str().len() + span.as_str().len()) {
            compact.push(' ');
        }
        compact += span.as_str();
        last = Some(span);
    }
    compact
}
