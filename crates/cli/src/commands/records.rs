//! `preview`, `browse` and `migrate`.

use std::sync::Arc;

use flowloom_app::project::rule_named;
use flowloom_app::runs::Input;
use flowloom_engine::view::{FailureView, Preview};
use flowloom_engine::{Checker, Control};
use flowloom_model::{Result, bail};

use super::{Context, Exit, say_failures};
use crate::output::{self, Printer};
use crate::terminal::{self, with_progress};
use crate::{args, say};

pub fn preview(context: &Context, args: args::Preview) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let flow = rule_named(&catalog, &args.flow, &["data_flow", "strategy", "event_strategy"])?;
    let mut request = args.evaluation.request(args.input.unwrap_or(Input::Samples), context.trust);
    request.subject = args.subject;
    let control = Control::default();
    let read = || project.runs().preview(&catalog, &flow, Some(&args.shape), request, &control, 0, args.limit);
    let failed = print(with_progress(&args.flow, &control, read)?)?;
    say_failures(&failed, failed.len() as u64);
    Ok(Exit::Fine)
}

pub fn browse(context: &Context, args: &args::Browse) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let rule = rule_named(&catalog, &args.data_set, &["data_set", "report", "case_type"])?;
    let request = args.evaluation.request(Input::None, context.trust);
    let control = Arc::<Control>::default();
    let failed = with_progress(&args.data_set, &control, || match args.limit {
        Some(limit) => print(project.runs().preview(&catalog, &rule, None, request, &control, 0, limit)?),
        None => {
            let printer = Arc::new(Printer::new(Some(control.clone())));
            let failed = project.runs().browse(&catalog, &rule, request, printer.clone(), &control);
            printer.finish()?;
            failed
        }
    })?;
    say_failures(&failed, failed.len() as u64);
    Ok(if failed.is_empty() { Exit::Fine } else { Exit::FailedRecords })
}

fn print(preview: Preview) -> Result<Vec<FailureView>> {
    output::print_records(preview.output.records)?;
    Ok(preview.failed)
}

pub fn migrate(context: &Context, data_set: &str, yes: bool) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let (checker, rule) = (Checker::new(&catalog), rule_named(&catalog, data_set, &["data_set", "case_type"])?);
    let changes = project.runs().migrate(&checker, &rule, false)?;
    if changes.is_empty() {
        say!("The stored data of {data_set} fits its class already.");
        return Ok(Exit::Fine);
    }
    changes.iter().for_each(|change| say!("- {change}"));
    if !(yes || terminal::can_ask() && terminal::choose("Make these changes?", ["Yes", "No"])? == 0) {
        bail!("nothing has changed; to make these changes, add --yes");
    }
    project.runs().migrate(&checker, &rule, true)?;
    say!("Migrated {data_set}.");
    Ok(Exit::Fine)
}
