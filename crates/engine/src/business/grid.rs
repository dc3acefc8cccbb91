//! Finds the rows whose cells match a record, in about the same time for five rows as for five thousand.
//!
//! The constants of a column cut its values into stretches: each constant, what lies between them, and null. Every
//! stretch has a bit for each row that it satisfies, so a record takes one search a column and a few ANDs.

use std::collections::HashMap;
use std::ops::{Bound, Range};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::row::Rows;
use flowloom_expr::{Conversion, Expr, Failures, Frame, Scope, common_type, sort_rows};
use flowloom_model::{Edit, Fault, Type};

use super::cell::{self, Test};
use crate::matching::{KeySet, Keys};
use crate::site::Site;

/// How much memory a grid's bits may take.
const MAX_BYTES: usize = 256 << 20;

/// With fewer constants or records, searching is quicker than hashing.
const FEW: usize = 6;

/// A cell's field, for markers, and its text.
pub type Cell<'a> = (String, &'a str);

pub struct Column {
    /// The type in which its input and its cells are compared.
    pub ty: Type,
    pub input_type: Type,
    /// The distinct constants that are not null, in order, each with its sort key.
    pub constants: Vec<(Box<[u8]>, ArrayRef)>,
    /// For each stretch, the words from its first bit to its last.
    spans: Vec<Range<usize>>,
    /// For each stretch, one bit for each row. A cell that is not constant has its bit in all of them.
    bits: Vec<u64>,
    /// The values that can differ between records, and the cells that have any, by row.
    values: Vec<Expr>,
    pub varying: HashMap<usize, Vec<Test<usize>>>,
    /// The cells as they read, where the checker explains.
    texts: Vec<String>,
}

pub struct Grid {
    pub columns: Vec<Column>,
    pub rows: usize,
}

fn key_of(value: &ArrayRef) -> Box<[u8]> {
    sort_rows(&[(value.clone(), false)]).row(0).data().into()
}

pub fn converted(values: &ArrayRef, from: &Type, to: &Type, failures: &mut Failures) -> ArrayRef {
    Conversion::new(from, to)
        .map_or_else(|| values.clone(), |to| to.apply(&values.clone().into(), "value", failures).array().clone())
}

