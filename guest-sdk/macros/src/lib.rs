//! The `#[contract]` attribute. Use it through `wasm-proviso-guest`.
//!
//! What it expands to names only `core`, since a procedural macro cannot know what that crate was renamed to.

#![deny(missing_docs)]

mod attributes;
mod bindgen;
mod contract;
mod document;
mod embed;
mod group;
mod keep;
mod signature;

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{Error, Item, Result};

use crate::contract::Contract;

/// Embeds a contract in the guest, with a signature derived from the Rust types.
///
/// It goes on an exported function, which may be a `#[wasm_bindgen]` one, or on an `impl` or inline `mod` for all the
/// exported functions inside. The nearest attribute applies alone.
///
/// Arguments are the keys of a contract in a spec file, written as inline TOML:
///
/// ```
/// # use wasm_proviso_guest_macros::contract;
/// #[contract(
///     args = { x = "it >= 0", y = "it >= 0" },
///     fn = "ret >= x && ret >= y",
///     raises = [],
///     sometimes = { "y wins" = "ret == y && x != y" },
/// )]
/// #[unsafe(no_mangle)]
/// pub extern "C" fn max_int(x: i32, y: i32) -> i32 {
///     x.max(y)
/// }
/// ```
///
/// | Key | Value |
/// |---|---|
/// | `requires`, `ret`, `fn`, `fn_p`, `sometimes` | a clause, a list of them, or a table of named ones |
/// | `args` | a table of those, by parameter |
/// | `raises` | a kind of trap, a list of them, or a table of kind to condition |
/// | `before`, `after`, `on_error`, `calls`, `optional`, `pure` | as in a spec file |
/// | `signature` | replaces the derived one, such as to pass an address and a length as one `string` |
/// | `export` | the name under which other code, such as a bindings generator, exports the function |
/// | `name`, `predicates` | the prefix of the ids, and the predicates of all contracts with that prefix |
///
/// A contract that would apply to no export is a compile error in a wasm build. The host checks the clauses, so a
/// native build checks nothing.
#[proc_macro_attribute]
pub fn contract(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item.clone()).unwrap_or_else(|error| {
        // The item stays, so that its uses add no errors of their own.
        [error.into_compile_error().into(), item].into_iter().collect()
    })
}

/// Keeps the catalog record beside it in the linked guest. Not part of the API.
#[doc(hidden)]
#[proc_macro]
pub fn keep(_: TokenStream) -> TokenStream {
    keep::export("catalog").into()
}

fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let contract: Contract = syn::parse(arguments)?;
    let mut item: Item = syn::parse(item)?;
    match &mut item {
        Item::Fn(function) => embed::own(&contract, function)?,
        Item::Impl(_) | Item::Mod(_) => group::apply(&contract, &mut item)?,
        _ => {
            let message = "a contract goes on a function with a body, an `impl` or a `mod`";
            return Err(Error::new(proc_macro2::Span::call_site(), message));
        }
    }
    Ok(item.into_token_stream().into())
}

/// Text that differs between the crates of one guest, and so between two copies of the SDK.
#[doc(hidden)]
#[proc_macro]
pub fn crate_id(_: TokenStream) -> TokenStream {
    format!("{:016x}", keep::crate_id()).into_token_stream().into()
}
