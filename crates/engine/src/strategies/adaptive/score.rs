//! The shape that gives each result its propensity.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::datatypes::UInt64Type;
use flowloom_expr::{Expr, Target};
use flowloom_learn::{Predictors, Scorer, Settings};
use flowloom_model::fields::RuleRef;
use flowloom_model::{Result, Type};
use flowloom_records::{Column, mix, mix_text};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::cache::Scorers;
use super::{AdaptiveModel, Context, Scored, context_at, context_key, storage_key};
use crate::exec::Setup;
use crate::explain::{Account, Factor};
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::strategies::interactions::home_of_models;
use crate::strategies::part::{Part, with_results};
use crate::strategies::round::{Outputs, Round, Step};
use crate::strategies::shapes::salt;
use crate::strategies::{called_rule, column, started, subject_text, within_rule};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Score>("adaptive_model", "Adaptive model", "brain", Family::Decide).starting_as(r#"{"rule": ""}"#);

/// Sets each result's Propensity, Evidence and Performance from what earlier responses have taught.
#[derive(Deserialize, JsonSchema)]
struct Score {
    #[schemars(title = "Adaptive model", extend("x-rule" = "adaptive_model"))]
    rule: RuleRef,
}

impl Shape for Score {
    fn summary(&self) -> String {
        self.rule.to_string()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (input, customer) = (site.input.clone(), site.primary.clone()?);
        let evidence = site.compiler.target("", ".Evidence", &input, &Type::Integer);
        let performance = site.compiler.target("", ".Performance", evidence.schema(), &Type::Double);
        let output = performance.schema().clone();
        let rule = called_rule(site, "adaptive_model", &self.rule, &customer)?;
        let model = AdaptiveModel::of(rule)?;
        let subject = site.given.subject.clone().or_else(|| subject_text(site.rule).map(Into::into));
        let (predictors, settings) =
            within_rule(site, rule, |inner| model.predictors(inner, &customer, subject.as_deref()))??;
        let (rule, explore) = (storage_key(site.catalog(), rule).into(), model.explore.then(|| salt(site)));
        let planned = Arc::new(Planned { rule, predictors, settings, explore, evidence, performance });
        let (home, helpers) = (site.catalog().decision_home(), Vec::from_iter(home_of_models(site.catalog())));
        let start = move |setup: &Setup<'_>| {
            Ok(Scoring { scorers: Scorers::start(setup, &planned.rule, home.as_ref())?, planned: planned.clone() })
        };
        Some(
            Task { helpers, ..started(start, output) }
                .changing(["Propensity", "Evidence", "Performance"].map(Into::into).into()),
        )
    }
}

struct Planned {
    rule: Arc<str>,
    predictors: Vec<Expr>,
    settings: Settings,
    /// The salt of its draws, when it explores.
    explore: Option<u64>,
    evidence: Target,
    performance: Target,
}

struct Scoring {
    planned: Arc<Planned>,
    scorers: Scorers,
}

/// The rows of a part's results that each model is for.
fn by_context(part: &Part) -> IndexMap<Context<'_>, Vec<u32>, foldhash::fast::RandomState> {
    let columns: Vec<&ArrayRef> = part.columns[..column::CONTEXT].iter().map(Column::operand).collect();
    let mut rows_of = IndexMap::<_, Vec<u32>, _>::default();
    if columns.iter().all(|column| column.len() == 1) {
        rows_of.insert(context_at(&columns, 0), part.live.set_indices_u32().collect());
    } else {
        part.live
            .set_indices_u32()
            .for_each(|row| rows_of.entry(context_at(&columns, row as usize)).or_default().push(row));
    }
    rows_of
}

