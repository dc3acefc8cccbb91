//! Brings stored data in line with a class that no longer fits it.

use arrow::array::{Array, ArrayRef};
use flowloom_model::data_set::SaveMode;
use flowloom_model::text::counted;
use flowloom_model::{Result, Type};
use flowloom_records::json_read::{ValueReader, excerpt};
use flowloom_records::{arrays, json_write, scalar_read, scalar_write};
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::cells::{Cells, cell_writer};
use super::embedded::{Stored, insert_sql};
use super::{Rows, Table, Target};
use crate::database::sql_error;

const ROWS_AT_ONCE: usize = 4096;

/// What converting one column costs.
#[derive(Default, Clone)]
struct Losses {
    dropped: u64,
    rounded: u64,
    cleared: u64,
    example: Option<String>,
}

impl Target {
    /// Lists what migrating changes and all that it loses. Only with `confirm` is it kept, and then all at once.
    pub fn migrate(&self, table: &Table, confirm: bool) -> Result<Vec<String>> {
        let transaction = self.begin()?;
        let Some(old) = Stored::find(&self.connection, table)? else { return Ok(Vec::new()) };
        if self.misfits(table)?.is_empty() {
            return Ok(Vec::new());
        }
        let mut changes = old.layout.misfits(&table.layout, false);
        self.execute(&format!("ALTER TABLE {} RENAME TO migrating", old.sql_name()), [])?;
        let new = self.create(old.id, table)?;
        let (losses, left_out) = self.copy(&Table { layout: old.layout.clone(), ..table.clone() }, table, &new)?;
        self.execute("DROP TABLE migrating", [])?;
        if !table.is_stream() {
            self.execute("UPDATE stored SET version = version + 1 WHERE id = ?", [old.id])?;
        }
        for (column, Losses { dropped, rounded, cleared, example }) in old.layout.columns.iter().zip(losses) {
            let example = example.unwrap_or_default();
            let unfit = format!("cleared for not fitting the new type, such as {example}");
            let fates = [(dropped, "deleted"), (rounded, "rounded"), (cleared, &unfit)];
            let fates = fates.into_iter().filter(|(count, _)| *count > 0);
            changes
                .extend(fates.map(|(count, fate)| format!("{} of {column} will be {fate}", counted(count, "value"))));
        }
        if left_out > 0 {
            changes.push(format!("{} will be deleted for a key that is null or taken", counted(left_out, "record")));
        }
        if confirm {
            transaction.commit().map_err(sql_error)?;
        }
        Ok(changes)
    }

    /// Gives the losses of each old column, and how many records found no place.
    fn copy(&self, old: &Table, new: &Table, stored: &Stored) -> Result<(Vec<Losses>, u64)> {
        let mut columns = stored.names(&new.layout).columns;
        columns.extend(new.is_stamped().then(|| "saved".into()));
        let sql = insert_sql(&stored.sql_name(), &columns, 1, SaveMode::Insert, true);
        let mut insert = self.connection.prepare(&sql).map_err(sql_error)?;
        let old_columns: Vec<String> = (0..old.layout.width()).map(|index| format!("c{index}")).collect();
        let sql = format!(
            "SELECT {}, {} FROM migrating",
            old_columns.join(", "),
            if old.is_stamped() { "saved" } else { "0" }
        );
        let mut select = self.connection.prepare(&sql).map_err(sql_error)?;
        let mut found = select.query([]).map_err(sql_error)?;
        let (mut losses, mut left_out) = (vec![Losses::default(); old.layout.width()], 0);
        loop {
            let (mut rows, mut saved) = (Rows::default(), Vec::new());
            while rows.len < ROWS_AT_ONCE
                && let Some(row) = found.next().map_err(sql_error)?
            {
                rows.push(row, old.layout.width());
                saved.push(ValueRef::Integer(row.get(old.layout.width()).map_err(sql_error)?));
            }
            let arrays = convert_rows(old, new, &rows, &mut losses)?;
            let writers: Vec<_> =
                arrays.iter().enumerate().map(|(index, array)| cell_writer(array, new.is_ordered(index))).collect();
            for (row, saved) in saved.into_iter().enumerate() {
                let mut cells = Vec::new();
                writers.iter().for_each(|write| write(&mut cells, row));
                let values = rusqlite::params_from_iter(Cells(&cells).chain(new.is_stamped().then_some(saved)));
                let has_key = new.layout.keys.iter().all(|key| arrays[*key].is_valid(row));
                left_out += u64::from(!has_key || insert.execute(values).map_err(sql_error)? == 0);
            }
            if rows.len < ROWS_AT_ONCE {
                return Ok((losses, left_out));
            }
        }
    }
}

