use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, StringViewArray};
use flowloom_model::{Field, Type};
use flowloom_records::mix;

use super::bayes::Bayes;
use super::*;

const METHODS: [Method; 2] = [Method::Boosting, Method::Bayes];

/// A fixed draw from 0 to 1.
fn chance(stream: u64, row: usize) -> f64 {
    mix(stream, row as u64) as f64 / u64::MAX as f64
}

fn texts<T: AsRef<str>>(name: &str, values: impl Iterator<Item = T>) -> (Field, ArrayRef) {
    (Field::new(name, Type::Text), Arc::new(StringViewArray::from_iter_values(values)))
}

fn numbers(name: &str, values: impl Iterator<Item = Option<f64>>) -> (Field, ArrayRef) {
    (Field::new(name, Type::Double), Arc::new(values.collect::<Float64Array>()))
}

fn customers(method: Method, columns: &[(Field, ArrayRef)]) -> (Settings, Predictors) {
    let (fields, arrays): (Vec<Field>, Vec<ArrayRef>) = columns.iter().cloned().unzip();
    let settings = Settings::new(method, &fields).unwrap();
    let predictors = Predictors::new(&settings, &arrays, arrays[0].len());
    (settings, predictors)
}

fn response(positive: bool) -> Response<'static> {
    if positive { Response::Positive } else { Response::Negative }
}

fn trained(settings: &Settings, predictors: &Predictors, positive: impl Fn(usize) -> bool) -> Model {
    let mut model = Model::new(settings);
    for (index, row) in predictors.encode().iter().enumerate() {
        model.learn(row.unwrap(), response(positive(index)), index as i64).unwrap();
    }
    model
}

#[track_caller]
fn assert_near(actual: &[f64], expected: &[f64], tolerance: f64) {
    let near = actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(near, "{actual:?} is not {expected:?}");
}

/// Even customers respond at 70% and odd ones at 10%. The other predictors are noise and an identifier.
fn segments(len: usize) -> [(Field, ArrayRef); 3] {
    [
        texts("Segment", (0..len).map(|row| ["even", "odd"][row % 2])),
        numbers("Noise", (0..len).map(|row| Some(chance(1, row)))),
        texts("ID", (0..len).map(|row| format!("{}{row}", "é".repeat(row % 40)))),
    ]
}

fn responds(row: usize) -> bool {
    chance(2, row) < [0.7, 0.1][row % 2]
}

#[test]
fn bayes_gives_the_worked_example() {
    let groups = [("a2", "b2", 8, 260), ("a2", "b1", 12, 120), ("a1", "b2", 2, 30), ("a1", "b1", 28, 40)];
    let rows: Vec<(&str, &str, bool)> =
        groups.iter().flat_map(|&(a, b, p, n)| (0..p + n).map(move |row| (a, b, row < p))).collect();
    let a = texts("A", rows.iter().map(|row| row.0));
    let columns = [a.clone(), texts("B", rows.iter().map(|row| row.1)), (Field::new("Copy", Type::Text), a.1)];
    let (settings, predictors) = customers(Method::Bayes, &columns);
    let model = trained(&settings, &predictors, |row| rows[row].2);
    let firsts = [0, 268, 400, 432];

    let report = model.report();
    assert_eq!(report.predictors.iter().map(|predictor| predictor.active).collect::<Vec<_>>(), [true, true, false]);
    let contributions = |name: &str| -> Vec<f64> {
        let predictor = report.predictors.iter().find(|predictor| predictor.name == name).unwrap();
        predictor.bins.iter().map(|bin| bin.contribution).collect()
    };
    assert_near(&contributions("A"), &[-0.741420, 1.341756], 1e-6);
    assert_near(&contributions("B"), &[-1.140587, 0.802650], 1e-6);

    let sample = &model.fitted.sample;
    let mut scores = vec![0.0; rows.len()];
    Bayes::fit(sample, &settings.predictors).scores(&sample.cells(), &mut scores);
    assert_near(&firsts.map(|row| scores[row]), &[-1.353883, -0.706137, -0.659491, -0.011745], 1e-6);

    let propensities = model.scorer().propensities(&predictors);
    assert_near(&firsts.map(|row| propensities[row]), &[0.031599, 0.087879, 0.087879, 0.413043], 1e-6);
    let auc = counts::auc(sample.tally(&propensities).iter().map(|interval| interval.counts));
    assert_near(&[auc.unwrap()], &[0.789778], 1e-6);
}

