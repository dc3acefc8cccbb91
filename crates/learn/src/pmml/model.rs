//! What all kinds of model share: their fields, their target, and the form of a prediction.

use std::borrow::Cow;

use flowloom_model::Result;

use super::Pmml;
use super::ensemble::Ensemble;
use super::expression::Expression;
use super::regression::Regression;
use super::scope::Reader;
use super::scorecard::Scorecard;
use super::treatment::Treatment;
use super::tree::Tree;
use super::value::{DataType, Value};
use super::xml::Element;

/// Each kind of model, with the element that holds its substance.
const MODELS: [(&str, &str); 4] = [
    ("RegressionModel", "RegressionTable"),
    ("TreeModel", "Node"),
    ("Scorecard", "Characteristics"),
    ("MiningModel", "Segmentation"),
];
const COMMON_PARTS: [&str; 4] = ["MiningSchema", "Output", "Targets", "LocalTransformations"];

#[derive(Debug, Clone, Default)]
pub enum Prediction<'a> {
    #[default]
    None,
    Number(f64),
    /// The probabilities go by class number, and may leave out the last classes.
    Class {
        winner: usize,
        probabilities: Cow<'a, [f64]>,
    },
}

impl Prediction<'_> {
    /// The first of the most probable classes wins.
    pub fn of_classes(shares: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let (mut best, mut probabilities) = (None, Vec::new());
        for (class, share) in shares {
            probabilities.resize(probabilities.len().max(class + 1), 0.0);
            probabilities[class] = share;
            best = best.filter(|&(_, most)| most >= share).or(Some((class, share)));
        }
        best.map_or(Self::None, |(winner, _)| Self::Class { winner, probabilities: probabilities.into() })
    }

    pub fn borrowed(&self) -> Prediction<'_> {
        match self {
            Self::Class { winner, probabilities } => {
                Prediction::Class { winner: *winner, probabilities: Cow::Borrowed(probabilities) }
            }
            other => other.clone(),
        }
    }

    pub fn probability(&self, class: Option<usize>) -> Option<f64> {
        let Self::Class { winner, probabilities } = self else { return None };
        Some(probabilities.get(class.unwrap_or(*winner)).copied().unwrap_or(0.0))
    }
}

/// The field values of the record being scored.
pub struct Record<'a> {
    pub pmml: &'a Pmml,
    pub slots: Vec<Value<'a>>,
}

impl<'a> Record<'a> {
    pub fn fill(&mut self, steps: &'a [(usize, Expression)], prediction: &Prediction) -> Result<()> {
        for (slot, expression) in steps {
            self.slots[*slot] = expression.evaluate(self, prediction)?;
        }
        Ok(())
    }
}

/// What the parts of a model need to know of it.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    pub scope: usize,
    pub classifies: bool,
    /// The type that its arithmetic rounds to.
    pub precision: DataType,
}

#[derive(Debug)]
pub struct Model {
    pub context: Context,
    kind: Kind,
    target: Option<Target>,
}

#[derive(Debug)]
enum Kind {
    Regression(Regression),
    Tree(Tree),
    Scorecard(Scorecard),
    Ensemble(Ensemble),
}

impl Model {
    pub fn predict<'a>(&'a self, record: &mut Record<'a>) -> Result<Prediction<'a>> {
        let steps = &record.pmml.steps[self.context.scope];
        record.fill(&steps.before, &Prediction::None)?;
        let mut prediction = match &self.kind {
            Kind::Regression(regression) => regression.predict(&record.slots)?,
            Kind::Tree(tree) => tree.predict(&record.slots),
            Kind::Scorecard(scorecard) => scorecard.predict(record)?,
            Kind::Ensemble(ensemble) => ensemble.predict(record)?,
        };
        if let Some(target) = &self.target {
            prediction = target.adjust(prediction, self.context.precision);
        }
        record.fill(&steps.after, &prediction)?;
        Ok(prediction)
    }
}

#[derive(Debug)]
struct Target {
    min: f64,
    max: f64,
    factor: f64,
    constant: f64,
    cast: fn(f64) -> f64,
    default: Prediction<'static>,
}

