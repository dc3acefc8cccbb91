use flowloom_model::fields::Assignments;

use super::*;

const RECORDS: [&str; 5] = [
    r#"{"Age": 2, "Rate": 0.1, "Name": "b", "Born": "2000-01-02", "Tags": ["x"], "Blank": {}}"#,
    r#"{"Age": 9223372036854775807, "Balance": 1.10}"#,
    r#"{"Rate": -0.5, "Name": "a longer name than fits a view", "Accounts": [{"No": 4}, {"No": 5}]}"#,
    r#"{"Age": 1, "Balance": 2.25}"#,
    r#"{"Age": 9, "Rate": -0.25, "Main": {"No": 7}}"#,
];
/// The third group gets no record.
const GROUPS: [u32; 5] = [0, 1, 0, 1, 0];

fn summarize(text: &str, batch_size: usize) -> Result<String, Vec<Fault>> {
    let catalog = catalog(json!([]));
    let (scope, mut compiler) = (scope(&catalog), Compiler::new(&catalog, "shape"));
    let group = Schema::new(None, vec![flowloom_model::Field::new("Zero", Type::Integer)]);
    let columns: Assignments = serde_json::from_value(json!({".N": "count()", ".Value": text})).unwrap();
    let aggregates = compiler.aggregates("columns", &columns, &scope, &group);
    if !compiler.faults.is_empty() {
        return Err(compiler.faults);
    }
    let (parameters, mut state) = (parameters(&scope), aggregates.start());
    for (records, groups) in RECORDS.chunks(batch_size).zip(GROUPS.chunks(batch_size)) {
        let records = batch(&scope.record, records);
        let arguments =
            aggregates.arguments(&Frame::new(&records, &parameters, CLOCK), &mut Failures::new(records.len()));
        state.update(&arguments, groups, 2);
        state = postcard::from_bytes(&postcard::to_stdvec(&state).unwrap()).unwrap();
    }
    let (keys, mut failures) = (batch(&group, &[r#"{"Zero": 100}"#; 3]), Failures::new(3));
    let columns = aggregates.finish(&state, 0..3, &Frame::new(&keys, &parameters, CLOCK), &mut failures);
    Ok(outcomes(&columns[1], &aggregates.fields()[1].ty, &failures).join(" | "))
}

#[test]
fn results_survive_checkpoints_and_any_batch_size() {
    let cases = r#"
        count(.Age) + .Zero + Param.Limit ⇒ 142 | 142 | 140
        sum(.Age) ⇒ 11 | failed: overflow in sum(.Age) | 0
        if(.N == 2, 0, sum(.Age)) ⇒ 11 | 0 | 0
        if(.N == 2, 0, sum([9223372036854775807, .Age, -9223372036854775807])) ⇒ 11 | 0 | 0
        sum(.Balance) ⇒ 0.00 | 3.35 | 0.00
        avg(.Balance) ⇒ null | 1.675 | null
        sum(.Rate) ⇒ -0.65 | 0.0 | 0.0
        [min(.Rate), max(.Rate), median(.Rate), percentile(.Rate, 1)] ⇒ [-0.5,0.1,-0.25,0.1] | [null,null,null,null] | [null,null,null,null]
        [min(.Name), max(.Name), first(.Name), last(.Name)] ⇒ ["a longer name than fits a view","b","b",null] | [null,null,null,null] | [null,null,null,null]
        max(.Born) ⇒ "2000-01-02" | null | null
        last(.Age) - first(.Age) ⇒ 7 | -9223372036854775806 | null
        first(.Tags) ⇒ ["x"] | [] | []
        last(.Main).No ⇒ 7 | null | null
        first(.Blank) ⇒ {} | null | null
        distinct_count(.Rate < 0) ⇒ 2 | 1 | 0
        round(stddev(.Age % 10), 3) ⇒ 4.95 | 4.243 | null
        [all(.Age > 1), any(.Age > 8), none(.Age > 9)] ⇒ [false,true,true] | [false,true,false] | [null,null,null]
        [sum(.Accounts.No), max(count(.Accounts))] ⇒ [9,2] | [0,0] | [0,null]
    "#;
    for (text, wanted) in table(cases) {
        for batch_size in [1, 2, 5] {
            assert_eq!(summarize(text, batch_size).unwrap(), wanted, "{text}");
        }
    }
}

#[test]
fn a_property_outside_an_aggregate_must_be_wrapped() {
    let messages = |text| summarize(text, 1).unwrap_err().into_iter().map(|fault| fault.message).collect::<Vec<_>>();
    assert_eq!(
        messages(".Age + 1"),
        [".Age can differ within a group. Wrap it in an aggregate, or group by it. Did you mean sum(.Age)?"]
    );
    assert_eq!(messages("summ(.Age)"), ["There is no function called summ. Did you mean sum?"]);
}
