//! Signatures: names and types for a core function's values.

use crate::diagnostic::{Diagnostic, Text};
use crate::expr::syntax::{Parser, spell};
use crate::expr::{IntType, Type};
use std::fmt;
use std::sync::Arc;
use wasmparser::ValType;

#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    pub parameters: Vec<Parameter>,
    pub results: Vec<ValueType>,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub ty: ValueType,
    /// The callee frees it.
    pub is_owned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueType {
    Int(IntType),
    /// A narrow integer whose core value may have anything in its upper bits, as under Rust's own ABI.
    Low(IntType),
    /// An i32 or i64 that nothing declares. It is read as signed, and a step may also give it unsigned.
    Undeclared {
        bits: u32,
    },
    F32,
    F64,
    Bool,
    Char,
    Pointer,
    Bytes,
    String,
    CString,
    V128,
    Ref,
}

const NAMED: [(&str, ValueType); 10] = [
    ("f32", ValueType::F32),
    ("f64", ValueType::F64),
    ("bool", ValueType::Bool),
    ("char", ValueType::Char),
    ("ptr", ValueType::Pointer),
    ("bytes", ValueType::Bytes),
    ("string", ValueType::String),
    ("cstr", ValueType::CString),
    ("v128", ValueType::V128),
    ("ref", ValueType::Ref),
];

impl ValueType {
    pub(crate) fn of_core(core: ValType) -> ValueType {
        match core {
            ValType::I32 => ValueType::Undeclared { bits: 32 },
            ValType::I64 => ValueType::Undeclared { bits: 64 },
            ValType::F32 => ValueType::F32,
            ValType::F64 => ValueType::F64,
            ValType::V128 => ValueType::V128,
            ValType::Ref(_) => ValueType::Ref,
        }
    }

    pub(crate) fn is_buffer(self) -> bool {
        matches!(self, ValueType::Bytes | ValueType::String | ValueType::CString)
    }

    pub(crate) fn has_length(self) -> bool {
        matches!(self, ValueType::Bytes | ValueType::String)
    }

    /// Whether every core value is one of this type.
    pub(crate) fn takes_any_bits(self) -> bool {
        match self {
            ValueType::Int(int) => int.bits >= 32,
            other => !other.is_buffer() && !matches!(other, ValueType::Bool | ValueType::Char),
        }
    }

    pub(crate) fn with_open_upper_bits(self) -> ValueType {
        match self {
            ValueType::Int(int) if int.bits < 32 => ValueType::Low(int),
            other => other,
        }
    }

    /// How many core values it takes.
    pub(crate) fn width(self) -> usize {
        1 + usize::from(self.has_length())
    }

    /// Whether a core value of this type can carry it, or a part of it.
    pub(crate) fn is_carried_by(self, core: ValType, address: ValType) -> bool {
        match self {
            ValueType::Int(IntType { bits, .. })
            | ValueType::Low(IntType { bits, .. })
            | ValueType::Undeclared { bits } => core == if bits == 64 { ValType::I64 } else { ValType::I32 },
            ValueType::Bool | ValueType::Char => core == ValType::I32,
            ValueType::Pointer | ValueType::Bytes | ValueType::String | ValueType::CString => core == address,
            ValueType::F32 | ValueType::F64 | ValueType::V128 | ValueType::Ref => ValueType::of_core(core) == self,
        }
    }

    /// Its type in expressions.
    pub(crate) fn ty(self) -> Type {
        match self {
            ValueType::Int(_) | ValueType::Low(_) | ValueType::Undeclared { .. } | ValueType::Pointer => Type::Int,
            ValueType::Char => Type::Char,
            ValueType::F32 | ValueType::F64 => Type::Double,
            ValueType::Bool => Type::Bool,
            ValueType::Bytes | ValueType::V128 => Type::Bytes,
            ValueType::String | ValueType::CString => Type::String,
            ValueType::Ref => Type::Ref,
        }
    }
}

