//! The state of one aggregate over one window. Values leave in the order in which they came, at a cost that does not
//! grow with the window.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{Float64Type, Int64Type};
use flowloom_model::Type;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::kept::{decode, encode, from_keys, to_keys};
use super::state::{ExactSum, Spread, State};
use super::{Aggregate, Total};
use crate::kernels::order::canonical;
use crate::kernels::values;
use crate::prefetch;
use crate::problems::Problems;

#[derive(Clone, Copy)]
pub struct Rule {
    pub aggregate: Aggregate,
    /// Without it no value ever leaves, so none needs to be remembered for that.
    pub slides: bool,
}

pub trait Running: Default + Send + Serialize + DeserializeOwned + 'static {
    type In;
    type Out;

    /// A null row gives any value.
    fn read(column: &ArrayRef) -> Vec<Self::In>;
    fn push(&mut self, value: Option<&Self::In>, rule: Rule);
    /// Asks early for the memory that the next push and pop will touch.
    fn prefetch(&self) {}
    /// Lets the oldest values go, null ones included.
    fn pop(&mut self, count: usize);
    fn result(&mut self, rule: Rule) -> Self::Out;
    fn finish(results: Vec<Self::Out>, total: &Total, problems: &mut Problems) -> ArrayRef;
}

/// A value in a form that has its order.
pub trait Value: Ord + Hash + Clone + Default + Send + Serialize + DeserializeOwned + 'static {
    fn read(column: &ArrayRef) -> Vec<Self>;
    fn write(values: Vec<Option<Self>>, ty: &Type) -> ArrayRef;
}

/// Arrow's row format.
pub type Bytes = Vec<u8>;

impl Value for i64 {
    fn read(column: &ArrayRef) -> Vec<Self> {
        match column.as_primitive_opt::<Int64Type>() {
            Some(integers) => integers.values().to_vec(),
            None => to_keys(column).into_iter().map(|key| key as i64).collect(),
        }
    }

    fn write(values: Vec<Option<Self>>, ty: &Type) -> ArrayRef {
        match ty {
            Type::Integer if values.iter().all(Option::is_some) => {
                Arc::new(Int64Array::from_iter_values(values.into_iter().map(Option::unwrap_or_default)))
            }
            _ => from_keys(values.into_iter().map(|value| value.map(i128::from)).collect(), ty),
        }
    }
}

impl Value for i128 {
    fn read(column: &ArrayRef) -> Vec<Self> {
        to_keys(column)
    }

    fn write(values: Vec<Option<Self>>, ty: &Type) -> ArrayRef {
        from_keys(values, ty)
    }
}

impl Value for Bytes {
    fn read(column: &ArrayRef) -> Vec<Self> {
        encode(column).iter().map(|row| row.data().to_vec()).collect()
    }

    fn write(values: Vec<Option<Self>>, ty: &Type) -> ArrayRef {
        let rows: Vec<Bytes> = values.into_iter().map(Option::unwrap_or_default).collect();
        decode(&rows, 0..rows.len(), ty)
    }
}

/// The count of something that is never null.
#[derive(Default, Serialize, Deserialize)]
pub struct Length(i64);

impl Running for Length {
    type In = ();
    type Out = i64;

    fn read(column: &ArrayRef) -> Vec<()> {
        vec![(); column.len()]
    }

    fn push(&mut self, _: Option<&()>, _: Rule) {
        self.0 += 1;
    }

    fn pop(&mut self, count: usize) {
        self.0 -= count as i64;
    }

    fn result(&mut self, _: Rule) -> i64 {
        self.0
    }

