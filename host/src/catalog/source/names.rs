//! Decides whether a macro's path leads to an SDK, through any aliases.
//!
//! A name that no enclosing scope binds is looked up in the whole tree, without following its modules. That can only
//! find too much, which fails a check aloud, where finding too little would pass it.

use super::macros::AssertionMacro;
use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

pub(super) const SDK_CRATES: [&str; 2] = ["antithesis_sdk", "wasm_proviso_guest"];

/// What one scope, or a whole tree, imports.
#[derive(Default)]
pub(super) struct Imports {
    /// The paths that each name is bound to. A `macro_rules!` binds its name to the empty path.
    bindings: BTreeMap<String, BTreeSet<Vec<String>>>,
    globs: HashSet<Vec<String>>,
}

impl Imports {
    pub(super) fn of<'a>(items: impl IntoIterator<Item = &'a Item>) -> Self {
        let mut imports = Imports::default();
        items.into_iter().for_each(|item| imports.add(item));
        imports
    }

    fn add(&mut self, item: &Item) {
        match item {
            Item::Use(import) => self.add_tree(&import.tree, Vec::new()),
            Item::ExternCrate(import) => {
                let path = vec![import.ident.to_string()];
                if import.attrs.iter().any(|attribute| attribute.path().is_ident("macro_use")) {
                    self.globs.insert(path.clone());
                }
                if let Some((_, alias)) = &import.rename {
                    self.bind(alias.to_string(), path);
                }
            }
            Item::Macro(syn::ItemMacro { ident: Some(name), .. }) => self.bind(name.to_string(), Vec::new()),
            _ => {}
        }
    }

    /// syn leaves a macro's arguments as tokens, and those of one such as `cfg_if!` hold imports.
    fn add_from_tokens(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for statement in tokens.split_inclusive(|token| matches!(token, TokenTree::Punct(it) if it.as_char() == ';')) {
            let start = statement
                .iter()
                .rposition(|token| matches!(token, TokenTree::Ident(it) if it == "use" || it == "extern"));
            if let Some(Ok(item)) = start.map(|start| syn::parse2(statement[start..].iter().cloned().collect())) {
                self.add(&item);
            }
        }
        for token in tokens {
            if let TokenTree::Group(group) = token {
                self.add_from_tokens(group.stream());
            }
        }
    }

    fn add_tree(&mut self, tree: &UseTree, mut path: Vec<String>) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_tree(&step.tree, path);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_tree(tree, path.clone())),
            UseTree::Glob(_) => {
                self.globs.insert(path);
                return;
            }
            UseTree::Name(import) => (&import.ident, None),
            UseTree::Rename(import) => (&import.ident, Some(import.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if let Some(alias) = alias.or_else(|| path.last().cloned()) {
            self.bind(alias, path);
        }
    }

    fn bind(&mut self, name: String, path: Vec<String>) {
        self.bindings.entry(name).or_default().insert(path);
    }
}

/// The names of a whole tree.
pub(super) struct ImportedNames {
    imports: Imports,
    /// The names under which an SDK, or a module of one, is known.
    sdk: HashSet<String>,
    /// The tree's own modules and crates, which may export an SDK's macros again.
    local: HashSet<String>,
    /// The aliases and imported names of assertion macros.
    macros: HashMap<String, AssertionMacro>,
    has_sdk_glob: bool,
}

impl ImportedNames {
    pub(super) fn new<'a>(
        files: impl IntoIterator<Item = &'a syn::File>,
        sdk_renames: impl IntoIterator<Item = String>,
        own_crates: impl IntoIterator<Item = String>,
    ) -> Self {
        let mut names = ImportedNames {
            imports: Imports::default(),
            sdk: SDK_CRATES.map(String::from).into_iter().chain(sdk_renames).collect(),
            local: ["crate", "super", "self"].map(String::from).into_iter().chain(own_crates).collect(),
            macros: HashMap::new(),
            has_sdk_glob: false,
        };
        files.into_iter().for_each(|file| names.visit_file(file));
        let Imports { bindings, globs } = std::mem::take(&mut names.imports);
        let bindings: Vec<_> =
            bindings.iter().flat_map(|(name, paths)| paths.iter().map(move |path| (name, path))).collect();
        // An alias may be of another alias, so go round until nothing more is learnt.
        loop {
            let known = names.known();
            names.has_sdk_glob = globs.iter().any(|path| names.is_in_sdk(path));
            bindings.iter().for_each(|(name, path)| names.learn(name, path));
            if names.known() == known {
                return names;
            }
        }
    }

    fn known(&self) -> usize {
        self.sdk.len() + self.local.len() + self.macros.len() + usize::from(self.has_sdk_glob)
    }

    fn learn(&mut self, name: &str, path: &[String]) {
        let Some(last) = path.last() else { return };
        if let Some(target) = self.in_tree(path) {
            self.macros.entry(name.to_owned()).or_insert(target);
        } else if self.sdk.contains(last) || (last == "prelude" && self.is_in_sdk(path)) {
            self.sdk.insert(name.to_owned());
        } else if self.local.contains(last) {
            self.local.insert(name.to_owned());
        }
    }

    /// The assertion macro that `path` names inside `scopes`, the innermost last.
    pub(super) fn resolve(&self, path: &[String], scopes: &[Imports]) -> Option<AssertionMacro> {
        let bound = match path {
            [name] => scopes.iter().rev().find_map(|scope| scope.bindings.get(name)),
            _ => None,
        };
        match bound {
            // A name has several bindings where `cfg` picks one, or where it is also a function's.
            Some(targets) => targets.iter().find_map(|target| self.in_tree(target)),
            None => self.in_tree(path),
        }
    }

    fn in_tree(&self, path: &[String]) -> Option<AssertionMacro> {
        let (name, modules) = path.split_last()?;
        if self.is_in_sdk(modules) {
            return AssertionMacro::named(name);
        }
        if modules.first().is_some_and(|root| !self.local.contains(root)) {
            return None;
        }
        self.macros.get(name).copied().or(AssertionMacro::named(name).filter(|_| self.has_sdk_glob))
    }

    fn is_in_sdk(&self, modules: &[String]) -> bool {
        match modules {
            [root, ..] if self.sdk.contains(root) => true,
            [root, rest @ ..] => self.local.contains(root) && rest.iter().any(|module| self.sdk.contains(module)),
            [] => false,
        }
    }
}

impl Visit<'_> for ImportedNames {
    fn visit_item(&mut self, item: &Item) {
        self.imports.add(item);
        if let Item::Mod(module) = item {
            self.local.insert(module.ident.to_string());
        }
        visit::visit_item(self, item);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.imports.add_from_tokens(call.tokens.clone());
    }
}
