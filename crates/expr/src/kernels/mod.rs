//! Work on whole columns. A column of one value stands for all rows, on any side of any kernel.

pub mod compare;
pub mod lists;
pub mod numbers;
pub mod order;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Datum, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use flowloom_records::{allowance, arrays};

use crate::problems::Problems;

/// Where a row's value is in a column.
pub fn at(values: &impl Array, row: usize) -> usize {
    if values.len() == 1 { 0 } else { row }
}

/// The length of a result whose arguments have these lengths.
pub fn common_len(lengths: impl IntoIterator<Item = usize>) -> usize {
    lengths.into_iter().find(|len| *len != 1).unwrap_or(1)
}

pub fn rows_of(columns: &[ArrayRef]) -> usize {
    common_len(columns.iter().map(|column| column.len()))
}

pub fn stretch(values: &ArrayRef, len: usize) -> ArrayRef {
    if values.len() == len { values.clone() } else { arrays::take(values, &vec![0; len].into()) }
}

pub fn stretch_bits(bits: &BooleanBuffer, len: usize) -> BooleanBuffer {
    match bits.len() == len {
        true => bits.clone(),
        false if bits.has_true() => BooleanBuffer::new_set(len),
        false => BooleanBuffer::new_unset(len),
    }
}

pub fn both(a: &BooleanBuffer, b: &BooleanBuffer) -> BooleanBuffer {
    let len = common_len([a.len(), b.len()]);
    &stretch_bits(a, len) & &stretch_bits(b, len)
}

pub fn either(a: &BooleanBuffer, b: &BooleanBuffer) -> BooleanBuffer {
    let len = common_len([a.len(), b.len()]);
    &stretch_bits(a, len) | &stretch_bits(b, len)
}

pub fn booleans(bits: BooleanBuffer) -> ArrayRef {
    Arc::new(BooleanArray::new(bits, None))
}

/// The rows that are true. Null counts as false.
pub fn truth(values: &dyn Array) -> BooleanBuffer {
    match (values.as_boolean_opt(), values.nulls()) {
        (Some(values), Some(nulls)) => values.values() & nulls.inner(),
        (Some(values), None) => values.values().clone(),
        (None, _) => BooleanBuffer::new_unset(values.len()),
    }
}

/// The rows that are not null.
pub fn present(values: &dyn Array) -> BooleanBuffer {
    values.logical_nulls().map_or_else(|| BooleanBuffer::new_set(values.len()), NullBuffer::into_inner)
}

/// Null where any of the columns is.
pub fn any_null<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>, len: usize) -> Option<NullBuffer> {
    let nulls = columns.into_iter().filter_map(|column| column.logical_nulls()).filter(|nulls| nulls.null_count() > 0);
    nulls.map(|nulls| stretch_bits(nulls.inner(), len)).reduce(|a, b| &a & &b).map(NullBuffer::new)
}

/// A column as an operand of Arrow's kernels.
pub struct Operand<'a>(pub &'a ArrayRef);

impl Datum for Operand<'_> {
    fn get(&self) -> (&dyn Array, bool) {
        (self.0.as_ref(), self.0.len() == 1)
    }
}

pub fn values<T: ArrowPrimitiveType>(column: &ArrayRef) -> &[T::Native] {
    column.as_primitive::<T>().values()
}

pub fn text_at(column: &ArrayRef, row: usize) -> Option<&str> {
    let texts = column.as_string_view();
    let row = at(texts, row);
    texts.is_valid(row).then(|| texts.value(row))
}

pub fn integer_at(column: &ArrayRef, row: usize) -> Option<i64> {
    let integers = column.as_primitive::<Int64Type>();
    let row = at(integers, row);
    integers.is_valid(row).then(|| integers.value(row))
}

/// A kernel's values, and the rows for which it had none.
pub struct Mapped<T: ArrowPrimitiveType> {
    values: PrimitiveArray<T>,
    failed: Option<BooleanBuffer>,
}

impl<T: ArrowPrimitiveType> Mapped<T> {
    fn new(values: Vec<T::Native>, nulls: Option<NullBuffer>, failed: Option<BooleanBuffer>) -> Self {
        let failed = failed.map(|rows| nulls.as_ref().map_or(rows.clone(), |nulls| &rows & nulls.inner()));
        Self { values: PrimitiveArray::new(values.into(), nulls), failed }
    }

    /// Gives a decimal its places, or an instant its zone.
    pub fn typed(self, data_type: DataType) -> Self {
        Self { values: self.values.with_data_type(data_type), ..self }
    }

    pub fn or_fail(self, reason: &'static str, problems: &mut Problems) -> ArrayRef {
        problems.add(self.failed, reason);
        Arc::new(self.values)
    }

    /// The message shows the value of `culprit` before the reason.
    pub fn or_blame(self, culprit: &ArrayRef, reason: &'static str, problems: &mut Problems) -> ArrayRef {
        problems.add_about(self.failed, Some(culprit), reason);
        Arc::new(self.values)
    }
}

