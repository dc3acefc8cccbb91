//! The one thread that runs the calls that write. Those that arrive during a commit share the next one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use flowloom_datasets::{CallHost, CommitError, Committer, Mark, TURN_RETRY};

use super::directory::Found;
use super::started::Started;
use super::{Call, Outcome, Problem, Shared};

/// Calls to one endpoint.
pub struct Group {
    pub found: Found,
    pub started: Arc<Started>,
    pub calls: Vec<Call>,
}

/// Calls that have been through their flow, and wait for a commit.
struct Staged {
    group: Group,
    /// Absent when the calls have been answered, because they write only in the background.
    outcomes: Option<Vec<Outcome>>,
}

struct Writer<'a> {
    shared: &'a Shared,
    committer: Committer,
    /// Groups that wait for their turn at a table, which another process has.
    held_up: Vec<Group>,
}

pub fn work(shared: &Shared) {
    let mut writer = Writer { shared, committer: Committer::new(shared.runs.paths()), held_up: Vec::new() };
    while let Some(arrived) = shared.to_write.take((!writer.held_up.is_empty()).then_some(TURN_RETRY)) {
        _ = catch_unwind(AssertUnwindSafe(|| writer.round(arrived)));
    }
}

impl Writer<'_> {
    fn round(&mut self, arrived: Vec<Group>) {
        let mut groups = std::mem::take(&mut self.held_up);
        for mut group in arrived {
            match groups.iter_mut().find(|known| Arc::ptr_eq(&known.found.endpoint, &group.found.endpoint)) {
                Some(known) => known.calls.append(&mut group.calls),
                None => groups.push(group),
            }
        }
        let (in_turn, free): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| group.started.host.turns().is_needed());
        let staged = free.into_iter().filter_map(|group| self.stage(group.found, group.calls)).collect();
        self.commit(staged);
        in_turn.into_iter().for_each(|group| self.take_turn(group));
    }

    /// A flow that reads what it saves commits by itself, so that the next one sees its writes.
    fn take_turn(&mut self, mut group: Group) {
        let started = group.started.clone();
        match started.host.turns().try_take(group.calls[0].received) {
            Ok(false) => return self.held_up.push(group),
            Ok(true) if started.host.scans_own_writes() => self.one_by_one(group),
            Ok(true) => self.commit(Vec::from_iter(self.stage(group.found, group.calls))),
            Err(reason) => self.shared.refuse(Some(&group.found), &mut group.calls, &Problem { status: 503, reason }),
        }
        started.host.turns().give_back();
    }

    fn one_by_one(&mut self, group: Group) {
        for call in group.calls {
            self.commit(Vec::from_iter(self.stage(group.found.clone(), vec![call])));
        }
    }

    /// Gives nothing where there is nothing to commit.
    fn stage(&self, found: Found, mut calls: Vec<Call>) -> Option<Staged> {
        let refuse = |error: flowloom_model::Error| self.shared.refuse(Some(&found), &mut calls, &error.into());
        let started = found.endpoint.started(self.shared).map_err(refuse).ok()?;
        // A panic may have left writes behind.
        started.host.roll_back(&Mark::default());
        let mut outcomes = Some(started.answer(&calls));
        // A call that was answered early comes here again only when its commit has failed.
        let may_answer = !started.host.must_commit_first() && calls.iter().all(|call| call.reply.is_some());
        if let Some(outcomes) = outcomes.take_if(|_| may_answer || !started.host.has_writes()) {
            self.shared.reply(Some(&found), &mut calls, outcomes);
        }
        started.host.has_writes().then_some(Staged { group: Group { found, started, calls }, outcomes })
    }

    fn commit(&mut self, staged: Vec<Staged>) {
        let hosts: Vec<&CallHost> = staged.iter().map(|staged| &staged.group.started.host).collect();
        if hosts.is_empty() {
            return;
        }
        let committed = self.committer.commit(&hosts);
        self.shared.log.lock().commits += u64::from(committed.is_ok());
        let is_shared = staged.len() > 1 || staged[0].group.calls.len() > 1;
        for Staged { mut group, outcomes } in staged {
            match (&committed, outcomes) {
                (Ok(()), Some(outcomes)) => self.shared.reply(Some(&group.found), &mut group.calls, outcomes),
                (Ok(()), None) => {}
                // One call may be the cause, such as a row that a table refuses, and it must harm no other.
                (Err(CommitError { saved_some: false, .. }), _) if is_shared => self.one_by_one(group),
                (Err(CommitError { reason, .. }), _) => {
                    let problem = reason.clone().within("can't save the call's work").into();
                    self.shared.refuse(Some(&group.found), &mut group.calls, &problem);
                }
            }
        }
    }
}
