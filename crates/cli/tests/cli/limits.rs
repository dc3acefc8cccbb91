//! Input past a limit is refused in clear words, and large input below it works, both in little memory.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::runs_support::{csv, file, rules};
use crate::served::Server;

const CAP_KB: usize = 600 << 10;

/// Past the cap, an allocation fails and ends the process.
pub fn capped_at(kilobytes: usize, project: &Project, args: &[&str]) -> Outcome {
    let (plain, mut shell) = (project.command(args), Command::new("sh"));
    shell.args(["-c", &format!(r#"ulimit -d {kilobytes} && exec "$0" "$@""#)]).arg(plain.get_program()).args(args);
    shell.current_dir(project.folder()).envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.output().unwrap().into()
}

pub fn capped(project: &Project, args: &[&str]) -> Outcome {
    capped_at(CAP_KB, project, args)
}

pub fn run(project: &Project) -> Outcome {
    capped(project, &["run", "F", "--threads", "2"])
}

/// The flow `F`, which takes `count` records through these shapes in a row.
pub fn in_a_row(count: u64, shapes: impl IntoIterator<Item = Value>) -> Project {
    let link = |(index, mut shape): (usize, Value)| {
        shape["id"] = format!("s{index}").into();
        shape["from"] = index.checked_sub(1).map_or("in".into(), |before| format!("s{before}")).into();
        shape
    };
    let shapes = shapes.into_iter().chain([json!({"kind": "destination"})]).enumerate().map(link).collect();
    let project = Project::with_rules(rules(json!({"In": file("in.csv")}), shapes));
    project.write("in.csv", csv((0..count).map(|id| (id, id))));
    project
}

fn set(expression: String) -> Value {
    json!({"kind": "set", "set": {".X": expression}})
}

#[track_caller]
fn assert_file_is_refused(name: &str, bytes: &[u8], words: &str) {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Named", "properties": {"Name": "text"}},
        {"type": "data_set", "name": "In", "class": "Named", "kind": "file", "path": name},
    ]));
    project.write(name, bytes);
    capped(&project, &["browse", "In", "--threads", "2"]).exits(1, words);
}