#[test]
fn a_young_model_gives_its_overall_rate_and_only_counts_other_outcomes() {
    for method in METHODS {
        let (settings, predictors) = customers(method, &segments(49));
        for scorer in [Scorer::default(), Model::new(&settings).scorer()] {
            assert_eq!(scorer.propensities_at(&predictors, &[3]), [0.5]);
            assert_eq!((scorer.evidence(), scorer.performance()), (0, 0.5));
        }
        let mut model = trained(&settings, &predictors, |row| row % 2 == 0);
        for outcome in (0..70).chain([0]) {
            model.learn(&[], Response::Other(&format!("Seen{outcome}")), 0).unwrap();
        }
        assert_eq!(model.scorer().propensities(&predictors), [25.5 / 50.0; 49]);
        assert_eq!(model.scorer().evidence(), 49);
        let others = model.report().other_outcomes;
        assert_eq!((others.len(), others["Seen0"], others["(further outcomes)"]), (51, 2, 20));
    }
}

#[test]
fn both_methods_find_the_one_predictor_that_matters() {
    for method in METHODS {
        let (settings, predictors) = customers(method, &segments(3000));
        let model = trained(&settings, &predictors, responds);
        let propensities = model.scorer().propensities(&predictors);
        let mean = |first: usize| propensities[first..].iter().step_by(2).sum::<f64>() / 1500.0;
        assert_near(&[mean(0), mean(1), model.scorer().performance()], &[0.7, 0.1, 0.81], 0.04);
        assert_eq!(model.scorer().propensities_at(&predictors, &[2999, 4]), [propensities[2999], propensities[4]]);

        let report = model.report();
        let best = &report.predictors[0];
        assert!(best.name == "Segment" && best.importance > 0.8);
        assert_eq!(best.bins.iter().map(|bin| &bin.label[..]).collect::<Vec<_>>(), ["odd", "even"]);
        assert_eq!(report.calibration.iter().map(|point| point.responses).sum::<u64>(), 3000);
        assert!(report.calibration.iter().all(|point| (point.predicted - point.observed).abs() < 0.15));
        assert_eq!(report.auc_over_time.last().unwrap().evidence, 3000);
    }
}

#[test]
fn boosting_learns_predictors_that_only_matter_together() {
    let flags: BooleanArray = (0..1000).map(|row| Some(row % 4 < 2)).collect();
    let columns = [segments(1000)[0].clone(), (Field::new("Flag", Type::Boolean), Arc::new(flags) as _)];
    let (settings, predictors) = customers(Method::Boosting, &columns);
    let model = trained(&settings, &predictors, |row| chance(3, row) < [0.9, 0.1, 0.1, 0.9][row % 4]);
    assert_near(&model.scorer().propensities_at(&predictors, &[0, 1, 2, 3]), &[0.9, 0.1, 0.1, 0.9], 0.06);
}

#[test]
fn missing_values_and_dates_are_learned() {
    let days: Date32Array = (0..600).map(|row| [None, Some(0), Some(2)][row % 3]).collect();
    for method in METHODS {
        let (settings, predictors) = customers(method, &[(Field::new("Joined", Type::Date), Arc::new(days.clone()))]);
        let model = trained(&settings, &predictors, |row| row % 3 != 1);
        assert_near(&model.scorer().propensities_at(&predictors, &[0, 1, 2]), &[1.0, 0.0, 1.0], 0.03);
        let labels: Vec<String> = model.report().predictors[0].bins.iter().map(|bin| bin.label.clone()).collect();
        assert_eq!(labels, ["(missing)", "< 1970-01-02", ">= 1970-01-02"]);
    }
}

#[test]
fn extreme_values_and_one_sided_responses_give_sound_propensities() {
    let extremes = [f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, f64::NAN, -0.0, 0.0];
    let columns =
        [numbers("Odd", (0..100).map(|row| Some(extremes[row % 7]))), numbers("Empty", (0..100).map(|_| None))];
    for method in METHODS {
        let (settings, predictors) = customers(method, &columns);
        let scores = |model: Model| model.scorer().propensities(&predictors);
        assert_near(&scores(trained(&settings, &predictors, |_| false)), &[0.5 / 101.0; 100], 1e-4);
        assert_near(&scores(trained(&settings, &predictors, |_| true)), &[100.5 / 101.0; 100], 1e-4);
        let mixed = scores(trained(&settings, &predictors, |row| row % 7 == 0));
        assert!(mixed.iter().all(|&propensity| propensity > 0.0 && propensity < 1.0) && mixed[0] > mixed[1]);
    }
}