fn convert_rows(old: &Table, new: &Table, rows: &Rows, losses: &mut [Losses]) -> Result<Vec<ArrayRef>> {
    let decoded = old.decode(rows);
    if let Some(failure) = decoded.failures.first() {
        flowloom_model::bail!("{}", failure.message);
    }
    let mut converted: Vec<ArrayRef> =
        new.layout.schema.fields.iter().map(|field| arrays::unset(&field.ty, rows.len)).collect();
    for (index, (array, losses)) in decoded.columns.iter().zip(losses).enumerate() {
        match new.layout.position(&old.layout.columns[index]) {
            None => losses.dropped += (array.len() - array.null_count()) as u64,
            Some(position) if new.layout.ty(position) == old.layout.ty(index) => converted[position] = array.clone(),
            Some(position) => converted[position] = convert_column(array, new.layout.ty(position), losses)?,
        }
    }
    Ok(converted)
}

fn convert_column(array: &ArrayRef, ty: &Type, losses: &mut Losses) -> Result<ArrayRef> {
    let (write, mut reader) = (json_write::value_writer(array), ValueReader::new(ty, array.len()));
    for row in 0..array.len() {
        let value = convert(serde_json::from_str(&scalar_write::text(|out| write(out, row)))?, ty, losses);
        reader.push(&value.to_string()).map_err(flowloom_model::Error::new)?;
    }
    Ok(reader.finish())
}

/// The nearest value that fits the type.
fn convert(value: Value, ty: &Type, losses: &mut Losses) -> Value {
    match (value, ty) {
        (Value::Null, _) => Value::Null,
        (Value::Array(items), Type::List(item)) => {
            items.into_iter().map(|value| convert(value, item, losses)).collect()
        }
        (Value::Array(items), _) if items.is_empty() => Value::Null,
        (Value::Object(mut page), Type::Page(schema)) => {
            let mut kept = serde_json::Map::new();
            for field in &schema.fields {
                let value = page.remove(&*field.name).unwrap_or_default();
                kept.insert(field.name.to_string(), convert(value, &field.ty, losses));
            }
            losses.dropped += page.values().filter(|value| !value.is_null()).count() as u64;
            Value::Object(kept)
        }
        (value, Type::List(item)) => Value::Array(vec![convert(value, item, losses)]),
        (value, ty) => {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            if ValueReader::new(ty, 1).push(&value.to_string()).is_ok() {
                losses.rounded += u64::from(*ty == Type::Double && !is_exact_as_double(&text));
                return value;
            }
            if let Some(rounded) = rounded(&text, ty) {
                losses.rounded += 1;
                return rounded.into();
            }
            losses.cleared += 1;
            losses.example.get_or_insert_with(|| excerpt(&value.to_string()).into());
            Value::Null
        }
    }
}

fn is_exact_as_double(text: &str) -> bool {
    let digits = |text: &str| text.replace(['-', '+', '.'], "").trim_matches('0').to_owned();
    text.contains(['e', 'E'])
        || scalar_read::double(text).is_some_and(|value| digits(&value.to_string()) == digits(text))
}

/// A number with too many places, rounded half away from zero.
fn rounded(text: &str, ty: &Type) -> Option<String> {
    let places = match ty {
        Type::Decimal(places) => *places,
        Type::Integer => 0,
        _ => return None,
    };
    let (whole, fraction) =
        text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
    let (kept, rest) = fraction.split_at_checked(places.into())?;
    let away = if whole.starts_with('-') { -1 } else { 1 };
    let unscaled = scalar_read::decimal(&format!("{whole}.{kept}0"), places)? + if rest >= "5" { away } else { 0 };
    Some(scalar_write::text(|out| scalar_write::decimal(out, unscaled, places)))
        .filter(|text| ValueReader::new(ty, 1).push(text).is_ok())
}
