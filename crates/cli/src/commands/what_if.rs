//! `compare`.

use clap::Args;
use flowloom_app::history::Version;
use flowloom_app::project::rules_named;
use flowloom_app::runs::Input;
use flowloom_app::testing::Question;
use flowloom_engine::Control;
use flowloom_engine::compare::{Comparison, OutletComparison, RecordPair};
use flowloom_model::Result;
use indicatif::HumanCount;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Context, Exit};
use crate::args::{self, Evaluation};
use crate::terminal::{counted, printable, with_progress};
use crate::{output, say};

#[derive(Args)]
pub struct Compare {
    /// A flow or a strategy. Any other rule is compared through the first flow that uses it
    rule: String,
    /// A revision's number, saved or draft
    #[arg(default_value = "saved")]
    before: Version,
    /// The draft is what the designer has, with its unsaved edits
    #[arg(default_value = "draft")]
    after: Version,
    /// A property that identifies a record; may be repeated [default: a table's keys, a summary's groups, or the row in the source]
    #[arg(long, value_name = "PROPERTY")]
    key: Vec<String>,
    /// For a strategy: the data set or report of its customers [default: its samples, or what its first flow feeds it]
    #[arg(long, value_name = "DATA_SET", conflicts_with = "input")]
    audience: Option<String>,
    /// How many changed, added and removed records to print for a destination, of each
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// JSON Lines for an abstract source, or - for standard input [default: the sample records]
    #[arg(long, value_name = "FILE", value_parser = args::input)]
    input: Option<Input>,
    #[command(flatten)]
    evaluation: Evaluation,
}

pub fn compare(context: &Context, args: Compare) -> Result<Exit> {
    let project = context.project()?;
    let mut named = rules_named(&project.snapshot()?.working, &args.rule, &[])?;
    named.sort_by_key(|rule| (rule.rule_type() != "data_flow", rule.rule_type() != "strategy"));
    let keys: Vec<String> = args.key.iter().map(|key| key.strip_prefix('.').unwrap_or(key).into()).collect();
    let asked = Question {
        flow: None,
        versions: [args.before, args.after],
        audience: args.audience.as_deref(),
        keys: &keys,
        kept: args.limit,
    };
    let (request, control) =
        (args.evaluation.request(args.input.unwrap_or(Input::Samples), context.trust), Control::default());
    let found = with_progress(&args.rule, &control, || project.compare(&named[0].id, &asked, &request, &control))?;
    match args.json {
        true => output::print(format!("{}\n", as_json(&found)))?,
        false => output::print(as_lines(&found).iter().map(|line| printable(line) + "\n").collect::<String>())?,
    }
    if !found.not_called.is_empty() {
        say!("note: no call was made at {}", found.not_called.join(", "));
    }
    say!("Compared {} over {}.", found.rule, counted(found.read, "record"));
    Ok(Exit::Fine)
}

fn as_lines(found: &Comparison) -> Vec<String> {
    let failed = Some(&found.failed).filter(|failed| failed.same + failed.differences() > 0);
    let mut lines = Vec::new();
    for (name, outlet) in found.outlets.iter().map(|it| (&*it.shape, it)).chain(failed.map(|it| ("failed records", it)))
    {
        let [same, changed, added, removed] =
            [outlet.same, outlet.changed, outlet.added, outlet.removed].map(HumanCount);
        lines.push(format!("{name}: {same} same, {changed} changed, {added} added, {removed} removed"));
        lines.extend(
            outlet.properties.iter().map(|(name, count)| format!("  {name} changes in {}", counted(*count, "record"))),
        );
        lines.extend(outlet.records.iter().map(|pair| format!("  {}", pair.describe("removed", "added"))));
    }
    let name = |offer: &Option<String>| offer.clone().unwrap_or_else(|| "no offer".into());
    if let Some(winners) = &found.winners {
        lines.push("winning offers:".into());
        lines.extend(
            winners
                .offers
                .iter()
                .map(|it| format!("  {}: {} → {}", name(&it.offer), HumanCount(it.before), HumanCount(it.after))),
        );
        lines.extend(
            winners.moves.iter().map(|it| {
                format!("  from {} to {}: {}", name(&it.from), name(&it.to), counted(it.customers, "customer"))
            }),
        );
    }
    lines
}

/// With the records as objects, and without the schemas that a grid needs.
fn as_json(found: &Comparison) -> Value {
    let record = |text: &Option<String>| RawValue::from_string(text.clone()?).ok();
    let pair = |it: &RecordPair| json!({"shift": it.shift, "changed": it.changed, "before": record(&it.before), "after": record(&it.after)});
    let outlet = |it: &OutletComparison| {
        json!({
            "shape": it.shape, "keys": it.keys, "same": it.same, "changed": it.changed, "added": it.added, "removed": it.removed,
            "properties": Value::from_iter(it.properties.clone()), "records": Value::from_iter(it.records.iter().map(pair)),
        })
    };
    json!({
        "rule": found.rule, "read": found.read, "destinations": Value::from_iter(found.outlets.iter().map(outlet)),
        "failed": outlet(&found.failed), "winners": found.winners, "not_called": found.not_called,
    })
}
