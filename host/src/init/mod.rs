//! A first spec for a guest, from what the guest and the glue beside it reveal. Glue is parsed, and never run.

mod assemblyscript;
mod audit;
mod bindgen;
mod declarations;
mod draft;
mod emscripten;
mod glue;
mod memory;
mod script;
mod starter;

pub(crate) use audit::{Audit, audit};

use crate::guest::Guest;
use crate::guest::module::{Import, Module};
use crate::plan::{self, Plan, Request};
use crate::run::is_provided;
use crate::spec::{Document, Toolchain};
use anyhow::{Result, bail};
use draft::{Draft, Export};
use glue::Candidates;
use indexmap::IndexMap;
use starter::string;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use wasmparser::ExternalKind;

/// What the reader of each toolchain works from.
struct Package<'a> {
    plan: &'a Plan,
    module: &'a Module,
    exports: IndexMap<&'a str, Export<'a>>,
    candidates: Candidates,
    draft: Draft,
}

/// `plan` is that of the guest with no spec file.
pub(crate) fn first_spec(plan: &Plan, guest: &Path, glue: Option<&Path>) -> Result<String> {
    Ok(memory::with_checks(describe(plan, guest, glue)?, plan))
}

fn describe(plan: &Plan, guest: &Path, glue: Option<&Path>) -> Result<String> {
    let guest_path = guest.to_string_lossy();
    let Guest::Module(module) = &*plan.guest else {
        if glue.is_some() {
            bail!("{guest_path} is a component, which has its own types, so `--glue` has no use");
        }
        return Ok(starter::starter_spec(plan, &guest_path));
    };
    let mut exports = IndexMap::new();
    for export in module.exports_of(ExternalKind::Func) {
        let function = module.function(export.index);
        let (name, parameters, results) = (export.name.as_str(), &function.parameters, &function.results);
        exports.insert(name, Export { name, function: export.index, parameters, results });
    }
    let mut package =
        Package { plan, module, exports, candidates: Candidates::new(guest, glue), draft: Draft::default() };
    package.draft.line(format!("guest = {}", string(&guest_path)));

    let has_read_glue = if bindgen::built(module) {
        bindgen::describe(&mut package)?
    } else if assemblyscript::built(module) {
        assemblyscript::describe(&mut package)
    } else if let Some(has_read_glue) = emscripten::describe(&mut package)? {
        has_read_glue
    } else if glue.is_none() {
        return Ok(starter::starter_spec(plan, &guest_path));
    } else {
        false
    };
    if let Some(glue) = glue.filter(|_| !has_read_glue) {
        bail!(
            "{} is not glue that wasm-bindgen, emscripten or AssemblyScript wrote for {guest_path}, or it was minified \
             past recognition",
            glue.display()
        );
    }
    for why in &package.candidates.skipped {
        package.draft.comment(&format!("A file was passed over: {why}."));
    }
    package.draft.line("\n# [[scenario]]\n# name = \"first call\"\n# steps = '''\n# '''");
    Ok(package.draft.text())
}

impl<'a> Package<'a> {
    fn begin(&mut self, toolchain: Toolchain) {
        self.draft.line(format!("toolchain = {}", string(toolchain.name())));
        // The linker merges equal functions, and the guest's own calls need not keep to a public convention.
        self.draft.line("calls = \"boundary\"");
    }

    /// The imported functions that nothing answers under this spec, each name once.
    fn unanswered(&self, spec: &str) -> Vec<&'a Import> {
        let specs = [Arc::new(Document::parse("starter", spec))];
        let plan = plan::build(Ok(self.plan.guest.clone()), &Request { specs: &specs, ..Request::default() });
        let contracts = plan.iter().flat_map(|plan| &plan.contracts);
        let stubbed: HashSet<_> = contracts.filter(|it| it.stub.is_some()).map(|it| it.function).collect();
        let mut seen = HashSet::new();
        let mut imports: Vec<_> = self.module.imports.iter().collect();
        imports.retain(|it| it.function.is_some_and(|it| !stubbed.contains(&it)) && !is_provided(&it.module));
        imports.retain(|it| seen.insert(it.dotted_name()));
        imports
    }

    /// Names the imports that the spec so far leaves without an answer.
    fn list_unanswered(&mut self, shown: impl Fn(&Import) -> String) {
        self.draft.settle(&self.plan.guest);
        let names: Vec<_> = self.unanswered(&self.draft.text()).into_iter().map(shown).collect();
        self.draft.list("These imports have no stub, so a call of one stops the run", &names);
        let globals = self.module.imports.iter().filter(|import| import.kind == ExternalKind::Global);
        let globals: Vec<_> = globals.map(Import::dotted_name).collect();
        self.draft
            .list("The guest cannot run until the spec gives a value to each of these imported globals", &globals);
    }
}
