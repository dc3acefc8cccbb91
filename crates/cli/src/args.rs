//! The commands and their flags.

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use flowloom_app::runs::{Input, Request};
use flowloom_model::data_set::Interval;
use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_records::scalar_read;
use serde::Serialize;

const EXIT_CODES: &str =
    "Exit codes: 0 fine; 1 failed, refused or has errors; 2 wrong usage; 3 completed with failed records.";

/// Checks, previews and runs the data flows of a Flowloom project.
#[derive(Parser)]
#[command(name = "flowloom", version, after_help = EXIT_CODES)]
pub struct Cli {
    /// The project's folder [default: the current folder]
    #[arg(short, long, global = true, value_name = "FOLDER", help_heading = "Project")]
    pub project: Option<PathBuf>,
    /// Whose rules, parameter values, secrets and data to use
    #[arg(long, global = true, value_name = "NAME", default_value = DEFAULT_TARGET, help_heading = "Project")]
    pub target: String,
    /// Let the rules use hosts, secrets, environment variables and paths outside the project, this once
    #[arg(long, global = true, help_heading = "Project")]
    pub trust: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load definitions, creating the project if need be
    Import {
        /// A definition file, or a folder of *.flow.json files
        #[arg(value_name = "FILE|FOLDER")]
        path: PathBuf,
    },
    /// Write one rule with all that it uses, or every rule
    Export(Export),
    /// Make a class and a data set for a file, creating the project if need be
    Add(Add),
    /// Test a data set's connection to an outside system, and make its class
    Connect(crate::commands::connect::Connect),
    /// List errors and warnings, without reading any data
    Check {
        /// Only this rule and those that it uses
        rule: Option<String>,
        /// Print them as one JSON array
        #[arg(long)]
        json: bool,
    },
    /// List the places that use a rule, a class or a property
    Uses(crate::commands::rename::Named),
    /// Rename a rule, a class or a property, wherever it is used
    Rename(crate::commands::rename::Rename),
    /// Print the first records that leave a shape, and write nothing
    Preview(Preview),
    /// Follow records through a flow or a strategy, and say why each ends where it does
    Explain(crate::commands::explain::Explain),
    /// Run a strategy over an audience, and count the offers that pass each shape
    Funnel(crate::commands::explain::Funnel),
    /// Run a flow or an activity, and print what reaches its abstract destination
    Run(Run),
    /// Print the records of a data set, report or case type
    Browse(Browse),
    /// Run tests, and print what differs from their expected records
    Test(crate::commands::testing::Test),
    /// Save a preview as a test
    AddTest(crate::commands::testing::AddTest),
    /// Take the whole input through two versions of a rule, write nothing, and print which records change
    Compare(crate::commands::what_if::Compare),
    /// List runs, the latest first
    Runs {
        /// Only this flow's
        flow: Option<String>,
        /// List the failed records of this run instead
        #[arg(long, value_name = "RUN", conflicts_with = "flow")]
        failures: Option<u64>,
    },
    /// Send a run's failed records on from where they failed
    Reprocess(Reprocess),
    /// Bring a data set's stored records in line with its class
    Migrate {
        data_set: String,
        /// Make the changes without asking
        #[arg(short, long)]
        yes: bool,
    },
    /// Copy a rule, with all that it uses and calls, to another target
    Promote {
        rule: String,
        /// The target, which is created if need be
        #[arg(long, value_name = "TARGET")]
        to: String,
        /// Only list what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// List the targets and their parameter values, or change those of --target
    Targets {
        /// A value to use in place of the defaults of this parameter; may be repeated
        #[arg(long, value_name = "NAME=VALUE", value_parser = parameter)]
        set: Vec<(String, String)>,
        /// A parameter that goes back to its defaults; may be repeated
        #[arg(long, value_name = "NAME")]
        unset: Vec<String>,
    },
    #[command(flatten)]
    Versions(crate::commands::versions::Command),
    /// Answer calls to flows and appends to streams over HTTP, and open the designer to a browser
    Serve(Serve),
    /// Run the stand-in service that the examples call, on this machine only
    DemoServer {
        /// With 0, any free port
        #[arg(long, default_value_t = flowloom_server::STAND_IN_PORT)]
        port: u16,
    },
}

#[derive(Args)]
#[command(after_help = "The API's token is the one in FLOWLOOM_TOKEN. Without it, one is made and printed.")]
pub struct Serve {
    /// With 0, any free port
    #[arg(long, default_value_t = flowloom_server::DEFAULT_PORT)]
    pub port: u16,
    /// The address to listen on; 0.0.0.0 lets other machines in
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = address)]
    pub host: IpAddr,
    /// A name by which callers reach this server, such as a proxy's; may be repeated
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
}

