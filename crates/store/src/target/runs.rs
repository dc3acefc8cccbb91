//! The history of runs, with their checkpoints and failed records.

use std::collections::BTreeSet;
use std::ops::Range;

use flowloom_model::{Error, Result, bail};
use flowloom_records::host::{FailedRecord, ShapeCounts};
use rusqlite::{Params, Row};
use serde::{Deserialize, Serialize};

use super::Target;

/// How many runs a history lists.
const HISTORY: usize = 200;

/// A run that says `Running` while nobody holds its lock was killed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunState {
    Running,
    Completed,
    Stopped,
    Failed,
}

impl RunState {
    const ALL: [Self; 4] = [Self::Running, Self::Completed, Self::Stopped, Self::Failed];

    fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The latest lines that activities have logged.
    pub log: Vec<String>,
    pub fraction: Option<f64>,
    pub read: u64,
    pub lag: Option<u64>,
    pub per_second: Option<f64>,
    pub micros: u64,
    pub counts: Vec<ShapeCounts>,
    /// The files that were published and the data sets that were saved to.
    pub written: BTreeSet<String>,
    /// Whether it has had a checkpoint.
    pub committed: bool,
    /// Whether it has committed something that starting over would repeat.
    pub appended: bool,
    /// Whether all is committed, so that only its outbox can be left to do.
    pub sealed: bool,
}

pub struct NewRun {
    pub flow: String,
    pub rule_id: String,
    /// The rules as they were at the start.
    pub rules: String,
    /// The options and input that continuing needs.
    pub setup: String,
    pub reprocesses: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct RunRecord {
    pub id: u64,
    pub flow: String,
    pub rule_id: String,
    pub setup: String,
    pub reprocesses: Option<u64>,
    pub started: i64,
    pub ended: Option<i64>,
    pub state: RunState,
    pub error: Option<String>,
    pub continuable: bool,
    pub progress: Progress,
}

#[derive(Debug, Clone, Default)]
pub struct Checkpoint {
    pub host: Vec<u8>,
    pub engine: Vec<u8>,
}

impl Target {
    /// Like all that writes, it belongs within a commit.
    pub fn begin_run(&self, run: &NewRun, started: i64) -> Result<u64> {
        let takes = run.reprocesses.map(|failed| self.untaken_failures(failed)).transpose()?.unwrap_or_default();
        if let Some(failed) = run.reprocesses.filter(|_| takes.is_empty()) {
            bail!("another run has already taken the failed records of run {failed}, and they are sent only once");
        }
        let sql = "SELECT id FROM pinned_rules WHERE flow = ? AND rules = ? LIMIT 1";
        let pinned = match self.select(sql, (&run.flow, &run.rules), |row| row.get(0))?.pop() {
            Some(id) => id,
            None => {
                self.execute("INSERT INTO pinned_rules (flow, rules) VALUES (?, ?)", (&run.flow, &run.rules))?;
                self.connection.last_insert_rowid()
            }
        };
        let sql = "INSERT INTO runs (flow, rule_id, pinned, setup, reprocesses, started, takes_after, takes_until)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let NewRun { flow, rule_id, setup, reprocesses, .. } = run;
        self.execute(sql, (flow, rule_id, pinned, setup, reprocesses, started, takes.start, takes.end))?;
        Ok(self.connection.last_insert_rowid() as u64)
    }

    /// Marks a run as running again, and forgets the failures that came after its last checkpoint.
    pub fn reopen_run(&self, run: u64) -> Result<()> {
        self.execute("UPDATE runs SET state = 'running', ended = NULL, error = NULL WHERE id = ?", [run])?;
        self.execute("DELETE FROM failures WHERE run = ? AND NOT committed", [run]).map(drop)
    }

    pub fn end_run(&self, run: u64, state: RunState, error: Option<&str>, ended: i64) -> Result<()> {
        let sql = "UPDATE runs SET state = ?, error = ?, ended = ? WHERE id = ?";
        self.execute(sql, (state.name(), error, ended, run)).map(drop)
    }

    /// Gives up the means to continue a run.
    pub fn close_run(&self, run: u64) -> Result<()> {
        self.execute("UPDATE runs SET continuable = 0 WHERE id = ?", [run])?;
        self.execute("DELETE FROM checkpoints WHERE run = ?", [run])?;
        self.settle(run, i64::MAX)
    }

    /// Takes a run that could not start out of the history.
    pub fn forget_run(&self, run: u64) -> Result<()> {
        self.execute("DELETE FROM runs WHERE id = ?", [run]).map(drop)
    }

    pub fn save_progress(&self, run: u64, progress: &Progress) -> Result<()> {
        self.execute("UPDATE runs SET progress = ? WHERE id = ?", (serde_json::to_string(progress)?, run)).map(drop)
    }

