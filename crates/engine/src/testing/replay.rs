//! The world of a test. All that it gives comes from the test, and it takes nothing.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flowloom_expr::Parameters;
use flowloom_model::data_set::{DataSet, Storage};
use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Catalog, Error, Result, Rule, Schema, SchemaRef, bail};
use flowloom_records::Batch;
use flowloom_records::host::{Access, FailedRecord, Host, ParameterTexts, Prepared, ShapeCounts, TemporaryFolder};
use flowloom_records::models::StoredModel;
use flowloom_records::outside::{Limits, Line, Need, Neighbours, Outside, Pending, Reply, Request, RuleAddress};
use flowloom_records::scalar_write::text_of;
use flowloom_records::stream::{Lookup, Sink, Source};
use parking_lot::Mutex;
use serde_json::Value;

use super::rig::{Rig, reading};
use super::settings::{Call, Test, as_text};
use crate::computed::decode_json;
use crate::exec::{Control, RunOptions};
use crate::plan::Work;
use crate::view::Preview;

const NO_PRETRAINED_MODELS: &str = "a test reads and fetches nothing, so it can't use pretrained text models";

pub fn replay(catalog: &Catalog, rig: &Rig, test: &Test, control: &Control) -> Result<Preview> {
    let rig = rig.with_sources(&|name, task| {
        let stand_in = test.stand_ins.iter().find(|stand_in| stand_in.name() == Some(name));
        if let Some(stand_in) = stand_in.filter(|_| matches!(task.work, Work::Read(_))) {
            (task.work, task.endless) = (reading(task.output(), &stand_in.records), false);
        }
        // Where the records are kept makes no difference here, and so neither do the parameters that say it.
        if let Some(used) = &mut task.data_set {
            let place = used.parameters.place.clone();
            used.as_stored = None;
            used.parameters = Arc::new(Parameters { schema: Schema::empty(), defaults: Vec::new(), place });
        }
    });
    let replies = Arc::new(Replies { calls: test.calls.clone(), used: Mutex::default() });
    let host = Replay { catalog, test, replies, work: TemporaryFolder::default(), refusal: Mutex::default() };
    rig.run(&host, &RunOptions { skips_waits: true, ..rig.options(test)? }, control)
}

/// As its rule is called now, which a stored data set may not be.
pub fn name_of<'a>(catalog: &'a Catalog, data_set: &'a DataSet) -> &'a str {
    catalog.by_id(&data_set.rule_id).map_or(&data_set.name, |rule| rule.name())
}

/// The adaptive model whose models are stored under this key.
pub fn adaptive_model<'a>(catalog: &'a Catalog, key: &str) -> Option<&'a Arc<Rule>> {
    let mut models = catalog.rules().iter().filter(|rule| rule.rule_type() == "adaptive_model");
    models.find(|rule| crate::strategies::adaptive::storage_key(catalog, rule) == key)
}

/// A call to a rule in another target, as a request to a server.
pub fn as_request(RuleAddress { client, target, rule }: &RuleAddress, body: String) -> Request {
    Request { method: "POST", url: format!("/rules/{client}/{target}/{rule}"), headers: Vec::new(), body: Some(body) }
}

/// Fills in parameters and leaves secrets as they are written. `variable` may give an environment variable.
pub fn masked(text: &str, parameters: &ParameterTexts, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    template::expand(&template::with_secrets_of(text, parameters), |placeholder| match placeholder {
        Placeholder::Parameter(name) => {
            parameters.get(name).cloned().ok_or_else(|| Error::new(format!("the parameter {name} has no value")))
        }
        Placeholder::Environment(name) => Ok(variable(name).unwrap_or_else(|| format!("${{env.{name}}}"))),
        Placeholder::Secret(name) => Ok(format!("${{secret.{name}}}")),
    })
}

struct Replay<'a> {
    catalog: &'a Catalog,
    test: &'a Test,
    replies: Arc<Replies>,
    work: TemporaryFolder,
    refusal: Mutex<Option<Error>>,
}

impl Replay<'_> {
    fn no_stand_in(&self, access: &Access) -> Error {
        Error::new(format!("the test has no stand-in for {}", name_of(self.catalog, &access.data_set)))
    }
}

