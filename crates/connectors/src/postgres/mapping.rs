//! A class matched to a table's columns, and the SQL that gives each property's value.

use flowloom_model::types::DECIMAL_DIGITS;
use flowloom_model::{Result, Type, bail};
use flowloom_records::scalar_read::MICROS_PER_DAY;
use flowloom_records::scalar_write;
use flowloom_store::target::{Cell, Rows, Table};
use tokio_postgres::Row;
use tokio_postgres::types::Type as Wire;

use super::catalog::{Column, Kind, Relation, quoted};
use super::create::{ARRIVAL, age_column};
use super::encode::{EPOCH_DAYS, Slot};
use super::session::{Binary, Parameters};

/// The first moment of the year 1.
const EARLIEST_MICROS: i64 = -62_135_596_800_000_000;

pub struct Mapping<'a> {
    pub table: &'a Table,
    pub relation: &'a Relation,
    /// For each property. One without a column reads as null.
    pub columns: Vec<Option<&'a Column>>,
}

impl<'a> Mapping<'a> {
    pub fn of(table: &'a Table, relation: &'a Relation, to_write: bool) -> Result<Self> {
        let (layout, mut columns) = (&table.layout, Vec::<Option<&Column>>::new());
        let keys: Vec<String> = layout.keys.iter().map(|key| layout.columns[*key].to_lowercase()).collect();
        if table.is_store() && !relation.primary_key.iter().map(|key| key.to_lowercase()).eq(keys) {
            bail!("its table {} has other keys: {}. Drop or alter it", relation.sql, relation.primary_key.join(", "));
        }
        for (index, wanted) in layout.columns.iter().enumerate() {
            let is_optional = !to_write && table.remote().is_some_and(|remote| remote.optional.contains(&index));
            // A column with just another property's name is that one's.
            let is_own = |column: &&Column| column.name == *wanted || !layout.columns.contains(&column.name);
            let column = relation.column(wanted).filter(is_own);
            match column {
                None if !is_optional && !table.is_store() => {
                    let present = Vec::from_iter(relation.columns.iter().map(|column| &*column.name)).join(", ");
                    bail!("it has no column {wanted}, only {present}. Add the column, or map the property in `columns`")
                }
                Some(Column { kind: Kind::Composite, name, .. }) if to_write && layout.ty(index).pages().is_some() => {
                    bail!("its column {name} is of a composite type, which can be read but not written")
                }
                _ => columns.push(column),
            }
        }
        Ok(Self { table, relation, columns })
    }

