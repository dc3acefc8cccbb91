//! Draws a column of made-up values.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, StringViewArray,
    TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use fake::Fake;
use fake::faker::address::en::{BuildingNumber, CityName, StreetName};
use fake::faker::internet::en::SafeEmail;
use fake::faker::lorem::en::Word;
use fake::faker::name::en::Name;
use flowloom_model::Type;
use flowloom_records::arrays::{self, data_type};
use flowloom_records::{mix, mix_text};
use rand::distr::weighted::WeightedIndex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// The year that dates are drawn from when nothing says otherwise, 2026, in days.
const DEFAULT_DAYS: RangeInclusive<i64> = 20_454..=20_818;
const MOST_ITEMS: usize = 3;

pub enum Draw {
    Sequence {
        start: i32,
        step: i32,
        prefix: String,
    },
    Uniform(RangeInclusive<f64>),
    Normal {
        mean: f64,
        stddev: f64,
        within: RangeInclusive<f64>,
    },
    Choice(ArrayRef, WeightedIndex<f64>),
    /// In days for a date, and in seconds for a datetime.
    Moment(RangeInclusive<i64>),
    Person(Person),
    /// Text, booleans, pages and lists that have no generator.
    Any,
}

pub enum Person {
    Name,
    Email,
    Address,
}

/// How many of the type's smallest steps make 1.
fn units(ty: &Type) -> f64 {
    if let Type::Decimal(places) = ty { 10f64.powi((*places).into()) } else { 1.0 }
}

impl Draw {
    /// A key counts up, so that it is unique.
    pub fn by_type(ty: &Type, is_key: bool) -> Self {
        match ty {
            Type::Text | Type::Integer if is_key => Self::Sequence { start: 1, step: 1, prefix: String::new() },
            Type::Integer | Type::Decimal(_) | Type::Double => Self::Uniform(0.0..=Self::largest(ty).min(100.0)),
            Type::Date => Self::Moment(DEFAULT_DAYS),
            Type::DateTime => Self::Moment(DEFAULT_DAYS.start() * 86_400..=DEFAULT_DAYS.end() * 86_400 + 86_399),
            _ => Self::Any,
        }
    }

    /// The largest number that may be drawn for a type.
    pub fn largest(ty: &Type) -> f64 {
        match ty {
            Type::Integer => 1e18,
            Type::Decimal(_) => 1e37 / units(ty),
            _ => 1e300,
        }
    }

    /// The first and the last of the type's values between two numbers, in its smallest steps.
    pub fn units_within(ty: &Type, min: f64, max: f64) -> (f64, f64) {
        // Scaling can miss a whole number by a rounding error, as 1.1 * 100 does.
        let scaled = |value: f64| (value * units(ty) * 1e6).round() / 1e6;
        if *ty == Type::Double { (min, max) } else { (scaled(min).ceil(), scaled(max).floor()) }
    }

    /// One value for each of `rows`.
    pub fn values(&self, ty: &Type, salt: u64, rows: &[u64]) -> ArrayRef {
        let sources = || rows.iter().map(|row| Xoshiro256PlusPlus::seed_from_u64(mix(salt, *row)));
        match self {
            Self::Sequence { start, step, prefix } => {
                let numbers = rows.iter().map(|row| i128::from(*start) + i128::from(*step) * i128::from(*row));
                match ty {
                    Type::Text => texts(numbers.map(|number| format!("{prefix}{number}"))),
                    _ => of_units(ty, numbers.map(|number| (number as f64 * units(ty)).round())),
                }
            }
            Self::Uniform(within) => {
                let (first, last) = Self::units_within(ty, *within.start(), *within.end());
                of_units(
                    ty,
                    sources().map(|mut source| match ty {
                        Type::Double => source.random_range(first..=last),
                        _ => source.random_range(first as i128..=last as i128) as f64,
                    }),
                )
            }
            Self::Normal { mean, stddev, within } => {
                let (first, last) = Self::units_within(ty, *within.start(), *within.end());
                let drawn =
                    sources().map(|mut source| (mean + stddev * source.sample::<f64, _>(StandardNormal)) * units(ty));
                of_units(ty, drawn.map(|value| value.clamp(first, last)))
            }
            Self::Choice(values, weights) => {
                arrays::take(values, &sources().map(|mut source| source.sample(weights) as u32).collect())
            }
            Self::Moment(within) => {
                let moments = sources().map(|mut source| source.random_range(within.clone()));
                match ty {
                    Type::Date => Arc::new(Date32Array::from_iter_values(moments.map(|days| days as i32))),
                    _ => {
                        let instants =
                            TimestampMicrosecondArray::from_iter_values(moments.map(|seconds| seconds * 1_000_000));
                        Arc::new(instants.with_data_type(data_type(ty)))
                    }
                }
            }
            Self::Person(person) => texts(sources().map(|mut source| person.make(&mut source))),
            Self::Any => match ty {
                Type::Text => texts(sources().map(|mut source| Word().fake_with_rng(&mut source))),
                Type::Boolean => {
                    Arc::new(sources().map(|mut source| Some(source.random::<bool>())).collect::<BooleanArray>())
                }
                Type::Page(schema) => {
                    let column = |field: &flowloom_model::Field| {
                        Self::by_type(&field.ty, false).values(&field.ty, mix_text(salt, &field.name), rows)
                    };
                    arrays::page(schema, schema.fields.iter().map(column).collect(), None, rows.len())
                }
                Type::List(item) => {
                    let lengths: Vec<usize> = sources().map(|mut source| source.random_range(0..=MOST_ITEMS)).collect();
                    let items =
                        rows.iter().zip(&lengths).flat_map(|(row, len)| (0..*len as u64).map(|item| mix(*row, item)));
                    let items = Self::by_type(item, false).values(item, mix(salt, 0), &items.collect::<Vec<_>>());
                    arrays::list(OffsetBuffer::from_lengths(lengths), items)
                }
                _ => arrays::unset(ty, rows.len()),
            },
        }
    }
}

impl Person {
    fn make(&self, source: &mut Xoshiro256PlusPlus) -> String {
        match self {
            Self::Name => Name().fake_with_rng(source),
            Self::Email => SafeEmail().fake_with_rng(source),
            Self::Address => {
                let number: String = BuildingNumber().fake_with_rng(source);
                let street: String = StreetName().fake_with_rng(source);
                format!("{number} {street}, {}", CityName().fake_with_rng::<String, _>(source))
            }
        }
    }
}

fn texts(values: impl Iterator<Item = String>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(values))
}

/// Numbers from counts of their type's smallest step.
fn of_units(ty: &Type, values: impl Iterator<Item = f64>) -> ArrayRef {
    match ty {
        Type::Integer => Arc::new(Int64Array::from_iter_values(values.map(|value| value.round() as i64))),
        Type::Decimal(_) => {
            let unscaled = values.map(|value| (value.round() as i128).clamp(-arrays::DECIMAL_MAX, arrays::DECIMAL_MAX));
            Arc::new(Decimal128Array::from_iter_values(unscaled).with_data_type(data_type(ty)))
        }
        _ => Arc::new(Float64Array::from_iter_values(values)),
    }
}
