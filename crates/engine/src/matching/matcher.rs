//! A running match: against an index in memory, one on disk, or a data set that is read by keys.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use flowloom_expr::{Failures, Frame};
use flowloom_model::Result;
use flowloom_records::stream::Lookup;
use flowloom_records::{Batch, arrow_error};
use parking_lot::Mutex;

use super::Matching;
use super::index::{Index, IndexBuilder, Matches, complete_keys};
use super::keys::Keys;
use super::on_disk::OnDisk;
use crate::exec::{Callable, Context, Setup};

/// How many records move to disk at a time.
const SPILL_ROWS: usize = 8192;

enum Held {
    InMemory(Arc<Index>),
    OnDisk(OnDisk),
}

enum Secondary {
    Read(Arc<Held>),
    ByKey {
        lookup: Arc<dyn Lookup>,
        between: Option<Box<Callable>>,
        pairs: Vec<usize>,
        reported: Mutex<HashSet<String>>,
    },
}

pub struct Matcher {
    matching: Matching,
    secondary: Secondary,
    asked: Option<Arc<crate::testing::AskedKeys>>,
}

impl Matching {
    pub fn start(&self, setup: &Setup<'_>) -> Result<Matcher> {
        let secondary = match &self.by_key {
            Some(by_key) => {
                let (lookup, between) = setup.open_lookup(by_key.source, self.from)?;
                Secondary::ByKey {
                    lookup,
                    between: between.map(Box::new),
                    pairs: by_key.pairs.clone(),
                    reported: Mutex::default(),
                }
            }
            None => {
                let keys: Vec<_> = self.pairs.iter().map(|pair| (pair.secondary.path(), &pair.ty)).collect();
                Secondary::Read(setup.share(self.from, &format!("{keys:?} {:?}", self.unread), || self.read(setup))?)
            }
        };
        Ok(Matcher { matching: self.clone(), secondary, asked: setup.options().asked_keys.clone() })
    }

    fn read(&self, setup: &Setup<'_>) -> Result<Held> {
        let (budget, host) = (setup.memory_share(), setup.host());
        let (mut index, mut on_disk) = (IndexBuilder::default(), None::<OnDisk>);
        setup.read_side(self.from, |batch| {
            if let Some(on_disk) = &mut on_disk {
                return on_disk.push(&self.pairs.secondary_keys(&batch), &batch.arrays());
            }
            let keys = Vec::from_iter(
                self.pairs.secondary_keys(&batch).iter().map(flowloom_records::arrays::compact_if_sparse),
            );
            index.push(Keys::new(&keys, batch.len()), &batch.arrays());
            if index.bytes > budget {
                let on_disk = on_disk.insert(OnDisk::create(&batch.arrays(), budget, host)?);
                let held = std::mem::take(&mut index).into_records(&self.schema);
                for first in (0..held.len()).step_by(SPILL_ROWS) {
                    let part = held.slice(first, SPILL_ROWS.min(held.len() - first));
                    on_disk.push(&self.pairs.secondary_keys(&part), &part.arrays())?;
                }
            }
            Ok(())
        })?;
        match on_disk {
            Some(mut on_disk) => on_disk.finish().map(|()| Held::OnDisk(on_disk)),
            None => {
                Ok(Held::InMemory(Arc::new(index.finish(&self.schema, &self.unread, setup.options().thread_count()))))
            }
        }
    }

    /// An index of which each record matches only within its `group`, such as its customer.
    pub fn index_within(&self, secondary: &Batch, groups: ArrayRef) -> Arc<Index> {
        let (mut index, mut keys) = (IndexBuilder::default(), self.pairs.secondary_keys(secondary));
        keys.push(groups);
        index.push(Keys::new(&keys, secondary.len()), &[]);
        Arc::new(index.finish(&flowloom_model::Schema::empty(), &[], 1))
    }

    pub fn find_within(
        &self,
        index: &Arc<Index>,
        frame: &Frame<'_>,
        groups: ArrayRef,
        failures: &mut Failures,
    ) -> Matches {
        let (len, mut keys) = (groups.len(), self.pairs.own_keys(frame, failures));
        keys.push(groups);
        Matches::find(index.clone(), &Keys::new(&keys, len), &complete_keys(&keys, len))
    }

    fn index_of(&self, candidates: Option<Batch>) -> Arc<Index> {
        let mut index = IndexBuilder::default();
        if let Some(candidates) = candidates.filter(|candidates| !candidates.is_empty()) {
            index.push(Keys::new(&self.pairs.secondary_keys(&candidates), candidates.len()), &candidates.arrays());
        }
        Arc::new(index.finish(&self.schema, &self.unread, 1))
    }
}

/// A secondary always has a column, because it has a key.
fn as_batch(columns: Vec<ArrayRef>) -> Batch {
    let len = columns[0].len();
    Batch::from_arrays(columns, 0, len)
}

impl Matcher {
    /// Rows that are not `wanted` match nothing and can't fail; those that have failed or fail here match nothing.
    pub fn find(
        &self,
        batch: &Batch,
        wanted: &BooleanBuffer,
        context: &mut Context<'_, '_>,
        failures: &mut Failures,
    ) -> Result<Matches> {
        self.find_in(&context.frame(batch), wanted, context, failures)
    }

    /// As [`Matcher::find`], for a shape of a rule that has parameters of its own.
    pub fn find_in(
        &self,
        frame: &Frame<'_>,
        wanted: &BooleanBuffer,
        context: &mut Context<'_, '_>,
        failures: &mut Failures,
    ) -> Result<Matches> {
        let (batch, mut anywhere) = (frame.record, Failures::new(frame.record.len()));
        let keys = self.matching.pairs.own_keys(frame, &mut anywhere);
        anywhere.iter().filter(|(row, _)| wanted.value(*row)).for_each(|(row, message)| failures.fail(row, message));
        let wanted = &(wanted & &failures.survivors()) & &complete_keys(&keys, batch.len());
        if let (Some(asked), Some(origin)) = (&self.asked, &self.matching.origin) {
            asked.note(origin, self.matching.pairs.iter().map(|pair| pair.secondary.path()), &keys, &wanted);
        }
        let index = match &self.secondary {
            Secondary::Read(held) => match held.as_ref() {
                Held::InMemory(index) => index.clone(),
                Held::OnDisk(on_disk) => self.matching.index_of(Some(as_batch(on_disk.fetch(&keys, &wanted)?))),
            },
            Secondary::ByKey { lookup, between, pairs, reported } => {
                let rows = BooleanArray::new(wanted.clone(), None);
                let asked = pairs.iter().map(|pair| arrow::compute::filter(&keys[*pair], &rows).map_err(arrow_error));
                let fetched = lookup.fetch(&asked.collect::<Result<Vec<_>>>()?)?;
                self.matching.index_of(match between {
                    None => Some(fetched),
                    Some(between) => {
                        let called = between.call(fetched, context.host())?;
                        let failed = called.failures.into_iter().map(|(_, failed)| failed);
                        failed
                            .filter(|failed| reported.lock().insert(failed.record.clone()))
                            .for_each(|failed| context.fail_elsewhere(failed));
                        called.output
                    }
                })
            }
        };
        Ok(Matches::find(index, &Keys::new(&keys, batch.len()), &wanted))
    }
}
