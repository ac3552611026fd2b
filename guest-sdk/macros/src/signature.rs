//! A signature from Rust types. The compiler names each type, so an alias means what it stands for.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Lifetime, Pat, ReceiverKind, ReturnType, Signature, Type, ext::IdentExt, parse_quote};

use crate::document;

/// The parameters' names in clauses. One that has none is `argN`.
pub fn names(signature: &Signature) -> Vec<String> {
    let name = |(index, input): (usize, &FnArg)| match input {
        FnArg::Receiver(_) => "self".to_owned(),
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(pattern) => pattern.ident.unraw().to_string(),
            _ => format!("arg{index}"),
        },
    };
    signature.inputs.iter().enumerate().map(name).collect()
}

/// Constant strings that join to the `signature` line. They need [`type_names`] in scope.
pub fn pieces(signature: &Signature) -> Vec<TokenStream> {
    let mut pieces = vec![quote!("signature = \"(")];
    for (index, (name, input)) in names(signature).iter().zip(&signature.inputs).enumerate() {
        let label = format!("{}{name}: ", if index == 0 { "" } else { ", " });
        let type_name = match input {
            FnArg::Typed(typed) => type_name(&typed.ty),
            FnArg::Receiver(receiver) => match &receiver.kind {
                ReceiverKind::Reference(..) => quote!("ptr"),
                ReceiverKind::Typed(_, rust) => type_name(rust),
                _ => type_name(&syn::parse_quote_spanned!(receiver.span()=> Self)),
            },
        };
        pieces.extend([quote!(#label), type_name]);
    }
    pieces.push(quote!(")"));
    if let ReturnType::Type(_, rust) = &signature.output
        && !matches!(&**rust, Type::Never(_))
    {
        let name = type_name(rust);
        pieces.extend([quote!(if #name.is_empty() { "" } else { " -> " }), name]);
    }
    let end = document::line("\"", signature.ident.span());
    pieces.push(quote!(#end));
    pieces
}

fn type_name(rust: &Type) -> TokenStream {
    if matches!(rust, Type::FnPtr(_)) {
        return quote!("ptr");
    }
    let mut detached = rust.clone();
    Detach.visit_type_mut(&mut detached);
    quote_spanned!(rust.span()=> <#detached as __ProvisoType>::NAME)
}

/// Takes out of a type what an item inside the function cannot name.
struct Detach;

impl VisitMut for Detach {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", Span::call_site());
    }

    fn visit_type_mut(&mut self, rust: &mut Type) {
        match rust {
            Type::Path(path) if path.path.is_ident("Self") => {
                *rust = syn::parse_quote_spanned!(path.span()=> __ProvisoSelf);
            }
            _ => visit_mut::visit_type_mut(self, rust),
        }
    }
}

/// The trait that names the Rust types which are passed as one core value.
pub fn type_names(signature: &Signature) -> TokenStream {
    // Rust's own ABI does not extend a small integer.
    let is_rust_abi = signature.abi.as_ref().is_none_or(|abi| abi.name.as_ref().is_some_and(|it| it.value() == "Rust"));
    let implement = |generics: TokenStream, rust: Type, name: TokenStream| quote!(impl<#generics> __ProvisoType for #rust { const NAME: &'static str = #name; });
    let mut impls = vec![implement(quote!(), parse_quote!(()), quote!(""))];
    for name in "i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64 bool char".split(' ') {
        let primitive = syn::Ident::new(name, Span::call_site());
        let signed = name.strip_prefix('i').map_or(name.to_owned(), |bits| format!("s{bits}"));
        let name = match signed.strip_suffix("size") {
            Some(sign) => {
                let (narrow, wide) = (format!("{sign}32"), format!("{sign}64"));
                quote!(if ::core::primitive::usize::BITS == 64 { #wide } else { #narrow })
            }
            None if is_rust_abi && matches!(&signed[1..], "8" | "16") => {
                let low = format!("low {signed}");
                quote!(#low)
            }
            None => quote!(#signed),
        };
        impls.push(implement(quote!(), parse_quote!(::core::primitive::#primitive), name.clone()));
        if signed.starts_with(['s', 'u']) {
            impls.push(implement(quote!(), parse_quote!(::core::num::NonZero<::core::primitive::#primitive>), name));
        }
    }
    // `T` is sized, which leaves out the pointers that carry a length.
    let never_null = [quote!(&T), quote!(&mut T), quote!(::core::ptr::NonNull<T>)];
    let optional = never_null.clone().map(|pointer| quote!(::core::option::Option<#pointer>));
    for pointer in [quote!(*const T), quote!(*mut T)].into_iter().chain(never_null).chain(optional) {
        impls.push(implement(quote!(T), parse_quote!(#pointer), quote!("ptr")));
    }
    quote! {
        struct __ProvisoSelf;
        #[diagnostic::on_unimplemented(
            message = "a contract cannot derive how `{Self}` is passed",
            label = "not a number, a `bool`, a `char` or a thin pointer",
            note = "give the contract a `signature`"
        )]
        trait __ProvisoType {
            const NAME: &'static str;
        }
        #(#[diagnostic::do_not_recommend] #impls)*
    }
}
