//! Finds a guest that a package ships as base64 inside its JavaScript.

use crate::diagnostic::Diagnostic;
use crate::spec::Document;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use std::path::Path;
use std::sync::Arc;
use wasmparser::{Parser, Payload};

/// The start of every core module, in base64.
const START: &[u8] = b"AGFzbQEAAA";
const LISTED_MODULES: usize = 40;

pub(crate) fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["js", "mjs", "cjs"].iter().any(|known| extension == *known))
}

/// By digest.
fn modules(script: &[u8]) -> IndexMap<String, Vec<u8>> {
    let (mut modules, mut rest) = (IndexMap::new(), script);
    while let Some(start) = memchr::memmem::find(rest, START) {
        let length = rest[start..].iter().take_while(|it| it.is_ascii_alphanumeric() || b"+/".contains(it)).count();
        if let Ok(module) = STANDARD_NO_PAD.decode(&rest[start..start + length]) {
            modules.insert(hex::encode(Sha256::digest(&module)), module);
        }
        rest = &rest[start + length..];
    }
    modules
}

/// Where there are several, the `sha256` of a spec chooses.
pub(super) fn unpack(path: &Path, script: &[u8], specs: &[Arc<Document>]) -> Result<Vec<u8>, Diagnostic> {
    let (name, mut modules) = (path.display(), modules(script));
    let pin = specs.iter().find_map(|spec| spec.sha256.as_ref()).map(|pin| pin.value.trim().to_ascii_lowercase());
    if let Some(module) = pin.and_then(|pin| modules.shift_remove(&pin)) {
        return Ok(module);
    }
    if modules.len() < 2 {
        let only = modules.pop().map(|(_, module)| module);
        return only.ok_or_else(|| Diagnostic::new(format!("{name} is JavaScript, and has no module in base64")));
    }
    let lines = modules.iter().take(LISTED_MODULES).map(|(digest, module)| format!("{digest}  {}", outline(module)));
    let error = Diagnostic::new(format!("{name} has {} modules in base64", modules.len()));
    Err(error
        .note("modules", lines.collect::<Vec<_>>().join("\n"))
        .help("choose one with `sha256` in the spec, or `init --sha256`"))
}

/// Its size and its last exports, which are less often a toolchain's than the first.
fn outline(module: &[u8]) -> String {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
        if let Payload::ExportSection(exports) = payload {
            names.extend(exports.into_iter().map_while(Result::ok).map(|export| export.name));
        }
    }
    format!("{} bytes, exports {}", module.len(), names[names.len().saturating_sub(3)..].join(", "))
}