#[test]
fn a_definition_that_is_too_large_or_too_deep_is_refused() {
    let project = Project::new();
    std::fs::File::create(project.path("large.flow.json")).unwrap().set_len(1 << 30).unwrap();
    capped(&project, &["import", "large.flow.json"]).exits(1, "a definition can be 64 MB at most");
    project.write("deep.flow.json", format!(r#"{{"flowloom": 1, "rules": {}"#, "[".repeat(1 << 20)));
    capped(&project, &["import", "deep.flow.json"]).exits(1, "recursion limit");
}

#[test]
fn too_many_shapes_are_refused() {
    let shapes = vec![json!({"kind": "filter", "condition": "true"}); 5000];
    run(&in_a_row(1, shapes)).exits(1, "5000 shapes at most");
}

#[test]
fn an_expression_or_a_pattern_past_its_limit_is_marked() {
    for (expression, words) in [
        ("1 + ".repeat(250_001), "1 MB long at most"),
        ("(".repeat(10_000), "nested 128 deep at most"),
        (r#"matches("a", "(a{1000}){1000}")"#.into(), "limit of a regular expression"),
        (format!(r#"matches("a", "{}")"#, r"\\w".repeat(200_000)), "limit of a regular expression"),
    ] {
        run(&in_a_row(1, [set(expression)])).exits(1, words);
    }
}

#[test]
fn an_expression_has_a_hundred_markers_at_most() {
    let checked = capped(&in_a_row(1, [set(vec![".IDD"; 1000].join(" + "))]), &["check"]);
    checked.exits(1, " 100 errors");
}

#[test]
fn a_text_a_list_or_a_pattern_that_grows_past_its_limit_fails_only_its_record() {
    // Record 1 gets 2 to the power of `times` characters, and the others none.
    let doubled = |times: usize, last: &str| {
        let start = set(r#"if(.ID == 1, "a", "")"#.into());
        let end = json!({"kind": "set", "set": {".Y": last, ".X": r#""""#}});
        in_a_row(3, [vec![start], vec![set("concat(.X, .X)".into()); times], vec![end]].concat())
    };
    for (project, words) in [
        (doubled(40, "1"), "text longer than 64 MB"),
        (doubled(24, r#"split(.X, "a")"#), "list longer than 10,000,000 items"),
        (doubled(20, r#"matches("a", .X)"#), "limit of a regular expression"),
    ] {
        assert_eq!(run(&project).exits(3, words).records().len(), 2);
    }
}

#[test]
fn a_long_list_and_a_long_set_take_memory_for_their_size_alone() {
    let list = Vec::from_iter((0..20_000).map(|number| (number * 10_000).to_string())).join(",");
    let filter = json!({"kind": "filter", "condition": format!(r#"to_text(.N) in split("{list}", ",")"#)});
    assert_eq!(run(&in_a_row(20_000, [filter])).succeeds().records().len(), 2);
    let entries: Value = (0..6000).map(|number| (format!(".P{number}"), ".N")).collect();
    assert_eq!(run(&in_a_row(2, [json!({"kind": "set", "set": entries})])).succeeds().records()[1]["P5999"], 1);
}

#[test]
fn a_merge_that_multiplies_its_records_passes_them_on_in_parts() {
    let shapes = json!([
        {"id": "all", "kind": "source", "data_set": "In"},
        {"id": "pairs", "kind": "merge", "from": "in", "secondary": "all", "on": {".N": ".N"}},
        {"id": "long", "kind": "set", "from": "pairs", "set": {".X": format!(r#"concat(.ID, "{}")"#, "x".repeat(1000))}},
        {"id": "count", "kind": "summarize", "from": "long", "columns": {".Pairs": "count(.X)"}},
        {"id": "out", "kind": "destination", "from": "count"},
    ]);
    let project = Project::with_rules(rules(json!({"In": file("in.csv")}), shapes));
    project.write("in.csv", csv((0..1000).map(|id| (id, 1))));
    assert_eq!(run(&project).succeeds().records(), [json!({"Pairs": 1_000_000})]);
}

#[test]
fn the_items_of_a_long_list_can_read_that_list() {
    let share = json!({".N": "count(Primary.Items.N)"});
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Item", "properties": {"N": "integer"}},
        {"type": "class", "name": "Order", "properties": {"Items": "list(Item)"}},
        {"type": "data_set", "name": "In", "class": "Order", "kind": "file", "path": "in.jsonl"},
        {"type": "data_flow", "name": "F", "class": "Order", "shapes": [
            {"id": "in", "kind": "source", "data_set": "In"},
            {"id": "each", "kind": "data_transform", "from": "in", "steps": [{"for_each": ".Items", "do": [{"set": share}]}]},
            {"id": "items", "kind": "convert", "from": "each", "to": "Item", "embedded": ".Items",
             "set": {".N": ".N + max(Primary.Items.N)"}},
            {"id": "sum", "kind": "summarize", "from": "items", "columns": {".Sum": "sum(.N)"}},
            {"id": "out", "kind": "destination", "from": "sum"},
        ]},
    ]));
    let order = |items: usize| format!("{}\n", json!({"Items": vec![json!({"N": 0}); items]}));
    project.write("in.jsonl", [1, 12_000, 12_000, 2, 0].map(order).concat());
    assert_eq!(run(&project).succeeds().records(), [json!({"Sum": 2 * (1 + 2 * 12_000 * 12_000 + 4)})]);
}

#[test]
fn a_request_with_too_long_a_head_is_refused() {
    let project = in_a_row(0, []);
    let server = Server::start(&project, &[]);
    let (mut stream, mut status) = (TcpStream::connect(&server.host).unwrap(), [0; 12]);
    stream.write_all(format!("GET /health HTTP/1.1\r\nLong: {}\r\n\r\n", "x".repeat(64 << 10)).as_bytes()).unwrap();
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 431");
}

/// A Zstandard frame of this many gigabytes of one byte, in blocks that each say "repeat it 128 kB".
fn zstd_of_one_byte(gigabytes: usize, byte: u8) -> Vec<u8> {
    let (header, last_block) = ([0x28, 0xb5, 0x2f, 0xfd, 0, 0x38], [1, 0, 0]);
    [&header[..], &[2, 0, 0x10, byte].repeat(gigabytes << 13), &last_block].concat()
}

#[test]
fn a_line_that_unpacks_without_end_is_refused() {
    for name in ["in.csv.zst", "in.jsonl.zst"] {
        assert_file_is_refused(name, &zstd_of_one_byte(20, b'['), "longer than the limit of 32 MB");
    }
}

#[test]
fn a_workbook_that_unpacks_too_far_is_refused_before_it_is_unpacked() {
    // Written as a stream, as LibreOffice does, it states its sizes only after each part and in its directory.
    let mut workbook = zip::ZipWriter::new_stream(Vec::new());
    workbook.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    workbook.write_all(b"<sst/>").unwrap();
    let mut bytes = workbook.finish().unwrap().into_inner();
    let size_at = bytes.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap() + 24;
    for (size, words) in [(3u32 << 30, "limit of 2 GB"), (1 << 30, "500 times its size")] {
        bytes[size_at..size_at + 4].copy_from_slice(&size.to_le_bytes());
        assert_file_is_refused("in.xlsx", &bytes, words);
    }
}

#[test]
fn parquet_that_claims_huge_sizes_is_refused() {
    // In Thrift, each number of the first page's header is a byte for its field and here one for its value.
    const BYTES_AT: usize = 7;
    const VALUES_AT: usize = 12;
    const LARGEST: [u8; 5] = [0xfe, 0xff, 0xff, 0xff, 0x0f];
    let sound = include_bytes!("../../../../fuzz/kept/parquet/customers.parquet");
    for (at, words) in [(BYTES_AT, "a page unpacks to more than the limit"), (VALUES_AT, "claims more values")] {
        assert_file_is_refused("in.parquet", &[&sound[..at], &LARGEST, &sound[at + 1..]].concat(), words);
    }
    let group_of_one = b"\x35\x02\x18\x01a\x15\x02\x00";
    let footer = [&b"\x15\x02\x19\xfc\x80\x80\x04"[..], &group_of_one.repeat(1 << 16), b"\x00"].concat();
    let nested = [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_file_is_refused("in.parquet", &nested, "nested deeper than the limit");
}

#[test]
fn a_parquet_page_is_unpacked_no_further_than_its_header_says() {
    for bytes in [
        &include_bytes!("../../../../fuzz/kept/parquet/endless-brotli.parquet")[..],
        include_bytes!("../../../../fuzz/kept/parquet/overlong-gzip.parquet"),
        include_bytes!("../../../../fuzz/kept/parquet/overlong-lz4-frame.parquet"),
    ] {
        assert_file_is_refused("in.parquet", bytes, "unpacks to another size than its header says");
    }
}
