//! How one file spells its numbers, dates and nulls.

use std::borrow::Cow;

use chrono::{NaiveDate, NaiveTime};
use chrono_tz::Tz;
use flowloom_model::data_set::{DecimalMark, FileSettings};
use flowloom_model::{Error, Result, Type};

use crate::date_pattern::DatePattern;
use crate::json_read::excerpt;
use crate::scalar_read;

/// The default reads plain numbers and ISO 8601, in UTC.
#[derive(Debug, Clone, Default)]
pub struct Spelling {
    /// Digits may be grouped only when this is set, because 1,234 means two things.
    pub mark: Option<DecimalMark>,
    pub currency: Option<String>,
    pub dates: Option<DatePattern>,
    pub zone: Tz,
    pub nulls: Vec<String>,
    /// It comes from a file's settings, so a message may point to them.
    pub has_settings: bool,
}

impl Spelling {
    pub fn of(settings: &FileSettings) -> Result<Self> {
        let zone = |name: &str| {
            name.parse().map_err(|_| Error::new(format!("time_zone: {name} is not a zone such as Europe/Berlin")))
        };
        Ok(Self {
            mark: settings.decimal,
            currency: settings.currency.clone(),
            dates: settings.date_format.as_deref().map(DatePattern::new).transpose()?,
            zone: settings.time_zone.as_deref().map(zone).transpose()?.unwrap_or(Tz::UTC),
            nulls: settings.null_values.iter().flatten().map(|text| text.trim().to_owned()).collect(),
            has_settings: true,
        })
    }

    /// For values that a file holds as numbers or dates, not as text.
    pub fn native(&self) -> Self {
        Self { zone: self.zone, nulls: self.nulls.clone(), has_settings: self.has_settings, ..Self::default() }
    }

    pub fn is_null(&self, text: &str) -> bool {
        self.nulls.iter().any(|null| null == if null.is_empty() { text } else { text.trim() })
    }

    /// The number with a point and without grouping. It may still be no number.
    pub fn number<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        plain_number(text.trim(), self.mark, self.currency.as_deref())
    }

    /// A time of day fits a date only when it is midnight.
    pub fn date(&self, text: &str) -> Option<i32> {
        let text = text.trim();
        let moment = self.dates.as_ref().and_then(|pattern| pattern.read(text));
        match moment {
            Some((local, _)) => (local.time() == NaiveTime::MIN).then(|| local.date().to_epoch_days()),
            None if !self.reads_iso() => None,
            None => {
                let day = scalar_read::date(text.get(..10)?)?;
                let is_midnight = |time: &str| time.parse() == Ok(NaiveTime::MIN);
                (text.len() == 10 || text[10..].strip_prefix(['T', ' ']).is_some_and(is_midnight)).then_some(day)
            }
        }
    }

    pub fn datetime(&self, text: &str) -> Option<i64> {
        let text = text.trim();
        match self.dates.as_ref().and_then(|pattern| pattern.read(text)) {
            Some((local, None)) => scalar_read::local_instant(local, self.zone),
            Some((local, Some(offset))) => scalar_read::local_instant(local.checked_sub_offset(offset)?, Tz::UTC),
            None => scalar_read::datetime(text, self.zone).filter(|_| self.reads_iso()),
        }
    }

    /// The date by the pattern, if there is one and the text reads back the same.
    pub fn date_text(&self, days: i32) -> Option<String> {
        let midnight = NaiveDate::from_epoch_days(days)?.and_time(NaiveTime::MIN).and_utc().fixed_offset();
        self.dates.as_ref()?.write(midnight, false).filter(|text| self.date(text) == Some(days))
    }

    /// The instant by the pattern or in the zone, if either is set and the text reads back the same.
    pub fn datetime_text(&self, micros: i64) -> Option<String> {
        if self.dates.is_none() && self.zone == Tz::UTC {
            return None;
        }
        let local = chrono::DateTime::from_timestamp_micros(micros)?.with_timezone(&self.zone).fixed_offset();
        let text = match &self.dates {
            Some(pattern) => pattern.write(local, true)?,
            None => local.to_rfc3339(),
        };
        (self.datetime(&text) == Some(micros)).then_some(text)
    }

    fn reads_iso(&self) -> bool {
        self.dates.as_ref().is_none_or(DatePattern::leaves_iso_clear)
    }

    /// Says that `text` does not fit, and which setting might help.
    pub fn misfit(&self, text: &str, ty: &Type) -> String {
        let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
        let fits_with = |mark| plain_number(text.trim(), Some(mark), None).and_then(|text| scalar_read::double(&text));
        let is_number = self.number(text).is_some_and(|text| scalar_read::double(&text).is_some());
        let advice = match ty {
            Type::Text | Type::Page(_) | Type::List(_) => "",
            Type::Date if !self.has_settings => "; a date is written as 2026-03-01",
            Type::DateTime if !self.has_settings => "; a datetime is written as 2026-03-01T09:30:00Z",
            _ if !self.has_settings => "",
            _ if !has_digit || text.starts_with('#') => "; if it means no value, add it to null_values",
            Type::DateTime if Self { zone: Tz::UTC, ..self.clone() }.datetime(text).is_some() => {
                "; clocks in this time_zone skipped that time"
            }
            Type::Date if self.datetime(text).is_some() => "; it has a time, so make the property a datetime",
            Type::Date | Type::DateTime => "; check that it exists and that date_format matches it",
            Type::Boolean => "",
            _ if is_number
                && (self.mark.is_some() || !text.contains('.') || fits_with(DecimalMark::Comma).is_none()) =>
            {
                ""
            }
            _ => match [DecimalMark::Point, DecimalMark::Comma].map(|mark| fits_with(mark).is_some()) {
                [true, true] => "; set decimal to the file's decimal mark, \".\" or \",\"",
                [true, false] => "; set decimal to \".\" to read numbers like this",
                [false, true] => "; set decimal to \",\" to read numbers like this",
                _ if text.contains(CURRENCY_SIGNS) => "; set currency to the sign beside the amounts",
                _ => "",
            },
        };
        format!("\"{}\" does not fit {ty}{advice}", excerpt(text))
    }
}