#[derive(Args)]
pub struct Export {
    pub rule: Option<String>,
    /// A file, or a folder (one that exists, or a name without an extension) for one file a rule
    #[arg(long, value_name = "FILE|FOLDER")]
    pub to: Option<PathBuf>,
    /// Include the flows' sample records
    #[arg(long)]
    pub samples: bool,
}

#[derive(Args)]
pub struct Add {
    /// A local file, or an s3:// or hdfs:// address
    pub file: PathBuf,
    /// The name of the class and the data set [default: the file's stem]
    #[arg(long)]
    pub name: Option<String>,
    /// Copy a file that is outside the project into its data folder
    #[arg(long)]
    pub copy: bool,
    #[command(flatten)]
    pub settings: FileSettings,
}

/// Each flag has the name of the data set's setting.
#[derive(Args, Serialize)]
#[command(next_help_heading = "File settings (found from the file unless given)")]
pub struct FileSettings {
    /// For an address: the server and the account, where they are not the usual ones
    #[arg(long)]
    connection: Option<String>,
    #[arg(long, value_parser = ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])]
    format: Option<String>,
    /// The character between cells, \t for a tab, or whitespace for aligned columns
    #[arg(long, value_parser = |text: &str| Ok::<_, String>(text.replace("\\t", "\t")))]
    delimiter: Option<String>,
    /// The decimal mark
    #[arg(long, value_parser = [".", ","])]
    decimal: Option<String>,
    /// A strftime pattern such as %d/%m/%Y
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<String>,
    /// Such as windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// The worksheet's name
    #[arg(long)]
    sheet: Option<String>,
    /// The line that holds the column names, from 1; with 0 there is none
    #[arg(long, value_name = "N")]
    header_row: Option<u64>,
    /// A cell text that means null; may be repeated
    #[arg(long, visible_alias = "null", value_name = "TEXT", allow_hyphen_values = true)]
    null_values: Option<Vec<String>>,
    /// The zone of times without an offset, such as Europe/Berlin
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// Whether a leading apostrophe before a formula is removed (escape) or kept
    #[arg(long, value_parser = ["escape", "keep"])]
    formulas: Option<String>,
    /// Whether a row whose cells are all empty is skipped
    #[arg(long, value_name = "true|false")]
    skip_empty_rows: Option<bool>,
    /// A sign beside amounts that is not part of them
    #[arg(long, value_name = "SIGN")]
    currency: Option<String>,
}

#[derive(Args)]
pub struct Preview {
    pub flow: String,
    /// The shape's id
    pub shape: String,
    /// For a strategy: only the customer with this subject id
    #[arg(long, value_name = "ID")]
    pub subject: Option<String>,
    /// How many records to print
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub limit: usize,
    /// JSON Lines for an abstract source, or - for standard input [default: the flow's sample records]
    #[arg(long, value_name = "FILE", value_parser = input)]
    pub input: Option<Input>,
    #[command(flatten)]
    pub evaluation: Evaluation,
}

#[derive(Args)]
pub struct Browse {
    pub data_set: String,
    /// Print only the first N records
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    #[command(flatten)]
    pub evaluation: Evaluation,
}

