//! The settings of data sets that are stored outside their rule.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SchemaRef;
use crate::decision_home::DecisionHome;
use crate::fields::{Count, Duration, Template};
use crate::remote::RemoteSettings;

/// What every case has besides the properties of its class.
pub const CASE_PROPERTIES: [&str; 3] = ["CaseID", "Stage", "Created"];

/// A checked data set, as the engine hands it to its host.
#[derive(Debug, Clone)]
pub struct DataSet {
    pub rule_id: String,
    pub name: String,
    /// Absent only for a file that is written with whatever arrives.
    pub schema: Option<SchemaRef>,
    /// Names of scalar properties.
    pub keys: Vec<String>,
    pub storage: Storage,
}

#[derive(Debug, Clone)]
pub enum Storage {
    File(FileSettings),
    Table(TableSettings),
    Store(StoreSettings),
    Stream(StreamSettings),
    Remote(RemoteSettings),
    /// Interaction History. Its one key is the subject, and its last property the time by which records age.
    History {
        retention: Option<std::time::Duration>,
        home: Option<DecisionHome>,
    },
    /// Stored decisions. Their last property is the moment at which they expire.
    Decisions {
        home: Option<DecisionHome>,
    },
    /// The cases of a case type. Their first properties are [`CASE_PROPERTIES`].
    Cases {
        prefix: String,
        stages: Vec<String>,
        columns: IndexMap<String, String>,
    },
    /// A report's own SQL. It runs read-only, and its columns are matched to the class by name.
    Query {
        connection: Template,
        sql: String,
    },
}

impl Storage {
    /// Whether reading it never ends, and writing appends.
    pub fn is_stream(&self) -> bool {
        match self {
            Self::Remote(remote) => remote.system.is_stream(),
            other => matches!(other, Self::Stream(_)),
        }
    }

    /// Whether its keys, if it has any, name one record to read, replace or delete.
    pub fn is_table(&self) -> bool {
        matches!(self, Self::Table(_) | Self::Store(_) | Self::Remote(_)) && !self.is_stream()
    }
}

/// A file, or several, of CSV, JSON, Parquet or Excel.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileSettings {
    /// A file, a pattern such as in/*.csv, or a folder ending in a slash. A relative path starts at the project. It may
    /// start with s3:// or hdfs://.
    #[schemars(extend("x-widget" = "path"))]
    pub path: Template,
    /// For a path in S3 or HDFS: the server and the account, where they are not the usual ones.
    #[schemars(extend("x-widget" = "connection"))]
    pub connection: Option<Template>,
    /// Without it, the file's extension decides.
    pub format: Option<FileFormat>,
    /// The column of each property, where the names differ. Only these properties are read, unless the
    /// others go by name.
    #[schemars(extend("x-widget" = "columns"))]
    pub columns: Option<IndexMap<String, String>>,
    /// Whether the properties that the columns leave out are used too, by their own names.
    #[schemars(title = "Other properties by name", extend("x-when" = {"columns": [true]}))]
    pub others_by_name: Option<bool>,
    /// The character between cells, or whitespace for aligned columns. Without it, the header decides.
    #[schemars(extend("x-suggestions" = [",", ";", "\t", "|", "whitespace"]))]
    pub delimiter: Option<String>,
    /// The decimal mark. With a comma, 2.450,10 is read as 2450.10.
    #[schemars(title = "Decimal mark")]
    pub decimal: Option<DecimalMark>,
    /// A strftime pattern such as %d.%m.%Y. Without it, ISO 8601 is read.
    #[schemars(extend("x-suggestions" = ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d/%m/%Y %H:%M"]))]
    pub date_format: Option<String>,
    /// The text encoding. Without it, UTF-8 is read, or what a byte order mark says.
    #[schemars(extend("x-suggestions" = ["utf-8", "windows-1252", "utf-16le", "iso-8859-2", "shift_jis"]))]
    pub encoding: Option<String>,
    /// The worksheet's name. Without it, the first is read.
    pub sheet: Option<String>,
    /// The line that holds the column names, from 1. With 0 there is none, and columns go by position.
    pub header_row: Option<Count>,
    /// Cell texts that mean null, such as N/A.
    pub null_values: Option<Vec<String>>,
    /// The zone of times that have no offset, such as Europe/Berlin. Without it, UTC.
    pub time_zone: Option<String>,
    /// Whether text that a spreadsheet would run as a formula gets a leading apostrophe.
    pub formulas: Option<Formulas>,
    /// Whether a CSV row whose cells are all empty is skipped. Without it, such a row is a record of nulls.
    pub skip_empty_rows: Option<bool>,
    /// A sign that stands beside amounts, such as €, and is not part of them.
    pub currency: Option<String>,
}

