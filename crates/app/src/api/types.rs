//! What commands take and give, besides the engine's views.

use std::fmt;

use flowloom_engine::view::PropertyView;
use flowloom_formats::Question;
use flowloom_model::{Error, JsonObject, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

#[derive(Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    Ok(T),
    Error(ApiError),
}

#[derive(Serialize, TS)]
pub struct ApiError {
    pub message: String,
    /// What the user would have to allow, with `trust`, before trying again.
    pub untrusted: Option<Vec<String>>,
}

impl<T> From<Result<T>> for Reply<T> {
    fn from(result: Result<T>) -> Self {
        match result {
            Ok(value) => Self::Ok(value),
            Err(error) => {
                let message = as_sentence(&error.to_string());
                let untrusted = if let Error::Untrusted(asks) = error { Some(asks) } else { None };
                Self::Error(ApiError { message, untrusted })
            }
        }
    }
}

impl<T: Serialize> fmt::Display for Reply<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// Messages are written to follow `error:`. One that starts with a name, such as a file's, must keep its spelling.
fn as_sentence(message: &str) -> String {
    const OPENERS: &[&str] = &["a", "an", "can't", "every", "no", "the", "there", "this"];
    match message.split_once(' ') {
        Some((first, _)) if OPENERS.contains(&first) => message[..1].to_uppercase() + &message[1..],
        _ => message.into(),
    }
}

#[derive(Serialize, TS)]
pub struct Startup {
    pub project: Option<ProjectView>,
    /// Project folders, the latest first.
    pub recent: Vec<String>,
    pub examples: Vec<Example>,
    pub desktop: bool,
}

#[derive(Serialize, TS)]
pub struct Example {
    pub name: String,
    pub title: String,
    pub description: String,
}

#[derive(Serialize, TS)]
#[ts(rename = "Project")]
pub struct ProjectView {
    pub path: String,
    pub name: String,
    /// The target whose rules these are, and all that the project has.
    pub target: String,
    pub targets: Vec<String>,
    pub rules: Vec<RuleEntry>,
    /// Open tabs, pane sizes and viewports, as the designer last put them.
    pub workspace: Option<Value>,
}

#[derive(Serialize, TS)]
pub struct RuleEntry {
    pub id: String,
    /// Null for a rule that was never saved.
    pub saved: Option<JsonObject>,
    pub draft: Option<JsonObject>,
    /// Deleted in the designer, but not saved.
    pub deleted: bool,
}

#[derive(Deserialize, TS)]
pub struct Draft {
    pub id: String,
    /// Null deletes the rule until it is saved.
    pub rule: Option<JsonObject>,
}

#[derive(Serialize, TS)]
pub struct RuleOverview {
    pub id: String,
    pub errors: usize,
    pub warnings: usize,
    pub locked: bool,
    /// The id of the rule that resolution picks in place of this one.
    pub overridden_by: Option<String>,
}

#[derive(Serialize, TS)]
pub struct PreviewProgress {
    pub fraction: Option<f64>,
    pub read: u64,
    /// The latest records of a preview that follows a stream.
    pub latest: Option<flowloom_engine::view::Preview>,
    pub loading: Option<flowloom_engine::Loading>,
}

/// Rules made for a file or for pasted cells. They are not stored yet.
#[derive(Serialize, TS)]
pub struct Description {
    /// The class, any classes that it embeds, and last the data set.
    pub rules: Vec<JsonObject>,
    /// What is ambiguous. Describe the file again with the settings of a choice.
    #[ts(type = "Array<{ text: string, choices: Array<{ label: string, settings: JsonObject }> }>")]
    pub questions: Vec<Question>,
    pub notes: Vec<String>,
    /// Whether the data set reads a file outside the project.
    pub outside: bool,
}

#[derive(Serialize, TS)]
pub struct Migration {
    pub changes: Vec<String>,
}

/// What the PMML file of a predictive model takes and gives.
#[derive(Serialize, TS)]
pub struct ModelFile {
    pub fields: Vec<PropertyView>,
    /// The class whose probability is the propensity. Null for a model that gives a score.
    pub positive: Option<String>,
}

/// The state of the Serve switch.
#[derive(Serialize, TS)]
pub struct Serving {
    pub on: bool,
    /// Under `flowloom serve` it is always on.
    pub fixed: bool,
    pub address: Option<String>,
    /// While it is on, null means that the token is the one in FLOWLOOM_TOKEN.
    pub token: Option<String>,
    /// The client that is served, if that is another project than the open one.
    pub other_project: Option<String>,
    pub client: String,
    pub target: String,
}
