//! Scores records with a model in the Predictive Model Markup Language, version 4.

mod ensemble;
mod expression;
mod functions;
mod model;
mod predicate;
mod regression;
mod scope;
mod scorecard;
#[cfg(test)]
mod tests;
mod transformations;
mod treatment;
mod tree;
mod value;
mod xml;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use flowloom_model::{Field, Result, Type, bail};
use flowloom_records::scalar_write::text_of;

use self::expression::Expression;
use self::model::{Model, Record, active_fields};
use self::scope::{Reader, Steps, same_class};
use self::value::{DataType, Value};
use self::xml::Element;
pub use self::xml::PMML_MAX_BYTES;
use crate::numbers::doubles;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gives {
    /// The probability of this class.
    Propensity {
        class: String,
    },
    Score,
}

#[derive(Debug)]
pub struct Scored {
    /// Null for a record that failed, and where the model itself gives no prediction.
    pub values: Float64Array,
    /// Each failed row with its reason, in order.
    pub failures: Vec<(usize, String)>,
}

#[derive(Debug)]
pub struct Pmml {
    /// They fill the first slots.
    inputs: Vec<Field>,
    gives: Gives,
    model: Model,
    result: Expression,
    /// Those of each scope.
    steps: Vec<Steps>,
    slots: usize,
    classes: Vec<String>,
}

impl Pmml {
    /// Refuses, by name and line, anything that the score depends on and that is not supported.
    ///
    /// A classifier gives the probability of the class `positive`. Without one it must have two classes, and the
    /// positive one is that named 1, true or yes, or else the second.
    pub fn parse(xml: &str, positive: Option<&str>) -> Result<Self> {
        let document = xml::document(xml)?;
        let root = Element(document.root_element());
        if root.name() != "PMML" {
            bail!("this is not a PMML file: it starts with {}", root.name());
        }
        let element = ensemble::only_model(root, &["DataDictionary", "TransformationDictionary"])?;
        let mut reader = Reader::default();
        for field in root.within("DataDictionary", "DataField") {
            reader.dictionary.insert(field.need("name")?, field);
        }
        for function in root.within("TransformationDictionary", "DefineFunction") {
            reader.functions.insert(function.need("name")?, function);
        }
        let scope = reader.open_scope(None);
        let inputs = reader.inputs(scope, element)?;
        for field in root.within("TransformationDictionary", "DerivedField") {
            reader.declare(scope, field)?;
        }
        let listed = reader.listed_classes(element)?;
        let model = reader.model(scope, element, true)?;
        let (gives, result) = if model.context.classifies {
            let class = positive_class(&reader.classes[..listed.unwrap_or(reader.classes.len())], positive)?;
            (Gives::Propensity { class: reader.classes[class].to_owned() }, Expression::Probability(Some(class)))
        } else {
            (Gives::Score, reader.final_score(scope, element)?)
        };
        Ok(Self {
            inputs,
            gives,
            model,
            result,
            slots: reader.slots,
            classes: reader.classes.iter().map(|&class| class.to_owned()).collect(),
            steps: reader.scopes.into_iter().map(|scope| scope.steps).collect(),
        })
    }

    /// The fields that the model reads, with the types that it declares.
    pub fn inputs(&self) -> &[Field] {
        &self.inputs
    }

    /// Whether a value of this type can feed an input: any single value feeds a text, and numbers and booleans the rest.
    pub fn accepts(&self, input: usize, ty: &Type) -> bool {
        let numeric = ty.is_number() || matches!(ty, Type::Boolean | Type::Null | Type::Unknown);
        numeric || self.inputs[input].ty == Type::Text && ty.is_scalar()
    }

    pub fn gives(&self) -> &Gives {
        &self.gives
    }