impl Column {
    /// `input` is the type of what the cells test.
    pub fn plan(site: &mut Site<'_>, scope: &Scope, input: &Type, cells: &[Cell<'_>]) -> Self {
        let (mut ty, mut values, mut known) = (input.clone(), Vec::new(), HashMap::new());
        let mut compile = |(field, text): &Cell<'_>, bytes: Range<usize>| {
            let written = text[bytes.clone()].to_owned();
            site.compiler.part(bytes.start, |compiler| compiler.mention(field, &written, scope));
            known.get(&written).copied().unwrap_or_else(|| {
                let earlier = site.compiler.faults.len();
                let value = site.compiler.part(bytes.start, |compiler| compiler.expression(field, &written, scope));
                site.compiler.faults[earlier..].iter_mut().for_each(|fault| widen_to_cell(fault, text, &bytes));
                match common_type(&ty, value.ty()).filter(Type::is_scalar) {
                    _ if *value.ty() == Type::Unknown => {}
                    Some(common) => ty = common,
                    None => {
                        let message =
                            format!("{} is {}, which can't be compared with {ty}.", written.trim(), value.ty());
                        site.report(Fault::error("type_clash", message).at(field).spanning(text, bytes));
                    }
                }
                values.push(value);
                known.extend((site.compiler.faults.len() == earlier).then_some((written, values.len() - 1)));
                values.len() - 1
            })
        };
        let tests = |cell: &Cell<'_>| {
            cell::tests(cell.1).into_iter().map(|test| test.map(|bytes| compile(cell, bytes))).collect()
        };
        let tests: Vec<Vec<Test<usize>>> = cells.iter().map(tests).collect();
        let mut column = Self {
            ty,
            input_type: input.clone(),
            texts: cells.iter().filter(|_| site.checker.explains).map(|(_, text)| text.trim().into()).collect(),
            constants: Vec::new(),
            spans: Vec::new(),
            bits: Vec::new(),
            values,
            varying: HashMap::new(),
        };
        if column.ty != Type::Unknown && !site.compiler.faults.iter().any(Fault::is_error) {
            column.index(site, tests);
        }
        column
    }

    fn index(&mut self, site: &mut Site<'_>, tests: Vec<Vec<Test<usize>>>) {
        let constant = |value: &Expr| {
            let mut failures = Failures::new(1);
            Some(converted(value.as_constant()?, value.ty(), &self.ty, &mut failures)).filter(|_| failures.is_empty())
        };
        let constants: Vec<Option<ArrayRef>> = self.values.iter().map(constant).collect();
        let present = constants.iter().flatten().filter(|value| value.logical_null_count() == 0);
        self.constants = present.map(|value| (key_of(value), value.clone())).collect();
        self.constants.sort_by(|a, b| a.0.cmp(&b.0));
        self.constants.dedup_by(|a, b| a.0 == b.0);
        let (words, null) = (tests.len().div_ceil(64), self.null_stretch());
        if (null + 1) * words * size_of::<u64>() > MAX_BYTES {
            return site.error(
                "too_large",
                "",
                "There are too many rows and different values here. Split them over two rules.",
            );
        }
        let stretch =
            |value: &ArrayRef| if value.logical_null_count() > 0 { null } else { self.stretch_of(&key_of(value)) };
        let stretches: Vec<Option<usize>> = constants.iter().map(|value| value.as_ref().map(stretch)).collect();
        // First each bit marks where its row starts or stops to match. A running XOR then fills the stretches between.
        self.bits = vec![0; (null + 2) * words];
        for (row, tests) in tests.into_iter().enumerate() {
            let ranges = matching_stretches(&tests, &stretches, null).unwrap_or_else(|| {
                self.varying.insert(row, tests);
                std::iter::once(0..null + 1).collect()
            });
            let mut covered = 0;
            for range in ranges {
                let range = range.start.max(covered)..range.end;
                if !range.is_empty() {
                    [range.start, range.end]
                        .iter()
                        .for_each(|edge| self.bits[edge * words + row / 64] ^= 1 << (row % 64));
                    covered = range.end;
                }
            }
        }
        (words..self.bits.len()).for_each(|index| self.bits[index] ^= self.bits[index - words]);
        let span = |rows: &[u64]| {
            let is_set = |word: &u64| *word != 0;
            rows.iter().position(is_set).unwrap_or(0)..rows.iter().rposition(is_set).map_or(0, |last| last + 1)
        };
        self.spans = (0..=null).map(|stretch| span(self.rows_of(stretch, words))).collect();
    }

    /// It comes after all others. Stretch 2n + 1 is constant n, and stretch 2n what lies below that.
    pub fn null_stretch(&self) -> usize {
        self.constants.len() * 2 + 1
    }

    fn stretch_of(&self, key: &[u8]) -> usize {
        self.constants
            .binary_search_by(|(constant, _)| (**constant).cmp(key))
            .map_or_else(|above| above * 2, |equal| equal * 2 + 1)
    }

    /// Each record's stretch. Among many constants, each different value is searched for once.
    fn stretches(&self, values: &Values) -> Vec<usize> {
        let stretch = |record: usize| values.key(record).map_or(self.null_stretch(), |key| self.stretch_of(key));
        let len = values.array.len();
        if len.min(self.constants.len()) < FEW {
            return (0..len).map(stretch).collect();
        }
        let (numbers, firsts) = KeySet::default().insert(&Keys::new(std::slice::from_ref(&values.array), len));
        let found: Vec<usize> = firsts.iter().map(|record| stretch(*record as usize)).collect();
        numbers.iter().map(|number| found[*number as usize]).collect()
    }

    pub fn is_indexed(&self) -> bool {
        !self.bits.is_empty()
    }

    pub fn rows_of(&self, stretch: usize, words: usize) -> &[u64] {
        &self.bits[stretch * words..][..words]
    }
}

