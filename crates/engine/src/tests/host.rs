use std::path::PathBuf;
use std::sync::Arc;

use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::host::{Access, FailedRecord, Host, ParameterTexts, Prepared, ShapeCounts};
use flowloom_records::json_write::record_texts;
use flowloom_records::stream::{Lookup, Sink, Source};
use flowloom_records::{Batch, Turn};
use parking_lot::Mutex;

#[derive(Clone, Default)]
struct Kept {
    records: Vec<String>,
    failures: Vec<FailedRecord>,
    state: Option<Vec<u8>>,
}

/// Has no data sets of its own, and keeps what reaches the abstract destinations.
pub struct MemoryHost {
    now: Arc<Mutex<Kept>>,
    committed: Mutex<Kept>,
    /// When it runs out, the next checkpoint fails, as if the process had died just before it.
    checkpoints_left: Mutex<usize>,
    folder: tempfile::TempDir,
}

impl Default for MemoryHost {
    fn default() -> Self {
        let (checkpoints_left, folder) = (Mutex::new(usize::MAX), tempfile::tempdir().unwrap());
        Self { now: Arc::default(), committed: Mutex::default(), checkpoints_left, folder }
    }
}

impl MemoryHost {
    pub fn records(&self) -> Vec<String> {
        self.now.lock().records.clone()
    }

    pub fn failures(&self) -> Vec<FailedRecord> {
        self.now.lock().failures.clone()
    }

    /// Goes back to the last checkpoint and gives its state.
    pub fn recover(&self, checkpoints_to_allow: usize) -> Option<Vec<u8>> {
        *self.checkpoints_left.lock() = checkpoints_to_allow;
        *self.now.lock() = self.committed.lock().clone();
        self.now.lock().state.clone()
    }
}

struct Output(SchemaRef, Arc<Mutex<Kept>>);

impl Sink for Output {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        let records = record_texts(&self.0, batch);
        turn.in_order(|| self.1.lock().records.extend(records));
        Ok(())
    }
}

impl Host for MemoryHost {
    fn prepare(&self, _: &[Access]) -> Result<Prepared> {
        Ok(Prepared::default())
    }

    fn expand(&self, text: &str, parameters: &ParameterTexts) -> Result<String> {
        template::expand(text, |placeholder| match placeholder {
            Placeholder::Parameter(name) if parameters.contains_key(name) => Ok(parameters[name].clone()),
            other => bail!("{other:?} has no value"),
        })
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        bail!("{} is not in memory", access.data_set.name)
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        bail!("{} is not in memory", access.data_set.name)
    }

    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        bail!("{} is not in memory", access.data_set.name)
    }

    fn open_input(&self, _: &SchemaRef) -> Result<Box<dyn Source>> {
        bail!("there is no input")
    }

    fn open_output(&self, schema: &SchemaRef) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(Output(schema.clone(), self.now.clone())))
    }

    fn keep_failures(&self, failures: Vec<FailedRecord>) {
        self.now.lock().failures.extend(failures);
    }

    fn work_folder(&self) -> Result<PathBuf> {
        Ok(self.folder.path().into())
    }

    fn wants_checkpoint(&self) -> bool {
        false
    }

    fn checkpoint(&self, _: &[ShapeCounts], state: &[u8]) -> Result<()> {
        let mut left = self.checkpoints_left.lock();
        let Some(after) = left.checked_sub(1) else { bail!("killed") };
        *left = after;
        *self.committed.lock() = Kept { state: Some(state.into()), ..self.now.lock().clone() };
        Ok(())
    }
}
