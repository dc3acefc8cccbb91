//! The settings of data sets that live in an outside system.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields::Template;
use crate::selection::Selection;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum System {
    Postgres,
    Kafka,
    Kinesis,
    Hbase,
    Elasticsearch,
    Feed,
}

impl System {
    pub fn title(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Kafka => "Kafka",
            Self::Kinesis => "Kinesis",
            Self::Hbase => "HBase",
            Self::Elasticsearch => "Elasticsearch",
            Self::Feed => "feeds",
        }
    }

    /// What it calls the thing that a data set names.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Postgres | Self::Hbase => "table",
            Self::Kafka => "topic",
            Self::Kinesis => "stream",
            Self::Elasticsearch => "index",
            Self::Feed => "feed",
        }
    }

    pub fn is_stream(self) -> bool {
        matches!(self, Self::Kafka | Self::Kinesis | Self::Feed)
    }

    /// Whether a continued run writes to it exactly once, and not at least once.
    pub fn is_exactly_once(self) -> bool {
        matches!(self, Self::Postgres | Self::Kafka)
    }
}

/// What the kinds below have in common.
#[derive(Debug, Clone)]
pub struct RemoteSettings {
    pub system: System,
    pub connection: Template,
    /// Without it, the data set's name is used.
    pub name: Option<Template>,
    pub columns: Option<IndexMap<String, String>>,
    pub selection: Selection,
}

/// A Kafka topic of JSON records. The keys choose the partition. A flow that reads it runs in real time.
#[derive(Deserialize, JsonSchema)]
pub struct KafkaSettings {
    /// The brokers, as kafka://host:9092, or kafkas://host:9093 for TLS.
    #[schemars(extend("x-widget" = "connection", "x-system" = "kafka"))]
    pub connection: Template,
    /// Without it, the data set's name is used.
    #[serde(rename = "topic")]
    #[schemars(extend("x-widget" = "remote_name"))]
    pub name: Option<Template>,
    /// The JSON key of each property, where the names differ.
    #[schemars(extend("x-widget" = "columns"))]
    pub columns: Option<IndexMap<String, String>>,
}

/// An Amazon Kinesis stream of JSON records. The keys choose the shard. A flow that reads it runs in real time.
#[derive(Deserialize, JsonSchema)]
pub struct KinesisSettings {
    /// The endpoint, such as https://kinesis.eu-west-1.amazonaws.com.
    #[schemars(extend("x-widget" = "connection", "x-system" = "kinesis"))]
    pub connection: Template,
    /// Without it, the data set's name is used.
    #[serde(rename = "stream")]
    #[schemars(extend("x-widget" = "remote_name"))]
    pub name: Option<Template>,
    /// The JSON key of each property, where the names differ.
    #[schemars(extend("x-widget" = "columns"))]
    pub columns: Option<IndexMap<String, String>>,
}

/// An HBase table, reached through its REST gateway. The keys make the row key.
#[derive(Deserialize, JsonSchema)]
pub struct HbaseSettings {
    /// The REST gateway, such as https://host:8080.
    #[schemars(extend("x-widget" = "connection", "x-system" = "hbase"))]
    pub connection: Template,
    /// Without it, the data set's name is used.
    #[serde(rename = "table")]
    #[schemars(extend("x-widget" = "remote_name"))]
    pub name: Option<Template>,
    /// The column of each property, as family:qualifier, where the names differ.
    #[schemars(extend("x-widget" = "columns"))]
    pub columns: Option<IndexMap<String, String>>,
}

/// An Elasticsearch or OpenSearch index. The keys make the document's id.
#[derive(Deserialize, JsonSchema)]
pub struct ElasticsearchSettings {
    /// The server, such as https://host:9200.
    #[schemars(extend("x-widget" = "connection", "x-system" = "elasticsearch"))]
    pub connection: Template,
    /// Without it, the data set's name is used.
    #[serde(rename = "index")]
    #[schemars(extend("x-widget" = "remote_name"))]
    pub name: Option<Template>,
    /// The field of each property, where the names differ.
    #[schemars(extend("x-widget" = "columns"))]
    pub columns: Option<IndexMap<String, String>>,
}

/// Posts from a Mastodon timeline or an RSS or Atom feed. A flow that reads it runs in real time.
#[derive(Deserialize, JsonSchema)]
pub struct FeedSettings {
    /// An RSS or Atom feed, or the page of a Mastodon account or hashtag, such as https://mastodon.social/tags/rust.
    #[serde(rename = "url")]
    #[schemars(title = "URL", extend("x-widget" = "connection", "x-system" = "feed"))]
    pub connection: Template,
    /// The part of a post that each property takes, where the names differ.
    #[schemars(extend("x-widget" = "columns"))]
    pub columns: Option<IndexMap<String, String>>,
}
