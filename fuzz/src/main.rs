//! One libFuzzer binary for all targets. `FUZZ_TARGET` names the one to run.

#![no_main]

// The crate around it would bring every connector into this build.
#[allow(dead_code, unused_imports)]
#[path = "../../crates/app/src/history/compare/mod.rs"]
mod compare;
mod mutation;
mod targets;

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<(&str, targets::Target)> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    *targets::ALL.iter().find(|(known, _)| *known == name).expect("FUZZ_TARGET names a target")
});

// libFuzzer's own hook would also stop at the panics of libraries that the readers catch.
fuzz_target!(init: drop(std::panic::take_hook()), |input: &[u8]| TARGET.1(input));

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let is_json = matches!(TARGET.0, "definition" | "merge") && !seed.is_multiple_of(16);
    match is_json.then(|| mutation::of_json(&buffer[..size], seed)).flatten().filter(|json| json.len() <= max_size) {
        Some(json) => {
            buffer[..json.len()].copy_from_slice(&json);
            json.len()
        }
        None => fuzzer_mutate(buffer, size, max_size),
    }
});
