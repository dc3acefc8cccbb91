//! A run's place in its consumer group. It only learns which partitions are the run's, and fetches none.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use super::client::{briefly, close, consumer_config, create};
use super::positions::{Mark, Marks, Positions};
use super::topic::Topic;
use crate::web::CONNECT_TIMEOUT;
use crate::{Attempt, Sharing, Trouble};

const LONGEST_GOODBYE: Duration = Duration::from_secs(1);
const NO_REPLY: &str = "no reply came in time";
const MOST_SHUT_OUTS: usize = 3;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Joining,
    /// It has been given partitions, and has not taken them up yet.
    Offered,
    Holding,
    /// It must give them back. The group waits until it has, so that it can finish its work first.
    Recalled,
}

/// What the group has given the run.
pub struct Share {
    pub partitions: Vec<i32>,
    /// A transaction that names it is refused once the group has moved on.
    pub generation: Arc<ConsumerGroupMetadata>,
}

#[derive(Default)]
struct Seat {
    state: Mutex<(Standing, Option<Arc<Share>>)>,
    is_leaving: AtomicBool,
}

impl ClientContext for Seat {}

impl ConsumerContext for Seat {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, change: RDKafkaRespErr, given: &mut TopicPartitionList) {
        let state = &mut *self.state.lock();
        if change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let partitions = given.elements().iter().map(|each| each.partition()).collect();
            *state = (
                Standing::Offered,
                consumer.group_metadata().map(|generation| Share { partitions, generation: generation.into() }.into()),
            );
            _ = consumer.assign(&TopicPartitionList::new());
        } else if matches!(state.0, Standing::Holding | Standing::Recalled) && !self.is_leaving.load(Ordering::Relaxed)
        {
            state.0 = Standing::Recalled;
        } else {
            *state = Default::default();
            _ = consumer.unassign();
        }
    }
}

pub struct Member {
    consumer: Arc<BaseConsumer<Seat>>,
    topic: String,
    pub group: String,
    pub run: String,
    config: ClientConfig,
    /// When it had to begin again, within the last minute.
    shut_out: Vec<Instant>,
    /// The outcome of the latest commit. Its sender is gone once that has ended.
    latest_commit: Option<Receiver<KafkaResult<()>>>,
}

fn subscribed(config: &ClientConfig, topic: &str) -> Attempt<Arc<BaseConsumer<Seat>>> {
    let consumer: BaseConsumer<Seat> = create(config)?;
    consumer.subscribe(&[topic])?;
    Ok(consumer.into())
}

impl Member {
    pub fn join(topic: &Topic, sharing: &Sharing) -> Attempt<Self> {
        let settings = &topic.cluster.settings;
        let (group, run) = (settings.group.as_ref().unwrap_or(&sharing.group).clone(), sharing.member.clone());
        let mut config = consumer_config(&settings.client, &group);
        // By its instance id, a run that is continued after a kill gets its old place without waiting.
        config.set("client.id", &run).set("group.instance.id", &run);
        config.set("group.protocol", "classic").set("partition.assignment.strategy", "range");
        config.set("session.timeout.ms", settings.session_millis.to_string());
        config.set("heartbeat.interval.ms", (settings.session_millis / 10).to_string());
        let consumer = subscribed(&config, &topic.name)?;
        Ok(Self { consumer, topic: topic.name.clone(), group, run, config, shut_out: Vec::new(), latest_commit: None })
    }

    pub fn standing(&self) -> Standing {
        self.consumer.context().state.lock().0
    }

    pub fn share(&self) -> Attempt<Arc<Share>> {
        self.consumer
            .context()
            .state
            .lock()
            .1
            .clone()
            .ok_or_else(|| Trouble::passing("its consumer group has given it no place"))
    }

    /// Hears what the group has to say.
    pub fn listen(&mut self, mut timeout: Duration) -> Attempt<Standing> {
        while let Some(heard) = self.consumer.poll(std::mem::take(&mut timeout)) {
            if let Err(lasting @ Trouble::Lasting(_)) = heard.map_err(Trouble::from) {
                return Err(lasting);
            }
        }
        match (self.consumer.client().fatal_error(), self.standing()) {
            (None, _) | (_, Standing::Recalled) => {}
            (Some(_), Standing::Holding) => self.consumer.context().state.lock().0 = Standing::Recalled,
            (Some((Code::FencedInstanceId, _)), _) => self.join_again()?,
            (Some((_, reason)), _) => return Err(Trouble::lasting(reason)),
        }
        Ok(self.standing())
    }

