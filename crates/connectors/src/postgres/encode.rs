//! Cells in the binary form that `COPY` and array parameters share. What a column would round or cut is refused here,
//! since the server would do so without a word.

use std::borrow::Cow;

use flowloom_model::Type;
use flowloom_records::json_read::excerpt;
use flowloom_records::scalar_read::{self, MICROS_PER_DAY};
use flowloom_store::target::{Cell, text_of};
use serde_json::Value;
use tokio_postgres::types::Type as Wire;

use super::catalog::{Column, Kind};
use super::session::{Binary, Parameters};

/// PostgreSQL counts from 2000, and Flowloom from 1970.
pub const EPOCH_DAYS: i64 = 10_957;
const NUL: &str = "PostgreSQL's text can't hold the character NUL";

type Misfit = &'static str;

/// A column, with the type of the property that it holds.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub column: &'a Column,
    pub ty: &'a Type,
}

impl Slot<'_> {
    /// The type in which its values travel. The server casts text to any other.
    fn wire(&self) -> Wire {
        match self.column.whole_kind() {
            Kind::Integer { bytes: 2 } => Wire::INT2,
            Kind::Integer { bytes: 4 } => Wire::INT4,
            Kind::Integer { .. } => Wire::INT8,
            Kind::Numeric { .. } | Kind::Money => Wire::NUMERIC,
            Kind::Real => Wire::FLOAT4,
            Kind::Double => Wire::FLOAT8,
            Kind::Boolean => Wire::BOOL,
            Kind::Date => Wire::DATE,
            Kind::Timestamp { has_zone: false, .. } => Wire::TIMESTAMP,
            Kind::Timestamp { .. } => Wire::TIMESTAMPTZ,
            Kind::Uuid => Wire::UUID,
            Kind::Jsonb => Wire::JSONB,
            _ => Wire::TEXT,
        }
    }

    /// Whether `COPY` takes its values as they travel.
    pub fn can_copy(&self) -> bool {
        !matches!(self.column.whole_kind(), Kind::Money | Kind::Time { .. } | Kind::Composite | Kind::Other)
    }

    /// Adds the value's size and its bytes. After a refusal, `out` ends in rubbish.
    #[inline]
    pub fn write(&self, cell: Cell, out: &mut Vec<u8>) -> Result<(), String> {
        out.extend_from_slice(&(-1i32).to_be_bytes());
        if cell == Cell::Null {
            return if self.column.is_required {
                Err(format!("the column {} takes no null", self.column.name))
            } else {
                Ok(())
            };
        }
        let start = out.len();
        let written = match (self.ty, cell) {
            (Type::List(_), Cell::Text(json)) if self.column.is_array => serde_json::from_slice(json)
                .map_err(|_| "it is not a list")
                .and_then(|list| array(self.column.kind, self.ty, &list, out)),
            _ => scalar(self.column.whole_kind(), self.ty, cell, out),
        };
        let size = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&size.to_be_bytes());
        written.map_err(|misfit| {
            let value = spelled(self.ty, cell).replace('\0', "\\0");
            format!("the column {} would not keep {} as it is: {misfit}", self.column.name, excerpt(&value))
        })
    }
}

/// Rows as one array parameter for each slot.
pub struct Arrays<'a> {
    slots: &'a [Slot<'a>],
    items: Vec<Vec<u8>>,
    ends: Vec<usize>,
    pub len: usize,
}

impl<'a> Arrays<'a> {
    pub fn new(slots: &'a [Slot<'a>]) -> Self {
        Self { slots, items: vec![Vec::new(); slots.len()], ends: vec![0; slots.len()], len: 0 }
    }

    /// Adds all of a row or nothing.
    pub fn add<'c>(&mut self, cells: impl Iterator<Item = Cell<'c>>) -> Result<(), String> {
        let mut columns = self.slots.iter().zip(cells).zip(&mut self.items);
        let added = columns.try_for_each(|((slot, cell), items)| slot.write(cell, items));
        for (items, end) in self.items.iter_mut().zip(&mut self.ends) {
            if added.is_ok() { *end = items.len() } else { items.truncate(*end) }
        }
        self.len += usize::from(added.is_ok());
        added
    }

    /// Gives a table `given` with the columns `v0`, `v1` and so on, and each row's `place`.
    pub fn bind(&self, parameters: &mut Parameters) -> String {
        let bind = |(slot, items): (&Slot, &Vec<u8>)| {
            // One dimension, nulls allowed, the items' type, their number and the first index.
            let header = [1, 1, slot.wire().oid(), self.len as u32, 1].map(u32::to_be_bytes);
            parameters.bind(Binary([header.as_flattened(), items].concat()), &format!("{}[]", slot.wire().name()))
        };
        let arrays: Vec<String> = self.slots.iter().zip(&self.items).map(bind).collect();
        let names: String = (0..arrays.len()).map(|index| format!("v{index}, ")).collect();
        format!("unnest({}) WITH ORDINALITY AS given({names}place)", arrays.join(", "))
    }
}

