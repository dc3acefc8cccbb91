//! HBase, through its REST gateway. The keys make the row key, and each other property is a cell of text.

mod gateway;
mod write;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use flowloom_model::{Result, Type, bail};
use flowloom_store::target::{Cell, Parcel, Receipt, Rows, Table};
use serde_json::{Map, Value};

use self::gateway::{Gateway, Row};
use crate::keyed::{self, Delivery, MISFIT, Ordering};
use crate::web::{self, Web};
use crate::{Address, Attempt, Permission, Probe, RemoteTable, Server, Shape, Trouble};

const USUAL_PORT: u16 = 8080;
/// Of a column that names none, in a table that has several or is new.
const USUAL_FAMILY: &str = "cf";
const ROW_KEY: &str = "RowKey";
const SAMPLE_ROWS: usize = 500;
const MOST_KEY_BYTES: usize = 32_766;

pub struct Hbase(Gateway);

impl Hbase {
    pub fn new(address: &Address, permission: &dyn Permission) -> Result<Self> {
        let ca = address.options(&["ca"])?.shift_remove("ca");
        Ok(Self(Gateway { web: Web::new(&address.over_web(&["hbase"], USUAL_PORT), ca.as_deref(), permission)? }))
    }
}

fn table_name(name: &str) -> Result<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if !name.starts_with(is_word) || !name.chars().all(|c| is_word(c) || "-.:".contains(c)) {
        bail!("the name of a table may have only letters, digits, _, - and ., after a namespace and a colon");
    }
    Ok(name)
}

fn is_row_key(key: &str) -> bool {
    (1..=MOST_KEY_BYTES).contains(&key.len())
}

