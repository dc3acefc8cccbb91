//! Functions on dates and instants. They work in UTC unless a time zone is the last argument.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Date32Type, Float64Type, Int64Type, TimestampMicrosecondType as Instants};
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
use flowloom_model::{Type, did_you_mean};
use flowloom_records::arrays::{UTC, data_type};
use flowloom_records::scalar_read::{self, DATE_RANGE, MICROS_PER_DAY};

use super::{Call, Function, function};
use crate::Expr;
use crate::kernels::compare::instants;
use crate::kernels::numbers::double_to_decimal;
use crate::kernels::{Mapped, at, map, map_pairs, map_rows, rows_of, text_at, values};
use crate::problems::Problems;
use crate::slip::{Checked, converted};

const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const OUT_OF_RANGE: &str = "overflow past the years 0 to 9999";
const UNITS: [&str; 7] = ["year", "month", "week", "day", "hour", "minute", "second"];

pub const ALL: &[Function] = &[
    function("date(text, zone?)", "The date that is written as year-month-day.", r#"date("2026-03-01")"#, |call| {
        written(call, to_date, "a date, such as \"2026-03-01\"")
    }),
    function(
        "datetime(text, zone?)",
        "The instant that ISO 8601 text names, or the start of a date. Without an offset, it is in the zone.",
        r#"datetime("2026-03-01T09:30:00Z")"#,
        |call| written(call, to_datetime, "a date and time, such as \"2026-03-01T09:30:00Z\""),
    ),
    function("to_date(value, zone?)", "The date of an instant, or of ISO 8601 text.", "to_date(.Seen)", to_date),
    function("now()", "The instant on the run's clock.", "now()", |_| Ok(now())),
    function("today(zone?)", "The date on the run's clock.", r#"today("Europe/Berlin")"#, |mut call| {
        call.arguments.insert(0, now());
        call.spans.insert(0, call.span.clone());
        to_date(call)
    }),
    function("year(time, zone?)", "The year of a date or an instant.", "year(.Born)", |call| {
        part(call, |local| Some(calendar(local)?.year().into()))
    }),
    function("month(time, zone?)", "The month, from 1 to 12.", "month(.Born)", |call| {
        part(call, |local| Some(calendar(local)?.month().into()))
    }),
    function("day(time, zone?)", "The day of the month.", "day(.Born)", |call| {
        part(call, |local| Some(calendar(local)?.day().into()))
    }),
    function("weekday(time, zone?)", "The day of the week. Monday is 1 and Sunday is 7.", "weekday(.Born)", |call| {
        part(call, |local| Some(days_since_monday(local) + 1))
    }),
    function("hour(time, zone?)", "The hour, from 0 to 23.", r#"hour(.Seen, "Europe/Berlin")"#, |call| {
        part(call, |local| Some(local.rem_euclid(MICROS_PER_DAY) / HOUR))
    }),
    function("minute(time, zone?)", "The minute, from 0 to 59.", "minute(.Seen)", |call| {
        part(call, |local| Some(local.rem_euclid(HOUR) / MINUTE))
    }),
    function(
        "truncate(time, unit, zone?)",
        "The start of the year, month, week, day, hour, minute or second. Weeks start on Monday.",
        r#"truncate(.Seen, "hour")"#,
        truncate,
    ),
    function(
        "days_between(from, to)",
        "The number of calendar days from one date to another. An instant counts as its date in UTC.",
        "days_between(.Born, today())",
        |call| {
            between::<Int64Type>(call, Type::Integer, |from, to| {
                Some(i64::from(day_of(to)?) - i64::from(day_of(from)?))
            })
        },
    ),
    function(
        "seconds_between(from, to)",
        "The seconds from one instant to another, as a double.",
        "seconds_between(.Seen, now())",
        |call| between::<Float64Type>(call, Type::Double, |from, to| Some(to.checked_sub(from)? as f64 / 1e6)),
    ),
    function(
        "add_days(time, days)",
        "A date or an instant, so many days of 24 hours later.",
        "add_days(.Born, 7)",
        add_days,
    ),
    function("add_seconds(time, seconds)", "The instant so many seconds later.", "add_seconds(.Seen, 90)", add_seconds),
];

