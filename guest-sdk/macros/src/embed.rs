//! Puts a contract into the function it is for.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Attribute, Block, Error, ItemFn, Result, Signature, parse_quote};

use crate::attributes::{Attributes, Export};
use crate::contract::Contract;
use crate::{bindgen, document, keep, signature};

/// A free function or a method.
pub struct Function<'a> {
    pub attributes: &'a mut Vec<Attribute>,
    pub signature: &'a Signature,
    pub body: &'a mut Block,
}

/// The `cfg` predicate of a build that carries contracts.
pub fn active() -> TokenStream {
    if cfg!(feature = "enabled") { quote!(target_family = "wasm") } else { quote!(any()) }
}

/// An item that fails a build which carries contracts, unless one of the conditions holds. Other builds are spared,
/// since a function is often exported for wasm only.
pub fn fail_unless(conditions: &[TokenStream], span: Span, message: &str) -> TokenStream {
    let (active, error) = (active(), quote_spanned!(span=> ::core::compile_error!(#message);));
    quote!(#[cfg(all(#active, not(any(#(#conditions),*))))] #error)
}

/// Applies a function's own contract.
pub fn own(contract: &Contract, function: &mut ItemFn) -> Result<()> {
    if bindgen::is_generated(&function.sig) {
        return Ok(());
    }
    let attributes = Attributes::new(&function.attrs)?;
    if let Some(second) = attributes.find("contract") {
        return Err(Error::new_spanned(second.path(), "a function has one contract: put the clauses together"));
    }
    let exports = match contract.text("export") {
        Some(name) => vec![Export { name: name.value(), condition: quote!(all()) }],
        None => exports(&function.attrs, &function.sig)?,
    };
    if exports.is_empty() {
        let name = &function.sig.ident;
        let message = format!(
            "`{name}` is not exported, so its contract would never be checked: add `#[unsafe(no_mangle)]`, or \
             `export = \"...\"` if other code exports it"
        );
        let error = fail_unless(&[], name.span(), &message);
        function.block.stmts.insert(0, parse_quote!({ #error }));
    }
    let function = Function { attributes: &mut function.attrs, signature: &function.sig, body: &mut function.block };
    apply(contract, function, &exports)
}

/// The names under which a function's attributes export it.
pub fn exports(attributes: &[Attribute], signature: &Signature) -> Result<Vec<Export>> {
    match bindgen::export(attributes, signature)? {
        Some(export) => Ok(vec![export]),
        None => Attributes::new(attributes)?.exports(signature),
    }
}

/// Embeds the contract for each export.
pub fn apply(contract: &Contract, function: Function, exports: &[Export]) -> Result<()> {
    let Function { attributes, signature, body } = function;
    let existing = Attributes::new(attributes)?;
    // Glue code may pass other values than this function takes, and a component has types of its own.
    let is_exported_directly = existing.find("no_mangle").or(existing.find("export_name")).is_some();
    let has_bindings = bindgen::export(attributes, signature)?.is_some();
    let derives_signature = (is_exported_directly || has_bindings) && contract.get("signature").is_none();
    if derives_signature {
        check_parameters(contract, signature)?;
    }
    if is_exported_directly
        && let Some(generic) = signature.generics.params.iter().find(|it| !matches!(it, syn::GenericParam::Lifetime(_)))
    {
        return Err(Error::new_spanned(generic, "a generic function is not exported, so it cannot have a contract"));
    }

    let (active, inlined) = (active(), existing.condition("inline"));
    let checks_inner_calls = contract.text("calls").is_none_or(|calls| calls.value() == "all");
    for Export { name, condition } in exports {
        let text = document::predicates(contract) + &document::function(contract, name, signature.ident.span());
        let mut pieces = vec![quote!(#text)];
        let mut support = TokenStream::new();
        if derives_signature && has_bindings {
            let line = format!("signature = \"{}\"", bindgen::signature(signature)?);
            let line = document::line(line, signature.ident.span());
            pieces.push(quote!(#line));
        } else if derives_signature {
            pieces.extend(signature::pieces(signature));
            support = signature::type_names(signature);
        }
        let section = section(&pieces);
        body.stmts.insert(
            0,
            parse_quote! {
                #[cfg(all(#active, #condition))]
                #[allow(dead_code, non_local_definitions, unused_qualifications)]
                {
                    #support
                    #section
                }
            },
        );
        if checks_inner_calls {
            // A call that was inlined cannot be checked.
            attributes.push(parse_quote!(#[cfg_attr(all(#active, #condition, not(#inlined)), inline(never))]));
        }
    }
    Ok(())
}

fn check_parameters(contract: &Contract, signature: &Signature) -> Result<()> {
    let names = signature::names(signature);
    match contract.entries("args").iter().find(|entry| !names.contains(&entry.key.value())) {
        Some(entry) => {
            let message = format!("`{}` has no parameter `{}`", signature.ident, entry.key.value());
            Err(Error::new(entry.key.span(), message))
        }
        None => Ok(()),
    }
}

/// Statements that embed the joined pieces, ended by a NUL.
fn section(pieces: &[TokenStream]) -> TokenStream {
    let keep = keep::export("spec");
    quote! {
        const __PROVISO_PIECES: &[&str] = &[#(#pieces,)* "\0"];
        const __PROVISO_LEN: usize = {
            let (mut __len, mut __pieces) = (0, __PROVISO_PIECES);
            while let [__piece, __rest @ ..] = __pieces {
                (__len, __pieces) = (__len + __piece.len(), __rest);
            }
            __len
        };
        #[unsafe(link_section = "proviso.spec")]
        static __PROVISO_SPEC: [u8; __PROVISO_LEN] = {
            let mut __bytes = [0; __PROVISO_LEN];
            let (mut __free, mut __pieces) = (__bytes.as_mut_slice(), __PROVISO_PIECES);
            while let [__piece, __rest @ ..] = __pieces {
                let (__head, __tail) = __free.split_at_mut(__piece.len());
                __head.copy_from_slice(__piece.as_bytes());
                (__free, __pieces) = (__tail, __rest);
            }
            __bytes
        };
        #keep
    }
}
