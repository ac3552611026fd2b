//! Source maps, as Emscripten and AssemblyScript write them: one line, whose columns are offsets in the module.

use crate::guest::module::Module;
use crate::{confine, limits};
use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use std::path::{Path, PathBuf};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SourceMap {
    source_root: Option<String>,
    sources: Vec<Option<String>>,
    mappings: String,
}

/// An offset in the module, and from there on the index of a source and a line, which counts from 1.
type Segment = (usize, Option<(usize, u32)>);

/// The guest chooses the name, so only its own folder is searched, and nothing is fetched.
pub(super) fn find(module: &Module) -> Option<PathBuf> {
    let guest = Path::new(&module.name);
    let (folder, beside) = (guest.parent()?, format!("{}.map", guest.file_name()?.to_string_lossy()));
    let url = module.source_map_url();
    let names = [url, url.and_then(|url| url.rsplit('/').next()), Some(beside.as_str())];
    let is_there = |name: &&str| confine::inside(folder, Path::new(name)).is_ok_and(|path| path.is_file());
    names.into_iter().flatten().find(is_there).map(|name| folder.join(name))
}

/// As `Module::visit_lines`.
pub(super) fn visit_lines(
    module: &Module,
    path: &Path,
    mut visit: impl FnMut(u32, usize, Option<(&str, u32)>),
) -> anyhow::Result<()> {
    let unreadable = || format!("cannot read the source map {}", path.display());
    let bytes = limits::read(path, limits::SOURCE_MAP_BYTES).with_context(unreadable)?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let map: SourceMap = serde_json::from_slice(json).with_context(unreadable)?;

    let root = path.parent().unwrap_or(Path::new("")).join(map.source_root.as_deref().unwrap_or_default());
    let sources: Vec<_> = map.sources.iter().map(|it| Some(root.join(it.as_ref()?).display().to_string())).collect();
    let bodies: Vec<_> =
        module.defined_functions().filter_map(|index| Some((index, module.function(index).body.clone()?))).collect();
    let mut fields = [0; 3];
    for text in map.mappings.split(';').take(1).flat_map(|line| line.split(',')).filter(|text| !text.is_empty()) {
        let (offset, place) = segment(text, &mut fields, sources.len()).with_context(unreadable)?;
        let next = bodies.get(bodies.partition_point(|(_, body)| body.end <= offset));
        if let Some((function, _)) = next.filter(|(_, body)| body.contains(&offset)) {
            visit(*function, offset, place.and_then(|(source, line)| Some((sources[source].as_deref()?, line))));
        }
    }
    Ok(())
}

/// A segment has what to add to the `fields` of the one before: the offset, and then perhaps the source and the line.
fn segment(text: &str, fields: &mut [i64; 3], source_count: usize) -> anyhow::Result<Segment> {
    let damaged = || anyhow!("a segment of its `mappings` is damaged");
    let (mut digits, mut count) = (text.bytes().peekable(), 0);
    while digits.peek().is_some() {
        // Seven digits hold any number of 32 bits.
        let change = vlq::decode(&mut digits.by_ref().take(7)).map_err(|_| damaged())?;
        if let Some(field) = fields.get_mut(count) {
            *field = field.saturating_add(change);
        }
        count += 1;
    }
    let [Ok(offset), Ok(source), Ok(line)] = fields.map(u32::try_from) else { return Err(damaged()) };
    ensure!(count == 1 || (matches!(count, 4 | 5) && (source as usize) < source_count), damaged());
    Ok((offset as usize, (count > 1).then_some((source as usize, line.saturating_add(1)))))
}
