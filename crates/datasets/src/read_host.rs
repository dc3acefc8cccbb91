//! The host of a preview or a browse. It changes none of the project's data.

use std::collections::HashMap;
use std::fs::File;
use std::io::Cursor;
use std::mem::{Discriminant, discriminant};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use flowloom_formats::Stored;
use flowloom_model::text::printable;
use flowloom_model::{Error, Result, SchemaRef, bail};
use flowloom_records::host::{
    Access, AccessMode, FailedRecord, Host, ParameterTexts, Prepared, ShapeCounts, TemporaryFolder,
};
use flowloom_records::models::ModelReader;
use flowloom_records::outside::Outside;
use flowloom_records::stream::{Lookup, Sink, Source};
use flowloom_records::{Batch, Turn, json_write};
use flowloom_store::target::{Table, Writer};
use parking_lot::Mutex;

use crate::file_source::FileSource;
use crate::locate::{Located, locate};
use crate::remote::Connections;
use crate::remote_stream::{Hold, RemoteStream};
use crate::stream_source::StreamSource;
use crate::surroundings::{InputData, Receiver, Surroundings};
use crate::table_io::{OpenTable, Scan};
use crate::table_reader::Reader;
use crate::trust::all_or_asks;

/// How many logged lines a run keeps.
pub(crate) const LOG_LINES: usize = 200;

type AccessKey = (String, Discriminant<AccessMode>);

fn key_of(access: &Access) -> AccessKey {
    (access.place.clone(), discriminant(&access.mode))
}

pub(crate) fn not_prepared(access: &Access) -> Error {
    Error::new(format!("{} was not prepared", access.data_set.name))
}

pub struct ReadHost {
    pub(crate) around: Surroundings,
    pub(crate) connections: Connections,
    located: OnceLock<HashMap<AccessKey, Located>>,
    failures: Mutex<Vec<FailedRecord>>,
    /// The latest lines that activities have logged since the last commit.
    pub(crate) logged: Mutex<std::collections::VecDeque<String>>,
    work: TemporaryFolder,
    /// What stands in the way of the calls that were announced. It goes into the first refusal.
    pub(crate) refusals: Mutex<Vec<Error>>,
}

impl ReadHost {
    pub fn new(around: Surroundings) -> Self {
        Self {
            around,
            connections: Connections::default(),
            located: OnceLock::new(),
            failures: Mutex::default(),
            logged: Mutex::default(),
            work: TemporaryFolder::default(),
            refusals: Mutex::default(),
        }
    }

    /// It gives up waiting for a server once this is set.
    pub fn until(self, stopped: Arc<AtomicBool>) -> Self {
        self.connections.patience.heed(stopped);
        self
    }

    pub fn take_failures(&self) -> Vec<FailedRecord> {
        std::mem::take(&mut self.failures.lock())
    }

    /// Settles what each access means. Files that `is_own` picks out are not read.
    pub(crate) fn locate_all(&self, accesses: &[Access], is_own: impl Fn(&PathBuf) -> bool) -> Result<()> {
        let trust = &self.around.trust;
        let late = self.around.late_settings.iter().map(|setting| trust.expand(setting, &ParameterTexts::new()).err());
        let late = late.flatten().filter(|error| matches!(error, Error::Untrusted(_)));
        let late = late.chain(std::mem::take(&mut *self.refusals.lock())).map(Err);
        let mut located =
            all_or_asks(accesses.iter().map(|access| locate(trust, access, accesses, &self.connections)).chain(late))?;
        for each in &mut located {
            if let Located::Files(files, _) = each {
                files.retain(|file| !is_own(&file.path));
            }
        }
        self.located.get_or_init(|| accesses.iter().map(key_of).zip(located).collect());
        Ok(())
    }

    pub(crate) fn located(&self, access: &Access) -> Result<&Located> {
        let located = self.located.get().and_then(|located| located.get(&key_of(access)));
        located.ok_or_else(|| not_prepared(access))
    }

