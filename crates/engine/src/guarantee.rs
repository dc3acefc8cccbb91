//! Says in words what a run promises after a stop or a crash.

use std::collections::BTreeSet;

use flowloom_model::data_set::Storage;
use flowloom_model::remote::System;

use crate::plan::{DataSetUse, Plan};
use crate::view::RunKind;

/// What a flow does, with all the rules that it calls.
#[derive(Default)]
struct Effects {
    saves_once: bool,
    /// The systems that may get a record twice.
    repeats: BTreeSet<&'static str>,
    /// Whether a repeat may be a second record there, and not the same one again.
    duplicates: bool,
    calls_out: bool,
}

impl Effects {
    fn add(&mut self, plan: &Plan) {
        for task in plan.nodes.iter().map(|node| &node.task) {
            for written in task.data_set.iter().chain(&task.helpers).filter(|used| used.write.is_some()) {
                match system_of(written).filter(|system| !system.is_exactly_once()) {
                    Some(system) => {
                        self.repeats.insert(system.title());
                        self.duplicates |= system.is_stream() || written.data_set.keys.is_empty();
                    }
                    None => self.saves_once = true,
                }
            }
            self.saves_once |= task.teaches;
            self.calls_out |= task.outgoing.is_some() && (task.calls.is_none() || task.may_call_elsewhere);
            task.calls.iter().for_each(|callee| self.add(callee));
        }
    }
}

fn system_of(used: &DataSetUse) -> Option<System> {
    if let Storage::Remote(remote) = &used.data_set.storage { Some(remote.system) } else { None }
}

pub(crate) fn guarantee(plan: &Plan, kind: RunKind) -> String {
    let mut effects = Effects::default();
    effects.add(plan);
    let Effects { saves_once, repeats, duplicates, calls_out } = effects;
    let (shows, systems) = (plan.output.is_some(), Vec::from_iter(repeats).join(" and "));
    let again =
        if duplicates { "may write some records again" } else { "may write some records again, over themselves" };
    let mut parts: Vec<String> = vec![match (saves_once, systems.is_empty(), shows) {
        (true, true, false) => "Exactly once: after a stop or a crash, continuing saves each record once.".into(),
        (true, true, true) => "Exactly once into data sets.".into(),
        (false, true, _) => "At least once: after a crash, continuing may show some output records again.".into(),
        (false, false, _) => format!("At least once into {systems}: after a crash, continuing {again}."),
        (true, false, _) => {
            format!(
                "At least once into {systems}, where continuing after a crash {again}. Exactly once into the other data sets."
            )
        }
    }];
    if shows && (saves_once || !systems.is_empty()) {
        parts.push("After a crash, continuing may show some output records again.".into());
    }
    if calls_out {
        parts.push("Calls to a service or another target are at least once.".into());
    }
    if kind == RunKind::RealTime {
        let mut read =
            plan.nodes.iter().filter_map(|node| node.task.data_set.as_ref()).filter(|used| used.write.is_none());
        if !plan.holds_records() && read.any(|used| system_of(used) == Some(System::Kafka)) {
            parts.push(
                "Runs of this flow share the topic. When one takes over from a killed one, \
                 topics on the same connection get each record once, and all else at least once."
                    .into(),
            );
        }
        parts.push("It refuses if a stream's retention has dropped unread records.".into());
    }
    parts.join(" ")
}
