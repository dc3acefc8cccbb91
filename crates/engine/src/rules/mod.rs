//! The types of rules. Each is checked by one function, after the header that all rules share.

pub mod data_flow;
mod pushdown;
mod report;
mod totals;

use std::collections::HashSet;
use std::sync::Arc;

use flowloom_expr::Compiler;
use flowloom_model::rule::{ClassSettings, ProjectSettings, RuleHeader, WhenSettings, parse_ruleset};
use flowloom_model::steps::TransformSettings;
use flowloom_model::{Rule, Schema, pointer, settings};

use crate::business;
use crate::checker::{Checked, Checker, Focus};
use crate::data_sets;
use crate::events;
use crate::kind::{self, Kind};
use crate::site::Site;
use crate::strategies::{self, adaptive, propositions};
use crate::testing;

pub struct RuleType {
    pub kind: Kind,
    check: fn(&mut Site<'_>, Focus<'_>, &mut Checked),
}

impl RuleType {
    const fn business<R: business::BusinessRule>() -> Self {
        Self { kind: Kind::of::<R>(R::TYPE, R::LABEL, R::ICON).starting_as(R::STARTER), check: business::check::<R> }
    }
}

pub static TYPES: &[RuleType] = &[
    RuleType {
        kind: Kind::of::<data_flow::DataFlow>("data_flow", "Data flow", "workflow").starting_as(data_flow::STARTER),
        check: data_flow::check,
    },
    RuleType {
        kind: Kind::of::<data_sets::DataSetHeader>("data_set", "Data set", "database")
            .starting_as(r#"{"kind": "file", "path": ""}"#),
        check: data_sets::check,
    },
    RuleType {
        kind: Kind::of::<ClassSettings>("class", "Class", "box").starting_as(r#"{"properties": {}}"#),
        check: class,
    },
    RuleType {
        kind: Kind::of::<WhenSettings>("when", "When rule", "circle-help").starting_as(r#"{"condition": ""}"#),
        check: expressions,
    },
    RuleType {
        kind: Kind::of::<TransformSettings>("data_transform", "Data transform", "list-tree")
            .starting_as(r#"{"steps": []}"#),
        check: expressions,
    },
    RuleType {
        kind: Kind::of::<events::EventStrategy>(events::RULE_TYPE, "Event strategy", "activity")
            .starting_as(events::STARTER),
        check: events::check,
    },
    RuleType {
        kind: Kind::of::<strategies::Strategy>("strategy", "Strategy", "target").starting_as(strategies::STARTER),
        check: strategies::check,
    },
    RuleType {
        kind: Kind::of::<propositions::Propositions>("propositions", "Propositions", "gift")
            .starting_as(propositions::STARTER),
        check: propositions::check,
    },
    RuleType {
        kind: Kind::of::<adaptive::AdaptiveModel>("adaptive_model", "Adaptive model", "brain")
            .starting_as(adaptive::STARTER),
        check: adaptive::check,
    },
    RuleType { kind: Kind::of::<report::Report>("report", "Report", "sheet"), check: report::check },
    RuleType {
        kind: Kind::of::<crate::activity::Activity>("activity", "Activity", "list-checks")
            .starting_as(r#"{"steps": []}"#),
        check: crate::activity::check,
    },
    RuleType {
        kind: Kind::of::<crate::cases::CaseType>("case_type", "Case type", "inbox").starting_as(crate::cases::STARTER),
        check: crate::cases::check,
    },
    RuleType::business::<business::DecisionTable>(),
    RuleType::business::<business::DecisionTree>(),
    RuleType::business::<business::Scorecard>(),
    RuleType::business::<business::PredictiveModel>(),
    RuleType {
        kind: Kind::of::<crate::text::TextAnalyzer>(crate::text::RULE_TYPE, "Text analyzer", "scan-text"),
        check: crate::text::check,
    },
    RuleType {
        kind: Kind::of::<testing::Test>(testing::RULE_TYPE, "Test", "flask-conical").starting_as(testing::STARTER),
        check: testing::check,
    },
    RuleType { kind: Kind::of::<ProjectSettings>("project", "Project settings", "settings"), check: project },
];

pub fn check(checker: &Checker<'_>, rule: &Arc<Rule>, focus: Focus<'_>) -> Checked {
    let _visit = flowloom_model::notes::visit(rule, None);
    let mut header = Compiler::new(checker.catalog, "");
    let _: Option<RuleHeader> = settings::read_part(&rule.body, &mut header.faults);
    let parameters = Arc::new(header.parameters(rule));
    let mut site = Site::new(checker, rule, &parameters, "", focus == Focus::Rule);
    site.compiler.faults = header.faults;
    site.compiler.uses = header.uses;
    site.compiler.uses.extend(
        classes_in(&parameters.schema).filter_map(|name| checker.catalog.resolve("class", name, None)).cloned(),
    );
    if rule.name().is_empty() {
        site.error("no_name", "name", "A rule needs a name.");
    }
    check_ruleset(&mut site, "ruleset", rule.ruleset());
    crate::references::check_header(&mut site);
    if let Some(class) = rule.class() {
        site.require("class", class, "class");
    }
    let mut checked = Checked::default();
    let rule_type = kind::find(TYPES, |entry| &entry.kind, rule.rule_type(), "type of rule", "type");
    if let Some(rule_type) = site.or_report(rule_type) {
        (rule_type.check)(&mut site, focus, &mut checked);
    }
    let of_shapes = std::mem::take(&mut checked.analysis.diagnostics);
    site.close(None, &mut checked);
    checked.analysis.diagnostics.extend(of_shapes);
    let mut seen = HashSet::new();
    checked
        .analysis
        .diagnostics
        .retain(|found| seen.insert((found.shape.clone(), found.field.clone(), found.span, found.message.clone())));
    checked
}

/// The classes of the pages and lists in a schema.
pub fn classes_in(schema: &Schema) -> impl Iterator<Item = &str> {
    schema.fields.iter().filter_map(|field| {
        let mut ty = &field.ty;
        while let flowloom_model::Type::List(item) = ty {
            ty = item;
        }
        if let flowloom_model::Type::Page(page) = ty { page.class.as_deref() } else { None }
    })
}

fn check_ruleset(site: &mut Site<'_>, field: &str, ruleset: &str) {
    if parse_ruleset(ruleset).is_none() {
        site.error(
            "invalid_setting",
            field,
            format!("{ruleset} is not a ruleset with a version, such as Main:01-01-01."),
        );
    }
}

fn class(site: &mut Site<'_>, _: Focus<'_>, _: &mut Checked) {
    let catalog = site.catalog();
    let class = catalog.class_of(site.rule);
    crate::references::note_class(site, &class.schema);
    site.compiler.faults.extend(class.faults.iter().cloned());
    site.compiler.uses.extend(class.uses.iter().filter_map(|id| catalog.by_id(id)).cloned());
}

/// A when rule or a data transform. Without a class, its properties can only be checked where it is used.
fn expressions(site: &mut Site<'_>, _: Focus<'_>, _: &mut Checked) {
    let record = site.own_class().unwrap_or_else(Schema::unknown);
    site.offer("", &site.scope(&record));
    site.compiler.rule(site.rule);
}

fn project(site: &mut Site<'_>, _: Focus<'_>, _: &mut Checked) {
    let settings: Option<ProjectSettings> = site.read(&site.rule.body, RuleHeader::KEYS);
    if let Some(connection) = settings.as_ref().and_then(|settings| settings.decision_connection.as_deref()) {
        site.template("decision_connection", connection);
    }
    for (index, locked) in settings.iter().flat_map(|settings| &settings.locked).enumerate() {
        check_ruleset(site, &pointer("locked", index), locked);
    }
}
