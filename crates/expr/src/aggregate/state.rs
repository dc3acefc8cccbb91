//! The running state of one aggregate, for each group. Values are taken in one by one and in order, so that no result
//! depends on how the rows were cut into batches.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, PrimitiveArray};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use flowloom_model::Type;
use flowloom_records::arrays::data_type;
use serde::{Deserialize, Serialize};

use super::kept::{decode, encode, from_keys, to_keys};
use super::{Aggregate, Total};
use crate::kernels::numbers::{POWERS, decimal_to_double, finite, places, within_digits};
use crate::kernels::values;
use crate::problems::{OVERFLOW, Problems};
use crate::{prefetch, sort_rows};

/// With more groups than this, an update asks early for the state that it needs so many rows on.
const GROUPS_IN_CACHE: usize = 1 << 14;
const ROWS_AHEAD: usize = 64;

/// Checkpoints hold the number of the variant, so a new one goes last.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum State {
    Count(Vec<i64>),
    ExactSum(Vec<ExactSum>),
    DoubleSum(Vec<(f64, u64)>),
    Spread(Vec<Spread>),
    Values(Vec<Vec<f64>>),
    /// The least or greatest value, as a number that has the same order.
    Extreme {
        greatest: bool,
        keys: Vec<Option<i128>>,
    },
    /// One value in Arrow's row format. Empty bytes are no value.
    Kept {
        keep: Keep,
        rows: Vec<Vec<u8>>,
    },
    Distinct(Vec<Seen>),
    /// A quarter of the size of an exact sum, which it becomes when a group's sum leaves its range.
    IntegerSum(Vec<i64>),
}

type Seen = HashSet<Box<[u8]>, foldhash::fast::RandomState>;

/// Runs the same code on the states of the groups, whatever their type.
macro_rules! with_states {
    ($state:expr, $states:ident => $body:expr) => {
        match $state {
            State::Count($states) | State::IntegerSum($states) => $body,
            State::ExactSum($states) => $body,
            State::DoubleSum($states) => $body,
            State::Spread($states) => $body,
            State::Values($states) => $body,
            State::Extreme { keys: $states, .. } => $body,
            State::Kept { rows: $states, .. } => $body,
            State::Distinct($states) => $body,
        }
    };
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Keep {
    First,
    Last,
    Least,
    Greatest,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct ExactSum {
    wrapped: i128,
    /// How often the sum wrapped, with its direction. Only the final sum has to fit.
    wraps: i64,
    count: u64,
}

impl ExactSum {
    #[inline]
    pub fn add(&mut self, value: i128) {
        let (sum, wrapped) = self.wrapped.overflowing_add(value);
        if wrapped {
            self.wraps += value.signum() as i64;
        }
        self.wrapped = sum;
        self.count += 1;
    }

    /// Takes out a value that was added.
    #[inline]
    pub fn remove(&mut self, value: i128) {
        self.add(-value);
        self.count -= 2;
    }

    fn total(self) -> Option<i128> {
        within_digits(self.wrapped).filter(|_| self.wraps == 0)
    }

    fn average(self, places: u8) -> Option<f64> {
        let sum = decimal_to_double(self.wrapped, 0) + self.wraps as f64 * 2f64.powi(128);
        (self.count > 0).then(|| sum / (self.count as f64 * POWERS[usize::from(places)] as f64))
    }
}

/// Welford's running mean and sum of squared distances.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    /// Chan's formula for the values of both.
    pub fn united(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        let share = other.count / count;
        let squares = self.squares + other.squares + distance * distance * self.count * share;
        Self { count, mean: self.mean + distance * share, squares }
    }

    pub fn add(&mut self, value: f64) {
        let distance = value - self.mean;
        self.count += 1.0;
        self.mean += distance / self.count;
        self.squares += distance * (value - self.mean);
    }
}

/// Hands `add` each row that is not null, with the state of its group.
#[inline]
fn each<S: Default + Clone>(states: &mut Vec<S>, rows: &Rows, mut add: impl FnMut(&mut S, usize)) {
    states.resize(rows.group_count.max(states.len()), S::default());
    let (states, groups) = (states.as_mut_slice(), rows.groups);
    match &rows.nulls {
        None if rows.group_count <= GROUPS_IN_CACHE => {
            groups.iter().enumerate().for_each(|(row, group)| add(&mut states[*group as usize], row))
        }
        None => {
            for (row, group) in groups.iter().enumerate() {
                if let Some(coming) = groups.get(row + ROWS_AHEAD) {
                    prefetch::value(&states[*coming as usize]);
                }
                add(&mut states[*group as usize], row);
            }
        }
        Some(nulls) => nulls.valid_indices().for_each(|row| add(&mut states[groups[row] as usize], row)),
    }
}

/// As [`each`], for states that own memory, of which `size` tells. Gives by how much that has grown.
fn each_growing<S: Default + Clone>(
    states: &mut Vec<S>,
    rows: &Rows,
    size: impl Fn(&S) -> usize,
    mut add: impl FnMut(&mut S, usize),
) -> usize {
    let mut grown = 0;
    each(states, rows, |state, row| {
        let before = size(state);
        add(state, row);
        grown += size(state) - before;
    });
    grown
}

struct Rows<'a> {
    groups: &'a [u32],
    group_count: usize,
    nulls: Option<arrow::buffer::NullBuffer>,
}

