//! Keeps what a command writes away from what it reads, whatever names they go by.

use crate::expr::Value;
use crate::expr::tree::Op;
use crate::plan::Plan;
use same_file::Handle;
use std::path::{Component, Path, PathBuf};

/// The path without links or `..`, as it will be once its folders exist.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

/// `None` unless it is an ordinary file, since opening a pipe could wait for ever.
pub(super) fn handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok()).flatten()
}

/// Whether two paths name one ordinary file, which need not exist yet.
pub(super) fn is_same_file(a: &Path, b: &Path) -> bool {
    let (a, b) = (resolve(a), resolve(b));
    (a == b && (a.is_file() || !a.exists())) || handle(&a).is_some_and(|own| handle(&b) == Some(own))
}

/// Whether standard input is redirected from this file.
pub(super) fn is_standard_input(path: &Path) -> bool {
    handle(path).is_some_and(|file| Handle::stdin().is_ok_and(|stdin| stdin == file))
}

/// The value of a variable that names a file.
pub(super) fn from_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// What a command reads.
#[derive(Default)]
pub(super) struct InputFiles {
    pub files: Vec<PathBuf>,
    /// The guest, or a step that computes a name, can read any file in these.
    pub folders: Vec<PathBuf>,
}

impl InputFiles {
    pub(super) fn add_plan(&mut self, plan: &Plan) {
        self.files.extend(plan.spec_paths.iter().cloned().chain([plan.guest.name().into()]));
        self.folders.extend(plan.wasi.dirs.iter().map(|folder| folder.host_path.clone()));
        plan.guests.iter().for_each(|further| self.add_plan(further));
        self.files.extend(plan.search.seeds.iter().cloned());
        self.folders.extend(plan.search.seeds.iter().chain(&plan.search.corpus).cloned());
        for node in plan.nodes() {
            let (Op::File(folder), [name]) = (&node.op, &node.operands[..]) else { continue };
            match &name.op {
                Op::Constant(Value::String(name)) => self.files.push(folder.join(&**name)),
                _ => self.folders.push(Path::new(".").join(folder)),
            }
        }
    }

    /// Refuses to write a result over an input, or over another result.
    pub(super) fn keep_apart(&self, outputs: &[&Path]) -> anyhow::Result<()> {
        for (position, output) in outputs.iter().enumerate() {
            let earlier = outputs[..position].iter().filter(|_| !super::output::is_stream(output));
            let mut taken = self.files.iter().map(PathBuf::as_path).chain(earlier.copied());
            anyhow::ensure!(
                !is_standard_input(output) && !taken.any(|other| is_same_file(output, other)),
                "cannot write {}: the command uses that file for something else",
                output.display()
            );
        }
        Ok(())
    }

    /// Refuses to write over a file of `folders`.
    pub(super) fn spare_folders(&self, output: &Path) -> anyhow::Result<()> {
        let resolved = resolve(output);
        let is_inside = self.folders.iter().any(|folder| resolved.starts_with(resolve(folder)));
        anyhow::ensure!(
            !is_inside || !resolved.is_file() || super::output::is_stream(output),
            "cannot write {}: it is a file of a folder that the guest or a step can read",
            output.display()
        );
        Ok(())
    }
}
