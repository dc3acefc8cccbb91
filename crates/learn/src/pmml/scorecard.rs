//! Scorecards: the sum of the first matching attribute of each characteristic.

use flowloom_model::{Result, bail};

use super::expression::Expression;
use super::model::{Context, Prediction, Record};
use super::predicate::{PREDICATES, Predicate};
use super::scope::Reader;
use super::value::Value;
use super::xml::Element;

#[derive(Debug)]
pub struct Scorecard {
    initial: f64,
    characteristics: Vec<(String, Vec<(Predicate, Expression)>)>,
}

impl Scorecard {
    pub fn predict<'a>(&'a self, record: &mut Record<'a>) -> Result<Prediction<'a>> {
        let mut score = self.initial;
        for (name, attributes) in &self.characteristics {
            let matching = attributes.iter().find(|(predicate, _)| predicate.holds(&record.slots) == Some(true));
            let Some((_, points)) = matching else {
                bail!("no attribute of the scorecard's characteristic {name} matches")
            };
            match points.evaluate(record, &Prediction::None)?.number()? {
                Some(points) => score += points,
                None => return Ok(Prediction::None),
            }
        }
        Ok(Prediction::Number(score))
    }
}

impl<'x> Reader<'x> {
    pub fn scorecard(&mut self, context: Context, model: Element<'x>) -> Result<Scorecard> {
        model.choice("functionName", &[("regression", ())])?;
        let mut characteristics = Vec::new();
        for (index, characteristic) in model.child("Characteristics")?.all("Characteristic").enumerate() {
            characteristic.allow(&[&["Attribute"]])?;
            let mut attributes = Vec::new();
            for attribute in characteristic.children() {
                attribute.allow(&[&PREDICATES, &["ComplexPartialScore"]])?;
                let points = match attribute.all("ComplexPartialScore").next() {
                    Some(complex) => self.content(context.scope, complex)?.0,
                    None => Expression::Constant(Value::Number(attribute.need_number("partialScore")?)),
                };
                attributes.push((self.condition(context.scope, attribute)?, points));
            }
            let name = characteristic.get("name").map_or_else(|| (index + 1).to_string(), str::to_owned);
            characteristics.push((name, attributes));
        }
        Ok(Scorecard { initial: model.number("initialScore")?.unwrap_or(0.0), characteristics })
    }
}
