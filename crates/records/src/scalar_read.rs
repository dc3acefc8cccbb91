//! Scalars from text. A value that does not fit exactly gives `None`: nothing is cut or rounded.

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeZone, Utc};
use chrono_tz::Tz;

use crate::arrays::DECIMAL_MAX;

/// The dates that ISO 8601 can spell with four digits, as days since 1970.
pub const DATE_RANGE: std::ops::RangeInclusive<i32> = -719_528..=2_932_896;
pub const MICROS_PER_DAY: i64 = 86_400_000_000;

pub fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| decimal(text, 0)?.try_into().ok())
}

/// The unscaled value. Trailing zeros and an exponent fit when they lose no digit.
pub fn decimal(text: &str, places: u8) -> Option<i128> {
    small_decimal(text.as_bytes(), places).or_else(|| any_decimal(text, places))
}

/// The usual case, in 64 bits and one pass.
fn small_decimal(text: &[u8], places: u8) -> Option<i128> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > 18 || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut value, mut written_places) = (0u64, None);
    for (index, byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value * 10 + u64::from(byte - b'0'),
            b'.' if written_places.is_none() => written_places = Some((unsigned.len() - index - 1) as u8),
            _ => return None,
        }
    }
    let scale = 10u64.checked_pow(places.checked_sub(written_places.unwrap_or(0))?.into())?;
    let value = i128::from(value) * i128::from(scale);
    Some(if unsigned.len() < text.len() { -value } else { value })
}

fn any_decimal(text: &str, places: u8) -> Option<i128> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let significant = whole.len() + fraction.len() - digits().rev().take_while(|digit| *digit == b'0').count();
    let push = |value: i128, digit: u8| value.checked_mul(10)?.checked_add((digit - b'0').into());
    let value = digits().take(significant).try_fold(0, push)?;
    if value == 0 {
        return Some(0);
    }
    let shift = i64::from(places) + i64::from(exponent) + whole.len() as i64 - significant as i64;
    let value = value.checked_mul(10i128.checked_pow(shift.try_into().ok()?)?).filter(|value| *value <= DECIMAL_MAX)?;
    Some(if mantissa.starts_with('-') { -value } else { value })
}

pub fn double(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

pub fn boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    is_one_of(["true", "yes", "y", "t", "1"])
        .then_some(true)
        .or(is_one_of(["false", "no", "n", "f", "0"]).then_some(false))
}

/// `2026-03-01`, as days since 1970.
pub fn date(text: &str) -> Option<i32> {
    let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = *text.as_bytes() else { return None };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |value, digit| digit.is_ascii_digit().then(|| value * 10 + u32::from(digit - b'0')))
    };
    let date = NaiveDate::from_ymd_opt(number(&[y0, y1, y2, y3])? as i32, number(&[m0, m1])?, number(&[d0, d1])?)?;
    Some(date.to_epoch_days())
}

/// ISO 8601, as microseconds since 1970. A time without an offset is in `zone`, and a date alone is midnight there.
pub fn datetime(text: &str, zone: Tz) -> Option<i64> {
    let day = NaiveDate::from_epoch_days(date(text.get(..10)?)?)?;
    let rest = &text[10..];
    if rest.is_empty() {
        return local_instant(day.into(), zone);
    }
    let rest = rest.strip_prefix(['T', 't', ' '])?;
    let (time, offset) = rest.split_at(rest.find(['Z', 'z', '+', '-', 'U']).unwrap_or(rest.len()));
    let local = day.and_time(time.trim_end().parse().ok()?);
    match offset {
        "" => local_instant(local, zone),
        "Z" | "z" | "UTC" => whole_micros(local.and_utc()),
        _ => {
            let padded = if offset.len() == 3 { format!("{offset}:00") } else { offset.to_owned() };
            let offset: chrono::FixedOffset = padded.parse().ok().filter(|_| padded.len() <= 6)?;
            whole_micros(offset.from_local_datetime(&local).single()?.to_utc())
        }
    }
}

/// The instant at which clocks in `zone` show `local`: the first, when they show it twice.
pub fn local_instant(local: NaiveDateTime, zone: Tz) -> Option<i64> {
    whole_micros(if zone == Tz::UTC { local.and_utc() } else { zone.from_local_datetime(&local).earliest()?.to_utc() })
}

fn whole_micros(instant: DateTime<Utc>) -> Option<i64> {
    instant.timestamp_subsec_nanos().is_multiple_of(1000).then(|| instant.timestamp_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_fit_exactly_or_not_at_all() {
        let cents =
            ["1.5", "-.50", "1.2300", "12e-2", "100", "0e999", "1.234", "", "-", "1,5", "1e37"].map(|t| decimal(t, 2));
        assert_eq!(cents[..6], [150, -50, 123, 12, 10_000, 0].map(Some));
        assert_eq!(cents[6..], [None; 5]);
        assert_eq!(["7.0", "7.5", "9223372036854775808"].map(integer), [Some(7), None, None]);
        assert_eq!(["inf", "NaN", "1e999"].map(double), [None; 3]);
    }

    #[test]
    fn instants_keep_their_offset_or_take_the_zone() {
        let berlin = |text| datetime(text, Tz::Europe__Berlin);
        let noon = Some(43_200_000_000);
        let spellings =
            ["1970-01-01T12:00:00Z", "1970-01-01 13:00", "1970-01-01T14:00:00+02", "1970-01-01T11:00:00-0100"];
        assert_eq!(spellings.map(berlin), [noon; 4]);
        assert_eq!(["2026-03-29 02:30:00", "2026-02-30", "2026-01-01T00:00:00.0000001Z"].map(berlin), [None; 3]);
        assert_eq!([date("0000-01-01"), date("9999-12-31")], [Some(*DATE_RANGE.start()), Some(*DATE_RANGE.end())]);
    }
}
