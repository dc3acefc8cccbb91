//! Linear and logistic regression.

use flowloom_model::Result;

use super::functions::normal_cdf;
use super::model::{Context, Prediction};
use super::scope::Reader;
use super::value::{DataType, Literal, Value};
use super::xml::Element;
use crate::numbers::logistic;

#[derive(Debug, Clone, Copy)]
enum Link {
    None,
    Inverse(fn(f64) -> f64),
    Exp,
    Softmax,
    Simplemax,
}

const LINKS: [(&str, Link); 9] = [
    ("none", Link::None),
    ("softmax", Link::Softmax),
    ("simplemax", Link::Simplemax),
    ("exp", Link::Exp),
    ("logit", Link::Inverse(logistic)),
    ("probit", Link::Inverse(normal_cdf)),
    ("cloglog", Link::Inverse(|y| 1.0 - (-y.exp()).exp())),
    ("loglog", Link::Inverse(|y| (-(-y).exp()).exp())),
    ("cauchit", Link::Inverse(|y| 0.5 + y.atan() / std::f64::consts::PI)),
];

#[derive(Debug)]
enum Term {
    Power(usize, i32),
    Category(usize, Literal),
    Product(Vec<usize>),
}

impl Term {
    /// A missing number leaves the result missing, but a missing category only adds nothing.
    fn value(&self, slots: &[Value]) -> Result<Option<f64>> {
        match self {
            Term::Power(slot, exponent) => Ok(slots[*slot].number()?.map(|number| number.powi(*exponent))),
            Term::Category(slot, wanted) => {
                Ok(Some(u8::from(!slots[*slot].is_missing() && slots[*slot].order(wanted).is_eq()).into()))
            }
            Term::Product(factors) => factors.iter().map(|&slot| slots[slot].number()).product(),
        }
    }
}

#[derive(Debug)]
pub struct Regression {
    /// Each has an intercept, and terms with their coefficients.
    tables: Vec<(f64, Vec<(f64, Term)>)>,
    /// The class of each table, or none for a number.
    classes: Vec<usize>,
    link: Link,
    precision: DataType,
}

impl Regression {
    pub fn predict(&self, slots: &[Value]) -> Result<Prediction<'static>> {
        let round = |number| self.precision.round(number);
        let mut sums = Vec::with_capacity(self.tables.len());
        for (intercept, terms) in &self.tables {
            let mut sum = 0.0;
            for (coefficient, term) in terms {
                let Some(value) = term.value(slots)? else { return Ok(Prediction::None) };
                sum = round(sum + round(coefficient * value));
            }
            sums.push(round(sum + intercept));
        }
        if self.classes.is_empty() {
            return Ok(Prediction::Number(round(match self.link {
                Link::None | Link::Simplemax => sums[0],
                Link::Inverse(inverse) => inverse(sums[0]),
                Link::Exp => sums[0].exp(),
                Link::Softmax => logistic(sums[0]),
            })));
        }
        self.normalise(&mut sums);
        Ok(Prediction::of_classes(self.classes.iter().copied().zip(sums.into_iter().map(round))))
    }

    fn normalise(&self, sums: &mut [f64]) {
        if let Link::Softmax = self.link {
            let most = sums.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            sums.iter_mut().for_each(|sum| *sum = (*sum - most).exp());
        }
        if let Link::Softmax | Link::Simplemax = self.link {
            let total: f64 = sums.iter().sum();
            sums.iter_mut().for_each(|sum| *sum /= total);
        } else if let [others @ .., last] = sums {
            if let [only] = others {
                *only = if let Link::Inverse(inverse) = self.link { inverse(*only) } else { only.clamp(0.0, 1.0) };
            }
            *last = 1.0 - others.iter().sum::<f64>();
        }
    }
}

impl<'x> Reader<'x> {
    pub fn regression(&mut self, context: Context, model: Element<'x>) -> Result<Regression> {
        let Context { scope, classifies, precision } = context;
        let (mut tables, mut classes) = (Vec::new(), Vec::new());
        for table in model.all("RegressionTable") {
            let term = |term: Element<'x>| {
                let kind = self.term(scope, term)?;
                Ok((precision.round(term.need_number("coefficient")?), kind))
            };
            let terms = table.children().map(term).collect::<Result<_>>()?;
            tables.push((precision.round(table.need_number("intercept")?), terms));
            if classifies {
                classes.push(self.class(table, "targetCategory")?);
            }
        }
        let link = model.choice("normalizationMethod", &LINKS)?;
        match (classifies, tables.len(), link) {
            (false, 1, Link::Simplemax) | (true, 3.., Link::Inverse(_)) | (true, _, Link::Exp) => {
                Err(model.unsupported_value("normalizationMethod"))
            }
            (false, 1, _) | (true, 2.., _) => Ok(Regression { tables, classes, link, precision }),
            _ => Err(model.error("needs one RegressionTable for a number, or one for each class")),
        }
    }

    fn term(&mut self, scope: usize, term: Element<'x>) -> Result<Term> {
        Ok(match term.name() {
            "NumericPredictor" => {
                let exponent = term.number("exponent")?.unwrap_or(1.0);
                if exponent.fract() != 0.0 {
                    return Err(term.unsupported_value("exponent"));
                }
                Term::Power(self.field(scope, term, "name")?.index, exponent as i32)
            }
            "CategoricalPredictor" => {
                let field = self.field(scope, term, "name")?;
                Term::Category(field.index, field.ty.read(term, term.need("value")?)?)
            }
            "PredictorTerm" => {
                term.allow(&[&["FieldRef"]])?;
                let factors = term.children().map(|factor| match factor.get("mapMissingTo") {
                    Some(_) => Err(factor.unsupported_value("mapMissingTo")),
                    None => Ok(self.field(scope, factor, "field")?.index),
                });
                Term::Product(factors.collect::<Result<_>>()?)
            }
            _ => return Err(term.unsupported()),
        })
    }
}
