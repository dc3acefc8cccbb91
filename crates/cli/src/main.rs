//! The `flowloom` command.

mod args;
mod commands;
mod output;
mod server;
mod terminal;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use flowloom_model::{Error, Result};

use crate::args::{Cli, Command};
use crate::commands::{Context, Exit, add, check, definitions, history, records, run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    flowloom_app::history::folder::offer_to_git();
    let exit = execute(Cli::parse()).unwrap_or_else(|error| {
        match error {
            Error::Untrusted(_) => say!("error: {error}\nIf you trust these rules, add --trust."),
            Error::Message(_) => say!("error: {error}"),
        }
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

fn execute(Cli { project, target, trust, command }: Cli) -> Result<Exit> {
    let context = &Context { folder: project.as_deref().unwrap_or(Path::new(".")), target: &target, trust };
    match command {
        Command::Import { path } => definitions::import(context, &path),
        Command::Export(args) => definitions::export(context, &args),
        Command::Add(args) => add::add(context, &args),
        Command::Connect(args) => commands::connect::connect(context, &args),
        Command::Check { rule, json } => check::check(context, rule.as_deref(), json),
        Command::Uses(named) => commands::rename::uses(context, &named),
        Command::Rename(args) => commands::rename::rename(context, &args),
        Command::Preview(args) => records::preview(context, args),
        Command::Explain(args) => commands::explain::explain(context, args),
        Command::Funnel(args) => commands::explain::funnel(context, args),
        Command::Browse(args) => records::browse(context, &args),
        Command::Test(args) => commands::testing::test(context, &args),
        Command::AddTest(args) => commands::testing::add_test(context, args),
        Command::Compare(args) => commands::what_if::compare(context, args),
        Command::Run(args) => run::run(context, args),
        Command::Reprocess(args) => run::reprocess(context, &args),
        Command::Runs { failures: Some(run), .. } => history::failures(context, run),
        Command::Runs { flow, .. } => history::runs(context, flow.as_deref()),
        Command::Migrate { data_set, yes } => records::migrate(context, &data_set, yes),
        Command::Promote { rule, to, dry_run } => commands::targets::promote(context, &rule, &to, dry_run),
        Command::Targets { set, unset } => commands::targets::targets(context, &set, &unset),
        Command::Versions(command) => commands::versions::execute(context, command),
        Command::DemoServer { port } => server::stand_in(port),
        Command::Serve(args) => server::serve(project.as_deref(), &target, trust, args),
    }
}
