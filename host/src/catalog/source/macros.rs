//! The SDKs' assertion macros: what each declares, and where its message is.

use crate::catalog::{AssertionKind, Guidance};
use proc_macro2::{Group, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Lit, Token};

#[derive(Clone, Copy)]
pub(super) struct AssertionMacro {
    pub(super) kind: AssertionKind,
    pub(super) guidance: Option<Guidance>,
}

impl AssertionMacro {
    pub(super) fn named(name: &str) -> Option<Self> {
        use AssertionKind::*;
        let numeric = |maximize| Some(Guidance::Numeric { maximize });
        let (kind, guidance) = match name.strip_prefix("assert_")? {
            "always" => (Always, None),
            "always_or_unreachable" => (AlwaysOrUnreachable, None),
            "sometimes" => (Sometimes, None),
            "reachable" => (Reachable, None),
            "unreachable" => (Unreachable, None),
            "always_greater_than" | "always_greater_than_or_equal_to" => (Always, numeric(false)),
            "always_less_than" | "always_less_than_or_equal_to" => (Always, numeric(true)),
            "sometimes_greater_than" | "sometimes_greater_than_or_equal_to" => (Sometimes, numeric(true)),
            "sometimes_less_than" | "sometimes_less_than_or_equal_to" => (Sometimes, numeric(false)),
            "always_some" => (Always, Some(Guidance::Boolean { maximize: false })),
            "sometimes_all" => (Sometimes, Some(Guidance::Boolean { maximize: true })),
            _ => return None,
        };
        Some(AssertionMacro { kind, guidance })
    }

    /// The message among a call's arguments, if it is a string literal.
    pub(super) fn message(self, arguments: TokenStream) -> Option<String> {
        let operands = match (self.kind, self.guidance) {
            (_, Some(Guidance::Numeric { .. })) => 2,
            (AssertionKind::Reachable | AssertionKind::Unreachable, _) => 0,
            _ => 1,
        };
        let parser = |input: ParseStream| {
            for _ in 0..operands {
                match self.guidance {
                    Some(Guidance::Boolean { .. }) => drop(input.parse::<Group>()?),
                    _ => drop(input.parse::<Expr>()?),
                }
                input.parse::<Token![,]>()?;
            }
            let message = input.parse::<Expr>()?;
            input.parse::<TokenStream>()?;
            Ok(message)
        };
        match parser.parse2(without_dollars(arguments)).ok()? {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(message), .. }) => Some(message.value()),
            _ => None,
        }
    }
}

/// Makes the `$operand` of a `macro_rules!` body parse as an expression.
fn without_dollars(tokens: TokenStream) -> TokenStream {
    let keep = |token| match token {
        TokenTree::Punct(punct) if punct.as_char() == '$' => None,
        TokenTree::Group(group) => Some(Group::new(group.delimiter(), without_dollars(group.stream())).into()),
        token => Some(token),
    };
    tokens.into_iter().filter_map(keep).collect()
}
