use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::host::MemoryHost;
use super::properties::{config, mutate, replacements};
use super::{add_settings, bank, catalog, chained, first_records, job, named, picked, run, run_with};
use crate::{Checker, Control, Customers, Preview, RunOptions};

/// The strategy S, in which a shape reads the one before unless it is a source or says otherwise.
fn strategy(name: &str, shapes: Value) -> Value {
    let mut shapes = shapes.as_array().unwrap().clone();
    shapes.push(json!({"id": "results", "kind": "results"}));
    let shapes = chained(shapes, &["propositions", "import", "switch", "champion_challenger"]);
    json!({"type": "strategy", "name": name, "class": "Customer", "subject": ".ID", "shapes": shapes})
}

fn offers() -> Value {
    json!({"id": "offers", "kind": "propositions", "rule": "Cards"})
}

/// F runs S for the bank's customers, with these further settings and rules.
fn deciding(shapes: Value, settings: Value, more: Value) -> Value {
    let mut decide = json!({"id": "decide", "kind": "strategy", "rule": "S"});
    add_settings(&mut decide, &settings);
    let cards = json!({"type": "propositions", "name": "Cards", "issue": "Sales", "group": "Cards",
        "properties": {"Value": "double", "MinAge": "integer", "Line": "text"}, "items": [
            {"name": "Basic", "values": {"Value": 10, "MinAge": 0, "Line": "debit"}},
            {"name": "Gold", "values": {"Value": 50, "MinAge": 18, "Line": "credit"}},
            {"name": "Trial", "values": {"MinAge": 30}},
            {"name": "Travel", "values": {"Value": 50, "MinAge": 18, "Line": "credit"}},
            {"name": "Senior", "values": {"Value": 80, "MinAge": 50, "Line": "debit"}}]});
    let rules = [vec![cards, strategy("S", shapes)], more.as_array().unwrap().clone()].concat();
    let flow =
        json!([{"id": "in", "kind": "source", "data_set": "Customers"}, decide, {"id": "out", "kind": "destination"}]);
    bank(flow, rules.into())
}

/// These properties of the first customer's results.
fn first_results(shapes: Value, properties: &[&str]) -> Value {
    let (results, _) = run(&deciding(shapes, json!({}), json!([])), &[&["SubjectID"], properties].concat());
    let own = results.as_array().unwrap().iter().filter(|result| result[0] == "c1");
    own.map(|result| Value::from(&result.as_array().unwrap()[1..])).collect()
}

fn errors(rules: &Value, name: &str) -> Vec<String> {
    let catalog = catalog(rules);
    let diagnostics = Checker::new(&catalog).check(&named(&catalog, name)).diagnostics;
    let errors = diagnostics.iter().filter(|found| found.is_error());
    errors.map(|found| format!("{} {}", found.shape.as_ref().or(found.field.as_ref()).unwrap(), found.code)).collect()
}

#[test]
fn nulls_come_last_either_way_and_ranks_count_within_groups() {
    let ranked = |settings: Value| {
        let mut shape = json!({"id": "best", "kind": "prioritize", "by": ".Value"});
        add_settings(&mut shape, &settings);
        first_results(json!([offers(), shape]), &["Name", "Rank"])
    };
    let rising = json!([["Basic", 1], ["Gold", 2], ["Travel", 3], ["Senior", 4], ["Trial", 5]]);
    assert_eq!(ranked(json!({"order": "ascending"})), rising);
    assert_eq!(ranked(json!({"order": "ascending", "top": 9})), rising);
    assert_eq!(ranked(json!({"per": [".Line"], "top": 1})), json!([["Senior", 1], ["Gold", 1], ["Trial", 1]]));
    assert_eq!(ranked(json!({"top": 0})), json!([]));
}

#[test]
fn a_total_may_replace_a_property_and_a_join_keeps_what_has_no_match() {
    let lines = json!({"id": "lines", "kind": "group_by", "by": [".Line"], "set": {".Value": "sum(.Value)", ".N": "count() + Primary.Age"}});
    assert_eq!(
        first_results(json!([offers(), lines]), &["Name", "Value", "N"]),
        json!([["Basic", 90.0, 38], ["Gold", 100.0, 38], ["Trial", 0.0, 37]])
    );
    let join = json!({"id": "j", "kind": "join", "secondary": "offers", "on": {".Line": ".Line"}, "set": {".With": "Secondary.Name"}});
    let some = json!({"id": "some", "kind": "propositions", "rule": "Cards", "names": ["Trial", "Gold"]});
    assert_eq!(
        first_results(json!([offers(), some, join]), &["Name", "With"]),
        json!([["Gold", "Gold"], ["Gold", "Travel"], ["Trial", null]])
    );
}

