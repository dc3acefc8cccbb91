//! The inbox, in which people work on cases while flows go on opening them.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use flowloom_engine::view::RecordView;
use flowloom_engine::{Checker, Relabelling};
use flowloom_model::data_set::{CASE_PROPERTIES, Storage};
use flowloom_model::{Error, JsonObject, Result, SchemaRef, bail};
use flowloom_records::Batch;
use flowloom_records::json_read::RecordReader;
use flowloom_records::json_write::record_texts;
use flowloom_records::scalar_write::text_of;
use flowloom_store::target::{Reader, Table, Target};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use crate::App;

const STAGE: usize = 1;
const MAX_SHOWN: usize = 10_000;

#[derive(Serialize, TS)]
pub struct Inbox {
    pub schema: RecordView,
    /// The case type's stages, and after them any that only older cases are in.
    pub stages: Vec<StageCount>,
    /// The name of the stage in which a case is resolved.
    pub resolved: String,
    /// How many cases pass the filter.
    pub matching: usize,
    /// The newest of them first, each as the text of a JSON object.
    pub cases: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct StageCount {
    pub name: String,
    /// Of the cases that have the words.
    pub count: usize,
}

impl App {
    /// The table of a saved case type, what its cases have, and its stages. The table may have other names in pages.
    fn case_table(&self, id: &str) -> Result<(Arc<Table>, SchemaRef, Vec<String>)> {
        let snapshot = self.project()?.snapshot()?;
        let rule =
            snapshot.saved_rule(id).ok_or_else(|| Error::new("a case type must be saved before it has cases"))?;
        let checker = Checker::new(&snapshot.saved);
        let data_set = checker.data_set(rule);
        let Some((data_set, Storage::Cases { prefix, stages, .. })) = data_set.as_ref().map(|it| (it, &it.storage))
        else {
            bail!("{} is not a case type without errors", rule.name())
        };
        let table = Arc::new(Table::of_cases(data_set, prefix)?);
        let schema = checker.record_schema(rule).unwrap_or_else(|| table.layout.schema.clone());
        Ok((table, schema, stages.clone()))
    }

    /// Without a stage it lists the cases that are not resolved. A case must have each word of `search` in a value.
    pub(crate) fn list_cases(&self, id: String, stage: Option<String>, search: String, limit: usize) -> Result<Inbox> {
        let (table, schema, stages) = self.case_table(&id)?;
        let (schema, resolved) = (&schema, stages.last().cloned().unwrap_or_default());
        let has_one_stage = stages.len() == 1;
        let mut stages: Vec<StageCount> = stages.into_iter().map(|name| StageCount { name, count: 0 }).collect();
        let words: Vec<String> = search.split_whitespace().map(str::to_lowercase).collect();
        let (mut matching, mut newest) = (0, VecDeque::new());
        Reader::open(self.project()?.runs().paths(), table.clone(), false)?.scan(0, |rows| {
            let batch = labelled(schema, &table.decode_all(&rows)?);
            let texts = if words.is_empty() { Vec::new() } else { record_texts(schema, &batch) };
            let mut wanted = Vec::new();
            for row in (0..batch.len()).filter(|row| texts.get(*row).is_none_or(|text| has_words(text, &words))) {
                let name = text_of(batch.array(STAGE), row).unwrap_or_default();
                if stage.as_ref().map_or(has_one_stage || name != resolved, |stage| *stage == name) {
                    wanted.push(row as u32);
                }
                match stages.iter_mut().find(|known| known.name == name) {
                    Some(known) => known.count += 1,
                    None => stages.push(StageCount { name, count: 1 }),
                }
            }
            matching += wanted.len();
            let shown = wanted.split_off(wanted.len().saturating_sub(limit));
            record_texts(schema, &batch.select(shown.into())).into_iter().for_each(|text| newest.push_front(text));
            newest.truncate(limit.min(MAX_SHOWN));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Inbox { schema: RecordView::of(schema), stages, resolved, matching, cases: newest.into() })
    }

    pub(crate) fn get_case(&self, id: String, case: String) -> Result<String> {
        let (table, schema, _) = self.case_table(&id)?;
        let found = Target::open(self.project()?.runs().paths())?.change_case(&table, &case, Ok)?;
        Ok(text_of_case(&schema, &found))
    }

    /// `seen` is the case as the user had it. What somebody else has changed since is kept, and a clash is refused.
    pub(crate) fn change_case(&self, id: String, seen: String, changes: JsonObject) -> Result<String> {
        let (table, schema, stages) = self.case_table(&id)?;
        let (schema, seen): (_, JsonObject) = (&schema, serde_json::from_str(&seen)?);
        let [id_name, stage_name, created_name] = CASE_PROPERTIES;
        let case = seen.get(id_name).and_then(Value::as_str).unwrap_or_default();
        let is_fixed =
            |name: &&String| [id_name, created_name].contains(&name.as_str()) || schema.index_of(name).is_none();
        if let Some(name) = changes.keys().find(is_fixed) {
            bail!("{name} of a case can't be changed");
        }
        if let Some(stage) = changes.get(stage_name).filter(|stage| stages.iter().all(|known| *stage != known)) {
            bail!("{stage} is not a stage of {}", table.name);
        }
        let change = |stored: Batch| {
            let mut record: JsonObject = serde_json::from_str(&text_of_case(schema, &stored))?;
            let mut watched = changes.keys().map(String::as_str).chain([stage_name]);
            if let Some(name) = watched.find(|name| record.get(*name) != seen.get(*name)) {
                bail!("{name} of {case} was changed to {} in the meantime, so nothing was saved", record[name]);
            }
            record.extend(changes.clone());
            let mut reader = RecordReader::new(schema, 1);
            reader.push(&Value::from(record).to_string()).map_err(Error::new)?;
            Ok(labelled(&table.layout.schema, &Batch::from_arrays(reader.finish(), 0, 1)))
        };
        let changed = Target::open(self.project()?.runs().paths())?.change_case(&table, case, change)?;
        Ok(text_of_case(schema, &changed))
    }
}

fn labelled(schema: &SchemaRef, cases: &Batch) -> Batch {
    Relabelling((), schema.clone()).batch(cases)
}

fn text_of_case(schema: &SchemaRef, stored: &Batch) -> String {
    record_texts(schema, &labelled(schema, stored)).concat()
}

fn has_words(record: &str, words: &[String]) -> bool {
    let has_all = |text: &str| words.iter().all(|word| text.contains(word));
    // Without escapes, the values stand in the JSON as they are, so most records need no parsing.
    if !record.contains('\\') && !has_all(&record.to_lowercase()) {
        return false;
    }
    let (mut waiting, mut values) = (vec![serde_json::from_str(record).unwrap_or(Value::Null)], String::new());
    while let Some(value) = waiting.pop() {
        match value {
            Value::Object(page) => waiting.extend(page.into_values()),
            Value::Array(items) => waiting.extend(items),
            Value::String(text) => values.extend([&text.to_lowercase(), "\n"]),
            Value::Null => {}
            other => values.extend([&other.to_string(), "\n"]),
        }
    }
    has_all(&values)
}
