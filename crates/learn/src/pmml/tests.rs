use std::fs::read_to_string;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringViewArray};
use serde_json::Value as Json;

use super::{Gives, Pmml, Scored};

fn fixture(name: &str) -> String {
    read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/pmml").join(name)).unwrap()
}

fn json_lines(name: &str) -> Vec<Json> {
    fixture(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn customer_column(customers: &[Json], name: &str) -> ArrayRef {
    let values = customers.iter().map(|customer| &customer[name]);
    match name {
        "Age" => Arc::new(values.map(Json::as_i64).collect::<Int64Array>()),
        "Region" => Arc::new(values.map(Json::as_str).collect::<StringViewArray>()),
        "Member" => Arc::new(values.map(Json::as_bool).collect::<BooleanArray>()),
        _ => Arc::new(values.map(Json::as_f64).collect::<Float64Array>()),
    }
}

#[test]
fn scores_equal_those_of_the_exporting_library() {
    let customers = json_lines("customers.jsonl");
    let mut faults = Vec::new();
    for expected in json_lines("scores.jsonl") {
        let (name, class) = (expected["model"].as_str().unwrap(), expected["class"].as_str());
        let positive = class.filter(|&class| class == "gold");
        let pmml =
            Pmml::parse(&fixture(&format!("{name}.pmml")), positive).map_err(|error| error.within(name)).unwrap();
        assert_eq!(*pmml.gives(), class.map_or(Gives::Score, |class| Gives::Propensity { class: class.into() }));
        let columns: Vec<_> = pmml.inputs().iter().map(|input| customer_column(&customers, &input.name)).collect();
        let Scored { values, failures } = pmml.score(&columns, customers.len());
        faults.extend(failures.iter().map(|failure| format!("{name}: {failure:?}")));
        for (row, actual) in values.iter().enumerate() {
            let expected = expected["scores"][row].as_f64().unwrap();
            if actual.is_none_or(|actual| (actual - expected).abs() > 1e-6) {
                faults.push(format!("{name} row {row}: {actual:?} is not {expected}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// A file whose model reads the number `x`, from 0 to 100 with 99 for missing, and the text `c`.
fn file(model: &str, attributes: &str, treatment: &str, body: &str) -> String {
    format!(
        r#"<PMML><DataDictionary>
        <DataField name="x" dataType="double"><Interval closure="closedClosed" leftMargin="0" rightMargin="100"/>
          <Value value="99" property="missing"/></DataField>
        <DataField name="c" dataType="string"/></DataDictionary>
        <{model} functionName="regression" {attributes}>
        <MiningSchema><MiningField name="x" {treatment}/><MiningField name="c"/></MiningSchema>{body}</{model}></PMML>"#
    )
}

/// Each record's score, or `null`, or why it failed.
fn outcomes(xml: &str, records: &[(Option<f64>, &str)]) -> Vec<String> {
    let x: Float64Array = records.iter().map(|record| record.0).collect();
    let c = StringViewArray::from_iter_values(records.iter().map(|record| record.1));
    let scored = Pmml::parse(xml, None).unwrap().score(&[Arc::new(x), Arc::new(c)], records.len());
    let mut outcomes: Vec<String> =
        scored.values.iter().map(|value| value.map_or("null".into(), |value| value.to_string())).collect();
    scored.failures.into_iter().for_each(|(row, reason)| outcomes[row] = reason);
    outcomes
}

fn of_numbers(xml: &str, numbers: &[f64]) -> Vec<String> {
    outcomes(xml, &numbers.iter().map(|&number| (Some(number), "a")).collect::<Vec<_>>())
}

fn refusal(xml: &str) -> String {
    Pmml::parse(xml, None).unwrap_err().to_string()
}

fn identity(field: &str) -> String {
    format!(r#"<RegressionTable intercept="0"><NumericPredictor name="{field}" coefficient="1"/></RegressionTable>"#)
}

fn derived(expression: &str) -> String {
    let field = format!(r#"<DerivedField name="d" dataType="double">{expression}</DerivedField>"#);
    file("RegressionModel", "", "", &format!("<LocalTransformations>{field}</LocalTransformations>{}", identity("d")))
}

#[test]
fn missing_invalid_and_outlying_values_are_treated_as_the_file_says() {
    let treated = |treatment| of_numbers(&file("RegressionModel", "", treatment, &identity("x")), &[5.0, 99.0, 200.0]);
    assert_eq!(treated(""), ["5", "null", "the model does not accept \"200\" for x"]);
    assert_eq!(treated(r#"invalidValueTreatment="asMissing" missingValueReplacement="7""#), ["5", "7", "7"]);
    assert_eq!(treated(r#"invalidValueTreatment="asValue" invalidValueReplacement="1""#), ["5", "null", "1"]);
    assert_eq!(treated(r#"outliers="asExtremeValues" lowValue="10""#)[0], "10");
    assert_eq!(treated(r#"missingValueTreatment="returnInvalid""#)[1], "the model needs a value for x");
}

#[test]
fn derived_fields_are_worked_out() {
    let line = r#"<NormContinuous field="x" outliers="asExtremeValues" mapMissingTo="-1"><LinearNorm orig="10" norm="0"/>
        <LinearNorm orig="20" norm="1"/><LinearNorm orig="40" norm="2"/></NormContinuous>"#;
    assert_eq!(of_numbers(&derived(line), &[0.0, 15.0, 30.0, 50.0, 99.0]), ["0", "0.5", "1.5", "2", "-1"]);
    let ratio = r#"<Apply function="/"><Constant>1</Constant><FieldRef field="x"/></Apply>"#;
    assert_eq!(of_numbers(&derived(ratio), &[4.0, 99.0, 0.0]), ["0.25", "null", "the model cannot work out /(1, 0)"]);
    let function = r#"<TransformationDictionary><DefineFunction name="single"><ParameterField name="p" dataType="float"/>
        <FieldRef field="p"/></DefineFunction></TransformationDictionary></PMML>"#;
    let call = derived(r#"<Apply function="single"><FieldRef field="x"/></Apply>"#).replace("</PMML>", function);
    assert_eq!(of_numbers(&call, &[0.1]), [f64::from(0.1f32).to_string()]);
}

#[test]
fn targets_and_then_outputs_transform_the_score() {
    let body = r#"<Targets><Target max="10" rescaleFactor="2" rescaleConstant="0.5" castInteger="ceiling">
        <TargetValue defaultValue="3"/></Target></Targets>
        <Output><OutputField name="raw" isFinalResult="false"/><OutputField name="squared" feature="transformedValue">
        <Apply function="pow"><FieldRef field="raw"/><Constant>2</Constant></Apply></OutputField></Output>"#;
    let xml = file("RegressionModel", "", "", &format!("{body}{}", identity("x")));
    assert_eq!(of_numbers(&xml, &[2.0, 50.0, 99.0]), ["25", "441", "9"]);
}

#[test]
fn a_scorecard_adds_the_first_matching_attributes() {
    let body = r#"<Characteristics><Characteristic name="Size">
        <Attribute partialScore="-9"><SimplePredicate field="x" operator="isMissing"/></Attribute>
        <Attribute partialScore="1"><CompoundPredicate booleanOperator="and">
          <SimplePredicate field="x" operator="greaterThan" value="1"/>
          <SimplePredicate field="x" operator="lessOrEqual" value="5"/></CompoundPredicate></Attribute>
        <Attribute><True/><ComplexPartialScore><FieldRef field="x"/></ComplexPartialScore></Attribute></Characteristic>
        <Characteristic name="Place"><Attribute partialScore="20"><SimpleSetPredicate field="c" booleanOperator="isIn">
          <Array type="string">a "b \"c\""</Array></SimpleSetPredicate></Attribute></Characteristic></Characteristics>"#;
    let records = [(None, "a"), (Some(5.0), "b \"c\""), (Some(6.0), "a"), (Some(6.0), "b")];
    assert_eq!(
        outcomes(&file("Scorecard", r#"initialScore="100""#, "", body), &records),
        ["111", "121", "126", "no attribute of the scorecard's characteristic Place matches"]
    );
}

#[test]
fn a_tree_follows_its_strategy_for_missing_values() {
    let body = r#"<Node score="1" defaultChild="low"><True/>
        <Node id="low" score="2"><SimplePredicate field="x" operator="lessThan" value="5"/></Node>
        <Node score="3"><True/></Node></Node>"#;
    for (strategy, expected) in
        [("none", "3"), ("lastPrediction", "1"), ("nullPrediction", "null"), ("defaultChild", "2")]
    {
        let xml = file("TreeModel", &format!(r#"missingValueStrategy="{strategy}""#), "", body);
        assert_eq!(of_numbers(&xml, &[99.0, 4.0, 5.0]), [expected, "2", "3"]);
    }
}

#[test]
fn the_positive_class_is_chosen_or_asked_for() {
    let class = |xml: &str, positive| Pmml::parse(xml, positive).map(|pmml| pmml.gives().clone());
    let gives = |class: &str| Ok(Gives::Propensity { class: class.into() });
    let logistic = fixture("logistic.pmml");
    assert_eq!(class(&logistic, Some("no")), gives("no"));
    assert_eq!(class(&logistic.replace("\"yes\"", "\"stay\""), None), gives("stay"));
    assert_eq!(class(&logistic.replace("\"yes\"", "\"z\"").replace("\"no\"", "\"Yes\""), None), gives("Yes"));
    assert!(class(&logistic, Some("maybe")).unwrap_err().to_string().contains("its classes are no, yes"));
    assert!(refusal(&fixture("multinomial.pmml")).contains("bronze, gold, silver"));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let tree = |attributes, body| file("TreeModel", attributes, "", &format!("<Node><True/>{body}</Node>"));
    for (xml, named) in [
        (file("NeuralNetwork", "", "", ""), "the NeuralNetwork on line 5 is not supported"),
        (tree(r#"missingValueStrategy="aggregateNodes""#, ""), "aggregateNodes"),
        (tree("", "<Regression/>"), "the Regression on line 6"),
        (derived(r#"<Apply function="matches"/>"#), "function=\"matches\""),
        (derived(r#"<Apply function="ln"/>"#), "gives ln 0 arguments"),
        (derived("<TextIndex/>"), "TextIndex"),
        (derived(r#"<FieldRef field="d"/>"#), "depend on itself"),
        (derived(r#"<FieldRef field="e"/>"#), "names the field e"),
        ("<html/>".into(), "not a PMML file"),
        (r#"<!DOCTYPE PMML [<!ENTITY a "b">]><PMML>&a;</PMML>"#.into(), "DTD"),
    ] {
        assert!(refusal(&xml).contains(named), "{}", refusal(&xml));
    }
}

#[test]
fn nesting_is_limited() {
    let nodes = |depth| format!("{}{}", "<Node score=\"1\"><True/>".repeat(depth), "</Node>".repeat(depth));
    assert_eq!(of_numbers(&file("TreeModel", "", "", &nodes(190)), &[1.0]), ["1"]);
    assert!(refusal(&file("TreeModel", "", "", &nodes(100_000))).contains("nested more than 200 deep"));
    let endless = r#"<TransformationDictionary><DefineFunction name="f"><Apply function="f"/></DefineFunction>
        </TransformationDictionary></PMML>"#;
    assert!(refusal(&derived(r#"<Apply function="f"/>"#).replace("</PMML>", endless)).contains("more than 200"));
}
