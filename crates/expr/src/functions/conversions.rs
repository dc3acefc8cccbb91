//! From one type to another. A value that can't be converted fails its record.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewBuilder};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use flowloom_model::Type;
use flowloom_model::types::DECIMAL_DIGITS;
use flowloom_records::arrays::data_type;
use flowloom_records::{scalar_read, scalar_write};

use super::{Call, Function, function};
use crate::Expr;
use crate::kernels::numbers::{POWERS, double_to_decimal, quotient_and_remainder, within_digits};
use crate::kernels::{integer_at, map, map_rows, text_at};
use crate::problems::{OVERFLOW, Problems};
use crate::slip::Checked;

pub const ALL: &[Function] = &[
    function("to_text(value)", "The value as text, as a file would show it.", "to_text(.Age)", |mut call| {
        as_text(&mut call, 0)?;
        call.into_first()
    }),
    function(
        "to_integer(value)",
        "A number or its text as an integer, cut toward zero. True is 1 and false is 0.",
        "to_integer(.Balance)",
        to_integer,
    ),
    function("to_double(value)", "A number or its text as a double.", r#"to_double("1.5")"#, |call| {
        from_text_or_number(call, Type::Double, |texts, problems| {
            map_rows::<Float64Type>(texts, |row| scalar_read::double(text_at(&texts[0], row)?.trim())).or_blame(
                &texts[0],
                "can't be converted to a double",
                problems,
            )
        })
    }),
    function(
        "to_decimal(value, places)",
        "A number or its text as a decimal, rounded half away from zero.",
        "to_decimal(.Balance / 3, 2)",
        to_decimal,
    ),
];

/// Turns an argument of any scalar type into text.
pub fn as_text(call: &mut Call, index: usize) -> Checked<()> {
    match call.settled(index, &Type::Text) {
        Type::Text => {}
        Type::Page(_) | Type::List(_) => return Err(call.wrong(index, "a single value")),
        _ => call.replace(index, |value, quote| Expr::call(Type::Text, quote, vec![value], |all, _| written(&all[0]))),
    }
    Ok(())
}

fn written(column: &ArrayRef) -> ArrayRef {
    let (write, mut bytes) = (scalar_write::writer(column), Vec::new());
    let mut texts = StringViewBuilder::with_capacity(column.len());
    for row in 0..column.len() {
        bytes.clear();
        texts.append_option(column.is_valid(row).then(|| {
            write(&mut bytes, row);
            String::from_utf8_lossy(&bytes)
        }));
    }
    Arc::new(texts.finish())
}

fn from_text_or_number(
    mut call: Call,
    ty: Type,
    read: impl Fn(&[ArrayRef], &mut Problems) -> ArrayRef + Send + Sync + 'static,
) -> Checked<Expr> {
    if *call.ty(0) == Type::Text {
        return call.kernel(ty, read);
    }
    call.expect(0, &ty).map_err(|_| call.wrong(0, "a number or text"))?;
    call.into_first()
}

fn to_integer(mut call: Call) -> Checked<Expr> {
    match *call.ty(0) {
        Type::Decimal(places) => call.kernel(Type::Integer, move |values, problems| {
            let cut = |value| quotient_and_remainder(value, POWERS[usize::from(places)]).0.try_into().ok();
            map::<Decimal128Type, Int64Type>(&values[0], cut).or_fail(OVERFLOW, problems)
        }),
        Type::Double => call.kernel(Type::Integer, |values, problems| {
            map::<Float64Type, Int64Type>(&values[0], cut_double).or_fail(OVERFLOW, problems)
        }),
        Type::Boolean => call.kernel(Type::Integer, |values, _| {
            Arc::new(values[0].as_boolean().iter().map(|value| value.map(i64::from)).collect::<Int64Array>())
        }),
        _ => {
            call.settled(0, &Type::Integer);
            from_text_or_number(call, Type::Integer, |texts, problems| {
                let read = |text: &str| match cut_text(text, 0) {
                    Some((whole, _)) => whole.try_into().ok(),
                    None => cut_double(scalar_read::double(text)?),
                };
                map_rows::<Int64Type>(texts, |row| read(text_at(&texts[0], row)?.trim())).or_blame(
                    &texts[0],
                    "can't be converted to an integer",
                    problems,
                )
            })
        }
    }
}

fn cut_double(value: f64) -> Option<i64> {
    (i64::MIN as f64..i64::MAX as f64).contains(&value).then_some(value as i64)
}

/// A number's text cut after so many places, and whether what was cut off is a half or more.
fn cut_text(text: &str, places: u8) -> Option<(i128, bool)> {
    scalar_read::decimal(text, places).map(|exact| (exact, false)).or_else(|| {
        let (kept, rest) = text.split_at_checked(text.find('.')? + 1 + usize::from(places))?;
        let is_digits = rest.bytes().all(|digit| digit.is_ascii_digit()) && !kept.contains(['e', 'E']);
        Some((scalar_read::decimal(kept, places).filter(|_| is_digits)?, rest >= "5"))
    })
}

fn to_decimal(mut call: Call) -> Checked<Expr> {
    call.expect(1, &Type::Integer)?;
    let written = call.arguments[1].as_constant().and_then(|places| u8::try_from(integer_at(places, 0)?).ok());
    let Some(places) = written.filter(|places| *places <= DECIMAL_DIGITS) else {
        return Err(call.invalid(1, format!("Write the places as a number from 0 to {DECIMAL_DIGITS}.")));
    };
    from_text_or_number(call, Type::Decimal(places), move |values, problems| {
        let read = |text: &str| match cut_text(text, places) {
            Some((cut, true)) => within_digits(if text.starts_with('-') { cut - 1 } else { cut + 1 }),
            Some((cut, false)) => Some(cut),
            None => double_to_decimal(scalar_read::double(text)?, places.into()),
        };
        map_rows::<Decimal128Type>(values, |row| read(text_at(&values[0], row)?.trim()))
            .typed(data_type(&Type::Decimal(places)))
            .or_blame(&values[0], "can't be converted to a decimal", problems)
    })
}
