//! Kafka, through librdkafka.

mod browse;
mod client;
mod fetcher;
mod follow;
mod member;
mod positions;
mod settings;
mod topic;
mod writer;

use std::sync::{Arc, OnceLock};

use flowloom_model::{Result, bail};
use flowloom_store::target::Table;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use self::client::Asker;
use self::settings::Settings;
use self::topic::Topic;
use crate::web::CONNECT_TIMEOUT;
use crate::{Address, Attempt, Permission, Probe, RemoteTable, Server, Shape, Trouble, Whereabouts};

const MAX_NAME_CHARS: usize = 249;

pub struct Cluster {
    settings: Settings,
    asker: OnceLock<Attempt<Asker>>,
    id: OnceLock<String>,
}

impl Cluster {
    pub fn new(address: &Address, permission: &dyn Permission) -> Result<Self> {
        Ok(Self { settings: Settings::new(address, permission)?, asker: OnceLock::new(), id: OnceLock::new() })
    }

    fn asker(&self) -> Attempt<&Asker> {
        self.asker.get_or_init(|| Asker::new(&self.settings.client)).as_ref().map_err(Clone::clone)
    }

    /// How many a topic has, if it is there.
    fn partitions(&self, topic: &str) -> Attempt<Option<usize>> {
        self.asker()?.ask(|asker, timeout| {
            let metadata = asker.fetch_metadata(Some(topic), timeout)?;
            if let Some(id) =
                self.id.get().is_none().then(|| asker.client().fetch_cluster_id(CONNECT_TIMEOUT)).flatten()
            {
                _ = self.id.set(id);
            }
            match metadata.topics().first().map(|topic| (topic.error().map(Code::from), topic.partitions().len())) {
                None | Some((Some(Code::UnknownTopicOrPartition), _)) => Ok(None),
                Some((Some(code), _)) => Err(KafkaError::MetadataFetch(code)),
                Some((None, count)) => Ok(Some(count)),
            }
        })
    }

    /// The offset of each partition's `Beginning` or `End`. An open transaction is after the end.
    fn edges(&self, topic: &str, edge: Offset) -> Attempt<Vec<i64>> {
        // A broker that is starting knows no topics yet.
        let count = self.partitions(topic)?.ok_or_else(|| Trouble::passing("there is no such topic"))?;
        self.asker()?.ask(|asker, timeout| {
            let mut asked = TopicPartitionList::new();
            (0..count as i32).try_for_each(|partition| asked.add_partition_offset(topic, partition, edge))?;
            let (found, mut edges) = (asker.offsets_for_times(asked, timeout)?, vec![0; count]);
            for each in found.elements() {
                each.error()?;
                let Offset::Offset(offset) = each.offset() else {
                    return Err(KafkaError::OffsetFetch(Code::LeaderNotAvailable));
                };
                edges[each.partition() as usize] = offset;
            }
            Ok(edges)
        })
    }
}

fn refuse_bad_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !is_plain || name.len() > MAX_NAME_CHARS || ["", ".", ".."].contains(&name) {
        bail!(
            "a topic's name is 1 to {MAX_NAME_CHARS} of the letters a to z and A to Z, digits, dots, hyphens and underscores"
        );
    }
    Ok(())
}

impl Server for Cluster {
    fn probe(&self, name: Option<&str>) -> Attempt<Probe> {
        let metadata = self.asker()?.ask(|asker, timeout| asker.fetch_metadata(None, timeout))?;
        let names = metadata.topics().iter().map(|topic| topic.name().to_owned());
        let mut probe = Probe { names: names.filter(|name| !name.starts_with("__")).collect(), ..Probe::default() };
        probe.names.sort();
        let brokers = match metadata.brokers().len() {
            1 => "1 broker".into(),
            count => format!("{count} brokers"),
        };
        probe.about = format!("Kafka with {brokers}{}", if self.settings.is_secure { ", over TLS" } else { "" });
        if let Some(name) = name.filter(|name| probe.names.iter().any(|known| known == name)) {
            let (lines, note) = browse::sample(self, name)?.sample();
            probe.shape = Some(Shape::Sample { lines, keys: Vec::new() });
            probe.notes.extend(note);
        }
        Ok(probe)
    }

    fn whereabouts(&self) -> Option<Whereabouts> {
        let place = self.settings.client.get("bootstrap.servers")?.into();
        Some(Whereabouts { place, account: self.settings.user.clone().unwrap_or_default() })
    }

    fn table(self: Arc<Self>, table: Arc<Table>) -> Result<Arc<dyn RemoteTable>> {
        refuse_bad_name(&table.name)?;
        Ok(Arc::new(Topic::new(self, &table)))
    }
}