    /// Takes a column of `len` values for each of [`Pmml::inputs`], in their order.
    pub fn score(&self, columns: &[ArrayRef], len: usize) -> Scored {
        assert!(columns.len() == self.inputs.len() && columns.iter().all(|column| column.len() == len));
        let mut inputs: Vec<_> =
            columns.iter().zip(&self.inputs).map(|(column, input)| values(column, &input.ty)).collect();
        let mut record = Record { pmml: self, slots: Vec::with_capacity(self.slots) };
        let mut failures = Vec::new();
        let score = |row| {
            record.slots.clear();
            record.slots.extend(inputs.iter_mut().flat_map(Iterator::next));
            record.slots.resize(self.slots, Value::Missing);
            self.score_one(&mut record).unwrap_or_else(|error| {
                failures.push((row, error.to_string()));
                None
            })
        };
        let values = (0..len).map(score).collect();
        Scored { values, failures }
    }

    fn score_one<'a>(&'a self, record: &mut Record<'a>) -> Result<Option<f64>> {
        let prediction = self.model.predict(record)?;
        match self.result.evaluate(record, &prediction)?.number()? {
            Some(score) if score.is_infinite() => bail!("the model's score is too large for a double"),
            score => Ok(score),
        }
    }
}

fn values<'a>(column: &'a ArrayRef, wanted: &Type) -> Box<dyn Iterator<Item = Value<'a>> + 'a> {
    match column.as_string_view_opt() {
        Some(texts) => Box::new(texts.iter().map(|text| text.map_or(Value::Missing, |text| Value::Text(text.into())))),
        None if *wanted == Type::Text => {
            let text = |row| text_of(column, row).map_or(Value::Missing, |text| Value::Text(text.into()));
            Box::new((0..column.len()).map(text))
        }
        None => Box::new(doubles(column).into_iter().map(Value::of_number)),
    }
}

fn positive_class(classes: &[&str], positive: Option<&str>) -> Result<usize> {
    let listed = classes.join(", ");
    let affirms = |class: &&str| same_class(class, "1") || class.eq_ignore_ascii_case("yes");
    match positive {
        Some(wanted) => match classes.iter().position(|class| same_class(class, wanted)) {
            Some(index) => Ok(index),
            None => bail!("the model has no class {wanted}: its classes are {listed}"),
        },
        None if classes.len() == 2 => Ok(classes.iter().rposition(affirms).unwrap_or(1)),
        None => bail!("say which of the model's classes is the positive one: {listed}"),
    }
}

impl<'x> Reader<'x> {
    fn inputs(&mut self, scope: usize, model: Element<'x>) -> Result<Vec<Field>> {
        let input = |field: Element<'x>| {
            let name = field.need("name")?;
            let declared =
                self.dictionary.get(name).ok_or_else(|| field.error(format!("names {name}, which is no DataField")))?;
            let ty = DataType::of(*declared)?.ok_or_else(|| declared.error("has no dataType"))?;
            self.bind(scope, name, ty);
            Ok(Field::new(name, ty.property_type()))
        };
        active_fields(model).map(input).collect()
    }

    /// Numbers the target's classes in the order in which the file lists them, and counts them if it does.
    fn listed_classes(&mut self, model: Element<'x>) -> Result<Option<usize>> {
        let is_target = |field: &Element| matches!(field.get("usageType"), Some("target" | "predicted"));
        let mut targets = model.within("MiningSchema", "MiningField").filter(is_target);
        let target = targets.next().and_then(|target| self.dictionary.get(target.get("name")?).copied());
        if let Some(second) = targets.next() {
            return Err(second.error("is a second target, which is not supported"));
        }
        let values = target.filter(|_| model.get("functionName") == Some("classification")).into_iter();
        for value in values.flat_map(|target| target.all("Value")) {
            if value.get("property").is_none_or(|property| property == "valid") {
                self.class(value, "value")?;
            }
        }
        Ok(Some(self.classes.len()).filter(|&count| count > 0))
    }

    /// The predicted value, unless the file's final output is a number that it works out from that.
    fn final_score(&mut self, scope: usize, model: Element<'x>) -> Result<Expression> {
        let is_result = |field: &Element| {
            field.get("isFinalResult") != Some("false")
                && field.get("feature") == Some("transformedValue")
                && !matches!(field.get("dataType"), Some("string" | "boolean"))
        };
        Ok(match model.within("Output", "OutputField").filter(is_result).last() {
            Some(field) => Expression::Field(self.field(scope, field, "name")?.index),
            None => Expression::Predicted,
        })
    }
}
