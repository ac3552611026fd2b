//! Reads types and signatures, with the names that specs and the guest give to types.

use super::types::{NAMED, is_wide};
use super::{Custom, Direction, Enum, Formula, Parameter, Signature, Struct, ValueType, Wit};
use crate::diagnostic::{Diagnostic, Span, Text};
use crate::expr::check::{Checker, GuestNames, Scope, SlotTable, SpecNames, TypeNames, Variable};
use crate::expr::syntax::{ExprKind, Name, Parser, parse_expression};
use crate::expr::{IntType, Type, Value};
use crate::limits::{TYPE_NESTING, TYPE_PARTS, VALUE_BYTES};
use indexmap::IndexMap;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

const KEYWORDS: [&str; 12] =
    ["list", "option", "result", "handle", "json", "js", "map", "enum", "owned", "low", "out", "inout"];

/// An entry of `[types]`.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub name: Arc<Text>,
    pub ty: Arc<Text>,
    /// These two are for a type with a convention of its own.
    pub read: Option<Arc<Text>>,
    pub write: Option<Arc<Text>>,
}

/// What a component, or a module's debug information, declares.
pub(crate) trait GuestTypes {
    /// The error says why a type of this name cannot be used.
    fn named(&self, name: &str) -> Option<Result<ValueType, String>>;
    fn constant(&self, name: &str) -> Option<i128>;
    fn is_component(&self) -> bool;
    /// Those that are worth suggesting.
    fn names(&self) -> Vec<String>;
}

pub(crate) struct TypeScope {
    declared: IndexMap<String, Declaration>,
    from_guest: Option<Box<dyn GuestTypes>>,
    pub address_bytes: usize,
    resolved: RefCell<HashMap<String, ValueType>>,
    constants: RefCell<HashMap<String, i128>>,
    /// The names whose declarations are being read, outermost first.
    resolving: RefCell<Vec<String>>,
    depth: Cell<usize>,
    /// Set when an `owned` has been read, however deep in a type.
    saw_owned: Cell<bool>,
}

type Parsed<T = ValueType> = Result<T, Diagnostic>;

impl TypeScope {
    /// Of two declarations with one name, the first wins.
    pub(crate) fn new(
        declarations: impl Iterator<Item = Declaration>,
        from_guest: Option<Box<dyn GuestTypes>>,
        address_bytes: usize,
    ) -> Rc<TypeScope> {
        let mut declared = IndexMap::new();
        declarations.for_each(|it| _ = declared.entry(it.name.value.clone()).or_insert(it));
        let (resolved, constants, resolving, depth, saw_owned) = Default::default();
        Rc::new(TypeScope { declared, from_guest, address_bytes, resolved, constants, resolving, depth, saw_owned })
    }

