//! Saves a parcel's rows within a transaction: by `COPY` while nothing is in the way, and else by statements over
//! arrays. A part that the server refuses is tried in smaller parts, until the row at fault stands alone.

use std::collections::{HashMap, HashSet};
use std::pin::pin;

use bytes::Bytes;
use flowloom_model::Type;
use flowloom_model::data_set::SaveMode;
use flowloom_store::target::{Cell, Cells, Parcel, ParcelRow, Receipt};
use futures_util::SinkExt;
use tokio_postgres::Error;

use super::create::SAVED;
use super::encode::{Arrays, Slot};
use super::errors::{about_a_row, reason};
use super::mapping::Mapping;
use super::session::{Parameters, Session};
use super::statements::Statements;
use super::turn::saved_since;
use crate::{Attempt, Trouble};

/// Fewer rows are quicker by a statement.
const LEAST_TO_COPY: usize = 500;
const MOST_PER_STATEMENT: usize = 50_000;
const COPY_BYTES: usize = 64 << 10;
/// The signature, no flags and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

const OVERTAKEN: &str = "somebody else has saved its key since the run read it, while the run was cut off";

type Refusals<'a> = Vec<(ParcelRow<'a>, String)>;

struct Saving<'a> {
    session: &'a Session,
    parcel: &'a Parcel,
    statements: Statements<'a>,
    /// For each cell of a row, whether it has a slot. The server fills generated columns.
    is_written: Vec<bool>,
    key_cells: &'a [usize],
    receipt: Receipt,
}

/// After a call's first refused row the transaction may be good for nothing but a rollback.
pub fn save(session: &Session, mapping: &Mapping, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
    let saved = mapping.relation.column(SAVED).filter(|_| mapping.table.is_store());
    let slots = (0..mapping.columns.len()).map(|index| mapping.slot(index).filter(|slot| !slot.column.is_generated));
    let slots: Vec<Option<Slot>> =
        slots.chain(saved.map(|column| Some(Slot { column, ty: &Type::DateTime }))).collect();
    let is_written = slots.iter().map(Option::is_some).collect();
    let statements = Statements::new(mapping, slots.into_iter().flatten().collect())?;
    let mark = parcel.turn.as_deref().filter(|_| !statements.keys.is_empty() && mapping.relation.is_heap);
    let overtaken = mark.map(|mark| saved_since(session, &mapping.relation.sql, mark)).transpose()?.flatten();
    if statements.needs_lock() {
        session.lock(&format!("write {}", mapping.relation.sql))?;
    }
    let key_cells = &parcel.table.layout.keys;
    let mut saving = Saving { session, parcel, statements, is_written, key_cells, receipt: parcel.empty_receipt() };
    let mut rows: Vec<ParcelRow> = parcel.rows(payload).collect();
    if let Some(overtaken) = overtaken {
        rows = saving.refuse_overtaken(&rows, &overtaken)?;
    }
    let is_keyed = !key_cells.is_empty();
    if parcel.writers.len() > 1 && is_keyed && !parcel.table.is_history() {
        rows = saving.gathered_by_writer(rows);
    }
    for rows in rows.chunk_by(|a, b| !is_keyed || a.writer == b.writer) {
        saving.save(rows)?;
        if parcel.token.is_empty() && !saving.receipt.refused.is_empty() {
            break;
        }
    }
    saving.receipt.refused.sort_by_key(|refused| refused.row);
    Ok(saving.receipt)
}

