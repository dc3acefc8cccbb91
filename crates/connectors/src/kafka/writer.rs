//! Writes parcels. A run's go in a transaction with their token, which Kafka keeps beside a consumer group's offset.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use flowloom_store::target::{Parcel, Receipt};
use rdkafka::consumer::{Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, PurgeConfig};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::Cluster;
use super::client::{Asker, Complaints, consumer_config, create, within};
use super::topic::{Limits, Topic};
use crate::messages::{Message, Outgoing};
use crate::web::CONNECT_TIMEOUT;
use crate::{Attempt, Trouble};

const BATCH_BYTES: usize = 1 << 20;
/// The library refuses no message that a topic could take.
const LARGEST_REQUEST: &str = "1000000000";
const TRANSACTION_MILLIS: u32 = 60_000;
/// A run that takes over waits for the transaction that a killed one has left open.
const SHARED_TRANSACTION_MILLIS: u32 = 20_000;
const ABORT_TIMEOUT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(1);

/// A parcel on its way to a topic.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub topic: &'a Topic,
    pub limits: Limits,
    pub parcel: &'a Parcel,
    pub payload: &'a [u8],
}

impl Load<'_> {
    /// What writing it gives, each time.
    pub fn receipt(self) -> Receipt {
        self.sift(|_| Ok(())).unwrap_or_default()
    }

    fn sift(self, mut take: impl FnMut(Message<'_>) -> Attempt<()>) -> Attempt<Receipt> {
        let mut receipt = self.parcel.empty_receipt();
        for part in Outgoing::parts(self.parcel, self.payload) {
            for message in part.messages() {
                match self.limits.refusal(message) {
                    Some(reason) => receipt.refused.push(self.parcel.refusal(message.row, reason)),
                    None => take(message)?,
                }
            }
        }
        Ok(receipt)
    }
}

/// Where a sender's latest token is kept: in the group of its name, at a topic's first partition.
struct Tokens {
    group: Arc<ConsumerGroupMetadata>,
    topic: String,
    latest: String,
}

pub struct Writer {
    producer: Arc<BaseProducer<Complaints>>,
    batch_bytes: usize,
    timeout: Duration,
    tokens: Option<Tokens>,
}

impl Writer {
    fn config(cluster: &Cluster, batch_bytes: usize) -> ClientConfig {
        let mut config = cluster.settings.client.clone();
        config.set("enable.idempotence", "true").set("partitioner", "murmur2_random");
        config.set("compression.type", &cluster.settings.compression).set("delivery.report.only.error", "true");
        config
            .set("batch.size", batch_bytes.clamp(1, BATCH_BYTES).to_string())
            .set("message.max.bytes", LARGEST_REQUEST);
        config
    }

    pub fn for_calls(cluster: &Cluster, batch_bytes: usize) -> Attempt<Self> {
        let mut config = Self::config(cluster, batch_bytes);
        config.set("message.timeout.ms", CONNECT_TIMEOUT.as_millis().to_string()).set("linger.ms", "0");
        Ok(Self { producer: Arc::new(create(&config)?), batch_bytes, timeout: CONNECT_TIMEOUT, tokens: None })
    }