/// The states of these groups. One that was never updated has the starting state.
fn of_groups<S: Default, T>(states: &[S], groups: Range<usize>, result: impl Fn(&S) -> T) -> Vec<T> {
    let empty = S::default();
    groups.map(|group| result(states.get(group).unwrap_or(&empty))).collect()
}

impl State {
    pub fn new(aggregate: Aggregate, input: &Type) -> Self {
        let kept = |keep| State::Kept { keep, rows: Vec::new() };
        match aggregate {
            Aggregate::Count => State::Count(Vec::new()),
            Aggregate::Sum | Aggregate::Average if *input == Type::Double => State::DoubleSum(Vec::new()),
            Aggregate::Sum if *input == Type::Integer => State::IntegerSum(Vec::new()),
            Aggregate::Sum | Aggregate::Average => State::ExactSum(Vec::new()),
            Aggregate::Deviation => State::Spread(Vec::new()),
            Aggregate::Percentile(_) => State::Values(Vec::new()),
            Aggregate::Distinct => State::Distinct(Vec::new()),
            Aggregate::First => kept(Keep::First),
            Aggregate::Last => kept(Keep::Last),
            Aggregate::Min if *input == Type::Text => kept(Keep::Least),
            Aggregate::Max if *input == Type::Text => kept(Keep::Greatest),
            Aggregate::Min | Aggregate::All => State::Extreme { greatest: false, keys: Vec::new() },
            Aggregate::Max | Aggregate::Any | Aggregate::None => State::Extreme { greatest: true, keys: Vec::new() },
        }
    }

    /// What the states take, apart from the memory that they own.
    pub fn bytes(&self) -> usize {
        with_states!(self, states => size_of_val(states.as_slice()))
    }

    /// Gives it the form that no value changes, in which groups are saved and loaded.
    pub fn settle(&mut self) {
        self.widen(&[]);
    }

    /// `wraps` has a group and a direction for each time that a sum of integers left its range.
    fn widen(&mut self, wraps: &[(u32, i64)]) {
        if let State::IntegerSum(sums) = self {
            let exact = |sum: &i64| ExactSum { wrapped: (*sum).into(), ..ExactSum::default() };
            let mut sums: Vec<ExactSum> = sums.iter().map(exact).collect();
            wraps.iter().for_each(|(group, direction)| sums[*group as usize].wrapped += i128::from(*direction) << 64);
            *self = State::ExactSum(sums);
        }
    }

    pub fn save(&self, group: usize, bytes: Vec<u8>) -> postcard::Result<Vec<u8>> {
        with_states!(self, states => postcard::to_extend(&states[group], bytes))
    }