#[derive(Args)]
pub struct Run {
    pub flow: String,
    /// JSON Lines for an abstract source, or - for standard input
    #[arg(long, value_name = "FILE", value_parser = input)]
    pub input: Option<Input>,
    /// Continue the flow's last stopped, killed or failed run
    #[arg(long, conflicts_with = "restart")]
    pub resume: bool,
    /// Start over, even if that repeats what the last run appended
    #[arg(long)]
    pub restart: bool,
    /// An activity to run first; the flow starts only if it succeeds
    #[arg(long, value_name = "ACTIVITY", conflicts_with = "resume")]
    pub before: Option<String>,
    /// An activity to run when the flow has completed
    #[arg(long, value_name = "ACTIVITY", conflicts_with = "resume")]
    pub after: Option<String>,
    /// Stop a real-time run once it has caught up with its stream
    #[arg(long)]
    pub until_idle: bool,
    /// Emit the open windows when the run is stopped
    #[arg(long, conflicts_with = "discard_windows")]
    pub flush_windows: bool,
    /// Drop the open windows when the run is stopped or its batch ends
    #[arg(long)]
    pub discard_windows: bool,
    #[command(flatten)]
    pub options: RunOptions,
}

#[derive(Args)]
pub struct Reprocess {
    pub flow: String,
    /// The run's number [default: the flow's latest with failed records]
    #[arg(long, value_name = "N")]
    pub run: Option<u64>,
    #[command(flatten)]
    pub options: RunOptions,
}

#[derive(Args)]
pub struct RunOptions {
    /// Write the status, each shape's counts and the failed records as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Fail the run when more records than this have failed [default: 1000]
    #[arg(long, value_name = "N")]
    max_failures: Option<u64>,
    /// A duration or a number of records [default: 5s]
    #[arg(long, value_name = "INTERVAL")]
    checkpoint_every: Option<Interval>,
    #[command(flatten)]
    evaluation: Evaluation,
}

#[derive(Args)]
pub struct Evaluation {
    /// A parameter's value; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
    /// Fix the clock, as in 2026-03-01T09:30:00Z
    #[arg(long, value_name = "DATETIME", value_parser = instant)]
    now: Option<i64>,
    /// Make random draws repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Records handled at a time; results don't depend on it
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// Threads that compute [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Sorts, summaries and secondary sources past this size go to disk [default: 1GB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<u64>,
}

impl Evaluation {
    pub fn request(&self, input: Input, trust: bool) -> Request {
        Request {
            parameters: self.parameters.iter().cloned().collect(),
            now: self.now,
            seed: self.seed,
            batch_size: self.batch_size.map(NonZeroUsize::get),
            threads: self.threads.map(usize::from),
            memory_limit: self.memory_limit,
            input,
            trust,
            ..Request::default()
        }
    }
}

impl RunOptions {
    pub fn request(&self, input: Input, trust: bool) -> Request {
        let Self { max_failures, checkpoint_every, .. } = *self;
        Request { max_failures, checkpoint_every, ..self.evaluation.request(input, trust) }
    }
}

pub fn input(text: &str) -> Result<Input, String> {
    Ok(if text == "-" { Input::Stdin } else { Input::File(text.into()) })
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    if text == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { text.parse().map_err(|_| "write it as 0.0.0.0") }
}

pub fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn instant(text: &str) -> Result<i64, &'static str> {
    scalar_read::datetime(text, chrono_tz::UTC).ok_or("write it as 2026-03-01T09:30:00Z")
}

fn size(text: &str) -> Result<u64, &'static str> {
    const HINT: &str = "write it as 500MB or 2GB";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_uppercase();
    let prefix = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(&unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == prefix).ok_or(HINT)?;
    let bytes = number.trim().parse::<f64>().map_err(|_| HINT)? * 1024f64.powi(power as i32);
    if bytes >= 1.0 { Ok(bytes as u64) } else { Err(HINT) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let sizes = ["4096", "64kb", "1 MiB", "1.5G", "0", "GB", "3 parsecs"].map(|text| size(text).ok());
        assert_eq!(sizes, [Some(4096), Some(65_536), Some(1 << 20), Some(3 << 29), None, None, None]);
    }
}
