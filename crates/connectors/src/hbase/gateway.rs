//! The requests of HBase's REST gateway.
//!
//! A row key never goes in a path, where `schema` would mean the table and `a*` another row.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flowloom_model::text::url_escaped;
use flowloom_model::{Error, Result};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::web::{self, Answer, Web};
use crate::{Attempt, Trouble};

const MOST_REPLY_BYTES: usize = 512 << 20;
const CELLS_A_PAGE: usize = 5000;
const ROWS_A_FETCH: usize = 500;
/// Servers and proxies limit a request's first line, most often to 8 kB.
const MOST_QUERY_BYTES: usize = 6000;
/// It stands in the path where the body names the rows.
const ANY_ROW: &str = "row";

pub type Cells = BTreeMap<Vec<u8>, Vec<u8>>;

pub struct Row {
    pub key: Vec<u8>,
    /// By `family:qualifier`.
    pub cells: Cells,
}

#[derive(Deserialize)]
struct CellSet {
    #[serde(rename = "Row", default)]
    rows: Vec<SentRow>,
}

#[derive(Deserialize)]
struct SentRow {
    key: String,
    #[serde(rename = "Cell", default)]
    cells: Vec<SentCell>,
}

#[derive(Deserialize)]
struct SentCell {
    column: String,
    #[serde(rename = "$", default)]
    value: String,
}

pub struct Gateway {
    pub web: Web,
}

fn not_hbase() -> Error {
    Error::new("the server does not answer as HBase's REST gateway does")
}

/// The first lines of a refusal, before its stack trace.
fn said(answer: &Answer) -> String {
    let is_text = answer.header("content-type").is_some_and(|kind| kind.starts_with("text/plain"));
    let text = String::from_utf8_lossy(if is_text { &answer.body } else { &[] });
    let lines: Vec<&str> = text.lines().take(2).collect();
    if lines.is_empty() { format!("status {}", answer.status) } else { lines.join(": ") }
}

fn checked(answer: &Answer) -> Attempt<()> {
    let refusal = format!("the gateway answered {}", said(answer));
    Err(match answer.status {
        200..300 => return Ok(()),
        401 if answer.header("www-authenticate").is_some_and(|way| way.starts_with("Negotiate")) => {
            Trouble::lasting("the gateway asks for Kerberos, which Flowloom does not speak")
        }
        401 => Trouble::lasting("the gateway wants a user and a password that it knows"),
        _ if refusal.contains("TableNotEnabled") || answer.status == 410 => Trouble::lasting("it is disabled"),
        429 | 500 | 502..=504 => Trouble::passing(refusal),
        _ => Trouble::lasting(refusal),
    })
}

fn parsed<T: DeserializeOwned>(answer: &Answer) -> Attempt<T> {
    checked(answer)?;
    Ok(serde_json::from_slice(&answer.body).map_err(|_| not_hbase())?)
}

fn rows_in(answer: &Answer) -> Attempt<Vec<Row>> {
    let bytes = |text: &str| STANDARD.decode(text).map_err(|_| not_hbase());
    let row = |row: SentRow| {
        // The latest version of a cell comes first.
        let cells = row.cells.iter().rev().map(|cell| Ok((bytes(&cell.column)?, bytes(&cell.value)?)));
        Ok(Row { key: bytes(&row.key)?, cells: cells.collect::<Result<_>>()? })
    };
    Ok(parsed::<CellSet>(answer)?.rows.into_iter().map(row).collect::<Result<_>>()?)
}

fn sent_row<'a>(key: &[u8], cells: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Value {
    let cells = cells.map(|(column, value)| json!({"column": STANDARD.encode(column), "$": STANDARD.encode(value)}));
    json!({"key": STANDARD.encode(key), "Cell": Vec::from_iter(cells)})
}

fn names_in(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| item["name"].as_str()).map(Into::into).collect()
}

impl Gateway {
    fn send(&self, method: Method, path: &[&str], query: &str, body: Option<Value>) -> Attempt<Answer> {
        let mut url = self.web.url(path.iter().copied());
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        // The second header is for gateways that guard against forged requests.
        let request = self.web.request(method, url)?.header("accept", "application/json").header("x-xsrf-header", "1");
        let request = match body {
            Some(body) => request.header("content-type", "application/json").body(body.to_string()),
            None => request,
        };
        web::send(request, MOST_REPLY_BYTES)
    }

    pub fn tables(&self) -> Attempt<Vec<String>> {
        Ok(names_in(&parsed::<Value>(&self.send(Method::GET, &[""], "", None)?)?["table"]))
    }

    /// Gateways differ in how they give it.
    pub fn version(&self) -> Option<String> {
        let version: Value = parsed(&self.send(Method::GET, &["version", "cluster"], "", None).ok()?).ok()?;
        version["Version"].as_str().or(version.as_str()).map(Into::into)
    }

    /// There are none where the table is not there.
    pub fn families(&self, table: &str) -> Attempt<Option<Vec<String>>> {
        match self.send(Method::GET, &[table, "schema"], "", None)? {
            answer if answer.status == 404 => Ok(None),
            answer => Ok(Some(names_in(&parsed::<Value>(&answer)?["ColumnSchema"]))),
        }
    }

