//! Makes the records of finished groups.

use std::ops::Range;
use std::sync::Arc;

use flowloom_expr::{Accumulators, Clock, Failures, Frame};
use flowloom_records::Batch;
use flowloom_records::stream::Decoded;
use parking_lot::Mutex;

use super::Totals;
use crate::computed::{made, with_ids};
use crate::exec::Setup;
use crate::explain::tracer::{Mark, Post, marked};
use crate::matching::{KeySet, Keys};

pub struct Results {
    pub totals: Arc<Totals>,
    parameters: Batch,
    clock: Clock,
    post: Option<Post>,
    /// The groups of the records that are followed, and the marks in each.
    followed: Mutex<(KeySet, Vec<Vec<Mark>>)>,
}

impl Results {
    pub fn new(totals: Arc<Totals>, setup: &Setup<'_>) -> Self {
        let (parameters, clock, post) = (setup.parameters().clone(), setup.clock(), setup.post());
        Self { totals, parameters, clock, post, followed: Mutex::default() }
    }

    /// Notes the records that are followed, so that their groups are too.
    pub fn follow(&self, records: &Batch, keys: &Keys) {
        let (rows, marks): (Vec<u32>, Vec<Mark>) =
            marked(records).iter().map(|(row, mark)| (*row as u32, *mark)).unzip();
        if !rows.is_empty() {
            let (known, of_groups) = &mut *self.followed.lock();
            let (groups, _) = known.insert(&keys.select(&rows));
            of_groups.resize(known.len(), Vec::new());
            groups.iter().zip(marks).for_each(|(group, mark)| of_groups[*group as usize].push(mark));
        }
    }

    /// Adds the totals to the keys of these groups.
    pub fn finish(&self, keys: &Batch, accumulators: &Accumulators, groups: Range<usize>) -> (Batch, Failures) {
        let (mut output, mut failures) = (keys.clone(), Failures::new(keys.len()));
        let frame = Frame::new(keys, &self.parameters, self.clock);
        let values = self.totals.aggregates.finish(accumulators, groups, &frame, &mut failures);
        output.columns.extend(values.into_iter().map(Into::into));
        (output, failures)
    }

    /// Finished groups, which leave from the position `first` on.
    pub fn give(&self, output: &Batch, failures: &Failures, first: u64) -> Decoded {
        let keys = output.with_columns(output.columns[..self.totals.keys.len()].to_vec());
        if let Some(post) = &self.post {
            let (known, of_groups) = &*self.followed.lock();
            for (group, position) in known.find(&Keys::new(&keys.arrays(), keys.len())).into_iter().zip(first..) {
                of_groups.get(group as usize).into_iter().flatten().for_each(|mark| post.release(*mark, position));
            }
        }
        with_ids(made(output, &self.totals.group, &keys, failures), &keys)
    }
}
