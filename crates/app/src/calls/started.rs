//! Takes the bodies of calls through a started flow, or into a stream. Their writes then wait in the host.

use std::sync::Arc;

use flowloom_datasets::CallHost;
use flowloom_engine::{Called, Caller, ModelCache, RunOptions, Signature};
use flowloom_model::data_set::WriteOptions;
use flowloom_model::{Error, Result, SchemaRef};
use flowloom_records::host::{Access, AccessMode, Host};
use flowloom_records::json_read::RecordReader;
use flowloom_records::json_write::record_writer;
use flowloom_records::stream::Sink;
use flowloom_records::{Batch, Turn};
use serde_json::value::RawValue;

use super::endpoint::Work;
use super::{Call, Outcome, Problem};

/// The most calls that go through a flow together.
const BATCH_CALLS: usize = 512;
const REPLY_START: &[u8] = b"{\"records\":[";

pub struct Started {
    work: Running,
    pub host: CallHost,
}

enum Running {
    Flow(Box<Caller>, Signature),
    Stream(Arc<dyn Sink>, SchemaRef),
}

impl Started {
    pub fn new(host: CallHost, work: &Work, models: &Arc<ModelCache>) -> Result<Self> {
        let work = match work {
            Work::Flow(job, signature) => {
                let options = RunOptions {
                    seed: getrandom::u64().map_err(Error::new)?,
                    models: models.clone(),
                    ..RunOptions::default()
                };
                Running::Flow(job.caller(&host, &options)?.into(), signature.clone())
            }
            Work::Stream(data_set, taken) => {
                let schema = data_set.schema.clone().ok_or_else(|| Error::new("the stream has no class"))?;
                let mode = AccessMode::Write { schema: schema.clone(), options: WriteOptions::default() };
                let access =
                    Access { place: String::new(), data_set: data_set.clone(), parameters: Arc::default(), mode };
                host.prepare(std::slice::from_ref(&access))?;
                let sink = host.open_sink(&access)?;
                let sink = if schema == *taken { sink } else { Arc::new(flowloom_engine::Relabelling(sink, schema)) };
                Running::Stream(sink, taken.clone())
            }
        };
        Ok(Self { work, host })
    }

    /// A call that fails leaves nothing in the host.
    pub fn answer(&self, calls: &[Call]) -> Vec<Outcome> {
        let bodies: Vec<&[u8]> = calls.iter().map(|call| &call.body[..]).collect();
        match &self.work {
            Running::Stream(sink, schema) => bodies.iter().map(|body| append(&**sink, schema, body)).collect(),
            Running::Flow(caller, signature) => {
                let batches = bodies.chunks(if caller.one_at_a_time { 1 } else { BATCH_CALLS });
                batches.flat_map(|bodies| self.call(caller, signature, bodies)).collect()
            }
        }
    }

    fn call(&self, caller: &Caller, signature: &Signature, bodies: &[&[u8]]) -> Vec<Outcome> {
        let mut reader = RecordReader::new(&signature.input, bodies.len());
        let mut read = |body: &&[u8]| {
            let text = text_of(body);
            let fits = reader.push(text.as_ref().map_or("{}", |text| text));
            text?;
            fits.map(|()| Vec::new()).map_err(|reason| misfit("the body", &signature.input, &reason))
        };
        let mut outcomes: Vec<Outcome> = bodies.iter().map(&mut read).collect();
        let records = caller.records(reader.finish(), bodies.len());
        let mark = self.host.mark();
        let called = caller.call(records.filter(&outcomes.iter().map(Result::is_ok).collect()), &self.host);
        let Called { output, failures } = match called {
            Ok(called) => called,
            Err(error) => {
                self.host.roll_back(&mark);
                // One record may be the cause, and it must harm no other.
                return match bodies {
                    [_] => vec![Err(error.into())],
                    _ => bodies.chunks(1).flat_map(|body| self.call(caller, signature, body)).collect(),
                };
            }
        };
        for (index, failed) in failures.iter().rev() {
            outcomes[*index] =
                Err(Problem::new(500, format!("the record failed at {}: {}", failed.shape, failed.message)));
        }
        if !failures.is_empty() && self.host.mark() != mark {
            // A failed record may have reached a destination by another path, so the others go through again.
            self.host.roll_back(&mark);
            let sound = bodies.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
            let sound: Vec<&[u8]> = sound.map(|(body, _)| *body).collect();
            let again = if sound.is_empty() { Vec::new() } else { self.call(caller, signature, &sound) };
            outcomes.iter_mut().filter(|outcome| outcome.is_ok()).zip(again).for_each(|(first, again)| *first = again);
            return outcomes;
        }
        write_replies(&mut outcomes, signature.output.as_ref().zip(output.as_ref()));
        outcomes
    }
}

fn write_replies(outcomes: &mut [Outcome], output: Option<(&SchemaRef, &Batch)>) {
    for reply in outcomes.iter_mut().flatten() {
        reply.reserve(256);
        reply.extend_from_slice(REPLY_START);
    }
    if let Some((schema, records)) = output {
        let write = record_writer(schema, records);
        for (row, call) in records.ids.positions().iter().enumerate() {
            if let Ok(reply) = &mut outcomes[*call as usize] {
                reply.extend((reply.len() > REPLY_START.len()).then_some(b','));
                write(reply, row);
            }
        }
    }
    outcomes.iter_mut().flatten().for_each(|reply| reply.extend_from_slice(b"]}"));
}

/// The body is one record, an array of them or JSON Lines.
fn append(sink: &dyn Sink, schema: &SchemaRef, body: &[u8]) -> Outcome {
    let text = text_of(body)?;
    let not_json = |error| Problem::new(400, format!("the body is not JSON: {error}"));
    let records: Vec<&RawValue> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text).map_err(not_json)?,
        false => serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().map_err(not_json)?,
    };
    let mut reader = RecordReader::new(schema, records.len());
    for (record, number) in records.iter().zip(1..) {
        reader.push(record.get()).map_err(|reason| misfit(&format!("record {number}"), schema, &reason))?;
    }
    sink.write(&Batch::from_arrays(reader.finish(), 0, records.len()), Turn::immediate())?;
    Ok(format!("{{\"appended\":{}}}", records.len()).into_bytes())
}

fn text_of(body: &[u8]) -> Result<&str, Problem> {
    match str::from_utf8(body) {
        Ok(text) if text.trim_start().is_empty() => Err(Problem::new(400, "the body is empty; send a JSON record")),
        Ok(text) => Ok(text),
        Err(error) => Err(Problem::new(400, format!("the body is not UTF-8: {error}"))),
    }
}

fn misfit(what: &str, schema: &SchemaRef, reason: &str) -> Problem {
    Problem::new(400, format!("{what} does not fit {}: {reason}", schema.class_label()))
}
