use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::host::MemoryHost;
use super::properties::{config, flows};
use super::{bank, catalog, job, named, run_with};
use crate::{Audience, Checker, Control, Fate, Funnel, Offer, Question, RunOptions, Step, Story, Sweeper};

fn sweeping<T>(work: impl FnOnce(&Sweeper) -> T) -> T {
    // So little memory that groups move to disk, and batches go on in parts.
    let options =
        RunOptions { now: 1_800_000_000_000_000, batch_size: Some(7), memory_limit: 4000, ..RunOptions::default() };
    work(&Sweeper {
        new_host: &|| Ok(Box::new(MemoryHost::default())),
        options: &options,
        control: &Control::default(),
    })
}

fn stories(rules: &Value, name: &str, question: &Question) -> Vec<Story> {
    let catalog = catalog(rules);
    let checker = Checker::explaining(&catalog);
    let course = checker.course(&named(&catalog, name), question, false).unwrap();
    sweeping(|with| checker.explain(&course, question, with)).unwrap().stories
}

fn story(rules: &Value, condition: &str) -> Story {
    stories(rules, "F", &Question { condition: Some(condition.into()), ..Question::default() }).remove(0)
}

fn told(step: &Step) -> String {
    format!("{:?} at {}: {}", step.outcome, step.shape, step.reasons.join("; "))
}

fn ends(story: &Story) -> Vec<String> {
    story.ends.iter().map(|end| told(&story.steps[*end])).collect()
}

/// The customers go through these shapes to the end.
fn line(shapes: Value, more: Value) -> Value {
    let mut all = vec![
        json!({"id": "accounts", "kind": "source", "data_set": "Accounts"}),
        json!({"id": "in", "kind": "source", "data_set": "Customers"}),
    ];
    all.extend(shapes.as_array().unwrap().clone());
    all.push(json!({"id": "out", "kind": "destination"}));
    bank(all.into(), more)
}

