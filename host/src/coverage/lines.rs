//! The line of source that each instruction of a guest came from.

use super::source_map;
use crate::guest::module::Module;
use crate::guest::standard;
use indexmap::IndexSet;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Line {
    file: u32,
    pub number: u32,
}

pub(crate) struct LineTable {
    /// The guest's own path.
    pub(super) guest: String,
    pub(super) keeps_standard: bool,
    /// The file that was read, if the lines are not from DWARF.
    pub source_map: Option<PathBuf>,
    working_folder: PathBuf,
    paths: IndexSet<String>,
    /// Each path as the guest spells it, with its position in `paths` unless it is left out.
    spellings: HashMap<String, Option<u32>>,
    /// By function: from each offset in the module on, the line.
    rows: Vec<Vec<(usize, Option<Line>)>>,
}

impl LineTable {
    pub(crate) fn read(module: &Module, keeps_standard: bool) -> anyhow::Result<LineTable> {
        let working_folder = std::env::current_dir().unwrap_or_default();
        let mut table = LineTable {
            guest: tidy(&module.name, &working_folder),
            keeps_standard,
            source_map: None,
            working_folder,
            paths: IndexSet::new(),
            spellings: HashMap::new(),
            rows: vec![Vec::new(); module.functions.len()],
        };
        module.visit_lines(|function, offset, place| {
            let place = place.map(|(path, line)| (if module.is_from_text { &module.name } else { path }, line));
            table.push(function, offset, place)
        });
        if table.is_empty()
            && let Some(path) = source_map::find(module)
        {
            table.rows.iter_mut().for_each(Vec::clear);
            source_map::visit_lines(module, &path, |function, offset, place| table.push(function, offset, place))?;
            table.source_map = Some(path);
        }
        Ok(table)
    }

    fn push(&mut self, function: u32, offset: usize, place: Option<(&str, u32)>) {
        let place = place.filter(|(_, number)| *number > 0);
        let line = place.and_then(|(path, number)| Some(Line { file: self.file(path)?, number }));
        let rows = &mut self.rows[function as usize];
        // Damaged information may be out of order.
        if rows.last().is_none_or(|(last, _)| *last <= offset) {
            rows.push((offset, line));
        }
    }

    fn file(&mut self, spelling: &str) -> Option<u32> {
        if let Some(known) = self.spellings.get(spelling) {
            return *known;
        }
        let path = tidy(spelling, &self.working_folder);
        let is_kept = !path.is_empty() && (self.keeps_standard || path == self.guest || !standard::is_file(&path));
        let file = is_kept.then(|| self.paths.insert_full(path).0 as u32);
        self.spellings.insert(spelling.to_owned(), file);
        file
    }

    /// Whether no instruction has a line that is kept.
    pub(crate) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub(super) fn path(&self, line: Line) -> &str {
        &self.paths[line.file as usize]
    }

    pub(super) fn first_of(&self, function: u32) -> Option<Line> {
        self.rows[function as usize].first()?.1
    }

    pub(super) fn at(&self, function: u32, offset: usize) -> Option<Line> {
        let rows = &self.rows[function as usize];
        rows[..rows.partition_point(|(start, _)| *start <= offset)].last()?.1
    }
}

/// One spelling for each file. Under the working folder it is relative, so that the files of two checkouts merge.
pub(crate) fn tidy(path: &str, working_folder: &Path) -> String {
    let mut tidied = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => _ = tidied.pop(),
            part => tidied.push(part),
        }
    }
    // Everything is under the root, and a system's folders must stay recognisable.
    let relative = tidied.strip_prefix(working_folder).ok().filter(|_| working_folder.parent().is_some());
    relative.unwrap_or(&tidied).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
