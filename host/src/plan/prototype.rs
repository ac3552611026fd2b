//! Value signatures for a guest's C exports, from their prototypes in DWARF. A prototype does not say what a pointer
//! means, so each guess comes with a note.

use super::infer_signature;
use crate::abi::{Direction, Parameter, Signature, ValueType};
use crate::expr::IntType;
use crate::expr::syntax::is_identifier;
use crate::guest::module::{Module, Pointee, SourceParameter, SourceType, SourceTypes, TypeId};
use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use wasmparser::{ExternalKind, ValType};

/// A parameter whose name has one of these words is taken for a length.
const LENGTHS: [&str; 7] = ["n", "len", "length", "size", "count", "num", "nbytes"];
/// A function whose name has one of these is taken to end the handle that it takes.
const ENDINGS: [&str; 7] = ["free", "close", "destroy", "delete", "release", "dispose", "drop"];

pub(crate) struct Prototype {
    pub signature: Signature,
    /// Sentences, on what was guessed or is unknown.
    pub notes: Vec<String>,
}

/// By export. One is left out if DWARF lacks it, or if its prototype is not how it is called.
pub(crate) fn prototypes(guest: &Module) -> HashMap<&str, Prototype> {
    let in_c = |function| guest.source_signature(guest.behind_shim(function)).filter(|source| !source.is_rust);
    let exports: Vec<_> = guest.exports_of(ExternalKind::Func).filter_map(|it| Some((it, in_c(it.index)?))).collect();
    let (mut all, visits) = (HashMap::new(), Cell::new(0));
    if exports.is_empty() {
        return all;
    }
    let types = &guest.source_types(&visits);
    // The file that defines a function usually knows the struct that its header hides.
    let returned = exports.iter().filter_map(|(_, source)| types.pointee(source.result_id?));
    let handles = &returned.filter(|it| !it.is_const).filter_map(|it| it.struct_name).collect();
    let mut names = HashMap::<u32, usize>::new();
    exports.iter().for_each(|(export, _)| *names.entry(guest.behind_shim(export.index)).or_default() += 1);
    // Where equal bodies were merged, DWARF has the prototype of just one.
    for (export, source) in exports.into_iter().filter(|(it, _)| names[&guest.behind_shim(it.index)] == 1) {
        let mut writer = Writer { types, handles, notes: Vec::new() };
        let (core, address) = (guest.function(export.index), guest.address_type.unwrap_or(ValType::I32));
        let results = source.result_id.map(|id| writer.result(id).map(|ty| vec![ty]));
        let (Some(parameters), Some(results)) =
            (writer.parameters(&export.name, &source.parameters), results.unwrap_or(Some(Vec::new())))
        else {
            continue;
        };
        let mut signature = Signature { parameters, results, ..Signature::default() };
        let has_memory = guest.address_type.is_some() || !signature.types().any(ValueType::is_buffer);
        if has_memory && signature.fit_to(&core.parameters, &core.results, address) {
            // Where there is nothing to add, the names of the name section count too.
            if signature.types().all(|ty| ty.is_scalar() && !matches!(ty, ValueType::Enum(_)))
                && writer.notes.is_empty()
            {
                signature = infer_signature(guest, export.index);
            }
            all.insert(export.name.as_str(), Prototype { signature, notes: writer.notes });
        }
    }
    all
}

struct Writer<'a> {
    types: &'a SourceTypes<'a>,
    /// The structs to which an export returns a pointer.
    handles: &'a HashSet<Arc<str>>,
    notes: Vec<String>,
}