impl Step for Scoring {
    fn run(&self, mut input: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let Planned { rule, predictors, settings, explore, evidence, performance } = &*self.planned;
        let values: Vec<ArrayRef> = round.on_customers(&with_results(&input, round.len()), |frame, failures| {
            predictors.iter().map(|predictor| predictor.evaluate(frame, failures)).collect()
        });
        let (values, scorers, new) =
            (Predictors::new(settings, &values, round.len()), self.scorers.current()?, Scorer::default());
        let mut scored = round.scored.is_some().then(|| Scored {
            rule: rule.clone(),
            values: values.encode(),
            contexts: Vec::new(),
        });
        for part in &mut input {
            let contexts = by_context(part);
            // One model's figures are the same for all rows.
            let figures = if contexts.len() == 1 { 1 } else { part.len() };
            let (mut propensities, mut evidences, mut performances) =
                (vec![0.0; part.len()], vec![0; figures], vec![0.0; figures]);
            for (context, rows) in contexts {
                let key = context_key(&context);
                let scorer = scorers.get(&key).unwrap_or(&new);
                let customers: Vec<u32> = rows.iter().map(|row| part.owner(*row as usize) as u32).collect();
                let draws = explore.map(|salt| (mix_text(salt, &key), round.customers.ids.identities()));
                let tags = part.tags.operand().as_primitive::<UInt64Type>().values();
                for ((row, customer), propensity) in
                    rows.iter().zip(&customers).zip(scorer.propensities_at(&values, &customers))
                {
                    let row = *row as usize;
                    propensities[row] = draws.map_or(propensity, |(salt, identities)| {
                        let result = mix(identities[*customer as usize], tags[row.min(tags.len() - 1)]);
                        scorer.explore(propensity, round.clock.seed, mix(salt, result))
                    });
                    evidences[row.min(figures - 1)] = scorer.evidence() as i64;
                    performances[row.min(figures - 1)] = scorer.performance();
                }
                if let Some(scored) = &mut scored {
                    scored.contexts.push((key, customers));
                }
            }
            part.columns[column::PROPENSITY] = Column::Ready(Arc::new(Float64Array::from(propensities)));
            let results = round.on(part, |frame, failures| {
                let with_evidence = evidence.store(frame.record, Arc::new(Int64Array::from(evidences)), failures);
                performance.store(&with_evidence, Arc::new(Float64Array::from(performances)), failures)
            });
            part.columns = results.columns;
        }
        if let Some((all, scored)) = round.scored.as_mut().zip(scored) {
            all.push(scored);
        }
        Ok([input, Vec::new()])
    }

    fn explain(&self, results: &Part, _: Vec<Part>, round: &mut Round<'_>) -> Vec<Account> {
        let (Planned { predictors, settings, explore, .. }, Ok(scorers)) = (&*self.planned, self.scorers.current())
        else {
            return Vec::new();
        };
        let (values, texts): (Vec<ArrayRef>, Vec<String>) =
            round.on_customers(&round.wanted.clone(), |frame, failures| {
                predictors.iter().map(|value| (value.evaluate(frame, failures), value.with_value(frame))).unzip()
            });
        let (values, new) = (Predictors::new(settings, &values, 1), Scorer::default());
        let columns: Vec<&ArrayRef> = results.columns[..column::CONTEXT].iter().map(Column::operand).collect();
        let account = |row: usize| {
            let scorer = scorers.get(&context_key(&context_at(&columns, row))).unwrap_or(&new);
            let factor = |(index, effect): (usize, f64)| Factor { text: texts[index].clone(), effect };
            let factors: Vec<Factor> = scorer.effects(&values).into_iter().map(factor).collect();
            let (evidence, propensity) = (scorer.evidence(), scorer.propensities(&values)[0]);
            let basis = if factors.is_empty() { ", with no predictor in use yet" } else { "" };
            let estimate = format!("The model estimates {propensity:.3} from {evidence} responses{basis}");
            let draw = explore.map(|_| "It explores, so the propensity is drawn around that".into());
            Account::of([estimate].into_iter().chain(draw)).weighing(factors)
        };
        (0..results.len()).map(account).collect()
    }
}