#[test]
fn storing_between_responses_changes_nothing_and_refits_keep_up() {
    for method in METHODS {
        let (settings, predictors) = customers(method, &segments(437));
        let mut model = Model::new(&settings);
        let (mut fitted, mut pending) = (Vec::new(), Vec::new());
        for (index, row) in predictors.encode().iter().enumerate() {
            model.learn(row.unwrap(), response(responds(index)), index as i64).unwrap();
            assert!(index < 49 || (index as u64 + 1 - model.fitted.evidence) * 10 <= index as u64);
            if index % 4 == 0 {
                let changes = model.take_changes();
                if let Some(bytes) = changes.fitted {
                    (fitted, pending) = (bytes, Vec::new());
                }
                pending.extend(changes.pending);
                model = Model::restore(&changes.counters, &fitted, &pending).unwrap();
                model.configure(&settings);
                assert_eq!(model.take_changes(), Changes { fitted: None, pending: Vec::new(), ..changes });
            }
        }
        let at_once = trained(&settings, &predictors, responds);
        assert_eq!(model.report(), at_once.report());
        assert_eq!(model.scorer().propensities(&predictors), at_once.scorer().propensities(&predictors));
    }
}

#[test]
fn damaged_bytes_are_refused() {
    let (settings, predictors) = customers(Method::Boosting, &segments(62));
    let mut model = trained(&settings, &predictors, responds);
    assert!(model.learn(&[1, 9], Response::Positive, 0).unwrap_err().to_string().contains("damaged"));
    assert_eq!(model.scorer().evidence(), 62);
    let Changes { counters, fitted, pending } = model.take_changes();
    let fitted = fitted.unwrap();
    let refusal =
        |fitted: &[u8], pending: &[Vec<u8>]| Model::restore(&counters, fitted, pending).unwrap_err().to_string();
    assert!(refusal(&fitted[..40], &pending).contains("damaged"));
    assert!(refusal(&fitted, &pending[1..]).contains("damaged"));
    assert!(refusal(&[200], &pending).contains("newer"));
}

#[test]
fn a_changed_rule_keeps_what_still_applies() {
    let columns = segments(1000);
    let (settings, old) = customers(Method::Boosting, &columns);
    let mut model = trained(&settings, &old, responds);
    let snapshot = model.scorer();
    let before = snapshot.propensities(&old);

    let retyped = (Field::new("ID", Type::Integer), Arc::new(Int64Array::from_iter_values(0..1000)) as _);
    let added = numbers("Age", (0..1000).map(|_| Some(30.0)));
    let (changed, new) = customers(Method::Bayes, &[added, retyped, columns[0].clone()]);
    assert_near(&snapshot.propensities_at(&new, &[0, 1]), &[0.7, 0.1], 0.15);
    model.configure(&changed);
    assert_eq!((model.report().method, model.scorer().evidence()), (Method::Bayes, 1000));

    // Responses to decisions from before the change still count.
    for (index, row) in old.encode().iter().enumerate() {
        model.learn(row.unwrap(), response(responds(index)), 0).unwrap();
    }
    assert_near(&model.scorer().propensities_at(&new, &[0, 1]), &[0.7, 0.1], 0.05);
    assert_eq!(model.report().predictors.iter().map(|predictor| predictor.bins.len()).collect::<Vec<_>>(), [2, 0, 0]);
    assert_eq!(snapshot.propensities(&old), before);
}

#[test]
fn the_sample_is_bounded_unbiased_and_keeps_rare_responses() {
    let mut sample = sample::Sample::default();
    for number in 0..500_000 {
        sample.push(number, number % 1000 == 0, &[]);
        if (number + 1) % 20_000 == 0 {
            sample.thin(number + 1);
        }
    }
    assert!(sample.rows.len() < 21_000);
    assert_eq!(sample.counts().positives, 200.0);
    assert_near(&[sample.counts().negatives], &[199_800.0], 5000.0);
}

#[test]
fn draws_are_seeded_centred_and_narrow_with_evidence() {
    for evidence in [0.0, 20.0, 10_000.0] {
        let scorer = Scorer { counts: counts::Counts::new(0.0, evidence), ..Scorer::default() };
        let draws: Vec<f64> = (0..20_000).map(|identity| scorer.explore(0.3, 7, identity)).collect();
        let mean = draws.iter().sum::<f64>() / 20_000.0;
        let variance = draws.iter().map(|draw| (draw - mean).powi(2)).sum::<f64>() / 20_000.0;
        assert_near(&[mean / 0.3, variance / (0.21 / (evidence + 2.0))], &[1.0, 1.0], 0.05);
        assert!(draws[0] == scorer.explore(0.3, 7, 0) && draws[0] != scorer.explore(0.3, 8, 0));
    }
}
