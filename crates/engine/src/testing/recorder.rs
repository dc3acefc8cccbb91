//! A host that passes everything on to a real one, and notes what it gives.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flowloom_learn::Model as Learned;
use flowloom_model::credentials::names_a_secret;
use flowloom_model::data_set::Storage;
use flowloom_model::fields::RuleRef;
use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Catalog, Error, Result, Schema, SchemaRef, bail, conceal, spellings};
use flowloom_records::Batch;
use flowloom_records::host::{Access, FailedRecord, Host, ParameterTexts, Prepared, ShapeCounts};
use flowloom_records::json_write::record_texts;
use flowloom_records::models::StoredModel;
use flowloom_records::outside::{Limits, Line, Need, Neighbours, Outside, Pending, Reply, Request};
use flowloom_records::stream::{Lookup, Sink, Source};
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use serde_json::Value;

use super::replay::{adaptive_model, as_request, masked, name_of};
use super::settings::{Call, Model, from_text};
use crate::data_sets::inner_names::{self, Relabelling};

/// A shorter value turns up in ordinary text by chance.
const LEAST_HIDDEN: usize = 4;
/// A shorter one that is called a token is more likely a word of a text.
const LEAST_RETURNED: usize = 10;

#[derive(Default)]
pub struct Notes {
    /// The records that were read by keys, by data set. Stored decisions have no name.
    pub fetched: IndexMap<Option<String>, Vec<String>>,
    pub calls: Vec<Call>,
    pub models: Vec<Model>,
    /// Each setting that holds a secret or a variable: as it was used, and as a test has it.
    settings: Vec<(String, String)>,
    /// The value of each environment variable, and its placeholder.
    variables: Vec<(String, String)>,
    /// The spellings of each token or password that a service has returned.
    returned: IndexSet<BTreeSet<String>>,
}

impl Notes {
    /// The text with placeholders for the secrets and the variables in it.
    pub fn hide(&self, text: &str) -> String {
        let variables = self.variables.iter().filter(|(value, _)| value.len() >= LEAST_HIDDEN);
        let text =
            variables.fold(conceal(text).into(), |text: String, (value, placeholder)| text.replace(value, placeholder));
        // A stand-in is the same in every spelling, so a later call that sends it on still finds its reply.
        self.returned.iter().zip(1..).fold(text, |text, (spellings, number)| {
            spellings.iter().fold(text, |text, spelling| text.replace(spelling, &format!("hidden-{number}")))
        })
    }

    /// A reply is JSON, or a form as some token services send.
    fn note_returned(&mut self, reply: &str) {
        let as_form = |_| url::form_urlencoded::parse(reply.trim().as_bytes()).collect::<Value>();
        let reply = serde_json::from_str(reply).unwrap_or_else(as_form);
        let mut waiting = vec![("", &reply)];
        while let Some((name, value)) = waiting.pop() {
            match value {
                Value::String(text) if text.len() >= LEAST_RETURNED && names_a_secret(name) => {
                    _ = self.returned.insert(spellings(text).collect())
                }
                Value::Array(items) => waiting.extend(items.iter().map(|item| (name, item))),
                Value::Object(page) => waiting.extend(page.iter().map(|(name, value)| (name.as_str(), value))),
                _ => {}
            }
        }
    }

    fn note_call(&mut self, Request { method, url, body, .. }: &Request, reply: &Reply) {
        if let Reply::Given { body, .. } = reply {
            self.note_returned(body);
        }
        // By whole settings, which also finds a secret that is too short to be looked for.
        let url = self.settings.iter().fold(url.clone(), |url, (used, kept)| url.replacen(used, kept, 1));
        let text = |text: &String| Some(from_text(&self.hide(text))).filter(|_| !text.is_empty());
        let (status, reply, refused) = match reply {
            Reply::Given { status, body } => (Some(*status), text(body), None),
            Reply::Missing(reason) => (Some(0), text(reason), None),
            Reply::Refused(reason) => (None, None, Some(reason.clone())),
        };
        let body = body.as_ref().and_then(text);
        self.calls.push(Call { method: Some((*method).into()), url: Some(url), body, status, reply, refused });
    }
}

pub struct Recorder<'a> {
    pub real: &'a dyn Host,
    pub catalog: &'a Catalog,
    pub notes: Arc<Mutex<Notes>>,
}

impl Recorder<'_> {
    fn note_model(&self, model: Model) {
        let models = &mut self.notes.lock().models;
        let key = |it: &Model| (it.adaptive_model.clone(), it.predictive_model.clone(), it.class.clone());
        if models.iter().all(|known| key(known) != key(&model)) {
            models.push(model);
        }
    }
}

