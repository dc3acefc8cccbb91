//! The page of guarantees names only tests that exist.

use std::path::Path;

#[test]
fn every_test_that_the_guarantees_name_exists() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let page = std::fs::read_to_string(docs.join("guarantees.md")).unwrap();
    let mut links = 0;
    for (before, after) in page.split("](../").zip(page.split("](../").skip(1)) {
        let (name, path) = (before.rsplit_once('[').unwrap().1, after.split_once(')').unwrap().0);
        let source = std::fs::read_to_string(docs.join("..").join(path)).unwrap_or_else(|_| panic!("{path} is gone"));
        let declarations = [format!("fn {name}("), format!("def {name}("), format!("test(\"{name}\"")];
        assert!(path.ends_with(name) || declarations.iter().any(|it| source.contains(it)), "{path} has no test {name}");
        links += 1;
    }
    assert!(links > 50, "the page links its tests in another way now");
}