    /// Unlike PUT, POST drops no family of a table that somebody else has just made.
    pub fn create(&self, table: &str, families: &[String]) -> Attempt<()> {
        let families: Vec<_> = families.iter().map(|name| json!({"name": name})).collect();
        match self.send(Method::POST, &[table, "schema"], "", Some(json!({"name": table, "ColumnSchema": families})))? {
            answer if answer.status == 304 => Ok(()),
            answer if said(&answer).contains("NamespaceNotFound") => {
                Err(Trouble::lasting("its namespace is not there"))
            }
            answer => checked(&answer),
        }
    }

    /// Hands over whole rows, from `start` to before `end`, or to the last row if that is empty.
    pub fn scan(
        &self,
        table: &str,
        [start, end]: [&[u8]; 2],
        take: &mut dyn FnMut(Vec<Row>) -> Result<ControlFlow<()>>,
    ) -> Attempt<ControlFlow<()>> {
        let mut scanner = json!({"batch": CELLS_A_PAGE, "caching": ROWS_A_FETCH, "maxVersions": 1});
        for (name, key) in [("startRow", start), ("endRow", end)].into_iter().filter(|(_, key)| !key.is_empty()) {
            scanner[name] = STANDARD.encode(key).into();
        }
        let opened = self.send(Method::POST, &[table, "scanner"], "", Some(scanner))?;
        checked(&opened)?;
        // Only the id is taken, since a gateway behind a proxy doesn't know its own address.
        let id = opened.header("location").and_then(|location| location.rsplit('/').next());
        let id = id.filter(|id| id.starts_with(char::is_alphanumeric)).ok_or_else(not_hbase)?;
        let scanned = self.read_scanner(&[table, "scanner", id], take);
        _ = self.send(Method::DELETE, &[table, "scanner", id], "", None);
        scanned
    }

    fn read_scanner(
        &self,
        scanner: &[&str],
        take: &mut dyn FnMut(Vec<Row>) -> Result<ControlFlow<()>>,
    ) -> Attempt<ControlFlow<()>> {
        // A page may end within a row.
        let mut unfinished: Option<Row> = None;
        loop {
            let answer = self.send(Method::GET, scanner, "", None)?;
            let mut rows = match answer.status {
                204 => return Ok(take(unfinished.into_iter().collect())?),
                404 => return Err(Trouble::passing("the gateway has lost the scanner")),
                _ => rows_in(&answer)?,
            };
            match (unfinished.take(), rows.first_mut()) {
                (Some(before), Some(first)) if before.key == first.key => first.cells.extend(before.cells),
                (Some(before), _) => rows.insert(0, before),
                (None, _) => {}
            }
            unfinished = rows.pop();
            if take(rows)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
    }

    pub fn range(&self, table: &str, range: [&[u8]; 2]) -> Attempt<Vec<Row>> {
        let mut found = Vec::new();
        _ = self.scan(table, range, &mut |rows| {
            found.extend(rows);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(found)
    }

    /// The rows with these keys, in any order.
    pub fn get(&self, table: &str, keys: &[&str]) -> Attempt<Vec<Row>> {
        // The gateway reads these characters as ranges, columns and escapes, in ways that differ between versions.
        let is_plain =
            |key: &&str| !key.contains([',', '/', '*', '%', '+']) && url_escaped(key).len() < MOST_QUERY_BYTES / 2;
        let (plain, odd): (Vec<&str>, Vec<&str>) = keys.iter().copied().partition(is_plain);
        let mut queries: Vec<String> = Vec::new();
        for pair in plain.iter().map(|key| format!("row={}", url_escaped(key))) {
            match queries.last_mut().filter(|query| query.len() + pair.len() < MOST_QUERY_BYTES) {
                Some(query) => query.extend(["&", &pair]),
                None => queries.push(pair),
            }
        }
        let together =
            web::together(&queries, |query| match self.send(Method::GET, &[table, "multiget"], query, None)? {
                answer if answer.status == 404 => Ok(Vec::new()),
                answer => rows_in(&answer),
            })?;
        let alone = web::together(&odd, |key| self.range(table, [key.as_bytes(), &[key.as_bytes(), &[0]].concat()]))?;
        Ok(together.into_iter().chain(alone).flatten().filter(|row| !row.cells.is_empty()).collect())
    }

    /// Gives the reason where the gateway finds fault with any of the rows, and so takes none.
    pub fn put(&self, table: &str, rows: &[(&str, &Cells)]) -> Attempt<Option<String>> {
        let row = |(key, cells): &(&str, &Cells)| sent_row(key.as_bytes(), cells.iter().map(|(a, b)| (&a[..], &b[..])));
        let body = json!({"Row": Vec::from_iter(rows.iter().map(row))});
        match self.send(Method::PUT, &[table, ANY_ROW], "", Some(body))? {
            answer if matches!(answer.status, 400 | 413) => Ok(Some(said(&answer))),
            answer => checked(&answer).map(|()| None),
        }
    }

    /// Deletes these families of a row or, with none, the cell, provided that the cell still has this value.
    pub fn delete(&self, table: &str, key: &str, families: &[String], cell: (&[u8], &[u8])) -> Attempt<()> {
        let cells = families.iter().map(|family| (family.as_bytes(), &[][..])).chain([cell]);
        let body = json!({"Row": [sent_row(key.as_bytes(), cells)]});
        match self.send(Method::PUT, &[table, ANY_ROW], "check=delete", Some(body))? {
            answer if answer.status == 304 => Err(Trouble::passing("a row keeps being changed by somebody else")),
            answer => checked(&answer),
        }
    }
}
