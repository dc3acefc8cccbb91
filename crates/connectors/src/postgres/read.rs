//! Scans, reads by key, and a report's own SQL.

use std::ops::ControlFlow;
use std::pin::pin;

use arrow::array::ArrayRef;
use flowloom_model::Result;
use flowloom_store::target::{Cells, Rows, cell_writer};
use futures_util::TryStreamExt;
use tokio_postgres::types::Kind as Shape;

use super::catalog::{Column, Kind, Relation, quoted};
use super::encode::Arrays;
use super::errors::{about_a_row, reason};
use super::mapping::{Mapping, add_row, clause};
use super::session::{Parameters, Session};
use crate::{Attempt, Trouble};

/// A scan's first rows come soon, for a preview, and later ones in larger parts.
const PART_ROWS: std::ops::RangeInclusive<usize> = 256..=16_384;
const PART_BYTES: usize = 4 << 20;

pub type Take<'a> = &'a mut dyn FnMut(Rows) -> Result<ControlFlow<()>>;

impl Mapping<'_> {
    pub fn scan(&self, session: &Session, now: i64, take: Take) -> Attempt<()> {
        if let Some(rows) = self.selected_part(session, now)? {
            return Ok(if rows.len > 0 { take(rows).map(drop) } else { Ok(()) }?);
        }
        let mut parameters = Parameters::default();
        let (mut conditions, mut order) = (self.alive(now, &mut parameters), self.order());
        let filter = self.filter(&mut parameters).0;
        // Several workers may share a filter, and would mix the rows.
        if !filter.is_empty() {
            order = self.full_order();
        }
        conditions.extend(filter);
        self.stream(session, &self.query(&conditions, &order), &parameters, take)
    }

    pub fn query(&self, conditions: &[String], order: &[String]) -> String {
        let (conditions, order) = (clause("WHERE", conditions, " AND "), clause("ORDER BY", order, ", "));
        format!("SELECT {} FROM {}{conditions}{order}", self.select_list(), self.relation.sql)
    }

    fn stream(&self, session: &Session, sql: &str, parameters: &Parameters, take: Take) -> Attempt<()> {
        let statement = session.prepare(sql)?;
        let mut found = pin!(session.wait(session.client().query_raw(&statement, parameters.list()))?);
        session.set_spent(true);
        let mut wanted = *PART_ROWS.start();
        loop {
            let mut rows = Rows::default();
            let has_more = session.wait(async {
                while rows.len < wanted && rows.bytes.len() < PART_BYTES {
                    let Some(row) = found.try_next().await? else { return Attempt::Ok(false) };
                    add_row(&mut rows, &row, self.table);
                }
                Ok(true)
            })?;
            session.set_spent(has_more);
            if (rows.len > 0 && take(rows)?.is_break()) || !has_more {
                return Ok(());
            }
            wanted = (wanted * 4).min(*PART_ROWS.end());
        }
    }

    pub fn find(&self, session: &Session, keys: &[ArrayRef], now: i64) -> Attempt<Rows> {
        let slots = &self.keys()[..keys.len()];
        let writers: Vec<_> = keys.iter().map(|key| cell_writer(key, false)).collect();
        let (mut wanted, mut cells) = (Arrays::new(slots), Vec::new());
        for row in 0..keys[0].len() {
            cells.clear();
            writers.iter().for_each(|write| write(&mut cells, row));
            // What its column can't hold is in no row.
            _ = wanted.add(Cells(&cells));
        }
        let ask = |by_text: bool| {
            let mut parameters = Parameters::default();
            let pair = |(index, slot): (usize, &super::encode::Slot)| match slot.column.whole_kind() {
                Kind::Enum | Kind::Time { .. } | Kind::Other if by_text => {
                    (format!("{}::text", slot.column.sql()), format!("v{index}"))
                }
                _ => (slot.column.sql(), format!("v{index}::{}", slot.column.cast)),
            };
            let (own, given): (Vec<_>, Vec<_>) = slots.iter().enumerate().map(pair).unzip();
            let mut conditions = self.alive(now, &mut parameters);
            let source = wanted.bind(&mut parameters);
            conditions.push(format!("({}) IN (SELECT {} FROM {source})", own.join(", "), given.join(", ")));
            let statement = session.prepare_for(wanted.len, &self.query(&conditions, &self.order()))?;
            session.wait(session.client().query(&statement, &parameters.list()))
        };
        let found = match ask(false) {
            // One key that is no label of an enum must not fail the others.
            Err(error) if about_a_row(&error).is_some() => ask(true),
            found => found,
        };
        let mut rows = Rows::default();
        found?.iter().for_each(|row| add_row(&mut rows, row, self.table));
        Ok(rows)
    }
}

/// A report's SQL in the place of a table. From here on the session can only read, and its drop undoes all that the
/// SQL may have set or locked.
pub fn own_query(session: &Session, sql: &str) -> Attempt<Relation> {
    session.undo_with("ROLLBACK; SELECT pg_advisory_unlock_all()");
    // After a first query, the transaction can't be made writable again.
    session.run("BEGIN READ ONLY; SELECT")?;
    let sql = sql.trim_end_matches(|last: char| last == ';' || last.is_whitespace());
    let not_a_select = || Trouble::lasting("it is read-only, and must be one SELECT");
    // By itself first, so that it can't close the bracket around it.
    let alone = session.wait(session.client().prepare(sql)).map_err(|error| match error.as_db_error() {
        Some(error) if error.message().contains("multiple commands") => not_a_select(),
        Some(error) if error.code().code().starts_with("42") => Trouble::lasting(reason(error)),
        _ => error.into(),
    })?;
    let (mut columns, mut names) = (Vec::<Column>::new(), Vec::new());
    for (index, given) in alone.columns().iter().enumerate() {
        let item = if let Shape::Array(item) = given.type_().kind() { Some(item) } else { None };
        let is_repeat = columns.iter().any(|column| column.name == given.name());
        let name = if is_repeat { format!("flowloom_repeat_{index}") } else { given.name().into() };
        names.push(quoted(&name));
        columns.push(Column {
            name,
            kind: Kind::of(item.unwrap_or(given.type_()).oid(), -1),
            is_array: item.is_some(),
            cast: String::new(),
            is_generated: false,
            is_always_identity: false,
            filler: None,
            is_required: false,
        });
    }
    let sql = format!("({sql}\n) AS report({})", names.join(", "));
    match session.wait(session.client().prepare(&format!("SELECT FROM {sql}"))) {
        Err(error) if error.code().is_some_and(|code| ["42601", "0A000"].contains(&code.code())) => Err(not_a_select()),
        prepared => Ok(prepared.map(|_| Relation { sql, columns, ..Relation::default() })?),
    }
}
