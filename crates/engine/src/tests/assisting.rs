use flowloom_records::host::ParameterTexts;
use serde_json::{Value, json};

use super::{bank, catalog, named};
use crate::{Checker, Specimen};

/// The value of each field of a shape for a customer of 36, with the parameter Bonus at 5 in place of its default.
fn values<const N: usize>(mut shape: Value, fields: [&str; N]) -> [String; N] {
    shape["id"] = "it".into();
    let mut rules = bank(json!([{"id": "in", "kind": "source", "data_set": "Customers"}, shape]), json!([]));
    rules[4]["parameters"] = json!({"Bonus": {"type": "integer", "default": 1}});
    let (catalog, parameters) = (catalog(&rules), ParameterTexts::from([("Bonus".into(), "5".into())]));
    let specimen = Specimen {
        record: r#"{"ID": "c1", "Age": 36, "Country": "NL"}"#,
        customer: None,
        parameters: &parameters,
        now: 0,
    };
    fields.map(|field| {
        let text = shape.pointer(&format!("/{field}")).unwrap().as_str().unwrap();
        match Checker::new(&catalog).evaluate(&named(&catalog, "F"), Some("it"), field, text, &specimen) {
            Ok(value) => value.unwrap_or("none".into()),
            Err(_) => "failed".into(),
        }
    })
}

#[test]
fn an_expression_has_the_value_that_earlier_entries_give_it() {
    let set = json!({"kind": "set", "set": {
        ".Age": ".Age + Param.Bonus", ".Twice": ".Age * 2", ".More": ".Twice + 1", ".Bad": "1 / (.Age - 41)", ".After": "1"}});
    let fields = ["set/.Age", "set/.Twice", "set/.More", "set/.Bad", "set/.After"];
    assert_eq!(values(set, fields), ["41", "82", "83", "failed", "none"]);
    let convert =
        json!({"kind": "convert", "to": "Customer", "set": {".Age": ".Age + 1", ".ID": "concat(.Age, \"\")"}});
    assert_eq!(values(convert, ["set/.Age", "set/.ID"]), ["37", "\"36\""]);
    let numbered = json!({"kind": "set", "set": {".No": "row_number()", ".Next": ".No + 1"}});
    assert_eq!(values(numbered, ["set/.No", "set/.Next"]), ["none", "none"]);
}

#[test]
fn an_expression_has_the_value_that_earlier_steps_give_it_in_the_branch_that_the_record_takes() {
    let steps = json!({"kind": "data_transform", "steps": [
        {"set": {".Age": ".Age + 30"}},
        {"when": ".Age >= 65",
            "then": [{"set": {".Rate": "2"}}, {"set": {".Rate": ".Rate * 3", ".Sum": ".Rate + .Age"}}],
            "otherwise": [{"set": {".Rate": "1"}}]},
        {"set": {".Last": ".Rate"}}]});
    let fields = ["steps/1/when", "steps/1/then/1/set/.Sum", "steps/1/otherwise/0/set/.Rate", "steps/2/set/.Last"];
    assert_eq!(values(steps, fields), ["true", "72", "none", "6"]);
}

#[test]
fn an_expression_about_the_items_of_a_list_has_the_value_for_the_first() {
    let steps = json!({"kind": "data_transform", "steps": [
        {"append_to": ".Cards", "set": {".Limit": "Primary.Age * 10"}},
        {"append_to": ".Cards", "set": {".Limit": "7"}},
        {"for_each": ".Cards", "do": [{"set": {".Limit": ".Limit + 1"}}, {"set": {".Sum": ".Limit + Primary.Age"}}]},
        {"append_to": ".Large", "each": ".Cards", "where": ".Limit > 100", "set": {".Half": ".Limit - 1"}},
        {"sort": ".Cards", "by": [{"value": ".Sum"}]},
        {"remove": ".Cards", "where": ".Limit > 0"},
        {"for_each": ".Cards", "do": [{"set": {".Gone": "1"}}]}]});
    let fields = [
        "steps/0/set/.Limit",
        "steps/2/do/1/set/.Sum",
        "steps/3/where",
        "steps/3/set/.Half",
        "steps/4/by/0/value",
        "steps/5/where",
        "steps/6/do/0/set/.Gone",
    ];
    assert_eq!(values(steps, fields), ["360", "397", "true", "360", "397", "true", "none"]);
}
