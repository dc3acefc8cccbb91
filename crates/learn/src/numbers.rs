//! Arithmetic that both kinds of model use.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Date32Type, Float64Type, TimestampMicrosecondType};

pub fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// A column as doubles, with NaN for null. Dates count days, datetimes microseconds, and true is 1.
pub fn doubles(array: &dyn Array) -> Vec<f64> {
    let mut values: Vec<f64> = match array.data_type() {
        DataType::Date32 => array.as_primitive::<Date32Type>().values().iter().map(|&days| days.into()).collect(),
        DataType::Timestamp(..) => {
            array.as_primitive::<TimestampMicrosecondType>().values().iter().map(|&micros| micros as f64).collect()
        }
        _ => match arrow::compute::cast(array, &DataType::Float64) {
            Ok(cast) => cast.as_primitive::<Float64Type>().values().to_vec(),
            Err(_) => vec![f64::NAN; array.len()],
        },
    };
    if let Some(nulls) = array.logical_nulls() {
        values.iter_mut().zip(&nulls).filter(|(_, valid)| !valid).for_each(|(value, _)| *value = f64::NAN);
    }
    values
}
