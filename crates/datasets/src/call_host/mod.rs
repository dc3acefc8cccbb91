//! The host of a flow that answers single-case calls. It holds their writes until a commit, which several flows can
//! share, and can take back those of a call that has failed.

mod commit;
mod inputs;
mod transactions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use flowloom_model::data_set::FileSettings;
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::host::{Access, AccessMode, FailedRecord, Host, ParameterTexts, Prepared, ShapeCounts};
use flowloom_records::models::{Lessons, ModelReader};
use flowloom_records::outside::Outside;
use flowloom_records::stream::{Lookup, Sink, Source};
use flowloom_records::{Batch, Turn};
use parking_lot::Mutex;

pub use self::commit::{CommitError, Committer};
use self::inputs::Inputs;
use crate::locate::Located;
use crate::read_host::not_prepared;
use crate::tables::Tables;
use crate::{ReadHost, Surroundings, Turns};

pub struct CallHost {
    read: ReadHost,
    opened: OnceLock<Opened>,
    lessons: Mutex<Vec<Arc<dyn Lessons>>>,
}

#[derive(Default)]
struct Opened {
    tables: Tables,
    /// By place.
    folders: BTreeMap<String, Arc<FolderRecords>>,
    /// The places of the stream writes that no call waits for.
    in_background: Vec<String>,
    inputs: Inputs,
}

/// What is to become one file in a folder.
struct FolderRecords {
    path: PathBuf,
    remote: Option<crate::file_remote::Home>,
    name: String,
    settings: FileSettings,
    schema: SchemaRef,
    batches: Mutex<Vec<Batch>>,
}

impl Sink for FolderRecords {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        turn.in_order(|| self.batches.lock().push(batch.clone()));
        Ok(())
    }
}

/// How much was waiting in each table, folder and learning destination at one moment. The default is nothing.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Mark(Vec<usize>);

impl CallHost {
    pub fn new(around: Surroundings) -> Self {
        Self { read: ReadHost::new(around), opened: OnceLock::new(), lessons: Mutex::default() }
    }

    fn opened(&self) -> &Opened {
        self.opened.get_or_init(Opened::default)
    }

    /// Whether the flow has anywhere to write. Its calls then must not run side by side.
    pub fn writes(&self) -> bool {
        !self.mark().0.is_empty()
    }

    /// To be held from before a call until after its commit.
    pub fn turns(&self) -> &Turns {
        &self.opened().tables.turns
    }

    /// Whether the flow reads as a whole what it saves. A call then sees another's writes only after a commit.
    pub fn scans_own_writes(&self) -> bool {
        self.opened().tables.scanned
    }

    /// Whether something that the flow read when it started has changed since.
    pub fn is_stale(&self) -> bool {
        self.opened().inputs.have_changed(&self.read)
    }

    pub fn mark(&self) -> Mark {
        let Opened { tables, folders, .. } = self.opened();
        let tables = tables.written.values().map(|table| table.state.lock().changes.len());
        let folders = folders.values().map(|folder| folder.batches.lock().len());
        Mark(tables.chain(folders).chain(self.lessons.lock().iter().map(|lessons| lessons.mark())).collect())
    }

    /// Takes back all that was written after the mark.
    pub fn roll_back(&self, mark: &Mark) {
        let (Opened { tables, folders, .. }, mut lengths) = (self.opened(), mark.0.iter().copied());
        let mut next = || lengths.next().unwrap_or(0);
        tables.written.values().for_each(|table| table.state.lock().changes.truncate(next()));
        folders.values().for_each(|folder| folder.batches.lock().truncate(next()));
        self.lessons.lock().iter().for_each(|lessons| lessons.roll_back(next()));
    }

    pub fn has_writes(&self) -> bool {
        self.mark().0.iter().any(|waiting| *waiting > 0)
    }

    /// Whether any write is waiting that must be durable before its call returns.
    pub fn must_commit_first(&self) -> bool {
        let Opened { tables, in_background, .. } = self.opened();
        let mut may_wait = tables.written.values().map(|open| {
            open.table.is_stream() && open.writers.iter().all(|writer| in_background.contains(&writer.place))
        });
        self.mark().0.iter().any(|waiting| !may_wait.next().unwrap_or(false) && *waiting > 0)
    }
}

impl Host for CallHost {
    fn prepare(&self, accesses: &[Access]) -> Result<Prepared> {
        self.read.locate_all(accesses, |_| false)?;
        let inputs = Inputs::note(&self.read, accesses)?;
        let mut opened = Opened { tables: Tables::open(&self.read, accesses, false)?, inputs, ..Opened::default() };
        for access in accesses {
            let AccessMode::Write { schema, options } = &access.mode else { continue };
            opened.in_background.extend(options.in_background.then(|| access.place.clone()));
            match self.read.located(access)? {
                Located::File { settings, .. } => {
                    bail!("a call can't write the single file {}. Write to a stream instead", settings.path.0)
                }
                Located::Folder(path, settings, remote) => {
                    let (path, name, settings) = (path.clone(), access.data_set.name.clone(), settings.clone());
                    let folder = FolderRecords {
                        path,
                        remote: remote.clone(),
                        name,
                        settings,
                        schema: schema.clone(),
                        batches: Mutex::default(),
                    };
                    opened.folders.insert(access.place.clone(), Arc::new(folder));
                }
                _ => {}
            }
        }
        Ok(Prepared { reads_own_writes: self.opened.get_or_init(|| opened).tables.looked_up })
    }

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String> {
        self.read.expand(template, parameters)
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        self.read.open_source(access)
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        self.opened().tables.lookup(&self.read, access)
    }

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>> {
        self.read.read_file(access, most_bytes)
    }

    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        let Opened { tables, folders, .. } = self.opened();
        let sink = tables.sink(&access.place).or_else(|| Some(folders.get(&access.place)?.clone()));
        sink.ok_or_else(|| not_prepared(access))
    }

    fn log(&self, activity: &str, text: &str) {
        self.read.log(activity, text);
    }

    fn open_models(&self) -> Result<Box<dyn ModelReader + Send>> {
        self.read.open_models()
    }

    fn learn_at_commits(&self, _: &str, lessons: Arc<dyn Lessons>) -> Result<()> {
        self.lessons.lock().push(lessons);
        Ok(())
    }

    fn outside(&self) -> Result<&dyn Outside> {
        Ok(&self.read)
    }

    fn open_input(&self, schema: &SchemaRef) -> Result<Box<dyn Source>> {
        self.read.open_input(schema)
    }

    fn open_output(&self, schema: &SchemaRef) -> Result<Arc<dyn Sink>> {
        self.read.open_output(schema)
    }

    /// A call's failure goes to its caller.
    fn keep_failures(&self, _: Vec<FailedRecord>) {}

    fn work_folder(&self) -> Result<PathBuf> {
        self.read.work_folder()
    }

    fn checkpoint(&self, _: &[ShapeCounts], _: &[u8]) -> Result<()> {
        bail!("a call has no checkpoint")
    }
}