fn spelled<'a>(ty: &Type, cell: Cell<'a>) -> Cow<'a, str> {
    match (ty, cell) {
        (Type::Boolean, Cell::Integer(value)) => if value == 0 { "false" } else { "true" }.into(),
        _ => text_of(cell).unwrap_or_default(),
    }
}

#[inline(always)]
fn scalar(kind: Kind, ty: &Type, cell: Cell, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let plain = || text_of(cell).unwrap_or_default();
    match (kind, cell) {
        (Kind::Integer { bytes }, Cell::Integer(value)) => integer(value, bytes, out)?,
        (Kind::Integer { bytes }, _) => {
            let text = plain();
            let whole = Number::parse(&text)?.within(Some(0)).map_err(|_| "it holds whole numbers")?;
            integer(scalar_read::integer(whole.text).ok_or("it is out of range")?, bytes, out)?;
        }
        (Kind::Numeric { places }, _) => Number::parse(&plain())?.within(places)?.write(out),
        (Kind::Money, _) => Number::parse(&plain())?.within(Some(2))?.write(out),
        (Kind::Double, Cell::Real(value)) => out.extend_from_slice(&value.to_be_bytes()),
        (Kind::Double, _) => out.extend_from_slice(&float::<f64>(&plain())?.to_be_bytes()),
        (Kind::Real, _) => out.extend_from_slice(&float::<f32>(&plain())?.to_be_bytes()),
        (Kind::Boolean, Cell::Integer(value @ 0..=1)) => out.push(value as u8),
        (Kind::Boolean, _) => out.push(scalar_read::boolean(&plain()).ok_or("it holds true or false")?.into()),
        (Kind::Date, _) => {
            let midnight = || instant(ty, cell).filter(|micros| micros % MICROS_PER_DAY == 0);
            let days = scalar_read::date(&plain()).map(i64::from).or_else(|| Some(midnight()? / MICROS_PER_DAY));
            integer(days.ok_or("it holds dates")? - EPOCH_DAYS, 4, out)?;
        }
        (Kind::Timestamp { digits, .. }, _) => {
            let micros = instant(ty, cell).ok_or("it holds dates with times")?;
            if micros % 10i64.pow(6 - digits.min(6)) != 0 {
                return Err("it keeps fewer digits of a second");
            }
            integer(micros - EPOCH_DAYS * MICROS_PER_DAY, 8, out)?;
        }
        (Kind::Uuid, _) => out.extend_from_slice(&uuid(&plain()).ok_or("it holds UUIDs")?.to_be_bytes()),
        _ => {
            let text = spelled(ty, cell);
            check_text(kind, &text)?;
            out.extend((kind == Kind::Jsonb).then_some(1));
            out.extend_from_slice(text.as_bytes());
        }
    }
    Ok(())
}

fn check_text(kind: Kind, text: &str) -> Result<(), Misfit> {
    let fraction = || text.split('.').nth(1).and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    match kind {
        _ if text.contains('\0') => Err(NUL),
        Kind::Text { most: Some(most), .. } if text.len() > most && text.chars().count() > most => {
            Err("it is too long")
        }
        Kind::Text { is_padded: true, .. } if text.ends_with(' ') => Err("it drops spaces at the end"),
        Kind::Time { digits } if fraction().is_some_and(|it| it.trim_end_matches('0').len() > digits as usize) => {
            Err("it keeps fewer digits of a second")
        }
        _ => Ok(()),
    }
}

fn integer(value: i64, bytes: usize, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let unused = 64 - 8 * bytes;
    // Copying a fixed size is much quicker.
    out.extend_from_slice(&(value << unused).to_be_bytes());
    out.truncate(out.len() + bytes - 8);
    if value << unused >> unused == value { Ok(()) } else { Err("it is out of range") }
}

/// It fits if its shortest text, which is what is read back, is the same number.
fn float<F: std::str::FromStr + ToString>(text: &str) -> Result<F, Misfit> {
    let (given, value) = (Number::parse(text)?, text.parse::<F>().map_err(|_| "it holds numbers")?);
    let is_kept = Number::parse(&value.to_string()).is_ok_and(|kept| kept.digits() == given.digits());
    if is_kept { Ok(value) } else { Err("it keeps fewer digits") }
}

/// The moment at which a store's record was saved comes as a number.
fn instant(ty: &Type, cell: Cell) -> Option<i64> {
    match (ty, cell) {
        (Type::DateTime, Cell::Integer(micros)) => Some(micros),
        _ => scalar_read::datetime(&text_of(cell)?, chrono_tz::UTC),
    }
}

fn uuid(text: &str) -> Option<u128> {
    let digits = text.replace('-', "");
    u128::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 32 && !digits.starts_with('+'))
}

