pub fn forgotten() {
    wasm_proviso_guest::assert_reachable!("crate that is never named");
}
