//! Woven modules and the JavaScript package, in engines that are not ours.

mod foreign;
mod parity;

use proviso_tests::{Folder, Ran, root, tool};
use serde_json::Value;

/// Runs a script of `drivers/` under Node, and gives the JSON that it prints. `None` if the test is skipped.
fn node(folder: &Folder, driver: &str, arguments: &[&str]) -> Option<Value> {
    let mut node = tool("node")?;
    node.current_dir(folder.path("")).arg(root().join("tests/weave/drivers").join(driver)).args(arguments);
    Some(Ran::of(&mut node).exits(0).json())
}

/// A folder with a file of the checkout under each name.
fn folder_with(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    files.iter().for_each(|(name, path)| _ = folder.write(name, std::fs::read(root().join(path)).unwrap()));
    folder
}