/// Notes that a value is missing without leaving the loop. Only then are the failed rows looked for.
#[inline(always)]
fn settle<T: Default>(value: Option<T>, failed: &mut bool) -> T {
    *failed |= value.is_none();
    value.unwrap_or_default()
}

/// `each` also sees the arbitrary values that lie under nulls, and must not panic on them.
pub fn map<A: ArrowPrimitiveType, T: ArrowPrimitiveType>(
    column: &ArrayRef,
    each: impl Fn(A::Native) -> Option<T::Native>,
) -> Mapped<T> {
    let (source, mut failed) = (values::<A>(column), false);
    let mapped = source.iter().map(|value| settle(each(*value), &mut failed)).collect();
    let failed = failed.then(|| source.iter().map(|value| each(*value).is_none()).collect());
    Mapped::new(mapped, column.nulls().cloned(), failed)
}

pub fn map_pairs<A: ArrowPrimitiveType, B: ArrowPrimitiveType, T: ArrowPrimitiveType>(
    left: &ArrayRef,
    right: &ArrayRef,
    each: impl Fn(A::Native, B::Native) -> Option<T::Native>,
) -> Mapped<T> {
    let (a, b, mut failed) = (values::<A>(left), values::<B>(right), false);
    let mapped: Vec<T::Native> = match (a, b) {
        (_, &[b]) => a.iter().map(|a| settle(each(*a, b), &mut failed)).collect(),
        (&[a], _) => b.iter().map(|b| settle(each(a, *b), &mut failed)).collect(),
        _ => a.iter().zip(b).map(|(a, b)| settle(each(*a, *b), &mut failed)).collect(),
    };
    let fails = |row| each(a[at(left, row)], b[at(right, row)]).is_none();
    let failed = failed.then(|| (0..mapped.len()).map(fails).collect());
    let nulls = any_null([left, right], mapped.len());
    Mapped::new(mapped, nulls, failed)
}

/// Calls `each` for the rows in which no argument is null.
pub fn map_rows<T: ArrowPrimitiveType>(
    arguments: &[ArrayRef],
    mut each: impl FnMut(usize) -> Option<T::Native>,
) -> Mapped<T> {
    let len = rows_of(arguments);
    let (nulls, mut mapped) = (any_null(arguments, len), vec![T::Native::default(); len]);
    let fails =
        |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) && each(row).map(|v| mapped[row] = v).is_none();
    let failed = BooleanBuffer::collect_bool(len, fails);
    Mapped::new(mapped, nulls, Some(failed))
}

/// `then` where the mask is set, and `otherwise` elsewhere.
pub fn choose(mask: &BooleanBuffer, then: &ArrayRef, otherwise: &ArrayRef) -> ArrayRef {
    if !mask.has_false() {
        return then.clone();
    }
    if !mask.has_true() {
        return otherwise.clone();
    }
    match then.data_type() {
        DataType::Int64 => choose_numbers::<Int64Type>(mask, then, otherwise),
        DataType::Float64 => choose_numbers::<Float64Type>(mask, then, otherwise),
        DataType::Decimal128(..) => choose_numbers::<Decimal128Type>(mask, then, otherwise),
        _ => {
            let steps = [otherwise, then].map(|side| usize::from(side.len() > 1));
            let picks = mask.iter().map(usize::from).enumerate().map(|(row, side)| (side, row * steps[side]));
            interleave(&[otherwise.clone(), then.clone()], &picks.collect::<Vec<_>>())
        }
    }
}

fn choose_numbers<T: ArrowPrimitiveType>(mask: &BooleanBuffer, then: &ArrayRef, otherwise: &ArrayRef) -> ArrayRef {
    let mut chosen = match values::<T>(otherwise) {
        &[value] => vec![value; mask.len()],
        all => all.to_vec(),
    };
    match values::<T>(then) {
        &[value] => mask.set_indices().for_each(|row| chosen[row] = value),
        all => mask.set_indices().for_each(|row| chosen[row] = all[row]),
    }
    let nulls = (then.null_count() + otherwise.null_count() > 0)
        .then(|| NullBuffer::new(&both(mask, &present(then)) | &both(&!mask, &present(otherwise))));
    Arc::new(PrimitiveArray::<T>::new(chosen.into(), nulls).with_data_type(then.data_type().clone()))
}

/// Picks values by column and row.
pub fn interleave(columns: &[ArrayRef], picks: &[(usize, usize)]) -> ArrayRef {
    let columns: Vec<&dyn Array> = columns.iter().map(AsRef::as_ref).collect();
    if columns.iter().any(|column| column.data_type().is_nested()) {
        let sizes: Vec<usize> = columns.iter().map(|column| allowance::row_bytes(*column)).collect();
        allowance::spend(picks.iter().map(|(column, _)| sizes[*column]).sum());
    }
    arrow::compute::interleave(&columns, picks).expect("the columns have one type")
}
