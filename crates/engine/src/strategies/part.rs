//! The results of many customers, in parts. A customer's list is its results in the first part, then in the second,
//! and so on.
//!
//! For many customers a part is one proposition: a row for each customer, with the proposition's values held once.
//! For few it is all the propositions of each. Expressions broadcast either side, so no step needs to know which.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::UInt64Type;
use flowloom_records::{Column, Rows, Selection, mix};

/// From this many rows on, a few that are picked from a part let go of the rest.
const LARGE_PART: usize = 1 << 14;
/// The bit of a tag that marks a result from Interaction History.
const FROM_HISTORY: u64 = 1;

#[derive(Clone)]
pub struct Part {
    pub columns: Vec<Column>,
    /// Tell a customer's results apart, whatever the layout. Draws depend on them.
    pub tags: Column,
    /// The customer of each row, never falling. Without them, there is one row for each customer.
    pub owners: Option<Rows>,
    /// The rows that are results. All others have been dropped, and can't fail.
    pub live: BooleanBuffer,
}

/// A part and a row in it.
pub type Pick = (usize, usize);

/// The tag of a customer's result with this number, at a source with this salt.
pub fn tag(salt: u64, number: usize, from_history: bool) -> u64 {
    (mix(salt, number as u64) & !FROM_HISTORY) | u64::from(from_history)
}

pub fn tag_column(tags: impl IntoIterator<Item = u64>) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values(tags))
}

/// Each value's number among the equal ones just before it.
pub fn ordinals(rising: &[u32]) -> impl Iterator<Item = usize> {
    rising.chunk_by(|a, b| a == b).flat_map(|run| 0..run.len())
}

impl Part {
    /// New results, each with its customer.
    pub fn new(columns: Vec<Column>, owners: Vec<u32>, salt: u64, from_history: bool) -> Self {
        let tags = tag_column(ordinals(&owners).map(|number| tag(salt, number, from_history))).into();
        Self { columns, tags, live: BooleanBuffer::new_set(owners.len()), owners: Some(owners.into()) }
    }

    pub fn len(&self) -> usize {
        self.live.len()
    }

    #[inline]
    pub fn owner(&self, row: usize) -> usize {
        self.owners.as_ref().map_or(row, |owners| owners.values()[row] as usize)
    }

    pub fn owner_rows(&self) -> Rows {
        self.owners.clone().unwrap_or_else(|| Rows::from_iter_values(0..self.len() as u32))
    }

    pub fn tag_values(&self) -> &[u64] {
        self.tags.array().as_primitive::<UInt64Type>().values()
    }

    pub fn history_rows(&self) -> BooleanBuffer {
        self.tag_values().iter().map(|tag| tag & FROM_HISTORY != 0).collect()
    }

    /// Drops the other rows. There is no part without a result.
    pub fn keeping(mut self, rows: &BooleanBuffer) -> Option<Self> {
        self.live = &self.live & rows;
        self.live.has_true().then_some(self)
    }

    pub fn of_customers(self, wanted: &BooleanBuffer) -> Option<Self> {
        if !wanted.has_false() {
            return Some(self);
        }
        let rows = BooleanBuffer::collect_bool(self.len(), |row| wanted.value(self.owner(row)));
        self.keeping(&rows)
    }

    /// These rows, whose customers never fall.
    pub fn select(&self, rows: Vec<u32>) -> Self {
        let owners = Rows::from_iter_values(rows.iter().map(|row| self.owner(*row as usize) as u32));
        let live = BooleanBuffer::collect_bool(rows.len(), |index| self.live.value(rows[index] as usize));
        let lets_go = self.len() >= LARGE_PART && rows.len() * 4 < self.len();
        let mut selection = Selection::new(rows.into());
        let mut picked = |column: &Column| match selection.of(column) {
            lazy if lets_go && lazy.as_repeated().is_none() => lazy.array().clone().into(),
            lazy => lazy,
        };
        Self {
            columns: self.columns.iter().map(&mut picked).collect(),
            tags: picked(&self.tags),
            owners: Some(owners),
            live,
        }
    }