    /// It shuts out the sender's earlier writers, and ends their transaction. The tokens are kept at `home`.
    pub fn for_run(home: &Topic, sender: &str, loads: &[Load<'_>], is_shared: bool) -> Attempt<Self> {
        let cluster = &loads.first().map_or(home, |load| load.topic).cluster;
        let (id, batch_bytes) = (format!("flowloom-{sender}"), smallest_limit(loads));
        let usual = if is_shared { SHARED_TRANSACTION_MILLIS } else { TRANSACTION_MILLIS };
        let millis = cluster.settings.transaction_millis.or(home.cluster.settings.transaction_millis).unwrap_or(usual);
        let mut config = Self::config(cluster, batch_bytes);
        config.set("transactional.id", &id).set("transaction.timeout.ms", millis.to_string());
        // This says why a cluster can't be reached, where the producer would only time out.
        cluster.partitions(&home.name)?;
        let producer: Arc<BaseProducer<Complaints>> = Arc::new(create(&config)?);
        producer.init_transactions(CONNECT_TIMEOUT * 2).map_err(|error| match error.into() {
            Trouble::Passing(error) => Trouble::Passing(error.within(
                "no transaction could be begun, which takes as many brokers as transaction.state.log.replication.factor says",
            )),
            lasting => lasting,
        })?;
        let tokens = Asker::new(&consumer_config(&cluster.settings.client, &id))?.ask(|asker, timeout| {
            let mut asked = TopicPartitionList::new();
            asked.add_partition(&home.name, 0);
            let found = asker.committed_offsets(asked, timeout)?;
            let latest = found
                .elements()
                .iter()
                .map(|each| each.error().map(|()| each.metadata().to_owned()))
                .collect::<Result<_, _>>()?;
            let group = asker.group_metadata().ok_or(KafkaError::MetadataFetch(Code::UnknownGroup))?;
            Ok(Tokens { group: group.into(), topic: home.name.clone(), latest })
        })?;
        Ok(Self { producer, batch_bytes, timeout: Duration::from_millis(millis.into()), tokens: Some(tokens) })
    }

    pub fn suits(&self, loads: &[Load<'_>]) -> bool {
        self.batch_bytes <= smallest_limit(loads)
    }

    pub fn has_written(&self, token: &str) -> bool {
        self.tokens.as_ref().is_some_and(|tokens| tokens.latest == token)
    }

    /// A call fails as a whole, so it sends nothing where one of its records is refused.
    pub fn send_all_or_none(&self, load: Load<'_>) -> Attempt<Receipt> {
        let receipt = load.receipt();
        if receipt.refused.is_empty() {
            self.send(load)?;
            self.flush()?;
        }
        Ok(receipt)
    }

    /// Writes the loads, the first one's token and a group's offsets, all or none. After an error it is of no more use.
    pub fn transact(
        &mut self,
        loads: &[Load<'_>],
        offsets: Option<(TopicPartitionList, Arc<ConsumerGroupMetadata>)>,
    ) -> Attempt<Vec<Receipt>> {
        let (Some(first), Some(tokens)) = (loads.first(), &self.tokens) else { return Ok(Vec::new()) };
        let mut token = TopicPartitionList::new();
        let mut place = token.add_partition(&tokens.topic, 0);
        place.set_offset(Offset::Offset(0))?;
        place.set_metadata(&first.parcel.token);
        let write = || -> Attempt<Vec<Receipt>> {
            self.producer.begin_transaction()?;
            let receipts = loads.iter().map(|load| self.send(*load)).collect::<Attempt<_>>()?;
            self.flush()?;
            self.commit([(token, tokens.group.clone())].into_iter().chain(offsets).collect())?;
            Ok(receipts)
        };
        let receipts = write().inspect_err(|_| self.abort())?;
        self.tokens.iter_mut().for_each(|tokens| tokens.latest.clone_from(&first.parcel.token));
        Ok(receipts)
    }

    /// A producer that has lost its connections may never find a group's coordinator again, and then keeps no timeout.
    fn commit(&self, offsets: Vec<(TopicPartitionList, Arc<ConsumerGroupMetadata>)>) -> Attempt<()> {
        if self.producer.context().all_are_down.load(Ordering::Relaxed) {
            return Err(Trouble::passing("the connection was lost"));
        }
        let (producer, timeout) = (self.producer.clone(), self.timeout);
        let committed = within(timeout, move || {
            for (offsets, group) in &offsets {
                producer.send_offsets_to_transaction(offsets, group, timeout)?;
            }
            Ok(producer.commit_transaction(timeout)?)
        });
        committed.unwrap_or_else(|| Err(Trouble::passing("no reply came in time")))
    }

    /// Readers wait for an open transaction, so it is not left to time out where that can be helped.
    fn abort(&self) {
        let producer = self.producer.clone();
        within(ABORT_TIMEOUT, move || {
            producer.purge(PurgeConfig::default().queue());
            _ = producer.flush(ABORT_TIMEOUT).and_then(|()| producer.abort_transaction(ABORT_TIMEOUT));
        });
    }

    fn send(&self, load: Load<'_>) -> Attempt<Receipt> {
        load.sift(|message| {
            let mut record = BaseRecord::<[u8], [u8]>::to(&load.topic.name).payload(message.value);
            record.key = message.key;
            while let Err((error, unsent)) = self.producer.send(record) {
                self.producer.poll(POLL);
                self.refuse_undelivered()?;
                if error.rdkafka_error_code() != Some(Code::QueueFull) {
                    return Err(error.into());
                }
                record = unsent;
            }
            Ok(())
        })
    }

    /// The library's own flush looks only ten times a second.
    fn flush(&self) -> Attempt<()> {
        let started = Instant::now();
        while let Err(error) = self.producer.flush(Duration::ZERO) {
            self.producer.poll(POLL);
            self.refuse_undelivered()?;
            if started.elapsed() > self.timeout {
                return Err(error.into());
            }
        }
        self.refuse_undelivered()
    }

    fn refuse_undelivered(&self) -> Attempt<()> {
        self.producer.context().undelivered.lock().take().map_or(Ok(()), |error| Err(error.into()))
    }
}

fn smallest_limit(loads: &[Load<'_>]) -> usize {
    loads.iter().map(|load| load.limits.bytes).fold(BATCH_BYTES, usize::min)
}
