use flowloom_model::steps::Step;

use super::*;

/// The records after the steps, with only the properties that changed; or the messages of the faults.
fn transform(rules: Value, steps: Value, records: &[&str]) -> Vec<String> {
    let catalog = catalog(rules);
    let (scope, mut compiler) = (scope(&catalog), Compiler::new(&catalog, "shape"));
    let program = compiler.steps("steps", &serde_json::from_value::<Vec<Step>>(steps).unwrap(), &scope);
    if !compiler.faults.is_empty() {
        return compiler
            .faults
            .iter()
            .map(|fault| format!("{}: {}", fault.field.as_ref().unwrap(), fault.message))
            .collect();
    }
    let run = |records: Batch| {
        let mut failures = Failures::new(records.len());
        let after = program.run(&Frame::new(&records, &parameters(&scope), CLOCK), None, &mut failures);
        assert_eq!(after.columns.len(), program.schema().fields.len());
        let shown = program.schema().fields.iter().cloned().zip(after.arrays());
        let (fields, columns) = shown.filter(|(field, _)| program.changed().contains(&field.name.to_string())).unzip();
        let schema = Schema::new(None, fields);
        outcomes(&arrays::page(&schema, columns, None, after.len()), &Type::Page(schema.clone()), &failures)
    };
    let records = batch(&scope.record, records);
    let together = run(records.clone());
    let alone: Vec<String> = (0..records.len()).flat_map(|row| run(records.slice(row, 1))).collect();
    assert_eq!((&together, run(records.slice(0, 0))), (&alone, Vec::new()));
    together
}

fn steps(steps: Value, records: &[&str]) -> Vec<String> {
    transform(json!([]), steps, records)
}

