//! Who evidence belongs to: a guest, and one run of it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::path::Path;

/// Tells guests apart across commands, rebuilds and checkouts. What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GuestId {
    /// Its path from the root of its repository, or else from the working folder.
    pub name: String,
    /// Equal for every build of it. Outside a repository `name` will not do, since it depends on where a command ran.
    pub key: String,
    /// Of its content, by which a copy in another folder is recognised.
    pub digest: String,
}

impl GuestId {
    pub(crate) fn new(path: &Path, digest: &str) -> GuestId {
        let Ok(real) = path.canonicalize() else {
            return GuestId { name: String::new(), key: digest.to_owned(), digest: digest.to_owned() };
        };
        // The outermost, or two submodules' guests could have one name.
        let repository = real.ancestors().filter(|folder| folder.join(".git").exists()).last();
        let working = Path::new(".").canonicalize().unwrap_or_default();
        let name = real.strip_prefix(repository.unwrap_or(&working)).unwrap_or(&real);
        let name = name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let key =
            short_digest(if repository.is_some() { name.as_bytes() } else { real.as_os_str().as_encoded_bytes() });
        GuestId { name, key, digest: digest.to_owned() }
    }

    /// False for the lines of another SDK, of JavaScript, and of a log of version 1.
    pub(crate) fn is_known(&self) -> bool {
        !self.digest.is_empty() || !self.name.is_empty()
    }

    /// Cargo ends the name of each with a hash.
    pub(crate) fn is_test_binary(&self) -> bool {
        let hash = self.name.strip_suffix(".wasm").and_then(|stem| stem.rsplit_once('-'));
        hash.is_some_and(|(_, hash)| hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }
}

pub(crate) fn short_digest(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..8])
}

/// The last part of a path, whichever system wrote it.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// One guest under its specs, as `proviso_start` describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Run {
    pub guest: GuestId,
    /// By name.
    pub specs: Vec<String>,
    /// Each id, with the reason.
    pub waivers: BTreeMap<String, String>,
    /// All that its specs have, whether or not it runs them.
    pub scenarios: Vec<ScenarioId>,
    /// Whether some run must run each of them.
    pub scenarios_due: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exports_without_contract: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ScenarioId {
    /// Empty for a result that is no scenario of a spec's, such as a finding of `fuzz`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub spec: String,
    pub name: String,
    /// Of its steps, so that a run of a namesake does not stand for it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
}

impl ScenarioId {
    pub(crate) fn named(name: impl Into<String>) -> ScenarioId {
        ScenarioId { name: name.into(), ..ScenarioId::default() }
    }

    pub(crate) fn full_name(&self) -> String {
        if self.spec.is_empty() { self.name.clone() } else { format!("{}/{}", self.spec, self.name) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ScenarioFailure {
    pub(crate) reason: String,
    /// What the terminal shows beside it, such as the step and the guest's output.
    pub(crate) notes: Vec<(String, String)>,
    pub(crate) replay: Option<String>,
}
