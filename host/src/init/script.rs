//! JavaScript and TypeScript as syntax trees, and as text that does not depend on how it was formatted.

use anyhow::{Context, Result};
use regex::Regex;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use tree_sitter::{Node, Parser, Tree};

/// A function longer than this is not one that a toolchain wrote around a single call.
const FUNCTION_BYTES: usize = 16 << 10;

pub(super) struct Script {
    pub path: PathBuf,
    pub source: String,
    tree: Tree,
}

/// A function, and the name that it is declared with or assigned to.
pub(super) struct Named<'a> {
    pub name: &'a str,
    pub function: Node<'a>,
}

impl Script {
    pub(super) fn parse(path: &Path, source: String) -> Result<Script> {
        let language = match path.extension().is_some_and(|it| it == "ts" || it == "mts" || it == "cts") {
            true => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            false => tree_sitter_javascript::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&language.into())?;
        let tree = parser.parse(&source, None).with_context(|| format!("cannot parse {}", path.display()))?;
        Ok(Script { path: path.to_owned(), source, tree })
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(super) fn text(&self, node: Node) -> &str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    /// The last name of `x`, `"x"`, `a.x` or `a["x"]`.
    pub(super) fn name(&self, node: Node) -> Option<&str> {
        let node = match node.kind() {
            "member_expression" => node.child_by_field_name("property")?,
            "subscript_expression" => node.child_by_field_name("index").filter(|it| it.kind() == "string")?,
            _ => node,
        };
        match node.kind() {
            "string" => Some(self.text(node).trim_matches(['"', '\''])),
            kind if kind.ends_with("identifier") => Some(self.text(node)),
            _ => None,
        }
    }

    pub(super) fn field_name(&self, node: Node, field: &str) -> Option<&str> {
        self.name(node.child_by_field_name(field)?)
    }

    /// The name and the value of a declaration, an assignment or an object's entry.
    pub(super) fn binding<'a>(&'a self, node: Node<'a>) -> Option<(&'a str, Node<'a>)> {
        let (name, value) = match node.kind() {
            "variable_declarator" => ("name", "value"),
            "assignment_expression" => ("left", "right"),
            "pair" => ("key", "value"),
            _ => return None,
        };
        Some((self.field_name(node, name)?, node.child_by_field_name(value)?))
    }

    pub(super) fn named_function<'a>(&'a self, node: Node<'a>) -> Option<Named<'a>> {
        let (name, function) = match node.kind() {
            "function_declaration" | "method_definition" => (self.field_name(node, "name")?, node),
            _ => self.binding(node).filter(|(_, it)| matches!(it.kind(), "function_expression" | "arrow_function"))?,
        };
        (function.byte_range().len() <= FUNCTION_BYTES).then_some(Named { name, function })
    }

    /// The node's tokens with no comment, no space that is not needed and no `const`, `let` or `var`. Each statement
    /// ends in `;`, and strings are in single quotes. It is empty if the node is too long or has a syntax error.
    pub(super) fn compact(&self, node: Node) -> String {
        let mut text = String::new();
        if node.byte_range().len() > FUNCTION_BYTES || node.has_error() {
            return text;
        }
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        // `None` stands for the end of a statement.
        let mut pending = vec![Some(node)];
        while let Some(next) = pending.pop() {
            let token = match next {
                None => ";".to_owned(),
                Some(node) => match node.kind() {
                    "comment" | "const" | "let" | "var" | ";" => continue,
                    "string" => format!("'{}'", self.name(node).unwrap_or_default()),
                    "unary_expression" if self.text(node) == "void 0" => "undefined".to_owned(),
                    _ if node.child_count() == 0 => self.text(node).to_owned(),
                    kind => {
                        if SIMPLE_STATEMENTS.contains(&kind) {
                            pending.push(None);
                        }
                        let children: Vec<_> = node.children(&mut node.walk()).collect();
                        pending.extend(children.into_iter().rev().map(Some));
                        continue;
                    }
                },
            };
            if text.ends_with(is_word) && token.starts_with(is_word) {
                text.push(' ');
            }
            text += &token;
        }
        text
    }
}

const SIMPLE_STATEMENTS: [&str; 5] =
    ["expression_statement", "lexical_declaration", "variable_declaration", "return_statement", "throw_statement"];

/// Visits nodes in the order of the source, and goes into those for which `visit` says so.
pub(super) fn walk<'a>(root: Node<'a>, mut visit: impl FnMut(Node<'a>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

/// The parts of a list, a block or an object.
pub(super) fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

pub(super) fn regex(pattern: &'static str) -> Regex {
    thread_local! {
        static COMPILED: RefCell<HashMap<&'static str, Regex>> = RefCell::default();
    }
    let compile = || Regex::new(pattern).expect("the pattern is a constant");
    COMPILED.with_borrow_mut(|compiled| compiled.entry(pattern).or_insert_with(compile).clone())
}

/// The groups of the first match. One that took no part is empty.
pub(super) fn groups<'t, const N: usize>(pattern: &'static str, text: &'t str) -> Option<[&'t str; N]> {
    let found = regex(pattern).captures(text)?;
    Some(std::array::from_fn(|index| found.get(index + 1).map_or("", |group| group.as_str())))
}

pub(super) fn matches(pattern: &'static str, text: &str) -> bool {
    regex(pattern).is_match(text)
}

/// The arguments of a call whose `(` comes just before `text`, and what follows its `)`.
pub(super) fn arguments(text: &str) -> (Vec<&str>, &str) {
    let (mut all, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' | '{' => depth += 1,
            ',' | ')' if depth == 0 => {
                if at > start {
                    all.push(&text[start..at]);
                }
                start = at + 1;
                if c == ')' {
                    break;
                }
            }
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    (all, &text[start..])
}
