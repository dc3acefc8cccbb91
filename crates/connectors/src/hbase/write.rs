//! Saves rows: it reads what their keys have, works out what they should have, and sends the difference.

use std::collections::HashMap;
use std::time::Duration;

use flowloom_model::data_set::SaveMode;
use flowloom_model::{Result, Type};
use flowloom_records::scalar_write;
use flowloom_store::target::{self, Cell, Parcel, ParcelRow};
use indexmap::IndexMap;

use super::gateway::Cells;
use super::{Columns, HbaseTable, MOST_KEY_BYTES, is_row_key};
use crate::keyed::{self, Fate, Sent};
use crate::{Attempt, web};

/// A deletion also hides what is put in the same millisecond.
const AFTER_DELETING: Duration = Duration::from_millis(2);

/// A row's key, the families to delete, and a cell that it has.
type Deletion<'a> = (&'a str, &'a [String], (&'a Vec<u8>, &'a Vec<u8>));

#[derive(Default)]
struct Change {
    /// Whether the row that is there goes, with the cells that the class doesn't know.
    deletes_row: bool,
    cells: Option<Cells>,
}

fn text_of(cell: Cell, ty: &Type) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    match cell {
        Cell::Null => return None,
        Cell::Integer(value) if *ty == Type::Boolean => text.extend((value != 0).to_string().bytes()),
        Cell::Integer(value) => scalar_write::integer(&mut text, value),
        Cell::Real(value) => scalar_write::double(&mut text, value),
        Cell::Text(bytes) | Cell::Blob(bytes) => text.extend(bytes),
    }
    Some(text)
}

impl HbaseTable {
    /// A row is its cells, so a record with nothing but keys has those as cells too.
    fn cells_of(&self, names: &[String], row: &ParcelRow) -> Cells {
        let layout = &self.table.layout;
        let cells = |of_keys: bool| -> Cells {
            let cells = target::Cells(row.cells).take(layout.width()).enumerate();
            let cells = cells.filter(|(property, _)| layout.keys.contains(property) == of_keys);
            cells.filter_map(|(it, cell)| Some((names[it].clone().into(), text_of(cell, layout.ty(it))?))).collect()
        };
        Some(cells(false)).filter(|cells| !cells.is_empty()).unwrap_or_else(|| cells(true))
    }

    pub(super) fn save(&self, columns: &Columns, parcel: &Parcel, rows: &[ParcelRow]) -> Attempt<Sent> {
        let (gateway, table, layout) = (self.gateway(), &self.table.name, &self.table.layout);
        let (names, records) = (columns.names.iter().cloned().collect::<Result<Vec<_>>>()?, parcel.records(rows));
        let keys = keyed::keys_of(&self.table, |key| records.array(key).clone());
        let keys: Vec<String> =
            keys.iter().map(|parts| keyed::joined(parts.as_deref().unwrap_or_default(), layout.keys.len())).collect();
        let mut changes: IndexMap<&str, Change> =
            keys.iter().filter(|key| is_row_key(key)).map(|key| (key.as_str(), Change::default())).collect();
        let stored = gateway.get(table, &Vec::from_iter(changes.keys().copied()))?;
        let stored: HashMap<&[u8], &Cells> = stored.iter().map(|row| (&row.key[..], &row.cells)).collect();
        let fate = |(row, key): (&ParcelRow, &String)| {
            let Some(change) = changes.get_mut(key.as_str()) else {
                return Fate::Refused(format!("a row key must have from 1 to {MOST_KEY_BYTES} bytes"));
            };
            let is_there = change.cells.is_some() || (stored.contains_key(key.as_bytes()) && !change.deletes_row);
            match parcel.writers[row.writer].save {
                SaveMode::Insert if is_there => return Fate::Skipped,
                SaveMode::Delete => *change = Change { deletes_row: true, cells: None },
                _ => change.cells = Some(self.cells_of(&names, row)),
            }
            Fate::Saved
        };
        let fates = rows.iter().zip(&keys).map(fate).collect();

        let delete = |deletions: &[Deletion]| -> Attempt<()> {
            web::together(deletions, |(key, families, (column, value))| {
                gateway.delete(table, key, families, (column, value))
            })?;
            std::thread::sleep(AFTER_DELETING * u32::from(!deletions.is_empty()));
            Ok(())
        };
        let before = changes.iter().filter_map(|(key, change)| Some((*key, change, *stored.get(key.as_bytes())?)));
        let whole_rows = before.clone().filter(|(_, change, _)| change.deletes_row);
        delete(&Vec::from_iter(
            whole_rows.filter_map(|(key, _, old)| Some((key, &columns.families[..], old.iter().next()?))),
        ))?;

        let puts: Vec<(&str, &Cells)> =
            changes.iter().filter_map(|(key, change)| Some((*key, change.cells.as_ref()?))).collect();
        if !puts.is_empty()
            && let Some(reason) = gateway.put(table, &puts)?
        {
            return Ok(Sent::Rejected(reason));
        }

        let mut cleared = Vec::new();
        for (key, change, old) in before.filter(|(_, change, _)| !change.deletes_row) {
            let Some(new) = &change.cells else { continue };
            let others = names.iter().enumerate().filter(|(property, _)| !layout.keys.contains(property));
            let nulls = others.map(|(_, name)| name.as_bytes()).filter(|name| !new.contains_key(*name));
            cleared.extend(nulls.filter_map(|name| Some((key, &[][..], old.get_key_value(name)?))));
        }
        delete(&cleared)?;
        Ok(Sent::Fates(fates))
    }
}