    /// All that is wrong with the declarations. From then on, their constants are known.
    pub(crate) fn check_declarations(&self) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for (name, declaration) in &self.declared {
            if is_type_word(name) {
                errors.push(Diagnostic::at(
                    &declaration.name.place,
                    format!("`{name}` is already a type, or a word of types"),
                ));
            }
            errors.extend(self.declared_type(declaration).err());
        }
        errors
    }

    /// A whole text that is one type. Its lengths may use the values that are `seen`.
    pub(crate) fn parse_type(&self, text: &Arc<Text>, seen: &[(&str, &ValueType)]) -> Parsed {
        let mut parser = Parser::new(text);
        let ty = self.value_type(&mut parser)?;
        parser.expect_end("the end of the type")?;
        self.check_lengths(&ty, seen).map(|()| ty)
    }

    /// `is_passed` says that its values cross into wasm, and so need a layout.
    pub(crate) fn parse_signature(&self, text: &Arc<Text>, is_passed: bool) -> Parsed<Signature> {
        let parser = &mut Parser::new(text);
        let whole = |parser: &mut Parser| {
            let start = parser.next_span();
            let ty = self.value_type(parser)?;
            match why_not_passed(&ty).filter(|_| is_passed) {
                Some(why) => Err(Diagnostic::at(&parser.since(&start), why)),
                None => Ok(ty),
            }
        };
        parser.expect("(")?;
        let mut names = Vec::new();
        let parameters = parser.separated(")", |parser| {
            let name = new_name(parser, &mut names, "parameter")?;
            if matches!(name.text.as_str(), "it" | "ret") {
                let message = format!("a parameter cannot be named `{}`: clauses need that name", name.text);
                return Err(Diagnostic::at(&name.span, message));
            }
            parser.expect(":").map_err(|error| error.help("a parameter is a name and a type, as in `x: s32`"))?;
            self.saw_owned.set(false);
            let is_owned = parser.is("owned")
                && (parser.is_next_but_one("out") || parser.is_next_but_one("inout"))
                && parser.eat("owned");
            let direction = match () {
                _ if parser.eat("out") => Direction::Out,
                _ if parser.eat("inout") => Direction::InOut,
                _ => Direction::In,
            };
            let is_starred = parser.is("*") || (parser.is("owned") && parser.is_next_but_one("*"));
            let ty = match whole(parser)? {
                run @ (ValueType::Bytes | ValueType::String | ValueType::List(_) | ValueType::Sized(..))
                    if !is_starred =>
                {
                    run
                }
                written if direction != Direction::In => ValueType::PointerTo(written.into()),
                other => other,
            };
            Ok(Parameter { name: name.text, ty, is_owned: is_owned || self.saw_owned.get(), direction })
        })?;
        self.saw_owned.set(false);
        let results = match () {
            _ if !parser.eat("->") => Vec::new(),
            _ if parser.eat("(") => parser.separated(")", whole)?,
            _ => vec![whole(parser)?],
        };
        parser.expect_end("`->` or the end of the signature")?;
        let signature = Signature { parameters, results, owns_results: self.saw_owned.get(), has_return_area: false };

        let mut seen: Vec<_> = signature.parameters.iter().map(|it| (it.name.as_str(), &it.ty)).collect();
        let (later, at_entry): (Vec<_>, Vec<_>) = signature
            .parameters
            .iter()
            .partition(|it| it.direction == Direction::Out && matches!(it.ty, ValueType::PointerTo(_)));
        at_entry.iter().try_for_each(|it| self.check_lengths(&it.ty, &seen))?;
        seen.extend(signature.results.first().filter(|_| signature.results.len() == 1).map(|ty| ("ret", ty)));
        later.iter().map(|it| &it.ty).chain(&signature.results).try_for_each(|ty| self.check_lengths(ty, &seen))?;
        Ok(signature)
    }

    fn value_type(&self, parser: &mut Parser) -> Parsed {
        let start = parser.next_span();
        if self.depth.get() == TYPE_NESTING {
            return Err(Diagnostic::at(
                &start,
                format!("this type is nested more than {TYPE_NESTING} deep, which is the limit"),
            ));
        }
        self.depth.update(|depth| depth + 1);
        let ty = self.qualified_type(parser);
        self.depth.update(|depth| depth - 1);
        let (ty, mut parts) = (ty?, 0);
        if ty.any(&mut |_| {
            parts += 1;
            parts > TYPE_PARTS
        }) || depth_of(&ty) > TYPE_NESTING
        {
            let message = format!(
                "this type has more than {TYPE_PARTS} parts, or is nested more than {TYPE_NESTING} deep, which is the limit"
            );
            return Err(Diagnostic::at(&parser.since(&start), message));
        }
        if ty.size_and_align(self.address_bytes).0 > VALUE_BYTES {
            return Err(Diagnostic::at(&parser.since(&start), "this type is larger than the limit of a value"));
        }
        Ok(ty)
    }

    fn qualified_type(&self, parser: &mut Parser) -> Parsed {
        let (is_owned, is_low, start) = (parser.eat("owned"), parser.eat("low"), parser.next_span());
        let mut ty = if parser.eat("*") {
            match self.value_type(parser)? {
                run @ ValueType::Sized(..) => run,
                other => ValueType::PointerTo(other.into()),
            }
        } else {
            self.bare_type(parser)?
        };
        let mut counts = Vec::new();
        while counts.len() < TYPE_NESTING && parser.eat("[") {
            let syntax = parser.expression()?;
            parser.expect("]")?;
            match (&ty, &syntax.kind) {
                (ValueType::Bytes | ValueType::String | ValueType::List(_), _) => {
                    ty = ValueType::Sized(ty.into(), Arc::new(Formula { syntax, checked: OnceLock::new() }))
                }
                (_, &ExprKind::Literal(Value::Int(count))) if (1..=VALUE_BYTES as i128).contains(&count) => {
                    counts.push(count as usize)
                }
                _ => {
                    let error = Diagnostic::at(&syntax.span, "the length of an array must be a positive number");
                    return Err(error.help(format!("for an address of so many items, write `list<{ty}>[...]`")));
                }
            }
        }
        // As in C, the first count is the outermost.
        ty = counts.into_iter().rfold(ty, |item, count| ValueType::Array(item.into(), count));
        if is_owned && ty.is_scalar() {
            return Err(Diagnostic::at(
                &parser.since(&start),
                "only a value in memory, a handle or a `js` can be `owned`",
            ));
        }
        if is_low && ty.with_open_upper_bits() == ty {
            return Err(Diagnostic::at(&parser.since(&start), "only an integer of 8 or 16 bits can be `low`"));
        }
        self.saw_owned.update(|saw| saw || is_owned);
        Ok(if is_low { ty.with_open_upper_bits() } else { ty })
    }

    fn bare_type(&self, parser: &mut Parser) -> Parsed {
        if parser.is("{") {
            return self.fields(parser, "");
        }
        let name = type_name(parser, "a type")?;
        let text = name.text.as_str();
        if matches!(text, "tuple" | "own" | "borrow" | "handle") && self.is_of_component() && parser.eat("<") {
            return self.wit_generic(&name, parser);
        }
        if text == "enum" {
            return self.constants(parser, "");
        }
        if text == "js" && !parser.is("<") {
            return Ok(ValueType::Js { shape: ValueType::Any.into(), is_reference: false });
        }
        if matches!(text, "list" | "option" | "result" | "handle" | "json" | "js" | "map") {
            parser.expect("<")?;
            let ty = self.generic(&name, parser)?;
            return parser.close_angle().map(|()| ty);
        }
        let signed = text.strip_prefix('i').map(|bits| format!("s{bits}"));
        if let Some(int) = IntType::named(signed.as_deref().unwrap_or(text)) {
            return Ok(ValueType::Int(int));
        }
        if let Some((_, ty)) = NAMED.into_iter().find(|(known, _)| *known == text) {
            return Ok(ty);
        }
        match (self.declared.get(text), text) {
            (Some(_), _) if self.resolving.borrow().contains(&name.text) => {
                let error = Diagnostic::at(&name.span, format!("`{text}` cannot contain itself"));
                Err(error.help("write a link to another as `ptr`"))
            }
            (Some(declaration), _) => self.declared_type(declaration),
            (None, "int") => Ok(ValueType::Int(IntType { signed: true, bits: 64 })),
            (None, "double") => Ok(ValueType::F64),
            (None, _) => match self.from_guest.as_ref().and_then(|guest| guest.named(text)) {
                Some(found) => found
                    .map_err(|why| Diagnostic::at(&name.span, format!("the guest's `{text}` cannot be used: {why}"))),
                None => {
                    let ours = IntType::NAMES.into_iter().chain(NAMED.map(|(known, _)| known));
                    let of_guest = self.from_guest.iter().flat_map(|guest| guest.names());
                    let known = ours.map(str::to_owned).chain(self.declared.keys().cloned()).chain(of_guest);
                    Err(Diagnostic::at(&name.span, format!("unknown type `{text}`")).suggest(text, known))
                }
            },
        }
    }

    fn is_of_component(&self) -> bool {
        self.from_guest.as_ref().is_some_and(|guest| guest.is_component())
    }

    /// A tuple or a handle, as WIT writes it, from after its `<`.
    fn wit_generic(&self, name: &Name, parser: &mut Parser) -> Parsed {
        let mut parts = vec![self.value_type(parser)?];
        while name.text == "tuple" && parts.len() < TYPE_PARTS && parser.eat(",") {
            parts.push(self.value_type(parser)?);
        }
        parser.close_angle()?;
        if name.text == "tuple" {
            let written = Vec::from_iter(parts.iter().map(ToString::to_string)).join(", ");
            let shape = Wit::Tuple(parts.iter().map(|part| part.shape(32, true)).collect());
            return Ok(ValueType::Component(format!("tuple<{written}>").into(), shape));
        }
        match parts.remove(0) {
            handle @ ValueType::Component(_, Wit::Handle { .. }) => Ok(handle),
            other => Err(Diagnostic::at(&parser.since(&name.span), format!("`{other}` is not a resource"))),
        }
    }

    /// The type of a variable of `[state]`, or a part of that.
    pub(crate) fn variable_type(&self, parser: &mut Parser) -> Parsed<Type> {
        self.value_type(parser).map(|ty| ty.ty())
    }

    /// What stands between the angle brackets of a type of this name.
    fn generic(&self, name: &Name, parser: &mut Parser) -> Parsed {
        let start = parser.next_span();
        let shape = |parser: &mut Parser| {
            let (start, shape) = (parser.next_span(), self.value_type(parser)?);
            match first_where(&shape, |ty| !is_of_json(ty)) {
                Some(other) => Err(Diagnostic::at(&parser.since(&start), format!("JSON has no `{other}`"))),
                None => Ok(Arc::new(shape)),
            }
        };
        Ok(match name.text.as_str() {
            "handle" => ValueType::Handle(parser.name("a name for this kind of handle")?.text.into()),
            "list" => match self.value_type(parser)? {
                item if item == ValueType::BYTE => ValueType::Bytes,
                item => ValueType::List(item.into()),
            },
            "option" => {
                let inner = self.value_type(parser)?;
                let null = if parser.eat(",") { Some(integer(parser)?) } else { None };
                let is_number = inner.is_scalar() && !matches!(inner, ValueType::V128 | ValueType::Ref);
                if null.is_some_and(|null| !is_number || (inner == ValueType::F32 && !is_wide(null))) {
                    return Err(Diagnostic::at(
                        &parser.since(&start),
                        "this number cannot stand for a null of this type",
                    ));
                }
                ValueType::Option(inner.into(), null)
            }
            "result" => {
                let ok = if parser.eat("_") { None } else { Some(self.value_type(parser)?.into()) };
                parser.expect(",")?;
                ValueType::Result(ok, self.value_type(parser)?.into())
            }
            "json" => {
                let (shape, is_c_string) = (shape(parser)?, parser.eat(","));
                if is_c_string {
                    parser.expect("cstr")?;
                }
                ValueType::Json {
                    shape,
                    text: Arc::new(if is_c_string { ValueType::CString } else { ValueType::String }),
                }
            }
            "js" => ValueType::Js { shape: shape(parser)?, is_reference: false },
            _ => {
                parser.expect("string").and_then(|()| parser.expect(","))?;
                ValueType::Map(self.value_type(parser)?.into())
            }
        })
    }

    fn declared_type(&self, declaration: &Declaration) -> Parsed {
        let name = &declaration.name.value;
        if let Some(known) = self.resolved.borrow().get(name) {
            return Ok(known.clone());
        }
        self.resolving.borrow_mut().push(name.clone());
        let (parser, saw_owned) = (&mut Parser::new(&declaration.ty), self.saw_owned.replace(false));
        let ty = match () {
            _ if parser.is("{") => self.fields(parser, name),
            _ if parser.eat("enum") => self.constants(parser, name),
            _ => self.value_type(parser),
        };
        self.resolving.borrow_mut().pop();
        let has_owned = self.saw_owned.replace(saw_owned);
        let mut ty = ty?;
        parser.expect_end("the end of the type")?;
        if has_owned {
            return Err(Diagnostic::at(
                &declaration.ty.place,
                "`owned` belongs in a signature, where it says who frees a value",
            ));
        }
        if let Some(read) = &declaration.read {
            self.check_lengths(&ty, &[])?;
            let read = Formula { syntax: parse_expression(read)?, checked: OnceLock::new() };
            self.check_formula(&read, vec![Variable::new("it", 0, Type::Int, None)], &ty.ty())?;
            let write = declaration.write.as_ref().map(|write| write.value.clone());
            ty = ValueType::Custom(Arc::new(Custom { name: name.clone(), value: ty, read, write }));
        }
        // A length sees the names around each use.
        if matches!(ty, ValueType::Custom(_)) || ty.lengths().is_empty() {
            self.resolved.borrow_mut().insert(name.clone(), ty.clone());
        }
        Ok(ty)
    }

    fn fields(&self, parser: &mut Parser, name: &str) -> Parsed {
        let (start, mut names) = (parser.next_span(), Vec::new());
        parser.expect("{")?;
        let members = parser.separated("}", |parser| {
            let name = new_name(parser, &mut names, "field")?;
            parser.expect(":").map_err(|error| error.help("a field is a name and a type, as in `x: s32`"))?;
            Ok((Arc::<str>::from(name.text), self.value_type(parser)?))
        })?;
        if members.is_empty() || members.len() > TYPE_PARTS {
            return Err(Diagnostic::at(&parser.since(&start), format!("a struct needs from 1 to {TYPE_PARTS} fields")));
        }
        let seen: Vec<_> = members.iter().map(|(name, ty)| (&**name, ty)).collect();
        members.iter().try_for_each(|(_, ty)| self.check_lengths(ty, &seen))?;
        Ok(ValueType::Struct(Arc::new(Struct::new(name.to_owned(), members, self.address_bytes))))
    }

    /// What follows `enum`.
    fn constants(&self, parser: &mut Parser, name: &str) -> Parsed {
        let (mut next, mut names) = (0, Vec::new());
        parser.expect("{")?;
        let constants = parser.separated("}", |parser| {
            let name = new_name(parser, &mut names, "constant")?;
            let value = if parser.eat("=") { integer(parser)? } else { next };
            next = value + 1;
            match *self.constants.borrow_mut().entry(name.text.clone()).or_insert(value) {
                _ if is_wide(value) => Err(Diagnostic::at(&name.span, "a constant must fit 32 bits")),
                other if other != value => {
                    Err(Diagnostic::at(&name.span, format!("`{}` is {other} in another enum", name.text)))
                }
                _ => Ok((name.text, value)),
            }
        })?;
        let repr = IntType { signed: constants.iter().any(|(_, value)| *value < 0), bits: 32 };
        Ok(ValueType::Enum(Arc::new(Enum { name: name.to_owned(), repr, constants })))
    }

    /// A length sees the values beside it, except those that have such a length themselves.
    fn check_lengths(&self, ty: &ValueType, seen: &[(&str, &ValueType)]) -> Parsed<()> {
        for length in ty.lengths().into_iter().filter(|length| length.node().is_none()) {
            let variable = |(slot, &(name, ty)): (usize, &(&str, &ValueType))| match ty.lengths().is_empty() {
                true => Variable::new(name, slot, ty.ty(), None),
                false => Variable::hidden(name, "a length cannot depend on a value that has one"),
            };
            self.check_formula(length, seen.iter().enumerate().map(variable).collect(), &Type::Int)?;
        }
        Ok(())
    }

    fn check_formula(&self, formula: &Formula, variables: Vec<Variable>, wanted: &Type) -> Parsed<()> {
        let (guest, spec) = (
            GuestNames { is_known: true, has_memory: true, has_structures: true, ..GuestNames::default() },
            SpecNames::default(),
        );
        let slots = SlotTable { slots: variables.len(), ..SlotTable::default() };
        let mut checker = Checker::new(&guest, &spec, Scope { variables, ..Scope::default() }, slots);
        let node = checker.typed(&formula.syntax, wanted, "this");
        _ = formula.checked.set((node, checker.frame.slots));
        checker.errors.into_iter().next().map_or(Ok(()), Err)
    }
}