    /// Replaces a group's state, and gives the bytes after it.
    pub fn load<'b>(&mut self, group: usize, bytes: &'b [u8]) -> postcard::Result<&'b [u8]> {
        with_states!(self, states => {
            let (state, rest) = postcard::take_from_bytes(bytes)?;
            states.resize(states.len().max(group + 1), Default::default());
            states[group] = state;
            Ok(rest)
        })
    }

    /// Gives by how much the memory that the states own has grown.
    pub fn update(&mut self, column: &ArrayRef, groups: &[u32], group_count: usize) -> usize {
        let takes_nulls = matches!(self, State::Kept { keep: Keep::First | Keep::Last, .. });
        let nulls = column.logical_nulls().filter(|nulls| nulls.null_count() > 0 && !takes_nulls);
        let rows = &Rows { groups, group_count, nulls };
        let doubles = column.as_primitive_opt::<Float64Type>().map_or(&[][..], |doubles| doubles.values());
        match self {
            State::Count(counts) => each(counts, rows, |count, _| *count += 1),
            State::IntegerSum(sums) => {
                let (integers, mut wraps) = (values::<Int64Type>(column), Vec::new());
                each(sums, rows, |sum, row| {
                    let has_wrapped;
                    (*sum, has_wrapped) = sum.overflowing_add(integers[row]);
                    if has_wrapped {
                        wraps.push((groups[row], integers[row].signum()));
                    }
                });
                if !wraps.is_empty() {
                    self.widen(&wraps);
                }
            }
            State::ExactSum(sums) if *column.data_type() == DataType::Int64 => {
                let integers = values::<Int64Type>(column);
                each(sums, rows, |sum, row| sum.add(integers[row].into()));
            }
            State::ExactSum(sums) => {
                let decimals = values::<Decimal128Type>(column);
                each(sums, rows, |sum, row| sum.add(decimals[row]));
            }
            State::DoubleSum(sums) => each(sums, rows, |sum, row| *sum = (sum.0 + doubles[row], sum.1 + 1)),
            State::Spread(spreads) => each(spreads, rows, |spread, row| spread.add(doubles[row])),
            State::Values(all) => {
                let size = |seen: &Vec<f64>| seen.capacity() * size_of::<f64>();
                return each_growing(all, rows, size, |seen, row| seen.push(doubles[row]));
            }
            State::Extreme { greatest, keys } => {
                let found = to_keys(column);
                each(keys, rows, |best, row| {
                    if best.is_none_or(|best| if *greatest { found[row] > best } else { found[row] < best }) {
                        *best = Some(found[row]);
                    }
                });
            }
            State::Kept { keep, rows: kept } => {
                let encoded = encode(column);
                return each_growing(kept, rows, Vec::capacity, |kept, row| {
                    let value = encoded.row(row).data();
                    let wins = match keep {
                        Keep::First => false,
                        Keep::Last => true,
                        Keep::Least => value < kept.as_slice(),
                        Keep::Greatest => value > kept.as_slice(),
                    };
                    if wins || kept.is_empty() {
                        value.clone_into(kept);
                    }
                });
            }
            State::Distinct(sets) => {
                let (encoded, mut of_values) = (sort_rows(&[(column.clone(), false)]), 0);
                // A table is an eighth larger than its capacity, and has one more byte for each place.
                let size = |seen: &Seen| seen.capacity() * (size_of::<Box<[u8]>>() + 4);
                let of_tables = each_growing(sets, rows, size, |seen, row| {
                    let value = encoded.row(row).data();
                    if !seen.contains(value) {
                        seen.insert(value.into());
                        of_values += value.len().next_multiple_of(size_of::<u128>());
                    }
                });
                return of_tables + of_values;
            }
        }
        0
    }

    pub fn finish(&self, total: &Total, groups: Range<usize>, problems: &mut Problems) -> ArrayRef {
        let is_sum = total.aggregate == Aggregate::Sum;
        let doubles = match self {
            State::Count(totals) | State::IntegerSum(totals) => {
                return Arc::new(Int64Array::from(of_groups(totals, groups, |total| *total)));
            }
            State::Distinct(sets) => {
                return Arc::new(Int64Array::from(of_groups(sets, groups, |set| set.len() as i64)));
            }
            State::Kept { rows, .. } => return decode(rows, groups, &total.output),
            State::Extreme { keys, .. } => {
                let flip = i128::from(total.aggregate == Aggregate::None);
                return from_keys(of_groups(keys, groups, |key| key.map(|key| key ^ flip)), &total.output);
            }
            State::ExactSum(sums) if is_sum => {
                let fits = |sum: &i128| total.output != Type::Integer || i64::try_from(*sum).is_ok();
                let totals = of_groups(sums, groups, |sum| sum.total().filter(fits));
                problems.add(Some(totals.iter().map(Option::is_none).collect()), OVERFLOW);
                return from_keys(totals, &total.output);
            }
            State::ExactSum(sums) => {
                let places = places(&data_type(&total.input));
                of_groups(sums, groups, |sum| sum.average(places))
            }
            State::DoubleSum(sums) if is_sum => of_groups(sums, groups, |(sum, _)| Some(*sum)),
            State::DoubleSum(sums) => of_groups(sums, groups, |(sum, count)| (*count > 0).then(|| sum / *count as f64)),
            State::Spread(spreads) => of_groups(spreads, groups, |spread| {
                (spread.count > 1.0).then(|| (spread.squares / (spread.count - 1.0)).sqrt())
            }),
            State::Values(all) => {
                let fraction = if let Aggregate::Percentile(fraction) = total.aggregate { fraction } else { 0.5 };
                of_groups(all, groups, |seen| percentile(seen.clone(), fraction))
            }
        };
        doubles_of(doubles, problems)
    }
}

/// A result that is not finite has overflowed.
pub fn doubles_of(doubles: Vec<Option<f64>>, problems: &mut Problems) -> ArrayRef {
    problems.add(Some(doubles.iter().map(|value| value.is_some_and(|x| !x.is_finite())).collect()), OVERFLOW);
    Arc::new(doubles.into_iter().map(|value| finite(value?)).collect::<PrimitiveArray<Float64Type>>())
}

/// The value at a place between two neighbours' ranks.
pub fn interpolated(below: f64, above: f64, place: f64) -> f64 {
    below + (above - below) * place.fract()
}

fn percentile(mut values: Vec<f64>, fraction: f64) -> Option<f64> {
    let place = values.len().checked_sub(1)? as f64 * fraction;
    let (_, below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).filter(|_| place.fract() > 0.0).unwrap_or(*below);
    Some(interpolated(*below, above, place))
}