fn now() -> Expr {
    Expr::read(Type::DateTime, |frame| {
        Arc::new(TimestampMicrosecondArray::from(vec![frame.clock.now]).with_timezone(UTC))
    })
}

fn day_of(micros: i64) -> Option<i32> {
    Some(micros.div_euclid(MICROS_PER_DAY) as i32).filter(|day| DATE_RANGE.contains(day))
}

fn in_range(micros: i64) -> Option<i64> {
    day_of(micros).map(|_| micros)
}

fn calendar(local: i64) -> Option<NaiveDate> {
    NaiveDate::from_epoch_days(day_of(local)?)
}

/// 1970 began on a Thursday.
fn days_since_monday(local: i64) -> i64 {
    (local.div_euclid(MICROS_PER_DAY) + 3).rem_euclid(7)
}

/// What clocks in the zone show, as microseconds since they showed 1970.
fn local_time(micros: i64, zone: Tz) -> Option<i64> {
    if zone == Tz::UTC {
        return Some(micros);
    }
    let offset = zone.offset_from_utc_datetime(&DateTime::from_timestamp_micros(micros)?.naive_utc());
    Some(micros + i64::from(offset.fix().local_minus_utc()) * SECOND)
}

/// The day's first instant, which is after midnight when the clocks skip that.
fn start_of(day: NaiveDate, zone: Tz) -> Option<i64> {
    let midnight = day.and_time(chrono::NaiveTime::MIN);
    (0..=24 * 60).find_map(|minutes| scalar_read::local_instant(midnight + TimeDelta::minutes(minutes), zone))
}

/// Where a call's time zone comes from.
#[derive(Clone, Copy)]
enum Zone {
    Fixed(Tz),
    /// The last argument, which is only known at run time.
    Varying,
}

impl Zone {
    fn of(call: &mut Call, index: usize) -> Checked<Self> {
        if call.arguments.len() <= index {
            return Ok(Zone::Fixed(Tz::UTC));
        }
        call.expect(index, &Type::Text)?;
        let Some(name) = call.constant_text(index) else { return Ok(Zone::Varying) };
        name.parse().map(Zone::Fixed).map_err(|_| {
            let city = |zone: &&str| zone.rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(name));
            let names = TZ_VARIANTS.iter().map(|zone| zone.name());
            let meant = names.clone().find(city).or_else(|| did_you_mean(name, names));
            call.invalid(index, format!("{} is not a time zone, such as \"Europe/Berlin\".", call.quote_of(index)))
                .suggesting(meant.map(serde_json::Value::from))
        })
    }

    /// Calls `each` with the row and its zone.
    fn map_rows<T: ArrowPrimitiveType>(
        self,
        arguments: &[ArrayRef],
        problems: &mut Problems,
        each: impl Fn(usize, Tz) -> Option<T::Native>,
    ) -> Mapped<T> {
        let names = &arguments[arguments.len() - 1];
        let mut unknown = Vec::new();
        let mapped = map_rows(arguments, |row| match self {
            Zone::Fixed(zone) => each(row, zone),
            Zone::Varying => each(row, text_at(names, row)?.parse().map_err(|_| unknown.push(row)).ok()?),
        });
        let is_unknown = |row| unknown.binary_search(&row).is_ok();
        let rows = (!unknown.is_empty()).then(|| (0..rows_of(arguments)).map(is_unknown).collect());
        problems.add_about(rows, Some(names), "is not a time zone");
        mapped
    }

    /// Calls `each` with the instants of the first argument. A date is the same in every zone.
    fn map_times<T: ArrowPrimitiveType>(
        self,
        arguments: &[ArrayRef],
        problems: &mut Problems,
        each: impl Fn(i64, Tz) -> Option<T::Native>,
    ) -> Mapped<T> {
        let is_date = *arguments[0].data_type() == DataType::Date32;
        let times = instants(&arguments[0]);
        let each = |micros, zone| each(micros, if is_date { Tz::UTC } else { zone });
        match self {
            Zone::Fixed(zone) => map::<Instants, T>(&times, |micros| each(micros, zone)),
            Zone::Varying => {
                self.map_rows(arguments, problems, |row, zone| each(values::<Instants>(&times)[at(&times, row)], zone))
            }
        }
    }
}

