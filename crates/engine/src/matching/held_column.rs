//! One property of all secondary records. Text with few different values is held as small numbers, which take less
//! memory and are quicker to pick from.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use flowloom_model::Type;
use flowloom_records::{Column, Selection, arrays};

use super::key_set::KeySet;
use super::keys::Keys;

/// Past this many different values, numbering them no longer pays.
const MOST_VALUES: usize = 4096;
/// Nor does it for a small secondary.
const FEWEST_RECORDS: usize = 1024;

#[derive(Default)]
pub struct HeldColumn {
    /// The values in order or, while they are numbered, the different ones.
    pieces: Vec<ArrayRef>,
    numbered: Option<(KeySet, Vec<u32>)>,
}

fn starts_with_few_texts(values: &ArrayRef) -> bool {
    let sample = values.len().min(2 * MOST_VALUES);
    *values.data_type() == DataType::Utf8View
        && KeySet::default().insert(&Keys::new(&[values.slice(0, sample)], sample)).1.len() <= MOST_VALUES
}

impl HeldColumn {
    /// Gives the bytes that it takes more.
    pub fn push(&mut self, values: &ArrayRef) -> usize {
        if self.pieces.is_empty() && values.len() >= FEWEST_RECORDS && starts_with_few_texts(values) {
            self.numbered = Some(Default::default());
        }
        let Some((known, numbers)) = &mut self.numbered else {
            self.pieces.push(arrays::compact_if_sparse(values));
            return arrays::bytes_shown(values);
        };
        let (new_numbers, new_rows) = known.insert(&Keys::new(std::slice::from_ref(values), values.len()));
        numbers.extend(new_numbers);
        let new_values = arrays::compact(&arrays::take(values, &new_rows.into()));
        let mut bytes = values.len() * size_of::<u32>() + arrays::bytes_shown(&new_values);
        self.pieces.push(new_values);
        if known.len() > MOST_VALUES {
            let whole = std::mem::take(self).finish(&Type::Text).array().clone();
            bytes += whole.len() * (size_of::<u128>() - size_of::<u32>());
            self.pieces = vec![whole];
        }
        bytes
    }

    pub fn finish(self, ty: &Type) -> Column {
        let values = if self.pieces.is_empty() { arrays::unset(ty, 0).into() } else { Column::joined(self.pieces) };
        match self.numbered {
            Some((_, numbers)) => Selection::new(numbers.into()).of(&values),
            None => values,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{AsArray, StringViewArray};

    use super::*;

    #[test]
    fn values_come_back_whether_or_not_they_stay_few() {
        for kinds in [3, 5000] {
            let text =
                |row: usize| (!row.is_multiple_of(7)).then(|| format!("a value that is not short, {}", row % kinds));
            let mut column = HeldColumn::default();
            for first in (0..8000).step_by(2000) {
                column.push(&(Arc::new((first..first + 2000).map(text).collect::<StringViewArray>()) as ArrayRef));
            }
            assert_eq!(
                column.finish(&Type::Text).array().as_string_view(),
                &(0..8000).map(text).collect::<StringViewArray>()
            );
        }
    }
}
