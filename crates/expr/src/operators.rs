//! The typing of operators.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use flowloom_model::Type;
use flowloom_model::types::DECIMAL_DIGITS;
use flowloom_records::arrays;

use crate::functions::Call;
use crate::kernels::compare::compare;
use crate::kernels::lists::{LOOKUP_FROM, Lookup};
use crate::kernels::{booleans, both, either, lists, numbers, truth};
use crate::slip::{Checked, Slip, converted, described};
use crate::syntax::{Arithmetic, Comparison, Operator};
use crate::transform::check_size;
use crate::{Expr, common_type};

pub fn binary(operator: Operator, mut call: Call) -> Checked<Expr> {
    match operator {
        Operator::And | Operator::Or => {
            call.expect_all(&Type::Boolean)?;
            call.kernel(Type::Boolean, move |sides, problems| {
                let (left, right) = (truth(&sides[0]), truth(&sides[1]));
                problems.only_where(1, || if operator == Operator::And { left.clone() } else { !&left });
                booleans(if operator == Operator::And { both(&left, &right) } else { either(&left, &right) })
            })
        }
        Operator::Compare(comparison) => {
            comparable(&call, comparison, 1, call.ty(1))?;
            call.kernel(Type::Boolean, move |sides, _| booleans(compare(comparison, &sides[0], &sides[1])))
        }
        Operator::In => match call.ty(1) {
            Type::List(item) => {
                comparable(&call, Comparison::Equal, 1, item)?;
                call.kernel(Type::Boolean, |sides, _| booleans(lists::contains(&sides[1], &sides[0])))
            }
            _ => Err(call.wrong(1, "a list, such as [1, 2] or .Tags")),
        },
        Operator::Arithmetic(operator) => arithmetic(operator, call),
    }
}

pub fn not(mut call: Call) -> Checked<Expr> {
    call.expect(0, &Type::Boolean)?;
    call.kernel(Type::Boolean, |values, _| booleans(!&truth(&values[0])))
}

pub fn negate(mut call: Call) -> Checked<Expr> {
    let ty = call.number(0)?;
    call.kernel(ty, |values, problems| numbers::map_number(&values[0], i128::checked_neg, |x| -x, problems))
}

pub fn list(mut call: Call) -> Checked<Expr> {
    if call.arguments.is_empty() {
        return Ok(Expr::unset(Type::list_of(Type::Null)));
    }
    let item = call.widen(0)?;
    check_size(&item, 1, &call.span)?;
    call.kernel(Type::list_of(item), |items, _| lists::from_columns(items))
}

/// `x in [a, b]`, with `x` as the first argument. Each item compares as it would with `==`.
pub fn one_of(mut call: Call) -> Checked<Expr> {
    for index in 1..call.arguments.len() {
        comparable(&call, Comparison::Equal, index, call.ty(index))?;
    }
    let alike = call.arguments[1..].iter().map(|item| constant_as(item, call.ty(0), &call.quote));
    if call.arguments.len() > LOOKUP_FROM
        && let Some(lookup) = alike.collect::<Option<Vec<ArrayRef>>>().map(Lookup::of)
    {
        call.arguments.truncate(1);
        return call.kernel(Type::Boolean, move |values, _| booleans(lookup.has(&values[0])));
    }
    call.kernel(Type::Boolean, |values, _| {
        let matches = values[1..].iter().map(|item| compare(Comparison::Equal, &values[0], item));
        booleans(matches.reduce(|a, b| either(&a, &b)).unwrap_or_else(|| BooleanBuffer::new_unset(1)))
    })
}

/// A constant in a type that holds its very value, as a decimal or a double does for most integers.
fn constant_as(item: &Expr, ty: &Type, quote: &Arc<str>) -> Option<ArrayRef> {
    let written = item.as_constant()?;
    match (&item.ty, ty) {
        (own, _) if own == ty => Some(written.clone()),
        (Type::Integer, Type::Double) | (Type::Integer | Type::Decimal(_), Type::Decimal(_)) => {
            let converted = item.clone().into_type(ty, quote).as_constant()?.clone();
            compare(Comparison::Equal, written, &converted).has_true().then_some(converted)
        }
        _ => None,
    }
}