#[test]
fn set_keeps_types_and_adds_properties() {
    let set = json!([{"set": {".Balance": ".Rate", ".Rate": ".Age", ".Net": ".Balance * 2", ".Main.No": "1",
        ".New.Inner": "\"a\"", ".Later": "null", ".`Later`": "2"}}]);
    assert_eq!(
        steps(set, &[r#"{"Rate": 2.675, "Age": 3}"#, r#"{"Rate": 1e40}"#]),
        [
            r#"{"Balance":2.68,"Rate":3.0,"Main":{"No":1,"Balance":null,"Open":null,"Notes":[]},"Net":5.36,"New":{"Inner":"a"},"Later":2}"#,
            "failed: overflow in .Balance",
        ]
    );
}

#[test]
fn pages_are_stored_by_name() {
    let set = json!([{"set": {".P.Balance": ".Rate", ".P.Extra": "1", ".Accounts": "[.P]"}}, {"remove": ".P"}]);
    assert_eq!(
        steps(set, &[r#"{"Rate": 1e40}"#, r#"{"Rate": 1.005}"#]),
        ["failed: overflow in .Accounts", r#"{"Accounts":[{"No":null,"Balance":1.01,"Open":null,"Notes":[]}]}"#,]
    );
}

#[test]
fn arms_unite_and_fail_only_their_own_records() {
    let branch = json!([{"when": ".Age != 0",
        "then": [{"set": {".Part": "6 % .Age", ".Only": "1 / (.Age - 1)", ".Blank": ".Blank"}}, {"remove": ".Name"}],
        "otherwise": [{"set": {".Part": "0.5", ".Tags": "[.Name]"}}]}]);
    assert_eq!(
        steps(branch, &[r#"{"Age": 0, "Name": "a"}"#, r#"{"Age": 1}"#, r#"{"Age": 5, "Name": "c", "Blank": {}}"#]),
        [
            r#"{"Name":"a","Tags":["a"],"Blank":null,"Part":0.5,"Only":null}"#,
            "failed: division by zero in 1 / (.Age - 1)",
            r#"{"Name":null,"Tags":[],"Blank":{},"Part":1.0,"Only":0.25}"#,
        ]
    );
}

#[test]
fn list_steps_work_on_each_record_s_items() {
    let list = json!([
        {"remove": ".Accounts", "where": ".Balance < 0"},
        {"append_to": ".Accounts", "where": ".Age > 1", "set": {".No": ".Age", ".Balance": "7"}},
        {"for_each": ".Accounts", "do": [{"set": {".Owner": "Primary.Name", ".Open": "1 / .No > 0"}}, {"remove": ".Notes"}]},
        {"sort": ".Accounts", "by": [{"value": ".Balance", "descending": true}]},
        {"append_to": ".Box.Copies", "each": ".Accounts", "where": ".No != 2", "set": {".Is": "concat(.Owner, .No, Primary.Age)"}},
        {"set": {".Order": ".Accounts.No"}},
        {"remove": ".Accounts"},
    ]);
    assert_eq!(
        steps(list, &["{}", r#"{"Accounts": [{"No": 0}]}"#, ADA]),
        [
            r#"{"Box":null,"Order":[]}"#,
            "failed: division by zero in 1 / .No",
            r#"{"Box":{"Copies":[{"Is":"Zoë M3636"},{"Is":"Zoë M136"}]},"Order":[36,1,2]}"#,
        ]
    );
}

#[test]
fn items_draw_apart() {
    let draws = json!([{"for_each": ".Accounts", "do": [{"set": {".R": "random()"}}]},
        {"set": {".N": "distinct_count(.Accounts.R)"}}, {"remove": ".Accounts"}]);
    assert_eq!(steps(draws, &[ADA, ADA]), [r#"{"N":3}"#; 2]);
}

#[test]
fn applied_rules_take_arguments_and_defaults() {
    let rules = json!([
        {"type": "data_transform", "name": "Older", "class": "Party", "steps": [
            {"when": "Param.By > 0", "then": [{"set": {".Age": ".Age + Param.By"}}]}],
         "parameters": {"By": {"type": "integer", "default": 1}}},
        {"type": "data_transform", "name": "Twice", "class": "Customer", "parameters": {"N": {"type": "integer"}},
         "steps": [{"apply": "Older"}, {"apply": "Older", "parameters": {"By": "Param.N * 2"}}]},
    ]);
    let apply = json!([{"apply": "Twice", "parameters": {"N": "length(.Name)"}}]);
    assert_eq!(transform(rules.clone(), apply, &[r#"{"Age": 1}"#, ADA]), [r#"{"Age":2}"#, r#"{"Age":47}"#]);
    assert_eq!(
        transform(rules, json!([{"apply": "Twice"}, {"apply": "Older", "parameters": {"Byy": "1"}}]), &[]),
        [
            "steps/0/parameters/N: Twice needs a value for its parameter N, which has no default.",
            "steps/1/parameters/Byy: Older has no parameter called Byy. Did you mean By?",
        ]
    );
}

#[test]
fn faulty_steps_are_marked_where_they_are() {
    let rules = json!([{"type": "data_transform", "name": "Again", "steps": [{"apply": "Again"}]}]);
    let faulty = json!([
        {"set": {".Age": "1.5", ".Accounts.No": "1"}, "by": []},
        {"when": ".Vip", "then": [{"set": {".X": "1"}}], "otherwise": [{"set": {".X": "\"a\""}}]},
        {"for_each": ".Tags", "do": [{"set": {".Y": ".Z"}}]},
        {"apply": "Again"},
        {"set": {"Net": ".X + .AddedByAgain"}},
    ]);
    assert_eq!(
        transform(rules, faulty, &[]),
        [
            "steps/0/by: by does not go with set in one step.",
            "steps/0/set/.Age: .Age is an integer, so it can't hold a decimal(1). Did you mean to_integer(1.5)?",
            "steps/0/set/.Accounts.No: .Accounts is a list(Account), so .No can't be set in it. To change its items, use a for_each step.",
            "steps/1: .X is an integer when the condition holds, but text otherwise. Give it one type.",
            "steps/2/for_each: .Tags is a list(text), but this step needs a list of records.",
            "steps/3/apply: Rules can't call each other in a cycle: Again → Again.",
            "steps/4/set/Net: Write the property to set with a dot before its name. Did you mean .Net?",
        ]
    );
}

#[test]
fn a_type_can_not_double_without_end() {
    let doubling: Vec<Value> = (0..40).map(|step| json!({"set": {format!(".Main.P{step}"): ".Main"}})).collect();
    assert!(steps(doubling.into(), &[])[0].contains("at most"));
}
