//! Files, tables and stores: their settings are checked here, and the host reads and writes them.

use std::sync::Arc;

use chrono::format::{Item, StrftimeItems};
use flowloom_model::data_set::{DataSet, FileSettings, Storage, StoreSettings, StreamSettings, TableSettings};
use flowloom_model::fields::Template;
use flowloom_model::notes::Tie;
use flowloom_model::{Fault, Schema, did_you_mean, pointer};
use indexmap::IndexMap;

use super::{Declared, Made, property_type, shared_keys};
use crate::plan::{DataSetUse, Task, Work};
use crate::site::Site;

pub fn file(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let file: FileSettings = site.read(&site.rule.body, &shared_keys())?;
    if file.path.trim().is_empty() {
        site.error("missing_setting", "path", "Choose a file.");
    }
    match file.others_by_name {
        Some(true) => check_columns(site, &declared, file.columns.as_ref()),
        _ => {
            declared.schema.iter().zip(&file.columns).for_each(|(schema, columns)| check_listed(site, schema, columns))
        }
    }
    check_reading(site, &file);
    let texts = [
        ("path", Some(&*file.path)),
        ("connection", file.connection.as_deref()),
        ("delimiter", file.delimiter.as_deref()),
        ("sheet", file.sheet.as_deref()),
        ("date_format", file.date_format.as_deref()),
        ("encoding", file.encoding.as_deref()),
        ("time_zone", file.time_zone.as_deref()),
        ("header_row", file.header_row.as_ref().map(|row| row.0.as_str())),
    ];
    let placeholders = placeholders(site, texts);
    Some(made(site, declared, Storage::File(file), placeholders))
}

fn check_reading(site: &mut Site<'_>, file: &FileSettings) {
    fn literal(setting: &Option<String>) -> Option<&str> {
        setting.as_deref().filter(|text| !text.contains("${"))
    }
    if let Some(zone) = literal(&file.time_zone).filter(|zone| zone.parse::<chrono_tz::Tz>().is_err()) {
        let fault = Fault::error("invalid_setting", format!("{zone} is not a time zone, such as Europe/Berlin."));
        let meant = did_you_mean(zone, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
        site.report(fault.at("time_zone").suggesting_value(meant));
    }
    if let Some(label) =
        literal(&file.encoding).filter(|label| encoding_rs::Encoding::for_label(label.as_bytes()).is_none())
    {
        site.error(
            "invalid_setting",
            "encoding",
            format!("{label} is not an encoding, such as utf-8 or windows-1252."),
        );
    }
    if let Some(format) = literal(&file.date_format)
        && (!format.contains('%') || StrftimeItems::new(format).any(|item| item == Item::Error))
    {
        site.error("invalid_setting", "date_format", format!("{format} is not a strftime pattern, such as %d.%m.%Y."));
    }
}

pub fn table(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let table: TableSettings = site.read(&site.rule.body, &shared_keys())?;
    declared.require_class(site)?;
    check_columns(site, &declared, table.columns.as_ref());
    let text = |template: &'_ Option<Template>| template.as_ref().map(|template| template.0.clone());
    let (connection, name) = (text(&table.connection), text(&table.table));
    let placeholders = placeholders(site, [("connection", connection.as_deref()), ("table", name.as_deref())]);
    Some(made(site, declared, Storage::Table(table), placeholders))
}

pub fn store(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let store: StoreSettings = site.read(&site.rule.body, &shared_keys())?;
    declared.require_class(site)?;
    check_columns(site, &declared, store.columns.as_ref());
    if declared.keys.is_empty() {
        site.error("missing_setting", "keys", "A store needs at least one key.");
    }
    let placeholders = placeholders(site, [("connection", store.connection.as_deref())]);
    Some(made(site, declared, Storage::Store(store), placeholders))
}

pub fn stream(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let stream: StreamSettings = site.read(&site.rule.body, &shared_keys())?;
    let schema = declared.require_class(site)?;
    check_columns(site, &declared, stream.columns.as_ref());
    site.tie(&schema, Tie::Loose("Whoever appends to this stream over HTTP has to send NEW in place of OLD."));
    Some(made(site, declared, Storage::Stream(stream), Vec::new()))
}

pub(super) fn check_columns(site: &mut Site<'_>, declared: &Declared, columns: Option<&IndexMap<String, String>>) {
    declared.schema.iter().zip(columns).for_each(|(schema, columns)| check_column_names(site, schema, columns));
}

/// For `columns` that leave the other properties their own names.
pub fn check_column_names(site: &mut Site<'_>, schema: &Schema, columns: &IndexMap<String, String>) {
    check_listed(site, schema, columns);
    super::stored_names::check_apart(site, "columns", columns, schema, str::to_owned);
}

fn check_listed(site: &mut Site<'_>, schema: &Schema, columns: &IndexMap<String, String>) {
    for name in columns.keys() {
        property_type(site, schema, name, &pointer("columns", name), true);
    }
}

pub(super) fn placeholders<'t>(
    site: &mut Site<'_>,
    texts: impl IntoIterator<Item = (&'t str, Option<&'t str>)>,
) -> Vec<String> {
    texts.into_iter().flat_map(|(field, text)| site.placeholders(field, text.unwrap_or_default())).collect()
}

pub(super) fn made(
    site: &Site<'_>,
    Declared { schema, keys }: Declared,
    storage: Storage,
    placeholders: Vec<String>,
) -> Made {
    let (rule_id, name) = (site.rule.id.clone(), site.rule.stored_name().into());
    Made::Stored(used(site, DataSet { rule_id, name, schema, keys, storage }, placeholders))
}

pub fn used(site: &Site<'_>, data_set: DataSet, placeholders: Vec<String>) -> DataSetUse {
    let as_stored = super::inner_names::as_stored(site, &data_set);
    DataSetUse {
        as_stored,
        data_set: Arc::new(data_set),
        parameters: site.parameters.clone(),
        placeholders,
        write: None,
    }
}

/// There is none without a class.
pub fn reading(used: &DataSetUse) -> Option<Task> {
    let task = Task::new(Work::Read(Arc::new(|setup| setup.open_source())), used.data_set.schema.clone()?);
    let endless = used.data_set.storage.is_stream();
    Some(Task { data_set: Some(used.clone()), endless, ..task }.taking(&used.parameters, &used.placeholders))
}
