//! The host of one call, whose records come from Python and go back to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use flowloom_formats::FrameDecoder;
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::host::{Access, FailedRecord, Host, ParameterTexts, Prepared, ShapeCounts, TemporaryFolder};
use flowloom_records::models::StoredModel;
use flowloom_records::outside::Outside;
use flowloom_records::stream::{Lookup, Morsel, Sink, Source};
use flowloom_records::{Batch, Turn, arrow_error};

use crate::exchange::{batch_of, schema_of};
use crate::supply::Supply;
use crate::worker::{Outbox, stopped};

pub enum Event {
    /// The next batch of input, or none at its end.
    Wants(Sender<Option<RecordBatch>>),
    Records(RecordBatch),
    Failures(RecordBatch),
}

#[derive(Clone, Copy)]
pub struct Form {
    pub threads: Option<usize>,
    /// Whether text is given as views.
    pub views: bool,
    /// Whether the input's last column has each record's row in a larger whole.
    pub numbered: bool,
}

pub struct Exchange<'a> {
    pub events: Outbox<Event>,
    pub form: Form,
    pub keep_failures: &'a (dyn Fn(Vec<FailedRecord>) + Sync),
}

pub struct CallingHost<'a> {
    pub supply: &'a dyn Supply,
    /// There is none while the flow warms up, which is when the supply is prepared.
    pub exchange: Option<Exchange<'a>>,
    pub work: TemporaryFolder,
}

impl Host for CallingHost<'_> {
    fn prepare(&self, accesses: &[Access]) -> Result<Prepared> {
        if self.exchange.is_none() {
            self.supply.prepare(accesses)?;
        }
        Ok(Prepared::default())
    }

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String> {
        self.supply.expand(template, parameters)
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        self.supply.open_source(access)
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        self.supply.open_lookup(access)
    }

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>> {
        self.supply.read_file(access, most_bytes)
    }

    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        bail!("a flow that is applied can't save to {}", access.data_set.name)
    }

    fn log(&self, activity: &str, text: &str) {
        self.supply.log(activity, text);
    }

    fn models_at_start(&self, rule: &str) -> Result<Vec<StoredModel>> {
        self.supply.models(rule)
    }

    fn outside(&self) -> Result<&dyn Outside> {
        self.supply.outside()
    }

    fn open_input(&self, schema: &SchemaRef) -> Result<Box<dyn Source>> {
        let Some(Exchange { events, form, .. }) = &self.exchange else { bail!("there is no input yet") };
        Ok(Box::new(Input { events: events.clone(), schema: schema.clone(), numbered: form.numbered, rest: None }))
    }

    fn open_output(&self, schema: &SchemaRef) -> Result<Arc<dyn Sink>> {
        let views = self.exchange.as_ref().is_some_and(|exchange| exchange.form.views);
        let events = self.exchange.as_ref().map(|exchange| exchange.events.clone());
        Ok(Arc::new(Output { events, schema: schema_of(schema, views) }))
    }

    fn keep_failures(&self, failures: Vec<FailedRecord>) {
        if let Some(exchange) = &self.exchange {
            (exchange.keep_failures)(failures);
        }
    }

    fn work_folder(&self) -> Result<PathBuf> {
        self.work.path()
    }

    /// Only a stop asks for one.
    fn checkpoint(&self, _: &[ShapeCounts], _: &[u8]) -> Result<()> {
        Err(stopped())
    }
}

struct Input {
    events: Outbox<Event>,
    schema: SchemaRef,
    numbered: bool,
    /// What is left of the latest batch.
    rest: Option<(RecordBatch, Arc<FrameDecoder>)>,
}

impl Input {
    fn fetch(&self) -> Result<Option<(RecordBatch, Arc<FrameDecoder>)>> {
        let (reply, replies) = mpsc::channel();
        self.events.send(Event::Wants(reply))?;
        let Some(batch) = replies.recv().map_err(|_| stopped())? else { return Ok(None) };
        let fields = batch.schema_ref().fields();
        let names = fields.iter().take(fields.len().saturating_sub(self.numbered.into()));
        let decoder = FrameDecoder::new(names.map(|field| field.name().as_str()), &self.schema)?;
        Ok(Some((batch, decoder.into())))
    }
}

impl Source for Input {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        loop {
            let Some((batch, decoder)) = self.rest.take().map_or_else(|| self.fetch(), |rest| Ok(Some(rest)))? else {
                return Ok(None);
            };
            let (rows, numbered) = (batch.num_rows().min(wanted_rows), self.numbered);
            if rows == 0 {
                decoder.decode(&batch, None)?;
                continue;
            }
            self.rest =
                (rows < batch.num_rows()).then(|| (batch.slice(rows, batch.num_rows() - rows), decoder.clone()));
            let batch = batch.slice(0, rows);
            let decode = move || {
                let mut decoded = decoder.decode(&batch, None)?;
                if let Some(numbers) = batch.columns().last().filter(|_| numbered) {
                    let numbers: ArrayRef = arrow::compute::cast(numbers, &DataType::UInt64).map_err(arrow_error)?;
                    decoded.columns.extend([numbers.clone(), numbers]);
                }
                Ok(decoded)
            };
            return Ok(Some(Morsel { rows, partition: 0, decode: Box::new(decode) }));
        }
    }

    fn progress(&self) -> Option<f64> {
        None
    }
}

struct Output {
    events: Option<Outbox<Event>>,
    schema: arrow::datatypes::SchemaRef,
}

impl Sink for Output {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        let records = batch_of(&self.schema, &batch.arrays(), batch.len())?;
        turn.in_order(|| self.events.as_ref().map_or(Ok(()), |events| events.send(Event::Records(records))))
    }
}
