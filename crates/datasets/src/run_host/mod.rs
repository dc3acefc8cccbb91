//! The host of a run. It buffers writes, and makes them durable together with the engine's state.

mod commit;
mod following;
mod learning;
mod prepare;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use flowloom_model::data_set::Interval;
use flowloom_model::{Error, Result, SchemaRef};
use flowloom_records::cut::Cut;
use flowloom_records::host::{Access, FailedRecord, Host, ParameterTexts, Prepared, ShapeCounts};
use flowloom_records::models::{Lessons, ModelReader, StoredModel};
use flowloom_records::outside::Outside;
use flowloom_records::stream::{Lookup, Sink, Source};
use flowloom_store::target::{Progress, RunRecord};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::following::Group;
use crate::file_sinks::{Folder, WholeFile};
use crate::read_host::not_prepared;
use crate::remote_stream::Hold;
use crate::table_io::Snapshot;
use crate::tables::Tables;
use crate::{Journal, ReadHost, Surroundings};

/// How much a run buffers at most before it asks for a checkpoint, when keys come in order and when they don't.
const ORDERED_BUFFER_BYTES: u64 = 32 << 20;
const SHUFFLED_BUFFER_BYTES: u64 = 192 << 20;

pub struct RunSettings<'a> {
    pub memory_limit: u64,
    pub max_failures: u64,
    pub real_time: bool,
    pub group: Option<Group>,
    pub checkpoint_every: Option<Interval>,
    /// Set when the run is asked to stop.
    pub stopped: Arc<std::sync::atomic::AtomicBool>,
    /// Fills in how far the run is.
    pub measure: &'a (dyn Fn(&mut Progress) + Sync),
    /// Called when nothing stands in the way of the run any more.
    pub on_prepared: &'a (dyn Fn() -> Result<()> + Sync),
}

/// The host's part of a checkpoint. The state of an outside stream follows it.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// A fingerprint of each input and destination, by what to call it.
    fingerprints: BTreeMap<String, u64>,
    /// The state of each file or folder destination, by place.
    files: BTreeMap<String, Vec<u8>>,
    /// The name that each file of reprocessed records gets, by place.
    beside: BTreeMap<String, PathBuf>,
}

/// What `prepare` has opened.
#[derive(Default)]
struct Opened {
    tables: Tables,
    /// By the place of the first destination that writes each.
    files: BTreeMap<String, Arc<WholeFile>>,
    folders: BTreeMap<String, Arc<Folder>>,
    /// By place.
    sinks: HashMap<String, Arc<dyn Sink>>,
    snapshots: HashMap<String, PathBuf>,
    /// The places of the files that the run also reads.
    read_files: BTreeSet<String>,
    fingerprints: BTreeMap<String, u64>,
    beside: BTreeMap<String, PathBuf>,
}

pub struct RunHost<'a> {
    read: ReadHost,
    journal: &'a Mutex<Journal>,
    run: &'a RunRecord,
    settings: RunSettings<'a>,
    saved: Option<Saved>,
    opened: OnceLock<Opened>,
    stream: Arc<Hold>,
    learning: learning::Learning,
    /// The engine's state at the latest checkpoint of this host, once there has been one.
    engine_state: Mutex<Option<Vec<u8>>>,
    /// In a real-time run: how many rows foreign tables had refused by some moments, from an hour ago on.
    refused_by: Mutex<VecDeque<(Instant, u64)>>,
}

impl<'a> RunHost<'a> {
    /// The caller holds the run's lock. `saved` is the host's part of the checkpoint to continue from.
    pub fn new(
        around: Surroundings,
        journal: &'a Mutex<Journal>,
        run: &'a RunRecord,
        settings: RunSettings<'a>,
        saved: Option<&[u8]>,
    ) -> Result<Self> {
        let saved = saved.map(postcard::take_from_bytes).transpose();
        let saved =
            saved.map_err(|_| Error::new("the checkpoint is from another version of Flowloom; restart the run"))?;
        let (saved, stream) = saved.unzip();
        let stream = Arc::new(Hold { saved: stream.unwrap_or_default().into(), ..Hold::default() });
        let (read, opened, engine_state) =
            (ReadHost::new(around).until(settings.stopped.clone()), OnceLock::new(), Mutex::default());
        Ok(Self {
            read,
            journal,
            run,
            settings,
            saved,
            opened,
            stream,
            learning: learning::Learning::default(),
            engine_state,
            refused_by: Mutex::default(),
        })
    }

