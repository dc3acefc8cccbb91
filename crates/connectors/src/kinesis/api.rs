//! Calls of Kinesis's JSON API.

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::aws::Aws;
use crate::web::Answer;
use crate::{Attempt, Trouble};

/// GetRecords gives 10 MiB at most, in base64 and with up to 10,000 keys.
const MOST_REPLY_BYTES: usize = 64 << 20;
/// The Date header has whole seconds, and is a little old when it arrives.
const DATE_SLACK_SECONDS: f64 = 2.0;

/// Why a call gave nothing.
pub struct Refusal {
    /// Kinesis's name for it, if it has answered.
    pub kind: String,
    pub trouble: Trouble,
}

impl Refusal {
    pub fn is_throttling(&self) -> bool {
        self.kind.contains("Throttl") || self.kind == "ProvisionedThroughputExceededException"
    }
}

impl From<Trouble> for Refusal {
    fn from(trouble: Trouble) -> Self {
        Self { kind: String::new(), trouble }
    }
}

impl From<Refusal> for Trouble {
    fn from(refusal: Refusal) -> Self {
        refusal.trouble
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Summary {
    pub stream_status: String,
    pub retention_period_hours: u32,
    pub stream_creation_timestamp: f64,
    /// By the server's clock, in seconds.
    #[serde(skip)]
    pub now: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Shard {
    pub shard_id: String,
    parent_shard_id: Option<String>,
    adjacent_parent_shard_id: Option<String>,
    sequence_number_range: SequenceNumbers,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SequenceNumbers {
    ending_sequence_number: Option<Value>,
}

impl Shard {
    pub fn parents(&self) -> impl Iterator<Item = &String> {
        self.parent_shard_id.iter().chain(&self.adjacent_parent_shard_id)
    }

    pub fn is_closed(&self) -> bool {
        self.sequence_number_range.ending_sequence_number.is_some()
    }
}

pub struct Api(pub Aws);

pub fn local_time() -> f64 {
    Utc::now().timestamp_micros() as f64 / 1e6
}

impl Api {
    pub fn call<T: DeserializeOwned>(&self, action: &str, body: &Value) -> Result<T, Refusal> {
        Ok(parse(&self.send(action, body)?)?)
    }

    fn send(&self, action: &str, body: &Value) -> Result<Answer, Refusal> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fault {
            #[serde(rename = "__type")]
            kind: String,
            #[serde(alias = "Message")]
            message: String,
        }
        let request = self.0.request(Method::POST, self.0.web.base.clone()).map_err(Trouble::from)?;
        let request = request.header("content-type", "application/x-amz-json-1.1");
        let request = request.header("x-amz-target", format!("Kinesis_20131202.{action}")).body(body.to_string());
        let answer = self.0.send(request, MOST_REPLY_BYTES)?;
        if answer.status == 200 {
            return Ok(answer);
        }
        let Fault { kind, message } = serde_json::from_slice(&answer.body).unwrap_or_default();
        let kind = kind.rsplit('#').next().unwrap_or_default().to_owned();
        let reason = match (kind.as_str(), self.0.missing_account()) {
            ("", _) => format!("the server answered {action} with the status {}", answer.status),
            ("MissingAuthenticationTokenException", Some(hint)) => hint.into(),
            _ => format!("Kinesis refused {action} with {kind}: {}", message.chars().take(400).collect::<String>()),
        };
        let mut refusal = Refusal { kind, trouble: Trouble::lasting(&reason) };
        let is_busy = ["LimitExceededException", "ResourceInUseException"].contains(&refusal.kind.as_str());
        if answer.status >= 500 || answer.status == 429 || is_busy || refusal.is_throttling() {
            refusal.trouble = Trouble::passing(reason);
        }
        Err(refusal)
    }

    /// There is none for a stream that is not there.
    pub fn summary(&self, stream: &str) -> Attempt<Option<Summary>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reply {
            stream_description_summary: Summary,
        }
        let answer = match self.send("DescribeStreamSummary", &json!({"StreamName": stream})) {
            Err(refusal) if refusal.kind == "ResourceNotFoundException" => return Ok(None),
            answer => answer?,
        };
        let date = answer.headers.get("date").and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok());
        let date = date.map(|date| date.timestamp() as f64);
        let now =
            date.filter(|date| !(*date..date + DATE_SLACK_SECONDS).contains(&local_time())).unwrap_or_else(local_time);
        Ok(Some(Summary { now, ..parse::<Reply>(&answer)?.stream_description_summary }))
    }

    pub fn shards(&self, stream: &str) -> Attempt<Vec<Shard>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page {
            shards: Vec<Shard>,
            next_token: Option<String>,
        }
        let (mut shards, mut asked) = (Vec::new(), json!({"StreamName": stream}));
        loop {
            let page: Page = self.call("ListShards", &asked)?;
            shards.extend(page.shards);
            // A token stands for the stream, and may not come with its name.
            let Some(token) = page.next_token else { return Ok(shards) };
            asked = json!({"NextToken": token});
        }
    }

    pub fn streams(&self) -> Result<Vec<String>, Refusal> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page {
            stream_names: Vec<String>,
            has_more_streams: bool,
        }
        let (mut names, mut asked) = (Vec::new(), json!({}));
        loop {
            let page: Page = self.call("ListStreams", &asked)?;
            let last = page.stream_names.last().filter(|last| page.has_more_streams && !names.contains(*last)).cloned();
            names.extend(page.stream_names);
            let Some(last) = last else { return Ok(names) };
            asked = json!({"ExclusiveStartStreamName": last});
        }
    }
}

/// Some calls are answered with nothing.
fn parse<T: DeserializeOwned>(answer: &Answer) -> Attempt<T> {
    let body = if answer.body.is_empty() { b"{}" } else { &answer.body[..] };
    serde_json::from_slice(body).map_err(|error| Trouble::lasting(format!("the reply is not Kinesis's: {error}")))
}
