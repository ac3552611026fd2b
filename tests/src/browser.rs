//! Headless Chromium, from PATH or the variable `CHROMIUM`.

use crate::{Folder, Ran};
use serde_json::Value;

/// What the scripts of a page leave in a `data-seen` attribute, as JSON in hex. `None` if the test is skipped.
pub fn seen_on(folder: &Folder, page: &str) -> Option<Value> {
    let mut chromium = crate::tool(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))?;
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
    // Without it, a page from a file cannot import a module.
    chromium.arg("--allow-file-access-from-files");
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&folder.path(page).metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", folder.path("profile").display())).arg(folder.path(page));
    let dom = Ran::of(&mut chromium).exits(0).stdout;
    let seen = dom.split_once("data-seen=\"").and_then(|(_, rest)| rest.split_once('"')).expect("the script ran").0;
    Some(serde_json::from_slice(&hex::decode(seen).unwrap()).unwrap())
}
