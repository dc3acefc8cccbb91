//! Saves through the bulk API. An upsert merges here, since the server's own update rounds long decimals.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use flowloom_model::Error;
use flowloom_model::data_set::SaveMode;
use flowloom_records::json_write;
use flowloom_store::target::{Parcel, ParcelRow};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::documents::{self, Hit, hashed, id_of};
use super::mapping::{self, ID, Mapping};
use super::{Index, error_of, is_passing, parsed, reason_of};
use crate::keyed::{self, Fate, Sent};
use crate::{Attempt, Trouble};

/// The faults of an item that lie with the index, and not with the record.
const OF_THE_INDEX: [&str; 3] = ["index_closed_exception", "invalid_index_name_exception", "cluster_block_exception"];

#[derive(Deserialize)]
struct Items {
    items: Vec<HashMap<String, Item>>,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(default)]
    error: Value,
}

/// What is known of one key's documents.
#[derive(Default)]
struct Slot {
    documents: Vec<Hit>,
    /// Whether a document with other keys has the id that these make.
    is_id_taken: bool,
}

#[derive(Default)]
struct Bulk {
    body: Vec<u8>,
    /// The row that each action is for.
    rows: Vec<usize>,
}

impl Bulk {
    fn add(&mut self, row: usize, action: &str, at: &Hit, document: Option<&Value>) {
        let mut place = json!({"_id": at.id, "_index": at.index, "routing": at.routing, "if_seq_no": at.sequence, "if_primary_term": at.term});
        _ = place.as_object_mut().map(|place| place.retain(|_, value| !value.is_null() && value != ""));
        for line in std::iter::once(&json!({action: place})).chain(document) {
            _ = serde_json::to_writer(&mut self.body, line);
            self.body.push(b'\n');
        }
        self.rows.push(row);
    }
}

/// The record's fields, over those of a document that is there.
fn document(mapping: &Mapping, values: &[Value], old: &Value) -> Value {
    let mut document = old.as_object().cloned().unwrap_or_else(Map::new);
    for (field, value) in mapping.fields.iter().zip(values).filter(|(field, _)| field.path != ID) {
        documents::set(&mut document, &field.path, value.clone());
    }
    document.into()
}

impl Index {
    pub(super) fn create(&self) -> Attempt<Arc<Mapping>> {
        let body = mapping::for_new_index(&self.table.layout).to_string();
        let mut answer = self.server.send(Method::PUT, &[&self.name], "", Some(body.into()))?;
        if reason_of(&error_of(&answer)).contains("creates data streams only") {
            answer = self.server.send(Method::PUT, &["_data_stream", &self.name], "", None)?;
        }
        if error_of(&answer)["type"] != "resource_already_exists_exception" {
            parsed::<Value>(&answer)?;
        }
        self.mapping(Duration::ZERO)?.ok_or_else(|| Trouble::passing("the new index is not there yet"))
    }

    fn slots(&self, mapping: &Mapping, keys: &[Vec<String>]) -> Attempt<HashMap<String, Slot>> {
        let keys = Vec::from_iter(HashSet::<Vec<String>>::from_iter(keys.iter().cloned()));
        let at_ids = self.by_ids(&Vec::from_iter(keys.iter().map(|keys| id_of(keys))))?;
        let mut slots: HashMap<String, Slot> = HashMap::new();
        for (own, hit) in documents::keys_of(&self.table, mapping, &at_ids).into_iter().zip(at_ids) {
            let slot = slots.entry(hit.id.clone()).or_default();
            slot.is_id_taken = !mapping.ids_are_keys && own.is_none_or(|own| id_of(&own) != hit.id);
            slot.documents.extend((!slot.is_id_taken).then_some(hit));
        }
        if !mapping.ids_are_keys {
            for (own, hit) in self.by_keys(mapping, &keys)? {
                let known = &mut slots.entry(id_of(&own)).or_default().documents;
                if !known.iter().any(|it| (&it.index, &it.id) == (&hit.index, &hit.id)) {
                    known.push(hit);
                }
            }
        }
        Ok(slots)
    }