    /// These rows, which never fall, where a row that comes several times has become as many results.
    pub fn multiplied(&self, rows: Vec<u32>) -> Self {
        let own = self.tag_values();
        let copy = |(row, number): (&u32, usize)| match own[*row as usize] {
            first if number == 0 => first,
            other => tag(other, number, other & FROM_HISTORY != 0),
        };
        Self { tags: tag_column(rows.iter().zip(ordinals(&rows)).map(copy)).into(), ..self.select(rows) }
    }
}

/// The customers that have a result in any of the parts.
pub fn with_results(parts: &[Part], customers: usize) -> BooleanBuffer {
    let mut have = BooleanBufferBuilder::new(customers);
    have.append_n(customers, false);
    for part in parts.iter().filter(|part| part.owners.is_some()) {
        part.live.set_indices().for_each(|row| have.set_bit(part.owner(row), true));
    }
    parts.iter().filter(|part| part.owners.is_none()).fold(have.finish(), |have, part| &have | &part.live)
}

/// All results, customer by customer and each one's in order.
pub fn in_order(parts: &[Part], customers: usize) -> Vec<Pick> {
    let mut starts = vec![0; customers + 1];
    for part in parts {
        part.live.set_indices().for_each(|row| starts[part.owner(row) + 1] += 1);
    }
    (1..=customers).for_each(|customer| starts[customer] += starts[customer - 1]);
    let mut picks = vec![(0, 0); starts[customers]];
    for (number, part) in parts.iter().enumerate() {
        for row in part.live.set_indices() {
            let next = &mut starts[part.owner(row)];
            picks[*next] = (number, row);
            *next += 1;
        }
    }
    picks
}

/// One part whose rows are all results, if there are any.
pub fn flattened(mut parts: Vec<Part>, customers: usize) -> Option<Part> {
    match parts.as_slice() {
        [only] if !only.live.has_false() && only.len() > 0 => parts.pop(),
        _ => gathered(&parts, &in_order(&parts, customers)),
    }
}

/// One part of the picked results, whose customers never fall.
pub fn gathered(parts: &[Part], picks: &[Pick]) -> Option<Part> {
    let first = parts.first().filter(|_| !picks.is_empty())?;
    if parts.len() == 1 {
        return Some(first.select(picks.iter().map(|(_, row)| *row as u32).collect()));
    }
    let owners = Rows::from_iter_values(picks.iter().map(|(part, row)| parts[*part].owner(*row) as u32));
    let mut by_part = Selection::new(Rows::from_iter_values(picks.iter().map(|(part, _)| *part as u32)));
    let mut by_customer = parts.iter().all(|part| part.owners.is_none()).then(|| Selection::new(owners.clone()));
    let mut gather = |pieces: Vec<&Column>| {
        if let Some(values) = pieces.iter().map(|piece| piece.as_repeated().cloned()).collect::<Option<Vec<_>>>() {
            return match values.iter().all(|value| Arc::ptr_eq(value, &values[0])) {
                true => Column::repeated(values[0].clone(), picks.len()),
                false => by_part.of(&Column::joined(values)),
            };
        }
        match &mut by_customer {
            Some(selection) if pieces.iter().all(|piece| piece.is_same(pieces[0])) => selection.of(pieces[0]),
            _ => {
                let arrays: Vec<&dyn Array> = pieces.iter().map(|piece| piece.array().as_ref()).collect();
                arrow::compute::interleave(&arrays, picks).expect("the parts have one schema").into()
            }
        }
    };
    let tags = gather(parts.iter().map(|part| &part.tags).collect());
    let columns = (0..first.columns.len()).map(|index| gather(parts.iter().map(|part| &part.columns[index]).collect()));
    Some(Part { columns: columns.collect(), tags, owners: Some(owners), live: BooleanBuffer::new_set(picks.len()) })
}