/// A fault in one value of a cell, as a fault of the whole cell.
fn widen_to_cell(fault: &mut Fault, text: &str, bytes: &Range<usize>) {
    let before = text[..bytes.start].chars().count();
    fault.span = fault.span.map(|span| span.map(|offset| offset + before));
    if let Some(Edit::Set { value: serde_json::Value::String(value), .. }) = fault.fix.as_mut().map(|fix| &mut fix.edit)
    {
        *value = format!("{}{value}{}", &text[..bytes.start], &text[bytes.end..]);
    }
}

/// By rising start. There are none to give when a value is not constant.
fn matching_stretches(tests: &[Test<usize>], stretches: &[Option<usize>], null: usize) -> Option<Vec<Range<usize>>> {
    let mut ranges = Vec::from_iter(tests.is_empty().then_some(0..null + 1));
    for test in tests {
        match test.clone().map(|value| stretches[value]) {
            Test::Equal(at) => ranges.push(at?..at? + 1),
            Test::NotEqual(at) => ranges.extend([0..at?, at? + 1..null + 1]),
            Test::Within(low, high) => {
                let edge = |bound: Bound<Option<usize>>, open: usize, past: bool| match bound {
                    Bound::Unbounded => Some(Some(open)),
                    Bound::Included(at) | Bound::Excluded(at) if at? == null => Some(None),
                    Bound::Included(at) => Some(Some(at? + usize::from(past))),
                    Bound::Excluded(at) => Some(Some(at? + usize::from(!past))),
                };
                ranges.extend(edge(low, 0, false)?.zip(edge(high, null, true)?).map(|(start, end)| start..end));
            }
        }
    }
    ranges.sort_by_key(|range| range.start);
    Some(ranges)
}

/// One value for each record, comparable as bytes.
struct Values {
    array: ArrayRef,
    nulls: Option<NullBuffer>,
    keys: Rows,
    failures: Failures,
}

impl Values {
    fn new(array: &ArrayRef, from: &Type, to: &Type, mut failures: Failures) -> Self {
        let array = converted(array, from, to, &mut failures);
        Self { nulls: array.logical_nulls(), keys: sort_rows(&[(array.clone(), false)]), array, failures }
    }

    fn key(&self, record: usize) -> Option<&[u8]> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(record)).then(|| self.keys.row(record).data())
    }
}

impl Grid {
    pub fn words(&self) -> usize {
        self.rows.div_ceil(64)
    }