    /// After an outage a member can be shut out by its own late request, and the library then gives up for good.
    fn join_again(&mut self) -> Attempt<()> {
        self.shut_out.retain(|moment| moment.elapsed() < Duration::from_secs(60));
        self.shut_out.push(Instant::now());
        if self.shut_out.len() > MOST_SHUT_OUTS {
            return Err(Trouble::lasting(
                "a copy of this run has been continued elsewhere, and keeps taking its place",
            ));
        }
        let old = std::mem::replace(&mut self.consumer, subscribed(&self.config, &self.topic)?);
        old.context().is_leaving.store(true, Ordering::Relaxed);
        briefly(move || close(&old));
        Ok(())
    }

    pub fn hold(&self) {
        self.consumer.context().state.lock().0 = Standing::Holding;
    }

    pub fn give_back(&self) {
        *self.consumer.context().state.lock() = Default::default();
        _ = self.consumer.unassign();
    }

    /// It waits for transactions that are about to change them.
    pub fn marks(&self, partitions: usize) -> Attempt<Marks> {
        let mut asked = TopicPartitionList::new();
        asked.add_partition_range(&self.topic, 0, partitions as i32 - 1);
        let mut marks = Marks::new();
        for each in self.consumer.committed_offsets(asked, CONNECT_TIMEOUT)?.elements() {
            each.error()?;
            if let (Offset::Offset(offset), Ok(mark)) = (each.offset(), serde_json::from_str::<Mark>(each.metadata())) {
                marks.insert(each.partition(), Mark { offset, ..mark });
            }
        }
        Ok(marks)
    }

    /// The other runs in the group. All of them were alive when it last shared out the partitions.
    pub fn others(&self) -> Attempt<Vec<String>> {
        let list = self.consumer.fetch_group_list(Some(&self.group), CONNECT_TIMEOUT)?;
        let mut runs: Vec<String> =
            list.groups().iter().flat_map(|group| group.members()).map(|it| it.client_id().into()).collect();
        let own = runs.iter().position(|run| *run == self.run);
        runs.remove(own.ok_or_else(|| Trouble::passing("its consumer group does not list it"))?);
        Ok(runs)
    }

    /// What tells the group how far the run is in its partitions.
    pub fn offsets(&self, positions: &Positions) -> Attempt<TopicPartitionList> {
        let mark = Mark { offset: 0, era: positions.era.unwrap_or_default(), run: self.run.clone() };
        let (note, mut offsets) = (serde_json::to_string(&mark).map_err(Trouble::lasting)?, TopicPartitionList::new());
        for partition in &self.share()?.partitions {
            let mut place = offsets.add_partition(&self.topic, *partition);
            place.set_offset(Offset::Offset(positions.next(*partition)))?;
            place.set_metadata(&note);
        }
        Ok(offsets)
    }

    /// The library would wait for a silent broker without end, so a thread of its own does.
    pub fn commit(&mut self, offsets: TopicPartitionList) -> Attempt<()> {
        self.await_earlier_commit()?;
        if offsets.count() == 0 {
            return Ok(());
        }
        let (consumer, (done, outcome)) = (self.consumer.clone(), mpsc::channel());
        let commit = move || _ = done.send(consumer.commit(&offsets, CommitMode::Sync));
        std::thread::Builder::new().spawn(commit).map_err(Trouble::lasting)?;
        let answered = self.latest_commit.insert(outcome).recv_timeout(CONNECT_TIMEOUT);
        Ok(answered.map_err(|_| Trouble::passing(NO_REPLY))??)
    }

    /// It must not arrive after later offsets, and take the group back.
    pub fn await_earlier_commit(&mut self) -> Attempt<()> {
        match self.latest_commit.as_ref().map(|outcome| outcome.recv_timeout(CONNECT_TIMEOUT)) {
            Some(Err(RecvTimeoutError::Timeout)) => Err(Trouble::passing(NO_REPLY)),
            _ => Ok(()),
        }
    }
}

impl Drop for Member {
    /// A member with an instance id leaves only by unsubscribing. The others would otherwise wait for its session to end.
    fn drop(&mut self) {
        self.consumer.context().is_leaving.store(true, Ordering::Relaxed);
        let (consumer, is_recalled) = (self.consumer.clone(), self.standing() == Standing::Recalled);
        briefly(move || {
            consumer.unsubscribe();
            if is_recalled {
                *consumer.context().state.lock() = Default::default();
                _ = consumer.unassign();
            }
            let started = Instant::now();
            while consumer.context().state.lock().0 != Standing::Joining && started.elapsed() < LONGEST_GOODBYE {
                consumer.poll(Duration::from_millis(5));
            }
            close(&consumer);
        });
    }
}