impl Target {
    fn adjust<'a>(&'a self, prediction: Prediction<'a>, precision: DataType) -> Prediction<'a> {
        match prediction {
            Prediction::None => self.default.borrowed(),
            Prediction::Number(number) if !number.is_nan() => {
                let scaled = precision.round(number.max(self.min).min(self.max) * self.factor);
                Prediction::Number((self.cast)(precision.round(scaled + self.constant)))
            }
            other => other,
        }
    }
}

/// The `MiningField`s that a model reads.
pub fn active_fields(model: Element<'_>) -> impl Iterator<Item = Element<'_>> {
    model
        .within("MiningSchema", "MiningField")
        .filter(|field| field.get("usageType").is_none_or(|usage| usage == "active"))
}

impl<'x> Reader<'x> {
    /// Reads a model into `scope`, which is new and its own. Only the `outermost` model checks every input.
    pub fn model(&mut self, scope: usize, element: Element<'x>, outermost: bool) -> Result<Model> {
        let (_, substance) =
            MODELS.iter().find(|(name, _)| *name == element.name()).ok_or_else(|| element.unsupported())?;
        element.allow(&[&COMMON_PARTS, &[substance]])?;
        element.choice("isScorable", &[("true", ()), ("1", ())])?;
        element.need("functionName")?;
        let precision = if element.get("mathContext").is_some() { "mathContext" } else { "x-mathContext" };
        let context = Context {
            scope,
            classifies: element.choice("functionName", &[("regression", false), ("classification", true)])?,
            precision: element.choice(precision, &[("double", DataType::Double), ("float", DataType::Float)])?,
        };
        for field in active_fields(element).filter(|&field| outermost || Treatment::is_asked(field)) {
            let (name, given) = (field.need("name")?, self.field(scope, field, "name")?);
            let checked = outermost || field.get("invalidValueTreatment").is_some();
            let treatment = Treatment::read(field, self.dictionary.get(name).copied().filter(|_| checked), given.ty)?;
            let treated = self.bind(scope, name, given.ty);
            self.scopes[scope]
                .steps
                .before
                .push((treated.index, Expression::Treated(given.index, Box::new(treatment))));
        }
        for field in element.within("LocalTransformations", "DerivedField") {
            self.declare(scope, field)?;
        }
        let mut kind = match element.name() {
            "RegressionModel" => Kind::Regression(self.regression(context, element)?),
            "TreeModel" => Kind::Tree(self.tree(context, element)?),
            "Scorecard" => Kind::Scorecard(self.scorecard(context, element)?),
            _ => Kind::Ensemble(self.ensemble(context, element.child("Segmentation")?)?),
        };
        for field in element.within("Output", "OutputField") {
            self.declare(scope, field)?;
        }
        let mut targets = element.within("Targets", "Target");
        let mut target = targets.next().map(|target| self.target(target, context.precision)).transpose()?;
        if let (Kind::Ensemble(ensemble), Some(target)) = (&mut kind, &mut target)
            && (target.min, target.max, target.factor) == (f64::NEG_INFINITY, f64::INFINITY, 1.0)
        {
            ensemble.start_from(&mut target.constant);
        }
        match targets.next() {
            Some(second) => Err(second.error("is a second target, which is not supported")),
            None => Ok(Model { context, kind, target }),
        }
    }

    fn target(&mut self, element: Element<'x>, precision: DataType) -> Result<Target> {
        let (mut priors, mut default) = (Vec::new(), None);
        for value in element.all("TargetValue") {
            default = default.or(value.number("defaultValue")?);
            if let Some(prior) = value.number("priorProbability")? {
                priors.push((self.class(value, "value")?, prior));
            }
        }
        type Cast = fn(f64) -> f64;
        let casts: [(&str, Cast); 4] =
            [("", |same| same), ("round", |a| (a + 0.5).floor()), ("ceiling", f64::ceil), ("floor", f64::floor)];
        Ok(Target {
            min: element.number("min")?.unwrap_or(f64::NEG_INFINITY),
            max: element.number("max")?.unwrap_or(f64::INFINITY),
            factor: precision.round(element.number("rescaleFactor")?.unwrap_or(1.0)),
            constant: precision.round(element.number("rescaleConstant")?.unwrap_or(0.0)),
            cast: element.choice("castInteger", &casts)?,
            default: default.map_or_else(|| Prediction::of_classes(priors), Prediction::Number),
        })
    }
}
