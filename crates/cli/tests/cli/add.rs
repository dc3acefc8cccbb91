use serde_json::json;

use crate::harness::Project;

#[test]
fn an_ambiguous_date_is_named_and_a_flag_decides_it() {
    let project = Project::new();
    project.write("days.csv", "Day,N\n03/04/2026,1\n05/06/2026,2\n");
    project.call(&["add", "days.csv"]).exits(0, "--date-format '%m/%d/%Y'");
    for (pattern, day) in [("%m/%d/%Y", "2026-03-04"), ("%d/%m/%Y", "2026-04-03")] {
        project.ok(&["add", "days.csv", "--date-format", pattern]);
        assert_eq!(project.records(&["browse", "days", "--limit", "1"]), [json!({"Day": day, "N": 1})]);
    }
}

#[test]
fn choosing_a_file_outside_trusts_it_and_a_copy_needs_it_no_more() {
    let project = Project::new();
    project.write("../linked.csv", "N\n7\n");
    project.write("../copied.csv", "N\n8\n");
    project.call(&["add", "../linked.csv"]).exits(0, "outside the project");
    project.ok(&["add", "../copied.csv", "--copy"]);
    std::fs::remove_file(project.path("../copied.csv")).unwrap();
    assert_eq!(project.records(&["browse", "linked"]), [json!({"N": 7})]);
    assert_eq!(project.records(&["browse", "copied"]), [json!({"N": 8})]);
}

#[test]
fn another_file_of_the_same_name_replaces_neither_rules_nor_data() {
    let project = Project::new();
    for (folder, number) in [("a", 7), ("b", 8), ("a", 7)] {
        project.write(&format!("../{folder}/orders.csv"), format!("N\n{number}\n"));
        project.ok(&["add", &format!("../{folder}/orders.csv"), "--copy"]);
    }
    assert_eq!(std::fs::read_dir(project.path("data")).unwrap().count(), 2);
    assert_eq!(project.records(&["browse", "orders"]), [json!({"N": 7})]);
    assert_eq!(project.records(&["browse", "orders_2"]), [json!({"N": 8})]);
}

#[test]
fn a_file_name_is_neither_a_pattern_nor_a_parent_class() {
    let project = Project::new();
    let stems = ["sales-eu", "sales", "sales-us", "sales1", "sales[1]", "sales${Year}"];
    for (number, stem) in stems.iter().enumerate() {
        project.write(&format!("{stem}.csv"), format!("Column{number}\n7\n"));
        project.ok(&["add", &format!("{stem}.csv")]);
    }
    for (number, stem) in stems.iter().enumerate() {
        assert_eq!(project.records(&["browse", stem]), [json!({format!("Column{number}"): 7})]);
    }
}

#[test]
fn a_locked_version_is_kept_and_overridden_by_the_next() {
    let project = Project::new();
    project.write("codes.csv", "Code\n7\n");
    project.ok(&["add", "codes.csv"]);
    project.import(json!([{"type": "project", "name": "P", "locked": ["Main:01-01-01"]}])).succeeds();
    project.write("codes.csv", "Code\nN-7\n");
    project.ok(&["add", "codes.csv"]);
    assert_eq!(project.records(&["browse", "codes"]), [json!({"Code": "N-7"})]);
    assert_eq!(project.ok(&["export"]).stdout.matches("Main:01-01-02").count(), 2);
}

#[test]
fn adding_a_file_again_replaces_its_rules_also_where_its_name_was_taken() {
    let project = Project::with_rules(json!([{"type": "class", "name": "codes"}]));
    for contents in ["Code\n7\n", "Code\nN-7\n"] {
        project.write("codes.csv", contents);
        project.ok(&["add", "codes.csv"]).exits(0, "codes_2");
    }
    assert_eq!(project.records(&["browse", "codes_2"]), [json!({"Code": "N-7"})]);
}
