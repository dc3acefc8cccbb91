//! Dates and times by a strftime pattern. One pattern serves a file's dates and its datetimes.

use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, NaiveTime};
use flowloom_model::{Result, bail};

#[derive(Debug, Clone)]
pub struct DatePattern {
    items: Vec<Item<'static>>,
    /// How many of the items come before the time of day.
    date_items: usize,
    leaves_iso_clear: bool,
}

impl DatePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let Ok(items) = StrftimeItems::new(pattern).parse_to_owned() else {
            bail!("date_format: {pattern} is not a strftime pattern such as %d.%m.%Y");
        };
        if !pattern.contains('%') {
            bail!("date_format: write {pattern} as a strftime pattern, such as %d.%m.%Y");
        }
        let is_hour = |item: &Item| matches!(item, Item::Numeric(Numeric::Hour | Numeric::Hour12, _));
        let is_field = |item: &Item| matches!(item, Item::Numeric(..) | Item::Fixed(_));
        let date_items = match items.iter().position(is_hour) {
            Some(hour) => items[..hour].iter().rposition(is_field).map_or(items.len(), |last| last + 1),
            None => items.len(),
        };
        Ok(Self { items, date_items, leaves_iso_clear: !pattern.starts_with("%Y-%d") })
    }

    /// Whether ISO 8601 may be read beside this pattern, because no text means another day in each.
    pub fn leaves_iso_clear(&self) -> bool {
        self.leaves_iso_clear
    }

    /// The time may be absent, or follow a pattern that has none.
    pub fn read(&self, text: &str) -> Option<(NaiveDateTime, Option<FixedOffset>)> {
        let mut parsed = Parsed::new();
        let (date_items, time_items) = self.items.split_at(self.date_items);
        let rest = parse_and_remainder(&mut parsed, text, date_items.iter()).ok()?;
        let written_date = &text[..text.len() - rest.len()];
        let mut trailing_time = None;
        if !rest.is_empty() && time_items.is_empty() {
            trailing_time = Some(time_of_day(rest.strip_prefix([' ', 'T', ','])?.trim_start())?);
        } else if !rest.is_empty() {
            chrono::format::parse(&mut parsed, rest, time_items.iter()).ok()?;
        }
        if parsed.timestamp().is_some() {
            return Some((parsed.to_naive_datetime_with_offset(0).ok()?, FixedOffset::east_opt(0)));
        }
        if parsed.day().is_none() && parsed.month().is_some() {
            parsed.set_day(1).ok()?;
        }
        let date = parsed.to_naive_date().ok()?;
        // chrono takes 26 for a four-digit year, and 1997011 for eight digits.
        let short_year = date.year() < 1000 && !text.contains(&format!("{:04}", date.year()));
        let is_packed = written_date.bytes().all(|byte| byte.is_ascii_digit());
        let packed_wrongly = is_packed && date.format_with_items(date_items.iter()).to_string() != written_date;
        if short_year || packed_wrongly {
            return None;
        }
        let (time, offset) = match trailing_time {
            Some(trailing) => trailing,
            None if parsed.hour_mod_12().is_some() => {
                parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
                (parsed.to_naive_time().ok()?, parsed.to_fixed_offset().ok())
            }
            None => (NaiveTime::MIN, parsed.to_fixed_offset().ok()),
        };
        // chrono skips a zone's name without applying it.
        let names_zone = self.items.contains(&Item::Fixed(Fixed::TimezoneName)) && !rest.is_empty();
        if names_zone && offset.is_none() {
            return (text.contains("UTC") || text.contains("GMT"))
                .then(|| (date.and_time(time), FixedOffset::east_opt(0)));
        }
        Some((date.and_time(time), offset))
    }

    pub fn write(&self, moment: DateTime<FixedOffset>, with_time: bool) -> Option<String> {
        let mut text = String::new();
        let items = if with_time { &self.items[..] } else { &self.items[..self.date_items] };
        moment.format_with_items(items.iter()).write_to(&mut text).ok()?;
        if with_time && self.date_items == self.items.len() && !self.has_clock() {
            moment.format(" %H:%M:%S%.f").write_to(&mut text).ok()?;
        }
        Some(text)
    }

    fn has_clock(&self) -> bool {
        let is_clock = |item: &Item| matches!(item, Item::Numeric(Numeric::Minute | Numeric::Timestamp, _));
        self.items.iter().any(is_clock)
    }
}

fn time_of_day(text: &str) -> Option<(NaiveTime, Option<FixedOffset>)> {
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f %#z", "%H:%M %#z"].iter().find_map(|pattern| {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, StrftimeItems::new(pattern)).ok()?;
        Some((parsed.to_naive_time().ok()?, parsed.to_fixed_offset().ok()))
    })
}