impl Signature {
    pub(crate) fn parse(text: &Arc<Text>) -> Result<Signature, Diagnostic> {
        let mut parser = Parser::new(text);
        parser.expect("(")?;
        let mut names = Vec::new();
        let parameters = parser.separated(")", |parser| {
            let name = parser.name("a parameter's name")?;
            if matches!(name.text.as_str(), "it" | "ret") {
                return Err(Diagnostic::at(
                    &name.span,
                    format!("a parameter cannot be named `{}`: clauses need that name", name.text),
                ));
            }
            if names.contains(&name.text) {
                return Err(Diagnostic::at(&name.span, format!("two parameters are named `{}`", name.text)));
            }
            names.push(name.text.clone());
            parser.expect(":").map_err(|error| error.help("a parameter is a name and a type, as in `x: s32`"))?;
            let (ty, is_owned) = value_type(parser)?;
            Ok(Parameter { name: name.text, ty, is_owned })
        })?;
        let result = |parser: &mut Parser| value_type(parser).map(|(ty, _)| ty);
        let results = match () {
            _ if !parser.eat("->") => Vec::new(),
            _ if parser.eat("(") => parser.separated(")", result)?,
            _ => vec![result(&mut parser)?],
        };
        parser.expect_end("`->` or the end of the signature")?;
        Ok(Signature { parameters, results })
    }

    pub(crate) fn parameter_types(&self) -> impl Iterator<Item = ValueType> {
        self.parameters.iter().map(|parameter| parameter.ty)
    }

    /// Rust's own ABI does not extend a small integer.
    pub(crate) fn leave_upper_bits_open(&mut self) {
        for ty in self.parameters.iter_mut().map(|parameter| &mut parameter.ty).chain(&mut self.results) {
            *ty = ty.with_open_upper_bits();
        }
    }

    /// The type of `ret`.
    pub(crate) fn result_type(&self) -> Type {
        match self.results[..] {
            [] => Type::Nothing,
            [only] => only.ty(),
            _ => Type::Tuple(self.results.iter().map(|result| result.ty()).collect()),
        }
    }
}

/// Also whether it is `owned`.
pub(crate) fn value_type(parser: &mut Parser) -> Result<(ValueType, bool), Diagnostic> {
    let is_owned = parser.eat("owned");
    let is_low = parser.eat("low");
    let name = parser.name("a type")?;
    let signed_spelling = name.text.strip_prefix('i').map(|bits| format!("s{bits}"));
    let int = IntType::named(signed_spelling.as_ref().unwrap_or(&name.text)).map(ValueType::Int);
    match int.or(NAMED.iter().find(|(known, _)| *known == name.text).map(|(_, ty)| *ty)) {
        Some(ty) if is_owned && !ty.is_buffer() => {
            Err(Diagnostic::at(&name.span, "only bytes, a string or a cstr can be `owned`"))
        }
        Some(ty) if is_low && ty.with_open_upper_bits() == ty => {
            Err(Diagnostic::at(&name.span, "only an integer of 8 or 16 bits can be `low`"))
        }
        Some(ty) => Ok((if is_low { ty.with_open_upper_bits() } else { ty }, is_owned)),
        None => Err(Diagnostic::at(&name.span, format!("unknown type `{}`", name.text))
            .suggest(&name.text, IntType::NAMES.into_iter().chain(NAMED.map(|(known, _)| known)))),
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ValueType::Int(int) => write!(f, "{int}"),
            ValueType::Low(int) => write!(f, "low {int}"),
            ValueType::Undeclared { bits } => write!(f, "i{bits}"),
            named => f.write_str(NAMED.iter().find(|(_, ty)| ty == named).map_or("", |(name, _)| name)),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameter =
            |p: &Parameter| format!("{}: {}{}", spell(&p.name), if p.is_owned { "owned " } else { "" }, p.ty);
        write!(f, "({})", self.parameters.iter().map(parameter).collect::<Vec<_>>().join(", "))?;
        match &self.results[..] {
            [] => Ok(()),
            [only] => write!(f, " -> {only}"),
            several => write!(f, " -> ({})", several.iter().map(ValueType::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
