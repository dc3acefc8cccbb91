//! Elasticsearch and OpenSearch, through the API that they share.

mod documents;
mod mapping;
mod query;
mod read;
mod write;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::ArrayRef;
use flowloom_model::{Error, Result, bail};
use flowloom_store::target::{Parcel, Receipt, Rows, Table};
use parking_lot::Mutex;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::mapping::Mapping;
use self::read::Page;
use crate::keyed::Delivery;
use crate::web::{self, Answer, Web};
use crate::{Address, Attempt, Permission, Probe, RemoteTable, Server, Trouble};

const USUAL_PORT: u16 = 9200;
const MOST_REPLY_BYTES: usize = 512 << 20;
const SAMPLE_DOCUMENTS: usize = 500;
/// How long reads by key rely on a mapping.
const MAPPING_LIFE: Duration = Duration::from_secs(5);

pub struct Elasticsearch {
    web: Web,
    api_key: Option<String>,
}

impl Elasticsearch {
    pub fn new(address: &Address, permission: &dyn Permission) -> Result<Self> {
        let mut options = address.options(&["api_key", "ca"])?;
        let address = address.over_web(&["elasticsearch", "opensearch"], USUAL_PORT);
        let web = Web::new(&address, options.get("ca").map(String::as_str), permission)?;
        Ok(Self { web, api_key: options.shift_remove("api_key") })
    }

    /// Gives the reply, whatever its status.
    fn send(&self, method: Method, path: &[&str], query: &str, body: Option<Vec<u8>>) -> Attempt<Answer> {
        let mut url = self.web.url(path.iter().copied());
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        let mut request = match &self.api_key {
            Some(key) => self.web.client()?.request(method, url).header("authorization", format!("ApiKey {key}")),
            None => self.web.request(method, url)?,
        };
        if let Some(body) = body {
            let kind = if path.last() == Some(&"_bulk") { "application/x-ndjson" } else { "application/json" };
            request = request.header("content-type", kind).body(body);
        }
        web::send(request, MOST_REPLY_BYTES)
    }

    fn post(&self, path: &[&str], query: &str, body: &Value) -> Attempt<Answer> {
        self.send(Method::POST, path, query, Some(body.to_string().into()))
    }

    /// There is none where the index is not there.
    fn describe(&self, index: &str) -> Attempt<Option<Value>> {
        let answer = self.send(Method::GET, &[index], "flat_settings=true", None)?;
        if error_of(&answer)["type"] == "index_not_found_exception" {
            return Ok(None);
        }
        Ok(Some(parsed::<Value>(&answer)?).filter(|indexes| *indexes != json!({})))
    }
}

fn error_of(answer: &Answer) -> Value {
    let body = (answer.status >= 300).then(|| serde_json::from_slice::<Value>(&answer.body).ok()).flatten();
    body.and_then(|mut body| Some(body.get_mut("error")?.take())).unwrap_or_default()
}

/// An error's own reason and its deepest cause's.
fn reason_of(error: &Value) -> String {
    let causes = std::iter::successors(Some(error), |error| error.get("caused_by").or(error.pointer("/root_cause/0")));
    let mut reasons = causes.filter_map(|cause| cause["reason"].as_str().or(cause.as_str()));
    match (reasons.next().unwrap_or_default(), reasons.last()) {
        (own, Some(deepest)) if own != deepest => format!("{own}: {deepest}"),
        (own, _) => own.into(),
    }
}

fn is_passing(status: u16) -> bool {
    matches!(status, 408 | 429 | 502..=504)
}

fn parsed<T: DeserializeOwned>(answer: &Answer) -> Attempt<T> {
    if answer.status < 300 {
        let unexpected = |error| Error::new(error).within("the server does not answer as Elasticsearch does");
        return Ok(serde_json::from_slice(&answer.body).map_err(unexpected)?);
    }
    let said = match reason_of(&error_of(answer)) {
        _ if answer.status == 401 => "the server wants a user and a password, or an API key, that it knows".into(),
        reason if reason.is_empty() => format!("the server answered with status {}", answer.status),
        reason => format!("the server answered: {reason}"),
    };
    Err(if is_passing(answer.status) { Trouble::passing(said) } else { Trouble::lasting(said) })
}

