//! `test` and `add-test`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use flowloom_app::project::{rule_named, rules_named};
use flowloom_app::runs::Input;
use flowloom_app::testing::{affected_by, all_tests, with_tests};
use flowloom_app::transfer::write_beside_databases;
use flowloom_engine::testing::{RULE_TYPE, SUBJECTS, TestReport, TestStatus};
use flowloom_engine::{Checker, Control};
use flowloom_model::{Catalog, JsonObject, Result, Rule, bail};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Context, Exit};
use crate::args::{self, Evaluation};
use crate::terminal::{counted, printable, with_progress};
use crate::{output, say};

const DIFFERENCES_SHOWN: usize = 20;

#[derive(Args)]
pub struct Test {
    /// A test, or a rule: its own tests, those of all that it uses, and those that use it [default: every test]
    rule: Option<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Make each failing test expect what it gives now
    #[arg(long)]
    accept: bool,
}

#[derive(Args)]
#[command(after_help = "The test holds real records, and is exported and promoted with its rule.")]
pub struct AddTest {
    /// A flow, a strategy, an event strategy or a business rule
    rule: String,
    /// The shape's id [default: the one at which the rule ends]
    shape: Option<String>,
    /// The test's name [default: the rule's, followed by Test]
    #[arg(long)]
    name: Option<String>,
    /// How many records the preview has
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    /// For a strategy: only the customer with this subject id
    #[arg(long, value_name = "ID")]
    subject: Option<String>,
    /// A shape that makes its calls now, so that the test has their replies; may be repeated
    #[arg(long, value_name = "SHAPE")]
    call: Vec<String>,
    /// JSON Lines for an abstract source, or - for standard input [default: the sample records]
    #[arg(long, value_name = "FILE", value_parser = args::input)]
    input: Option<Input>,
    #[command(flatten)]
    evaluation: Evaluation,
}

struct Timed {
    report: TestReport,
    /// The name of the rule that it tests.
    subject: String,
    time: Duration,
}

pub fn test(context: &Context, args: &Test) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let checker = Checker::new(&catalog);
    let (mut results, mut accepted) = (Vec::new(), Vec::new());
    for test in chosen(&checker, &catalog, args.rule.as_deref())? {
        let started = Instant::now();
        let report = checker.run_test(&test, &Control::default());
        print(&report)?;
        for warning in checker.check(&test).diagnostics.iter().filter(|marker| !marker.is_error()) {
            say!("warning: {}", printable(&format!("{}: {}", test.name(), warning.message)));
        }
        if let (true, TestStatus::Failed, Some(settings)) = (args.accept, report.outcome.status, &report.accepted) {
            accepted.push(expecting(&test, settings));
        }
        let subject = report.outcome.subject.as_ref().and_then(|id| catalog.by_id(id)).unwrap_or(&test).name().into();
        results.push(Timed { report, subject, time: started.elapsed() });
    }
    if let Some(path) = &args.junit {
        write_beside_databases(path, junit(&results)?)?;
    }
    let [passed, failed, broken] =
        [TestStatus::Passed, TestStatus::Failed, TestStatus::Broken].map(|it| count(&results, it));
    match results.len() {
        0 => say!("There are no tests. `flowloom add-test` makes one."),
        all => say!("{}: {passed} passed, {failed} failed, {broken} could not run.", counted(all as u64, "test")),
    }
    let left = failed + broken - accepted.len();
    if !accepted.is_empty() {
        let tests = counted(accepted.len() as u64, "test");
        project.import(accepted)?;
        say!("Accepted the new result of {tests}.");
    }
    Ok(if left == 0 { Exit::Fine } else { Exit::Failed })
}

fn chosen(checker: &Checker, catalog: &Catalog, name: Option<&str>) -> Result<Vec<Arc<Rule>>> {
    let mut tests = all_tests(catalog);
    let Some(name) = name else { return Ok(tests) };
    let mut rules = rules_named(catalog, name, &[])?;
    if rules.iter().any(|rule| rule.rule_type() != RULE_TYPE) {
        let ids: Vec<String> = rules.iter().map(|rule| rule.id.clone()).collect();
        rules = [with_tests(checker, catalog, &rules), affected_by(checker, catalog, &ids)].concat();
    }
    tests.retain(|test| rules.iter().any(|rule| rule.id == test.id));
    Ok(tests)
}