impl TypeNames for TypeScope {
    fn parse(&self, span: &Span) -> Parsed<Type> {
        let parsed = self.parse_type(&Text::standalone("a type", span.as_str()), &[]);
        parsed.map(|ty| ty.ty()).map_err(|error| Diagnostic { place: Some(span.place()), ..error })
    }

    fn constant(&self, name: &str) -> Option<i128> {
        self.constants.borrow().get(name).copied().or_else(|| self.from_guest.as_ref()?.constant(name))
    }
}

/// Whether a name means something of our own in a type, and so cannot be another's.
pub(crate) fn is_type_word(name: &str) -> bool {
    let signed = name.strip_prefix('i').map(|bits| format!("s{bits}"));
    IntType::named(signed.as_deref().unwrap_or(name)).is_some()
        || KEYWORDS.contains(&name)
        || NAMED.iter().any(|(known, _)| *known == name)
}

/// As in WIT, it may have hyphens.
fn type_name(parser: &mut Parser, what: &str) -> Parsed<Name> {
    let mut name = parser.name(what)?;
    while parser.eat("-") {
        name.text = format!("{}-{}", name.text, parser.name(what)?.text);
    }
    Ok(Name { span: parser.since(&name.span), ..name })
}

fn new_name(parser: &mut Parser, names: &mut Vec<String>, what: &str) -> Parsed<Name> {
    let name = parser.name(&format!("a {what}'s name"))?;
    if names.len() > TYPE_PARTS {
        return Err(Diagnostic::at(
            &name.span,
            format!("there are more than {TYPE_PARTS} of these, which is the limit"),
        ));
    }
    if names.contains(&name.text) {
        return Err(Diagnostic::at(&name.span, format!("two {what}s are named `{}`", name.text)));
    }
    names.push(name.text.clone());
    Ok(name)
}

