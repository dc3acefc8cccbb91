//! Scans, reports and reads by key. The scroll API pages them, since the two products' newer ways differ.

use std::collections::HashSet;
use std::ops::ControlFlow;

use arrow::array::ArrayRef;
use flowloom_model::Result;
use flowloom_model::selection::{Selection, Test};
use flowloom_records::scalar_write;
use flowloom_store::target::Rows;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::documents::{Hit, id_of, keys_of, rows_of};
use super::mapping::{ID, Mapping};
use super::query::{self, Bounds};
use super::{Index, parsed, reason_of};
use crate::keyed::{self, MOST_SORTED_ROWS, Ordering};
use crate::web::Answer;
use crate::{Attempt, Trouble};

const PAGE_DOCUMENTS: usize = 2000;
/// The most that a search gives at once, unless the index says otherwise.
const WINDOW: u64 = 10_000;
const SCROLL_LIFE: &str = "5m";
const WHOLE_RESULTS: &str = "allow_partial_search_results=false";
const IDS_A_REQUEST: usize = 2000;
/// A query may have 1,024 clauses, and a key can take several.
const KEYS_A_QUERY: usize = 200;

#[derive(Deserialize)]
pub struct Page {
    #[serde(rename = "_scroll_id")]
    scroll: Option<String>,
    #[serde(rename = "_shards", default)]
    shards: Value,
    #[serde(default)]
    timed_out: bool,
    pub hits: Hits,
}

#[derive(Deserialize)]
pub struct Hits {
    #[serde(default)]
    total: Value,
    pub hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Documents {
    docs: Vec<Hit>,
}

fn whole_page(answer: &Answer) -> Attempt<Page> {
    if answer.status == 404 {
        return Err(Trouble::passing("the server has lost the search, or the index"));
    }
    match parsed::<Page>(answer)? {
        page if page.timed_out || page.shards["failed"].as_u64() > Some(0) => {
            Err(Trouble::passing("a part of the index did not answer"))
        }
        page => Ok(page),
    }
}

impl Index {
    /// Hands over each page, with the number of all documents. A query that the server won't take gives way to one
    /// for everything.
    fn each_page(
        &self,
        mut search: Value,
        take: &mut dyn FnMut(Vec<Hit>, usize) -> Result<ControlFlow<()>>,
    ) -> Attempt<()> {
        search["size"] = PAGE_DOCUMENTS.into();
        let options = format!("scroll={SCROLL_LIFE}&{WHOLE_RESULTS}");
        let mut answer = self.server.post(&[&self.name, "_search"], &options, &search)?;
        if matches!(answer.status, 400 | 500) {
            search["query"] = query::everything();
            answer = self.server.post(&[&self.name, "_search"], &options, &search)?;
        }
        let (mut scroll, mut seen) = (None, 0);
        let paged = (|| loop {
            let Page { scroll: next, hits: Hits { total, hits }, .. } = whole_page(&answer)?;
            let total = total["value"].as_u64().or(total.as_u64()).unwrap_or_default() as usize;
            (scroll, seen) = (next.or(scroll.take()), seen + hits.len());
            if hits.is_empty() && seen < total {
                return Err(Trouble::passing("the server ended the search early"));
            }
            if take(hits, total)?.is_break() || seen >= total {
                return Ok(());
            }
            answer =
                self.server.post(&["_search", "scroll"], "", &json!({"scroll": SCROLL_LIFE, "scroll_id": scroll}))?;
        })();
        let end = |scroll| json!({"scroll_id": [scroll]}).to_string().into();
        _ = scroll.map(|scroll| self.server.send(Method::DELETE, &["_search", "scroll"], "", Some(end(scroll))));
        paged
    }