/// Checks the first argument against `right`, which is the type of the argument at `index` or of its items.
fn comparable(call: &Call, comparison: Comparison, index: usize, right: &Type) -> Checked<()> {
    let left = call.ty(0);
    let is_time = |ty: &Type| matches!(ty, Type::Date | Type::DateTime);
    let hint = match (left, right) {
        (Type::List(_), _) | (_, Type::List(_)) => " For a list, use is_empty(list), count(list) or x in list.",
        (Type::Null, _) | (_, Type::Null) | (_, Type::Unknown) => return Ok(()),
        _ if (left.is_scalar() && common_type(left, right).is_some()) || (is_time(left) && is_time(right)) => {
            return Ok(());
        }
        (Type::Boolean, _) if !matches!(comparison, Comparison::Equal | Comparison::NotEqual) => {
            " For a range, write 1 < x && x < 5."
        }
        _ => "",
    };
    let (a, b) = (call.quote_of(0), call.quote_of(index));
    let is_items = right != call.ty(index);
    let verb = if is_items { "holds" } else { "is" };
    let message =
        format!("{a} is {} and {b} {verb} {}, so they can't be compared.{hint}", described(left), described(right));
    let written = call.text_of(index);
    let meant = match right {
        _ if is_items || call.arguments[index].as_constant().is_none() => None,
        Type::Text if is_time(left) => converted(written, right, left),
        Type::Text if left.is_number() => {
            Some(written.trim_matches('"')).filter(|bare| bare.parse::<f64>().is_ok_and(f64::is_finite)).map(Into::into)
        }
        _ => (*left == Type::Text && right.is_number()).then(|| format!("\"{written}\"")),
    };
    Err(Slip::mismatch(if meant.is_some() { &call.spans[index] } else { &call.span }, message).suggesting(meant))
}

fn arithmetic(operator: Arithmetic, mut call: Call) -> Checked<Expr> {
    for side in 0..2 {
        let hint = match (call.ty(side), operator) {
            (Type::Text, Arithmetic::Add) => "a number. To join text, use concat(a, b)",
            (Type::Date | Type::DateTime, _) => "a number. For dates, use add_days, add_seconds or days_between",
            (Type::List(_), _) => "a number. For a list, use sum, avg, min or max",
            _ => continue,
        };
        return Err(call.wrong(side, hint));
    }
    let sides = [call.number(0)?, call.number(1)?];
    let places = sides.each_ref().map(|side| numbers::places(&arrays::data_type(side)));
    let is_exact = !sides.contains(&Type::Double) && sides != [Type::Integer, Type::Integer];
    let ty = if is_exact && matches!(operator, Arithmetic::Multiply | Arithmetic::Divide) {
        call.expect(0, &Type::Decimal(places[0]))?;
        call.expect(1, &Type::Decimal(places[1]))?;
        Type::Decimal(places[0] + places[1])
    } else {
        call.widen(0)?
    };
    let kernel = match ty {
        Type::Decimal(places) if places > DECIMAL_DIGITS && operator == Arithmetic::Multiply => {
            let message = format!(
                "This product would have {places} decimal places, and {DECIMAL_DIGITS} is the most. \
                 Shorten a side with to_decimal(x, places)."
            );
            return Err(Slip::new("too_large", &call.span, message));
        }
        Type::Decimal(_) => numbers::decimals,
        Type::Integer => numbers::integers,
        _ => numbers::doubles,
    };
    let ty = if operator == Arithmetic::Divide { Type::Double } else { ty };
    call.kernel(ty, move |sides, problems| kernel(operator, &sides[0], &sides[1], problems))
}