impl Writer<'_> {
    fn handle(&self, target: &Pointee) -> Option<ValueType> {
        let name = target.struct_name.clone()?;
        (target.is_incomplete || self.handles.contains(&name)).then_some(ValueType::Handle(name))
    }

    fn result(&mut self, id: TypeId) -> Option<ValueType> {
        let Some(target) = self.types.pointee(id) else { return self.types.value_type(id) };
        let (ty, note) = match self.handle(&target) {
            Some(handle) => {
                (handle, "The result is taken for a new handle, and never null; if it can be, write `option<...>`.")
            }
            None if target.is_char && target.is_const => {
                (ValueType::CString, "The result is taken for UTF-8 that ends in a NUL, and that nobody frees.")
            }
            None => (ValueType::Pointer, "DWARF does not say how much the result points to, or who frees it."),
        };
        self.notes.push(note.to_owned());
        Some(ty)
    }

    fn parameters(&mut self, function: &str, declared: &[SourceParameter]) -> Option<Vec<Parameter>> {
        let (mut parameters, mut rest) = (Vec::<Parameter>::new(), declared.iter().enumerate().peekable());
        while let Some((position, source)) = rest.next() {
            let is_free = |name: &&str| is_identifier(name) && !matches!(*name, "it" | "ret");
            let name = source.name.as_deref().filter(is_free).map_or_else(|| format!("arg{position}"), str::to_owned);
            if parameters.iter().any(|other| other.name == name) {
                return None;
            }
            let Some(target) = self.types.pointee(source.type_id?) else {
                parameters.push(Parameter::new(name, self.types.value_type(source.type_id?)?));
                continue;
            };
            let mut parameter = Parameter::new(name, ValueType::Pointer);
            if let Some(handle) = self.handle(&target) {
                (parameter.ty, parameter.is_owned) = (handle, declared.len() == 1 && has_word(function, &ENDINGS));
                if parameter.is_owned {
                    self.notes.push(format!("By its name, it is taken to end `{}`.", parameter.name));
                }
            } else if let Some(run) = self.run_of(&target)
                && let Some((_, length)) = rest.next_if(|(_, next)| is_length(next))
            {
                let length = length.name.as_deref().unwrap_or_default();
                self.notes.push(format!("`{length}` is taken for the number of items in `{}`.", parameter.name));
                parameter.ty = run;
            } else {
                let note = self.one_value(&target, &mut parameter);
                self.notes.push(format!("`{}` {note}", parameter.name));
            }
            parameters.push(parameter);
        }
        Some(parameters)
    }

    /// What it is if a length follows.
    fn run_of(&self, target: &Pointee) -> Option<ValueType> {
        if !target.is_const {
            return None;
        }
        match target.id.map_or(Some(ValueType::BYTE), |id| self.types.value_type(id))? {
            ValueType::Int(IntType { bits: 8, .. }) => Some(ValueType::Bytes),
            item => Some(ValueType::List(item.into())),
        }
    }

    /// Gives the note.
    fn one_value(&self, target: &Pointee, parameter: &mut Parameter) -> &'static str {
        match target.id.and_then(|id| self.types.value_type(id)) {
            _ if target.is_char && target.is_const => {
                parameter.ty = ValueType::CString;
                "is taken for UTF-8 that ends in a NUL."
            }
            Some(ValueType::Int(IntType { bits: 8, .. })) | None => {
                "is left an address: DWARF does not say what is there, or how much."
            }
            Some(one) if target.is_const => {
                parameter.ty = ValueType::PointerTo(one.into());
                "is taken to point to one value, and never to be null."
            }
            Some(one @ ValueType::Struct(_)) => {
                (parameter.ty, parameter.direction) = (ValueType::PointerTo(one.into()), Direction::InOut);
                "is taken to point to one value; if that is only written, write `out`."
            }
            Some(_) => "is left an address: DWARF does not say whether it is `out`, `inout` or a list.",
        }
    }
}

fn is_length(parameter: &SourceParameter) -> bool {
    matches!(parameter.ty, SourceType::Int { bytes: 4 | 8, .. })
        && parameter.name.as_deref().is_some_and(|name| has_word(name, &LENGTHS))
}

/// Words are parted by `_` or a capital.
fn has_word(name: &str, words: &[&str]) -> bool {
    let mut parted = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            parted.push('_');
        }
        parted.push(character.to_ascii_lowercase());
    }
    parted.split('_').any(|word| words.contains(&word))
}
