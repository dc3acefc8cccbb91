//! Single-case calls and appends to streams, for the HTTP server and for the designer's Try it panel.
//!
//! Workers take all the calls that are waiting, and answer those of flows that write nothing. The others go to one
//! writer, so that they share commits and no update is lost.

mod directory;
mod endpoint;
mod log;
mod neighbours;
mod openapi;
mod queue;
mod started;
mod targets;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use bytes::Bytes;
use flowloom_model::{Error, Result};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use ts_rs::TS;

use self::directory::{Directory, Found};
pub use self::log::{Answer, CallView};
pub(crate) use self::neighbours::neighbours;
use self::queue::Queue;
use crate::runs::Runs;

/// In bytes.
pub const MAX_BODY: usize = 16 << 20;
/// More than there are cores, so that a flow that is indexing a file holds up no other.
const EXTRA_WORKERS: usize = 2;
/// As much as the engine's own workers have.
const STACK_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Rules,
    Streams,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rules => "rules",
            Self::Streams => "streams",
        }
    }
}

pub struct Call {
    pub route: Route,
    pub client: String,
    pub target: String,
    pub name: String,
    pub body: Bytes,
    pub received: Instant,
    /// Whether it shows among the recent calls.
    pub logged: bool,
    /// Taken when the call is answered. It is dropped unused only after a fault of our own.
    pub reply: Option<Box<dyn FnOnce(Arc<Answer>) + Send>>,
}

/// Why a call has no result, with its HTTP status.
#[derive(Debug, Clone)]
pub struct Problem {
    pub status: u16,
    pub reason: Error,
}

impl Problem {
    pub fn new(status: u16, reason: impl std::fmt::Display) -> Self {
        Self { status, reason: Error::new(reason) }
    }

    /// As `application/problem+json`.
    pub fn to_json(&self) -> String {
        let title = match self.status {
            400 => "Bad Request",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "Not Found",
            405 => "Method Not Allowed",
            408 => "Request Timeout",
            413 => "Content Too Large",
            422 => "Unprocessable Content",
            503 => "Service Unavailable",
            _ => "Internal Server Error",
        };
        let detail = match &self.reason {
            Error::Untrusted(_) => format!("{}. Allow it in the designer, or serve with --trust", self.reason),
            Error::Message(message) => message.clone(),
        };
        json!({"type": "about:blank", "title": title, "status": self.status, "detail": detail}).to_string()
    }
}

impl From<Error> for Problem {
    fn from(reason: Error) -> Self {
        Self { status: if matches!(reason, Error::Untrusted(_)) { 403 } else { 500 }, reason }
    }
}

/// The reply's JSON, or why there is none.
type Outcome = Result<Vec<u8>, Problem>;

/// Answers the calls to one project. Its threads start with the first call.
pub struct Calls {
    shared: Arc<Shared>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// Those of the other targets that have been called. They share the log.
    others: Mutex<Vec<Arc<Calls>>>,
}

struct Shared {
    runs: Runs,
    trusts_everything: Arc<AtomicBool>,
    models: Arc<flowloom_engine::ModelCache>,
    directory: Mutex<Directory>,
    waiting: Queue<Call>,
    to_write: Queue<writer::Group>,
    log: Arc<Mutex<log::Log>>,
}

impl Calls {
    /// Opens and creates nothing.
    pub(crate) fn new(folder: &Path, runs: Runs) -> Self {
        Self::sharing(folder, runs, Arc::default(), Arc::default())
    }

    fn sharing(folder: &Path, runs: Runs, trusts_everything: Arc<AtomicBool>, log: Arc<Mutex<log::Log>>) -> Self {
        let shared = Shared {
            models: Arc::default(),
            directory: Mutex::new(Directory::new(folder, runs.clone())),
            runs,
            trusts_everything,
            waiting: Queue::default(),
            to_write: Queue::default(),
            log,
        };
        Self { shared: Arc::new(shared), threads: Mutex::default(), others: Mutex::default() }
    }

    /// Allows all that the rules ask for, as long as the project is open.
    pub fn trust_everything(&self) {
        self.shared.trusts_everything.store(true, Ordering::Relaxed);
    }

    /// Returns at once. Calls that are handed in together cost far less than one by one.
    pub fn submit(&self, mut calls: Vec<Call>) {
        self.forward_to_other_targets(&mut calls);
        if calls.is_empty() {
            return;
        }
        let refused = match self.start_threads() {
            Ok(()) => self.shared.waiting.push(calls).err().map(|calls| (calls, overloaded())),
            Err(error) => Some((calls, error.into())),
        };
        if let Some((mut calls, problem)) = refused {
            self.shared.refuse(None, &mut calls, &problem);
        }
    }

