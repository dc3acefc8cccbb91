//! A planned flow, with the indexes and models that it keeps from one call to the next.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use flowloom_app::runs::{Request, Runs, pinned};
use flowloom_app::targets::without_passwords;
use flowloom_datasets::{InputData, Surroundings};
use flowloom_engine::{Checker, Control, End, Job, Kept, RunOptions};
use flowloom_formats::FrameDecoder;
use flowloom_model::{Error, Result, Rule, SchemaRef, Type, bail};
use flowloom_records::host::{FailedRecord, ParameterTexts, TemporaryFolder};
use flowloom_records::saved;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::exchange::{batch_of, failure_batch, unnamed_schema, without_views};
use crate::host::{CallingHost, Event, Exchange, Form};
use crate::rules::{Origin, mention};
use crate::shipment::{Contents, Shipment};
use crate::supply::{Home, Supply};
use crate::worker::{Outbox, stopped};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// All that depends on which row of the input a record is.
const ROW_WORDS: [&str; 4] = ["row_number", "random", "champion_challenger", "adaptive_model"];

/// What is left out is chosen anew for each call.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub parameters: ParameterTexts,
    pub now: Option<i64>,
    pub seed: Option<u64>,
    pub nonce: Option<u64>,
}

impl Settings {
    fn options(&self) -> Result<RunOptions> {
        let usual = RunOptions::default();
        Ok(RunOptions {
            parameters: self.parameters.clone(),
            now: self.now.unwrap_or(usual.now),
            seed: self.seed.map_or_else(getrandom::u64, Ok).map_err(Error::new)?,
            nonce: self.nonce.unwrap_or(usual.nonce),
            max_failures: u64::MAX,
            checkpoint_every: None,
            ..usual
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Packed {
    flow_id: String,
    rules: String,
    settings: Settings,
    contents: Contents,
}

enum Place {
    Home { runs: Runs, trust: bool },
    Away(Arc<Shipment>),
}

struct Warm {
    supply: Arc<dyn Supply>,
    kept: Kept,
    /// Those of secondary sources, which each call tells of again.
    failures: Vec<FailedRecord>,
    /// Holds the indexes that have outgrown memory.
    _work: TemporaryFolder,
}

/// For each key and for the time: the column that has it just as the flow reads it, if there is one.
pub type GroupingColumns = (Vec<Option<usize>>, Vec<Option<usize>>);

pub struct Applied {
    flow: Arc<Rule>,
    rules: Vec<Arc<Rule>>,
    job: Job,
    settings: Settings,
    place: Place,
    pub input: SchemaRef,
    pub output: SchemaRef,
    pub needs_row_numbers: bool,
    /// An index that depends on a call's own clock or seed is of no use to the next.
    can_stay_warm: bool,
    warm: Mutex<Option<Arc<Warm>>>,
}

impl Applied {
    pub fn open(origin: &Origin, name: &str, settings: Settings, trust: bool) -> Result<Self> {
        let (flow_id, rules, runs) = origin.load(name)?;
        Self::new(&pinned::write_rules(&rules)?, &flow_id, settings, Place::Home { runs, trust })
    }

    pub fn unpack(mut bytes: &[u8]) -> Result<Self> {
        let version: String = saved::take(&mut bytes)?;
        if version != VERSION {
            bail!("the driver has flowloom {version} and this worker has {VERSION}; install the same on both");
        }
        let Packed { flow_id, rules, settings, contents } = saved::take(&mut bytes)?;
        Self::new(&rules, &flow_id, settings, Place::Away(Shipment::arrived(contents).into()))
    }

    fn new(rules: &str, flow_id: &str, settings: Settings, place: Place) -> Result<Self> {
        let (catalog, flow) = pinned::read_rules(rules, flow_id)?;
        let checker = Checker::new(&catalog);
        let (job, rules) = (checker.job(&flow)?, pinned::rules_of(&catalog, &checker, &flow));
        let (input, output) =
            job.applied_schemas().map_err(|error| error.within(format!("{} can't be applied", flow.name())))?;
        let varies = (settings.now.is_none() && mention(&rules, &["now", "today"]))
            || (settings.seed.is_none() && mention(&rules, &ROW_WORDS[1..]));
        let (needs_row_numbers, can_stay_warm) = (mention(&rules, &ROW_WORDS), !(varies && job.has_shapes_on_a_side()));
        Ok(Self {
            flow,
            rules,
            job,
            settings,
            place,
            input,
            output,
            needs_row_numbers,
            can_stay_warm,
            warm: Mutex::default(),
        })
    }

    fn home(&self, runs: &Runs, trust: bool) -> Result<Home> {
        let request = Request { now: self.settings.now, trust, ..Request::default() };
        let around = runs.surroundings(&request, InputData::Missing("Python gives it"))?;
        Ok(Home::new(Surroundings { late_settings: pinned::late_settings(&self.rules), ..around }))
    }

    fn warm(&self, options: &RunOptions, control: &Control) -> Result<Arc<Warm>> {
        let mut warm = self.warm.lock();
        if let Some(current) = warm.take().filter(|warm| self.can_stay_warm && !warm.supply.is_stale()) {
            return Ok(warm.insert(current).clone());
        }
        let supply: Arc<dyn Supply> = match &self.place {
            Place::Home { runs, trust } => Arc::new(self.home(runs, *trust)?),
            Place::Away(shipment) => shipment.clone(),
        };
        let (kept, host) =
            (Kept::default(), CallingHost { supply: &*supply, exchange: None, work: TemporaryFolder::default() });
        let failures = self.job.warm_up(&host, &RunOptions { kept: Some(kept.clone()), ..options.clone() }, control)?;
        let _work = host.work;
        Ok(warm.insert(Arc::new(Warm { supply, kept, failures, _work })).clone())
    }

    pub fn run(&self, form: Form, control: &Control, events: Outbox<Event>) -> Result<()> {
        let options = RunOptions { threads: form.threads, numbered_input: form.numbered, ..self.settings.options()? };
        let warm = self.warm(&options, control)?;
        // Whoever packs a flow tells of these, so that they count once and not once a part.
        if !warm.failures.is_empty() && matches!(self.place, Place::Home { .. }) {
            events.send(Event::Failures(failure_batch(&warm.failures, |_| false)?))?;
        }
        let told: HashSet<_> =
            warm.failures.iter().map(|failed| (&failed.shape, failed.row, &failed.message)).collect();
        let trouble = Mutex::new(Ok(()));
        let keep_failures = |mut failures: Vec<FailedRecord>| {
            failures.retain(|failed| !told.contains(&(&failed.shape, failed.row, &failed.message)));
            let shapes: HashSet<&str> = failures.iter().map(|failed| failed.shape.as_str()).collect();
            let on_main_path: HashSet<&str> =
                shapes.into_iter().filter(|shape| self.job.is_on_main_path(shape)).collect();
            let batch = failure_batch(&failures, |failed| on_main_path.contains(failed.shape.as_str()));
            if let Err(error) = batch.and_then(|batch| events.send(Event::Failures(batch))) {
                *trouble.lock() = Err(error);
            }
        };
        let exchange = Some(Exchange { events: events.clone(), form, keep_failures: &keep_failures });
        let host = CallingHost { supply: &*warm.supply, exchange, work: TemporaryFolder::default() };
        match self.job.run(&host, &RunOptions { kept: Some(warm.kept.clone()), ..options }, control).end {
            End::Finished => trouble.lock().clone(),
            End::Stopped => Err(stopped()),
            End::Failed(error) => Err(error),
        }
    }

    /// The flow with all that it reads, on one clock and one seed, and the failed records of its secondary sources.
    pub fn pack(&self, most_bytes: usize, control: &Control) -> Result<(Vec<u8>, RecordBatch)> {
        let Place::Home { runs, trust } = &self.place else { bail!("the flow is packed already") };
        let (shipment, options) = (Shipment::to_pack(self.home(runs, *trust)?, most_bytes), self.settings.options()?);
        let host = CallingHost { supply: &shipment, exchange: None, work: TemporaryFolder::default() };
        let failures = self.job.warm_up(&host, &options, control).map_err(|error| self.not_spread(error))?;
        let RunOptions { parameters, now, seed, nonce, .. } = options;
        let settings = Settings { parameters, now: Some(now), seed: Some(seed), nonce: Some(nonce) };
        let rules = Vec::from_iter(self.rules.iter().map(|rule| Arc::new(without_passwords(rule))));
        let (flow_id, rules, mut bytes) = (self.flow.id.clone(), pinned::write_rules(&rules)?, Vec::new());
        saved::put(&mut bytes, &(VERSION, Packed { flow_id, rules, settings, contents: shipment.into_contents() }));
        Ok((bytes, failure_batch(&failures, |_| false)?))
    }

    fn not_spread(&self, error: Error) -> Error {
        error.within(format!("{} can't run on Spark", self.flow.name()))
    }

    fn decoder(&self, schema: &Schema) -> Result<FrameDecoder> {
        FrameDecoder::new(schema.fields().iter().map(|field| field.name().as_str()), &self.input)
    }

    /// It refuses a flow that can't be distributed, and columns that don't fit. Without any, records need no grouping.
    pub fn grouping_columns(&self, schema: &Arc<Schema>) -> Result<Option<GroupingColumns>> {
        let grouping = self.job.grouping().map_err(|error| self.not_spread(error))?;
        let decoder = self.decoder(schema)?;
        decoder.decode(&RecordBatch::new_empty(schema.clone()), None)?;
        let column = |path: &Vec<Arc<str>>| {
            let property = self.input.index_of(&path[0])?;
            let column = decoder.columns[property]?;
            let is_as_read = match (schema.field(column).data_type(), &self.input.fields[property].ty) {
                (given, Type::Text) => given.is_string(),
                (given, Type::Integer) => given.is_integer(),
                (DataType::Date32, Type::Date) | (DataType::Timestamp(..), Type::DateTime) => true,
                _ => false,
            };
            is_as_read.then_some(column)
        };
        Ok(grouping.map(|grouping| {
            let time = grouping.time.iter().map(|path| column(path).filter(|_| grouping.time_sorts_as_written()));
            (grouping.keys.iter().map(column).collect(), time.collect())
        }))
    }

    /// The keys and then the time of each record, as the flow will read them.
    pub fn grouping_values(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let records = self.decoder(batch.schema_ref())?.decode(batch, None)?.columns;
        let values = self.job.grouping()?.map(|grouping| grouping.values(&self.input, &records)).unwrap_or_default();
        let fields: Vec<_> = unnamed_schema(&values).fields().iter().map(without_views).collect();
        batch_of(&Schema::new(fields).into(), &values, batch.num_rows())
    }
}
