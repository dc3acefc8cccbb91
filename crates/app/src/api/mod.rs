//! The designer's commands. This one list gives the dispatcher and `ui/src/api/generated.ts`.

#[cfg(test)]
mod reference;
mod types;
#[cfg(test)]
mod typescript;

use std::thread;

use flowloom_engine::Windows;
use flowloom_engine::view::{Analysis, FailureView, Inspection, Palette, Preview, Table};
use flowloom_expr::{Completions, ConditionRows, FunctionHelp};
use flowloom_model::{Diagnostic, Error, JsonObject, Result, bail};
use flowloom_records::host::ParameterTexts;
use serde::Deserialize;
use serde_json::Value;

pub use self::types::*;
use crate::App;
use crate::calls::CallView;
use crate::designer::history::{DeletedRule, FolderState, RevisionView, VersionDiff};
use crate::inbox::Inbox;
use crate::runs::Run;
use crate::targets::{MovedSecret, Promotion, TargetSettings};

/// Each line calls the method of [`App`] with that name. A parameter that is an `Option` may be left out.
macro_rules! commands {
    ($($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty;)*) => {
        fn dispatch(app: &App, command: &str, params: &str) -> Result<String> {
            match command {
                $(stringify!($name) => {
                    #[derive(Deserialize)]
                    #[serde(deny_unknown_fields)]
                    struct Params { $($parameter: $ty),* }
                    let Params { $($parameter),* } = serde_json::from_str(params)
                        .map_err(|error| Error::new(error).within(format!("the parameters of {command} are wrong")))?;
                    let result: $result = app.$name($($parameter),*)?;
                    Ok(serde_json::to_string(&Reply::Ok(result))?)
                })*
                _ => bail!("there is no command called {command}"),
            }
        }

        #[cfg(test)]
        fn declare_commands(module: &mut typescript::Module) {
            $(
                let params = vec![$(module.parameter::<$ty>(stringify!($parameter))),*];
                module.command::<$result>(stringify!($name), params);
            )*
        }
    };
}

