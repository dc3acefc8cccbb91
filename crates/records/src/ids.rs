//! Which record is which, and in what order they come.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt32Array, UInt64Array};
use arrow::datatypes::{UInt32Type, UInt64Type};
use flowloom_model::Result;

use crate::column::concatenated;
use crate::{Carried, Column, Rows, Selection};

/// The hidden identity of each record. None of it depends on batch size or thread count.
#[derive(Debug, Clone)]
pub struct Ids {
    row: Column,
    identity: Column,
    position: Column,
    ordinals: Vec<Column>,
    pub carried: Carried,
    /// Stands for the shape that the records are in, so that two shapes never make the same copies of one record.
    pub shape: u64,
}

/// Scrambles two numbers into one (the SplitMix64 finaliser), for identities and seeded draws.
pub fn mix(a: u64, b: u64) -> u64 {
    let scramble = |mut z: u64| {
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    scramble(scramble(a.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ b)
}

/// A hash of text that never changes, since choices that must last depend on it.
pub fn mix_text(seed: u64, text: &str) -> u64 {
    text.bytes().fold(seed, |hash, byte| mix(hash, byte.into()))
}

/// Gives each repeat of an identity one of its own. The first keeps it.
#[derive(Default)]
pub struct Repeats(HashMap<u64, u64>);

impl Repeats {
    pub fn own(&mut self, mut identity: u64) -> u64 {
        loop {
            match *self.0.entry(identity).and_modify(|repeats| *repeats += 1).or_default() {
                0 => return identity,
                repeats => identity = mix(!identity, repeats),
            }
        }
    }

    fn forget(&mut self) {
        // Clearing takes as long as the table is large.
        self.0.clear();
        self.0.shrink_to(16);
    }
}

fn numbers(values: impl IntoIterator<Item = u64>) -> Column {
    Column::Ready(Arc::new(UInt64Array::from_iter_values(values)))
}

impl Ids {
    /// The ids of records that a source gives, by their row from 0.
    pub fn of_rows(rows: impl IntoIterator<Item = u64>) -> Self {
        let row = numbers(rows);
        Self {
            identity: row.clone(),
            position: row.clone(),
            row,
            ordinals: Vec::new(),
            carried: Carried::default(),
            shape: 0,
        }
    }

    /// For a source that knows its records by something other than their rows.
    pub fn known_as(self, identities: Vec<u64>) -> Self {
        Self { identity: numbers(identities), ..self }
    }

    /// The row in the source, from 0.
    pub fn rows(&self) -> &[u64] {
        self.row.array().as_primitive::<UInt64Type>().values()
    }

    /// Differs between the records that one source row has become. Draws depend on it.
    pub fn identities(&self) -> &[u64] {
        self.identity.array().as_primitive::<UInt64Type>().values()
    }

    /// The place in the source or, below a shape that reorders, in that shape's output.
    pub fn positions(&self) -> &[u64] {
        self.position.array().as_primitive::<UInt64Type>().values()
    }

    /// The record's number at each fan-out that it passed. With the position, they order united paths.
    pub fn ordinals(&self) -> Vec<&[u32]> {
        self.ordinals.iter().map(|level| &level.array().as_primitive::<UInt32Type>().values()[..]).collect()
    }

    /// The position in the outermost flow, also for a record inside a called one. It orders what is saved.
    pub fn outer_positions(&self) -> &[u64] {
        self.outer_position().array().as_primitive::<UInt64Type>().values()
    }

    fn outer_position(&self) -> &Column {
        self.carried.get(Carried::OUTER_POSITION).and_then(<[Column]>::first).unwrap_or(&self.position)
    }

    /// For a called flow: numbers the records from `first`, and keeps who they are.
    pub fn renumbered(&self, first: u64) -> Self {
        let position = numbers(first..first + self.rows().len() as u64);
        let mut ids = Self { position, ordinals: Vec::new(), ..self.clone() };
        ids.carried.put(Carried::OUTER_POSITION, vec![self.outer_position().clone()]);
        ids
    }

    /// Makes the records the rows of a source from `first` on, and keeps their order.
    pub fn with_rows_from(self, first: u64) -> Self {
        Self { row: numbers(first..first + self.positions().len() as u64), ..self }
    }

    /// Ids that were stored as their rows and identities. Positions start at `first`.
    pub fn restored(rows: ArrayRef, identities: ArrayRef, first: u64) -> Self {
        let position = numbers(first..first + rows.len() as u64);
        Self {
            row: rows.into(),
            identity: identities.into(),
            position,
            ordinals: Vec::new(),
            carried: Carried::default(),
            shape: 0,
        }
    }

    /// Takes off the last two columns, which [`Ids::to_arrays`] gave.
    pub fn split_off(columns: &mut Vec<ArrayRef>, first: u64) -> Self {
        let stored = columns.split_off(columns.len() - 2);
        Self::restored(stored[0].clone(), stored[1].clone(), first)
    }

    /// The rows and the identities, for storing.
    pub fn to_arrays(&self) -> [ArrayRef; 2] {
        [self.row.array().clone(), self.identity.array().clone()]
    }

    /// Tells apart the copies that a fan-out made: each record gets its number among those of its original.
    /// Only a sole copy keeps the original's identity. A first one that did would give its siblings' to its own copies.
    pub fn fanned_out(mut self, ordinals: Vec<u32>) -> Self {
        let child = |(row, parent): (usize, &u64)| match ordinals[row..] {
            [0] | [0, 0, ..] => *parent,
            _ => mix(*parent, self.shape ^ u64::from(ordinals[row])),
        };
        self.identity = numbers(self.identities().iter().enumerate().map(child));
        self.ordinals.push(Column::Ready(Arc::new(UInt32Array::from(ordinals))));
        self
    }

    /// As [`Ids::fanned_out`], where each of the `len` records has become exactly one.
    pub fn passed_fan_out(mut self, len: usize) -> Self {
        self.ordinals.push(Column::Ready(Arc::new(UInt32Array::from(vec![0; len]))));
        self
    }

    /// As if the `len` records had passed at least this many fan-outs.
    pub fn deepen(&mut self, levels: usize, len: usize) {
        if self.ordinals.len() < levels {
            self.ordinals.resize(levels, Column::repeated(Arc::new(UInt32Array::from(vec![0])), len));
        }
    }

    /// Ids for what is made within a record, such as a strategy's results. Each has the id of the record at its row
    /// of `owners`, or at its own row, with its tag mixed into the identity. Nothing is computed until it is read.
    pub fn tagged(&self, owners: Option<&Rows>, tags: &Column) -> Self {
        let mut ids = owners.map_or_else(|| self.clone(), |rows| self.select(&mut Selection::new(rows.clone())));
        let (own, tags) = (ids.identity, tags.clone());
        ids.identity = Column::deferred(move || {
            let [own, tags] = [&own, &tags].map(|column| column.array().as_primitive::<UInt64Type>().values());
            Arc::new(UInt64Array::from_iter_values(own.iter().zip(tags).map(|(own, tag)| mix(*own, *tag))))
        });
        ids
    }

    /// Records that keep who they are, and take the place in the order of those that set them off.
    pub fn set_off_by(self, triggers: Ids, ordinals: Vec<u32>) -> Self {
        let Ids { position, ordinals: mut levels, .. } = triggers;
        levels.push(Column::Ready(Arc::new(UInt32Array::from(ordinals))));
        Self { position, ordinals: levels, ..self }
    }

    /// Tells each record from others that were made of the same one, by mixing a number into its identity.
    pub fn told_apart(self, numbers_to_mix: impl IntoIterator<Item = u64>) -> Self {
        let mixed = self.identities().iter().zip(numbers_to_mix).map(|(identity, number)| mix(*identity, number));
        Self { identity: numbers(mixed), ..self }
    }

    /// For united paths in source order, which can bring a record several times.
    pub fn repeats_told_apart(self) -> Self {
        let sources = || self.positions().chunk_by(|a, b| a == b);
        if sources().all(|copies| copies.len() == 1) {
            return self;
        }
        let (mut identities, mut repeats, mut done) = (self.identities().to_vec(), Repeats::default(), 0);
        for count in sources().map(<[u64]>::len) {
            repeats.forget();
            identities[done..][..count].iter_mut().for_each(|identity| *identity = repeats.own(*identity));
            done += count;
        }
        Self { identity: numbers(identities), ..self }
    }

    pub fn select(&self, selection: &mut Selection) -> Self {
        self.map(|column| selection.of(column))
    }

    /// Of one or more batches, each with its length.
    pub(crate) fn concat(parts: &[(&Self, usize)]) -> Result<Self> {
        let join =
            |column: fn(&Self) -> &Column| concatenated(parts.iter().map(|(ids, _)| column(ids).array().clone()));
        let ordinals = |level: usize| {
            concatenated(parts.iter().map(|(ids, len)| match ids.ordinals.get(level) {
                Some(column) => column.array().clone(),
                None => Arc::new(UInt32Array::from(vec![0; *len])) as ArrayRef,
            }))
        };
        let levels = parts.iter().map(|(ids, _)| ids.ordinals.len()).max().unwrap_or(0);
        Ok(Self {
            row: join(|ids| &ids.row)?,
            identity: join(|ids| &ids.identity)?,
            position: join(|ids| &ids.position)?,
            ordinals: (0..levels).map(ordinals).collect::<Result<_>>()?,
            carried: Carried::concat(&Vec::from_iter(parts.iter().map(|(ids, len)| (&ids.carried, *len)))),
            shape: parts[0].0.shape,
        })
    }

    pub(crate) fn map(&self, mut each: impl FnMut(&Column) -> Column) -> Self {
        Self {
            row: each(&self.row),
            identity: each(&self.identity),
            position: each(&self.position),
            carried: self.carried.map(&mut each),
            shape: self.shape,
            ordinals: self.ordinals.iter().map(each).collect(),
        }
    }
}
