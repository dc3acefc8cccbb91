use super::*;
use crate::{
    ConditionOperator, ConditionRow, ConditionRows, complete, condition_rows, condition_text, functions, summary,
};

#[test]
fn completion_follows_the_path_at_the_cursor() {
    let catalog = catalog(json!([]));
    let mut compiler = Compiler::new(&catalog, "shape");
    compiler.probes = Some(Vec::new());
    compiler.expression("value", "", &scope(&catalog));
    let probe = compiler.probes.unwrap().remove(0);
    let cases = r#"
        "é" == .na‸ ⇒ "é" == .Name
        .Ba‸lnce + 1 ⇒ .Balance + 1
        sum(.Accounts.b‸) ⇒ sum(.Accounts.Balance)
        .Main.‸ ⇒ .Main.No
        1 + Param.‸ ⇒ 1 + Param.Limit
        .`Unit ‸ ⇒ .`Unit ``price```
        upp‸ ⇒ upper(
        when("Isy‸") ⇒ when("IsYoung")
        !‸ ⇒ !.Name
    "#;
    for (typed, wanted) in table(cases) {
        let (text, cursor) = (typed.replace('‸', ""), typed.chars().position(|c| c == '‸').unwrap());
        let found = complete(&catalog, &probe, &text, cursor);
        let completed =
            text.chars().take(found.from).chain(found.items[0].insert.chars()).chain(text.chars().skip(found.to));
        assert_eq!(completed.collect::<String>(), wanted);
    }
    assert_eq!(complete(&catalog, &probe, r#"".Na"#, 4).items, []);
}

#[test]
fn conditions_go_to_rows_and_back() {
    let cases = r#"
        .A + 1 >= 18 && !(.B in [1, 2]) && !is_empty(.C) && !.D && when("X") ⇒ AtLeast NotIn IsNotEmpty IsFalse IsTrue
        contains(.A, "x") || .B in .C || is_empty(.D) || (.E || .F) == true ⇒ Contains In IsEmpty Equal
        !(.A > 1 || .B) ⇒ IsFalse
    "#;
    for (text, operators) in table(cases) {
        let rows = condition_rows(text).unwrap();
        assert_eq!(rows.rows.iter().map(|row| format!("{:?}", row.operator)).collect::<Vec<_>>().join(" "), operators);
        assert_eq!(condition_text(&rows), text);
    }
    assert_eq!([".A && .B || .C", ".A || .B && .C", ".A >"].map(condition_rows), [None, None, None]);
    let loose = ConditionRow { left: ".A || .B".into(), operator: ConditionOperator::Equal, right: ".C > 1".into() };
    assert_eq!(condition_text(&ConditionRows { all: true, rows: vec![loose] }), "(.A || .B) == (.C > 1)");
}

#[test]
fn summaries_read_as_prose() {
    let cases = r#"
        .Age >= 18 && .X != 1 ⇒ Age ≥ 18 and X ≠ 1
        !is_empty(.A.B)||Param.C*-1=="a && .b" ⇒ not is_empty(A.B) or Param.C × -1 = "a && .b"
        .Age >= ⇒ .Age >=
    "#;
    table(cases).for_each(|(text, wanted)| assert_eq!(summary(text), wanted));
}

#[test]
fn the_manual_lists_every_function() {
    let row =
        |help: &crate::FunctionHelp| format!("| `{}` | {} | `{}` |\n", help.signature, help.description, help.example);
    let table: String = functions().iter().map(row).collect();
    let manual = include_str!("../../../../docs/expressions.md").replace("\r\n", "\n");
    assert!(manual.ends_with(&format!("|---|---|---|\n{table}")), "docs/expressions.md must end with:\n{table}");
}