impl<'a> Saving<'a> {
    /// Gives the rows that would overwrite no row that passes the condition.
    fn refuse_overtaken(&mut self, rows: &[ParcelRow<'a>], condition: &str) -> Attempt<Vec<ParcelRow<'a>>> {
        let overwrites =
            |row: &ParcelRow| self.parcel.writers.get(row.writer).is_some_and(|it| it.save != SaveMode::Insert);
        let (mut keys, mut parameters) = (Arrays::new(&self.statements.keys), Parameters::default());
        let asked = (0..rows.len()).filter(|row| overwrites(&rows[*row]) && keys.add(self.keys_of(rows[*row])).is_ok());
        let asked: Vec<usize> = asked.collect();
        let sql = self.statements.places_where(condition, &keys.bind(&mut parameters));
        let found = self.session.query(&sql, &parameters.list())?;
        let overtaken: HashSet<usize> = found.iter().map(|found| asked[found.get::<_, i64>(0) as usize - 1]).collect();
        let mut kept = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            match overtaken.contains(&index) {
                true => self.receipt.refused.push(self.parcel.refusal(*row, OVERTAKEN)),
                false => kept.push(*row),
            }
        }
        Ok(kept)
    }

    /// Puts each writer's rows together, as far as those of one key stay in their order.
    fn gathered_by_writer(&self, rows: Vec<ParcelRow<'a>>) -> Vec<ParcelRow<'a>> {
        let mut latest: HashMap<Vec<Option<String>>, (usize, usize)> = HashMap::new();
        let with_round = |row: ParcelRow<'a>| {
            let key = self.keys_of(row).map(|cell| flowloom_store::target::text_of(cell).map(Into::into)).collect();
            let (round, writer) = latest.entry(key).or_default();
            *round += usize::from(row.writer < std::mem::replace(writer, row.writer));
            (*round, row)
        };
        let mut rows: Vec<_> = rows.into_iter().map(with_round).collect();
        rows.sort_by_key(|(round, row)| (*round, row.writer));
        rows.into_iter().map(|(_, row)| row).collect()
    }

    fn keys_of(&self, row: ParcelRow<'a>) -> impl Iterator<Item = Cell<'a>> {
        self.key_cells.iter().map(move |key| Cells(row.cells).nth(*key).unwrap_or(Cell::Null))
    }

    fn written_of(&self, row: ParcelRow<'a>) -> impl Iterator<Item = Cell<'a>> {
        Cells(row.cells).zip(&self.is_written).filter_map(|(cell, is_written)| is_written.then_some(cell))
    }

    fn save(&mut self, mut rows: &[ParcelRow<'a>]) -> Attempt<()> {
        let writer = rows[0].writer;
        let mode = self.parcel.writers.get(writer).ok_or_else(|| Trouble::lasting("its rows are damaged"))?.save;
        if let Some(reason) =
            self.statements.lacking().filter(|_| mode == SaveMode::Insert || self.key_cells.is_empty())
        {
            self.receipt.refused.extend(rows.iter().map(|row| self.parcel.refusal(*row, &reason)));
            return Ok(());
        }
        let mut copies = mode != SaveMode::Delete && rows.len() >= LEAST_TO_COPY && self.statements.can_copy();
        // One refused row fails a whole call, so there it need not be found.
        let looks_for_row = !self.parcel.token.is_empty();
        let mut size = MOST_PER_STATEMENT;
        while !rows.is_empty() {
            let (part, mut refusals) = (if copies { rows } else { &rows[..size.min(rows.len())] }, Refusals::new());
            let can_undo = looks_for_row || copies;
            let step = |sql| if can_undo { self.session.run(sql) } else { Ok(()) };
            step("SAVEPOINT part")?;
            match if copies { self.copy(part, &mut refusals) } else { self.execute(part, mode, &mut refusals) } {
                Ok(saved) => {
                    step("RELEASE part")?;
                    if mode == SaveMode::Insert && !self.key_cells.is_empty() {
                        self.receipt.skipped[writer] += ((part.len() - refusals.len()) as u64).saturating_sub(saved);
                    }
                    size = (size * 2).min(MOST_PER_STATEMENT);
                }
                Err(error) => {
                    let Some(refusal) = about_a_row(&error) else { return Err(error.into()) };
                    step("ROLLBACK TO part; RELEASE part")?;
                    if !can_undo {
                        self.receipt.refused.push(self.parcel.refusal(part[0], reason(refusal)));
                        return Ok(());
                    }
                    if std::mem::take(&mut copies) {
                        continue;
                    }
                    if part.len() > 1 {
                        size = part.len().div_ceil(4);
                        continue;
                    }
                    refusals = vec![(part[0], reason(refusal))];
                }
            }
            self.receipt.refused.extend(refusals.into_iter().map(|(row, reason)| self.parcel.refusal(row, reason)));
            rows = &rows[part.len()..];
        }
        Ok(())
    }

    /// The server loads one piece while the next is written.
    fn copy(&self, rows: &[ParcelRow<'a>], refusals: &mut Refusals<'a>) -> Result<u64, Error> {
        let (slots, statement) = (&self.statements.slots, self.session.prepare(&self.statements.copy())?);
        self.session.wait(async {
            let (mut sink, mut out) = (pin!(self.session.client().copy_in(&statement).await?), COPY_HEADER.to_vec());
            for row in rows {
                let start = out.len();
                out.extend_from_slice(&(slots.len() as u16).to_be_bytes());
                let mut cells = slots.iter().zip(self.written_of(*row));
                if let Err(reason) = cells.try_for_each(|(slot, cell)| slot.write(cell, &mut out)) {
                    out.truncate(start);
                    refusals.push((*row, reason));
                }
                if out.len() >= COPY_BYTES {
                    sink.feed(Bytes::from(std::mem::replace(&mut out, Vec::with_capacity(COPY_BYTES * 2)))).await?;
                }
            }
            out.extend_from_slice(&(-1i16).to_be_bytes());
            sink.feed(out.into()).await?;
            sink.finish().await
        })
    }

    fn execute(&self, rows: &[ParcelRow<'a>], mode: SaveMode, refusals: &mut Refusals<'a>) -> Result<u64, Error> {
        let deletes = mode == SaveMode::Delete;
        let mut arrays = Arrays::new(if deletes { &self.statements.keys } else { &self.statements.slots });
        for row in rows {
            if deletes {
                // What its column can't hold is in no row.
                _ = arrays.add(self.keys_of(*row));
            } else if let Err(reason) = arrays.add(self.written_of(*row)) {
                refusals.push((*row, reason));
            }
        }
        let mut parameters = Parameters::default();
        let sql = self.statements.of(mode, &arrays.bind(&mut parameters));
        let statement = self.session.prepare_for(arrays.len, &sql)?;
        self.session.wait(self.session.client().execute(&statement, &parameters.list()))
    }
}
