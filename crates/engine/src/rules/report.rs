//! A report is a saved filter, summary and sort over a data set.

use std::sync::Arc;

use flowloom_model::data_set::{DataSet, Storage};
use flowloom_model::fields::{Assignments, Condition, Count, PropertyPath, RuleRef, SortKey, Template};
use flowloom_model::rule::RuleHeader;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checker::{Checked, Focus};
use crate::data_sets::stored;
use crate::plan::{Plan, Task};
use crate::shapes::{filter, sort::Sort, summarize::Summarize};
use crate::site::Site;

/// A saved filter, summary and sort over a data set.
#[derive(Deserialize, JsonSchema)]
pub struct Report {
    #[schemars(extend("x-rule" = "data_set"))]
    data_set: Option<RuleRef>,
    /// Only records that match are counted.
    filter: Option<Condition>,
    /// Records with the same values here form a group, and each group gives one record.
    #[serde(default)]
    group_by: Vec<PropertyPath>,
    /// Totals of each group, such as count() or sum(.Amount).
    #[serde(default)]
    columns: Assignments,
    /// The order of the result.
    #[serde(default)]
    sort: Vec<SortKey>,
    /// The most records to give.
    limit: Option<Count>,
    /// A query to read in place of the table. It can't change anything, and its columns must fit the report's class.
    #[schemars(title = "SQL", extend("x-widget" = "long_text", "x-advanced" = true))]
    sql: Option<String>,
    /// The database for the SQL, as postgres://host/database or sqlite:PATH. Without it, the data set's is used.
    #[schemars(extend("x-widget" = "connection", "x-system" = "postgres", "x-advanced" = true, "x-when" = {"sql": [true]}))]
    connection: Option<Template>,
}

pub fn check(site: &mut Site<'_>, _: Focus<'_>, checked: &mut Checked) {
    let Some(report) = site.read::<Report>(&site.rule.body, RuleHeader::KEYS) else { return };
    let mut tasks = vec![report.source(site).unwrap_or_else(Task::broken)];
    let is_summary = !report.group_by.is_empty() || !report.columns.0.is_empty();
    let count = report.limit.as_ref().and_then(|limit| limit.0.parse().ok()).filter(|_| !is_summary);
    let is_whole = super::pushdown::offer(
        site,
        &mut tasks[0],
        report.filter.as_deref(),
        count.map(|count| (&*report.sort, count)),
    );
    let latest = |tasks: &[Task]| tasks[tasks.len() - 1].output().clone();
    site.offer("", &site.scope(&latest(&tasks)));
    if let Some(condition) = &report.filter {
        tasks.push(filter::plan(site, "filter", condition, &latest(&tasks)));
    }
    if is_summary {
        let summarize = Summarize { group_by: report.group_by, columns: report.columns };
        let shared =
            is_whole.then(|| super::totals::offer(site, &tasks[0], report.filter.as_ref(), &summarize)).flatten();
        tasks.push(summarize.task(site, &latest(&tasks)));
        tasks = shared.filter(|shared| latest(shared).fields == latest(&tasks).fields).unwrap_or(tasks);
    }
    site.offer("sort", &site.scope(&latest(&tasks)));
    if !report.sort.is_empty() || report.limit.is_some() {
        let sort = Sort { by: report.sort, top: report.limit, ..Sort::default() };
        tasks.push(sort.task(site, ["sort", "limit"], &latest(&tasks)));
    }
    checked.plan = Some(Arc::new(Plan::chain(tasks, &site.parameters)));
}

impl Report {
    fn source(&self, site: &mut Site<'_>) -> Option<Task> {
        let Some(sql) = &self.sql else {
            if self.connection.is_some() {
                site.error("invalid_setting", "connection", "A connection is only for a report with its own SQL.");
            }
            return crate::data_sets::read(site, self.data_set.as_deref().unwrap_or_default());
        };
        let of_data_set = self.data_set.as_ref().map(|name| site.callee("data_set", name, "data_set"));
        let connection = match (&self.connection, of_data_set) {
            (_, Some(None)) => return None,
            (None, Some(Some(data_set))) => match data_set.stored.as_ref().map(|used| &used.data_set.storage) {
                Some(Storage::Table(table)) => table.connection.clone(),
                _ => None,
            },
            (own, _) => own.clone(),
        };
        let schema = site.own_class();
        if schema.is_none() {
            site.error("missing_setting", "class", "A report with its own SQL needs a class, which types its columns.");
        }
        let tie = flowloom_model::notes::Tie::Loose("Its SQL gives a column OLD, and has to call it NEW.");
        schema.iter().for_each(|schema| site.tie(schema, tie));
        let Some(connection) = connection else {
            site.error("missing_setting", "connection", "SQL needs a connection, or a table data set that has one.");
            return None;
        };
        let placeholders = site.placeholders("connection", &connection);
        let (rule_id, name) = (site.rule.id.clone(), site.rule.name().into());
        let storage = Storage::Query { connection, sql: sql.clone() };
        let used = stored::used(site, DataSet { rule_id, name, schema, keys: Vec::new(), storage }, placeholders);
        stored::reading(&used).map(|task| task.reading(site.rule))
    }
}
