//! Regular expressions, as CEL has them from RE2.

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem, Span, Visitor};
use regex_syntax::hir::Hir;
use std::convert::Infallible;

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    is_for_bytes: bool,
}

impl Pattern {
    pub(crate) fn is_match(&self, content: &[u8]) -> bool {
        self.regex.is_match(content)
    }

    pub(crate) fn syntax(&self) -> Option<Hir> {
        parser(self.is_for_bytes).parse(self.regex.as_str()).ok()
    }
}

fn parser(is_for_bytes: bool) -> regex_syntax::Parser {
    regex_syntax::ParserBuilder::new().unicode(!is_for_bytes).utf8(!is_for_bytes).build()
}

/// For bytes, `.`, a class and `\xff` each take one byte.
pub(crate) fn compile_pattern(pattern: &str, is_for_bytes: bool) -> Result<Pattern, String> {
    let refuse = |cause: &str| format!("this is not a regular expression: {cause}");
    let tree = ast::parse::Parser::new().parse(pattern).map_err(|error| refuse(&error.kind().to_string()))?;
    let Ok(ascii) = ast::visit(&tree, ToAscii { pattern, written: String::new(), copied: 0 });
    let last_line = |error: String| refuse(error.lines().last().unwrap_or_default().trim_start_matches("error: "));
    // This refuses a pattern for strings that could match a part of a code point.
    parser(is_for_bytes).parse(&ascii).map_err(|error| last_line(error.to_string()))?;
    let regex = RegexBuilder::new(&ascii).unicode(!is_for_bytes).build();
    Ok(Pattern { regex: regex.map_err(|error| last_line(error.to_string()))?, is_for_bytes })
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