/// Indexes have names in lower case.
fn index_name(name: &str) -> Result<String> {
    if matches!(name, "" | "." | "..")
        || name.starts_with('_')
        || name.contains(['\\', '/', '?', '"', '<', '>', '|', ' ', '#'])
    {
        bail!("the name of an index can't start with _, or have a space or any of \\ / ? \" < > | #");
    }
    Ok(name.to_lowercase())
}

impl Server for Elasticsearch {
    fn probe(&self, name: Option<&str>) -> Attempt<Probe> {
        // An account that may read an index need not be allowed to ask about the cluster.
        let if_allowed = |path: &[&str], query| match self.send(Method::GET, path, query, None)? {
            answer if answer.status == 403 => Ok(Value::Null),
            answer => parsed::<Value>(&answer),
        };
        let root = if_allowed(&[], "")?;
        let product = if root["version"]["distribution"] == "opensearch" { "OpenSearch" } else { "Elasticsearch" };
        let version = root["version"]["number"].as_str().map(|number| format!(" {number}")).unwrap_or_default();
        let indexes = if_allowed(&["_cat", "indices"], "format=json&h=index&s=index")?;
        let names = indexes.as_array().into_iter().flatten().filter_map(|index| index["index"].as_str());
        let names = names.filter(|name| !name.starts_with('.')).map(Into::into).collect();
        let mut probe =
            Probe { about: format!("{product}{version}{}", self.web.over_tls()), names, ..Probe::default() };
        if let Some(name) = name.map(index_name).transpose()?
            && let Some(indexes) = self.describe(&name)?
        {
            let sample: Page = parsed(&self.post(&[&name, "_search"], "", &json!({"size": SAMPLE_DOCUMENTS}))?)?;
            probe.shape = Some(mapping::shape(&indexes, &sample.hits.hits, &mut probe.notes));
        }
        Ok(probe)
    }

    fn table(self: Arc<Self>, table: Arc<Table>) -> Result<Arc<dyn RemoteTable>> {
        let name = index_name(&table.name)?;
        Ok(Arc::new(Index { server: self, name, table, mapping: Mutex::default(), delivery: Delivery::default() }))
    }
}

struct Index {
    server: Arc<Elasticsearch>,
    name: String,
    table: Arc<Table>,
    mapping: Mutex<Option<(Instant, Arc<Mapping>)>>,
    delivery: Delivery,
}

impl Index {
    /// There is none where the index is not there.
    fn mapping(&self, at_most_as_old: Duration) -> Attempt<Option<Arc<Mapping>>> {
        if let Some((_, known)) = self.mapping.lock().as_ref().filter(|(read, _)| read.elapsed() < at_most_as_old) {
            return Ok(Some(known.clone()));
        }
        let mapping =
            self.server.describe(&self.name)?.map(|indexes| Mapping::of(&self.name, &indexes, &self.table.layout));
        let mapping = mapping.transpose()?.map(Arc::new);
        *self.mapping.lock() = mapping.clone().map(|mapping| (Instant::now(), mapping));
        Ok(mapping)
    }
}

impl RemoteTable for Index {
    fn exists(&self, to_write: bool) -> Attempt<bool> {
        let layout = &self.table.layout;
        if to_write && self.name.contains(['*', ',']) {
            return Err(Trouble::lasting("several indexes can be read together, but only one can be written"));
        }
        if to_write && layout.columns.iter().position(|it| it == mapping::ID).is_some_and(|id| layout.keys != [id]) {
            return Err(Trouble::lasting("to be written, the property for _id must be the only key"));
        }
        Ok(self.mapping(Duration::ZERO)?.is_some())
    }

    fn scan(&self, _: i64, take: &mut dyn FnMut(Rows) -> Result<ControlFlow<()>>) -> Attempt<()> {
        self.mapping(Duration::ZERO)?.map_or(Ok(()), |mapping| self.scan_with(&mapping, take))
    }

    fn find(&self, keys: &[ArrayRef], _: i64) -> Attempt<Rows> {
        self.mapping(MAPPING_LIFE)?.map_or(Ok(Rows::default()), |mapping| self.find_with(&mapping, keys))
    }

    fn deliver(&self, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
        // Saving can add the keys to the mapping, which spares the next request a pass over the index.
        let mapping = || self.mapping(Duration::ZERO)?.map_or_else(|| self.create(), Ok);
        if payload.is_empty() {
            mapping()?;
        }
        self.delivery.deliver(parcel, payload, |rows, numbers| self.save(&*mapping()?, parcel, rows, numbers))
    }
}
