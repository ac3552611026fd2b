//! A function that a component imports or exports.

use super::Wit;
use std::fmt;

pub(crate) struct ComponentFunction {
    /// The instances that hold it, outermost first. Usually that is one interface.
    pub path: Vec<String>,
    pub name: String,
    pub parameters: Vec<(String, Wit)>,
    pub result: Option<Wit>,
    pub is_async: bool,
    /// It passes HTTP's handles, and has the types of the values that they stand for.
    pub is_http: bool,
}

pub(crate) fn qualified(interface: Option<&str>, name: &str) -> String {
    interface.map_or(name.to_owned(), |interface| format!("{interface}#{name}"))
}

impl ComponentFunction {
    pub(crate) fn interface(&self) -> Option<String> {
        Some(self.path.join("#")).filter(|interface| !interface.is_empty())
    }

    pub(crate) fn full_name(&self) -> String {
        qualified(self.interface().as_deref(), &self.name)
    }

    /// The names that may stand for it, shortest first. The last is its full name.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let unversioned: Vec<_> =
            self.path.iter().map(|instance| instance.split('@').next().unwrap_or_default()).collect();
        let interfaces = [None, Some(unversioned.join("#")), self.interface()];
        let mut spellings = interfaces
            .map(|interface| qualified(interface.as_deref().filter(|name| !name.is_empty()), &self.name))
            .to_vec();
        spellings.dedup();
        spellings
    }

    /// Whether it is `run` of a WASI command.
    pub(crate) fn is_command(&self) -> bool {
        matches!(&self.path[..], [interface] if interface.starts_with("wasi:cli/run@"))
            && self.name == "run"
            && self.parameters.is_empty()
    }

    /// Whether it takes or gives a handle of a resource that passes `test`.
    pub(crate) fn passes(&self, test: impl Fn(&super::Resource) -> bool) -> bool {
        self.types().any(|ty| ty.any(&|part| matches!(part, Wit::Handle { resource, .. } if test(resource))))
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Wit> {
        self.parameters.iter().map(|(_, ty)| ty).chain(&self.result)
    }
}

impl fmt::Display for ComponentFunction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        write!(f, "({})", parameters.join(", "))?;
        self.result.iter().try_for_each(|result| write!(f, " -> {result}"))
    }
}
