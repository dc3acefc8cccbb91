//! Amazon Kinesis Data Streams.

mod api;
mod follow;
mod put;
mod shard;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flowloom_model::{Error, Result, SchemaRef, bail};
use flowloom_store::target::{Parcel, Receipt, Table};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;

use self::api::Api;
use self::follow::Reader;
use self::put::Sending;
use crate::aws::Aws;
use crate::messages::message_schema;
use crate::{
    Address, Attempt, Beginning, Follower, Permission, Probe, RemoteTable, Server, Shape, Sharing, Trouble, Whereabouts,
};

const MAX_NAME_CHARS: usize = 128;
const LONGEST_CREATION: Duration = Duration::from_secs(60);

pub struct Kinesis {
    api: Api,
    /// For a stream that it creates.
    shards: u32,
}

impl Kinesis {
    pub fn new(address: &Address, permission: &dyn Permission) -> Result<Self> {
        let (own, others): (Vec<_>, Vec<_>) =
            address.query.split('&').partition(|option| option.starts_with("shards="));
        let shards =
            own.last().map_or(Some(1), |option| option["shards=".len()..].parse().ok().filter(|count| *count > 0));
        let shards = shards.ok_or_else(|| Error::new("its option shards must be a number from 1"))?;
        Ok(Self {
            api: Api(Aws::new("kinesis", &Address { query: others.join("&"), ..address.clone() }, permission)?),
            shards,
        })
    }

    /// Creates a stream if it is not there, and waits until it takes records.
    fn make_ready(&self, stream: &str) -> Attempt<()> {
        let is_ready = || match self.api.summary(stream)? {
            Some(summary) if summary.stream_status == "CREATING" => Err(Trouble::passing("it is still being created")),
            summary => Ok(summary.is_some()),
        };
        if !is_ready()? {
            let _: IgnoredAny =
                self.api.call("CreateStream", &json!({"StreamName": stream, "ShardCount": self.shards}))?;
            Trouble::wait_out(LONGEST_CREATION, || false, is_ready).map_err(Trouble::Passing)?;
        }
        Ok(())
    }
}

fn refuse_bad_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !is_plain || !(1..=MAX_NAME_CHARS).contains(&name.len()) {
        bail!(
            "a stream's name is 1 to {MAX_NAME_CHARS} of the letters a to z and A to Z, digits, dots, hyphens and underscores"
        );
    }
    Ok(())
}

impl Server for Kinesis {
    fn probe(&self, name: Option<&str>) -> Attempt<Probe> {
        let Aws { region, web, .. } = &self.api.0;
        let about = format!("Kinesis in {region}{}", if web.base.scheme() == "https" { ", over TLS" } else { "" });
        let mut probe = Probe { about, ..Probe::default() };
        match self.api.streams() {
            // An account may be allowed one stream, and not to list the others.
            Err(refusal) if refusal.kind == "AccessDeniedException" && name.is_some() => {}
            names => probe.names = names?,
        }
        if let Some(name) = name.filter(|name| refuse_bad_name(name).is_ok())
            && self.api.summary(name)?.is_some()
        {
            let (lines, note) = follow::sample(&self.api, name)?.sample();
            probe.shape = Some(Shape::Sample { lines, keys: Vec::new() });
            probe.notes.extend(note);
        }
        Ok(probe)
    }

    fn whereabouts(&self) -> Option<Whereabouts> {
        Some(self.api.0.whereabouts())
    }

    fn table(self: Arc<Self>, table: Arc<Table>) -> Result<Arc<dyn RemoteTable>> {
        refuse_bad_name(&table.name)?;
        let (name, schema) = (table.name.clone(), message_schema(&table.layout));
        Ok(Arc::new(Stream { kinesis: self, name, schema, is_ready: Mutex::new(false), unfinished: Mutex::default() }))
    }
}

struct Stream {
    kinesis: Arc<Kinesis>,
    name: String,
    schema: SchemaRef,
    is_ready: Mutex<bool>,
    /// By token, so that a parcel that is tried again goes on where it was.
    unfinished: Mutex<HashMap<String, Sending>>,
}

impl RemoteTable for Stream {
    fn exists(&self, _: bool) -> Attempt<bool> {
        Ok(self.kinesis.api.summary(&self.name)?.is_some())
    }

    fn follow(self: Arc<Self>, from: Beginning<'_>, _: Option<&Sharing>) -> Attempt<Box<dyn Follower>> {
        Ok(Box::new(Reader::new(self, from)?))
    }

    fn deliver(&self, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
        if let is_ready @ false = &mut *self.is_ready.lock() {
            self.kinesis.make_ready(&self.name)?;
            *is_ready = true;
        }
        let mut sending = self.unfinished.lock().remove(&parcel.token).unwrap_or_default();
        let sent = sending.send(&self.kinesis.api, &self.name, parcel, payload);
        if sent.is_err() && !parcel.token.is_empty() {
            self.unfinished.lock().insert(parcel.token.clone(), sending);
        }
        sent
    }
}