#[test]
fn only_a_chosen_path_and_a_kept_result_can_fail_a_customer() {
    let risky = json!({"id": "risky", "kind": "set", "set": {".X": "100 / Primary.Age + 1 / .MinAge"}});
    let adult = json!({"id": "adult", "kind": "filter", "condition": ".MinAge > 0"});
    let (results, failures) = run(&deciding(json!([offers(), adult, risky]), json!({}), json!([])), &["SubjectID"]);
    assert_eq!(failures, ["decide: in S › risky: division by zero in 100 / Primary.Age"]);
    assert!(results.as_array().unwrap().len() == 12 && !results.to_string().contains("c2"));
    let switch = json!({"id": "way", "kind": "switch", "otherwise": "risky", "cases": [
        {"condition": "Primary.Age == 0", "from": "offers"}, {"condition": "1 / Primary.Age > 1", "from": "offers"}]});
    let (results, failures) =
        run(&deciding(json!([offers(), adult, risky, switch]), json!({}), json!([])), &["SubjectID"]);
    assert_eq!((results.as_array().unwrap().len(), failures.len()), (17, 0));
}

#[test]
fn a_when_rule_tests_the_customer() {
    let when = json!([{"type": "when", "name": "Dutch", "class": "Customer", "condition": ".Country == \"NL\""}]);
    let shapes = json!([offers(), {"id": "f", "kind": "filter", "condition": "when(\"Dutch\") && .Name == \"Gold\""}]);
    assert_eq!(run(&deciding(shapes, json!({}), when), &["SubjectID"]).0, json!([["c1"], ["c3"]]));
}

#[test]
fn an_input_is_checked_where_it_is_wired() {
    let sub = |by: &str| {
        json!([strategy("Sub", json!([{"id": "given", "kind": "input"}, {"id": "p", "kind": "prioritize", "by": by}]))])
    };
    let shapes = json!([offers(), {"id": "sub", "kind": "sub_strategy", "rule": "Sub"}]);
    assert_eq!(errors(&deciding(shapes.clone(), json!({}), sub(".Value")), "S"), [""; 0]);
    let misspelt = deciding(shapes, json!({}), sub(".Valu"));
    assert_eq!((errors(&misspelt, "Sub"), errors(&misspelt, "S")), (vec![], vec!["sub unknown_property".to_owned()]));
    let itself = json!([offers(), {"id": "sub", "kind": "sub_strategy", "rule": "S"}]);
    assert_eq!(errors(&deciding(itself, json!({}), json!([])), "S"), ["sub cycle"]);
}

#[test]
fn the_items_of_a_list_become_results() {
    let mut rules =
        deciding(json!([{"id": "own", "kind": "import", "list": "Primary.Accounts"}]), json!({}), json!([]));
    rules[0]["properties"]["Accounts"] = "list(Account)".into();
    rules[1]["properties"]["Score"] = "integer".into();
    rules[2]["records"] = json!([{"ID": "a"}, {"ID": "b", "Accounts": [{"No": 1, "Score": 7}, {"No": 2}]}]);
    assert_eq!(run(&rules, &["SubjectID", "No", "Score"]).0, json!([["b", 1, 7.0], ["b", 2, null]]));
}

#[test]
fn faults_in_propositions_are_marked_at_their_cells() {
    let rules = json!([{"type": "propositions", "name": "P", "properties": {"Value": "double"}, "items": [
        {"name": "A", "values": {"Value": "much"}}, {"name": "A", "values": {"Valu": 1}, "end": "31 May"}]}]);
    let expected = [
        "items/1/name duplicate_name",
        "items/1/values/Valu unknown_property",
        "items/1/end invalid_value",
        "items/0/values/Value invalid_value",
    ];
    assert_eq!(errors(&rules, "P"), expected);
}

#[test]
fn each_customer_of_each_run_gets_an_interaction_of_its_own() {
    let mut rules = deciding(
        json!([offers()]),
        json!({"from": ["in", "in"], "output": "embedded", "set": {".I": "Decision.InteractionID"}}),
        json!([]),
    );
    let ids = |rules: &Value| run(rules, &["I"]).0.as_array().unwrap().iter().map(Value::to_string).collect::<Vec<_>>();
    let mut all = [ids(&rules), ids(&rules)].concat();
    rules[4]["shapes"][1]["from"] = "in".into();
    all.extend(ids(&rules));
    assert_eq!(all.into_iter().collect::<std::collections::HashSet<_>>().len(), 20);
}