impl Host for Replay<'_> {
    fn prepare(&self, _: &[Access]) -> Result<Prepared> {
        self.refusal.lock().take().map_or(Ok(Prepared::default()), Err)
    }

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String> {
        masked(template, parameters, |name| self.test.parameter_values.get(&format!("env.{name}")).map(as_text))
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        Err(self.no_stand_in(access))
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        let (data_set, name) = (&access.data_set, name_of(self.catalog, &access.data_set));
        let records = match (self.test.stand_ins.iter().find(|it| it.name() == Some(name)), &data_set.storage) {
            (_, Storage::Decisions { .. }) => &self.test.decisions[..],
            (Some(stand_in), _) => &stand_in.records,
            (None, Storage::History { .. }) => &[],
            (None, _) => return Err(self.no_stand_in(access)),
        };
        let schema = data_set.schema.clone().unwrap_or_else(Schema::empty);
        Ok(Arc::new(Held::new(&schema, &data_set.keys, records).map_err(|error| error.within(name))?))
    }

    fn read_file(&self, access: &Access, _: u64) -> Result<Vec<u8>> {
        let name = name_of(self.catalog, &access.data_set);
        let model = self.test.models.iter().find(|model| model.predictive_model.as_deref() == Some(name));
        model.map(|model| model.content.clone().into()).ok_or_else(|| Error::new("the test has no copy of its file"))
    }

    fn models_at_start(&self, key: &str) -> Result<Vec<StoredModel>> {
        let Some(rule) = adaptive_model(self.catalog, key) else { return Ok(Vec::new()) };
        let copy = self.test.models.iter().find(|model| {
            model.adaptive_model.as_deref() == Some(rule.name()) && model.class.as_deref() == rule.class()
        });
        let Some(copy) = copy else { return Ok(Vec::new()) };
        let models = BASE64_STANDARD.decode(&copy.content).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        models.ok_or_else(|| Error::new(format!("the test's copy of {} is damaged", rule.name())))
    }

    fn outside(&self) -> Result<&dyn Outside> {
        Ok(self)
    }

    fn work_folder(&self) -> Result<PathBuf> {
        self.work.path()
    }

    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        bail!("a test can't write to {}", access.data_set.name)
    }

    fn open_input(&self, _: &SchemaRef) -> Result<Box<dyn Source>> {
        bail!("a test has input for one source only")
    }

    fn open_output(&self, _: &SchemaRef) -> Result<Arc<dyn Sink>> {
        bail!("a test has no output")
    }

    fn keep_failures(&self, _: Vec<FailedRecord>) {}

    fn checkpoint(&self, _: &[ShapeCounts], _: &[u8]) -> Result<()> {
        Ok(())
    }
}

impl Outside for Replay<'_> {
    fn announce(&self, _: &Need) {}

    fn open_line(&self, _: &Need, _: Limits) -> Result<Arc<dyn Line>> {
        Ok(self.replies.clone())
    }

    fn neighbours(&self) -> Result<Neighbours> {
        let replies = self.replies.clone();
        Ok(Arc::new(move |address, bodies| {
            bodies.into_iter().map(|body| replies.to(&as_request(address, body))).collect()
        }))
    }

    fn refuse(&self, refusal: Error) {
        *self.refusal.lock() = Some(refusal);
    }

    fn require_host(&self, _: &str) -> Result<()> {
        bail!("{NO_PRETRAINED_MODELS}")
    }

    fn folder(&self, _: &Path, _: &[&str]) -> Result<PathBuf> {
        bail!("{NO_PRETRAINED_MODELS}")
    }

    fn cache_folder(&self, _: &str) -> Option<PathBuf> {
        None
    }
}

struct Replies {
    calls: Vec<Call>,
    /// How often each request has come.
    used: Mutex<HashMap<(String, Option<String>), usize>>,
}

impl Replies {
    fn to(&self, Request { method, url, body, .. }: &Request) -> Reply {
        let as_json = |text: &str| serde_json::from_str::<Value>(text).ok();
        let json = body.as_deref().and_then(as_json);
        let fits = |call: &&Call| {
            call.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method))
                && call.url.as_ref().is_none_or(|own| own == url)
                && call
                    .body
                    .as_ref()
                    .map(as_text)
                    .is_none_or(|own| body.as_ref() == Some(&own) || (json.is_some() && as_json(&own) == json))
        };
        let mut used = self.used.lock();
        let turn = used.entry((format!("{method} {url}"), body.clone())).or_default();
        *turn += 1;
        let Some(call) = self.calls.iter().filter(fits).take(*turn).last() else {
            let sent = body.as_ref().map(|body| format!(" with {body}")).unwrap_or_default();
            return Reply::Refused(format!("the test has no stand-in for {method} {url}{sent}"));
        };
        let body = call.reply.as_ref().map(as_text).unwrap_or_default();
        match (&call.refused, call.status.unwrap_or(200)) {
            (Some(reason), _) => Reply::Refused(reason.clone()),
            (None, 0) => Reply::Missing(body),
            (None, status) => Reply::Given { status, body },
        }
    }
}

impl Line for Replies {
    fn send(&self, requests: Vec<Request>) -> Pending {
        let replies = requests.iter().map(|request| self.to(request)).collect();
        Box::new(|| replies)
    }
}

/// A stand-in that is read by keys. Records that share them keep the test's order.
struct Held {
    records: Batch,
    keys: Vec<ArrayRef>,
}

impl Held {
    fn new(schema: &SchemaRef, keys: &[String], records: &[Value]) -> Result<Self> {
        let decoded = decode_json(schema, records.iter().map(Value::to_string));
        if let Some(failed) = decoded.failures.first() {
            bail!("record {} of its stand-in: {}", failed.index + 1, failed.message);
        }
        let keys = keys.iter().filter_map(|key| Some(decoded.columns[schema.index_of(key)?].clone())).collect();
        Ok(Self { records: Batch::from_arrays(decoded.columns, 0, records.len()), keys })
    }
}

/// There is none where a part of the key is null.
pub fn key_at(keys: &[ArrayRef], row: usize) -> Option<Vec<String>> {
    keys.iter().map(|key| text_of(key, row)).collect()
}

impl Lookup for Held {
    fn fetch(&self, keys: &[ArrayRef]) -> Result<Batch> {
        let asked: HashSet<_> =
            (0..keys.first().map_or(0, |key| key.len())).filter_map(|row| key_at(keys, row)).collect();
        let is_asked = |row| key_at(&self.keys[..keys.len()], row).is_some_and(|key| asked.contains(&key));
        let found = self.records.filter(&(0..self.records.len()).map(is_asked).collect());
        Ok(Batch::from_arrays(found.arrays(), 0, found.len()))
    }
}
