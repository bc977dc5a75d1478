//! Fuzzes the readers of interactions, catalogs, item lists and graphs.
#![no_main]

#[allow(dead_code, reason = "each fuzz target calls only one of the module's entry points")]
#[path = "../../tests/suite/hostile.rs"]
mod hostile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hostile::table(bytes);
});
