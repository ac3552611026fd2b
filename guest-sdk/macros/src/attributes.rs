//! What a function's other attributes say. Inside an `impl` or `mod` they are still wrapped in their `cfg_attr`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, ExprLit, Lit, Meta, Result, Signature, Token, ext::IdentExt};

/// A name under which a function is exported, and the `cfg` predicate for that.
pub struct Export {
    pub name: String,
    pub condition: TokenStream,
}

pub struct Attributes(Vec<(Meta, TokenStream)>);

impl Attributes {
    pub fn new(attributes: &[Attribute]) -> Result<Self> {
        let mut all = Self(Vec::new());
        attributes.iter().try_for_each(|attribute| all.add(attribute.meta.clone(), quote!(all())))?;
        Ok(all)
    }

    fn add(&mut self, meta: Meta, condition: TokenStream) -> Result<()> {
        match meta {
            Meta::List(list) if list.path.is_ident("unsafe") => self.add(list.parse_args()?, condition),
            Meta::List(list) if list.path.is_ident("cfg_attr") => list.parse_args_with(|input: ParseStream| {
                let mut predicate = TokenStream::new();
                while !input.peek(Token![,]) {
                    predicate.extend([input.parse::<proc_macro2::TokenTree>()?]);
                }
                input.parse::<Token![,]>()?;
                let inner = Punctuated::<Meta, Token![,]>::parse_terminated(input)?;
                inner.into_iter().try_for_each(|meta| self.add(meta, quote!(all(#condition, #predicate))))
            }),
            _ => {
                self.0.push((meta, condition));
                Ok(())
            }
        }
    }

    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a (Meta, TokenStream)> {
        self.0.iter().filter(move |(meta, _)| meta.path().segments.last().is_some_and(|last| last.ident == name))
    }

    pub fn find<'a>(&'a self, name: &'a str) -> Option<&'a Meta> {
        self.named(name).map(|(meta, _)| meta).next()
    }

    /// The `cfg` predicate under which an attribute of this name applies.
    pub fn condition(&self, name: &str) -> TokenStream {
        let conditions = self.named(name).map(|(_, condition)| condition);
        quote!(any(#(#conditions),*))
    }

    pub fn exports(&self, signature: &Signature) -> Result<Vec<Export>> {
        let mut exports = Vec::new();
        for (meta, condition) in self.named("export_name") {
            let mut value = &meta.require_name_value()?.value;
            // A fragment of `macro_rules!` arrives in an invisible group.
            while let Expr::Group(group) = value {
                value = &group.expr;
            }
            let Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) = value else {
                let message =
                    r#"a contract needs this name as a literal; give the function `#[contract(export = "...")]`"#;
                return Err(Error::new_spanned(value, message));
            };
            exports.push(Export { name: name.value(), condition: condition.clone() });
        }
        if self.find("no_mangle").is_some() {
            let (unmangled, renamed) = (self.condition("no_mangle"), self.condition("export_name"));
            let name = signature.ident.unraw().to_string();
            exports.push(Export { name, condition: quote!(all(#unmangled, not(#renamed))) });
        }
        Ok(exports)
    }
}
