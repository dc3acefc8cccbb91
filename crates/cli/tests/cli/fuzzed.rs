//! Replays the fuzzer's samples, and the inputs in which it has found faults.

#[path = "../../../../fuzz/src/targets/mod.rs"]
mod targets;

use std::path::Path;

use flowloom_app::history::compare;

#[test]
fn every_kept_input_passes_its_target() {
    for (name, target) in targets::ALL {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/kept").join(name);
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
