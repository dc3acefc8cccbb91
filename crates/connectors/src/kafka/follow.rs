//! Follows a topic for a run: all of its partitions, or those that its consumer group gives it.

use std::any::Any;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use flowloom_model::Result;
use flowloom_store::target::Receipt;
use parking_lot::Mutex;
use rdkafka::Offset;

use super::Cluster;
use super::client::briefly;
use super::fetcher::Fetcher;
use super::member::{Member, Standing};
use super::positions::{Era, Positions};
use super::topic::Topic;
use super::writer::{Load, Writer};
use crate::web::READ_TIMEOUT;
use crate::{Arrivals, Attempt, Beginning, Carried, Follower, RemoteTable, Sharing, Trouble};

const LONGEST_FETCH: Duration = Duration::from_millis(100);
const SURVEY_EVERY: Duration = Duration::from_secs(1);
const SECONDS_A_DAY: u64 = 86_400;

/// Looks up the partitions' ends now and then, which also tells of new partitions and of brokers that have gone.
struct Survey {
    ends: Arc<Mutex<(Vec<i64>, Option<Trouble>)>>,
    thread: Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>,
}

impl Survey {
    fn start(topic: Arc<Topic>, ends: Vec<i64>) -> Result<Self> {
        let (ends, (running, stopped)) = (Arc::new(Mutex::new((ends, None))), mpsc::channel());
        let latest = ends.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(SURVEY_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
                match topic.cluster.edges(&topic.name, Offset::End) {
                    Ok(ends) => *latest.lock() = (ends, None),
                    Err(trouble) => latest.lock().1 = Some(trouble),
                }
            }
        })?;
        Ok(Self { ends, thread: Some((running, thread)) })
    }
}

impl Drop for Survey {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.thread.take() {
            drop(running);
            briefly(move || _ = thread.join());
        }
    }
}

struct Group {
    member: Member,
    restarts: bool,
    /// Whether the group has been told that the run has taken up its partitions.
    has_claimed: bool,
    /// Whether a checkpoint has what the run learned then.
    is_saved: bool,
    writer: Option<Writer>,
    /// The token of rows that are not to be written, since their records are read again.
    dropped: String,
}

pub struct Reader {
    topic: Arc<Topic>,
    /// The fetcher may be further.
    positions: Positions,
    fetcher: Option<Fetcher>,
    survey: Survey,
    group: Option<Group>,
}

impl Reader {
    pub fn new(topic: Arc<Topic>, from: Beginning<'_>, sharing: Option<&Sharing>) -> Attempt<Self> {
        let (ends, mut positions) = (topic.cluster.edges(&topic.name, Offset::End)?, Positions::default());
        match from {
            Beginning::Saved(state) => {
                positions =
                    serde_json::from_slice(state).map_err(|_| Trouble::lasting("the run's place in it is damaged"))?;
            }
            Beginning::Newest => positions.advance((0..).zip(ends.iter().copied())),
            _ => positions.advance((0..).zip(topic.cluster.edges(&topic.name, Offset::Beginning)?)),
        }
        let join = |sharing: &Sharing| -> Attempt<Group> {
            let (member, restarts) =
                (Member::join(&topic, sharing)?, sharing.restarts && !matches!(from, Beginning::Saved(_)));
            Ok(Group { member, restarts, has_claimed: false, is_saved: true, writer: None, dropped: String::new() })
        };
        let group = sharing.map(join).transpose()?;
        Ok(Self { survey: Survey::start(topic.clone(), ends)?, topic, positions, fetcher: None, group })
    }

    fn fetch(&mut self, partitions: impl IntoIterator<Item = i32>) -> Attempt<()> {
        let fetcher = match &mut self.fetcher {
            Some(fetcher) => fetcher,
            none => none.insert(Fetcher::new(&self.topic.cluster.settings, &self.topic.name, LONGEST_FETCH)?),
        };
        partitions
            .into_iter()
            .try_for_each(|partition| fetcher.add(partition, self.positions.next(partition)..i64::MAX))
    }

    fn handed_out(&self) -> impl Iterator<Item = (i32, i64)> {
        self.fetcher.iter().flat_map(Fetcher::handed_out)
    }

    fn is_reading(&self) -> bool {
        self.group.as_ref().is_none_or(|group| group.member.standing() == Standing::Holding)
    }
}

impl Group {
    /// Says whether rows that are not written yet still may be.
    fn take_up(&mut self, topic: &Topic, positions: &mut Positions, has_rows: bool) -> Attempt<bool> {
        let member = &self.member;
        let marks = member.marks(topic.cluster.edges(&topic.name, Offset::End)?.len())?;
        let day = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / SECONDS_A_DAY;
        let era = match positions.era_among(&marks, day, || member.others())? {
            Era::Joined(_) if self.restarts => {
                return Err(Trouble::lasting(format!(
                    "the run can't start over while others read {} in the group {}. \
                     Continue it (--resume) to join them, or stop them first",
                    topic.name, member.group
                )));
            }
            Era::Own(era) | Era::Joined(era) => era,
        };
        let keeps_rows = positions.take_up(era, &marks, &member.share()?.partitions, has_rows);
        member.hold();
        (self.restarts, self.has_claimed, self.is_saved) = (false, false, false);
        Ok(keeps_rows)
    }