    /// The latest calls, newest first.
    pub fn recent(&self) -> Vec<CallView> {
        let recent = self.shared.log.lock().recent();
        recent.iter().map(|answer| answer.view()).collect()
    }

    /// In Prometheus's text format.
    pub fn metrics(&self) -> String {
        self.shared.log.lock().metrics()
    }

    /// The OpenAPI document of all that can be called now.
    pub fn openapi(&self) -> Result<String> {
        let client = self.shared.directory.lock().refresh()?;
        Ok(openapi::document(&client, self.endpoints_of_all_targets()?.into_iter()).to_string())
    }

    /// Answers the calls that are waiting, commits what was left to the background, and takes no more.
    pub fn shut_down(&self) {
        self.others.lock().iter().for_each(|other| other.shut_down());
        self.shared.waiting.close();
        let mut threads = std::mem::take(&mut *self.threads.lock());
        let writer = (!threads.is_empty()).then(|| threads.remove(0));
        threads.into_iter().for_each(|worker| _ = worker.join());
        self.shared.to_write.close();
        writer.into_iter().for_each(|writer| _ = writer.join());
        self.shared.directory.lock().forget_endpoints();
    }

    fn start_threads(&self) -> Result<()> {
        let mut threads = self.threads.lock();
        if threads.is_empty() {
            let workers = std::thread::available_parallelism().map_or(1, usize::from) + EXTRA_WORKERS;
            for number in 0..=workers {
                let shared = self.shared.clone();
                let work = move || if number == 0 { writer::work(&shared) } else { shared.work() };
                let name = if number == 0 { "call writer" } else { "call worker" };
                threads.push(std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work)?);
            }
        }
        Ok(())
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.shut_down();
    }
}

fn overloaded() -> Problem {
    Problem::new(503, "the server is stopping, or has too many calls waiting; try again later")
}

impl Shared {
    fn work(&self) {
        while let Some(mut calls) = self.waiting.take(None) {
            // The rules are looked at after the calls have come, so that each sees every earlier save.
            let client = self.directory.lock().refresh();
            while let Some(first) = calls.first() {
                let address = (first.route, first.client.clone(), first.target.clone(), first.name.clone());
                let is_alike = |call: &mut Call| {
                    (call.route, &call.client, &call.target, &call.name)
                        == (address.0, &address.1, &address.2, &address.3)
                };
                let alike = calls.extract_if(.., is_alike).collect();
                if !calls.is_empty() {
                    // Another worker can take them, so that a slow flow holds up no other.
                    calls = self.waiting.push(calls).err().unwrap_or_default();
                }
                _ = catch_unwind(AssertUnwindSafe(|| self.serve(alike, &client)));
            }
        }
    }

    /// All these calls have the same address.
    fn serve(&self, mut calls: Vec<Call>, client: &Result<Arc<str>>) {
        let found = match self.find(&calls[0], client) {
            Ok(found) => found,
            Err(problem) => return self.refuse(None, &mut calls, &problem),
        };
        match found.endpoint.started(self) {
            Err(error) => self.refuse(Some(&found), &mut calls, &error.into()),
            Ok(started) if started.host.writes() => {
                let refused = self.to_write.push(vec![writer::Group { found, started, calls }]).err();
                for mut group in refused.into_iter().flatten() {
                    self.refuse(Some(&group.found), &mut group.calls, &overloaded());
                }
            }
            Ok(started) => {
                let outcomes = started.answer(&calls);
                self.reply(Some(&found), &mut calls, outcomes);
            }
        }
    }

    fn find(&self, call: &Call, client: &Result<Arc<str>>) -> Result<Found, Problem> {
        let client = client.clone()?;
        if *call.client != *client {
            return Err(Problem::new(404, format!("there is no client called {}; this one is {client}", call.client)));
        }
        self.directory.lock().find(call.route, &call.name)
    }

    fn refuse(&self, found: Option<&Found>, calls: &mut [Call], problem: &Problem) {
        self.reply(found, calls, vec![Err(problem.clone()); calls.len()]);
    }

    fn reply(&self, found: Option<&Found>, calls: &mut [Call], outcomes: Vec<Outcome>) {
        let answers = self.log.lock().enter(found, calls, outcomes);
        for (call, answer) in calls.iter_mut().zip(answers) {
            if let Some(reply) = call.reply.take() {
                reply(answer);
            }
        }
    }
}
