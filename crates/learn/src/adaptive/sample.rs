//! The bounded sample of responses that a model is fitted on.

use std::collections::BTreeMap;

use flowloom_records::mix;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::predictors::{Predictor, Value};

/// About the most positives, and the most negatives, that are kept. Rare responses thus all stay.
const PER_OUTCOME: f64 = 20_000.0;
/// Older responses are forgotten, so that a model follows changing tastes.
const HORIZON: u64 = 200_000;
/// The NaN for a response whose decision did not have the predictor, which is not the same as a missing value.
const UNRECORDED: u64 = 0x7ff8_0000_0000_0001;

pub fn unrecorded() -> f64 {
    f64::from_bits(UNRECORDED)
}

pub fn is_recorded(cell: f64) -> bool {
    cell.to_bits() != UNRECORDED
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Row {
    /// The response's place among all that the model learned.
    pub number: u64,
    pub positive: bool,
    /// How many responses this one stands for.
    pub weight: f32,
}

impl Row {
    pub fn counts(&self) -> Counts {
        let weight = self.weight.into();
        if self.positive { Counts::new(weight, 0.0) } else { Counts::new(0.0, weight) }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Column {
    pub cells: Vec<f64>,
    /// The text of each hash.
    pub labels: BTreeMap<u64, String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    pub rows: Vec<Row>,
    /// One for each predictor.
    pub columns: Vec<Column>,
}

impl Sample {
    pub fn counts(&self) -> Counts {
        self.rows.iter().map(Row::counts).sum()
    }

    pub fn cells(&self) -> Vec<&[f64]> {
        self.columns.iter().map(|column| &column.cells[..]).collect()
    }

    /// Keeps the columns of the predictors that remain, and starts those of new ones.
    pub fn rearrange(&mut self, from: &[Predictor], to: &[Predictor]) {
        let column = |predictor| match from.iter().position(|known| known == predictor) {
            Some(index) => self.columns[index].clone(),
            None => Column { cells: vec![unrecorded(); self.rows.len()], ..Column::default() },
        };
        self.columns = to.iter().map(column).collect();
    }

    pub fn push(&mut self, number: u64, positive: bool, values: &[Option<Value>]) {
        self.rows.push(Row { number, positive, weight: 1.0 });
        for (column, value) in self.columns.iter_mut().zip(values) {
            let cell = value.map_or(unrecorded(), Value::cell);
            column.cells.push(cell);
            if let Some(Value::Text(text) | Value::LongText(text, _)) = *value {
                column.labels.entry(cell as u64).or_insert_with(|| text.to_owned());
            }
        }
    }

    /// Drops responses by lot and raises the weight of the others, so that every rate stays unbiased.
    pub fn thin(&mut self, evidence: u64) {
        let recent = |row: &Row| row.number + HORIZON >= evidence;
        let counts: Counts = self.rows.iter().filter(|row| recent(row)).map(Row::counts).sum();
        let stays = |row: &mut Row| {
            let alike = if row.positive { counts.positives } else { counts.negatives };
            row.weight = row.weight.max((alike / PER_OUTCOME) as f32);
            recent(row) && mix(row.number, 0) as f64 * f64::from(row.weight) <= u64::MAX as f64
        };
        let kept: Vec<bool> = self.rows.iter_mut().map(stays).collect();
        if !kept.contains(&false) {
            return;
        }
        keep(&mut self.rows, &kept);
        for column in &mut self.columns {
            keep(&mut column.cells, &kept);
            if !column.labels.is_empty() {
                let shown: HashSet<u64> = column.cells.iter().map(|&cell| cell as u64).collect();
                column.labels.retain(|hash, _| shown.contains(hash));
            }
        }
    }

    /// A column's distinct values in rising order, without the missing one.
    pub fn tally(&self, cells: &[f64]) -> Vec<Tally> {
        let mut known: Vec<(f64, &Row)> =
            cells.iter().copied().zip(&self.rows).filter(|(cell, _)| !cell.is_nan()).collect();
        known.sort_by(|a, b| a.0.total_cmp(&b.0));
        let tally = |same: &[(f64, &Row)]| Tally {
            cell: same[0].0,
            rows: same.len(),
            counts: same.iter().map(|(_, row)| row.counts()).sum(),
        };
        known.chunk_by(|a, b| a.0 == b.0).map(tally).collect()
    }
}

pub struct Tally {
    pub cell: f64,
    pub rows: usize,
    pub counts: Counts,
}

fn keep<T>(values: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    values.retain(|_| kept.next() == Some(&true));
}