impl Host for Recorder<'_> {
    fn prepare(&self, accesses: &[Access]) -> Result<Prepared> {
        self.real.prepare(accesses)
    }

    fn expand(&self, text: &str, parameters: &ParameterTexts) -> Result<String> {
        let (used, kept) = (self.real.expand(text, parameters)?, masked(text, parameters, |_| None)?);
        let mut notes = self.notes.lock();
        if used != kept && !used.is_empty() && notes.settings.iter().all(|(known, _)| *known != used) {
            notes.settings.push((used.clone(), kept));
            notes.settings.sort_by_key(|(used, _)| std::cmp::Reverse(used.len()));
        }
        template::expand(text, |placeholder| {
            if let Placeholder::Environment(name) = placeholder {
                let placeholder = format!("${{env.{name}}}");
                notes.variables.push((self.real.expand(&placeholder, parameters)?, placeholder));
            }
            Ok(String::new())
        })?;
        Ok(used)
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        self.real.open_source(access)
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        let data_set = &access.data_set;
        let name =
            (!matches!(data_set.storage, Storage::Decisions { .. })).then(|| name_of(self.catalog, data_set).into());
        self.notes.lock().fetched.entry(name.clone()).or_default();
        let mut real = self.real.open_lookup(access)?;
        let mut schema = data_set.schema.clone().unwrap_or_else(Schema::empty);
        // A test has the names that its rules use, whatever those are stored as.
        let relabelled = self.catalog.by_id(&data_set.rule_id).filter(|rule| rule.body.contains_key(inner_names::KEY));
        if let Some(class) = relabelled.and_then(|rule| self.catalog.class(rule.class()?)) {
            (real, schema) = (Arc::new(Relabelling(real, class.schema.clone())), class.schema.clone());
        }
        Ok(Arc::new(NotedLookup { real, name, schema, notes: self.notes.clone() }))
    }

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>> {
        let bytes = self.real.read_file(access, most_bytes)?;
        let name = RuleRef(name_of(self.catalog, &access.data_set).into());
        let content = String::from_utf8_lossy(&bytes).into();
        self.note_model(Model { predictive_model: Some(name), content, ..Model::default() });
        Ok(bytes)
    }

    fn models_at_start(&self, key: &str) -> Result<Vec<StoredModel>> {
        let for_scoring = |stored: StoredModel| {
            let changes =
                Learned::restore(&stored.counters, &stored.fitted, &stored.pending)?.for_scoring().take_changes();
            let fitted = changes.fitted.unwrap_or_default();
            Ok(StoredModel { counters: changes.counters, fitted, pending: Vec::new(), ..stored })
        };
        let models: Vec<_> = self.real.models_at_start(key)?.into_iter().map(for_scoring).collect::<Result<_>>()?;
        if let Some(rule) = adaptive_model(self.catalog, key).filter(|_| !models.is_empty()) {
            self.note_model(Model {
                adaptive_model: Some(RuleRef(rule.name().into())),
                class: rule.class().map(|class| RuleRef(class.into())),
                content: BASE64_STANDARD.encode(postcard::to_stdvec(&models).map_err(Error::new)?),
                predictive_model: None,
            });
        }
        Ok(models)
    }

    fn outside(&self) -> Result<&dyn Outside> {
        self.real.outside().map(|_| self as &dyn Outside)
    }

    fn work_folder(&self) -> Result<PathBuf> {
        self.real.work_folder()
    }

    fn open_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        bail!("only a run can write to {}", access.data_set.name)
    }

    fn open_input(&self, schema: &SchemaRef) -> Result<Box<dyn Source>> {
        self.real.open_input(schema)
    }

    fn open_output(&self, schema: &SchemaRef) -> Result<Arc<dyn Sink>> {
        self.real.open_output(schema)
    }

    fn keep_failures(&self, failures: Vec<FailedRecord>) {
        self.real.keep_failures(failures);
    }

    fn checkpoint(&self, counts: &[ShapeCounts], state: &[u8]) -> Result<()> {
        self.real.checkpoint(counts, state)
    }
}

impl Outside for Recorder<'_> {
    fn announce(&self, need: &Need) {
        self.real.outside().into_iter().for_each(|real| real.announce(need));
    }

    fn open_line(&self, need: &Need, limits: Limits) -> Result<Arc<dyn Line>> {
        Ok(Arc::new(NotedLine { real: self.real.outside()?.open_line(need, limits)?, notes: self.notes.clone() }))
    }

    fn neighbours(&self) -> Result<Neighbours> {
        let (real, notes) = (self.real.outside()?.neighbours()?, self.notes.clone());
        Ok(Arc::new(move |address, bodies| {
            let replies = real(address, bodies.clone());
            for (body, reply) in bodies.into_iter().zip(&replies) {
                notes.lock().note_call(&as_request(address, body), reply);
            }
            replies
        }))
    }

    fn refuse(&self, refusal: Error) {
        self.real.outside().into_iter().for_each(|real| real.refuse(refusal.clone()));
    }

    fn require_host(&self, address: &str) -> Result<()> {
        self.real.outside()?.require_host(address)
    }

    fn folder(&self, path: &Path, files: &[&str]) -> Result<PathBuf> {
        self.real.outside()?.folder(path, files)
    }

    fn cache_folder(&self, name: &str) -> Option<PathBuf> {
        self.real.outside().ok()?.cache_folder(name)
    }
}

struct NotedLine {
    real: Arc<dyn Line>,
    notes: Arc<Mutex<Notes>>,
}

impl Line for NotedLine {
    fn send(&self, requests: Vec<Request>) -> Pending {
        let (pending, notes) = (self.real.send(requests.clone()), self.notes.clone());
        Box::new(move || {
            let replies = pending();
            requests.iter().zip(&replies).for_each(|(request, reply)| notes.lock().note_call(request, reply));
            replies
        })
    }
}

struct NotedLookup {
    real: Arc<dyn Lookup>,
    name: Option<String>,
    schema: SchemaRef,
    notes: Arc<Mutex<Notes>>,
}

impl Lookup for NotedLookup {
    fn fetch(&self, keys: &[ArrayRef]) -> Result<Batch> {
        let found = self.real.fetch(keys)?;
        unite(self.notes.lock().fetched.entry(self.name.clone()).or_default(), record_texts(&self.schema, &found));
        Ok(found)
    }
}

/// Adds the records of another reading. One that both have is kept as often as either has it.
pub fn unite(kept: &mut Vec<String>, read: Vec<String>) {
    let mut copies: HashMap<String, usize> = HashMap::new();
    kept.iter().for_each(|record| *copies.entry(record.clone()).or_default() += 1);
    for record in read {
        match copies.get_mut(&record).filter(|left| **left > 0) {
            Some(left) => *left -= 1,
            None => kept.push(record),
        }
    }
}
