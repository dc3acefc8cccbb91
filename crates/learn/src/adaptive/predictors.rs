//! Predictor values: as columns for scoring, and as the bytes that a decision keeps for later learning.
//!
//! Every value becomes one double, its *cell*: a number as it is, a text as its hash, and a missing value as NaN.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, StringViewArray};
use flowloom_model::{Error, Field, Result, Type, bail};
use flowloom_records::mix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::numbers::doubles;

/// A longer text is kept as its start and its hash.
const LABEL_BYTES: usize = 48;
const ROW_VERSION: u8 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "AdaptiveMethod")]
pub enum Method {
    /// Gradient-boosted trees: the more accurate method.
    #[default]
    Boosting,
    /// Naive Bayes over bins: the method whose every step can be read.
    Bayes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Number,
    Date,
    DateTime,
    Boolean,
    Text,
}

impl Kind {
    pub fn is_ordered(self) -> bool {
        !matches!(self, Kind::Boolean | Kind::Text)
    }
}

/// Under another name or kind it is another predictor, whose learning starts afresh.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Predictor {
    pub name: Arc<str>,
    pub kind: Kind,
}

/// The part of an adaptive model rule that decides what is learned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub(super) method: Method,
    pub(super) predictors: Arc<[Predictor]>,
}

impl Settings {
    /// Refuses pages and lists.
    pub fn new(method: Method, predictors: &[Field]) -> Result<Self> {
        let predictor = |Field { name, ty }: &Field| {
            let kind = match ty {
                Type::Text => Kind::Text,
                Type::Boolean => Kind::Boolean,
                Type::Date => Kind::Date,
                Type::DateTime => Kind::DateTime,
                Type::Page(_) | Type::List(_) => bail!("the predictor {name} must be a single value, not a {ty}"),
                Type::Integer | Type::Decimal(_) | Type::Double | Type::Null | Type::Unknown => Kind::Number,
            };
            Ok(Predictor { name: name.clone(), kind })
        };
        Ok(Self { method, predictors: predictors.iter().map(predictor).collect::<Result<_>>()? })
    }
}

/// The predictor values of a batch of customers. Make it once, and score it with any number of models.
pub struct Predictors {
    pub(super) predictors: Arc<[Predictor]>,
    pub(super) cells: Vec<Vec<f64>>,
    pub(super) len: usize,
    texts: Vec<Option<StringViewArray>>,
}

impl Predictors {
    /// Takes a column of `len` values for each predictor of `settings`, in their order.
    pub fn new(settings: &Settings, columns: &[ArrayRef], len: usize) -> Self {
        assert!(columns.len() == settings.predictors.len() && columns.iter().all(|column| column.len() == len));
        let cells = |column: &ArrayRef| match column.as_string_view_opt() {
            Some(texts) => texts.iter().map(|text| text.map_or(f64::NAN, text_cell)).collect(),
            None => {
                let mut cells = doubles(column);
                // Adding zero makes -0 and 0 one value.
                cells.iter_mut().for_each(|cell| *cell = if cell.is_nan() { f64::NAN } else { *cell + 0.0 });
                cells
            }
        };
        Self {
            predictors: settings.predictors.clone(),
            cells: columns.iter().map(cells).collect(),
            len,
            texts: columns.iter().map(|column| column.as_string_view_opt().cloned()).collect(),
        }
    }

    /// Each customer's values with their names and kinds, for [`Model::learn`](super::Model::learn).
    pub fn encode(&self) -> BinaryArray {
        let mut rows = BinaryBuilder::with_capacity(self.len, 0);
        let mut entries = Vec::with_capacity(self.cells.len());
        for row in 0..self.len {
            entries.clear();
            entries.extend(self.predictors.iter().enumerate().map(|(column, predictor)| Entry {
                name: &predictor.name,
                kind: predictor.kind,
                value: self.value(column, row),
            }));
            postcard::to_io(&(ROW_VERSION, &entries), &mut rows).expect("memory takes any write");
            rows.append_value([]);
        }
        rows.finish()
    }

    fn value(&self, column: usize, row: usize) -> Value<'_> {
        let cell = self.cells[column][row];
        match self.texts[column].as_ref().map(|texts| texts.value(row)) {
            _ if cell.is_nan() => Value::Missing,
            Some(text) if text.len() <= LABEL_BYTES => Value::Text(text),
            Some(text) => Value::LongText(label(text), cell),
            None if f64::from(cell as i32) == cell => Value::Whole(cell as i32),
            None => Value::Double(cell),
        }
    }
}

pub(super) fn label(text: &str) -> &str {
    &text[..text.floor_char_boundary(LABEL_BYTES)]
}

/// Stored models hold these hashes, so the function must never change.
fn text_cell(text: &str) -> f64 {
    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let hash = text.as_bytes().chunks(8).fold(text.len() as u64, |hash, bytes| mix(hash, word(bytes)));
    (hash >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub value: Value<'a>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Value<'a> {
    Missing,
    Whole(i32),
    Double(f64),
    Text(&'a str),
    LongText(&'a str, f64),
}

impl Value<'_> {
    pub fn cell(self) -> f64 {
        match self {
            Value::Missing => f64::NAN,
            Value::Whole(number) => number.into(),
            Value::Double(cell) | Value::LongText(_, cell) => cell,
            Value::Text(text) => text_cell(text),
        }
    }
}

/// A stored row's value for each of `predictors`: `None` where the decision did not know that predictor.
pub(super) fn decode<'a>(row: &'a [u8], predictors: &[Predictor]) -> Result<Vec<Option<Value<'a>>>> {
    let entries = match postcard::from_bytes::<(u8, Vec<Entry>)>(row) {
        Ok((ROW_VERSION, entries)) => entries,
        _ => return Err(Error::new("the stored predictor values are damaged, or come from a newer Flowloom")),
    };
    let value = |(index, predictor): (usize, &Predictor)| {
        let mut candidates = entries.get(index).into_iter().chain(&entries);
        candidates.find(|entry| entry.name == &*predictor.name && entry.kind == predictor.kind).map(|entry| entry.value)
    };
    Ok(predictors.iter().enumerate().map(value).collect())
}
