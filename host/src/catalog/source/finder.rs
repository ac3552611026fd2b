//! Walks one file for calls of the assertion macros.

use super::Scan;
use super::names::{ImportedNames, Imports};
use crate::catalog::{Assertion, SourceLocation};
use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Meta, Stmt, Token};

pub(super) struct Finder<'a> {
    names: &'a ImportedNames,
    file: &'a str,
    scopes: Vec<Imports>,
    modules: Vec<String>,
    functions: Vec<String>,
    in_test: bool,
    pub(super) scan: Scan,
    /// Each `#[cfg(test)] mod NAME;`, as the inline modules around it and then its name.
    pub(super) test_modules: Vec<Vec<String>>,
}

impl<'a> Finder<'a> {
    pub(super) fn search(names: &'a ImportedNames, file: &'a str, syntax: &syn::File) -> Self {
        let mut finder = Finder {
            names,
            file,
            scopes: vec![Imports::of(&syntax.items)],
            modules: Vec::new(),
            functions: Vec::new(),
            in_test: is_test_only(&syntax.attrs),
            scan: Scan::default(),
            test_modules: Vec::new(),
        };
        finder.visit_file(syntax);
        finder
    }

    fn call(&mut self, path: &[Ident], arguments: TokenStream) {
        let segments: Vec<_> = path.iter().map(Ident::to_string).collect();
        if let (Some(called), Some(first)) = (self.names.resolve(&segments, &self.scopes), path.first()) {
            let start = first.span().start();
            let location = SourceLocation {
                file: self.file.to_owned(),
                function: self.functions.join("::"),
                class: self.modules.join("::"),
                begin_line: start.line.try_into().unwrap_or(0),
                begin_column: (start.column + 1).try_into().unwrap_or(0),
            };
            let sites = if self.in_test { &mut self.scan.test_sites } else { &mut self.scan.sites };
            match called.message(arguments.clone()) {
                Some(message) => {
                    sites.push(Assertion {
                        guidance: called.guidance,
                        ..Assertion::new(message, called.kind, location)
                    });
                }
                None => self.scan.computed.push(location),
            }
        }
        self.search_tokens(arguments);
    }

    /// syn leaves a macro's arguments as tokens, and they may hold more calls.
    fn search_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons, mut after_bang) = (Vec::new(), 0, false);
        for token in tokens {
            match token {
                TokenTree::Ident(segment) => {
                    if colons != 2 || after_bang {
                        path.clear();
                    }
                    // As in `return ::sdk::assert_always!(...)`.
                    let is_keyword =
                        ["return", "break", "if", "match", "while", "in", "else"].iter().any(|it| segment == it);
                    path.extend((!is_keyword).then_some(segment));
                    (colons, after_bang) = (0, false);
                }
                TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
                TokenTree::Punct(punct) if punct.as_char() == '!' => after_bang = true,
                other => {
                    match other {
                        TokenTree::Group(group) if after_bang => self.call(&path, group.stream()),
                        TokenTree::Group(group) => self.search_tokens(group.stream()),
                        _ => {}
                    }
                    path.clear();
                    (colons, after_bang) = (0, false);
                }
            }
        }
    }

    fn under(&mut self, attributes: &[Attribute], search: impl FnOnce(&mut Self)) {
        let outer = self.in_test;
        self.in_test |= is_test_only(attributes);
        search(self);
        self.in_test = outer;
    }

    fn function(&mut self, name: &Ident, attributes: &[Attribute], search: impl FnOnce(&mut Self)) {
        self.functions.push(name.to_string());
        self.under(attributes, search);
        self.functions.pop();
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_macro(&mut self, call: &syn::Macro) {
        let path: Vec<_> = call.path.segments.iter().map(|segment| segment.ident.clone()).collect();
        self.call(&path, call.tokens.clone());
    }

    fn visit_stmt_macro(&mut self, statement: &syn::StmtMacro) {
        self.under(&statement.attrs, |finder| finder.visit_macro(&statement.mac));
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let items = block.stmts.iter().filter_map(|it| if let Stmt::Item(item) = it { Some(item) } else { None });
        self.scopes.push(Imports::of(items));
        visit::visit_block(self, block);
        self.scopes.pop();
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.modules.push(module.ident.to_string());
        self.under(&module.attrs, |finder| match &module.content {
            Some((_, items)) => {
                finder.scopes.push(Imports::of(items));
                visit::visit_item_mod(finder, module);
                finder.scopes.pop();
            }
            None if finder.in_test => finder.test_modules.push(finder.modules.clone()),
            None => {}
        });
        self.modules.pop();
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        self.under(&item.attrs, |finder| visit::visit_item_impl(finder, item));
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.function(&item.sig.ident, &item.attrs, |finder| visit::visit_item_fn(finder, item));
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.sig.ident, &item.attrs, |finder| visit::visit_impl_item_fn(finder, item));
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        self.function(&item.sig.ident, &item.attrs, |finder| visit::visit_trait_item_fn(finder, item));
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| needs_test(&attribute.meta))
}

/// True of `test`, `cfg(test)` and `cfg(all(test, ...))`.
fn needs_test(meta: &Meta) -> bool {
    match meta {
        Meta::Path(path) => path.is_ident("test"),
        Meta::List(list) if list.path.is_ident("cfg") || list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|conditions| conditions.iter().any(needs_test)),
        _ => false,
    }
}
