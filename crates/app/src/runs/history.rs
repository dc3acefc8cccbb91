//! What runs have done: their list, their failed records and their report.

use chrono::{DateTime, SecondsFormat};
use flowloom_datasets::{Journal, shape_at};
use flowloom_engine::view::{FailureView, RunKind};
use flowloom_model::Result;
use flowloom_store::target::RunState;
use serde_json::{Map, Value, json};

use super::pinned::Setup;
use super::{Run, RunStatus, Runs};

impl Runs {
    pub fn get(&self, run: u64) -> Result<Run> {
        self.view(&self.journal_with(run)?, run)
    }

    /// The latest runs of a flow or of all flows, newest first.
    pub fn list(&self, flow: Option<&str>) -> Result<Vec<Run>> {
        let Some(journal) = self.existing_journal()? else { return Ok(Vec::new()) };
        // A run that is refused in the meantime is gone from the history.
        Ok(journal.target.history(flow)?.into_iter().filter_map(|run| self.view(&journal, run).ok()).collect())
    }

    pub fn failures(&self, run: u64, offset: usize, limit: usize) -> Result<Vec<FailureView>> {
        Ok(self.journal_with(run)?.target.failures(run, offset, limit)?.into_iter().map(Into::into).collect())
    }

    /// The JSON that `--report` writes, for a refusal too.
    pub fn report(&self, outcome: &Result<Run>) -> Result<String> {
        let run = match outcome {
            Ok(run) => run,
            Err(refusal) => {
                let report =
                    json!({"status": RunStatus::Failed, "shapes": {}, "failed": [], "error": refusal.to_string()});
                return Ok(format!("{report:#}\n"));
            }
        };
        let mut shapes = Map::new();
        for counts in &run.counts {
            let mut shape = json!({"in": counts.input, "out": counts.output});
            counts.others.iter().for_each(|(name, count)| shape[name] = (*count).into());
            shapes.insert(counts.shape.clone(), shape);
        }
        let failure = |FailureView { shape, message, record, .. }| json!({"shape": shape, "message": message, "record": record.parse().unwrap_or(Value::String(record))});
        let failures = if run.failed == 0 { Vec::new() } else { self.failures(run.id, 0, usize::MAX)? };
        let failed: Vec<Value> = failures.into_iter().map(failure).collect();
        let mut report = json!({"status": run.status, "shapes": shapes, "failed": failed});
        if let Some(error) = &run.error {
            report["error"] = error.as_str().into();
        }
        Ok(format!("{report:#}\n"))
    }

    pub(super) fn view(&self, journal: &Journal, run: u64) -> Result<Run> {
        let mut record = journal.target.run(run)?;
        let is_alive = record.state == RunState::Running && journal.is_alive(run);
        if record.state == RunState::Running && !is_alive {
            // It may have ended between the two looks.
            record = journal.target.run(run)?;
        }
        let Setup { guarantee, kind, name, .. } = Setup::of(&record)?;
        let mut progress = record.progress;
        if is_alive {
            self.background.refresh(run, &mut progress);
        }
        for (place, name, count) in journal.target.tallies(run)? {
            let Some(counts) = shape_at(&progress.counts, &place).map(|index| &mut progress.counts[index]) else {
                continue;
            };
            if name == "refused" {
                counts.failed += count;
                counts.output = counts.output.saturating_sub(count);
            } else {
                *counts.others.entry(name).or_default() += count;
            }
        }
        let failed = journal.target.failure_count(run)?.max(progress.counts.iter().map(|counts| counts.failed).sum());
        let error = record.error.or_else(|| self.background.unrecorded_error(run).map(|error| error.to_string()));
        let starting = self.background.is_starting(run);
        let status = match record.state {
            _ if starting => RunStatus::Running,
            RunState::Running if is_alive => RunStatus::Running,
            RunState::Running if error.is_none() => RunStatus::Killed,
            RunState::Running | RunState::Failed => RunStatus::Failed,
            RunState::Stopped => RunStatus::Stopped,
            RunState::Completed if failed > 0 => RunStatus::CompletedWithFailures,
            RunState::Completed => RunStatus::Completed,
        };
        Ok(Run {
            id: run,
            flow: name.unwrap_or(record.flow),
            rule_id: record.rule_id,
            status,
            starting,
            started: instant(record.started),
            ended: record.ended.map(instant),
            seconds: progress.micros as f64 / 1e6,
            fraction: progress.fraction,
            loading: self.background.loading(run),
            read: progress.read,
            kind,
            per_second: progress.per_second.filter(|_| is_alive),
            lag: progress.lag.filter(|_| is_alive),
            failed,
            counts: progress.counts.into_iter().map(Into::into).collect(),
            error: error.filter(|_| !starting),
            guarantee,
            reprocesses: record.reprocesses,
            log: progress.log.clone(),
            written: progress.written.into_iter().collect(),
            can_continue: record.continuable && !is_alive && !starting,
            can_reprocess: (status == RunStatus::CompletedWithFailures || kind == RunKind::RealTime)
                && !journal.target.untaken_failures(run)?.is_empty(),
        })
    }
}

pub fn instant(micros: i64) -> String {
    DateTime::from_timestamp_micros(micros).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}
