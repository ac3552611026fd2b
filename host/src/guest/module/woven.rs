//! What a module that checks itself says of its counts.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(crate) const WOVEN_SECTION: &str = "proviso.woven";

#[derive(Serialize, Deserialize)]
pub(crate) struct WovenSection {
    pub version: u32,
    pub properties: Vec<WovenProperty>,
    pub waivers: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WovenProperty {
    pub id: String,
    /// Whether the call traps when it is false.
    pub traps: bool,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub vacuous: bool,
    /// It is a `raises = []`, which is counted false from when a call begins until it returns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub raises: bool,
}

impl WovenSection {
    pub(crate) const VERSION: u32 = 1;

    pub(super) fn read(content: &[u8]) -> anyhow::Result<WovenSection> {
        let section: WovenSection = serde_json::from_slice(content)?;
        anyhow::ensure!(section.version == WovenSection::VERSION, "it is of the unknown version {}", section.version);
        Ok(section)
    }
}
