//! What the values of each column are like: nulls, distinct values, range, and a histogram or the commonest values.

use std::cmp::Reverse;
use std::collections::HashMap;

use flowloom_model::{Result, Type};
use flowloom_records::scalar_read;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use ts_rs::TS;

const BINS: usize = 12;
const TOP_VALUES: usize = 8;

#[derive(Debug, Clone, Serialize, TS)]
pub struct Profile {
    /// How many records it covers.
    pub records: usize,
    /// Whether there are no more.
    pub complete: bool,
    pub columns: Vec<ColumnProfile>,
}

/// Values are given as a cell shows them, with every digit.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct ColumnProfile {
    pub name: String,
    /// For a list, the empty ones.
    pub nulls: usize,
    /// Null is not one of them.
    pub distinct: usize,
    pub least: Option<String>,
    pub most: Option<String>,
    /// Whether the bars are equal parts of the range. Otherwise they are the commonest values.
    pub is_histogram: bool,
    pub bars: Vec<Bar>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Bar {
    /// The least and the most of the values in it. An empty part of a histogram has none.
    pub from: Option<String>,
    pub to: Option<String>,
    pub count: usize,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Magnitude {
    Exact(i128),
    Double(f64),
}

impl Magnitude {
    fn of(text: &str, ty: &Type) -> Option<Self> {
        Some(Self::Exact(match ty {
            Type::Integer => scalar_read::integer(text)?.into(),
            Type::Decimal(places) => scalar_read::decimal(text, *places)?,
            Type::Date => scalar_read::date(text)?.into(),
            Type::DateTime => scalar_read::datetime(text, chrono_tz::UTC)?.into(),
            Type::Double => return scalar_read::double(text).map(Self::Double),
            _ => return None,
        }))
    }

    /// The difference is taken first, so that long numbers that are close stay apart.
    fn above(self, least: Self) -> f64 {
        match (self, least) {
            (Self::Exact(value), Self::Exact(least)) => value.abs_diff(least) as f64,
            (Self::Double(value), Self::Double(least)) => value / 2.0 - least / 2.0,
            _ => 0.0,
        }
    }
}

impl Profile {
    /// `columns` has each name with its type as a class spells it. Each record is the text of a JSON object.
    pub fn of(columns: &[(String, String)], records: &[String], complete: bool) -> Result<Self> {
        let mut counts: IndexMap<&str, HashMap<&str, usize>> =
            columns.iter().map(|(name, _)| (name.as_str(), HashMap::new())).collect();
        for record in records {
            for (name, value) in serde_json::from_str::<IndexMap<String, &RawValue>>(record)? {
                if let Some(counts) = counts.get_mut(&*name).filter(|_| !matches!(value.get(), "null" | "[]")) {
                    *counts.entry(value.get()).or_default() += 1;
                }
            }
        }
        let column = |(name, ty): &(String, String)| {
            ColumnProfile::of(name, Type::parse_scalar(ty), &counts[name.as_str()], records.len())
        };
        Ok(Self { records: records.len(), complete, columns: columns.iter().map(column).collect() })
    }
}

impl ColumnProfile {
    /// `counts` is by the JSON of each value. A page or a list has no type.
    fn of(name: &str, ty: Option<Type>, counts: &HashMap<&str, usize>, records: usize) -> Self {
        let nulls = records - counts.values().sum::<usize>();
        let mut profile = Self { name: name.into(), nulls, distinct: counts.len(), ..Self::default() };
        let Some(ty) = ty else { return profile };
        let read = |(json, count): (&&str, &usize)| {
            let text: String = flowloom_records::json_read::string(json).map_or_else(|| (*json).into(), Into::into);
            (Magnitude::of(&text, &ty), text, *count)
        };
        let mut values: Vec<(Option<Magnitude>, String, usize)> = counts.iter().map(read).collect();
        values.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        let (Some(least), Some(most)) = (values.first().cloned(), values.last().cloned()) else { return profile };
        if let (Some(low), Some(high), true) = (least.0, most.0, values.len() > TOP_VALUES) {
            (profile.is_histogram, profile.bars) = (true, vec![Bar::default(); BINS]);
            for (magnitude, text, count) in values {
                let share = magnitude.map_or(0.0, |value| value.above(low) / high.above(low));
                let bar = &mut profile.bars[((share * BINS as f64) as usize).min(BINS - 1)];
                bar.from.get_or_insert_with(|| text.clone());
                (bar.to, bar.count) = (Some(text), bar.count + count);
            }
        } else {
            values.sort_by_key(|(.., count)| Reverse(*count));
            let bar = |(_, text, count): (_, String, _)| Bar { from: Some(text.clone()), to: Some(text), count };
            profile.bars = values.into_iter().take(TOP_VALUES).map(bar).collect();
        }
        Self { least: Some(least.1), most: Some(most.1), ..profile }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile(ty: &str, values: impl IntoIterator<Item = String>) -> ColumnProfile {
        let records: Vec<String> = values.into_iter().map(|value| format!(r#"{{"X":{value}}}"#)).collect();
        Profile::of(&[("X".into(), ty.into())], &records, true).unwrap().columns.remove(0)
    }

    #[test]
    fn long_numbers_that_a_double_would_merge_stay_apart() {
        let integers = profile("integer", (0..12).map(|step| (i64::MAX - step).to_string()).chain(["null".into()]));
        assert_eq!((integers.distinct, integers.nulls), (12, 1));
        assert_eq!(integers.least.as_deref(), Some("9223372036854775796"));
        assert!(integers.is_histogram && integers.bars.iter().all(|bar| bar.count == 1));
        let nines = "9".repeat(36);
        let decimals =
            profile("decimal(2)", (90..100).map(|cents| format!("{nines}.{cents}")).chain([format!("-{nines}.99")]));
        assert_eq!([decimals.least, decimals.most], [format!("-{nines}.99"), format!("{nines}.99")].map(Some));
        assert_eq!([decimals.bars[0].count, decimals.bars[BINS - 1].count], [1, 10]);
    }

    #[test]
    fn text_has_its_commonest_values_and_empty_text_is_one() {
        let texts = profile("text", [r#""b""#, r#""""#, r#""b""#, r#""a\"""#, "null"].map(String::from));
        let bars: Vec<_> = texts.bars.iter().map(|bar| (bar.from.as_deref().unwrap(), bar.count)).collect();
        assert_eq!((bars, texts.nulls), (vec![("b", 2), ("", 1), ("a\"", 1)], 1));
    }
}
