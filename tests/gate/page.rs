//! The HTML report, in headless Chromium.

use crate::gate::support::{Folder, hostile_log, mixed_log, oracle};
use serde_json::{Value, json};

/// What `oracles/probe.js` sees on the page of `log` under each `[text, status]` filter.
fn browse(log: &str, filters: Value) -> Option<Value> {
    let folder = Folder::new();
    folder.write("log", log).run("report log --html page.html").exits(1);
    let probe = std::fs::read_to_string(oracle("probe.js")).unwrap();
    let scripts = format!(
        r#"<script type="application/json" id="filters">{filters}</script><script type="module">{probe}</script>"#
    );
    folder.write("page.html", folder.read("page.html") + &scripts);

    proviso_tests::browser::seen_on(&folder, "page.html")
}

#[test]
fn the_page_groups_by_function_and_filters() {
    let filters = json!([["", ""], ["MAX_INT args", ""], ["", "never_hit"], ["max", "waived"]]);
    let Some(seen) = browse(&mixed_log(), filters) else { return };
    let views = &seen["views"];
    assert_eq!(views[0]["headings"], json!(["max/max_int", "Scenarios", "f"]));
    assert_eq!(views[0]["shown"], "7 of 7 shown");
    let worst = &views[0]["rows"][0];
    assert_eq!([&worst[0], &worst[2], &worst[3], &worst[4]], ["failed", "Always", "11", "2"]);
    assert!(worst[1].as_str().unwrap().contains("3 is not greater or equal to 4"));

    assert_eq!(views[1]["rows"], json!([["passed", "max/max_int: args.x specs/max.toml:6:7", "Always", "13", "0"]]));
    assert_eq!((&views[2]["headings"], &views[2]["shown"]), (&json!(["f"]), &json!("1 of 7 shown")));
    assert_eq!(views[3], json!({"headings": [], "rows": [], "shown": "0 of 7 shown"}));
}

#[test]
fn hostile_text_stays_text_on_the_page() {
    let Some(seen) = browse(&hostile_log(), json!([["onerror", ""]])) else { return };
    assert_eq!((&seen["title"], &seen["links"]), (&json!("Proviso: failed"), &json!(0)));
    assert_eq!(seen["views"][0]["shown"], "4 of 4 shown");
    for row in seen["views"][0]["rows"].as_array().unwrap() {
        assert!(row[1].as_str().unwrap().contains("</code></table><img src=x"), "{row}");
    }
}