    pub(super) fn scan_with(
        &self,
        mapping: &Mapping,
        take: &mut dyn FnMut(Rows) -> Result<ControlFlow<()>>,
    ) -> Attempt<()> {
        let (table, keys) = (&*self.table, &self.table.layout.keys);
        let Selection { mut filter, top, .. } =
            table.remote().map(|remote| remote.selection.clone()).unwrap_or_default();
        let bounds = Bounds::of_all(mapping, &filter);
        let mut enough = usize::MAX;
        match top.map(|top| (top.by.first().copied().or(keys.first().map(|key| (*key, false))), top.count)) {
            Some((Some(by), count)) => filter.extend(self.cut_off(mapping, bounds.surely_pass, by, count)?),
            Some((None, count)) if filter.is_empty() => enough = count as usize,
            _ => {}
        }
        let sortable = keys.iter().map_while(|key| mapping.fields[*key].indexed.as_ref().filter(|it| it.can_sort()));
        let is_ordered = sortable.clone().filter(|indexed| indexed.sorts_exactly()).count() == keys.len();
        let sort: Vec<&str> = sortable.map(|indexed| indexed.field.as_str()).chain(["_doc"]).collect();
        let mut ordering = Ordering { table, held: (!is_ordered).then(Rows::default), take };
        let search = json!({"query": Bounds::of_all(mapping, &filter).may_pass, "sort": sort});
        self.each_page(search, &mut |hits, total| {
            ordering.held.take_if(|_| total > MOST_SORTED_ROWS);
            let rows = rows_of(table, mapping, &hits);
            if enough != usize::MAX {
                enough = enough.saturating_sub(rows.len - table.decode(&rows).failures.len());
            }
            Ok(if ordering.add(rows)?.is_break() || enough == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        Ok(ordering.finish()?)
    }

    /// A test that the first `count` records in an order pass. It finds that many which surely pass the filter, and
    /// keeps all that are no later than the last of them, so ties and rounding are left to the engine.
    fn cut_off(
        &self,
        mapping: &Mapping,
        filter: Value,
        (property, descends): (usize, bool),
        count: u64,
    ) -> Attempt<Option<Test>> {
        let by = mapping.fields[property].indexed.as_ref();
        let Some(by) = by.filter(|by| by.can_sort() && (1..=WINDOW).contains(&count)) else { return Ok(None) };
        let sort = json!([{&by.field: if descends { "desc" } else { "asc" }}]);
        let search =
            json!({"query": query::all([filter, by.exists()]), "sort": sort, "size": count, "track_total_hits": false});
        let hits = match whole_page(&self.server.post(&[&self.name, "_search"], WHOLE_RESULTS, &search)?) {
            Err(Trouble::Lasting(_)) => return Ok(None),
            page => page?.hits.hits,
        };
        let first = self.table.decode(&rows_of(&self.table, mapping, &hits));
        if hits.len() as u64 != count || !first.failures.is_empty() {
            return Ok(None);
        }
        let last = scalar_write::text_of(&first.columns[property], hits.len() - 1);
        Ok(last.map(|last| if descends { Test::AtLeast(property, last) } else { Test::AtMost(property, last) }))
    }

    pub(super) fn find_with(&self, mapping: &Mapping, keys: &[ArrayRef]) -> Attempt<Rows> {
        let wanted: Vec<Vec<String>> = keyed::key_parts(keys).into_iter().flatten().collect();
        let hits = match mapping.ids_are_keys && keys.len() == self.table.layout.keys.len() {
            true => self.by_ids(&Vec::from_iter(wanted.iter().map(|keys| id_of(keys))))?,
            false => self.by_keys(mapping, &wanted)?.into_iter().map(|(_, hit)| hit).collect(),
        };
        Ok(keyed::packed(&keyed::in_key_order(&self.table, &rows_of(&self.table, mapping, &hits))))
    }

    /// Unlike a search, it sees a document as soon as it is saved.
    pub(super) fn by_ids(&self, ids: &[String]) -> Attempt<Vec<Hit>> {
        // These say that an id alone names no document there, as in an alias of several indexes.
        const HARMLESS: [&str; 3] =
            ["illegal_argument_exception", "routing_missing_exception", "index_not_found_exception"];
        let mut found = Vec::new();
        for ids in ids.chunks(IDS_A_REQUEST) {
            let Documents { docs } = parsed(&self.server.post(&[&self.name, "_mget"], "", &json!({"ids": ids}))?)?;
            if let Some(failed) =
                docs.iter().find(|it| !it.error.is_null() && !HARMLESS.iter().any(|kind| it.error["type"] == *kind))
            {
                return Err(Trouble::passing(format!("the server answered: {}", reason_of(&failed.error))));
            }
            found.extend(docs.into_iter().filter(|document| document.found));
        }
        Ok(found)
    }

    /// The documents that have one of these first few keys, each with all its keys.
    pub(super) fn by_keys(&self, mapping: &Mapping, wanted: &[Vec<String>]) -> Attempt<Vec<(Vec<String>, Hit)>> {
        let (keys, mut found) = (&self.table.layout.keys, Vec::new());
        let is_id = mapping.fields[keys[0]].path == ID;
        let query_for = |wanted: &[Vec<String>]| {
            let values = |number: usize| Vec::from_iter(wanted.iter().map(|parts| parts[number].clone()));
            let tests: Vec<Test> =
                (0..wanted[0].len()).map(|number| Test::OneOf(keys[number], values(number))).collect();
            if is_id { json!({"ids": {"values": values(0)}}) } else { Bounds::of_all(mapping, &tests).may_pass }
        };
        // Where no query can find the first key, one pass looks for all of them.
        let at_once = if is_id || mapping.fields[keys[0]].indexed.is_some() { KEYS_A_QUERY } else { usize::MAX };
        for wanted in wanted.chunks(at_once) {
            let (count, asked) = (wanted[0].len(), HashSet::<&[String]>::from_iter(wanted.iter().map(Vec::as_slice)));
            let mut keep = |hits: Vec<Hit>, _| {
                let keyed = keys_of(&self.table, mapping, &hits).into_iter().zip(hits);
                found.extend(
                    keyed.filter_map(|(own, hit)| Some((own.filter(|own| asked.contains(&own[..count]))?, hit))),
                );
                Ok(ControlFlow::Continue(()))
            };
            let search = json!({"query": query_for(wanted), "sort": ["_doc"], "seq_no_primary_term": true});
            self.each_page(search, &mut keep)?;
        }
        Ok(found)
    }
}
