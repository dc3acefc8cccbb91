//! `explain` and `funnel`.

use std::fmt::Write;

use clap::Args;
use flowloom_app::project::rule_named;
use flowloom_app::runs::{Input, Request};
use flowloom_engine::{Audience, Change, Control, Decision, Fate, Offer, Question, Step, Story};
use flowloom_model::{Result, bail};
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::Value;

use super::{Context, Exit, say_failures};
use crate::args::{Evaluation, input};
use crate::terminal::{counted, printable, with_progress};
use crate::{output, say};

/// How many changes of one step, and how many of its factors, the text shows.
const SHOWN: usize = 8;

#[derive(Args)]
pub struct Explain {
    /// A flow, a strategy or an event strategy
    rule: String,
    /// Follow the source's records that meet this condition, such as '.ID == "c2"'
    #[arg(long = "where", value_name = "EXPR", group = "which", allow_hyphen_values = true)]
    condition: Option<String>,
    /// Follow those with a value that is, or else contains, this text
    #[arg(long, value_name = "TEXT", group = "which", allow_hyphen_values = true)]
    find: Option<String>,
    /// Follow the source's record with this number, from 1
    #[arg(long, value_name = "N", group = "which", value_parser = clap::value_parser!(u64).range(1..))]
    record: Option<u64>,
    /// How many records to follow
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Args)]
pub struct Funnel {
    strategy: String,
    /// How many of the customers without an offer to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Args)]
struct Reading {
    /// For a strategy: decide for all the records of this data set or report
    #[arg(long, value_name = "NAME", conflicts_with_all = ["flow", "input"])]
    data_set: Option<String>,
    /// For a strategy: decide for the records that reach it in this flow [default: its samples, or its first flow]
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// JSON Lines for an abstract source, or - for standard input [default: the sample records]
    #[arg(long, value_name = "FILE", value_parser = input)]
    input: Option<Input>,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    evaluation: Evaluation,
}

impl Reading {
    fn audience(&self) -> Audience {
        Audience { data_set: self.data_set.clone(), flow: self.flow.clone() }
    }

    fn request(&self, context: &Context) -> Request {
        self.evaluation.request(self.input.clone().unwrap_or(Input::Samples), context.trust)
    }
}

pub fn explain(context: &Context, Explain { rule, condition, find, record, limit, reading }: Explain) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let found = rule_named(&catalog, &rule, &["data_flow", "strategy", "event_strategy"])?;
    if found.rule_type() != "strategy" && (reading.data_set.is_some() || reading.flow.is_some()) {
        bail!("--data-set and --flow choose the customers of a strategy, and {rule} is not one");
    }
    let (row, audience) = (record.map(|number| number - 1), Some(reading.audience()));
    let question = Question { shape: None, row, condition, text: find, limit: Some(limit), audience };
    let (request, control) = (reading.request(context), Control::default());
    let explain = || project.runs().explain(&catalog, &found, &question, &request, &control);
    let explanation = with_progress(&rule, &control, explain)?;
    if explanation.stories.is_empty() {
        match (&question.row, &question.condition, &question.text) {
            (None, None, None) => bail!("the source has no records; an abstract one takes them from --input"),
            _ => bail!("no record of the source matches"),
        }
    }
    for story in &explanation.stories {
        output::print(if reading.json { json_line(story)? } else { Text::of(|text| text.story(story)) })?;
    }
    if explanation.more {
        say!("More records match. To follow them too, raise --limit.");
    }
    Ok(Exit::Fine)
}

pub fn funnel(context: &Context, Funnel { strategy, limit, reading }: Funnel) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let rule = rule_named(&catalog, &strategy, &["strategy"])?;
    let (request, control) = (reading.request(context), Control::default());
    let count = || project.runs().funnel(&catalog, &rule, &reading.audience(), limit, &request, &control);
    let funnel = with_progress(&strategy, &control, count)?;
    output::print(if reading.json { json_line(&funnel)? } else { Text::of(|text| text.funnel(&funnel)) })?;
    say_failures(&funnel.failures, funnel.failed as u64);
    Ok(if funnel.failed > 0 { Exit::FailedRecords } else { Exit::Fine })
}

/// The designer gets records and values as JSON text. Here they are JSON themselves.
fn json_line(view: &impl Serialize) -> Result<String> {
    fn unwrap(value: &mut Value, is_text: bool) {
        match value {
            Value::String(text) if is_text => *value = text.parse().unwrap_or_else(|_| text.as_str().into()),
            Value::Array(items) => items.iter_mut().for_each(|item| unwrap(item, is_text)),
            Value::Object(members) => {
                for (key, member) in members {
                    unwrap(member, matches!(&**key, "record" | "records" | "before" | "after"));
                }
            }
            _ => {}
        }
    }
    let mut value = serde_json::to_value(view)?;
    unwrap(&mut value, false);
    Ok(format!("{value}\n"))
}

#[derive(Default)]
struct Text(String);

fn verb(step: &Step) -> String {
    let by = step.outputs.first().filter(|left| !left.output.is_empty() && step.outcome == Fate::Passed);
    match (step.outcome, by) {
        (_, Some(left)) => format!("left by {}", left.output),
        (Fate::Passed, _) if step.output_count > 1 => format!("became {} records", step.output_count),
        (Fate::Passed, _) => "passed".into(),
        (Fate::Retried, _) => "sent back".into(),
        (Fate::Returned, _) => "returned".into(),
        (Fate::Delivered, _) => "delivered".into(),
        (Fate::Used, _) => "used".into(),
        (Fate::Waiting, _) => "waiting".into(),
        (Fate::Dropped, _) => "dropped".into(),
        (Fate::Failed, _) => "failed".into(),
    }
}

