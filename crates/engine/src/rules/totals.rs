//! Lets a database work out a report's totals. The report's steps then take two kinds of record: the table's own, and
//! one for each group that brings its totals. So the database decides, and either way the result is the same.

use std::sync::Arc;

use flowloom_expr::{database_column, database_total};
use flowloom_model::data_set::Storage;
use flowloom_model::fields::{Assignments, Condition, Expression};
use flowloom_model::selection::{Summary, TOTAL_PREFIX, Total};
use flowloom_model::types::property_reference;
use flowloom_model::{Fault, Field, Schema, Type};

use crate::plan::Task;
use crate::shapes::{filter, summarize::Summarize};
use crate::site::Site;

/// The source, the filter and the summary anew, where each total is one that a database gives exactly. The source's
/// selection must hold all of the filter.
pub fn offer(
    site: &Site<'_>,
    source: &Task,
    condition: Option<&Condition>,
    summarize: &Summarize,
) -> Option<Vec<Task>> {
    let (record, mut source) = (source.output().clone(), source.clone());
    let used = source.data_set.as_mut().filter(|used| used.as_stored.is_none())?;
    let data_set = Arc::make_mut(&mut used.data_set);
    let Storage::Table(table) = &mut data_set.storage else { return None };
    table.connection.as_ref().filter(|connection| !connection.starts_with("sqlite:"))?;
    // The two zeros of a double might be told apart.
    let group = |path: &str| database_column(path, &record).filter(|index| record.fields[*index].ty != Type::Double);
    let group_by = summarize.group_by.iter().map(|path| group(path)).collect::<Option<_>>()?;
    let totals = summarize.columns.0.values().map(|total| database_total(total, &record));
    // The last is never null in a group's record, and always in any other.
    let totals: Vec<Total> = totals.chain([Some(Total::Records)]).collect::<Option<_>>()?;

    let (mut fields, mut columns, mut brought) = (record.fields.to_vec(), Vec::new(), String::new());
    for (number, total) in totals.iter().enumerate() {
        let own = |index: usize| (property_reference(&record.fields[index].name), record.fields[index].ty.clone());
        let (function, (single, ty)) = match *total {
            Total::Records => ("sum", ("1".into(), Type::Integer)),
            Total::Count(index) => ("sum", (format!("if({} == null, 0, 1)", own(index).0), Type::Integer)),
            Total::Sum(index) => ("sum", own(index)),
            Total::Min(index) => ("min", own(index)),
            Total::Max(index) => ("max", own(index)),
        };
        let name = format!("{TOTAL_PREFIX}{number}");
        brought = property_reference(&name);
        fields.push(Field::new(name, ty));
        columns.push(Expression(format!("{function}(coalesce({brought}, {single}))")));
    }
    table.selection.summary = Some(Summary { group_by, totals });
    let wide = Schema::new(record.class.clone(), fields);
    (data_set.schema, source.outputs[0].1) = (Some(wide.clone()), wide.clone());

    let mut site = Site::new(site.checker, site.rule, &site.parameters, "", false);
    // The report's own steps have noted what it refers to.
    site.compiler.home = None;
    let mut tasks = vec![source];
    if let Some(condition) = condition {
        let condition = Condition(format!("{brought} != null || ({})", &**condition));
        tasks.push(filter::plan(&mut site, "filter", &condition, &wide));
    }
    let columns = Assignments(summarize.columns.0.keys().cloned().zip(columns).collect());
    tasks.push(Summarize { group_by: summarize.group_by.clone(), columns }.task(&mut site, &wide));
    (!site.compiler.faults.iter().any(Fault::is_error)).then_some(tasks)
}
