//! A generator's settings, checked against the type of its property.

use flowloom_expr::Expr;
use flowloom_model::fields::Expression;
use flowloom_model::{SchemaRef, Type, pointer};
use flowloom_records::builder::ScalarBuilder;
use flowloom_records::scalar_read;
use rand::distr::weighted::WeightedIndex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::draw::{Draw, Person};
use crate::site::Site;

#[derive(Deserialize, JsonSchema)]
pub struct Generator {
    kind: GeneratorKind,
    /// The first number. Without it, 1.
    #[schemars(extend("x-when" = {"kind": ["sequence"]}))]
    start: Option<i32>,
    /// What is added for each record. Without it, 1.
    #[schemars(extend("x-when" = {"kind": ["sequence"]}))]
    step: Option<i32>,
    /// What a text starts with, such as C-.
    #[schemars(extend("x-when" = {"kind": ["sequence"]}))]
    prefix: Option<String>,
    #[schemars(extend("x-when" = {"kind": ["normal"]}))]
    mean: Option<f64>,
    #[schemars(title = "Standard deviation", range(min = 0), extend("x-when" = {"kind": ["normal"]}))]
    stddev: Option<f64>,
    #[schemars(title = "Lowest", extend("x-when" = {"kind": ["uniform", "normal"]}))]
    min: Option<f64>,
    #[schemars(title = "Highest", extend("x-when" = {"kind": ["uniform", "normal"]}))]
    max: Option<f64>,
    #[serde(default)]
    #[schemars(extend("x-when" = {"kind": ["choice"]}))]
    choices: Vec<Choice>,
    /// The earliest, such as 2026-01-01.
    #[schemars(extend("x-when" = {"kind": ["date_range"]}))]
    from: Option<String>,
    /// The latest, such as 2026-12-31.
    #[schemars(extend("x-when" = {"kind": ["date_range"]}))]
    to: Option<String>,
    /// It can read the drawn properties, and those of earlier expressions.
    #[schemars(extend("x-when" = {"kind": ["expression"]}))]
    expression: Option<Expression>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum GeneratorKind {
    /// Numbers that count up.
    Sequence,
    /// Any number between two, each as likely.
    Uniform,
    /// Numbers around a mean.
    Normal,
    /// One of some values, by weight.
    Choice,
    /// Any date or time between two.
    DateRange,
    /// A made-up person's name.
    Name,
    /// A made-up email address.
    Email,
    /// A made-up street address.
    Address,
    /// The result of an expression.
    Expression,
}

#[derive(Deserialize, JsonSchema)]
struct Choice {
    /// As text, without quotes. Without it, null.
    value: Option<String>,
    /// How likely it is beside the others. Without it, 1.
    #[schemars(range(min = 0))]
    weight: Option<f64>,
}

pub enum Planned {
    Draw(Draw),
    Expression(Expr),
}

/// A setting and what is wrong with it.
type Refusal = (&'static str, String);

impl Generator {
    pub fn plan(&self, site: &mut Site<'_>, field: &str, ty: &Type, record: &SchemaRef) -> Option<Planned> {
        if let GeneratorKind::Expression = self.kind {
            let (text, scope) = (self.expression.as_deref().unwrap_or_default(), site.scope(record));
            return Some(Planned::Expression(site.compiler.expression_as(
                &pointer(field, "expression"),
                text,
                &scope,
                ty,
            )));
        }
        let refuse = |(setting, message): Refusal| site.error("invalid_setting", &pointer(field, setting), message);
        self.draw(ty).map_err(refuse).ok().map(Planned::Draw)
    }

    fn draw(&self, ty: &Type) -> Result<Draw, Refusal> {
        let (fits, made) = match self.kind {
            GeneratorKind::Sequence => (ty.is_number() || *ty == Type::Text, "numbers or text"),
            GeneratorKind::Uniform | GeneratorKind::Normal => (ty.is_number(), "numbers"),
            GeneratorKind::DateRange => (matches!(ty, Type::Date | Type::DateTime), "dates and times"),
            GeneratorKind::Choice | GeneratorKind::Expression => (ty.is_scalar(), "single values"),
            GeneratorKind::Name | GeneratorKind::Email | GeneratorKind::Address => (*ty == Type::Text, "text"),
        };
        if !fits {
            return Err(("kind", format!("This generator makes {made}, but the property is {ty}.")));
        }
        Ok(match self.kind {
            GeneratorKind::Sequence => {
                let prefix = self.prefix.clone().unwrap_or_default();
                Draw::Sequence { start: self.start.unwrap_or(1), step: self.step.unwrap_or(1), prefix }
            }
            GeneratorKind::Uniform => Draw::Uniform(self.bounds(ty, 0.0, 100.0)?),
            GeneratorKind::Normal => {
                let (mean, stddev) = (self.mean.unwrap_or(0.0), self.stddev.unwrap_or(1.0));
                let largest = Draw::largest(ty);
                Draw::Normal { mean, stddev, within: self.bounds(ty, -largest, largest)? }
            }
            GeneratorKind::DateRange => {
                let (from, to) = (moment("from", self.from.as_deref(), ty)?, moment("to", self.to.as_deref(), ty)?);
                (from <= to)
                    .then_some(Draw::Moment(from..=to))
                    .ok_or(("to", "The range ends before it starts.".into()))?
            }
            GeneratorKind::Name => Draw::Person(Person::Name),
            GeneratorKind::Email => Draw::Person(Person::Email),
            GeneratorKind::Address => Draw::Person(Person::Address),
            GeneratorKind::Choice | GeneratorKind::Expression => self.choice(ty)?,
        })
    }

    fn bounds(&self, ty: &Type, least: f64, most: f64) -> Result<std::ops::RangeInclusive<f64>, Refusal> {
        let (min, max, largest) = (self.min.unwrap_or(least), self.max.unwrap_or(most), Draw::largest(ty));
        if min.abs().max(max.abs()) > largest {
            return Err(("max", format!("Numbers for {ty} must be between -{largest:e} and {largest:e}.")));
        }
        let (first, last) = Draw::units_within(ty, min, max);
        (first <= last).then_some(min..=max).ok_or(("max", format!("No {ty} lies between {min} and {max}.")))
    }

    fn choice(&self, ty: &Type) -> Result<Draw, Refusal> {
        let weights = WeightedIndex::new(self.choices.iter().map(|choice| choice.weight.unwrap_or(1.0)));
        let weights = weights.map_err(|_| ("choices", "Add a choice with a weight above 0.".to_owned()))?;
        let mut values = ScalarBuilder::new(ty, self.choices.len());
        for choice in &self.choices {
            match &choice.value {
                Some(text) if !values.push_text(text) => return Err(("choices", format!("{text} does not fit {ty}."))),
                Some(_) => {}
                None => values.push_null(),
            }
        }
        Ok(Draw::Choice(values.finish(), weights))
    }
}

/// In days for a date, and in seconds for a datetime.
fn moment(setting: &'static str, text: Option<&str>, ty: &Type) -> Result<i64, Refusal> {
    let moment = text.and_then(|text| match ty {
        Type::Date => scalar_read::date(text).map(i64::from),
        _ => scalar_read::datetime(text, chrono_tz::UTC).map(|micros| micros.div_euclid(1_000_000)),
    });
    moment.ok_or((setting, format!("{setting} must be a {ty}, such as 2026-01-31.")))
}
