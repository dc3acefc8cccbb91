//! Sends failed records on from where they failed. Those that failed at the source are read from it again, so that a
//! corrected file or setting takes effect.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use flowloom_model::{Result, Schema, bail};
use flowloom_records::Repeats;
use flowloom_records::host::FailedRecord;
use flowloom_records::stream::ReadFailure;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::driver::{Entry, Feed};
use crate::computed::{self, decode_json};
use crate::plan::{Node, Plan};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reprocess {
    failures: Vec<FailedRecord>,
    source_rows: Option<u64>,
}

impl Reprocess {
    pub fn new(failures: &[FailedRecord], source_rows: Option<u64>) -> Self {
        Self { failures: failures.to_vec(), source_rows }
    }

    fn at<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a FailedRecord> {
        self.failures.iter().filter(|failed| failed.place == node.place)
    }

    pub fn enters(&self, node: &Node) -> bool {
        self.at(node).next().is_some()
    }

    /// The nodes at which records go in again.
    pub fn entrances(&self, plan: &Plan) -> Vec<usize> {
        plan.main_path()
            .into_iter()
            .filter(|index| self.enters(&plan.nodes[*index]) && !spoils_a_table(plan, *index))
            .collect()
    }

    /// The records that have no way in. They stay failed.
    pub fn stranded<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = FailedRecord> {
        const REASON: &str = " (it can't be sent on by itself: run the whole flow again)";
        let places: Vec<&str> =
            self.entrances(plan).into_iter().map(|index| plan.nodes[index].place.as_str()).collect();
        self.failures.iter().filter(move |failed| !places.contains(&failed.place.as_str())).map(|failed| FailedRecord {
            message: format!("{}{REASON}", failed.message.trim_end_matches(REASON)),
            ..failed.clone()
        })
    }

    /// Leaves of a source's records those that failed there.
    pub fn narrow(&self, feed: &mut Feed, source: &Node) {
        let Entry::Source { only } = &mut feed.entry else { return };
        if let Some(reread) = feed.source.as_stream().and_then(|stream| stream.rereader()) {
            let records: Vec<String> = self.at(source).map(|failed| failed.record.clone()).collect();
            let count = records.len() as u64;
            let again =
                computed::source(count, move |range| Ok(reread(&records[range.start as usize..range.end as usize])));
            feed.source = Box::new(crate::Relabelling(again, source.task.output().clone()));
            return;
        }
        only.insert(self.at(source).map(|failed| failed.row).collect()).sort_unstable();
    }

    pub fn feed(&self, node: &Node, station: usize) -> Feed {
        let (failures, schema): (Vec<FailedRecord>, _) = (self.at(node).cloned().collect(), node.input.clone());
        // Several records may have come of one row, and their calls must not share a key.
        let mut repeats = Repeats::default();
        let identities = UInt64Array::from_iter_values(failures.iter().map(|failed| repeats.own(failed.row)));
        let source = computed::source(failures.len() as u64, move |range| {
            let failures = &failures[range.start as usize..range.end as usize];
            let mut decoded = decode_json(&schema, failures.iter().map(|failed| &failed.record));
            for (index, failed) in failures.iter().enumerate() {
                let Some((old, new)) = renamed(&serde_json::from_str(&failed.record).unwrap_or_default(), &schema)
                else {
                    continue;
                };
                let message = format!(
                    "it has {old} from before a change, and no {new}. Take the change back to reprocess it, or run \
                     the whole flow again"
                );
                decoded.failures.retain(|other| other.index != index);
                decoded.failures.push(ReadFailure { index, message, record: failed.record.clone() });
            }
            decoded.failures.sort_by_key(|failure| failure.index);
            let rows: ArrayRef = Arc::new(UInt64Array::from_iter_values(failures.iter().map(|failed| failed.row)));
            decoded.columns.extend([rows, Arc::new(identities.slice(range.start as usize, failures.len()))]);
            Ok(decoded)
        });
        Feed { source, station, entry: Entry::Repeated, position: 0, done: 0 }
    }

    pub fn refuse_changed_source(&self, rows: u64) -> Result<()> {
        match self.source_rows {
            Some(before) if before != rows => bail!(
                "the source had {before} records and now has {rows}, so the failed ones can't be found again; \
                 run the whole flow"
            ),
            _ => Ok(()),
        }
    }
}

/// Whether a total, a rank or a window of only the records from here would be saved under the key of the whole one.
fn spoils_a_table(plan: &Plan, entrance: usize) -> bool {
    let mut holders = plan.downstream_of(&[entrance]);
    holders.retain(|node| plan.nodes[*node].holds_records() && !plan.nodes[*node].task.only_reorders);
    let below = plan.downstream_of(&holders).into_iter().flat_map(|node| plan.nodes[node].with_called());
    let mut saved = below.flat_map(|(_, node)| &node.task.data_set).filter(|used| used.write.is_some());
    saved.any(|used| used.data_set.storage.is_table() && !used.data_set.keys.is_empty())
}

/// A value that the schema has no property for, and a property that has no value: what a rename leaves. Sending the
/// record on would lose that value.
fn renamed(record: &Value, schema: &Schema) -> Option<(String, Arc<str>)> {
    if let Value::Array(items) = record {
        return items.iter().find_map(|item| renamed(item, schema));
    }
    let (entries, same) = (record.as_object()?, |a: &str, b: &str| a.to_lowercase() == b.to_lowercase());
    let lost = entries.iter().find(|(key, value)| !value.is_null() && !schema.names().any(|name| same(name, key)));
    let here = lost.and_then(|(old, _)| {
        let new = schema.fields.iter().find(|field| !entries.keys().any(|key| same(key, &field.name)))?;
        Some((old.clone(), new.name.clone()))
    });
    here.or_else(|| schema.fields.iter().find_map(|field| renamed(entries.get(&*field.name)?, field.ty.pages()?)))
}
