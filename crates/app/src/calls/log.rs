//! The latest calls, and counts of all. Both are in memory only.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flowloom_datasets::Clock;
use flowloom_model::Rule;
use flowloom_records::json_read::excerpt;
use serde::Serialize;
use ts_rs::TS;

use super::directory::Found;
use super::{Call, Outcome, Problem, Route};
use crate::runs::instant;

const CALLS_KEPT: usize = 200;
/// How much of a request or a reply the log keeps.
const BYTES_KEPT: usize = 16 << 10;
/// The upper bounds of the histogram of durations, in seconds.
const BUCKETS: [f64; 12] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, f64::INFINITY];

#[derive(Clone)]
pub struct Answer {
    /// JSON: the result, or the problem.
    pub body: Bytes,
    pub problem: Option<Problem>,
    number: u64,
    request: Bytes,
    took: Duration,
    about: Arc<About>,
}

/// What the calls that were answered together share.
struct About {
    route: Route,
    name: String,
    rule: Option<Arc<Rule>>,
    outdated: bool,
    answered: i64,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct CallView {
    /// Rises with each call, from when the project was opened.
    #[ts(type = "number")]
    pub number: u64,
    pub route: Route,
    pub rule: String,
    pub rule_id: Option<String>,
    pub at: String,
    pub status: u16,
    pub millis: f64,
    /// A long request or reply is cut short.
    pub request: String,
    pub reply: String,
    /// An earlier version answered, because the saved one has errors.
    pub outdated: bool,
}

impl Answer {
    pub fn status(&self) -> u16 {
        self.problem.as_ref().map_or(200, |problem| problem.status)
    }

    pub fn view(&self) -> CallView {
        CallView {
            number: self.number,
            route: self.about.route,
            rule: self.about.name.clone(),
            rule_id: self.about.rule.as_ref().map(|rule| rule.id.clone()),
            at: instant(self.about.answered - self.took.as_micros() as i64),
            status: self.status(),
            millis: self.took.as_secs_f64() * 1e3,
            request: String::from_utf8_lossy(&self.request).into(),
            reply: String::from_utf8_lossy(&self.body).into(),
            outdated: self.about.outdated,
        }
    }
}

#[derive(Default)]
pub struct Log {
    recent: VecDeque<Arc<Answer>>,
    calls: u64,
    pub commits: u64,
    /// Calls that reached no rule share an empty name, so that no caller can make this grow.
    tallies: BTreeMap<(Route, String), Tally>,
}

#[derive(Default)]
struct Tally {
    by_status: BTreeMap<u16, u64>,
    by_duration: [u64; BUCKETS.len()],
    seconds: f64,
}

impl Log {
    /// Enters calls that have one address.
    pub fn enter(&mut self, found: Option<&Found>, calls: &[Call], outcomes: Vec<Outcome>) -> Vec<Arc<Answer>> {
        let Some(Call { route, name, .. }) = calls.first() else { return Vec::new() };
        let (rule, outdated) = (found.map(|found| found.endpoint.rule.clone()), found.is_some_and(|it| it.outdated));
        let tally = self.tallies.entry((*route, found.map(|_| name.clone()).unwrap_or_default())).or_default();
        let about = About { route: *route, name: excerpt(name).into(), rule, outdated, answered: Clock::System.now() };
        let (about, now) = (Arc::new(about), Instant::now());
        let enter = |(call, outcome): (&Call, Outcome)| {
            self.calls += 1;
            let (body, problem) = match outcome {
                Ok(body) => (body.into(), None),
                Err(problem) => (problem.to_json().into(), Some(problem)),
            };
            let (request, took) = (start_of(&call.body), now - call.received);
            let answer = Arc::new(Answer { body, problem, number: self.calls, request, took, about: about.clone() });
            *tally.by_status.entry(answer.status()).or_default() += 1;
            tally.by_duration[BUCKETS.partition_point(|bound| *bound < took.as_secs_f64())] += 1;
            tally.seconds += took.as_secs_f64();
            if !call.logged {
                return answer;
            }
            self.recent.truncate(CALLS_KEPT - 1);
            self.recent.push_front(match answer.body.len() > BYTES_KEPT {
                true => Arc::new(Answer { body: start_of(&answer.body), ..Answer::clone(&answer) }),
                false => answer.clone(),
            });
            answer
        };
        calls.iter().zip(outcomes).map(enter).collect()
    }

    pub fn recent(&self) -> VecDeque<Arc<Answer>> {
        self.recent.clone()
    }

    pub fn metrics(&self) -> String {
        let (mut counts, mut durations) = (String::new(), String::new());
        for ((route, name), tally) in &self.tallies {
            let name = name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let labels = format!("route=\"{}\",rule=\"{name}\"", route.name());
            for (status, count) in &tally.by_status {
                _ = writeln!(counts, "flowloom_calls_total{{{labels},status=\"{status}\"}} {count}");
            }
            let mut within = 0;
            for (bound, count) in BUCKETS.iter().zip(tally.by_duration) {
                within += count;
                let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
                _ = writeln!(durations, "flowloom_call_duration_seconds_bucket{{{labels},le=\"{bound}\"}} {within}");
            }
            _ = writeln!(durations, "flowloom_call_duration_seconds_sum{{{labels}}} {}", tally.seconds);
            _ = writeln!(durations, "flowloom_call_duration_seconds_count{{{labels}}} {within}");
        }
        let commits = format!("flowloom_commits_total {}\n", self.commits);
        let families = [
            ("calls_total", "counter", "Calls that were answered.", counts),
            ("call_duration_seconds", "histogram", "The time from a call's arrival to its answer.", durations),
            ("commits_total", "counter", "Commits of what calls have written.", commits),
        ];
        let family = |(name, kind, help, lines)| {
            format!("# HELP flowloom_{name} {help}\n# TYPE flowloom_{name} {kind}\n{lines}")
        };
        families.map(family).concat()
    }
}

/// A copy, because a part would keep the whole buffer alive.
fn start_of(bytes: &[u8]) -> Bytes {
    Bytes::copy_from_slice(&bytes[..bytes.len().min(BYTES_KEPT)])
}