    fn finish(results: Vec<i64>, _: &Total, _: &mut Problems) -> ArrayRef {
        Arc::new(Int64Array::from(results))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Count {
    present: VecDeque<bool>,
    count: i64,
}

impl Running for Count {
    type In = ();
    type Out = i64;

    fn prefetch(&self) {
        prefetch::ends(&self.present);
    }

    fn read(column: &ArrayRef) -> Vec<()> {
        Length::read(column)
    }

    fn push(&mut self, value: Option<&()>, rule: Rule) {
        self.count += i64::from(value.is_some());
        if rule.slides {
            self.present.push_back(value.is_some());
        }
    }

    fn pop(&mut self, count: usize) {
        (0..count).for_each(|_| self.count -= i64::from(self.present.pop_front() == Some(true)));
    }

    fn result(&mut self, _: Rule) -> i64 {
        self.count
    }

    fn finish(results: Vec<i64>, total: &Total, problems: &mut Problems) -> ArrayRef {
        Length::finish(results, total, problems)
    }
}

/// Whole numbers can be taken out of a sum again without a trace.
#[derive(Default, Serialize, Deserialize)]
pub struct Exact<V> {
    values: VecDeque<Option<V>>,
    sum: ExactSum,
}

impl<V: Value + Copy + Into<i128>> Running for Exact<V> {
    type In = V;
    type Out = ExactSum;

    fn prefetch(&self) {
        prefetch::ends(&self.values);
    }

    fn read(column: &ArrayRef) -> Vec<V> {
        V::read(column)
    }

    fn push(&mut self, value: Option<&V>, rule: Rule) {
        value.into_iter().for_each(|value| self.sum.add((*value).into()));
        if rule.slides {
            self.values.push_back(value.copied());
        }
    }

    fn pop(&mut self, count: usize) {
        (0..count).filter_map(|_| self.values.pop_front()?).for_each(|value| self.sum.remove(value.into()));
    }

    fn result(&mut self, _: Rule) -> ExactSum {
        self.sum
    }

    fn finish(results: Vec<ExactSum>, total: &Total, problems: &mut Problems) -> ArrayRef {
        let all = 0..results.len();
        State::ExactSum(results).finish(total, all, problems)
    }
}

/// A summary of doubles that can be put together from the summaries of two stretches.
pub trait Fold: Copy + Default + Send + Serialize + DeserializeOwned + 'static {
    fn add(&mut self, value: f64);
    fn merged(self, later: Self) -> Self;
    fn state(all: Vec<Self>) -> State;
}

impl Fold for (f64, u64) {
    fn add(&mut self, value: f64) {
        *self = self.merged((value, 1));
    }

    fn merged(self, later: Self) -> Self {
        (self.0 + later.0, self.1 + later.1)
    }

    fn state(all: Vec<Self>) -> State {
        State::DoubleSum(all)
    }
}

impl Fold for Spread {
    fn add(&mut self, value: f64) {
        Spread::add(self, value);
    }

    fn merged(self, later: Self) -> Self {
        self.united(later)
    }

    fn state(all: Vec<Self>) -> State {
        State::Spread(all)
    }
}

/// A queue made of two stacks. Nothing is ever subtracted, so a value that has left leaves no rounding error behind.
#[derive(Default, Serialize, Deserialize)]
pub struct Folded<F> {
    /// The last entry sums up all the older values, the one before it all but the oldest, and so on.
    older: Vec<F>,
    newer: Vec<Option<f64>>,
    of_newer: F,
}

impl<F: Fold> Running for Folded<F> {
    type In = f64;
    type Out = F;

    fn read(column: &ArrayRef) -> Vec<f64> {
        values::<Float64Type>(column).to_vec()
    }

    fn push(&mut self, value: Option<&f64>, rule: Rule) {
        value.into_iter().for_each(|value| self.of_newer.add(*value));
        if rule.slides {
            self.newer.push(value.copied());
        }
    }

    fn pop(&mut self, mut count: usize) {
        if count > self.older.len() {
            count -= self.older.len();
            self.older.clear();
            let mut so_far = F::default();
            for value in self.newer.drain(..).rev() {
                value.into_iter().for_each(|value| so_far.add(value));
                self.older.push(so_far);
            }
            self.of_newer = F::default();
        }
        self.older.truncate(self.older.len() - count);
    }

    fn result(&mut self, _: Rule) -> F {
        self.older.last().map_or(self.of_newer, |older| older.merged(self.of_newer))
    }

    fn finish(results: Vec<F>, total: &Total, problems: &mut Problems) -> ArrayRef {
        let all = 0..results.len();
        F::state(results).finish(total, all, problems)
    }
}

/// The values that no later one beats, with their numbers. The first is the best.
#[derive(Default, Serialize, Deserialize)]
pub struct Extreme<V> {
    candidates: VecDeque<(V, u32)>,
    /// The numbers of the oldest value and of the next. They may wrap around.
    oldest: u32,
    next: u32,
}

impl<V: Value> Running for Extreme<V> {
    type In = V;
    type Out = Option<V>;

