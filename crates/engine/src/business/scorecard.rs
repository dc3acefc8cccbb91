use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, StringViewArray};
use flowloom_expr::{Expr, Failures, Frame, Scope, Target};
use flowloom_model::fields::Expression;
use flowloom_model::{Fault, Type};
use flowloom_records::{Rows, arrays};
use schemars::JsonSchema;
use serde::Deserialize;

use super::grid::{Column, Grid};
use super::table::single_value;
use super::{BusinessRule, coverage};
use crate::explain::{Account, Factor};
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::site::Site;

/// Gives points for each predictor, and sets their Score and its Segment.
#[derive(Deserialize, JsonSchema)]
pub struct Scorecard {
    #[serde(default)]
    predictors: Vec<Predictor>,
    /// How the predictors' points make the score.
    #[serde(default)]
    #[schemars(extend("default" = "sum"))]
    combine: Combine,
    /// The first whose cell matches the score names the segment.
    #[serde(default)]
    segments: Vec<Segment>,
}

#[derive(Deserialize, JsonSchema)]
struct Predictor {
    value: Expression,
    /// What its points are multiplied by. Without it, 1.
    weight: Option<f64>,
    /// The first whose cell matches the value gives the points.
    #[serde(default)]
    bins: Vec<Bin>,
    /// The points when no bin matches.
    #[serde(default)]
    otherwise: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Bin {
    /// A cell as in a decision table, such as [18..65).
    #[serde(default)]
    when: String,
    /// The points for a value in this bin.
    score: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Segment {
    /// A cell as in a decision table, such as >= 10.
    #[serde(default)]
    when: String,
    name: String,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Combine {
    #[default]
    Sum,
    Avg,
    Min,
    Max,
}

impl BusinessRule for Scorecard {
    const TYPE: &'static str = "scorecard";
    const LABEL: &'static str = "Scorecard";
    const ICON: &'static str = "gauge";
    const STARTER: &'static str = r#"{"predictors": [{"value": "", "bins": [{"when": "", "score": 0}]}]}"#;

    fn plan(self, site: &mut Site<'_>, scope: &Scope) -> Task {
        if self.predictors.is_empty() {
            site.error("missing_setting", "predictors", "Add a predictor.");
        }
        let predictor = |(index, predictor): (usize, &Predictor)| {
            let value = single_value(site, &format!("predictors/{index}/value"), &predictor.value, scope);
            let cells = predictor.bins.iter().map(|bin| bin.when.as_str());
            let bins = list_of_cells(site, scope, value.ty(), &format!("predictors/{index}/bins"), cells);
            let points = predictor.bins.iter().map(|bin| bin.score).chain([predictor.otherwise]);
            Points { value, bins, points: points.map(|points| points * predictor.weight.unwrap_or(1.0)).collect() }
        };
        let predictors = self.predictors.iter().enumerate().map(predictor).collect();
        let segments = list_of_cells(
            site,
            scope,
            &Type::Double,
            "segments",
            self.segments.iter().map(|segment| segment.when.as_str()),
        );
        let names =
            self.segments.iter().map(|segment| Some(segment.name.as_str())).chain([None]).collect::<StringViewArray>();
        let score = site.compiler.target("predictors", ".Score", &scope.record, &Type::Double);
        let segment = site.compiler.target("segments", ".Segment", score.schema(), &Type::Text);
        let output = segment.schema().clone();
        let card = Card { predictors, combine: self.combine, segments, names, score, segment };
        Task::new(Work::mapping(card), output).changing(vec!["Score".into(), "Segment".into()])
    }
}

impl Scorecard {
    /// The lowest and the highest score, were each predictor free to take any of its bins.
    pub fn range(&self) -> Option<[f64; 2]> {
        let extreme = |pick: fn(f64, f64) -> f64| {
            let of_predictor = |predictor: &Predictor| {
                let takes_all = predictor.bins.iter().position(|bin| bin.when.trim().is_empty());
                let points = predictor.bins.iter().map(|bin| bin.score).chain([predictor.otherwise]);
                let reachable = points.take(takes_all.unwrap_or(predictor.bins.len()) + 1);
                reachable.map(|points| points * predictor.weight.unwrap_or(1.0)).reduce(pick)
            };
            let points = self.predictors.iter().filter_map(of_predictor);
            let (count, score) = (self.predictors.len(), points.reduce(self.combine.step().1)?);
            Some(self.combine.finish(score, count)).filter(|score| score.is_finite())
        };
        Some([extreme(f64::min)?, extreme(f64::max)?])
    }
}

impl Combine {
    /// The score before any predictor, and how each one's points go into it.
    fn step(self) -> (f64, fn(f64, f64) -> f64) {
        match self {
            Self::Sum | Self::Avg => (0.0, |a, b| a + b),
            Self::Min => (f64::INFINITY, f64::min),
            Self::Max => (f64::NEG_INFINITY, f64::max),
        }
    }

    fn finish(self, score: f64, predictors: usize) -> f64 {
        without_noise(if let Self::Avg = self { score / predictors as f64 } else { score })
    }
}

fn list_of_cells<'c>(
    site: &mut Site<'_>,
    scope: &Scope,
    input: &Type,
    field: &str,
    cells: impl Iterator<Item = &'c str>,
) -> Grid {
    let cells: Vec<_> = cells.enumerate().map(|(row, text)| (format!("{field}/{row}/when"), text)).collect();
    let grid = Grid { columns: vec![Column::plan(site, scope, input, &cells)], rows: cells.len() };
    for row in coverage::of(&grid).into_iter().flat_map(|coverage| coverage.unreachable) {
        let message = format!("{} is unreachable: earlier ones take every value that it matches.", cells[row].1);
        site.report(Fault::warning("unreachable_row", message).at(&cells[row].0));
    }
    grid
}

struct Points {
    value: Expr,
    bins: Grid,
    /// For each bin, and then for otherwise.
    points: Vec<f64>,
}

struct Card {
    predictors: Vec<Points>,
    combine: Combine,
    segments: Grid,
    /// For each segment, and then a null.
    names: StringViewArray,
    score: Target,
    segment: Target,
}

/// The first cell that each value matches, or the one past the last.
fn first_matches(cells: &Grid, values: ArrayRef, frame: &Frame<'_>, failures: &mut Failures) -> Vec<u32> {
    let mut rows = vec![cells.rows as u32; frame.record.len()];
    cells.find(&[values], false, frame, failures, |record, row| rows[record] = row as u32);
    rows
}

impl Mapping for Card {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        let (start, combine) = self.combine.step();
        let mut scores = vec![start; frame.record.len()];
        for Points { value, bins, points } in &self.predictors {
            let bins = first_matches(bins, value.evaluate(frame, failures), frame, failures);
            scores.iter_mut().zip(bins).for_each(|(score, bin)| *score = combine(*score, points[bin as usize]));
        }
        for (record, score) in scores.iter_mut().enumerate() {
            *score = self.combine.finish(*score, self.predictors.len());
            if !score.is_finite() {
                failures.fail(record, "overflow in the score");
            }
        }
        let scores: ArrayRef = Arc::new(Float64Array::from(scores));
        let segments = Rows::from(first_matches(&self.segments, scores.clone(), frame, failures));
        let scored = self.score.store(frame.record, scores, failures);
        Mapped::Changed(self.segment.store(&scored, arrays::take(&self.names, &segments), failures))
    }

    fn explain(&self, frame: &Frame<'_>) -> Account {
        let factor = |Points { value, bins, points }: &Points| {
            let failures = &mut Failures::new(1);
            let bin = first_matches(bins, value.evaluate(frame, failures), frame, failures)[0] as usize;
            let text = match bins.explain(bin, std::slice::from_ref(value), frame).pop() {
                Some((_, text)) => text,
                None if bin < bins.rows => format!("{} is in the bin for all others", value.with_value(frame)),
                None => format!("{} fits no bin", value.with_value(frame)),
            };
            Factor { text, effect: without_noise(points[bin]) }
        };
        Account::default().weighing(self.predictors.iter().map(factor).collect())
    }
}

/// Points are written as decimals, so 0.7 + 0.1 must reach a cut-off of 0.8, which as doubles it just misses.
fn without_noise(score: f64) -> f64 {
    const PLACES: f64 = 1e9;
    let rounded = (score * PLACES).round() / PLACES;
    if (rounded - score).abs() <= score.abs() * 1e-14 { rounded } else { score }
}
