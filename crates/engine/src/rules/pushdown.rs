//! Tells a report's data set what the report will do with its records, so that a database can send fewer.

use std::sync::Arc;

use flowloom_expr::{database_column, database_tests};
use flowloom_model::Schema;
use flowloom_model::data_set::Storage;
use flowloom_model::fields::SortKey;
use flowloom_model::selection::{Selection, Top};

use crate::plan::Task;
use crate::site::Site;

/// `top` is the sort and the limit, where they apply to the data set's own records. It says whether it has
/// offered the whole filter.
pub fn offer(site: &Site<'_>, source: &mut Task, filter: Option<&str>, top: Option<(&[SortKey], u64)>) -> bool {
    let record = source.output().clone();
    let Some(used) = &mut source.data_set else { return false };
    let declared = site.parameters.schema.fields.iter().zip(&site.parameters.defaults);
    // The data set's own parameter of the same name would give the value.
    let usable = declared.filter(|(field, default)| {
        default.as_ref().is_none_or(|value| value.is_valid(0)) && used.parameters.schema.index_of(&field.name).is_none()
    });
    let parameters = Schema::new(None, usable.map(|(field, _)| field.clone()).collect());
    let (filter, is_whole) = filter.map_or((Vec::new(), true), |filter| database_tests(filter, &record, &parameters));
    let top = top.filter(|_| is_whole).and_then(|(keys, count)| {
        let by = keys.iter().map(|key| Some((database_column(&key.value, &record)?, key.descending)));
        Some(Top { by: by.collect::<Option<_>>()?, count })
    });
    match &mut Arc::make_mut(&mut used.data_set).storage {
        Storage::Table(table) => table.selection = Selection { filter, top, summary: None },
        Storage::Remote(remote) => remote.selection = Selection { filter, top, summary: None },
        _ => {}
    }
    is_whole
}
