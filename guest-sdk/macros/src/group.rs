//! A contract on an `impl` or a `mod`, which goes to every export inside that has no nearer one.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, ImplItem, Item, ItemImpl, ItemMod, Macro, Result};

use crate::attributes::Attributes;
use crate::contract::Contract;
use crate::embed::{self, Function};

/// Macros that stand for items, and are known to export none.
const HARMLESS_MACROS: [&str; 4] = ["macro_rules", "thread_local", "lazy_static", "bitflags"];

pub fn apply(contract: &Contract, group: &mut Item) -> Result<()> {
    if let Some(export) = contract.get("export") {
        return Err(Error::new(export.key.span(), "`export` names one function: put it in that function's contract"));
    }
    if let Item::Impl(ItemImpl { attrs, .. }) | Item::Mod(ItemMod { attrs, .. }) = &*group
        && let Some(second) = Attributes::new(attrs)?.find("contract")
    {
        return Err(Error::new_spanned(second.path(), "an item has one contract: put the clauses together"));
    }
    let mut walk = Walk { contract, overridden: Vec::new(), applied: Vec::new(), outcome: Ok(()) };
    walk.visit_item_mut(group);
    walk.outcome?;

    let message = "this contract would never be checked: no exported function inside is without one of its own";
    let error = embed::fail_unless(&walk.applied, Span::call_site(), message);
    *group = Item::Verbatim(quote!(#group #error));
    Ok(())
}

/// Whether wasm-bindgen exports its methods. If that attribute came first, it has marked each of them instead.
fn has_bindings(block: &ItemImpl) -> bool {
    let has = |attributes: &[Attribute], name| Attributes::new(attributes).is_ok_and(|all| all.find(name).is_some());
    let is_marked = |item: &ImplItem| matches!(item, ImplItem::Fn(it) if has(&it.attrs, "__wasm_bindgen_class_marker"));
    has(&block.attrs, "wasm_bindgen") || block.items.iter().any(is_marked)
}

struct Walk<'a> {
    contract: &'a Contract,
    /// For each item around this point, the `cfg` predicate under which it has a contract of its own.
    overridden: Vec<TokenStream>,
    /// For each export, the `cfg` predicate under which it gets the contract.
    applied: Vec<TokenStream>,
    outcome: Result<()>,
}

impl Walk<'_> {
    fn note(&mut self, outcome: Result<()>) {
        match (&mut self.outcome, outcome) {
            (Err(earlier), Err(error)) => earlier.combine(error),
            (Ok(()), outcome) => self.outcome = outcome,
            (Err(_), Ok(())) => {}
        }
    }

    /// Goes into an item, unless it has a contract of its own in every build.
    fn enter(&mut self, attributes: &[Attribute], inside: impl FnOnce(&mut Self)) {
        if attributes.iter().any(|it| it.path().segments.last().is_some_and(|last| last.ident == "contract")) {
            return;
        }
        match Attributes::new(attributes) {
            Ok(attributes) => {
                self.overridden.push(attributes.condition("contract"));
                inside(self);
                self.overridden.pop();
            }
            Err(error) => self.note(Err(error)),
        }
    }

    fn function(&mut self, function: Function) -> Result<()> {
        // Before the body gains items of ours.
        self.visit_block_mut(function.body);
        let mut exports = embed::exports(function.attributes, function.signature)?;
        if exports.is_empty() {
            return Ok(());
        }
        let overridden = &self.overridden;
        for export in &mut exports {
            let exported = &export.condition;
            export.condition = quote!(all(#exported, not(any(#(#overridden),*))));
            self.applied.push(export.condition.clone());
        }
        embed::apply(self.contract, function, &exports)
    }

    fn refuse_macro(&mut self, call: &Macro) {
        if !call.path.segments.last().is_some_and(|last| HARMLESS_MACROS.iter().any(|name| last.ident == name)) {
            let message = "a contract cannot see the functions that a macro may export: move this call outside";
            self.note(Err(Error::new_spanned(&call.path, message)));
        }
    }
}

impl VisitMut for Walk<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Fn(function) => self.enter(&function.attrs.clone(), |walk| {
                let function =
                    Function { attributes: &mut function.attrs, signature: &function.sig, body: &mut function.block };
                let outcome = walk.function(function);
                walk.note(outcome);
            }),
            Item::Mod(ItemMod { content: None, ident, .. }) => {
                let message = "a contract cannot see into another file: declare this module outside";
                self.note(Err(Error::new(ident.span(), message)));
            }
            Item::Impl(block) if has_bindings(block) => {
                let message = r#"a contract cannot tell these exports' names; give each `#[contract(export = "...")]`"#;
                self.note(Err(Error::new_spanned(&block.self_ty, message)));
            }
            Item::Mod(ItemMod { attrs, .. }) | Item::Impl(ItemImpl { attrs, .. }) => {
                self.enter(&attrs.clone(), |walk| visit_mut::visit_item_mut(walk, item));
            }
            Item::Macro(call) => self.refuse_macro(&call.mac),
            _ => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_impl_item_mut(&mut self, item: &mut ImplItem) {
        match item {
            ImplItem::Fn(method) => self.enter(&method.attrs.clone(), |walk| {
                let function =
                    Function { attributes: &mut method.attrs, signature: &method.sig, body: &mut method.block };
                let outcome = walk.function(function);
                walk.note(outcome);
            }),
            ImplItem::Macro(call) => self.refuse_macro(&call.mac),
            _ => visit_mut::visit_impl_item_mut(self, item),
        }
    }
}
