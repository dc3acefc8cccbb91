//! A read by key sees a run's earlier writes. With the writes off, they are kept here for it, so that a preview, a
//! test, Why? and what-if give what the run would.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::sort_rows;
use flowloom_model::data_set::{DataSet, SaveMode, Storage};
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::history::without_repeats;
use flowloom_records::json_write::record_texts;
use flowloom_records::stream::{Lookup, Sink};
use flowloom_records::{Batch, Turn};
use parking_lot::Mutex;

use super::job::Job;
use crate::computed::decode_json;
use crate::plan::{DataSetUse, Node, Plan, Work};

/// What a write takes besides its key and its record.
const BYTES_OF_A_WRITE: usize = 200;

impl Node {
    /// This node, and those of all that runs inside it, each with its plan.
    pub(super) fn with_called(&self) -> Vec<(Option<&Plan>, &Node)> {
        fn visit<'a>(plan: &'a Plan, found: &mut Vec<(Option<&'a Plan>, &'a Node)>) {
            for node in &plan.nodes {
                found.push((Some(plan), node));
                node.task.calls.iter().for_each(|callee| visit(callee, found));
            }
        }
        let mut found = vec![(None, self)];
        self.task.calls.iter().for_each(|callee| visit(callee, &mut found));
        found
    }
}

impl Plan {
    /// The rule ids of the data sets that these nodes read by key.
    fn read_by_key(&self, members: &[usize]) -> HashSet<&str> {
        let nodes = members.iter().flat_map(|member| self.nodes[*member].with_called());
        let uses = nodes.flat_map(|(plan, node)| {
            let sources = node.task.sides.iter().filter_map(|side| side.by_key);
            let sources = sources.filter_map(move |source| plan.unwrap_or(self).nodes[source].task.data_set.as_ref());
            sources.chain(node.task.helpers.iter().filter(|used| used.write.is_none()))
        });
        uses.map(|used| used.data_set.rule_id.as_str()).collect()
    }

    /// Of `candidates`, the nodes that save to what `readers` read by key, each with that data set.
    pub(crate) fn savers(&self, candidates: &[usize], readers: &[usize]) -> Vec<(usize, &DataSet)> {
        let read = self.read_by_key(readers);
        let mut savers = Vec::new();
        for &candidate in candidates.iter().filter(|_| !read.is_empty()) {
            let uses = self.nodes[candidate].with_called().into_iter().flat_map(|(_, node)| &node.task.data_set);
            let saved = uses.filter(|used| used.write.is_some()).map(|used| &*used.data_set);
            savers.extend(saved.filter(|it| read.contains(it.rule_id.as_str())).map(|it| (candidate, it)));
        }
        savers
    }
}

impl Job {
    /// The members, and the nodes that it takes to save what they read. A way through another call is left out, as
    /// looking at one shape must not set off a call below it.
    pub(crate) fn with_savers(&self, plan: &Plan, members: &[usize]) -> Vec<usize> {
        if !(self.is_sound && plan.primary.is_some_and(|primary| members.contains(&primary))) {
            return members.to_vec();
        }
        let (main_path, mut all) = (plan.main_path(), BTreeSet::from_iter(members.iter().copied()));
        let can_join = |node: &Node| {
            !matches!(node.task.work, Work::Gather(_))
                && node.with_called().iter().all(|(_, inner)| inner.task.outgoing.is_none())
        };
        loop {
            let so_far = Vec::from_iter(all.iter().copied());
            for (saver, _) in plan.savers(&main_path, &so_far) {
                let way = plan.upstream_with_retries(saver);
                if way.iter().all(|node| all.contains(node) || can_join(&plan.nodes[*node])) {
                    all.extend(way);
                }
            }
            if all.len() == so_far.len() {
                return so_far;
            }
        }
    }
}

/// The data sets that a run with its writes off both saves to and reads by key.
#[derive(Default)]
pub struct Unsaved(HashMap<String, Arc<Table>>);

