//! Finds the assertions that Rust source declares, to catch those that the linker dropped.

mod finder;
mod macros;
mod manifest;
mod names;

use super::{Assertion, CatalogError, SourceLocation, merge};
use finder::Finder;
use manifest::Crates;
use names::ImportedNames;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

const MANIFEST: &str = "Cargo.toml";

/// The assertions with a literal message in every `.rs` file under `root`, as a catalog.
///
/// It knows the macros of `wasm_proviso_guest` and `antithesis_sdk` under any alias, and under the names that a
/// `Cargo.toml` in or above `root` gives those crates. Hidden folders and cargo's target folders are left out,
/// and so is a file that does not parse, such as a template.
///
/// # Errors
///
/// If no Rust file can be read, or one message has two kinds.
///
/// ```no_run
/// let declared = proviso::catalog::scan_tree("guest/src")?;
/// # Ok::<(), proviso::catalog::CatalogError>(())
/// ```
pub fn scan_tree(root: impl AsRef<Path>) -> Result<Vec<Assertion>, CatalogError> {
    Scan::of_tree(root.as_ref())?.catalog()
}

/// As [`scan_tree`], for the text of one file. `file` goes into the locations.
///
/// # Errors
///
/// If the text is not Rust, or one message has two kinds.
///
/// ```
/// let source = r#"use antithesis_sdk::assert_reachable as seen; fn f() { seen!("retried"); }"#;
/// assert_eq!(proviso::catalog::scan_source(source, "lib.rs")?[0].message, "retried");
/// # Ok::<(), proviso::catalog::CatalogError>(())
/// ```
pub fn scan_source(source: &str, file: &str) -> Result<Vec<Assertion>, CatalogError> {
    scan_ast(&parse(source, Path::new(file))?, file)
}

/// As [`scan_source`], for a file that syn 2 has parsed on this thread.
///
/// # Errors
///
/// If one message has two kinds.
///
/// ```
/// let syntax = syn::parse_file(r#"fn f() { antithesis_sdk::assert_unreachable!("lost"); }"#)?;
/// assert_eq!(proviso::catalog::scan_ast(&syntax, "lib.rs")?[0].message, "lost");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn scan_ast(syntax: &syn::File, file: &str) -> Result<Vec<Assertion>, CatalogError> {
    Finder::search(&ImportedNames::new([syntax], [], []), file, syntax).scan.catalog()
}

/// The calls of assertion macros in some source.
#[derive(Default)]
pub(crate) struct Scan {
    pub(crate) sites: Vec<Assertion>,
    /// Those in tests, benchmarks and examples, which an ordinary build leaves out.
    pub(crate) test_sites: Vec<Assertion>,
    /// Those whose message is not a literal.
    pub(crate) computed: Vec<SourceLocation>,
    pub(crate) files: Vec<PathBuf>,
    /// Why some of those could not be read.
    pub(crate) skipped: Vec<CatalogError>,
}

impl Scan {
    pub(crate) fn catalog(&self) -> Result<Vec<Assertion>, CatalogError> {
        merge([self.sites.as_slice(), &self.test_sites].concat())
    }

    pub(crate) fn of_tree(root: &Path) -> Result<Scan, CatalogError> {
        let Tree { files, crates, mut test_paths, paths, skipped } = Tree::read(root)?;
        let names = ImportedNames::new(files.iter().map(|(_, syntax)| syntax), crates.sdk_renames, crates.own);
        let mut scans = Vec::new();
        for (path, syntax) in &files {
            let relative = path.strip_prefix(root).ok().filter(|_| path != root).unwrap_or(path).to_string_lossy();
            let finder = Finder::search(&names, &relative, syntax);
            for module in finder.test_modules {
                let folder = folder_of_modules(path).join(PathBuf::from_iter(module));
                test_paths.extend([folder.with_extension("rs"), folder]);
            }
            scans.push((path, finder.scan));
        }
        let mut whole = Scan { files: paths, skipped, ..Scan::default() };
        for (path, scan) in scans {
            let is_test = test_paths.iter().any(|test_path| path.starts_with(test_path));
            if is_test { &mut whole.test_sites } else { &mut whole.sites }.extend(scan.sites);
            whole.test_sites.extend(scan.test_sites);
            whole.computed.extend(scan.computed);
        }
        Ok(whole)
    }
}

#[derive(Default)]
struct Tree {
    files: Vec<(PathBuf, syn::File)>,
    crates: Crates,
    test_paths: Vec<PathBuf>,
    paths: Vec<PathBuf>,
    skipped: Vec<CatalogError>,
}

impl Tree {
    fn read(root: &Path) -> Result<Tree, CatalogError> {
        let mut tree = Tree::default();
        let absolute = root.canonicalize().map_err(|error| CatalogError::in_file(root, error))?;
        for manifest in absolute.ancestors().skip(1).map(|folder| folder.join(MANIFEST)).filter(|it| it.is_file()) {
            tree.skipped.extend(tree.crates.read(&manifest).err());
        }
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_source) {
            let added = entry.map_err(CatalogError::new).and_then(|entry| tree.add(entry.into_path()));
            tree.skipped.extend(added.err());
        }
        if tree.files.is_empty() {
            return Err(tree
                .skipped
                .pop()
                .unwrap_or_else(|| CatalogError::in_file(root, "there is no Rust source here")));
        }
        Ok(tree)
    }

    fn add(&mut self, path: PathBuf) -> Result<(), CatalogError> {
        if path.ends_with(MANIFEST) {
            self.paths.push(path.clone());
            self.test_paths.extend(test_folders(&path));
            self.crates.read(&path)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") && path.is_file() {
            self.paths.push(path.clone());
            let source = crate::limits::read_source(&path).map_err(|error| CatalogError::in_file(&path, error))?;
            let syntax = parse(&source, &path)?;
            self.files.push((path, syntax));
        }
        Ok(())
    }
}

/// A package's folders of test targets. One that holds packages of its own is a workspace's, and is real source.
fn test_folders(manifest: &Path) -> impl Iterator<Item = PathBuf> {
    let holds_packages =
        |folder: &PathBuf| WalkDir::new(folder).into_iter().flatten().any(|entry| entry.file_name() == MANIFEST);
    let folders = ["tests", "benches", "examples"].map(|name| manifest.with_file_name(name));
    folders.into_iter().filter(move |folder| !holds_packages(folder))
}

fn is_source(entry: &DirEntry) -> bool {
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_target = || {
        entry.path().join("CACHEDIR.TAG").exists()
            || (entry.file_name() == "target" && entry.path().with_file_name(MANIFEST).exists())
    };
    entry.depth() == 0 || !(is_hidden || (entry.file_type().is_dir() && is_target()))
}

/// Where the files of the modules that `file` declares are.
fn folder_of_modules(file: &Path) -> PathBuf {
    let owns_its_folder = ["lib.rs", "main.rs", "mod.rs"].iter().any(|name| file.ends_with(name));
    if owns_its_folder { file.with_file_name("") } else { file.with_extension("") }
}

fn parse(source: &str, file: &Path) -> Result<syn::File, CatalogError> {
    syn::parse_file(source).map_err(|error| {
        let start = error.span().start();
        CatalogError::new(error).at(format_args!("{}:{}:{}", file.display(), start.line, start.column + 1))
    })
}
