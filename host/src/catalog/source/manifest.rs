//! The crate names that `Cargo.toml` files bring in.

use super::names::SDK_CRATES;
use crate::catalog::CatalogError;
use std::path::Path;
use toml::Table;

#[derive(Default)]
pub(super) struct Crates {
    pub(super) sdk_renames: Vec<String>,
    pub(super) own: Vec<String>,
}

impl Crates {
    pub(super) fn read(&mut self, manifest: &Path) -> Result<(), CatalogError> {
        let text = crate::limits::read_source(manifest).map_err(|error| CatalogError::in_file(manifest, error))?;
        let table: Table = text.parse().map_err(|error| CatalogError::in_file(manifest, error))?;
        let own_names = ["package", "lib"].into_iter().filter_map(|section| table.get(section)?.get("name")?.as_str());
        self.own.extend(own_names.map(as_identifier));
        self.find_renames(&table);
        Ok(())
    }

    /// Dependencies are listed at several depths: plain, under `target` and under `workspace`.
    fn find_renames(&mut self, table: &Table) {
        for (name, entry) in table.iter().filter_map(|(name, entry)| Some((name, entry.as_table()?))) {
            match entry.get("package").and_then(|package| package.as_str()).map(as_identifier) {
                Some(package) if SDK_CRATES.contains(&package.as_str()) => self.sdk_renames.push(as_identifier(name)),
                _ => self.find_renames(entry),
            }
        }
    }
}

fn as_identifier(name: &str) -> String {
    name.replace('-', "_")
}
