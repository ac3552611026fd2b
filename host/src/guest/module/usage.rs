//! Which functions the guest can reach by itself.

use super::Module;
use std::collections::HashSet;
use wasmparser::{ElementItems, ElementKind, Operator, OperatorsReader, Parser, Payload, Result, TableInit};

impl Module {
    /// Whether the guest's own code calls the function, starts with it, or holds a reference to it.
    pub(crate) fn is_used_inside(&self, function: u32) -> bool {
        // The module is valid, so reading it again cannot fail.
        self.used_inside.get_or_init(|| used_functions(self).unwrap_or_default()).contains(&function)
    }
}

fn used_functions(guest: &Module) -> Result<HashSet<u32>> {
    let (mut used, mut defined) = (HashSet::new(), guest.defined_functions());
    for payload in Parser::new(0).parse_all(&guest.bytes) {
        match payload? {
            Payload::StartSection { func, .. } => _ = used.insert(func),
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
                        ElementItems::Functions(functions) => used.extend(functions.into_iter().flatten()),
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

fn scan(mut code: OperatorsReader, used: &mut HashSet<u32>) -> Result<()> {
    while !code.eof() {
        if let Operator::Call { function_index }
        | Operator::ReturnCall { function_index }
        | Operator::RefFunc { function_index } = code.read()?
        {
            used.insert(function_index);
        }
    }
    Ok(())
}
