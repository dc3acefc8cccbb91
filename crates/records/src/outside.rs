//! Calls that leave a run: to a host over HTTP, or to a rule in another target.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flowloom_model::{Error, Result};

use crate::host::ParameterTexts;

/// Stands in an address for what each record fills in.
pub const FROM_RECORD: &str = "{…}";
pub const MAX_REPLY_BYTES: usize = 16 << 20;

/// What one shape's calls need permission for. All of it is unexpanded.
#[derive(Debug, Clone, Default)]
pub struct Need {
    pub address: Option<String>,
    /// Further settings that may hold variables and secrets.
    pub settings: Vec<String>,
    pub parameters: Arc<ParameterTexts>,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub concurrency: usize,
    /// The least time between the starts of two calls.
    pub spacing: Duration,
    /// For the whole call, from its start to the reply's last byte.
    pub timeout: Duration,
}

#[derive(Clone)]
pub struct Request {
    pub method: &'static str,
    pub url: String,
    /// Of two with the same name, the later one counts.
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

/// No reason holds any part of the request, which may have secrets in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Given {
        status: u16,
        body: String,
    },
    Missing(String),
    /// The call can't be made or its reply can't be taken, and trying again would not help.
    Refused(String),
}

/// Waits for replies, and gives them in the order of their requests.
pub type Pending = Box<dyn FnOnce() -> Vec<Reply>>;

/// One shape's calls, which share its limits.
pub trait Line: Send + Sync {
    /// Returns at once. Calls start in the order in which they were handed in.
    fn send(&self, requests: Vec<Request>) -> Pending;
}

/// Where a rule sits.
#[derive(Debug, Clone)]
pub struct RuleAddress {
    pub client: String,
    pub target: String,
    pub rule: String,
}

/// Makes one single-case call for each body, and gives the replies once they are durable.
pub type Neighbours = Arc<dyn Fn(&RuleAddress, Vec<String>) -> Vec<Reply> + Send + Sync>;

pub trait Outside: Send + Sync {
    /// Called before the host is prepared, so that one refusal lists all that a run asks for.
    fn announce(&self, need: &Need);

    fn open_line(&self, need: &Need, limits: Limits) -> Result<Arc<dyn Line>>;

    fn neighbours(&self) -> Result<Neighbours>;

    /// Called before the host is prepared, which then refuses with this too.
    fn refuse(&self, refusal: Error);

    /// Refuses unless the host of the address may be contacted.
    fn require_host(&self, address: &str) -> Result<()>;

    /// Where a folder really is, provided that these files in it may be read.
    fn folder(&self, path: &Path, files: &[&str]) -> Result<PathBuf>;

    /// A place in the project for what can be made again.
    fn cache_folder(&self, name: &str) -> Option<PathBuf>;
}
