#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    proviso::fuzz_oracles::spec(data);
});