fn place(step: &Step) -> String {
    match step.depth {
        _ if step.shape.is_empty() => step.rule.clone(),
        0 => step.shape.clone(),
        _ => format!("{} › {}", step.rule, step.shape),
    }
}

fn verdict(step: &Step) -> String {
    let reasons = if step.reasons.is_empty() { String::new() } else { format!(": {}", step.reasons.join("; ")) };
    format!("{} at {}{reasons}", verb(step), place(step))
}

impl Text {
    fn of(write: impl FnOnce(&mut Self)) -> String {
        let mut text = Self::default();
        write(&mut text);
        text.0
    }

    fn line(&mut self, indent: usize, line: impl AsRef<str>) {
        let _ = writeln!(self.0, "{}{}", "  ".repeat(indent), printable(line.as_ref()));
    }

    fn story(&mut self, story: &Story) {
        self.line(0, format!("Record {}: {}", story.row + 1, story.record));
        for step in &story.steps {
            let indent = 1 + step.depth;
            if let Some([number, of]) = step.fork {
                self.line(indent, format!("Path {number} of {of}"));
            }
            self.line(indent, format!("{} ({}): {}", place(step), step.kind.replace('_', " "), verb(step)));
            step.reasons.iter().for_each(|reason| self.line(indent + 2, reason));
            self.factors(indent + 2, step);
            match &step.decision {
                Some(decision) => self.decision(indent + 2, decision),
                None => step.outputs.first().into_iter().for_each(|left| self.changes(indent + 2, &left.changes)),
            }
        }
        if story.shortened {
            self.line(1, "It became more records than these, which are not followed.");
        }
        story.ends.iter().for_each(|end| self.line(1, format!("=> {}", verdict(&story.steps[*end]))));
        self.line(0, "");
    }

    fn changes(&mut self, indent: usize, changes: &[Change]) {
        for Change { name, before, after } in changes.iter().take(SHOWN) {
            let before = before.as_ref().map(|before| format!(" (was {before})")).unwrap_or_default();
            self.line(indent, format!("{name} = {}{before}", flowloom_records::json_read::excerpt(after)));
        }
        if changes.len() > SHOWN {
            self.line(indent, format!("and {} more", changes.len() - SHOWN));
        }
    }

    fn factors(&mut self, indent: usize, step: &Step) {
        for factor in step.factors.iter().take(SHOWN) {
            self.line(indent, format!("{:+} {}", (factor.effect * 1000.0).round() / 1000.0, factor.text));
        }
    }

    fn decision(&mut self, indent: usize, decision: &Decision) {
        for Offer { name, group, rank, priority, steps } in &decision.offers {
            let has_namesake = decision.offers.iter().any(|other| other.name == *name && other.group != *group);
            let group = group.as_ref().filter(|_| has_namesake).map(|group| format!("{group} › "));
            let name = group.unwrap_or_default() + name.as_deref().unwrap_or("(no name)");
            let Some(rank) = rank else {
                let stops = steps.iter().filter(|step| matches!(step.outcome, Fate::Dropped | Fate::Failed));
                stops.for_each(|step| self.line(indent, format!("{name}: {}", verdict(step))));
                continue;
            };
            let priority = priority.map(|priority| format!(", priority {priority}")).unwrap_or_default();
            self.line(indent, format!("{name}: rank {rank}{priority}"));
            for step in steps.iter().filter(|step| !step.factors.is_empty()) {
                self.line(indent + 1, place(step));
                self.factors(indent + 2, step);
            }
        }
    }

    fn table(&mut self, rows: Vec<Vec<String>>) {
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        self.line(0, "");
        for row in &rows {
            let numbers = row.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
            self.line(0, format!("{:1$}", row[0], widths[0]) + &numbers.collect::<String>());
        }
    }

    fn funnel(&mut self, funnel: &flowloom_engine::Funnel) {
        let number = |count: usize| HumanCount(count as u64).to_string();
        let share = |count: usize| format!("{:.1}%", 100.0 * count as f64 / funnel.customers.max(1) as f64);
        let (customers, none) = (counted(funnel.customers as u64, "customer"), funnel.without_offer);
        self.line(0, format!("{customers}, of whom {} ({}) get no offer", number(none), share(none)));
        let heading = |names: [&str; 4]| [names.map(String::from).to_vec()].into_iter();
        let shapes = funnel.shapes.iter();
        let shapes = shapes.map(|it| vec![it.shape.clone(), number(it.input), number(it.output), number(it.customers)]);
        self.table(heading(["Shape", "Offers in", "Offers out", "Customers"]).chain(shapes).collect());
        let offers = funnel.offers.iter().map(|offer| {
            let name = [&offer.group, &offer.name].into_iter().flatten().cloned().collect::<Vec<_>>().join(" › ");
            vec![name, number(offer.first), share(offer.first), number(offer.made)]
        });
        self.table(heading(["Offer", "First", "Share", "Made"]).chain(offers).collect());
        if !funnel.left_out.rows.is_empty() {
            self.line(0, "");
            self.line(0, "Without an offer (for the reasons, use explain with --record):");
        }
        for (row, record) in funnel.left_out.rows.iter().zip(&funnel.left_out.records) {
            self.line(1, format!("Record {}: {record}", row + 1));
        }
    }
}
