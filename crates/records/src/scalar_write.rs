//! Scalars as text, the same in JSON, in CSV and from `to_text`.

use std::io::Write;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use chrono::{Datelike, NaiveDate};

use crate::scalar_read::MICROS_PER_DAY;

pub fn integer(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// With all its places.
pub fn decimal(out: &mut Vec<u8>, unscaled: i128, places: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(unscaled.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(unscaled.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(places.into()));
    if unscaled < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if places > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(places) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// The shortest text that reads back as the same double.
pub fn double(out: &mut Vec<u8>, value: f64) {
    out.extend_from_slice(ryu::Buffer::new().format(value).as_bytes());
}

pub fn date(out: &mut Vec<u8>, days: i32) {
    let day = NaiveDate::from_epoch_days(days).unwrap_or(if days < 0 { NaiveDate::MIN } else { NaiveDate::MAX });
    if !(0..=9999).contains(&day.year()) {
        return write!(out, "{day}").expect("a vector takes any bytes");
    }
    padded::<4>(out, day.year() as u32);
    for part in [day.month(), day.day()] {
        out.push(b'-');
        padded::<2>(out, part);
    }
}

/// In UTC, with a fraction only when there is one.
pub fn datetime(out: &mut Vec<u8>, micros: i64) {
    date(out, micros.div_euclid(MICROS_PER_DAY) as i32);
    let within_day = micros.rem_euclid(MICROS_PER_DAY);
    let (seconds, fraction) = ((within_day / 1_000_000) as u32, (within_day % 1_000_000) as u32);
    for (mark, part) in [(b'T', seconds / 3600), (b':', seconds / 60 % 60), (b':', seconds % 60)] {
        out.push(mark);
        padded::<2>(out, part);
    }
    if fraction > 0 {
        out.push(b'.');
        if fraction.is_multiple_of(1000) { padded::<3>(out, fraction / 1000) } else { padded::<6>(out, fraction) }
    }
    out.push(b'Z');
}

fn padded<const WIDTH: usize>(out: &mut Vec<u8>, mut value: u32) {
    let mut digits = [b'0'; WIDTH];
    for digit in digits.iter_mut().rev() {
        *digit += (value % 10) as u8;
        value /= 10;
    }
    out.extend_from_slice(&digits);
}

/// Writes the value in a row that is not null.
pub type ValueWriter<'a> = Box<dyn Fn(&mut Vec<u8>, usize) + 'a>;

/// A writer of plain text for an array of scalars. Other arrays write nothing.
pub fn writer(array: &dyn Array) -> ValueWriter<'_> {
    macro_rules! primitive {
        ($ty:ty, $write:expr) => {{
            let values = array.as_primitive::<$ty>().values();
            Box::new(move |out, row| $write(out, values[row]))
        }};
    }
    match array.data_type() {
        DataType::Utf8View => {
            let texts = array.as_string_view();
            Box::new(move |out, row| out.extend_from_slice(texts.value(row).as_bytes()))
        }
        DataType::Boolean => {
            let values = array.as_boolean();
            Box::new(move |out, row| out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }))
        }
        DataType::Int64 => primitive!(Int64Type, integer),
        DataType::Float64 => primitive!(Float64Type, double),
        DataType::Date32 => primitive!(Date32Type, date),
        DataType::Timestamp(..) => primitive!(TimestampMicrosecondType, datetime),
        &DataType::Decimal128(_, places) => primitive!(Decimal128Type, |out, value| decimal(out, value, places as u8)),
        _ => Box::new(|_, _| {}),
    }
}

/// What one of this crate's writers writes.
pub fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).expect("values are written as UTF-8")
}

/// One scalar as plain text, or `None` for null.
pub fn text_of(array: &dyn Array, row: usize) -> Option<String> {
    (array.is_valid(row) && !array.data_type().is_null()).then(|| text(|out| writer(array)(out, row)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(write: impl Fn(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn decimals_have_all_their_places() {
        let written =
            [(-5, 2), (0, 1), (1200, 2), (7, 0)].map(|(value, places)| text(|out| decimal(out, value, places)));
        assert_eq!(written, ["-0.05", "0.0", "12.00", "7"]);
    }

    #[test]
    fn instants_have_a_fraction_only_when_needed() {
        let written = [0, -1, 1_500_000].map(|micros| text(|out| datetime(out, micros)));
        assert_eq!(written, ["1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "1970-01-01T00:00:01.500Z"]);
    }
}