    /// Calls `hit` with each record and the rows that match it, in order: only the first, or `all`.
    pub fn find(
        &self,
        inputs: &[ArrayRef],
        all: bool,
        frame: &Frame<'_>,
        failures: &mut Failures,
        mut hit: impl FnMut(usize, usize),
    ) {
        let (len, words) = (frame.record.len(), self.words());
        let input =
            |(column, input): (&Column, _)| Values::new(input, &column.input_type, &column.ty, Failures::new(len));
        let inputs: Vec<Values> = self.columns.iter().zip(inputs).map(input).collect();
        inputs
            .iter()
            .flat_map(|input| input.failures.iter())
            .for_each(|(record, message)| failures.fail(record, message));
        let searched = self.columns.iter().zip(&inputs).take_while(|_| words > 0);
        let stretches: Vec<Vec<usize>> = searched.map(|(column, input)| column.stretches(input)).collect();
        let varies = self.columns.iter().any(|column| !column.varying.is_empty());
        let (mut evaluated, mut candidates) = (HashMap::new(), Vec::with_capacity(inputs.len()));
        for record in 0..len {
            candidates.clear();
            let mut span = 0..words;
            for (column, stretches) in self.columns.iter().zip(&stretches) {
                let stretch = stretches[record];
                candidates.push(column.rows_of(stretch, words));
                span = span.start.max(column.spans[stretch].start)..span.end.min(column.spans[stretch].end);
            }
            'words: for word in span {
                let mut bits = candidates.iter().fold(u64::MAX, |bits, rows| bits & rows[word]);
                while bits != 0 {
                    let row = word * 64 + bits.trailing_zeros() as usize;
                    bits &= bits - 1;
                    if row < self.rows && (!varies || self.holds(row, record, &inputs, frame, &mut evaluated, failures))
                    {
                        hit(record, row);
                        if !all {
                            break 'words;
                        }
                    }
                }
            }
        }
    }

    /// Whether the row's cells that are not constant match. A value fails a record only when it is needed for it.
    fn holds(
        &self,
        row: usize,
        record: usize,
        inputs: &[Values],
        frame: &Frame<'_>,
        evaluated: &mut HashMap<(usize, usize), Values>,
        failures: &mut Failures,
    ) -> bool {
        let mut columns = self.columns.iter().zip(inputs).enumerate();
        columns.all(|(index, (column, input))| column.holds((index, row), record, input, frame, evaluated, failures))
    }

    /// For the frame's one record: whether each of a row's cells that is not empty matches, and that in words.
    pub fn explain(&self, row: usize, inputs: &[Expr], frame: &Frame<'_>) -> Vec<(bool, String)> {
        let cell = |(column, input): (&Column, &Expr)| {
            let (text, failures) = (column.texts.get(row).filter(|text| !text.is_empty())?, &mut Failures::new(1));
            let value = Values::new(&input.evaluate(frame, failures), &column.input_type, &column.ty, Failures::new(1));
            let stretch = value.key(0).map_or(column.null_stretch(), |key| column.stretch_of(key));
            let holds = column.rows_of(stretch, self.words())[row / 64] >> (row % 64) & 1 == 1
                && column.holds((0, row), 0, &value, frame, &mut HashMap::new(), failures);
            let cell = text.replace(">=", "≥").replace("<=", "≤").replace("!=", "≠");
            let cell = if text.contains('"') { text } else { &cell };
            Some((holds, format!("{} {} {cell}", input.with_value(frame), if holds { "fits" } else { "does not fit" })))
        };
        self.columns.iter().zip(inputs).filter_map(cell).collect()
    }
}

impl Column {
    /// `index` tells this column's evaluated values from those of the others.
    fn holds(
        &self,
        (index, row): (usize, usize),
        record: usize,
        input: &Values,
        frame: &Frame<'_>,
        evaluated: &mut HashMap<(usize, usize), Values>,
        failures: &mut Failures,
    ) -> bool {
        let Some(tests) = self.varying.get(&row) else { return true };
        tests.iter().any(|test| {
            let test = test.clone().map(|value| {
                let values = evaluated.entry((index, value)).or_insert_with(|| {
                    let (value, mut failures) = (&self.values[value], Failures::new(frame.record.len()));
                    Values::new(&value.evaluate(frame, &mut failures), value.ty(), &self.ty, failures)
                });
                values.failures.reason(record).into_iter().for_each(|message| failures.fail(record, message));
                values
                    .key(record)
                    .zip(input.key(record))
                    .map(|(value, input)| input.cmp(value))
                    .ok_or(values.key(record) == input.key(record))
            });
            passes(test)
        })
    }
}

/// Each value of the test is how the input compares with it or, where either is null, whether both are.
fn passes(test: Test<Result<std::cmp::Ordering, bool>>) -> bool {
    let equal =
        |compared: Result<std::cmp::Ordering, bool>| compared.map_or_else(|both_null| both_null, |order| order.is_eq());
    let inside = |bound: Bound<Result<std::cmp::Ordering, bool>>, side| match bound {
        Bound::Unbounded => true,
        Bound::Included(compared) => compared.is_ok_and(|order| order == side || order.is_eq()),
        Bound::Excluded(compared) => compared == Ok(side),
    };
    match test {
        Test::Equal(compared) => equal(compared),
        Test::NotEqual(compared) => !equal(compared),
        Test::Within(low, high) => inside(low, std::cmp::Ordering::Greater) && inside(high, std::cmp::Ordering::Less),
    }
}
