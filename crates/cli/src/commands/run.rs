//! `run` and `reprocess`.

use std::sync::Arc;

use flowloom_app::Project;
use flowloom_app::project::{rule_named, with_all_used};
use flowloom_app::runs::{Input, Launch, Request, Run, RunStatus, Runs};
use flowloom_app::transfer::write_beside_databases;
use flowloom_engine::{Checker, Control, Windows};
use flowloom_model::{Catalog, Error, Result, Rule, bail};

use super::{Context, Exit, FAILURES_SHOWN, check, say_failures};
use crate::args::{self, RunOptions};
use crate::output::{self, Printer};
use crate::say;
use crate::terminal::{counted, on_interrupt, with_progress};

pub fn run(context: &Context, args: args::Run) -> Result<Exit> {
    let launch = match (args.resume, args.restart) {
        (true, _) => Launch::Resume,
        (_, true) => Launch::Restart,
        _ => Launch::New,
    };
    let windows = args.flush_windows.then_some(Windows::Flush).or(args.discard_windows.then_some(Windows::Discard));
    let names: Vec<&str> = [&args.flow].into_iter().chain(&args.before).chain(&args.after).map(|it| &**it).collect();
    let opened = context.open_with(|project| project.rules_to_run(&names));
    let request = args.options.request(args.input.unwrap_or_default(), context.trust);
    let request = Request {
        around: flowloom_app::runs::Around { before: args.before, after: args.after, of: None },
        until_idle: args.until_idle,
        windows,
        ..request
    };
    reported(opened, &args.options, |project, catalog| execute(project, catalog, &args.flow, launch, request))
}

pub fn reprocess(context: &Context, args: &args::Reprocess) -> Result<Exit> {
    reported(context.open(), &args.options, |project, catalog| {
        let stored_name = flowloom_app::project::stored_flow_name(catalog, &args.flow);
        let latest = project.runs().list(Some(stored_name))?.into_iter().find(|run| run.can_reprocess);
        let Some(run) = args.run.or(latest.map(|run| run.id)) else {
            bail!("no run of {} has failed records to reprocess", args.flow);
        };
        execute(project, catalog, &args.flow, Launch::Reprocess(run), args.options.request(Input::None, context.trust))
    })
}

/// Writes the report whatever happens, so that a script never reads that of an earlier run.
fn reported(
    opened: Result<(Project, Arc<Catalog>)>,
    options: &RunOptions,
    work: impl FnOnce(&Project, &Catalog) -> Result<Run>,
) -> Result<Exit> {
    let (runs, outcome) = match opened {
        Ok((project, catalog)) => (project.runs().clone(), work(&project, &catalog)),
        Err(error) => (Runs::new(".".as_ref())?, Err(error)),
    };
    let report = options.report.as_ref().map(|path| write_beside_databases(path, &runs.report(&outcome)?));
    let exit = outcome.and_then(|run| conclude(&runs, &run));
    match report {
        Some(Err(error)) => {
            say!("error: {error}");
            exit.map(|_| Exit::Failed)
        }
        _ => exit,
    }
}

fn execute(project: &Project, catalog: &Catalog, name: &str, launch: Launch, request: Request) -> Result<Run> {
    let flow = rule_named(catalog, name, &["data_flow", "activity"])?;
    let checker = Checker::new(catalog);
    let rules = with_all_used(&checker, std::slice::from_ref(&flow));
    // A continued run has its own copy of the rules, which may differ from today's.
    if launch != Launch::Resume {
        refuse_errors(project, catalog, &checker, &flow, &rules)?;
    }
    let control = Arc::<Control>::default();
    let interrupted = control.clone();
    on_interrupt(move || interrupted.stop())?;
    // `run FLOW | head` ends early, unless that would leave a file or a table half done.
    let printer = Arc::new(Printer::new((!rules.iter().any(|rule| saves_records(rule))).then(|| control.clone())));
    let run = with_progress(name, &control, || {
        project.runs().run(catalog, &flow, launch, request, printer.clone(), &control)
    });
    printer.finish()?;
    run
}

fn refuse_errors(
    project: &Project,
    catalog: &Catalog,
    checker: &Checker,
    flow: &Rule,
    rules: &[Arc<Rule>],
) -> Result<()> {
    let mut errors = project.problems(checker, rules);
    errors.retain(|problem| problem.is_error());
    if errors.iter().all(|error| error.rule_id != flow.id) {
        return Ok(());
    }
    let listed: Vec<String> = errors.iter().map(|error| check::render(catalog, error)).collect();
    bail!("{} has errors, so it did not start\n\n{}", flow.name(), listed.join("\n").trim_end())
}

fn saves_records(rule: &Rule) -> bool {
    let mut shapes = rule.body.get("shapes").and_then(|shapes| shapes.as_array()).into_iter().flatten();
    shapes.any(|shape| shape["kind"] == "destination" && !shape["data_set"].is_null())
}

fn conclude(runs: &Runs, run: &Run) -> Result<Exit> {
    say_failures(&runs.failures(run.id, 0, FAILURES_SHOWN)?, run.failed);
    let (id, flow) = (run.id, &run.flow);
    let read = format!("{} read in {:.2} s", counted(run.read, "record"), run.seconds);
    let written = if run.written.is_empty() { String::new() } else { format!(" Wrote {}.", run.written.join(", ")) };
    match run.status {
        RunStatus::Completed | RunStatus::Stopped if output::is_closed() => {}
        RunStatus::Completed => say!("Run {id} of {flow} completed: {read}.{written}"),
        RunStatus::Stopped => say!("Run {id} of {flow} stopped: {read}.{written} To continue it, add --resume."),
        RunStatus::CompletedWithFailures => {
            say!("Run {id} of {flow} completed with {}: {read}.{written}", counted(run.failed, "failed record"));
            return Ok(Exit::FailedRecords);
        }
        RunStatus::Failed | RunStatus::Killed | RunStatus::Running => {
            let reason = run.error.as_deref().unwrap_or("its end could not be recorded");
            return Err(Error::new(reason).within(format!("run {id} of {flow} failed")));
        }
    }
    Ok(Exit::Fine)
}