fn crowd(rules: &mut Value, size: usize) {
    let customer = |n: usize| json!({"ID": format!("c{n}"), "Age": (!n.is_multiple_of(11)).then_some(n % 70), "Country": (["NL", "BE", "DE"][n % 3])});
    rules[2]["records"] = (0..size).map(customer).collect();
}

#[test]
fn a_sticky_split_follows_its_shares_and_ignores_the_seed() {
    let one = |id: &str| json!({"id": id, "kind": "propositions", "rule": "Cards", "names": [id]});
    let split = |sticky: bool, seed: u64| {
        let test = json!({"id": "test", "kind": "champion_challenger", "shares": {"Gold": 80, "Trial": 0, "Basic": 20}, "sticky": sticky});
        let mut rules = deciding(json!([one("Gold"), one("Trial"), one("Basic"), test]), json!({}), json!([]));
        crowd(&mut rules, 5000);
        picked(&run_with(&job(&rules, "F"), &RunOptions { seed, ..RunOptions::default() }).0.records(), &["Name"])
    };
    let names = split(true, 1).to_string();
    assert!((900..1100).contains(&names.matches("Basic").count()) && !names.contains("Trial"));
    assert_eq!(split(true, 1), split(true, 2));
    assert_ne!(split(false, 1), split(false, 2));
}

fn preview(rules: &Value, name: &str, shape: &str, subject: &str) -> Preview {
    let catalog = catalog(rules);
    let customers = Customers { subject: Some(subject), are_given: false };
    let (job, _) = Checker::new(&catalog).strategy_preview(&named(&catalog, name), shape, customers).unwrap();
    first_records(&job, 100)
}

#[test]
fn a_preview_shows_one_customer_at_any_shape_above_a_fault() {
    let sub = strategy(
        "Sub",
        json!([{"id": "given", "kind": "input"}, {"id": "p", "kind": "prioritize", "by": ".Value", "top": 1}]),
    );
    let shapes = json!([offers(), {"id": "old", "kind": "filter", "condition": "Primary.Age >= .MinAge"},
        {"id": "sub", "kind": "sub_strategy", "rule": "Sub"}, {"id": "broken", "kind": "filter", "condition": ".Nope"}]);
    let rules = deciding(shapes, json!({}), json!([sub]));
    let shown = preview(&rules, "S", "old", "c2");
    assert_eq!(picked(&shown.output.records, &["SubjectID", "Name"]), json!([["c2", "Basic"]]));
    assert_eq!((shown.input.unwrap().records.len(), shown.other_outputs["otherwise"].records.len()), (5, 4));
    assert_eq!(shown.counts.iter().map(|counts| counts.output).take(2).collect::<Vec<_>>(), [5, 1]);
    assert_eq!(picked(&preview(&rules, "Sub", "p", "c1").output.records, &["Name"]), json!([["Gold"]]));
}

/// Pieces of strategies. `<` stands for what comes before, and `#` for the piece's number. The last shape is `p#`.
const PIECES: &[&str] = &[
    r#"{"id": "p#", "kind": "filter", "from": "<", "condition": "Primary.Age >= .MinAge || random() < 0.3"}"#,
    r#"{"id": "p#", "kind": "set", "from": "<", "set": {".Channel": "\"Web\"", ".Value": ".Value * Primary.Age / (Primary.Age - .MinAge)"}}"#,
    r#"{"id": "p#", "kind": "set", "from": "<", "set": {".Channel": "Primary.Country", ".Page.Draw": "random()", ".Score": "row_number()"}}"#,
    r#"{"id": "p#", "kind": "prioritize", "from": "<", "by": "if(Primary.Country == \"NL\", .Value, -.MinAge)", "top": 2}"#,
    r#"{"id": "p#", "kind": "prioritize", "from": "<", "by": ".Value", "order": "ascending", "per": [".Line"], "top": 1}"#,
    r#"{"id": "p#", "kind": "prioritize", "from": "<", "by": "random()"}"#,
    r#"{"id": "p#", "kind": "group_by", "from": "<", "by": [".Line"], "set": {".Value": "avg(.Value)", ".Last#": "last(.Name)"}}"#,
    r#"{"id": "o#", "kind": "propositions", "rule": "Cards"},
       {"id": "p#", "kind": "join", "from": "<", "secondary": "o#", "on": {".Line": ".Line"}, "set": {".With#": "Secondary.Name"}}"#,
    r#"{"id": "g#", "kind": "group_by", "from": "<", "set": {".N#": "count()"}}, {"id": "p#", "kind": "join", "from": "<", "secondary": "g#"}"#,
    r#"{"id": "f#", "kind": "proposition_filter", "from": "<", "criteria": {"Gold": "60 / Primary.Age > 2", "Basic": "false"}, "default": ".Value > 20"},
       {"id": "s#", "kind": "set", "from": "f#.otherwise", "set": {".Dropped": "true"}},
       {"id": "p#", "kind": "filter", "from": ["s#", "f#"], "condition": "true"}"#,
    r#"{"id": "o#", "kind": "propositions", "rule": "Cards", "names": ["Senior"]},
       {"id": "p#", "kind": "switch", "cases": [{"condition": "Primary.Age > 60", "from": "o#"}], "otherwise": "<"}"#,
    r#"{"id": "o#", "kind": "propositions", "rule": "Cards"},
       {"id": "p#", "kind": "champion_challenger", "shares": {"<": 70, "o#": 30}, "sticky": false}"#,
    r#"{"id": "p#", "kind": "adaptive_model", "from": "<", "rule": "Clicks"}"#,
    r#"{"id": "p#", "kind": "decision_table", "from": "<", "rule": "Ways"}"#,
    r#"{"id": "p#", "kind": "sub_strategy", "from": "<", "rule": "Best"}"#,
];

