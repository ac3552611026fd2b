//! The private folder through which Proviso and the Node processes of a command speak. It goes when the command has been
//! judged, since the recordings in it hold the user's data.

use super::Target;
use crate::catalog::GUEST_API;
use crate::limits::{RECORDED_MEMORY_BYTES, RECORDED_TEXT_BYTES, RECORDING_BYTES};
use crate::runtime::module::replay::{Event, Header, MAGIC};
use crate::weave::recorder::{Reads, lines, make_recordable};
use anyhow::{Context, Result};
use serde_json::json;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

macro_rules! scripts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("node/", $name)))),*] };
}

const SCRIPTS: [(&str, &str); 11] = scripts![
    "guests.cjs",
    "host.cjs",
    "log.cjs",
    "memory.cjs",
    "preload.cjs",
    "realm.cjs",
    "recorder.cjs",
    "resolve.mjs",
    "session.cjs",
    "stacks.cjs",
    "values.cjs"
];

pub(super) struct Folder {
    path: PathBuf,
    _removal: tempfile::TempDir,
}

impl Folder {
    /// With no targets, Node looks for guests that carry checks.
    pub(super) fn new(targets: &[Target], keeps_all_stacks: bool) -> Result<Folder> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let removal = builder.prefix("proviso-exec-").tempdir().context("cannot make a temporary folder")?;
        let folder = Folder { path: std::path::absolute(removal.path())?, _removal: removal };
        let mut events = serde_json::Map::new();
        for event in Event::ALL {
            events.insert(json!(event).as_str().unwrap_or_default().to_owned(), (event as u8).into());
        }
        let imports_sdk = |target: &Target| target.plan.module().imports.iter().any(|it| it.module == GUEST_API);
        let settings = json!({
            "magic": MAGIC,
            "binary": std::env::current_exe()?.to_string_lossy(),
            "hostModule": GUEST_API,
            "findsGuests": targets.is_empty(),
            // A hook of the loader costs each process a thread.
            "resolvesHost": targets.is_empty() || targets.iter().any(imports_sdk),
            "keepsAllStacks": keeps_all_stacks,
            "events": events,
            "limits": {"recordingBytes": RECORDING_BYTES, "textBytes": RECORDED_TEXT_BYTES, "memoryBytes": RECORDED_MEMORY_BYTES},
        });
        for (name, text) in SCRIPTS {
            write(&folder.path.join(name), text.as_bytes())?;
        }
        write(&folder.path.join("settings.json"), settings.to_string().as_bytes())?;
        write(&folder.path.join("shadow.wasm"), &lines::shadow(Event::Line as u8)?)?;
        write(&folder.path.join("scanner.wasm"), &lines::scanner()?)?;
        let mut digests = std::collections::HashSet::new();
        for target in targets.iter().filter(|target| digests.insert(&target.digest)) {
            let reads = targets.iter().filter(|it| it.digest == target.digest).flat_map(|it| it.reads.0.clone());
            add_guest(&folder.path, target, Reads(reads.collect()))?;
        }
        Ok(folder)
    }

    /// For `NODE_OPTIONS`, which reads a string much as JSON does.
    pub(super) fn node_option(&self) -> String {
        format!("--require {}", json!(self.path.join("preload.cjs").to_string_lossy()))
    }

    /// Those with this extension. The names of one guest's recordings sort by when they began.
    pub(super) fn files(&self, extension: &str) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.path).context("the command has removed Proviso's temporary folder")?;
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|own| own == extension));
        paths.sort_by_cached_key(|path| {
            stem(path).split('-').map(|part| (part.len(), part.to_owned())).collect::<Vec<_>>()
        });
        Ok(paths)
    }
}

pub(super) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Node takes the manifest for a sign that the guest is ready, so it comes last.
pub(super) fn add_guest(folder: &Path, target: &Target, reads: Reads) -> Result<()> {
    let mut recordable = make_recordable(target.plan.module(), &reads)?;
    recordable.manifest["header"] = serde_json::to_string(&Header { guest: target.digest.clone(), reads })?.into();
    let path = folder.join(&target.digest);
    write(&path.with_extension("wasm"), &recordable.bytes)?;
    write(&path.with_extension("json"), recordable.manifest.to_string().as_bytes())
}

/// Other processes may be reading the folder, so a file is whole before it is there.
fn write(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(content)?;
        Ok(draft.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