impl Unsaved {
    pub fn new(plan: &Plan, members: &[usize], memory_limit: u64) -> Self {
        let table = |data_set: &DataSet| {
            let schema = data_set.schema.clone()?;
            let keys = data_set.keys.iter().map(|key| schema.index_of(key)).collect::<Option<_>>()?;
            let (name, is_history) = (data_set.name.clone(), matches!(data_set.storage, Storage::History { .. }));
            let table = Table { name, schema, keys, is_history, memory_limit, log: Mutex::default() };
            Some((data_set.rule_id.clone(), Arc::new(table)))
        };
        Self(plan.savers(members, members).into_iter().filter_map(|(_, data_set)| table(data_set)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// There is none for a data set that is not read.
    pub fn sink(&self, used: &DataSetUse) -> Option<Arc<dyn Sink>> {
        let save = match (used.write.as_ref()?.save, &used.data_set.storage) {
            (SaveMode::Insert, Storage::Store(_)) => SaveMode::Upsert,
            (save, _) => save,
        };
        Some(Arc::new(Saver { table: self.0.get(&used.data_set.rule_id)?.clone(), save }))
    }

    pub fn laid_over(&self, used: &DataSetUse, stored: Arc<dyn Lookup>) -> Arc<dyn Lookup> {
        match self.0.get(&used.data_set.rule_id) {
            Some(table) => Arc::new(Overlay { table: table.clone(), stored }),
            None => stored,
        }
    }
}

struct Table {
    name: String,
    schema: SchemaRef,
    keys: Vec<usize>,
    /// It keeps all the records of a key.
    is_history: bool,
    memory_limit: u64,
    log: Mutex<Log>,
}

/// It sorts as its columns do, and starts with the key of its first few columns.
type Key = Box<[u8]>;

#[derive(Default)]
struct Log {
    /// Each key's writes, with the records as JSON.
    writes: BTreeMap<Key, Vec<(SaveMode, String)>>,
    /// The key of each write, for taking the latest back.
    order: Vec<Key>,
    bytes: u64,
}

fn keys_of<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>) -> Vec<Key> {
    let columns: Vec<_> = columns.into_iter().map(|column| (column.clone(), false)).collect();
    sort_rows(&columns).iter().map(|row| row.data().into()).collect()
}

impl Table {
    fn keys_of(&self, records: &Batch) -> Vec<Key> {
        keys_of(self.keys.iter().map(|key| records.array(*key)))
    }
}

struct Saver {
    table: Arc<Table>,
    save: SaveMode,
}

impl Sink for Saver {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        let Self { table, save } = self;
        let records = table.keys_of(batch).into_iter().zip(record_texts(&table.schema, batch));
        turn.in_order(|| {
            let Log { writes, order, bytes } = &mut *table.log.lock();
            for (key, record) in records {
                let earlier = writes.entry(key.clone()).or_default();
                let is_taken = earlier.last().is_some_and(|(last, _)| *last != SaveMode::Delete);
                if table.is_history || *save != SaveMode::Insert || !is_taken {
                    *bytes += (BYTES_OF_A_WRITE + 2 * key.len() + record.len()) as u64;
                    earlier.push((*save, record));
                    order.push(key);
                }
            }
            if *bytes > table.memory_limit {
                let (name, limit) = (&table.name, table.memory_limit >> 20);
                bail!("the flow reads back what it saves to {name}, and only a run can keep over {limit} MB of that");
            }
            Ok(())
        })
    }

    fn mark(&self) -> Option<usize> {
        Some(self.table.log.lock().order.len())
    }

    fn roll_back(&self, mark: usize) {
        let Log { writes, order, .. } = &mut *self.table.log.lock();
        for key in order.drain(mark.min(order.len())..) {
            writes.get_mut(&key).and_then(Vec::pop);
        }
    }
}

struct Overlay {
    table: Arc<Table>,
    stored: Arc<dyn Lookup>,
}

impl Lookup for Overlay {
    fn fetch(&self, keys: &[ArrayRef]) -> Result<Batch> {
        let (table, stored) = (&self.table, self.stored.fetch(keys)?);
        let (log, asked) = (table.log.lock(), BTreeSet::from_iter(keys_of(keys)));
        let written = asked
            .iter()
            .flat_map(|start| log.writes.range::<Key, _>(start..).take_while(move |(key, _)| key.starts_with(start)));
        let mut written = written.filter(|(_, writes)| !writes.is_empty()).peekable();
        if written.peek().is_none() {
            return Ok(stored);
        }
        let after_stored = |records: Vec<&String>| -> Result<Batch> {
            let (first, len) = (stored.len(), records.len());
            let unsaved =
                Batch::from_arrays(decode_json(&table.schema, records.into_iter()).columns, first as u64, len);
            Batch::concat(&[Batch::from_arrays(stored.arrays(), 0, first), unsaved])
        };
        if table.is_history {
            let records = written.flat_map(|(_, writes)| writes).map(|(_, record)| record);
            return Ok(without_repeats(&after_stored(records.collect())?));
        }
        let mut winners: BTreeMap<Key, usize> = table.keys_of(&stored).into_iter().zip(0..).collect();
        let mut records = Vec::new();
        for (key, writes) in written {
            match writes.as_slice() {
                [(SaveMode::Insert, _)] if winners.contains_key(key) => {}
                [] | [.., (SaveMode::Delete, _)] => _ = winners.remove(key),
                [.., (_, record)] => {
                    winners.insert(key.clone(), stored.len() + records.len());
                    records.push(record);
                }
            }
        }
        Ok(after_stored(records)?.select(winners.into_values().map(|row| row as u32).collect::<Vec<_>>().into()))
    }
}
