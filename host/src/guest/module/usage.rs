//! Which functions the guest can reach by itself.

use super::Module;
use std::collections::{BTreeSet, HashSet};
use wasmparser::{
    BinaryReader, ElementItems, ElementKind, FunctionBody, Operator, OperatorsReader, Parser, Payload, Result,
    TableInit,
};

#[derive(Default)]
pub(super) struct Usage {
    called: HashSet<u32>,
    referenced: BTreeSet<u32>,
}

impl Module {
    /// Whether the guest's own code calls the function, starts with it, or holds a reference to it.
    pub(crate) fn is_used_inside(&self, function: u32) -> bool {
        self.usage().called.contains(&function) || self.referenced_functions().contains(&function)
    }

    /// Those that it puts in a table or takes a reference to.
    pub(crate) fn referenced_functions(&self) -> &BTreeSet<u32> {
        &self.usage().referenced
    }

    /// An import has none.
    pub(crate) fn operators(&self, function: u32) -> impl Iterator<Item = Operator<'_>> {
        self.operators_with_offsets(function).map(|(operator, _)| operator)
    }

    /// The offsets are in the module.
    pub(crate) fn operators_with_offsets(&self, function: u32) -> impl Iterator<Item = (Operator<'_>, usize)> {
        let extent = self.function(function).body.clone();
        let body = extent.map(|extent| FunctionBody::new(BinaryReader::new(&self.bytes[extent.clone()], extent.start)));
        let reader = body.and_then(|body| body.get_operators_reader().ok());
        reader.into_iter().flat_map(|reader| reader.into_iter_with_offsets()).map_while(Result::ok)
    }

    fn usage(&self) -> &Usage {
        // The module is valid, so reading it again cannot fail.
        self.usage.get_or_init(|| used_functions(self).unwrap_or_default())
    }
}

fn used_functions(guest: &Module) -> Result<Usage> {
    let (mut used, mut defined) = (Usage::default(), guest.defined_functions());
    for payload in Parser::new(0).parse_all(&guest.bytes) {
        match payload? {
            Payload::StartSection { func, .. } => _ = used.called.insert(func),
            // A shim's call is the host's.
            Payload::CodeSectionEntry(_) if defined.next().is_some_and(|own| guest.behind_shim(own) != own) => {}
            Payload::CodeSectionEntry(body) => scan(body.get_operators_reader()?, &mut used)?,
            Payload::GlobalSection(globals) => {
                for global in globals {
                    scan(global?.init_expr.get_operators_reader(), &mut used)?;
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    if let TableInit::Expr(initial) = table?.init {
                        scan(initial.get_operators_reader(), &mut used)?;
                    }
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    match segment.items {
                        _ if matches!(segment.kind, ElementKind::Declared) => {}
                        ElementItems::Functions(functions) => used.referenced.extend(functions.into_iter().flatten()),
                        ElementItems::Expressions(_, items) => {
                            for item in items {
                                scan(item?.get_operators_reader(), &mut used)?;
                            }
                        }
                    }
                }
            }
            _ => {}
        }
    }
    Ok(used)
}

fn scan(mut code: OperatorsReader, used: &mut Usage) -> Result<()> {
    while !code.eof() {
        match code.read()? {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                used.called.insert(function_index);
            }
            Operator::RefFunc { function_index } => _ = used.referenced.insert(function_index),
            _ => {}
        }
    }
    Ok(())
}
