//! Regular expressions, as CEL has them from RE2.

use regex::Regex;
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem, Span, Visitor};
use std::convert::Infallible;

pub(crate) fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    let refuse = |cause: &str| format!("this is not a regular expression: {cause}");
    let tree = ast::parse::Parser::new().parse(pattern).map_err(|error| refuse(&error.kind().to_string()))?;
    let Ok(ascii) = ast::visit(&tree, ToAscii { pattern, written: String::new(), copied: 0 });
    Regex::new(&ascii)
        .map_err(|error| refuse(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")))
}

/// In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII, while `.` and other classes still take a code point.
struct ToAscii<'a> {
    pattern: &'a str,
    written: String,
    copied: usize,
}

impl ToAscii<'_> {
    fn replace(&mut self, span: &Span, replacement: &str) {
        self.written += &self.pattern[self.copied..span.start.offset];
        self.written += replacement;
        self.copied = span.end.offset;
    }

    fn class(&mut self, class: &ClassPerl) {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Space => r"\t\n\f\r\x20",
            ClassPerlKind::Word => "0-9A-Za-z_",
        };
        self.replace(&class.span, &format!("[{}{members}]", if class.negated { "^" } else { "" }));
    }
}

impl Visitor for ToAscii<'_> {
    type Output = String;
    type Err = Infallible;

    fn finish(self) -> Result<String, Infallible> {
        Ok(self.written + &self.pattern[self.copied..])
    }

    fn visit_pre(&mut self, tree: &Ast) -> Result<(), Infallible> {
        match tree {
            Ast::ClassPerl(class) => self.class(class),
            Ast::Assertion(it) if it.kind == AssertionKind::WordBoundary => self.replace(&it.span, r"(?-u:\b)"),
            Ast::Assertion(it) if it.kind == AssertionKind::NotWordBoundary => self.replace(&it.span, r"(?-u:\B)"),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        if let ClassSetItem::Perl(class) = item {
            self.class(class);
        }
        Ok(())
    }
}