pub const CURRENCY_SIGNS: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];

/// See [`Spelling::number`]. With a mark, `(12)` and `12-` are negative.
pub fn plain_number<'a>(text: &'a str, mark: Option<DecimalMark>, currency: Option<&str>) -> Option<Cow<'a, str>> {
    if mark.is_none() && currency.is_none() && text.is_ascii() {
        return Some(text.into());
    }
    let is_full_width = |next: char| ('＋'..='９').contains(&next);
    if text.contains(is_full_width) {
        let narrow = |next: char| if is_full_width(next) { char::from((next as u32 - 0xfee0) as u8) } else { next };
        return Some(plain_number(&text.chars().map(narrow).collect::<String>(), mark, currency)?.into_owned().into());
    }
    let bare = |text: &'a str| {
        currency.and_then(|sign| text.strip_prefix(sign).or(text.strip_suffix(sign))).map_or(text, str::trim)
    };
    let text = bare(text);
    let accounting = || text.strip_suffix('-').or(text.strip_prefix('(').and_then(|text| text.strip_suffix(')')));
    let negative = text.strip_prefix(['-', '−']).or_else(|| mark.and(accounting()));
    let unsigned = bare(negative.or(text.strip_prefix('+')).unwrap_or(text));
    let (point, grouping) = if mark == Some(DecimalMark::Comma) { (',', '.') } else { ('.', ',') };
    let (whole, fraction) = unsigned.split_once(point).map_or((unsigned, None), |(whole, rest)| (whole, Some(rest)));
    let mut plain = String::with_capacity(text.len() + 1);
    plain.extend(negative.map(|_| '-'));
    match whole.chars().find(|next| [grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’'].contains(next)) {
        Some(gap) if mark.is_some() && is_grouped(whole, gap) => plain.extend(whole.split(gap)),
        None if !whole.starts_with(['-', '+']) => plain.push_str(whole),
        _ => return None,
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Some(plain.into())
}

/// In threes or, as in India, in twos before the last three.
fn is_grouped(whole: &str, gap: char) -> bool {
    let groups: Vec<_> = whole.split(gap).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let all_of = |size| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    let all_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    all_digits && !first.starts_with('0') && last.len() == 3 && (all_of(3) || gap == ',' && all_of(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cents(text: &str, mark: Option<DecimalMark>) -> Option<i128> {
        scalar_read::decimal(&plain_number(text, mark, Some("€"))?, 2)
    }

    #[test]
    fn grouping_is_read_only_where_it_is_regular() {
        let comma = |text| cents(text, Some(DecimalMark::Comma));
        assert_eq!(["2.450,10", "2\u{a0}450,1 €", "€2450,100"].map(comma), [Some(245_010); 3]);
        assert_eq!(["−0,20", "(0,20)", "0,20-", "-€0,20", "－０，２"].map(comma), [Some(-20); 5]);
        assert_eq!(["1.5", "0.123", "12.34.567", "1,234.5", "--1", "1,2,3", "$1"].map(comma), [None; 7]);
        assert_eq!(cents("1,23,456.5", Some(DecimalMark::Point)), Some(12_345_650));
        assert_eq!(cents("1,234", None), None);
    }

    #[test]
    fn one_pattern_serves_dates_and_times() {
        let spelling = |pattern| Spelling { dates: DatePattern::new(pattern).ok(), ..Spelling::default() };
        for spelling in ["%d/%m/%Y", "%d/%m/%Y %H:%M"].map(spelling) {
            assert_eq!(["02/01/1970", "2/1/1970 00:00", "1970-01-02"].map(|text| spelling.date(text)), [Some(1); 3]);
            assert_eq!(["02/01/70", "02/01/1970 10:00", "30/02/1970"].map(|text| spelling.date(text)), [None; 3]);
            assert_eq!(spelling.datetime("01/01/1970 13:00"), Some(13 * 3_600_000_000));
        }
        assert_eq!(spelling("%m/%d/%Y").datetime("1/1/1970 1:00:00 PM"), Some(13 * 3_600_000_000));
        assert_eq!(spelling("%Y%m%d").date("1970011"), None);
        assert_eq!(spelling("%Y-%d-%m").date("1970-01-13"), None);
    }
}
