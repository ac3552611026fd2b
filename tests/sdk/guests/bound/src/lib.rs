use wasm_bindgen::prelude::*;
use wasm_proviso_guest::contract;

#[contract(args = { name = "size(it) > 0" }, fn = "ret.endsWith(name)")]
#[wasm_bindgen]
pub fn greet(name: &str) -> String {
    format!("Hello, {}", name.trim_end())
}

#[wasm_bindgen(js_name = runningTotals)]
#[contract(fn = "size(ret) == size(values)")]
pub fn running_totals(values: &[u32], start: Option<u8>) -> Vec<u32> {
    let mut total = u32::from(start.unwrap_or(0));
    let add = |value: &u32| {
        total += value;
        total
    };
    values.iter().map(add).collect()
}

#[wasm_bindgen]
#[contract(fn = "has(ret.err) == (size(text) == 0)")]
pub fn first_word(text: String) -> Result<Option<String>, JsError> {
    if text.is_empty() {
        return Err(JsError::new("no text"));
    }
    Ok(text.split_whitespace().next().map(str::to_owned))
}

#[cfg(feature = "refused")]
#[contract]
#[wasm_bindgen]
pub fn fill(_buffer: &mut [u8]) {}