    pub fn ty(&self, index: usize) -> &'a Type {
        self.table.layout.ty(index)
    }

    pub fn slot(&self, index: usize) -> Option<Slot<'a>> {
        Some(Slot { column: self.columns[index]?, ty: self.ty(index) })
    }

    pub fn keys(&self) -> Vec<Slot<'a>> {
        self.table.layout.keys.iter().filter_map(|key| self.slot(*key)).collect()
    }

    /// What to select for a property, in one of the types that [`add_row`] knows.
    pub fn selected(&self, index: usize) -> String {
        let Some(column) = self.columns[index] else { return "NULL::text".into() };
        let name = column.sql();
        match (self.ty(index), column.whole_kind()) {
            (_, Kind::Money) => format!("{name}::numeric::text"),
            (Type::Text, _) | (_, Kind::Json | Kind::Jsonb | Kind::Text { .. }) => format!("{name}::text"),
            (Type::Page(_) | Type::List(_), _) => format!("to_json({name})::text"),
            (_, Kind::Integer { .. }) => format!("{name}::int8"),
            (_, Kind::Boolean) => format!("{name}::int4::int8"),
            (_, Kind::Double) => format!("{name}::float8"),
            (_, Kind::Date) => format!("{name}::date"),
            (_, Kind::Timestamp { .. }) => format!("{name}::timestamptz"),
            _ => format!("{name}::text"),
        }
    }

    pub fn select_list(&self) -> String {
        let aliased = |index| format!("{} AS flowloom_{index}", self.selected(index));
        (0..self.columns.len()).map(aliased).collect::<Vec<_>>().join(", ")
    }

    /// SQL that compares and sorts as the property does, and the type of what it can be compared with. There is none
    /// where only reading tells the value, as for a number that is kept as text.
    pub fn comparable(&self, index: usize) -> Option<(String, &'static str)> {
        let column = self.columns[index]?;
        let name = column.sql();
        Some(match (self.ty(index), column.whole_kind()) {
            (Type::Text, _) if self.relation.is_utf8 => (format!(r#"{} COLLATE "C""#, self.selected(index)), "text"),
            (Type::Integer, Kind::Integer { .. }) => (name, "int8"),
            (Type::Integer | Type::Decimal(_), Kind::Integer { .. } | Kind::Numeric { .. } | Kind::Money) => {
                (format!("{name}::numeric"), "numeric")
            }
            (Type::Double, Kind::Double) => (name, "float8"),
            (Type::Double, Kind::Real) => (format!("{name}::text::float8"), "float8"),
            (Type::Boolean, Kind::Boolean) => (name, "bool"),
            (Type::Date, Kind::Date) => (name, "date"),
            (Type::DateTime, Kind::Timestamp { has_zone, .. }) => {
                (name, if has_zone { "timestamptz" } else { "timestamp" })
            }
            _ => return None,
        })
    }

    /// SQL that is false unless the value is sure to fit its property, and null for null.
    pub fn fits(&self, index: usize) -> Option<String> {
        if self.columns[index].is_none() || *self.ty(index) == Type::Text {
            return Some("true".into());
        }
        let (value, cast) = self.comparable(index)?;
        Some(match (self.ty(index), cast) {
            (Type::Integer, "numeric") => format!("{value} = round({value}) AND abs({value}) <= {}", i64::MAX),
            (Type::Decimal(places), _) => {
                format!("{value} = round({value}, {places}) AND abs({value}) < 1e{}", DECIMAL_DIGITS - places)
            }
            (Type::Double, _) => format!("abs({value}) < 'Infinity'"),
            (Type::Date | Type::DateTime, _) => format!("{value} >= '0001-01-01' AND {value} < '10000-01-01'"),
            _ => "true".into(),
        })
    }

    /// The terms of the order in which it is browsed. A table without keys goes by its own, if it has one.
    pub fn order(&self) -> Vec<String> {
        match &self.table.layout.keys[..] {
            _ if self.table.is_history() => vec![ARRIVAL.into()],
            [] => self.relation.primary_key.iter().map(|key| quoted(key)).collect(),
            keys => keys.iter().filter_map(|key| self.key_order(*key)).collect(),
        }
    }

    fn key_order(&self, key: usize) -> Option<String> {
        let column = self.columns[key]?;
        let (name, kind) = (column.sql(), column.whole_kind());
        Some(match self.ty(key) {
            Type::Text if kind == Kind::Uuid => name,
            Type::Text => self.comparable(key).map_or(format!("convert_to({name}::text, 'UTF8')"), |(value, _)| value),
            ty if ty.is_number() && !kind.is_number() => {
                format!("CASE WHEN {name}::text ~ '^-?[0-9]+([.][0-9]+)?$' THEN {name}::text::numeric END")
            }
            _ => name,
        })
    }

    /// The test of a record that has outlived its time by `now`. There is none where none can have.
    pub fn expired(&self, now: i64, parameters: &mut Parameters) -> Option<String> {
        let until = self.table.expired_until(now).filter(|until| *until >= EARLIEST_MICROS)?;
        let moment = Binary((until - EPOCH_DAYS * MICROS_PER_DAY).to_be_bytes().to_vec());
        Some(format!("{} <= {}", age_column(self.table), parameters.bind(moment, "timestamptz")))
    }

    /// The conditions that leave out expired records.
    pub fn alive(&self, now: i64, parameters: &mut Parameters) -> Vec<String> {
        Vec::from_iter(self.expired(now, parameters).map(|expired| format!("({expired}) IS NOT TRUE")))
    }
}

/// `keyword` and the parts, unless there are none.
pub fn clause(keyword: &str, parts: &[String], separator: &str) -> String {
    if parts.is_empty() { String::new() } else { format!(" {keyword} {}", parts.join(separator)) }
}

/// Adds a row whose first columns are the table's properties.
pub fn add_row(rows: &mut Rows, row: &Row, table: &Table) {
    let mut text = Vec::new();
    for (index, column) in row.columns().iter().enumerate().take(table.layout.width()) {
        let Some(Binary::<&[u8]>(bytes)) = row.get(index) else {
            rows.add_cell(Cell::Null);
            continue;
        };
        let number = || bytes.iter().fold(i64::from(bytes[0] as i8 >> 7), |value, byte| value << 8 | i64::from(*byte));
        rows.add_cell(match *column.type_() {
            Wire::INT8 => Cell::Integer(number()),
            Wire::FLOAT8 => Cell::Real(f64::from_bits(number() as u64)),
            Wire::DATE | Wire::TIMESTAMPTZ => {
                text.clear();
                write_moment(&mut text, number(), bytes.len() == 4, table.layout.ty(index));
                Cell::Text(&text)
            }
            _ => Cell::Text(bytes),
        });
    }
    rows.len += 1;
}

fn write_moment(text: &mut Vec<u8>, number: i64, is_days: bool, ty: &Type) {
    let micros = if is_days { number.checked_mul(MICROS_PER_DAY) } else { Some(number) };
    match micros.and_then(|micros| micros.checked_add(EPOCH_DAYS * MICROS_PER_DAY)).filter(|_| number != i64::MIN) {
        Some(micros) if *ty == Type::Date && micros % MICROS_PER_DAY == 0 => {
            scalar_write::date(text, (micros / MICROS_PER_DAY) as i32)
        }
        Some(micros) => scalar_write::datetime(text, micros),
        None => text.extend_from_slice(if number < 0 { b"-infinity" } else { b"infinity" }),
    }
}