/// A list as the text of an array.
fn array(kind: Kind, ty: &Type, value: &Value, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let text = match (ty, value) {
        (_, Value::Null) => {
            out.extend_from_slice(b"NULL");
            return Ok(());
        }
        (Type::List(item), Value::Array(items)) => {
            out.push(b'{');
            for (index, value) in items.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                array(kind, item, value, out)?;
            }
            out.push(b'}');
            return Ok(());
        }
        (Type::Double, Value::Number(number)) => number.as_f64().unwrap_or_default().to_string(),
        (_, Value::String(text)) => text.clone(),
        (_, other) => other.to_string(),
    };
    scalar(kind, ty, Cell::Text(text.as_bytes()), &mut Vec::new())?;
    out.extend_from_slice(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")).as_bytes());
    Ok(())
}

/// A number in plain digits. Text such as 007 is none, since it would not come back the same.
struct Number<'a> {
    text: &'a str,
    whole: &'a str,
    fraction: &'a str,
}

impl<'a> Number<'a> {
    fn parse(text: &'a str) -> Result<Self, Misfit> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, rest) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
        let fraction = rest.strip_prefix('.').unwrap_or(rest);
        let is_plain = fraction.bytes().all(|digit| digit.is_ascii_digit())
            && (whole == "0" || whole.starts_with(|first| first != '0'))
            && text.len() < i16::MAX as usize;
        if is_plain { Ok(Self { text, whole, fraction }) } else { Err("it holds numbers") }
    }

    fn digits(&self) -> (&str, &str) {
        (self.whole, self.fraction.trim_end_matches('0'))
    }

    /// Places below zero round to tens, hundreds and so on.
    fn within(self, places: Option<i32>) -> Result<Self, Misfit> {
        let needed = match self.digits() {
            ("0", "") => i32::MIN,
            (whole, "") => whole.trim_end_matches('0').len() as i32 - whole.len() as i32,
            (_, fraction) => fraction.len() as i32,
        };
        if places.is_none_or(|places| needed <= places) { Ok(self) } else { Err("it keeps fewer decimal places") }
    }

    /// The digits go in groups of four from the point outwards, after their count, the first one's weight, the sign
    /// and the number of places.
    fn write(&self, out: &mut Vec<u8>) {
        let (whole, fraction) = (self.whole.as_bytes().rchunks(4).rev(), self.fraction.as_bytes().chunks(4));
        let sign = if self.text.starts_with('-') { 0x4000 } else { 0 };
        let header = [whole.len() + fraction.len(), whole.len() - 1, sign, self.fraction.len()].map(|it| it as u16);
        let value = |group: &[u8]| group.iter().fold(0, |value, digit| value * 10 + u16::from(digit - b'0'));
        out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
        for group in whole {
            out.extend_from_slice(&value(group).to_be_bytes());
        }
        for group in fraction {
            out.extend_from_slice(&(value(group) * [1000, 100, 10, 1][group.len() - 1]).to_be_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(kind: Kind, text: &str) -> Result<Vec<u8>, Misfit> {
        let mut out = Vec::new();
        scalar(kind, &Type::Text, Cell::Text(text.as_bytes()), &mut out).map(|()| out)
    }

    #[test]
    fn a_numeric_is_what_the_server_sends_for_it() {
        let groups = [4, 1, 0x4000, 5, 1, 2345, 6789, 1000].map(u16::to_be_bytes);
        assert_eq!(written(Kind::Numeric { places: None }, "-12345.67891").unwrap(), groups.as_flattened());
    }

    #[test]
    fn nothing_is_rounded_or_cut() {
        let cases = [
            (Kind::Integer { bytes: 2 }, "-32768.00", "32768"),
            (Kind::Integer { bytes: 8 }, "7", "007"),
            (Kind::Integer { bytes: 4 }, "0", "0.5"),
            (Kind::Numeric { places: Some(2) }, "1.2500", "1.255"),
            (Kind::Numeric { places: Some(-2) }, "1200", "1250"),
            (Kind::Real, "0.1", "0.123456789"),
            (Kind::Double, "9007199254740992", "9007199254740993"),
            (Kind::Date, "2026-03-01T00:00:00Z", "2026-03-01T00:00:01Z"),
            (Kind::Timestamp { digits: 3, has_zone: true }, "1960-03-01T09:00:00.123Z", "1960-03-01T09:00:00.1234Z"),
            (Kind::Time { digits: 0 }, "09:00:00.000", "09:00:00.5"),
            (Kind::Text { most: Some(2), is_padded: false }, "éé", "ab "),
            (Kind::Text { most: Some(5), is_padded: true }, " a", "a "),
            (Kind::Enum, "a", "a\0"),
        ];
        for (kind, kept, changed) in cases {
            assert!(written(kind, kept).is_ok() && written(kind, changed).is_err(), "{kind:?}");
        }
    }
}