    pub(crate) fn located_tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        let all = self.located.get().into_iter().flat_map(HashMap::values);
        all.filter_map(|located| if let Located::Table(table) = located { Some(table) } else { None })
    }

    pub(crate) fn table(&self, access: &Access) -> Result<&Arc<Table>> {
        match self.located(access)? {
            Located::Table(table) => Ok(table),
            _ => bail!("{} is not a table or a store", access.data_set.name),
        }
    }

    /// Refuses data that doesn't fit, and a foreign table that is not there, unless the run will create it.
    pub(crate) fn reader(&self, table: &Arc<Table>, is_written: bool) -> Result<Reader> {
        let remote = self.connections.table(&self.around.trust, table)?;
        let reader = Reader::open(&self.around.paths, table, remote, is_written)?;
        if table.is_foreign() && !reader.exists(is_written)? && !is_written && !table.is_made_by_use() {
            let noun = table.remote().map_or("database or table", |remote| remote.system.noun());
            bail!("{} can't be read: there is no such {noun}", table.label);
        }
        Ok(reader)
    }

    pub(crate) fn open_table(&self, table: &Arc<Table>, writers: Vec<Writer>) -> Result<OpenTable> {
        let remote = self.connections.table(&self.around.trust, table)?;
        Ok(OpenTable::new(table.clone(), remote, writers, &self.around.paths, self.around.clock))
    }

    /// Only a run has a `hold`.
    pub(crate) fn scan(&self, access: &Access, hold: Option<&Arc<Hold>>) -> Result<Box<dyn Source>> {
        let with_progress = hold.is_some();
        Ok(match (self.located(access)?, &access.data_set.schema) {
            (Located::Files(files, settings), Some(schema)) => Box::new(FileSource::open(files, settings, schema)?),
            (Located::Table(table), _) if table.is_stream() => match self.reader(table, false)? {
                Reader::Remote(remote) => Box::new(RemoteStream::new(remote, hold.cloned().unwrap_or_default())),
                Reader::Local(_) => Box::new(StreamSource::open(table.clone(), &self.around.paths, self.around.clock)?),
            },
            (Located::Table(table), _) => Box::new(Scan::start(
                self.reader(table, false)?,
                table.clone(),
                self.around.clock.now(),
                with_progress,
            )?),
            _ => bail!("{} has no class, so it can only be written", access.data_set.name),
        })
    }
}

impl Host for ReadHost {
    fn prepare(&self, accesses: &[Access]) -> Result<Prepared> {
        self.locate_all(accesses, |_| false)?;
        for access in accesses.iter().filter(|access| matches!(access.mode, AccessMode::Lookup)) {
            self.reader(self.table(access)?, false)?;
        }
        Ok(Prepared::default())
    }

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String> {
        self.around.trust.expand(template, parameters)
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        self.scan(access, None)
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        Ok(Arc::new(self.open_table(self.table(access)?, Vec::new())?))
    }

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>> {
        let Located::Files(files, settings) = self.located(access)? else {
            bail!("{} is not a file", access.data_set.name)
        };
        let [file] = files.as_slice() else { bail!("{} must name exactly one file", &*settings.path) };
        if file.size() > most_bytes {
            bail!("{} is larger than {} MB", &*settings.path, most_bytes >> 20);
        }
        let mut bytes = Vec::new();
        file.open()
            .and_then(|mut it| Ok(it.read_to_end(&mut bytes)?))
            .map_err(|error| error.within(&*settings.path))?;
        Ok(bytes)
    }

    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        bail!("only a run can write to {}", access.data_set.name)
    }

    fn log(&self, activity: &str, text: &str) {
        let line = printable(&flowloom_model::conceal(&format!("{activity}: {text}")));
        _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{line}\n").as_bytes());
        let mut logged = self.logged.lock();
        if logged.len() == LOG_LINES {
            logged.pop_front();
        }
        logged.push_back(line);
    }

    fn open_models(&self) -> Result<Box<dyn ModelReader + Send>> {
        Ok(Box::new(self.live_models()?))
    }

    fn outside(&self) -> Result<&dyn Outside> {
        Ok(self)
    }

    fn open_input(&self, schema: &SchemaRef) -> Result<Box<dyn Source>> {
        let (reader, size): (Box<dyn std::io::Read + Send>, _) = match &self.around.input {
            InputData::Missing(reason) => bail!("{reason}"),
            InputData::Text(text) => (Box::new(Cursor::new(text.clone())), text.len() as u64),
            InputData::File(path) | InputData::Copy(path) => {
                let file = File::open(path).map_err(|error| Error::new(error).within(path.display()))?;
                let size = file.metadata()?.len();
                (Box::new(file), size)
            }
        };
        Ok(flowloom_formats::open_json_lines(reader, Some(size), schema))
    }

    fn open_output(&self, schema: &SchemaRef) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(OutputSink { schema: schema.clone(), receiver: self.around.output.clone() }))
    }

    fn keep_failures(&self, mut failures: Vec<FailedRecord>) {
        // A server's reply may quote the secret that it was sent.
        for text in failures.iter_mut().flat_map(|failure| [&mut failure.message, &mut failure.record]) {
            *text = flowloom_model::conceal(text).into();
        }
        self.failures.lock().extend(failures);
    }

    fn work_folder(&self) -> Result<PathBuf> {
        self.work.path()
    }

    /// Nothing was written, so there is nothing to commit.
    fn checkpoint(&self, _: &[ShapeCounts], _: &[u8]) -> Result<()> {
        Ok(())
    }
}

struct OutputSink {
    schema: SchemaRef,
    receiver: Receiver,
}

impl Sink for OutputSink {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        let mut lines = Vec::new();
        json_write::write_lines(&mut lines, &self.schema, batch);
        let written = turn.in_order(|| (self.receiver)(&self.schema, &lines, batch.ids.rows()));
        written.map_err(|error| Error::new(error).within("can't write the output"))
    }
}