    /// Tells the group how far the run is, in one transaction with these rows if there are any.
    fn tell(&mut self, positions: &mut Positions, loads: &[Load<'_>]) -> Attempt<Option<Vec<Receipt>>> {
        let (offsets, mut receipts) = (self.member.offsets(positions)?, None);
        if let Some(mut writer) = self.writer.take_if(|_| !loads.is_empty()) {
            self.member.await_earlier_commit()?;
            receipts = Some(writer.transact(loads, Some((offsets, self.member.share()?.generation.clone())))?);
            self.writer = Some(writer);
        } else if positions.is_ahead() || !self.has_claimed {
            match self.member.commit(offsets) {
                // The checkpoint has the offsets, and the next one tells the group.
                Err(Trouble::Passing(_)) => return Ok(None),
                committed => committed?,
            }
        }
        positions.shared();
        self.has_claimed = true;
        Ok(receipts)
    }
}

impl Follower for Reader {
    fn next(&mut self, wanted_rows: usize) -> Attempt<Option<Arrivals>> {
        match &mut self.group {
            Some(group) => _ = group.member.listen(Duration::ZERO)?,
            None => {
                let count = self.survey.ends.lock().0.len();
                self.fetch(self.handed_out().count() as i32..count as i32)?;
            }
        }
        let is_reading = self.is_reading();
        let taken = self.fetcher.as_mut().filter(|_| is_reading).map(|fetcher| fetcher.take(wanted_rows));
        match taken.transpose()?.flatten() {
            Some((partition, fetched)) => Ok(Some(fetched.into_arrivals(&self.topic.schema, partition))),
            None => self.survey.ends.lock().1.clone().map_or(Ok(None), Err),
        }
    }

    fn is_caught_up(&self) -> bool {
        self.is_reading() && self.fetcher.as_ref().is_some_and(Fetcher::is_caught_up)
    }

    fn lag(&self) -> u64 {
        let ends = &self.survey.ends.lock().0;
        let behind = |(partition, next): (i32, i64)| ends.get(partition as usize).map_or(0, |end| (end - next).max(0));
        self.handed_out().map(behind).sum::<i64>() as u64
    }

    fn wait(&mut self, longest: Duration) {
        let is_reading = self.is_reading();
        match &mut self.fetcher {
            Some(fetcher) if is_reading => fetcher.wait(longest),
            _ => std::thread::sleep(longest),
        }
    }

    fn state(&self) -> Result<Vec<u8>> {
        let mut positions = self.positions.clone();
        positions.advance(self.handed_out());
        Ok(serde_json::to_vec(&positions)?)
    }

    fn wants_checkpoint(&self) -> bool {
        let wants = |group: &Group| {
            !group.is_saved || matches!(group.member.standing(), Standing::Offered | Standing::Recalled)
        };
        self.group.as_ref().is_some_and(wants)
    }

    fn carries(&self, to: &dyn RemoteTable) -> bool {
        let (own, other) = (&self.topic.cluster, (to as &dyn Any).downcast_ref::<Topic>().map(|topic| &topic.cluster));
        let is_own = |other: &Arc<Cluster>| other.id.get() == own.id.get() && other.settings.user == own.settings.user;
        self.group.is_some() && own.id.get().is_some() && other.is_some_and(is_own)
    }

    fn saved(&mut self, carried: &[Carried<'_>]) -> Attempt<Vec<Receipt>> {
        self.positions.advance(self.fetcher.iter().flat_map(Fetcher::handed_out));
        let (Some(group), started) = (&mut self.group, Instant::now()) else { return Ok(Vec::new()) };
        let loads = carried.iter().map(load_of).collect::<Attempt<Vec<_>>>()?;
        let token = carried.first().map_or("", |carried| &carried.parcel.token);
        let mut unwritten = if group.dropped == token { &[][..] } else { &loads };
        if !unwritten.is_empty() {
            let writer = group.writer.take().filter(|writer| writer.suits(&loads));
            let writer = writer.map_or_else(|| Writer::for_run(&self.topic, &group.member.run, &loads, true), Ok)?;
            if group.writer.insert(writer).has_written(token) {
                self.positions.shared();
                unwritten = &[];
            }
        }
        group.is_saved = true;
        let mut standing = group.member.listen(Duration::ZERO)?;
        while standing == Standing::Joining && !unwritten.is_empty() {
            if started.elapsed() > READ_TIMEOUT {
                return Err(Trouble::passing("its consumer group has given the run no place"));
            }
            standing = group.member.listen(LONGEST_FETCH)?;
        }
        if standing == Standing::Offered && !group.take_up(&self.topic, &mut self.positions, !unwritten.is_empty())? {
            (group.dropped, unwritten) = (token.into(), &[]);
        }
        let told = if standing == Standing::Joining { Ok(None) } else { group.tell(&mut self.positions, unwritten) };
        match standing {
            Standing::Recalled => {
                group.member.give_back();
                self.fetcher = None;
            }
            Standing::Offered => {
                let share = group.member.share()?;
                self.fetch(share.partitions.iter().copied())?;
            }
            Standing::Joining | Standing::Holding => {}
        }
        Ok(told?.unwrap_or_else(|| loads.iter().map(|load| load.receipt()).collect()))
    }
}

fn load_of<'a>(carried: &'a Carried<'a>) -> Attempt<Load<'a>> {
    let topic =
        (&*carried.to as &dyn Any).downcast_ref::<Topic>().ok_or_else(|| Trouble::lasting("it is not a topic"))?;
    Ok(Load { topic, limits: topic.ready()?, parcel: carried.parcel, payload: carried.payload })
}
