//! Interaction ids, and the decisions that are stored under them until their responses come.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, StringViewBuilder, TimestampMicrosecondArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::TimestampMicrosecondType;
use flowloom_model::data_set::{FilesMode, SaveMode, Storage};
use flowloom_model::{Catalog, Field, Result, Schema, SchemaRef, Type};
use flowloom_records::json_read::excerpt;
use flowloom_records::stream::Lookup;
use flowloom_records::{Batch, Column, Rows, arrays, mix, mix_text};

use super::adaptive::{SCORED, stored_scores};
use super::part::Part;
use super::round::Round;
use super::{RESULT, built_in};
use crate::exec::Setup;
use crate::plan::{DataSetUse, WriteSettings};

pub const RESULTS: usize = 1;
pub const MODELS: usize = 2;
const EXPIRES: usize = 3;

static DECISION: LazyLock<SchemaRef> = LazyLock::new(|| {
    let list = |item: &SchemaRef| Type::list_of(Type::Page(item.clone()));
    let fields = [
        ("InteractionID", Type::Text),
        ("Results", list(&RESULT)),
        ("Models", list(&SCORED)),
        ("Expires", Type::DateTime),
    ];
    Schema::new(None, fields.map(|(name, ty)| Field::new(name, ty)).into())
});

pub fn reading(catalog: &Catalog) -> DataSetUse {
    built_in::keyed_by_first("StoredDecisions", &DECISION, Storage::Decisions { home: catalog.decision_home() })
}

/// Tells the host that the adaptive models are on a server, where they are. It is never read, and has its own name so
/// that a flow which stores decisions doesn't seem to read them.
pub fn home_of_models(catalog: &Catalog) -> Option<DataSetUse> {
    let storage = Storage::Decisions { home: Some(catalog.decision_home()?) };
    Some(built_in::keyed_by_first("AdaptiveModels", &DECISION, storage))
}

pub fn writing(catalog: &Catalog) -> DataSetUse {
    let write = WriteSettings {
        schema: DECISION.clone(),
        save: SaveMode::Upsert,
        files: FilesMode::default(),
        roll_every: None,
        in_background: false,
    };
    DataSetUse { write: Some(write), ..reading(catalog) }
}

/// Makes ids of the run, the source row and the record's identity. Those of one run rise, which keeps storing quick.
#[derive(Clone, Copy)]
pub struct Naming {
    nonce: u64,
    salt: u64,
    /// Within a called flow a record's position depends on its batch.
    by_position: bool,
}

impl Naming {
    pub fn new(setup: &Setup<'_>) -> Self {
        let nonce = setup.options().nonce;
        Self { nonce, salt: mix_text(nonce, &setup.place()), by_position: !setup.is_called() }
    }

    pub fn ids(self, customers: &Batch) -> Column {
        let ids = customers.ids.clone();
        Column::deferred(move || {
            let (rows, mut text) = (ids.rows(), String::new());
            let mut texts = StringViewBuilder::with_capacity(rows.len());
            for ((row, identity), position) in rows.iter().zip(ids.identities()).zip(ids.positions()) {
                let record = mix(mix(self.salt, *identity), if self.by_position { *position } else { 0 });
                // Calls to a server are all the first row of their source, and their identities count up.
                let row = if *row == 0 { u64::from(*identity as u32) } else { *row };
                text.clear();
                _ = write!(text, "{:012x}{row:08x}{:016x}", self.nonce >> 16, record);
                texts.append_value(&text);
            }
            Arc::new(texts.finish())
        })
    }
}

/// A list of pages for each customer, of the first properties of a flat part.
pub fn listed(results: Option<&Part>, schema: &SchemaRef, customers: usize) -> ArrayRef {
    let Some(results) = results else { return arrays::unset(&Type::list_of(Type::Page(schema.clone())), customers) };
    let mut lengths = vec![0; customers];
    (0..results.len()).for_each(|row| lengths[results.owner(row)] += 1);
    let columns = results.columns[..schema.fields.len()].iter().map(|column| column.array().clone()).collect();
    arrays::list(OffsetBuffer::from_lengths(lengths), arrays::page(schema, columns, None, results.len()))
}

/// The record to store for each of the round's customers.
pub fn to_store(results: Option<&Part>, round: &Round<'_>, period: i64) -> Batch {
    let expires =
        TimestampMicrosecondArray::from(vec![round.clock.now.saturating_add(period)]).with_timezone(arrays::UTC);
    round.customers.with_columns(vec![
        round.interactions.clone(),
        listed(results, &RESULT, round.len()).into(),
        stored_scores(results, round).into(),
        Column::repeated(Arc::new(expires), round.len()),
    ])
}

/// The stored decisions that some ids name.
pub struct Retrieved {
    pub decisions: Batch,
    /// For each id, the row of its decision, or null.
    pub rows: Rows,
}

impl Retrieved {
    /// `fail` hears of each id that has none.
    pub fn fetch(lookup: &dyn Lookup, ids: &ArrayRef, now: i64, mut fail: impl FnMut(usize, String)) -> Result<Self> {
        let decisions = lookup.fetch(std::slice::from_ref(ids))?;
        let expiries = decisions.array(EXPIRES).as_primitive::<TimestampMicrosecondType>().values();
        let stored =
            decisions.array(0).as_string_view().iter().zip(0..).filter(|(_, row)| expiries[*row as usize] > now);
        let stored: HashMap<Option<&str>, u32> = stored.collect();
        let row = |(index, id): (usize, Option<&str>)| {
            let row = stored.get(&id).copied();
            match id {
                _ if row.is_some() => {}
                Some(id) => fail(index, format!("the interaction \"{}\" is unknown or has expired", excerpt(id))),
                None => fail(index, "the interaction's id is null, so its decision is unknown".into()),
            }
            row
        };
        let rows = ids.as_string_view().iter().enumerate().map(row).collect();
        Ok(Self { decisions, rows })
    }

    /// A property of each id's decision.
    pub fn column(&self, index: usize) -> ArrayRef {
        arrays::take(self.decisions.array(index), &self.rows)
    }

    pub fn expiries(&self) -> ArrayRef {
        self.column(EXPIRES)
    }
}