    pub fn save_checkpoint(&self, run: u64, host: &[u8], engine: &[u8]) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)", (run, host, engine)).map(drop)
    }

    pub fn checkpoint(&self, run: u64) -> Result<Option<Checkpoint>> {
        let read = |row: &Row| Ok(Checkpoint { host: row.get(0)?, engine: row.get(1)? });
        Ok(self.select("SELECT host, engine FROM checkpoints WHERE run = ?", [run], read)?.pop())
    }

    pub fn pinned_rules(&self, run: u64) -> Result<String> {
        let sql = "SELECT rules FROM pinned_rules WHERE id = (SELECT pinned FROM runs WHERE id = ?)";
        self.select(sql, [run], |row| row.get(0))?.pop().ok_or_else(|| no_such_run(run))
    }

    /// Failures that are not `committed` only explain a failed run, and continuing meets them again.
    pub fn keep_failures(&self, run: u64, failures: &[FailedRecord], committed: bool) -> Result<()> {
        let sql = "INSERT INTO failures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
        for FailedRecord { shape, message, record, row, place } in failures {
            self.execute(sql, (run, committed, shape, message, record, row, place))?;
        }
        Ok(())
    }

    /// Keeps only a run's `latest` failed records.
    pub fn trim_failures(&self, run: u64, latest: u64) -> Result<()> {
        let sql = "DELETE FROM failures WHERE run = ?1
                   AND id <= (SELECT id FROM failures WHERE run = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)";
        self.execute(sql, (run, i64::try_from(latest).unwrap_or(i64::MAX))).map(drop)
    }

    pub fn failures(&self, run: u64, offset: usize, limit: usize) -> Result<Vec<FailedRecord>> {
        let [limit, offset] = [limit, offset].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        self.failures_where("run = ? ORDER BY id LIMIT ? OFFSET ?", (run, limit, offset))
    }

    /// Those of another run that this one reprocesses.
    pub fn failures_taken_by(&self, run: u64) -> Result<Vec<FailedRecord>> {
        let taken = "EXISTS (SELECT 1 FROM runs WHERE runs.id = ? AND run = reprocesses
                             AND failures.id > takes_after AND failures.id <= takes_until) ORDER BY id";
        self.failures_where(taken, [run])
    }

    fn failures_where(&self, condition: &str, params: impl Params) -> Result<Vec<FailedRecord>> {
        let sql = format!("SELECT shape, message, record, source_row, place FROM failures WHERE {condition}");
        self.select(&sql, params, |row| {
            Ok(FailedRecord {
                shape: row.get(0)?,
                message: row.get(1)?,
                record: row.get(2)?,
                row: row.get(3)?,
                place: row.get(4)?,
            })
        })
    }

    pub fn failure_count(&self, run: u64) -> Result<u64> {
        Ok(self.select("SELECT count(*) FROM failures WHERE run = ?", [run], |row| row.get(0))?.pop().unwrap_or(0))
    }

    /// Adds to a count that only a commit can know, such as how many records a destination skipped.
    pub fn tally(&self, run: u64, place: &str, name: &str, count: u64) -> Result<()> {
        let sql = "INSERT INTO tallies VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count";
        if count == 0 { Ok(()) } else { self.execute(sql, (run, place, name, count)).map(drop) }
    }

    /// Each is a place, a name and a count.
    pub fn tallies(&self, run: u64) -> Result<Vec<(String, String, u64)>> {
        self.select("SELECT place, name, count FROM tallies WHERE run = ?", [run], |row| row.try_into())
    }

    pub fn run(&self, run: u64) -> Result<RunRecord> {
        self.runs_where("id = ?", [run])?.pop().ok_or_else(|| no_such_run(run))
    }

    /// The ids of the latest runs, newest first.
    pub fn history(&self, flow: Option<&str>) -> Result<Vec<u64>> {
        match flow {
            Some(flow) => {
                self.select("SELECT id FROM runs WHERE flow = ? ORDER BY id DESC LIMIT ?", (flow, HISTORY), |row| {
                    row.get(0)
                })
            }
            None => self.select("SELECT id FROM runs ORDER BY id DESC LIMIT ?", [HISTORY], |row| row.get(0)),
        }
    }

    /// The flow's runs that have not been closed, newest first. Those that reprocess failures are left out.
    pub fn open_runs(&self, flow: &str) -> Result<Vec<RunRecord>> {
        self.runs_where("flow = ? AND continuable AND reprocesses IS NULL ORDER BY id DESC", [flow])
    }

    /// The failures after the first id, up to the second, that no run has taken. One that was closed before it
    /// saved anything has taken none.
    pub fn untaken_failures(&self, run: u64) -> Result<Range<i64>> {
        let sql = "SELECT (SELECT ifnull(max(takes_until), 0) FROM runs
                           WHERE reprocesses = ?1 AND (continuable OR progress ->> 'committed')),
                          (SELECT ifnull(max(id), 0) FROM failures WHERE run = ?1 AND committed)";
        Ok(self.select(sql, [run], |row| Ok(row.get(0)?..row.get(1)?))?.pop().unwrap_or_default())
    }

    fn runs_where(&self, condition: &str, params: impl Params) -> Result<Vec<RunRecord>> {
        let columns = "id, flow, rule_id, setup, reprocesses, started, ended, state, error, continuable, progress";
        let read = |row: &Row| {
            let (state, progress) = (row.get_ref(7)?.as_str()?, row.get_ref(10)?.as_str()?);
            Ok(RunRecord {
                id: row.get(0)?,
                flow: row.get(1)?,
                rule_id: row.get(2)?,
                setup: row.get(3)?,
                reprocesses: row.get(4)?,
                started: row.get(5)?,
                ended: row.get(6)?,
                state: RunState::ALL.into_iter().find(|known| known.name() == state).unwrap_or(RunState::Failed),
                error: row.get(8)?,
                continuable: row.get(9)?,
                progress: serde_json::from_str(progress).map_err(rusqlite::types::FromSqlError::other)?,
            })
        };
        self.select(&format!("SELECT {columns} FROM runs WHERE {condition}"), params, read)
    }
}

fn no_such_run(run: u64) -> Error {
    Error::new(format!("there is no run {run}"))
}
