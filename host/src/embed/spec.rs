//! A spec, as an embedder holds it.

use crate::plan::Plan;
use crate::spec::Document;
use crate::weave::Probing;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use wasmtime::Result;

/// The contracts of one spec file. Its clauses are type-checked when it meets a guest.
#[derive(Clone)]
pub struct Spec {
    pub(super) document: Arc<Document>,
    pub(super) is_interpreted: bool,
    pub(super) probing: Probing,
    pub(super) prepare: fn(Plan) -> Plan,
}

impl Spec {
    /// Reads a spec file.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is not TOML, or has an unknown key or a value of the wrong shape. The error
    /// shows every such fault.
    pub fn load(path: impl AsRef<Path>) -> Result<Spec> {
        Spec::new(Document::load(path.as_ref())?)
    }

    /// Reads a spec from its text. `name` prefixes its property ids, unless the text gives a `name`.
    ///
    /// # Errors
    ///
    /// As for [`Spec::load`].
    ///
    /// ```
    /// assert!(proviso::Spec::parse("max", "[functions.max]\nret = 'it >= 0'").is_ok());
    /// assert!(proviso::Spec::parse("max", "[functions.max]\nrte = 'it >= 0'").is_err());
    /// ```
    pub fn parse(name: &str, text: &str) -> Result<Spec> {
        Spec::new(Document::parse(name, text))
    }

    /// The same spec, with every clause evaluated on the host and none compiled into the module, as
    /// `--interpret` has it. The results are the same, but clauses then use no fuel.
    pub fn interpreted(self) -> Spec {
        Spec { is_interpreted: true, ..self }
    }

    /// The same spec, with the probes of `--coverage` and of the search in its modules. Nothing reads them: it is for
    /// the tests that they change no outcome, and no part of the library.
    #[doc(hidden)]
    pub fn probed(self) -> Spec {
        Spec { probing: Probing { guides_search: true, counts_blocks: true }, ..self }
    }

    /// For Proviso's own tests: a module gets all of its mutants, and none is selected.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn mutated(self) -> Spec {
        let prepare = |mut plan| {
            let mutants = crate::mutate::find_mutants(&plan, &Default::default()).unwrap_or_default();
            crate::mutate::plant(&mut plan, &mutants);
            plan
        };
        Spec { prepare, ..self }
    }

    fn new(document: Document) -> Result<Spec> {
        document.errors.clone().with(Ok(()))?;
        Ok(Spec {
            document: Arc::new(document),
            is_interpreted: false,
            probing: Probing::default(),
            prepare: |plan| plan,
        })
    }
}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Spec")
            .field("name", &self.document.name)
            .field("path", &self.document.path)
            .finish_non_exhaustive()
    }
}
