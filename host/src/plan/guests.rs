//! The further guests that a spec names, each planned under its own spec.

use super::build::Builder;
use super::{Callee, NO_FUNCTION, Plan, Request, load, names};
use crate::abi::{Abi, Layout, Signature};
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::syntax::is_identifier;
use crate::guest::Guest;
use crate::ids::CalleeId;
use crate::spec::Document;
use index_vec::IndexVec;
use std::sync::Arc;

fn plan_of(document: &Document, name: &Text, path: &Text) -> Result<Plan, Diagnostics> {
    let refuse = |text: &Text, why: &str| Diagnostics::from(Diagnostic::at(&text.place, why));
    if !is_identifier(&name.value) {
        return Err(refuse(name, "the name of a guest must be an identifier"));
    }
    let folder =
        document.folder().ok_or_else(|| refuse(path, "this spec is not a file, so it has no folder of its own"))?;
    let spec = Document::load(&folder.join(&path.value)).map_err(|error| refuse(path, &error.message))?;
    if !spec.guests.is_empty() {
        return Err(refuse(path, "this spec has `[guests]` too, and only one of the two may"));
    }
    load::plan(None, &Request { specs: &[Arc::new(spec)], ..Request::default() })
}

impl Builder<'_> {
    /// Adds a callee named `NAME.f` for each function and procedure of each.
    pub(super) fn further_guests(
        &mut self,
        callees: &mut IndexVec<CalleeId, Callee>,
        errors: &mut Diagnostics,
    ) -> Vec<Arc<Plan>> {
        let (mut plans, prefix) = (Vec::new(), if self.guest_names.is_component { "[static]" } else { "" });
        for (document, (name, path)) in
            self.documents.iter().flat_map(|it| it.guests.iter().map(move |named| (it, named)))
        {
            let Ok(plan) = plan_of(document, name, path).map_err(|more| errors.extend(more)) else { continue };
            let is_component = matches!(*plan.guest, Guest::Component(_));
            for (index, own) in
                plan.callees.iter_enumerated().filter(|(_, it)| it.export.is_some() || it.layout.is_procedure())
            {
                self.guest_names.has_structures |= own.layout.written().map_or(is_component, |it| !it.is_plain());
                // Its values are handed over as they are, and the other guest's own spec passes them.
                let mut layout = Layout {
                    parameters: own.layout.parameters.clone(),
                    result_type: own.layout.call_type(),
                    result: own.layout.result,
                    abi: Abi::Procedure(Signature::default()),
                };
                layout.parameters.iter_mut().flat_map(|it| &mut it.buffer).for_each(|it| it.needs_allocator = false);
                let full_name = format!("{}.{}", name.value, own.name);
                let callee = names::callee(callees.next_idx(), Some(&layout), false, true);
                if self.guest_names.functions.insert(format!("{prefix}{full_name}"), callee).is_some() {
                    errors.push(Diagnostic::at(
                        &name.place,
                        format!("`{full_name}` is also a function of this spec's guest"),
                    ));
                }
                callees.push(Callee {
                    name: full_name,
                    function: NO_FUNCTION,
                    export: None,
                    layout: Arc::new(layout),
                    contracts: Vec::new(),
                    elsewhere: Some((plans.len(), index)),
                });
            }
            plans.push(Arc::new(plan));
        }
        plans
    }
}