commands! {
    startup() -> Startup;
    new_project(path: Option<String>) -> ProjectView;
    open_project(path: String) -> ProjectView;
    open_example(name: String) -> ProjectView;
    get_project() -> ProjectView;
    put_drafts(drafts: Vec<Draft>) -> Vec<MovedSecret>;
    save(ids: Vec<String>) -> Vec<RuleEntry>;
    put_workspace(workspace: Value) -> ();
    import(path: Option<String>, text: Option<String>) -> ProjectView;
    export(id: Option<String>, to: Option<String>, folder: bool, samples: bool) -> Option<String>;

    revisions(id: String) -> Vec<RevisionView>;
    deleted_rules() -> Vec<DeletedRule>;
    diff_versions(id: String, before: Option<crate::history::Version>, after: crate::history::Version) -> VersionDiff;
    restored_rule(id: String, revision: usize) -> JsonObject;
    rebase_draft(old: Option<JsonObject>, draft: JsonObject, new: Option<JsonObject>) -> JsonObject;
    link_folder(path: Option<String>) -> ();
    sync_folder(file: Option<String>, keep: Option<crate::history::compare::Keep>) -> crate::history::folder::SyncReport;
    watch_folder() -> Option<FolderState>;
    folder_git(set_up: bool) -> bool;
    save_picture(to: String, base64: String) -> ();

    palette() -> Palette;
    functions() -> Vec<FunctionHelp>;
    check(id: String) -> Analysis;
    overview() -> Vec<RuleOverview>;
    problems() -> Vec<Diagnostic>;
    resolve(rule_type: String, name: String, class: Option<String>) -> Option<String>;
    inspect(id: String, shape: Option<String>) -> Inspection;
    complete(id: String, shape: Option<String>, field: String, text: String, cursor: usize) -> Completions;
    evaluate(id: String, shape: Option<String>, field: String, text: String, record: String, customer: Option<String>,
        parameters: ParameterTexts) -> Option<String>;
    condition_rows(text: String) -> Option<ConditionRows>;
    condition_text(rows: ConditionRows) -> String;

    find_uses(subject: flowloom_engine::references::Subject) -> flowloom_engine::references::Uses;
    plan_rename(subject: flowloom_engine::references::Subject, to: String, with_matches: bool) -> flowloom_engine::references::Renaming;

    require_permission(path: String) -> ();
    describe_file(path: String, copy_in: bool, settings: Option<JsonObject>) -> Description;
    // The same for a data set whose files are in S3 or HDFS.
    describe_remote_file(id: String, parameters: ParameterTexts, settings: JsonObject) -> Description;
    describe_cells(text: String, name: String) -> Description;
    read_cells(text: String, class: String) -> Vec<Value>;
    place_file(path: String, copy_in: Option<bool>) -> Option<String>;
    test_connection(id: String, field: String, parameters: ParameterTexts) -> crate::connect::ConnectionTest;
    describe_model(id: String) -> ModelFile;

    preview(id: String, shape: Option<String>, offset: usize, limit: usize, parameters: ParameterTexts, ticket: String,
        follow: Option<bool>, subject: Option<String>, live_calls: Option<Vec<String>>) -> Preview;
    model_reports(id: String) -> Vec<flowloom_engine::ContextReport>;
    bench(id: String, request: flowloom_engine::BenchRequest, parameters: ParameterTexts, ticket: String)
        -> flowloom_engine::Bench;
    explain(id: String, question: flowloom_engine::Question, parameters: ParameterTexts, ticket: String) -> flowloom_engine::Explanation;
    funnel(id: String, audience: flowloom_engine::Audience, parameters: ParameterTexts, ticket: String) -> flowloom_engine::Funnel;
    try_text(id: String, text: String, ticket: String) -> flowloom_engine::TextTrial;
    intent_accuracy(id: String, ticket: String) -> flowloom_engine::IntentAccuracy;
    preview_progress(ticket: String) -> Option<PreviewProgress>;
    feeders(id: String, place: Option<String>, compared: bool, ticket: String)
        -> crate::designer::feeding::Feeders;
    choose_feeder(id: String, flow: String) -> ();
    cancel_preview(ticket: String) -> ();
    trust(asks: Vec<String>) -> ();
    start_run(id: String, parameters: ParameterTexts, checkpoint_every: Option<String>, max_failures: Option<u64>,
        windows: Option<Windows>, before: Option<String>, after: Option<String>) -> Run;
    await_start(run: u64) -> bool;
    list_runs(id: Option<String>) -> Vec<Run>;
    get_run(run: u64) -> Run;
    stop_run(run: u64) -> Run;
    continue_run(run: u64) -> Run;
    restart_run(run: u64) -> Run;
    reprocess_run(run: u64) -> Run;
    run_failures(run: u64, offset: usize, limit: usize) -> Vec<FailureView>;
    run_output(run: u64) -> Table;
    migrate(id: String, confirm: bool) -> Migration;

    record_test(id: String, shape: Option<String>, limit: usize, parameters: ParameterTexts, subject: Option<String>,
        live_calls: Vec<String>, ticket: String) -> flowloom_engine::testing::RecordedTest;
    try_test(id: String, ticket: String) -> flowloom_engine::testing::TestReport;
    run_tests(changed: Option<Vec<String>>) -> Vec<flowloom_engine::testing::TestOutcome>;
    compare_records(id: String, before: crate::history::Version, after: crate::history::Version,
        audience: Option<String>, keys: Vec<String>, parameters: ParameterTexts, ticket: String)
        -> flowloom_engine::compare::Comparison;
    profile_records(columns: Vec<(String, String)>, records: Vec<String>, complete: bool)
        -> flowloom_engine::profile::Profile;
    profile_preview(id: String, shape: Option<String>, parameters: ParameterTexts, subject: Option<String>,
        ticket: String) -> flowloom_engine::profile::Profile;

    switch_target(target: String) -> ProjectView;
    target_settings(target: String) -> TargetSettings;
    parameter_values(target: String) -> ParameterTexts;
    set_parameter_value(target: String, name: String, value: Option<String>) -> TargetSettings;
    set_secret(target: String, name: String, value: Option<String>) -> TargetSettings;
    promote(id: String, to: String, confirm: Option<String>) -> Promotion;

    list_cases(id: String, stage: Option<String>, search: String, limit: usize) -> Inbox;
    get_case(id: String, case: String) -> String;
    change_case(id: String, seen: String, changes: JsonObject) -> String;

    serve_status() -> Serving;
    start_serving(port: Option<u16>) -> Serving;
    stop_serving() -> Serving;
    stand_in(on: Option<bool>) -> Option<String>;
    try_call(id: String, body: String) -> CallView;
    recent_calls(id: Option<String>) -> Vec<CallView>;
}

impl App {
    /// Runs a command and blocks until it is done. `params` and the [`Reply`] are JSON text.
    pub fn call(&self, command: &str, params: &str) -> String {
        reply_of(|| dispatch(self, command, params))
    }
}

/// A thread of its own contains a panic, and gives deeply nested rules the stack that a main thread has.
fn reply_of(command: impl FnOnce() -> Result<String> + Send) -> String {
    let joined = thread::scope(|scope| match thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, command) {
        Ok(thread) => thread.join(),
        Err(error) => Ok(Err(error.into())),
    });
    let result = joined.unwrap_or_else(|panic| {
        let reason = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        bail!("Flowloom hit a fault of its own, and your work is kept: {}", reason.unwrap_or("no reason was given"))
    });
    result.unwrap_or_else(|error| Reply::<()>::from(Err(error)).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Shell;

    fn message(reply: &str) -> String {
        serde_json::from_str::<Value>(reply).unwrap()["error"]["message"].as_str().unwrap().into()
    }

    #[test]
    fn a_panic_becomes_an_error_reply() {
        assert!(message(&reply_of(|| panic!("index {} is out of range", 7))).ends_with("index 7 is out of range"));
    }

    #[test]
    fn a_wrong_call_is_named() {
        let app = App::new(Shell::Browser);
        assert!(message(&app.call("chek", "{}")).contains("chek"));
        assert!(message(&app.call("check", "{}")).contains("missing field `id`"));
        assert!(message(&app.call("check", r#"{"id": "a"}"#)).contains("No project is open"));
    }
}