#[test]
fn a_group_on_disk_fails_its_records_as_one_in_memory_does() {
    let columns = json!({".Share": "1 / (count() - 2)", ".Long": format!(r#"first("{}")"#, "x".repeat(2000))});
    let rules =
        line(json!([{"id": "sum", "kind": "summarize", "group_by": [".Country"], "columns": columns}]), json!([]));
    assert!(ends(&story(&rules, r#".ID == "c3""#))[0].starts_with("Failed at sum"));
    assert!(ends(&story(&rules, r#".ID == "c4""#))[0].starts_with("Delivered at out"));
    let [on_disk, in_memory] = [4000, 1 << 30].map(|memory_limit| {
        let options = RunOptions { memory_limit, batch_size: Some(1), ..RunOptions::default() };
        let (host, _) = run_with(&job(&rules, "F"), &options);
        (host.records(), host.failures())
    });
    assert_eq!((on_disk.0.len(), on_disk.1.len()), (2, 1));
    assert_eq!(on_disk, in_memory);
}

#[test]
fn a_condition_names_the_parts_that_decided_it() {
    let adult = json!([{"type": "when", "name": "Adult", "class": "Customer", "condition": ".Age >= Param.Least",
                        "parameters": {"Least": {"type": "integer", "default": 18}}}]);
    for (id, condition, reasons) in [
        ("c2", ".Age >= 18", "Age (0) is not ≥ 18"),
        ("c3", ".Age >= 18", "Age (null) is not ≥ 18"),
        ("c2", r#".ID != "c9" && .Age > 1 && .Country == "NL""#, r#"Age (0) is not > 1; Country ("BE") is not "NL""#),
        (
            "c2",
            r#".Age > 1 || .Country in ["NL", "DE"]"#,
            r#"Age (0) is not > 1; Country ("BE") is not in ["NL", "DE"]"#,
        ),
        ("c2", r#"!(.Country == "BE" || .Age == 0)"#, r#"Country is "BE""#),
        ("c2", ".Age != 0 && 10 / .Age > 1", "Age is 0"),
        (
            "c1",
            ".Age * 2 + length(.ID) < 10",
            r#"Age × 2 + length(ID) (74) is not < 10, where Age is 36 and ID is "c1""#,
        ),
        (
            "c1",
            r#"starts_with(.ID, "x") || is_empty(.Country)"#,
            r#"ID ("c1") does not start with "x"; Country ("NL") is not empty"#,
        ),
        ("c4", "!is_empty(.Country)", "Country (null) is empty"),
        ("c2", r#"when("Adult")"#, "Age (0) is not ≥ Param.Least (18), in the when rule Adult"),
        ("c1", "if(.Age > 9, false, true)", "if(Age > 9, false, true) is false, where Age is 36"),
    ] {
        let rules = line(json!([{"id": "f", "kind": "filter", "condition": condition}]), adult.clone());
        assert_eq!(
            ends(&story(&rules, &format!(".ID == {id:?}"))),
            [format!("Dropped at f: {reasons}")],
            "{condition}"
        );
    }
}

#[test]
fn a_quoted_draw_is_the_one_that_decided() {
    let condition = "random() < 2 && random() < 0.5";
    let rules = line(json!([{"id": "f", "kind": "filter", "condition": condition}]), json!([]));
    for story in stories(&rules, "F", &Question::default()) {
        let step = &story.steps[1];
        assert_eq!(step.reasons.last().unwrap().contains("is not"), step.outcome == Fate::Dropped, "{}", told(step));
    }
}

#[test]
fn each_way_to_disappear_has_its_reason() {
    let on = json!({".ID": ".Owner"});
    let adults = json!([{"type": "data_flow", "name": "Adults", "class": "Customer", "shapes": [
        {"id": "in", "kind": "source"}, {"id": "ratio", "kind": "set", "from": "in", "set": {".R": "1 / (.Age - 52)"}},
        {"id": "adult", "kind": "filter", "from": "ratio", "condition": ".Age >= 18"},
        {"id": "out", "kind": "destination", "from": "adult"}]}]);
    let merge = json!([{"id": "m", "kind": "merge", "secondary": "accounts", "on": on, "exclude_unmatched": true}]);
    let items = json!([{"id": "c", "kind": "compose", "secondary": "accounts", "on": on, "into": ".All"},
                       {"id": "each", "kind": "convert", "to": "Account", "embedded": ".All"}]);
    let top = json!([{"id": "s", "kind": "sort", "by": [{"value": ".Age", "descending": true}], "top": 2}]);
    let totals = json!([{"id": "t", "kind": "summarize", "group_by": [".Country"], "columns": {".N": "count()"}},
                        {"id": "f", "kind": "filter", "condition": ".N == 1"}]);
    let call = json!([{"id": "call", "kind": "sub_flow", "rule": "Adults"}]);
    let broken = json!([{"id": "b", "kind": "filter", "condition": ".Nope"}]);
    for (id, shapes, end) in [
        ("c2", &merge, r#"Dropped at m: No secondary record matches ID ("c2")"#),
        ("c2", &items, "Dropped at each: All is [], so it has no item to become a record"),
        (
            "c2",
            &top,
            "Dropped at s: It is number 3, and only the top 2 are kept; Age is 0, and the highest comes first",
        ),
        ("c3", &totals, "Dropped at f: N (2) is not 1"),
        ("c2", &call, "Dropped at adult: Age (0) is not ≥ 18"),
        ("c4", &call, "Failed at ratio: Division by zero in 1 / (.Age - 52)"),
        ("c1", &broken, "Waiting at in: It goes on to b, which has an error"),
    ] {
        assert_eq!(ends(&story(&line(shapes.clone(), adults.clone()), &format!(".ID == {id:?}"))), [end]);
    }
}

#[test]
fn a_total_is_not_taken_for_the_record_whose_id_it_has() {
    let shapes = json!([{"id": "t", "kind": "summarize", "columns": {".Age": "sum(.Age)"}},
                        {"id": "s", "kind": "sort", "from": ["in", "t"], "by": [{"value": ".Age"}]}]);
    let story = story(&line(shapes, json!([])), r#".ID == "c4""#);
    let ages: Vec<Value> = story.ends.iter().map(|end| delivered(&story.steps[*end])["Age"].clone()).collect();
    assert_eq!(ages, [88, 52]);
}

#[test]
fn a_retry_and_a_called_flow_are_followed() {
    let shapes = json!([{"id": "call", "kind": "call_rule", "rule": "Check", "status_into": ".Status"},
                        {"id": "bad", "kind": "filter", "condition": ".Status != 200"},
                        {"id": "again", "kind": "retry", "target": "call", "retries": 1}]);
    let check = json!([{"type": "data_flow", "name": "Check", "class": "Customer", "shapes": [
        {"id": "in", "kind": "source"}, {"id": "ratio", "kind": "set", "from": "in", "set": {".R": "1 / .Age"}},
        {"id": "out", "kind": "destination", "from": "ratio"}]}]);
    let story = story(&line(shapes, check), r#".ID == "c2""#);
    let path: Vec<String> =
        story.steps.iter().map(|step| format!("{}{} {:?}", ">".repeat(step.depth), step.shape, step.outcome)).collect();
    let once = "call Passed, >in Passed, >ratio Failed, bad Passed";
    assert_eq!(path.join(", "), format!("in Passed, {once}, again Retried, {once}, again Passed, out Delivered"));
}

#[test]
fn a_decision_table_says_which_row_matched_and_what_ruled_out_the_others() {
    let table = json!([{"type": "decision_table", "name": "Band", "inputs": [".Age", ".Country"], "outputs": [".Band"], "rows": [
        {"when": [">= 40", "\"NL\""], "then": ["1"]}, {"when": ["[18..40)", ""], "then": ["2"]}, {"when": ["", ""], "then": ["3"]}]}]);
    let story = story(&line(json!([{"id": "t", "kind": "decision_table", "rule": "Band"}]), table), "true");
    let step = &story.steps[1];
    assert_eq!(
        step.reasons,
        ["Row 2 matches: Age (36) fits [18..40)", "Row 1 does not match: Age (36) does not fit ≥ 40"]
    );
    assert_eq!(step.outputs[0].changes, [crate::Change { name: "Band".into(), before: None, after: "2".into() }]);
}

#[test]
fn a_text_finds_whole_values_before_parts_of_them() {
    let rules = line(json!([]), json!([]));
    let rows = |text: &str| -> Vec<u64> {
        let question = Question { text: Some(text.into()), ..Question::default() };
        stories(&rules, "F", &question).iter().map(|story| story.row).collect()
    };
    assert_eq!([rows("nl"), rows("52"), rows("3"), rows("%")], [vec![0, 2], vec![3], vec![0, 2], vec![]]);
}

fn with_events(shapes: Value) -> Value {
    let payment = |(index, (card, amount)): (usize, &(&str, i64))| json!({"Card": card, "Amount": amount, "At": format!("2026-01-01T00:{:02}:00Z", index)});
    let mut payments: Vec<Value> = [("a", 5), ("b", 50)].repeat(10).iter().enumerate().map(payment).collect();
    payments.push(json!({"Card": "a", "Amount": 1, "At": "2026-01-01T00:00:30Z"}));
    let entry = json!({"id": "events", "kind": "events", "key": [".Card"], "time": ".At"});
    let mut shapes: Vec<Value> = [entry].into_iter().chain(shapes.as_array().unwrap().clone()).collect();
    shapes.push(json!({"id": "emit", "kind": "emit", "from": shapes.last().unwrap()["id"]}));
    let flow = json!([{"id": "in", "kind": "source", "data_set": "Payments"},
                      {"id": "watch", "kind": "event_strategy", "rule": "Watch"}, {"id": "out", "kind": "destination"}]);
    let more = json!([
        {"type": "class", "name": "Payment", "properties": {"Card": "text", "Amount": "integer", "At": "datetime"}},
        {"type": "data_set", "name": "Payments", "class": "Payment", "kind": "inline", "records": payments},
        {"type": "event_strategy", "name": "Watch", "class": "Payment", "shapes": shapes}]);
    bank(flow, more)
}

#[test]
fn an_event_is_followed_through_its_window_and_on_with_the_result() {
    let rules = with_events(json!([
        {"id": "w", "kind": "window", "from": "events", "window": "tumbling", "size": 3},
        {"id": "sum", "kind": "aggregate", "from": "w", "set": {".Total": "sum(.Amount)"}},
        {"id": "large", "kind": "filter", "from": "sum", "condition": ".Total > 100"}]));
    let small = story(&rules, "row_number() == 9");
    assert_eq!(ends(&small), ["Dropped at large: Total (15) is not > 100"]);
    assert!(small.steps.iter().any(|step| told(step) == "Passed at w: Its window holds 3 events: number 7, 9, 11"));
    assert_eq!(small.steps[1].neighbours.as_ref().unwrap().rows, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20]);

    let large = story(&rules, "row_number() == 2");
    assert_eq!(delivered(&large.steps[large.ends[0]])["Total"], 150);
    assert!(ends(&story(&rules, "row_number() == 21"))[0].starts_with("Failed at events: The event is late by"));
    let alone = stories(&rules, "Watch", &Question { row: Some(8), ..Question::default() });
    assert_eq!(ends(&alone[0]), ends(&small));
}

#[test]
fn an_event_that_another_cancels_names_it() {
    let rules = with_events(json!([
        {"id": "first", "kind": "filter", "from": "events", "condition": "minute(.At) < 2"},
        {"id": "quiet", "kind": "absent", "from": "first", "secondary": "first.otherwise", "within": "5m"}]));
    assert_eq!(
        ends(&story(&rules, "row_number() == 1")),
        ["Dropped at quiet: Event 3 followed in time and cancelled it"]
    );
    assert_eq!(ends(&story(&rules, "row_number() == 3")), ["Used at quiet: It cancelled event 1"]);
}

fn with_strategy() -> Value {
    let item = |name: &str, value: i64, least: i64| json!({"name": name, "values": {"Value": value, "MinAge": least}});
    let more = json!([
        {"type": "propositions", "name": "Cards", "group": "Cards", "properties": {"Value": "integer", "MinAge": "integer"},
         "items": [item("Gold", 9, 40), item("Silver", 5, 18), item("Basic", 1, 18),
                   {"name": "Old", "active": false}, {"name": "Past", "end": "2020-01-01"}]},
        {"type": "propositions", "name": "Kids", "group": "Kids", "items": [{"name": "Piggy"}]},
        {"type": "scorecard", "name": "Fit", "predictors": [
            {"value": "Primary.Age", "bins": [{"when": ">= 30", "score": 2}]},
            {"value": "Primary.Country", "bins": [{"when": "\"BE\"", "score": 1}], "otherwise": -7}]},
        {"type": "strategy", "name": "Best", "class": "Customer", "subject": ".ID", "shapes": [
            {"id": "cards", "kind": "propositions", "rule": "Cards"}, {"id": "kids", "kind": "propositions", "rule": "Kids"},
            {"id": "old", "kind": "filter", "from": "cards", "condition": "Primary.Age >= .MinAge"},
            {"id": "fit", "kind": "scorecard", "from": "old", "rule": "Fit"},
            {"id": "top", "kind": "prioritize", "from": "fit", "by": ".Value", "top": 1},
            {"id": "age", "kind": "switch", "cases": [{"condition": "Primary.Age < 18", "from": "kids"}], "otherwise": "top"},
            {"id": "results", "kind": "results", "from": "age"}]}]);
    line(json!([{"id": "decide", "kind": "strategy", "rule": "Best"}]), more)
}

#[test]
fn each_offer_has_its_rank_or_the_shape_that_removed_it() {
    let rules = with_strategy();
    let offers = story(&rules, "true").steps.swap_remove(1).decision.unwrap().offers;
    let fate = |offer: &Offer| {
        format!("{} {:?} {}", offer.name.as_ref().unwrap(), offer.rank, told(offer.steps.last().unwrap()))
    };
    let mut fates: Vec<String> = offers.iter().map(fate).collect();
    fates.sort();
    assert_eq!(
        fates,
        [
            "Basic None Dropped at top: It is number 2, and only the first is kept; Value is 1",
            "Gold None Dropped at old: Primary.Age (36) is not ≥ MinAge (40)",
            "Old None Dropped at cards: It is not active",
            "Past None Dropped at cards: It ended on 2020-01-01, and today is 2027-01-15",
            "Piggy None Dropped at age: Case 1 does not hold: Primary.Age (36) is not < 18; The customer gets the results of top",
            "Silver Some(1) Delivered at results: ",
        ]
    );
    let factors: Vec<_> =
        offers[0].steps.iter().flat_map(|step| &step.factors).map(|it| (&*it.text, it.effect)).collect();
    assert_eq!(factors, [(r#"Primary.Country ("NL") fits no bin"#, -7.0), ("Primary.Age (36) fits ≥ 30", 2.0)]);
    let alone = stories(&rules, "Best", &Question { text: Some("c3".into()), ..Question::default() });
    assert_eq!(ends(&alone[0]), ["Dropped at : No offer is left"]);
}

fn funnel(rules: &Value, audience: &Audience) -> Funnel {
    let catalog = catalog(rules);
    let job = Checker::explaining(&catalog).funnel(&named(&catalog, "Best"), audience, false).unwrap();
    let (options, control) = (&RunOptions::default(), &Control::default());
    job.run(3, &Sweeper { new_host: &|| Ok(Box::new(MemoryHost::default())), options, control }).unwrap()
}

#[test]
fn a_funnel_counts_what_a_run_gives() {
    let mut rules = with_strategy();
    let few = funnel(&rules, &Audience::default());
    let at = |shape: &str| few.shapes.iter().find(|it| it.shape == shape).map(|it| [it.input, it.output, it.customers]);
    assert_eq!([at("old"), at("top"), at("results")], [Some([9, 5, 2]), Some([5, 2, 2]), Some([3, 3, 3])]);
    assert_eq!((few.customers, few.without_offer, &few.left_out.rows[..]), (4, 1, &[2][..]));

    // Many customers take another way through a strategy than few.
    rules[2] = json!({"type": "data_set", "name": "Customers", "class": "Customer", "kind": "monte_carlo", "count": 5000,
                      "generators": {"Age": {"kind": "uniform", "max": 80}}});
    let mut made = BTreeMap::from([("Basic".to_owned(), 0)]);
    for record in run_with(&job(&rules, "F"), &RunOptions::default()).0.records() {
        *made.entry(record.parse::<Value>().unwrap()["Name"].as_str().unwrap().into()).or_default() += 1;
    }
    let many = funnel(&rules, &Audience { data_set: Some("Customers".into()), flow: None });
    assert_eq!(many.offers.into_iter().map(|it| (it.name.unwrap(), it.first)).collect::<BTreeMap<_, _>>(), made);
}

fn delivered(step: &Step) -> Value {
    step.record.as_ref().unwrap().parse().unwrap()
}

proptest! {
    #![proptest_config(config(40))]

    /// Records of one group share their way from the summary on, so there the same record is in several stories.
    #[test]
    fn the_stories_of_all_records_agree_with_the_run(rules in flows(), one in 0..40u64) {
        let (host, _) = run_with(&job(&rules, "F"), &RunOptions::default());
        let all = stories(&rules, "F", &Question { limit: Some(40), ..Question::default() });
        let at_ends = |fate: Fate| {
            let steps = all.iter().flat_map(|story| &story.steps).filter(move |it| it.outcome == fate && it.depth == 0);
            steps.map(|step| (step.shape.clone(), step.record.clone().unwrap())).collect::<Vec<_>>()
        };
        let mut told = [at_ends(Fate::Delivered), at_ends(Fate::Failed)];
        let mut run = [
            host.records().into_iter().map(|record| ("out".to_owned(), record)).collect::<Vec<_>>(),
            host.failures().into_iter().map(|failed| (failed.shape, failed.record)).collect(),
        ];
        for records in told.iter_mut().chain(&mut run) {
            records.sort();
            if rules.to_string().contains("summarize") {
                records.dedup();
            }
        }
        if all.iter().any(|story| story.shortened) {
            prop_assert!(told.iter().zip(&run).all(|(told, run)| told.iter().all(|record| run.contains(record))));
        } else {
            prop_assert_eq!(told, run);
            let alone = stories(&rules, "F", &Question { row: Some(one), ..Question::default() });
            prop_assert_eq!(serde_json::to_value(&alone[0]).unwrap(), serde_json::to_value(&all[one as usize]).unwrap());
        }
    }
}