    pub fn is_prepared(&self) -> bool {
        self.opened.get().is_some()
    }

    /// The failures that no checkpoint has taken.
    pub fn take_failures(&self) -> Vec<FailedRecord> {
        self.read.take_failures()
    }

    fn paced(&self, mut source: Box<dyn Source>) -> Box<dyn Source> {
        match self.settings.checkpoint_every {
            Some(Interval::Records(every)) if source.as_stream().is_none() => Box::new(Cut::new(source, every)),
            _ => source,
        }
    }

    fn opened(&self) -> Result<&Opened> {
        self.opened.get().ok_or_else(|| Error::new("the run was not prepared"))
    }
}

impl Host for RunHost<'_> {
    fn prepare(&self, accesses: &[Access]) -> Result<Prepared> {
        let opened = self.open_all(accesses)?;
        self.name_group(accesses)?;
        (self.settings.on_prepared)()?;
        self.journal.lock().connections.patience.begin(self.settings.stopped.clone());
        Ok(Prepared { reads_own_writes: self.opened.get_or_init(|| opened).tables.looked_up })
    }

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String> {
        self.read.expand(template, parameters)
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        Ok(self.paced(match self.opened()?.snapshots.get(&access.place) {
            Some(path) => Box::new(Snapshot::open(self.read.table(access)?.clone(), path)?),
            None => self.read.scan(access, Some(&self.stream))?,
        }))
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        self.opened()?.tables.lookup(&self.read, access)
    }

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>> {
        self.read.read_file(access, most_bytes)
    }

    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        let opened = self.opened()?;
        let sink = opened.sinks.get(&access.place).cloned().or_else(|| opened.tables.sink(&access.place));
        sink.ok_or_else(|| not_prepared(access))
    }

    fn log(&self, activity: &str, text: &str) {
        self.read.log(activity, text);
    }

    fn open_models(&self) -> Result<Box<dyn ModelReader + Send>> {
        self.read.open_models()
    }

    fn models_at_start(&self, rule: &str) -> Result<Vec<StoredModel>> {
        self.learning.pinned(&self.work_folder()?, rule, || self.read.models_at_start(rule))
    }

    fn learn_at_commits(&self, place: &str, lessons: Arc<dyn Lessons>) -> Result<()> {
        self.learning.add(place, lessons);
        Ok(())
    }

    fn outside(&self) -> Result<&dyn Outside> {
        Ok(&self.read)
    }

    fn open_input(&self, schema: &SchemaRef) -> Result<Box<dyn Source>> {
        Ok(self.paced(self.read.open_input(schema)?))
    }

    fn open_output(&self, schema: &SchemaRef) -> Result<Arc<dyn Sink>> {
        self.read.open_output(schema)
    }

    fn keep_failures(&self, failures: Vec<FailedRecord>) {
        self.read.keep_failures(failures);
    }

    fn work_folder(&self) -> Result<PathBuf> {
        Ok(self.journal.lock().work_folder(self.run.id))
    }

    fn wants_checkpoint(&self) -> bool {
        self.opened.get().is_some_and(|opened| {
            let (mut buffered, mut room) = (self.learning.size() as u64, ORDERED_BUFFER_BYTES);
            for table in opened.tables.written.values() {
                let changes = &table.state.lock().changes;
                buffered += changes.size() as u64;
                room = if changes.is_shuffled() && table.remote.is_none() { SHUFFLED_BUFFER_BYTES } else { room };
            }
            buffered > room.min(self.settings.memory_limit / 4)
                || opened.folders.values().any(|folder| folder.has_files_to_publish())
                || self.stream.ask(|follower| follower.wants_checkpoint()).unwrap_or(false)
        })
    }

    fn checkpoint(&self, counts: &[ShapeCounts], state: &[u8]) -> Result<()> {
        self.commit(counts, commit::Occasion::Checkpoint(state))?;
        *self.engine_state.lock() = Some(state.into());
        self.refuse_too_many_failures()
    }
}
