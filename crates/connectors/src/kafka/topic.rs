//! One topic, as a data set.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use flowloom_model::SchemaRef;
use flowloom_store::target::{Parcel, Receipt, Table};
use parking_lot::Mutex;
use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::Cluster;
use super::browse::Browser;
use super::client::{Complaints, create};
use super::follow::Reader;
use super::writer::{Load, Writer};
use crate::messages::{Message, message_schema};
use crate::web::{self, CONNECT_TIMEOUT};
use crate::{Attempt, Beginning, Follower, RemoteTable, Sharing, Trouble};

/// A broker's limit, unless it is set otherwise.
const USUAL_MESSAGE_BYTES: usize = 1_048_588;
/// The most that the headers of a batch and of its one record take.
const HEADER_BYTES: usize = 80;
/// Leaves a new topic's partitions or replicas to the broker.
const BROKERS_CHOICE: i32 = -1;

pub struct Topic {
    pub cluster: Arc<Cluster>,
    pub name: String,
    pub schema: SchemaRef,
    limits: OnceLock<Limits>,
    /// By sender.
    writers: Mutex<HashMap<String, Writer>>,
}

/// One message that the broker refuses would abort its whole transaction, so such messages are never sent.
#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    is_compacted: bool,
}

impl Limits {
    pub fn refusal(self, message: Message<'_>) -> Option<String> {
        let size = message.key.map_or(0, <[u8]>::len) + message.value.len() + HEADER_BYTES;
        if size > self.bytes {
            return Some(format!("as a message it has {size} bytes, and the topic takes {} at most", self.bytes));
        }
        (self.is_compacted && message.key.is_none())
            .then(|| "the topic is compacted, so each record needs a key".into())
    }
}

impl Topic {
    pub fn new(cluster: Arc<Cluster>, table: &Table) -> Self {
        let (name, schema) = (table.name.clone(), message_schema(&table.layout));
        Self { cluster, name, schema, limits: OnceLock::new(), writers: Mutex::default() }
    }

    /// Creates the topic if it is not there.
    pub fn ready(&self) -> Attempt<Limits> {
        if let Some(limits) = self.limits.get() {
            return Ok(*limits);
        }
        let (settings, exists) = (&self.cluster.settings, self.exists(true)?);
        let admin: AdminClient<Complaints> = create(&settings.client)?;
        let options =
            AdminOptions::new().request_timeout(Some(CONNECT_TIMEOUT * 3)).operation_timeout(Some(CONNECT_TIMEOUT));
        if !exists {
            let partitions = settings.partitions.map_or(BROKERS_CHOICE, |count| count as i32);
            let topic = NewTopic::new(&self.name, partitions, TopicReplication::Fixed(BROKERS_CHOICE));
            match web::runtime()?.block_on(admin.create_topics([&topic], &options))?.pop() {
                Some(Err((_, Code::TopicAuthorizationFailed))) => {
                    return Err(Trouble::lasting("there is no such topic, and this user may not create it"));
                }
                Some(Err((_, code))) if code != Code::TopicAlreadyExists => {
                    return Err(KafkaError::AdminOp(code).into());
                }
                _ => {}
            }
            let has_leaders = || self.cluster.edges(&self.name, Offset::End);
            Trouble::wait_out(CONNECT_TIMEOUT, || false, has_leaders).map_err(Trouble::Passing)?;
        }
        let asked = ResourceSpecifier::Topic(&self.name);
        // A user who may not see the topic's settings gets none.
        let described =
            web::runtime()?.block_on(admin.describe_configs([&asked], &options))?.pop().and_then(Result::ok);
        let setting = |name: &str| described.as_ref()?.get(name)?.value.as_deref();
        let bytes = settings
            .message_bytes
            .map(|bytes| bytes as usize)
            .or(setting("max.message.bytes").and_then(|it| it.parse().ok()));
        let is_compacted = setting("cleanup.policy").is_some_and(|policy| policy.contains("compact"));
        Ok(*self.limits.get_or_init(|| Limits { bytes: bytes.unwrap_or(USUAL_MESSAGE_BYTES), is_compacted }))
    }
}

impl RemoteTable for Topic {
    fn exists(&self, _: bool) -> Attempt<bool> {
        Ok(self.cluster.partitions(&self.name)?.is_some())
    }

    fn follow(self: Arc<Self>, from: Beginning<'_>, sharing: Option<&Sharing>) -> Attempt<Box<dyn Follower>> {
        Ok(match from {
            Beginning::Present => Box::new(Browser::new(self)?),
            _ => Box::new(Reader::new(self, from, sharing)?),
        })
    }

    fn deliver(&self, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
        let load = Load { topic: self, limits: self.ready()?, parcel, payload };
        if payload.is_empty() {
            return Ok(parcel.empty_receipt());
        }
        // One that has failed is not put back. The next one's start ends whatever it has left open.
        let known = self.writers.lock().remove(&parcel.sender);
        let mut writer = match known {
            Some(writer) => writer,
            None if parcel.token.is_empty() => Writer::for_calls(&self.cluster, load.limits.bytes)?,
            None => Writer::for_run(self, &parcel.sender, &[load], false)?,
        };
        let receipt = match parcel.token.is_empty() {
            true => writer.send_all_or_none(load)?,
            false if writer.has_written(&parcel.token) => load.receipt(),
            false => writer.transact(&[load], None)?.remove(0),
        };
        self.writers.lock().insert(parcel.sender.clone(), writer);
        Ok(receipt)
    }
}