impl Server for Hbase {
    fn probe(&self, name: Option<&str>) -> Attempt<Probe> {
        let names = self.0.tables()?;
        let version = self.0.version().map(|version| format!(" {version}")).unwrap_or_default();
        let mut probe = Probe { about: format!("HBase{version}{}", self.0.web.over_tls()), names, ..Probe::default() };
        if let Some(name) = name.map(table_name).transpose()?
            && let Some(families) = self.0.families(name)?
        {
            let mut sample = Vec::new();
            _ = self.0.scan(name, [b"", b""], &mut |rows| {
                sample.extend(rows);
                Ok(if sample.len() < SAMPLE_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
            sample.truncate(SAMPLE_ROWS);
            probe.shape = Some(shape_of(&sample, &families, &mut probe.notes));
        }
        Ok(probe)
    }

    fn table(self: Arc<Self>, table: Arc<Table>) -> Result<Arc<dyn RemoteTable>> {
        table_name(&table.name)?;
        Ok(Arc::new(HbaseTable { server: self, table, columns: OnceLock::new(), delivery: Delivery::default() }))
    }
}

/// A column is text unless all its cells are JSON of another kind.
fn shape_of(sample: &[Row], families: &[String], notes: &mut Vec<String>) -> Shape {
    let mut columns: BTreeMap<&[u8], Vec<(usize, &[u8])>> = BTreeMap::new();
    for (number, row) in sample.iter().enumerate() {
        row.cells.iter().for_each(|(column, value)| columns.entry(column).or_default().push((number, value)));
    }
    let keyed = |row: &Row| Map::from_iter([(ROW_KEY.into(), String::from_utf8_lossy(&row.key).into())]);
    let mut records: Vec<Map<String, Value>> = sample.iter().map(keyed).collect();
    for (column, cells) in columns {
        let column = String::from_utf8_lossy(column);
        let is_short = |name: &&str| families.len() == 1 && !name.is_empty() && !name.contains(':');
        let name = column.split_once(':').map(|(_, qualifier)| qualifier).filter(is_short).unwrap_or(&column);
        let texts = cells.iter().map(|(_, value)| str::from_utf8(value).ok().filter(|text| !text.contains('\0')));
        let Some(texts) = texts.collect::<Option<Vec<&str>>>() else {
            notes.push(format!("{column} is left out, since its cells are not text."));
            continue;
        };
        let typed = |text: &&str| serde_json::from_str(text).ok().filter(|it: &Value| !it.is_string() && !it.is_null());
        let values = texts.iter().map(typed).collect::<Option<Vec<_>>>();
        let values = values.unwrap_or_else(|| texts.into_iter().map(Value::from).collect());
        for ((number, _), value) in cells.iter().zip(values) {
            records[*number].entry(name).or_insert(value);
        }
    }
    let lines = records.into_iter().map(|record| format!("{}\n", Value::from(record))).collect();
    Shape::Sample { lines, keys: vec![ROW_KEY.into()] }
}

struct HbaseTable {
    server: Arc<Hbase>,
    table: Arc<Table>,
    /// Once the table has been seen.
    columns: OnceLock<Columns>,
    delivery: Delivery,
}

struct Columns {
    families: Vec<String>,
    /// For each property, `family:qualifier`, or why it has none.
    names: Vec<Result<String>>,
}

impl Columns {
    fn of(table: &Table, families: Vec<String>) -> Self {
        let usual = families.iter().find(|family| families.len() == 1 || *family == USUAL_FAMILY);
        let name = |(property, column): (usize, &String)| {
            let usual = usual.or(families.first().filter(|_| table.layout.keys.contains(&property)));
            match (column.split_once(':'), usual) {
                (Some((family, _)), _) if families.iter().any(|own| own == family) => Ok(column.clone()),
                (None, Some(family)) => Ok(format!("{family}:{column}")),
                _ => bail!(
                    "the column {column} needs one of the table's families, as family:qualifier. They are {}",
                    families.join(", ")
                ),
            }
        };
        Self { names: table.layout.columns.iter().enumerate().map(name).collect(), families }
    }
}

impl HbaseTable {
    fn gateway(&self) -> &Gateway {
        &self.server.0
    }

    /// There are none where the table is not there.
    fn columns(&self) -> Attempt<Option<&Columns>> {
        if self.columns.get().is_none()
            && let Some(families) = self.gateway().families(&self.table.name)?
        {
            self.columns.get_or_init(|| Columns::of(&self.table, families));
        }
        Ok(self.columns.get())
    }

    fn rows_of(&self, columns: &Columns, found: &[Row]) -> Rows {
        let (keys, mut rows) = (&self.table.layout.keys, Rows::default());
        for row in found {
            let parts = str::from_utf8(&row.key).ok().and_then(|key| keyed::parted(key, keys.len()));
            let cell = |(property, name): (usize, &Result<String>)| match keys.iter().position(|key| *key == property) {
                Some(number) => Some(parts.as_ref().map_or(MISFIT, |parts| parts[number].as_bytes())),
                None => row.cells.get(name.as_ref().ok()?.as_bytes()).map(Vec::as_slice),
            };
            rows.add(columns.names.iter().enumerate().map(cell).map(|text| text.map_or(Cell::Null, Cell::Text)));
        }
        rows
    }
}

impl RemoteTable for HbaseTable {
    fn exists(&self, to_write: bool) -> Attempt<bool> {
        if to_write && self.table.layout.keys.is_empty() {
            return Err(Trouble::lasting("it needs keys to be written, since they make the row key"));
        }
        let Some(columns) = self.columns()? else { return Ok(false) };
        let is_optional = |property| !to_write && self.table.remote().is_some_and(|it| it.optional.contains(&property));
        let mut faults = columns.names.iter().enumerate().filter(|(property, _)| !is_optional(*property));
        faults.find_map(|(_, name)| name.clone().err()).map_or(Ok(true), |fault| Err(fault.into()))
    }

    fn scan(&self, _: i64, take: &mut dyn FnMut(Rows) -> Result<ControlFlow<()>>) -> Attempt<()> {
        let Some(columns) = self.columns()? else { return Ok(()) };
        let (table, layout) = (&*self.table, &self.table.layout);
        let is_ordered =
            layout.keys.len() <= 1 && layout.keys.iter().all(|key| matches!(layout.ty(*key), Type::Text | Type::Date));
        let mut ordering = Ordering { table, held: (!is_ordered).then(Rows::default), take };
        // The gateway takes some faults for the end of the table, so the end is when a new scanner finds no more.
        let mut next = Vec::new();
        loop {
            let start = next.clone();
            let scanned = self.gateway().scan(&table.name, [&start, b""], &mut |rows| {
                _ = rows.last().map(|last| next = [&last.key[..], &[0]].concat());
                ordering.add(self.rows_of(columns, &rows))
            });
            match scanned {
                Ok(ControlFlow::Continue(())) | Err(Trouble::Passing(_)) if next != start => {}
                ended => return ended.and_then(|_| Ok(ordering.finish()?)),
            }
        }
    }

    fn find(&self, keys: &[ArrayRef], _: i64) -> Attempt<Rows> {
        let Some(columns) = self.columns()? else { return Ok(Rows::default()) };
        let (name, count) = (&self.table.name, self.table.layout.keys.len());
        let texts: Vec<String> =
            keyed::key_parts(keys).iter().flatten().map(|parts| keyed::joined(parts, count)).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).filter(|text| is_row_key(text)).collect();
        // No text has the byte 255.
        let starting_with =
            |start: &&str| self.gateway().range(name, [start.as_bytes(), &[start.as_bytes(), &[0xff]].concat()]);
        let found = match keys.len() == count {
            true => self.gateway().get(name, &texts)?,
            false => web::together(&texts, starting_with)?.into_iter().flatten().collect(),
        };
        Ok(keyed::packed(&keyed::in_key_order(&self.table, &self.rows_of(columns, &found))))
    }

    fn deliver(&self, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
        if !self.exists(true)? {
            let family = |column: &String| column.split_once(':').map_or(USUAL_FAMILY, |(family, _)| family).to_owned();
            let families = std::collections::BTreeSet::from_iter(self.table.layout.columns.iter().map(family));
            self.gateway().create(&self.table.name, &Vec::from_iter(families))?;
        }
        let columns = self.columns()?.ok_or_else(|| Trouble::passing("the new table is not there yet"))?;
        self.delivery.deliver(parcel, payload, |rows, _| self.save(columns, parcel, rows))
    }
}