/// The type of an argument that must be a date or a datetime.
fn time(call: &mut Call, index: usize) -> Checked<Type> {
    match call.settled(index, &Type::DateTime) {
        ty @ (Type::Date | Type::DateTime) => Ok(ty),
        other => Err(call.wrong(index, "a date or a datetime").suggesting(converted(
            call.text_of(index),
            &other,
            &Type::DateTime,
        ))),
    }
}

/// Reads constant text while checking, so that a mistyped date is marked and does not fail every record.
fn written(call: Call, read: fn(Call) -> Checked<Expr>, wanted: &str) -> Checked<Expr> {
    let is_constant = call.arguments.iter().all(|argument| argument.as_constant().is_some());
    let slip = call.invalid(0, format!("{} is not {wanted}.", call.quote_of(0)));
    Some(read(call)?).filter(|value| !is_constant || value.as_constant().is_some()).ok_or(slip)
}

fn to_date(mut call: Call) -> Checked<Expr> {
    let zone = Zone::of(&mut call, 1)?;
    let date_of = |micros, zone| day_of(local_time(micros, zone)?);
    if *call.ty(0) != Type::Text {
        time(&mut call, 0)?;
        return call.kernel(Type::Date, move |times, problems| {
            zone.map_times::<Date32Type>(times, problems, date_of).or_fail(OUT_OF_RANGE, problems)
        });
    }
    call.kernel(Type::Date, move |texts, problems| {
        let read = |row, zone| {
            let text = text_at(&texts[0], row)?.trim();
            scalar_read::date(text).or_else(|| date_of(scalar_read::datetime(text, zone)?, zone))
        };
        zone.map_rows::<Date32Type>(texts, problems, read).or_blame(&texts[0], "can't be converted to a date", problems)
    })
}

fn to_datetime(mut call: Call) -> Checked<Expr> {
    let zone = Zone::of(&mut call, 1)?;
    let ty = if *call.ty(0) == Type::Text { Type::Text } else { time(&mut call, 0)? };
    call.kernel(Type::DateTime, move |arguments, problems| {
        let source = &arguments[0];
        let read = |row, zone| match ty {
            Type::Text => scalar_read::datetime(text_at(source, row)?.trim(), zone),
            Type::Date => start_of(NaiveDate::from_epoch_days(values::<Date32Type>(source)[at(source, row)])?, zone),
            _ => Some(values::<Instants>(source)[at(source, row)]),
        };
        zone.map_rows::<Instants>(arguments, problems, |row, zone| in_range(read(row, zone)?))
            .typed(data_type(&Type::DateTime))
            .or_blame(source, "can't be converted to a datetime", problems)
    })
}

fn part(mut call: Call, of_local: fn(i64) -> Option<i64>) -> Checked<Expr> {
    time(&mut call, 0)?;
    let zone = Zone::of(&mut call, 1)?;
    call.kernel(Type::Integer, move |times, problems| {
        zone.map_times::<Int64Type>(times, problems, |micros, zone| of_local(local_time(micros, zone)?))
            .or_fail(OUT_OF_RANGE, problems)
    })
}

type Truncation = fn(i64, Tz) -> Option<i64>;