    fn prefetch(&self) {
        prefetch::ends(&self.candidates);
    }

    fn read(column: &ArrayRef) -> Vec<V> {
        V::read(column)
    }

    #[inline]
    fn push(&mut self, value: Option<&V>, rule: Rule) {
        if let Some(value) = value {
            let least = matches!(rule.aggregate, Aggregate::Min | Aggregate::All);
            let is_beaten = |(other, _): &mut (V, u32)| if least { *value <= *other } else { *value >= *other };
            while self.candidates.pop_back_if(is_beaten).is_some() {}
            if rule.slides || self.candidates.is_empty() {
                self.candidates.push_back((value.clone(), self.next));
            }
        }
        self.next = self.next.wrapping_add(1);
    }

    #[inline]
    fn pop(&mut self, count: usize) {
        let oldest = self.oldest;
        while self.candidates.pop_front_if(|(_, number)| (number.wrapping_sub(oldest) as usize) < count).is_some() {}
        self.oldest = oldest.wrapping_add(count as u32);
    }

    #[inline]
    fn result(&mut self, _: Rule) -> Option<V> {
        self.candidates.front().map(|(value, _)| value.clone())
    }

    fn finish(results: Vec<Option<V>>, total: &Total, _: &mut Problems) -> ArrayRef {
        let best = V::write(results, &total.output);
        match best.as_boolean_opt().filter(|_| total.aggregate == Aggregate::None) {
            Some(any) => Arc::new(arrow::array::BooleanArray::new(!any.values(), any.nulls().cloned())),
            None => best,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct First<V>(VecDeque<Option<V>>);

impl<V: Value> Running for First<V> {
    type In = V;
    type Out = Option<V>;

    fn prefetch(&self) {
        prefetch::ends(&self.0);
    }

    fn read(column: &ArrayRef) -> Vec<V> {
        V::read(column)
    }

    fn push(&mut self, value: Option<&V>, rule: Rule) {
        if rule.slides || self.0.is_empty() {
            self.0.push_back(value.cloned());
        }
    }

    fn pop(&mut self, count: usize) {
        self.0.drain(..count);
    }

    fn result(&mut self, _: Rule) -> Option<V> {
        self.0.front()?.clone()
    }

    fn finish(results: Vec<Option<V>>, total: &Total, _: &mut Problems) -> ArrayRef {
        V::write(results, &total.output)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Last<V>(Option<V>);

impl<V: Value> Running for Last<V> {
    type In = V;
    type Out = Option<V>;

    fn read(column: &ArrayRef) -> Vec<V> {
        V::read(column)
    }

    fn push(&mut self, value: Option<&V>, _: Rule) {
        self.0 = value.cloned();
    }

    fn pop(&mut self, _: usize) {}

    fn result(&mut self, _: Rule) -> Option<V> {
        self.0.clone()
    }

    fn finish(results: Vec<Option<V>>, total: &Total, _: &mut Problems) -> ArrayRef {
        V::write(results, &total.output)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(bound = "V: Value")]
pub struct Distinct<V> {
    values: VecDeque<Option<V>>,
    occurrences: HashMap<V, u64, foldhash::fast::RandomState>,
}

impl<V: Value> Running for Distinct<V> {
    type In = V;
    type Out = i64;

    fn prefetch(&self) {
        prefetch::ends(&self.values);
    }

    fn read(column: &ArrayRef) -> Vec<V> {
        V::read(&canonical(column))
    }

    fn push(&mut self, value: Option<&V>, rule: Rule) {
        if let Some(value) = value {
            *self.occurrences.entry(value.clone()).or_default() += 1;
        }
        if rule.slides {
            self.values.push_back(value.cloned());
        }
    }

    fn pop(&mut self, count: usize) {
        for value in (0..count).filter_map(|_| self.values.pop_front()?) {
            if let std::collections::hash_map::Entry::Occupied(mut entry) = self.occurrences.entry(value) {
                *entry.get_mut() -= 1;
                if *entry.get() == 0 {
                    entry.remove();
                }
            }
        }
    }

    fn result(&mut self, _: Rule) -> i64 {
        self.occurrences.len() as i64
    }

    fn finish(results: Vec<i64>, total: &Total, problems: &mut Problems) -> ArrayRef {
        Length::finish(results, total, problems)
    }
}
