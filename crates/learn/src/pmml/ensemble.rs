//! Models made of models: forests, boosted trees and chains.

use flowloom_model::Result;

use super::functions::median;
use super::model::{Context, Model, Prediction, Record};
use super::predicate::{PREDICATES, Predicate};
use super::scope::Reader;
use super::xml::Element;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Combine {
    Sum,
    Average,
    Median,
    Vote,
    First,
    Chain,
}

/// Each method, and whether it uses the segments' weights.
const METHODS: [(&str, (Combine, bool)); 9] = [
    ("sum", (Combine::Sum, false)),
    ("weightedSum", (Combine::Sum, true)),
    ("average", (Combine::Average, false)),
    ("weightedAverage", (Combine::Average, true)),
    ("median", (Combine::Median, false)),
    ("majorityVote", (Combine::Vote, false)),
    ("weightedMajorityVote", (Combine::Vote, true)),
    ("selectFirst", (Combine::First, false)),
    ("modelChain", (Combine::Chain, false)),
];

/// What to do after a segment that predicts nothing.
#[derive(Debug, Clone, Copy, PartialEq)]
enum OnNothing {
    Continue,
    Skip,
    Stop,
}

#[derive(Debug)]
struct Segment {
    predicate: Predicate,
    weight: f64,
    model: Model,
}

#[derive(Debug)]
pub struct Ensemble {
    context: Context,
    segments: Vec<Segment>,
    combine: Combine,
    on_nothing: OnNothing,
    start: f64,
}

impl Ensemble {
    /// Takes over a constant that would be added to a sum. XGBoost starts from it, and in single precision that shows.
    pub fn start_from(&mut self, constant: &mut f64) {
        if self.combine == Combine::Sum {
            self.start = std::mem::take(constant);
        }
    }

    pub fn predict<'a>(&'a self, record: &mut Record<'a>) -> Result<Prediction<'a>> {
        let round = |number| self.context.precision.round(number);
        let (mut last, mut weights, mut sum, mut numbers) = (Prediction::None, 0.0, self.start, Vec::new());
        let mut shares = vec![0.0; if self.context.classifies { record.pmml.classes.len() } else { 0 }];
        for Segment { predicate, weight, model } in &self.segments {
            if predicate.holds(&record.slots) != Some(true) {
                continue;
            }
            match (model.predict(record)?, self.combine, self.on_nothing) {
                (Prediction::None, _, OnNothing::Skip) | (Prediction::None, Combine::Vote, OnNothing::Continue) => {
                    continue;
                }
                (Prediction::None, Combine::Chain, OnNothing::Continue) => last = Prediction::None,
                (Prediction::None, ..) => return Ok(Prediction::None),
                (prediction, Combine::First, _) => return Ok(prediction),
                (prediction, Combine::Chain, _) => last = prediction,
                (Prediction::Number(number), Combine::Median, _) => numbers.push(number),
                (Prediction::Number(number), ..) => sum = round(sum + round(weight * number)),
                (Prediction::Class { winner, .. }, Combine::Vote, _) => shares[winner] += weight,
                (Prediction::Class { probabilities, .. }, ..) => {
                    shares.iter_mut().zip(&*probabilities).for_each(|(share, own)| *share += weight * own);
                }
            }
            weights += weight;
        }
        Ok(match self.combine {
            Combine::First | Combine::Chain => last,
            _ if weights == 0.0 => Prediction::None,
            _ if self.context.classifies => {
                Prediction::of_classes(shares.iter().map(|share| share / weights).enumerate())
            }
            Combine::Median if numbers.is_empty() => Prediction::None,
            Combine::Median => Prediction::Number(median(&mut numbers)),
            Combine::Sum => Prediction::Number(sum),
            Combine::Average | Combine::Vote => Prediction::Number(round(sum / weights)),
        })
    }
}

impl<'x> Reader<'x> {
    pub fn ensemble(&mut self, context: Context, segmentation: Element<'x>) -> Result<Ensemble> {
        segmentation.allow(&[&["Segment"]])?;
        segmentation.need("multipleModelMethod")?;
        let (combine, weighted) = segmentation.choice("multipleModelMethod", &METHODS)?;
        if let (Combine::Sum | Combine::Median, true) | (Combine::Vote, false) = (combine, context.classifies) {
            return Err(segmentation.unsupported_value("multipleModelMethod"));
        }
        if segmentation.number("missingThreshold")?.is_some_and(|threshold| threshold != 1.0) {
            return Err(segmentation.unsupported_value("missingThreshold"));
        }
        let count = segmentation.children().count();
        let mut segments = Vec::new();
        for segment in segmentation.children() {
            let predicate = self.condition(context.scope, segment)?;
            let element = only_model(segment, &PREDICATES)?;
            let scope = self.open_scope(Some(context.scope));
            let model = self.model(scope, element, false)?;
            let feeds_another = combine == Combine::Chain && segments.len() + 1 < count;
            if !feeds_another && model.context.classifies != context.classifies {
                return Err(element.error("has another functionName than the MiningModel around it"));
            }
            if combine == Combine::Chain {
                self.pass_outputs(scope, context.scope);
            }
            let weight = segment.number("weight")?.filter(|_| weighted).unwrap_or(1.0);
            segments.push(Segment { predicate, weight, model });
        }
        let treatments =
            [("continue", OnNothing::Continue), ("skipSegment", OnNothing::Skip), ("returnMissing", OnNothing::Stop)];
        let on_nothing = segmentation.choice("missingPredictionTreatment", &treatments)?;
        Ok(Ensemble { context, segments, combine, on_nothing, start: 0.0 })
    }
}

/// The one child of `holder` that is not among its `other_parts`.
pub fn only_model<'x>(holder: Element<'x>, other_parts: &[&str]) -> Result<Element<'x>> {
    let mut models = holder.children().filter(|child| !other_parts.contains(&child.name()));
    match (models.next(), models.next()) {
        (Some(model), None) => Ok(model),
        (Some(first), Some(second)) => {
            Err(holder.error(format!("holds both a {} and a {}, which is not supported", first.name(), second.name())))
        }
        (None, _) => Err(holder.error("holds no model")),
    }
}