fn truncation(unit: &str) -> Option<Truncation> {
    fn to_day(micros: i64, zone: Tz, first: fn(NaiveDate, i64) -> Option<NaiveDate>) -> Option<i64> {
        let local = local_time(micros, zone)?;
        in_range(start_of(first(calendar(local)?, local)?, zone)?)
    }
    /// Stays at the instant's own offset, so that an hour that the clocks repeat is two hours.
    fn to_length<const LENGTH: i64>(micros: i64, zone: Tz) -> Option<i64> {
        micros.checked_sub(local_time(micros, zone)?.rem_euclid(LENGTH))
    }
    Some(match unit {
        "year" => |micros, zone| to_day(micros, zone, |day, _| day.with_ordinal(1)),
        "month" => |micros, zone| to_day(micros, zone, |day, _| day.with_day(1)),
        "week" => {
            |micros, zone| to_day(micros, zone, |day, local| Some(day - TimeDelta::days(days_since_monday(local))))
        }
        "day" => |micros, zone| to_day(micros, zone, |day, _| Some(day)),
        "hour" => to_length::<HOUR>,
        "minute" => to_length::<MINUTE>,
        "second" => to_length::<SECOND>,
        _ => return None,
    })
}

fn truncate(mut call: Call) -> Checked<Expr> {
    let ty = time(&mut call, 0)?;
    let unit = call.constant_text(1).unwrap_or_default();
    let Some(start) = truncation(unit) else {
        let slip = call.invalid(1, format!("Write the unit as one of \"{}\".", UNITS.join("\", \"")));
        return Err(slip.suggesting(did_you_mean(unit, UNITS).map(serde_json::Value::from)));
    };
    let zone = Zone::of(&mut call, 2)?;
    call.kernel(ty.clone(), move |times, problems| match ty {
        Type::Date => zone
            .map_times::<Date32Type>(times, problems, |micros, zone| day_of(start(micros, zone)?))
            .or_fail(OUT_OF_RANGE, problems),
        _ => zone.map_times::<Instants>(times, problems, start).typed(data_type(&ty)).or_fail(OUT_OF_RANGE, problems),
    })
}

fn between<T: ArrowPrimitiveType>(
    mut call: Call,
    ty: Type,
    distance: fn(i64, i64) -> Option<T::Native>,
) -> Checked<Expr> {
    time(&mut call, 0)?;
    time(&mut call, 1)?;
    call.kernel(ty, move |times, problems| {
        map_pairs::<Instants, Instants, T>(&instants(&times[0]), &instants(&times[1]), distance)
            .or_fail(OUT_OF_RANGE, problems)
    })
}

fn add_days(mut call: Call) -> Checked<Expr> {
    let ty = time(&mut call, 0)?;
    call.expect(1, &Type::Integer)?;
    if ty == Type::DateTime {
        return later::<Int64Type>(call, |days| days.checked_mul(MICROS_PER_DAY));
    }
    call.kernel(ty, |arguments, problems| {
        let add = |day: i32, days: i64| day.checked_add(days.try_into().ok()?).filter(|day| DATE_RANGE.contains(day));
        map_pairs::<Date32Type, Int64Type, Date32Type>(&arguments[0], &arguments[1], add)
            .or_fail(OUT_OF_RANGE, problems)
    })
}

fn add_seconds(mut call: Call) -> Checked<Expr> {
    time(&mut call, 0)?;
    if call.number(1)? == Type::Integer {
        return later::<Int64Type>(call, |seconds| seconds.checked_mul(SECOND));
    }
    call.expect(1, &Type::Double)?;
    later::<Float64Type>(call, |seconds| double_to_decimal(seconds, 6)?.try_into().ok())
}

fn later<T: ArrowPrimitiveType>(call: Call, micros: fn(T::Native) -> Option<i64>) -> Checked<Expr> {
    call.kernel(Type::DateTime, move |arguments, problems| {
        let add = |time: i64, amount| in_range(time.checked_add(micros(amount)?)?);
        map_pairs::<Instants, T, Instants>(&instants(&arguments[0]), &arguments[1], add)
            .typed(data_type(&Type::DateTime))
            .or_fail(OUT_OF_RANGE, problems)
    })
}
