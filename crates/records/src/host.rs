//! What the engine asks of the world during one run or preview.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use flowloom_model::data_set::{DataSet, WriteOptions};
use flowloom_model::{Result, SchemaRef};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::models::{Lessons, ModelReader, NoModels, StoredModel};
use crate::stream::{Lookup, Sink, Source};

/// Parameter values as text, for `${Name}`.
pub type ParameterTexts = BTreeMap<String, String>;

/// One use of a data set.
#[derive(Debug, Clone)]
pub struct Access {
    /// Unique in the run and the same when it is continued: the shape's id, or `outer/inner` within a called flow.
    pub place: String,
    pub data_set: Arc<DataSet>,
    pub parameters: Arc<ParameterTexts>,
    pub mode: AccessMode,
}

#[derive(Debug, Clone)]
pub enum AccessMode {
    Scan,
    Lookup,
    /// `schema` is the data set's own or, for a file without a class, that of the arriving records.
    Write {
        schema: SchemaRef,
        options: WriteOptions,
    },
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Prepared {
    /// The run reads by key what it also writes, so records must go through one at a time.
    pub reads_own_writes: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedRecord {
    pub shape: String,
    pub message: String,
    /// A JSON object: the record as it entered the shape.
    pub record: String,
    /// The record's row in its source, from 0.
    pub row: u64,
    /// Where reprocessing sends it in, as in [`Access::place`]. It is empty when the record can't be sent on alone.
    pub place: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ShapeCounts {
    pub shape: String,
    pub input: u64,
    /// What left by the main output.
    pub output: u64,
    pub failed: u64,
    pub busy_nanos: u64,
    /// Further outputs (`otherwise`, `unmatched`) and tallies (`matched_none`, `matched_several`, `skipped`).
    pub others: BTreeMap<String, u64>,
}

/// What the place of every step of an activity holds.
pub const STEP_PLACE: &str = "/steps/";

pub trait Host: Send + Sync {
    /// Called once, before anything is opened. It refuses with all that is not trusted, and with whatever else
    /// stands in the way: a missing file, or an input that has changed since the checkpoint.
    fn prepare(&self, accesses: &[Access]) -> Result<Prepared>;

    /// Expands `${...}` in a setting, under the trust rule.
    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String>;

    /// A scan gives the same records in the same order each time that it is opened, also when the run is continued
    /// and when the run itself writes to the data set.
    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>>;

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>>;

    /// The bytes of the one file that a scan names. It refuses a larger file.
    fn read_file(&self, access: &Access, _most_bytes: u64) -> Result<Vec<u8>> {
        flowloom_model::bail!("{} has no file here", access.data_set.name)
    }

    /// Records with a null key never reach the sink.
    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>>;

    /// What an activity's log step says.
    fn log(&self, _activity: &str, _text: &str) {}

    /// The adaptive models, as they are whenever it is asked.
    fn open_models(&self) -> Result<Box<dyn ModelReader + Send>> {
        Ok(Box::new(NoModels))
    }

    /// A rule's models as they were when the run first asked, also when it is continued.
    fn models_at_start(&self, rule: &str) -> Result<Vec<StoredModel>> {
        self.open_models()?.load(rule, None)
    }

    /// Has each commit from now on learn what the destination at `place` has taken.
    fn learn_at_commits(&self, place: &str, _lessons: Arc<dyn Lessons>) -> Result<()> {
        flowloom_model::bail!("only a run can teach adaptive models, as {place} does")
    }

    /// Makes the calls that leave the run.
    fn outside(&self) -> Result<&dyn crate::outside::Outside> {
        flowloom_model::bail!("no calls can be made here")
    }

    /// What feeds an abstract source. It may be opened more than once.
    fn open_input(&self, schema: &SchemaRef) -> Result<Box<dyn Source>>;

    /// Takes what reaches the abstract destinations.
    fn open_output(&self, schema: &SchemaRef) -> Result<Arc<dyn Sink>>;

    /// Called in source order. They become durable with the next checkpoint.
    fn keep_failures(&self, failures: Vec<FailedRecord>);

    /// A folder for what outgrows memory. It lasts until the run can no longer be continued.
    fn work_folder(&self) -> Result<PathBuf>;

    /// Whether buffered writes ask for an early checkpoint. It is asked before each morsel.
    fn wants_checkpoint(&self) -> bool {
        false
    }

    /// Commits all writes and failures so far together with `state`, which continuing hands back to the engine.
    /// No sink is being written during the call.
    fn checkpoint(&self, counts: &[ShapeCounts], state: &[u8]) -> Result<()>;
}

/// The work folder of a host that is never continued. It is made when it is first needed, and goes with this value.
#[derive(Default)]
pub struct TemporaryFolder(Mutex<Option<TempDir>>);

impl TemporaryFolder {
    pub fn path(&self) -> Result<PathBuf> {
        let mut made = self.0.lock();
        let folder = made.take().map_or_else(|| TempDir::with_prefix("flowloom-"), Ok)?;
        Ok(made.insert(folder).path().into())
    }
}