impl FileSettings {
    /// Whether the settings show, before any parameter is filled in, that the file is an Excel workbook.
    pub fn is_workbook(&self) -> bool {
        let by_name = || [".xlsx", ".xlsm"].iter().any(|end| self.path.to_lowercase().ends_with(end));
        self.format.map_or_else(by_name, |format| format == FileFormat::Xlsx)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    Csv,
    Tsv,
    Json,
    Jsonl,
    Parquet,
    Xlsx,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DecimalMark {
    #[default]
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Formulas {
    #[default]
    Escape,
    Keep,
}

/// A database table, created on its first write.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct TableSettings {
    /// postgres://host/database or sqlite:PATH, for a database of your own. Without it, the table is in the project.
    #[schemars(extend("x-widget" = "connection", "x-system" = "postgres"))]
    pub connection: Option<Template>,
    /// The table's name. Without it, the data set's name is used.
    #[schemars(extend("x-widget" = "remote_name"))]
    pub table: Option<Template>,
    /// The column of each property, where the names differ.
    #[schemars(extend("x-widget" = "columns"))]
    pub columns: Option<IndexMap<String, String>>,
    #[serde(skip)]
    pub selection: crate::selection::Selection,
}

/// A cache of records by key. A save overwrites.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct StoreSettings {
    /// How long a record lives after its last save. Without it, for ever.
    #[schemars(title = "Time to live")]
    pub ttl: Option<Duration>,
    /// postgres://host/database, to share it between servers. Without it, the store is in the project.
    #[schemars(extend("x-widget" = "connection", "x-system" = "postgres"))]
    pub connection: Option<Template>,
    /// The stored name of each property, where the names differ.
    #[schemars(extend("x-widget" = "columns", "x-advanced" = true))]
    pub columns: Option<IndexMap<String, String>>,
}

/// A durable log of records in the project, fed by flows and over HTTP. A flow that reads it runs in real time.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct StreamSettings {
    /// How long a record is kept after it has arrived. Without it, for ever.
    pub retention: Option<Duration>,
    /// The stored name of each property, where the names differ.
    #[schemars(extend("x-widget" = "columns", "x-advanced" = true))]
    pub columns: Option<IndexMap<String, String>>,
}

/// How a destination writes.
#[derive(Debug, Clone, Default)]
pub struct WriteOptions {
    pub save: SaveMode,
    pub files: FilesMode,
    pub roll_every: Option<Interval>,
    /// Whether a single-case call may return before this write to a stream is durable.
    pub in_background: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SaveMode {
    /// A record whose key exists is skipped, so the first wins.
    #[default]
    Insert,
    /// A record replaces the one with its key, so the last wins.
    Upsert,
    /// The record with its key is removed. Only an activity's step does this.
    #[schemars(skip)]
    Delete,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FilesMode {
    /// A file is published at each interval.
    #[default]
    MultiplePerPartition,
    /// A file is published when the run ends or stops.
    OnePerPartition,
}

/// A duration or a record count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interval {
    Time(std::time::Duration),
    Records(u64),
}

impl std::str::FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let records = text.trim().parse().ok().filter(|count| *count > 0).map(Self::Records);
        records
            .or_else(|| Duration::parse(text).filter(|time| !time.is_zero()).map(Self::Time))
            .ok_or_else(|| format!("{text} is neither a duration, such as 5m, nor a number of records above 0"))
    }
}