fn strategies(customers: usize) -> impl Strategy<Value = Value> {
    (prop::collection::vec(select(PIECES), 1..5), any::<bool>()).prop_map(move |(pieces, embedded)| {
        let piece = |(index, piece): (usize, &&str)| {
            piece.replace("\"<\"", &format!("\"p{index}\"")).replace('#', &(index + 1).to_string())
        };
        let pieces: Vec<String> = pieces.iter().enumerate().map(piece).collect();
        let shapes = format!(r#"[{{"id": "p0", "kind": "propositions", "rule": "Cards"}}, {}]"#, pieces.join(","));
        let more = json!([
            {"type": "adaptive_model", "name": "Clicks", "class": "Customer", "positive": ["Yes"], "negative": ["No"]},
            {"type": "decision_table", "name": "Ways", "inputs": ["Primary.Age", ".Line"], "outputs": [".Direction"], "hit": "all",
             "rows": [{"when": [">= 30", ""], "then": ["\"In\""]}, {"when": ["", "\"credit\""], "then": ["\"Out\""]}]},
            strategy("Best", json!([{"id": "given", "kind": "input"}, {"id": "top", "kind": "prioritize", "by": ".Value", "top": 3}])),
        ]);
        let set = json!({".All": "Decision.Results", ".Best": "Decision.Best", ".Share": "1 / count(Decision.Results)"});
        let settings = if embedded { json!({"output": "embedded", "set": set}) } else { json!({}) };
        let mut rules = deciding(serde_json::from_str(&shapes).unwrap(), settings, more);
        crowd(&mut rules, customers);
        rules
    })
}

proptest! {
    #![proptest_config(config(50))]

    /// As one batch the customers are many, and take one proposition at a time. In small batches they are few.
    #[test]
    fn layouts_batch_sizes_and_threads_agree(rules in strategies(230), batch_size in select(vec![1, 7, 64, 200]), threads in 1..4usize) {
        let (job, whole) = (job(&rules, "F"), RunOptions::default());
        let cut = RunOptions { batch_size: Some(batch_size), threads: Some(threads), ..whole.clone() };
        let [whole, cut] = [whole, cut].map(|options| run_with(&job, &options).0);
        prop_assert_eq!(whole.failures(), cut.failures());
        prop_assert_eq!(whole.records(), cut.records());
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn no_mutated_strategy_panics(mut rules in strategies(2), changes in prop::collection::vec((any::<Index>(), select(replacements())), 1..3)) {
        changes.iter().for_each(|(at, replacement)| mutate(&mut rules, *at, replacement));
        let (catalog, options) = (catalog(&rules), RunOptions { threads: Some(1), ..RunOptions::default() });
        let checker = Checker::new(&catalog);
        for rule in catalog.rules().iter().filter(|rule| matches!(rule.rule_type(), "strategy" | "data_flow")) {
            for shape in checker.check(rule).shapes {
                let job = checker.preview_job(rule, &shape.id);
                let shown = job.and_then(|job| job.preview(&MemoryHost::default(), &options, &Control::default(), 0, 9));
                prop_assert!(!format!("{:?}", shown.as_ref().err()).contains("fault of its own"), "{shown:?}");
            }
        }
    }
}
