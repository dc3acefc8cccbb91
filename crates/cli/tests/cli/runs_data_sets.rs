//! Folders, patterns, tables of other programs, and stored data whose class changes.

use rusqlite::Connection;
use serde_json::json;

use crate::harness::Project;
use crate::runs_support::*;

fn files_in(project: &Project, folder: &str) -> Vec<String> {
    let mut paths: Vec<_> =
        std::fs::read_dir(project.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn each_input_file_is_a_partition_and_files_roll_at_a_count() {
    let data_sets = json!({"In": file("in/**/*.csv"), "Rolled": file("rolled/"), "Whole": file("whole/")});
    let shapes = json!([
        with(save("in", "Rolled"), json!({"roll_every": 2})),
        with(save("in", "Whole"), json!({"files": "one_per_partition"})),
    ]);
    let project = Project::with_rules(rules(data_sets, shapes));
    project.write("in/b/deep.csv", csv([(4, 4)]));
    project.write("in/a.csv", csv([(1, 1), (2, 2), (3, 3)]));
    project.write("in/.hidden.csv", csv([(9, 9)]));
    project.ok(&["run", "F"]);
    assert_eq!(files_in(&project, "rolled"), [csv([(1, 1), (2, 2)]), csv([(3, 3)]), csv([(4, 4)])]);
    assert_eq!(files_in(&project, "whole"), [csv([(1, 1), (2, 2), (3, 3)]), csv([(4, 4)])]);
    project.ok(&["run", "F"]);
    assert_eq!(items(&project, "Rolled").len(), 8);
}

#[test]
fn two_destinations_share_a_file_or_a_table_whatever_the_batch_size() {
    let shapes = json!([
        {"id": "odd", "kind": "filter", "from": "in", "condition": ".N % 2 == 1"},
        with(save("odd", "Table"), json!({"id": "a", "save": "upsert"})),
        with(save("odd.otherwise", "Table"), json!({"id": "b", "save": "upsert"})),
        with(save("odd", "File"), json!({"id": "c"})),
        with(save("odd.otherwise", "File"), json!({"id": "d"})),
    ]);
    let all = [(1, 1), (1, 2), (2, 2), (2, 3)];
    for batch_size in ["1", "100"] {
        let data_sets = json!({"Table": {"kind": "table", "keys": ["ID"]}, "File": file("out.csv")});
        let project = Project::with_rules(rules(data_sets, shapes.clone()));
        project.write("in.csv", csv(all));
        project.ok(&["run", "F", "--batch-size", batch_size]);
        let mut in_file = items(&project, "File");
        in_file.sort();
        assert_eq!((items(&project, "Table"), in_file), (vec![(1, 2), (2, 3)], all.into()));
    }
}

#[test]
fn a_table_of_another_program_keeps_its_own_columns_and_rules() {
    let table = json!({"kind": "table", "connection": "sqlite:own.db", "table": "my \"items\"", "keys": ["ID"], "columns": {"N": "the n"}});
    let project = Project::with_rules(rules(json!({"Out": table}), json!([save("in", "Out")])));
    project.call(&["browse", "Out"]).exits(1, "no such database or table");
    assert!(!project.path("own.db").exists());
    let own = Connection::open(project.path("own.db")).unwrap();
    let create = r#"CREATE TABLE "my ""items""" (note DEFAULT 'new', id TEXT, "the n" REAL CHECK ("the n" < 50 OR "the n" > 99));
                    INSERT INTO "my ""items""" VALUES ('old', '10', 1), ('odd', '11', 1.5)"#;
    own.execute_batch(create).unwrap();
    project.write("in.csv", csv([(10, 7), (9, 9), (8, 50), (7, (1 << 53) + 1)]));
    project.call(&["run", "F", "--report", "report.json"]).exits(3, "CHECK constraint");
    let report = report(&project);
    assert_eq!(report["shapes"]["Out"], json!({"in": 4, "out": 2, "skipped": 1}));
    assert!(report["failed"][1]["message"].as_str().unwrap().contains("would not keep 9007199254740993"));
    let browsed = project.call(&["browse", "Out"]).exits(3, "1.5 does not fit integer");
    assert_eq!(browsed.records(), [json!({"ID": 9, "N": 9}), json!({"ID": 10, "N": 1})]);
    let text = |sql: &str| own.query_one(sql, [], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!(text(r#"SELECT group_concat(note) FROM "my ""items""""#), "old,odd,new");
    assert_eq!(text("SELECT group_concat(name) FROM sqlite_schema"), "my \"items\"");
}

#[test]
fn the_sql_of_a_report_can_only_select() {
    let project = Project::with_rules(rules(json!({}), json!([])));
    Connection::open(project.path("own.db"))
        .unwrap()
        .execute_batch("CREATE TABLE t (id, n); INSERT INTO t VALUES (1, 5), (2, 6)")
        .unwrap();
    let browse = |sql: &str| {
        project
            .import(
                json!([{"type": "report", "name": "R", "class": "Item", "connection": "sqlite:own.db", "sql": sql}]),
            )
            .succeeds();
        project.call(&["browse", "R"])
    };
    for sql in [
        "DELETE FROM t RETURNING *",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "SELECT * FROM t; DROP TABLE t",
    ] {
        browse(sql).exits(1, "the SQL of R");
    }
    assert!(!project.path("other.db").exists());
    let records = browse("SELECT n, id FROM t ORDER BY id DESC;").succeeds().records();
    assert_eq!(records, [json!({"ID": 2, "N": 6}), json!({"ID": 1, "N": 5})]);
}

#[test]
fn stored_data_follows_a_new_version_and_needs_migrating_when_it_no_longer_fits() {
    let table = json!({"kind": "table", "keys": ["ID"]});
    let project = Project::with_rules(rules(json!({"Out": table}), json!([save("in", "Out")])));
    assert!(items(&project, "Out").is_empty() && !project.path("flowloom-dev.db").exists());
    project.write("in.csv", csv([(1, 5)]));
    project.ok(&["run", "F"]);
    let version = json!({"type": "data_set", "name": "Out", "class": "Item", "ruleset": "Main:01-01-02"});
    let class = json!({"type": "class", "name": "Item", "properties": {"ID": "integer", "N": "text"}});
    project.import(json!([with(version, table), class])).succeeds();
    assert!(project.call(&["check", "--json"]).exits(1, "").stdout.contains("N changes from integer to text"));
    project.call(&["run", "F"]).exits(1, "Migrate");
    project.call(&["browse", "Out"]).exits(1, "Migrate");
    project.ok(&["migrate", "Out", "--yes"]);
    project.ok(&["check"]);
    assert_eq!(project.records(&["browse", "Out"]), [json!({"ID": 1, "N": "5"})]);
}

#[test]
fn counting_loses_no_update_among_the_records_that_one_record_becomes() {
    let side = |id: &str, data_set: &str| json!({"id": id, "kind": "source", "data_set": data_set});
    let count = |from: serde_json::Value| {
        vec![
            side("old", "Counts"),
            json!({"id": "read", "kind": "merge", "from": from, "secondary": "old", "on": {".ID": ".ID"},
                "set": {".Old": "Secondary.N"}}),
            json!({"id": "add", "kind": "set", "from": "read", "set": {".N": "coalesce(.Old, 0) + 1"}}),
            save("add", "Counts"),
        ]
    };
    let with_itself =
        |kind: &str| json!({"id": "many", "kind": kind, "from": "in", "secondary": "all", "on": {".ID": ".ID"}});
    let embed = with(with_itself("compose"), json!({"into": ".Items"}));
    let each = json!({"id": "each", "kind": "convert", "from": "many", "to": "Item", "embedded": ".Items"});
    let call = json!({"id": "call", "kind": "sub_flow", "from": "many", "rule": "Count", "list": ".Items"});
    let out = |from: &str| json!({"id": "out", "kind": "destination", "from": from});
    let callee = [vec![json!({"id": "in", "kind": "source"}), out("add")], count(json!("in"))].concat();
    let copy = json!({"id": "copy", "kind": "filter", "from": "in", "condition": "true"});
    let flows = [
        ([vec![side("all", "In"), with_itself("merge")], count(json!("many"))].concat(), [(1, 9), (2, 1)]),
        ([vec![side("all", "In"), embed.clone(), each], count(json!("each"))].concat(), [(1, 9), (2, 1)]),
        (vec![side("all", "In"), embed, call, out("call")], [(1, 9), (2, 1)]),
        ([vec![copy], count(json!(["in", "copy"]))].concat(), [(1, 6), (2, 2)]),
    ];
    for (shapes, counts) in flows {
        let project = Project::with_rules(rules(json!({"Counts": {"kind": "store", "keys": ["ID"]}}), shapes.into()));
        project.import(json!([{"type": "data_flow", "name": "Count", "class": "Item", "shapes": callee}])).succeeds();
        project.write("in.csv", csv([(1, 0), (2, 0), (1, 0), (1, 0)]));
        project.ok(&["run", "F"]);
        assert_eq!(items(&project, "Counts"), counts);
    }
}

#[test]
fn a_run_without_its_input_empties_no_file() {
    let mut rules = rules(json!({"Out": file("out.csv")}), json!([save("in", "Out")]));
    rules[1]["shapes"][0] = json!({"id": "in", "kind": "source"});
    let project = Project::with_rules(rules);
    project.write("out.csv", csv([(1, 1)]));
    project.call(&["run", "F"]).exits(1, "--input");
    assert_eq!(items(&project, "Out"), [(1, 1)]);
}

#[test]
fn a_keyed_secondary_is_numbered_as_a_whole() {
    let shapes = json!([{"id": "side", "kind": "source", "data_set": "Table"},
        {"id": "number", "kind": "set", "from": "side", "set": {".N": "row_number()"}},
        {"id": "merge", "kind": "merge", "from": "in", "secondary": "number", "on": {".ID": ".ID"}, "precedence": "secondary"},
        {"id": "out", "kind": "destination", "from": "merge"}]);
    let data_sets = json!({"Table": {"kind": "table", "keys": ["ID"]}});
    let project = Project::with_rules(rules(data_sets.clone(), json!([save("in", "Table")])));
    project.write("in.csv", csv([(10, 0), (20, 0), (30, 0)]));
    project.ok(&["run", "F"]);
    project.import(rules(data_sets, shapes)).succeeds();
    project.write("in.csv", csv([(30, 0)]));
    assert_eq!(project.records(&["run", "F"]), [json!({"ID": 30, "N": 3})]);
}