fn expecting(test: &Rule, accepted: &JsonObject) -> JsonObject {
    let mut body = test.body.clone();
    body.shift_remove("failures");
    body.extend(accepted.clone());
    body
}

fn count(results: &[Timed], status: TestStatus) -> usize {
    results.iter().filter(|result| result.report.outcome.status == status).count()
}

fn print(TestReport { outcome, differences, .. }: &TestReport) -> Result<()> {
    let word = match outcome.status {
        TestStatus::Passed => "ok    ",
        TestStatus::Failed => "FAILED",
        TestStatus::Broken => "ERROR ",
    };
    let mut summary = outcome.summary.lines();
    let mut lines = vec![format!("{word} {}: {}", outcome.name, summary.next().unwrap_or_default())];
    let shown = differences.iter().take(DIFFERENCES_SHOWN).map(String::as_str);
    lines.extend(summary.map(str::trim_start).chain(shown).map(|line| format!("         {line}")));
    if differences.len() > DIFFERENCES_SHOWN {
        lines.push(format!("         and {} more", differences.len() - DIFFERENCES_SHOWN));
    }
    Ok(output::print(lines.iter().map(|line| printable(line) + "\n").collect::<String>())?)
}

/// XML can't hold control characters or these two, not even escaped.
fn for_xml(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn junit(results: &[Timed]) -> Result<Vec<u8>> {
    let seconds = |time: Duration| format!("{:.3}", time.as_secs_f64());
    let totals = [
        ("name", "flowloom".into()),
        ("tests", results.len().to_string()),
        ("failures", count(results, TestStatus::Failed).to_string()),
        ("errors", count(results, TestStatus::Broken).to_string()),
        ("time", seconds(results.iter().map(|result| result.time).sum())),
    ];
    let totals = || totals.iter().map(|(name, value)| (*name, value.as_str()));
    let write_case = |xml: &mut Writer<Vec<u8>>, Timed { report, subject, time }: &Timed| {
        let (name, subject, time) = (for_xml(&report.outcome.name), for_xml(subject), seconds(*time));
        let case = xml.create_element("testcase").with_attributes([
            ("name", &*name),
            ("classname", &subject),
            ("time", &time),
        ]);
        let summary = for_xml(&report.outcome.summary);
        let (tag, text) = match report.outcome.status {
            TestStatus::Passed => return case.write_empty().map(drop),
            TestStatus::Failed => ("failure", for_xml(&report.differences.join("\n"))),
            TestStatus::Broken => ("error", summary.clone()),
        };
        let reason = |xml: &mut Writer<Vec<u8>>| {
            let message = ("message", summary.lines().next().unwrap_or_default());
            xml.create_element(tag).with_attribute(message).write_text_content(BytesText::new(&text)).map(drop)
        };
        case.write_inner_content(reason).map(drop)
    };
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals()).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals());
        suite.write_inner_content(|xml| results.iter().try_for_each(|result| write_case(xml, result))).map(drop)
    })?;
    Ok([xml.into_inner(), b"\n".into()].concat())
}

pub fn add_test(context: &Context, args: AddTest) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let rule = rule_named(&catalog, &args.rule, &SUBJECTS)?;
    let name = args.name.unwrap_or_else(|| format!("{}Test", rule.name()));
    if name.is_empty() || catalog.namesakes(RULE_TYPE, &name).next().is_some() {
        bail!("there is a test called {name} already; give another --name");
    }
    let mut request = args.evaluation.request(args.input.unwrap_or(Input::Samples), context.trust);
    (request.subject, request.live_calls) = (args.subject, args.call);
    let control = Control::default();
    let record = || project.runs().record_test(&catalog, &rule, args.shape.as_deref(), args.limit, &request, &control);
    let mut recorded = with_progress(&args.rule, &control, record)?;
    recorded.rule["name"] = name.clone().into();
    if let Some(ruleset) = rule.text("ruleset").filter(|ruleset| !catalog.is_locked(ruleset)) {
        recorded.rule.shift_insert(2, "ruleset".into(), ruleset.into());
    }
    let [input, expected] = ["input", "expected"].map(|key| recorded.rule[key].as_array().map_or(0, Vec::len) as u64);
    project.import(vec![recorded.rule])?;
    recorded.notes.iter().for_each(|note| say!("note: {note}"));
    say!("Added the test {name}: {} in, {expected} expected.", counted(input, "record"));
    say!("It holds real records, and is exported and promoted with its rule.");
    Ok(Exit::Fine)
}
