//! The native part of the Python package: the engine, with Arrow data as its abstract source and destination.

mod applied;
mod exchange;
mod host;
mod rules;
mod shipment;
mod supply;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use flowloom_formats::FrameDecoder;
use flowloom_records::host::ParameterTexts;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator};

use crate::applied::{Applied, GroupingColumns, Settings};
use crate::exchange::{Records, failure_schema, read_stream};
use crate::host::{Event, Form};
use crate::rules::Origin;
use crate::worker::Worker;

pyo3::create_exception!(flowloom, Error, pyo3::exceptions::PyException, "Flowloom refuses, or a run has failed.");

fn raised(error: flowloom_model::Error) -> PyErr {
    match error {
        flowloom_model::Error::Untrusted(_) => Error::new_err(format!("{error}. Pass trust=True to allow that")),
        flowloom_model::Error::Message(message) => Error::new_err(message),
    }
}

#[pyclass(frozen, module = "flowloom._native")]
struct Engine(Arc<Applied>);

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (*, path, text, folder, target, name, parameters, now, seed, trust))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        path: Option<PathBuf>,
        text: Option<String>,
        folder: PathBuf,
        target: String,
        name: &str,
        parameters: ParameterTexts,
        now: Option<i64>,
        seed: Option<u64>,
        trust: bool,
    ) -> PyResult<Self> {
        let (origin, settings) =
            (Origin { path, text, folder, target }, Settings { parameters, now, seed, nonce: None });
        Ok(Self(py.detach(|| Applied::open(&origin, name, settings, trust)).map_err(raised)?.into()))
    }

    #[staticmethod]
    fn unpack(py: Python<'_>, packed: &[u8]) -> PyResult<Self> {
        Ok(Self(py.detach(|| Applied::unpack(packed)).map_err(raised)?.into()))
    }

    fn pack<'py>(&self, py: Python<'py>, most_bytes: usize) -> PyResult<(Bound<'py, PyBytes>, Records)> {
        let applied = self.0.clone();
        let mut worker = Worker::start(move |control, results| results.send(applied.pack(most_bytes, control)?))?;
        let (packed, failures) = worker.next(py)?.ok_or_else(|| Error::new_err("the flow was not packed"))?;
        Ok((PyBytes::new(py, &packed), Records::of(failures)))
    }

    fn columns(&self, names: Vec<String>) -> PyResult<Vec<usize>> {
        let decoder = FrameDecoder::new(names.iter().map(String::as_str), &self.0.input).map_err(raised)?;
        let mut columns: Vec<usize> = decoder.columns.into_iter().flatten().collect();
        columns.sort_unstable();
        columns.dedup();
        Ok(columns)
    }

    fn output(&self) -> Records {
        Records { schema: exchange::schema_of(&self.0.output, false), batches: Vec::new() }
    }

    #[getter]
    fn needs_row_numbers(&self) -> bool {
        self.0.needs_row_numbers
    }

    fn grouping(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<Option<GroupingColumns>> {
        let schema = read_stream(data)?.schema;
        py.detach(|| self.0.grouping_columns(&schema)).map_err(raised)
    }

    fn grouping_values(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<Records> {
        let mut stream = read_stream(data)?;
        let mut compute = || {
            let schema = self.0.grouping_values(&RecordBatch::new_empty(stream.schema.clone()))?.schema();
            let batches = stream.by_ref().map(|batch| self.0.grouping_values(&batch?));
            Ok(Records { schema, batches: batches.collect::<flowloom_model::Result<_>>()? })
        };
        py.detach(&mut compute).map_err(raised)
    }

    #[pyo3(signature = (parts, *, threads, views = false, numbered = false))]
    fn run(&self, parts: &Bound<'_, PyAny>, threads: Option<usize>, views: bool, numbered: bool) -> PyResult<Run> {
        let (applied, form) = (self.0.clone(), Form { threads, views, numbered });
        let (parts, schema) = (parts.try_iter()?.unbind(), exchange::schema_of(&applied.output, views));
        let worker = Worker::start(move |control, events| applied.run(form, control, events))?;
        Ok(Run(Running { worker, parts, part: None, schema }.into()))
    }
}

/// The engine works on threads of its own, and all Python code runs on the thread that iterates over this.
#[pyclass(module = "flowloom._native")]
struct Run(Mutex<Running>);

struct Running {
    worker: Worker<Event>,
    parts: Py<PyIterator>,
    part: Option<exchange::Stream>,
    schema: arrow::datatypes::SchemaRef,
}

impl Running {
    /// A part starts with an empty batch, so that its columns are checked also when it has no records.
    fn next_input(&mut self, py: Python<'_>) -> PyResult<Option<RecordBatch>> {
        if let Some(batch) = self.part.as_mut().and_then(|part| py.detach(|| part.next())) {
            return batch.map(Some).map_err(raised);
        }
        let Some(part) = self.parts.bind(py).clone().next() else { return Ok(None) };
        Ok(Some(RecordBatch::new_empty(self.part.insert(read_stream(&part?)?).schema.clone())))
    }

    /// A batch, and whether it is one of failures.
    fn next_output(&mut self, py: Python<'_>) -> PyResult<Option<(RecordBatch, bool)>> {
        while let Some(event) = self.worker.next(py)? {
            match event {
                Event::Wants(reply) => _ = reply.send(self.next_input(py).inspect_err(|_| self.worker.stop())?),
                Event::Records(batch) => return Ok(Some((batch, false))),
                Event::Failures(batch) => return Ok(Some((batch, true))),
            }
        }
        Ok(None)
    }
}

#[pymethods]
impl Run {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<(Records, bool)>> {
        let output = self.0.get_mut().next_output(py)?;
        Ok(output.map(|(batch, is_failures)| (Records::of(batch), is_failures)))
    }

    fn collect(&mut self, py: Python<'_>) -> PyResult<(Records, Records)> {
        let running = self.0.get_mut();
        let [mut records, mut failures] =
            [running.schema.clone(), failure_schema()].map(|schema| Records { schema, batches: Vec::new() });
        while let Some((batch, is_failures)) = running.next_output(py)? {
            if is_failures { &mut failures } else { &mut records }.batches.push(batch);
        }
        Ok((records, failures))
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Engine>()?;
    module.add_class::<Records>()?;
    module.add_class::<Run>()?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