    pub(super) fn save(
        &self,
        mapping: &Mapping,
        parcel: &Parcel,
        rows: &[ParcelRow],
        numbers: &[usize],
    ) -> Attempt<Sent> {
        let records = parcel.records(rows);
        let keys: Vec<Vec<String>> = keyed::keys_of(&self.table, |key| records.array(key).clone())
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();
        let mode = |row: usize| parcel.writers[rows[row].writer].save;
        // Where ids are keys, the server itself skips what an insert finds.
        let is_blind = mapping.ids_are_keys && (0..rows.len()).all(|row| mode(row) == SaveMode::Insert);
        let mut slots = if keys.is_empty() || is_blind { HashMap::new() } else { self.slots(mapping, &keys)? };
        let (mut bulk, mut fates) = (Bulk::default(), vec![Fate::Saved; rows.len()]);
        for (row, record) in json_write::record_texts(&self.table.layout.schema, &records).iter().enumerate() {
            let values: Vec<Value> =
                serde_json::from_str::<Map<_, _>>(record).map_err(Error::new)?.into_values().collect();
            let Some(id) = keys.get(row).map(|keys| id_of(keys)) else {
                // An id of its place in the run keeps a record from being added again.
                let id = (!parcel.token.is_empty()).then(|| hashed(&format!("{}/{}", parcel.token, numbers[row])));
                let at = Hit { id: id.unwrap_or_default(), ..Hit::default() };
                bulk.add(row, "create", &at, Some(&document(mapping, &values, &Value::Null)));
                continue;
            };
            let slot = slots.entry(id.clone()).or_default();
            let new = Hit { id: if slot.is_id_taken { hashed(&format!("key {id}")) } else { id }, ..Hit::default() };
            match mode(row) {
                SaveMode::Insert if slot.documents.iter().any(|it| !it.index.is_empty()) => fates[row] = Fate::Skipped,
                SaveMode::Delete => slot.documents.drain(..).for_each(|at| bulk.add(row, "delete", &at, None)),
                SaveMode::Upsert if !slot.documents.is_empty() => {
                    for at in &mut slot.documents {
                        bulk.add(row, "index", at, Some(&document(mapping, &values, &at.source)));
                        (at.sequence, at.term) = (None, None);
                    }
                }
                _ => {
                    bulk.add(row, "create", &new, Some(&document(mapping, &values, &Value::Null)));
                    slot.documents = vec![new];
                }
            }
        }
        if bulk.rows.is_empty() {
            return Ok(Sent::Fates(fates));
        }
        let answer = self.server.send(Method::POST, &[&self.name, "_bulk"], "refresh=true", Some(bulk.body))?;
        if answer.status == 413 {
            return Ok(Sent::Rejected("it is larger than the server takes".into()));
        }
        let items = parsed::<Items>(&answer)?.items;
        if items.len() != bulk.rows.len() {
            return Ok(Sent::Fates(Vec::new()));
        }
        for (row, Item { status, error }) in bulk.rows.into_iter().zip(items.into_iter().flat_map(HashMap::into_values))
        {
            let reason = reason_of(&error);
            fates[row] = match status {
                _ if error.is_null() => continue,
                409 if keys.is_empty() => continue,
                409 if mode(row) == SaveMode::Insert => Fate::Skipped,
                // Somebody else has changed the document since it was read.
                409 => Fate::Later(reason),
                _ if is_passing(status) => Fate::Later(reason),
                400 if !OF_THE_INDEX.iter().any(|kind| error["type"] == *kind) => Fate::Refused(reason),
                _ => return Err(Trouble::lasting(format!("the server answered: {reason}"))),
            };
        }
        Ok(Sent::Fates(in_order(fates, &keys)))
    }
}

/// Once a key's row has to wait, so do its later ones, or the earlier would win.
fn in_order(mut fates: Vec<Fate>, keys: &[Vec<String>]) -> Vec<Fate> {
    let mut waiting: HashMap<&[String], Fate> = HashMap::new();
    for (fate, key) in fates.iter_mut().zip(keys) {
        if let Some(earlier) = waiting.get(&key[..]) {
            fate.clone_from(earlier);
        } else if matches!(fate, Fate::Later(_)) {
            waiting.insert(key, fate.clone());
        }
    }
    fates
}
