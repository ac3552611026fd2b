//! The name and the signature of the export that `#[wasm_bindgen]` makes for a function.
//!
//! Types are known by how they are spelled, since that export's convention is in no trait that a constant can read.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{
    Attribute, Error, FnArg, GenericArgument, Lit, Meta, PathArguments, Result, ReturnType, Signature, Type,
    ext::IdentExt,
};

use crate::attributes::{Attributes, Export};
use crate::signature;

/// `None` if the function has no `#[wasm_bindgen]`.
pub fn export(attributes: &[Attribute], signature: &Signature) -> Result<Option<Export>> {
    let written = Attributes::new(attributes)?;
    let (meta, condition) = match written.find("wasm_bindgen") {
        Some(meta) => (meta.clone(), written.condition("wasm_bindgen")),
        None => match attributes.iter().find_map(already_expanded) {
            Some(meta) => (meta, quote!(all())),
            None => return Ok(None),
        },
    };
    let options = meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
    let name = js_name(options).unwrap_or_else(|| signature.ident.unraw().to_string());
    Ok(Some(Export { name, condition }))
}

/// wasm-bindgen copies our attribute to the functions that it writes. The original one embeds the contract.
pub fn is_generated(function: &Signature) -> bool {
    let name = function.ident.to_string();
    name.starts_with("__wasm_bindgen_generated_") || name.starts_with("__wbindgen_describe_")
}

/// A `#[wasm_bindgen]` above ours is gone by now, but it leaves an `#[allow]` whose span is its own text.
fn already_expanded(attribute: &Attribute) -> Option<Meta> {
    let text = attribute.path().get_ident().filter(|name| *name == "allow")?.span().source_text()?;
    let meta = match Attribute::parse_outer.parse_str(&text) {
        Ok(mut written) => written.pop()?.meta,
        // That of a `cfg_attr` has no brackets.
        Err(_) => syn::parse_str(&text).ok()?,
    };
    meta.path().segments.last().is_some_and(|last| last.ident == "wasm_bindgen").then_some(meta)
}

fn js_name(options: TokenStream) -> Option<String> {
    let mut rest = options.into_iter().skip_while(|token| token.to_string() != "js_name");
    match rest.nth(2)? {
        TokenTree::Literal(literal) => match Lit::new(literal) {
            Lit::Str(name) => Some(name.value()),
            _ => None,
        },
        name => Some(name.to_string()),
    }
}

pub fn signature(function: &Signature) -> Result<String> {
    if let Some(keyword) = function.asyncness {
        return Err(Error::new(keyword.span, "a contract cannot see the result of an `async` function"));
    }
    let mut parameters = Vec::new();
    for (name, input) in signature::names(function).iter().zip(&function.inputs) {
        let FnArg::Typed(typed) = input else { return Err(unknown(input)) };
        parameters.push(format!("{name}: {}", value(&typed.ty).ok_or_else(|| unknown(&typed.ty))?));
    }
    let result = match &function.output {
        ReturnType::Type(_, rust) if !is_unit(rust) => format!(" -> {}", result(rust).ok_or_else(|| unknown(rust))?),
        _ => String::new(),
    };
    Ok(format!("({}){result}", parameters.join(", ")))
}

fn unknown(rust: &impl ToTokens) -> Error {
    let written = rust.to_token_stream().to_string().replace("& ", "&").replace(" < ", "<").replace(" >", ">");
    let message = format!("a contract cannot derive how wasm-bindgen passes `{written}`: give it a `signature`");
    Error::new_spanned(rust, message)
}

fn is_unit(rust: &Type) -> bool {
    matches!(rust, Type::Tuple(tuple) if tuple.elems.is_empty())
}

/// The last name of a path, and its first type argument.
fn named(rust: &Type) -> Option<(String, Option<&Type>)> {
    let last = match rust {
        Type::Group(group) => return named(&group.elem),
        Type::Path(path) => path.path.segments.last()?,
        _ => return None,
    };
    let PathArguments::AngleBracketed(list) = &last.arguments else { return Some((last.ident.to_string(), None)) };
    let GenericArgument::Type(first) = list.args.first()? else { return None };
    Some((last.ident.to_string(), Some(first)))
}

fn result(rust: &Type) -> Option<String> {
    match named(rust)? {
        (name, Some(ok)) if name == "Result" && is_unit(ok) => Some("result<_, owned js>".to_owned()),
        (name, Some(ok)) if name == "Result" => Some(format!("result<{}, owned js>", value(ok)?)),
        _ => value(rust),
    }
}

fn value(rust: &Type) -> Option<String> {
    // The guest frees even what its function only borrows.
    if let Some(buffer) = buffer(rust) {
        return Some(format!("owned {buffer}"));
    }
    if let Type::Reference(reference) = rust {
        return (named(&reference.elem)?.0 == "JsValue").then(|| "js".to_owned());
    }
    match named(rust)? {
        (name, Some(inner)) if name == "Option" => option(inner),
        (name, None) if name == "JsValue" => Some("owned js".to_owned()),
        _ => scalar(rust),
    }
}

fn option(inner: &Type) -> Option<String> {
    if let Some(buffer) = buffer(inner) {
        return Some(format!("owned option<{buffer}>"));
    }
    let inner = scalar(inner)?;
    match inner.as_str() {
        "s64" | "u64" | "f64" => Some(format!("option<{inner}>")),
        // Versions of wasm-bindgen differ in what stands for `None` here.
        "s32" | "u32" | "f32" => None,
        _ => Some(format!("option<{inner}, 0xFFFFFF>")),
    }
}

fn buffer(rust: &Type) -> Option<String> {
    let contents = |rust: &Type| match rust {
        Type::Slice(slice) => list(&slice.elem),
        _ => (named(rust)?.0 == "str").then(|| "string".to_owned()),
    };
    if let Type::Reference(reference) = rust {
        return contents(&reference.elem).filter(|_| reference.mutability.is_none());
    }
    let (name, argument) = named(rust)?;
    match name.as_str() {
        "String" => Some("string".to_owned()),
        "Vec" => list(argument?),
        "Box" => contents(argument?),
        _ => None,
    }
}

fn list(item: &Type) -> Option<String> {
    match scalar(item)?.as_str() {
        "u8" => Some("bytes".to_owned()),
        "bool" | "char" => None,
        number => Some(format!("list<{number}>")),
    }
}

fn scalar(rust: &Type) -> Option<String> {
    let (name, _) = named(rust)?;
    match name.as_str() {
        "i8" | "i16" | "i32" | "i64" => Some(name.replace('i', "s")),
        "u8" | "u16" | "u32" | "u64" | "f32" | "f64" | "bool" | "char" => Some(name),
        "isize" => Some("s32".to_owned()),
        "usize" => Some("u32".to_owned()),
        _ => None,
    }
}
