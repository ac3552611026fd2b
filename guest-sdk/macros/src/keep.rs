//! Makes the linker take an object file.
//!
//! It takes a dependency's object file only if something refers to it, and drops the custom sections of the others.
//! An export counts as a reference, and is the only one that a library can make: `#[used]` has no such effect on wasm.

use std::any::TypeId;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use proc_macro2::TokenStream;
use quote::quote;

/// An empty exported static. It lies in the same object file as the statics beside it.
///
/// Its name differs between all the expansions in a guest, and not between two builds. It also tells which section
/// the guest should have.
pub fn export(section: &str) -> TokenStream {
    // A place in the source will not do, since another macro can expand it many times.
    static EXPANSIONS: AtomicU32 = AtomicU32::new(0);
    let name = format!("proviso-keep:{section}:{:016x}:{}", crate_id(), EXPANSIONS.fetch_add(1, Relaxed));
    quote! {
        #[unsafe(export_name = #name)]
        static __PROVISO_KEEP: () = ();
    }
}

/// Tells apart the crates of one guest, as the compiler does: by name and `-C metadata`. Cargo's variables stand in
/// where the arguments come from a file.
pub fn crate_id() -> u64 {
    let mut hasher = DefaultHasher::new();
    // Each copy of these macros counts its own expansions, and has types of its own.
    struct Copy;
    TypeId::of::<Copy>().hash(&mut hasher);
    for variable in ["CARGO_PKG_NAME", "CARGO_PKG_VERSION", "CARGO_CRATE_NAME", "CARGO_BIN_NAME"] {
        std::env::var_os(variable).hash(&mut hasher);
    }
    let arguments: Vec<_> = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
    for (before, argument) in arguments.iter().zip(arguments.iter().skip(1)) {
        let is_name = before == "--crate-name" || argument.starts_with("--crate-name=");
        if is_name || argument.contains("metadata=") {
            argument.hash(&mut hasher);
        }
    }
    hasher.finish()
}