fn integer(parser: &mut Parser) -> Parsed<i128> {
    let (is_negative, literal) = (parser.eat("-"), parser.primary()?);
    match literal.kind {
        ExprKind::Literal(Value::Int(n)) if n <= u64::MAX.into() => Ok(if is_negative { -n } else { n }),
        _ => Err(Diagnostic::at(&literal.span, "expected an integer")),
    }
}

fn depth_of(ty: &ValueType) -> usize {
    1 + ty.parts().into_iter().map(depth_of).max().unwrap_or(0)
}

fn first_where(ty: &ValueType, test: impl Fn(&ValueType) -> bool) -> Option<ValueType> {
    let mut found = None;
    ty.any(&mut |part| test(part) && found.replace(part.clone()).is_none());
    found
}

fn is_of_json(ty: &ValueType) -> bool {
    use ValueType::*;
    matches!(
        ty,
        Int(_)
            | F32
            | F64
            | Bool
            | Bytes
            | String
            | List(_)
            | Array(..)
            | Struct(_)
            | Enum(_)
            | Option(_, None)
            | Map(_)
            | Any
    )
}

fn why_not_passed(ty: &ValueType) -> Option<String> {
    match ty {
        ValueType::Json { .. } | ValueType::Js { .. } | ValueType::Custom(_) => None,
        ValueType::Map(_) | ValueType::Any => {
            Some(format!("`{ty}` has no layout in memory; it can be the shape of `json` or `js`"))
        }
        _ if ty.parts().contains(&&ValueType::Ref) => Some("a `ref` cannot be a part of another value".to_owned()),
        _ => ty.parts().into_iter().find_map(why_not_passed),
    }
}
