//! Columns that are gathered only when somebody reads them, so that a filter or a merge costs nothing for the
//! properties that no later shape uses.

use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::datatypes::UInt32Type;
use parking_lot::Mutex;

use crate::{allowance, arrays};

/// Row numbers within a batch. A null one stands for unset values.
pub type Rows = UInt32Array;

#[derive(Debug, Clone)]
pub enum Column {
    Ready(ArrayRef),
    Selected(Arc<Selected>),
    Joined(Arc<Joined>),
    Repeated(Arc<Repeated>),
    Deferred(Arc<Deferred>),
}

/// One value that all rows have.
#[derive(Debug)]
pub struct Repeated {
    value: ArrayRef,
    len: usize,
    stretched: OnceLock<ArrayRef>,
}

/// Values that are made when they are first read.
pub type Deferred = LazyLock<ArrayRef, Box<dyn FnOnce() -> ArrayRef + Send>>;

/// Pieces that become one array when they are first read.
#[derive(Debug)]
pub struct Joined {
    pieces: Mutex<Vec<ArrayRef>>,
    whole: OnceLock<ArrayRef>,
}

#[derive(Debug)]
pub struct Selected {
    base: Column,
    rows: Arc<Rows>,
    gathered: OnceLock<ArrayRef>,
}

/// One or more arrays of one type, as one column.
pub(crate) fn concatenated(parts: impl Iterator<Item = ArrayRef>) -> flowloom_model::Result<Column> {
    let parts: Vec<ArrayRef> = parts.collect();
    let parts: Vec<&dyn Array> = parts.iter().map(AsRef::as_ref).collect();
    Ok(arrow::compute::concat(&parts).map_err(crate::arrow_error)?.into())
}

impl Column {
    pub fn array(&self) -> &ArrayRef {
        match self {
            Column::Ready(array) => array,
            Column::Selected(selected) => {
                selected.gathered.get_or_init(|| arrays::take(selected.base.array(), &selected.rows))
            }
            Column::Repeated(repeated) => {
                repeated.stretched.get_or_init(|| arrays::take(&repeated.value, &vec![0; repeated.len].into()))
            }
            Column::Deferred(deferred) => deferred,
            Column::Joined(joined) => joined.whole.get_or_init(|| {
                let pieces = std::mem::take(&mut *joined.pieces.lock());
                let pieces: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
                arrow::compute::concat(&pieces).expect("the pieces have one type")
            }),
        }
    }

    /// `value` has one row.
    pub fn repeated(value: ArrayRef, len: usize) -> Column {
        Column::Repeated(Arc::new(Repeated { value, len, stretched: OnceLock::new() }))
    }

    pub fn deferred(make: impl FnOnce() -> ArrayRef + Send + 'static) -> Column {
        // It can be made only once, so it must not be abandoned.
        let whole = || allowance::attempt(allowance::UNLIMITED, make).0.expect("nothing limits it");
        Column::Deferred(Arc::new(LazyLock::new(Box::new(whole))))
    }

    /// The one value of a column that was made by repeating it.
    pub fn as_repeated(&self) -> Option<&ArrayRef> {
        if let Column::Repeated(repeated) = self { Some(&repeated.value) } else { None }
    }

    /// A value for each row, or a single one that stands for all.
    pub fn operand(&self) -> &ArrayRef {
        self.as_repeated().unwrap_or_else(|| self.array())
    }

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Column) -> bool {
        match (self, other) {
            (Column::Ready(a), Column::Ready(b)) => Arc::ptr_eq(a, b),
            (Column::Selected(a), Column::Selected(b)) => Arc::ptr_eq(a, b),
            (Column::Deferred(a), Column::Deferred(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// One or more arrays of one type, in order.
    pub fn joined(pieces: Vec<ArrayRef>) -> Column {
        Column::Joined(Arc::new(Joined { pieces: Mutex::new(pieces), whole: OnceLock::new() }))
    }

    pub fn slice(&self, offset: usize, len: usize) -> Column {
        match self {
            Column::Selected(selected) if selected.gathered.get().is_none() => {
                Column::selected(&selected.base, Arc::new(selected.rows.slice(offset, len)))
            }
            Column::Repeated(repeated) => Column::repeated(repeated.value.clone(), len),
            Column::Deferred(deferred) => {
                let whole = deferred.clone();
                Column::deferred(move || whole.slice(offset, len))
            }
            _ => Column::Ready(self.array().slice(offset, len)),
        }
    }

    fn selected(base: &Column, rows: Arc<Rows>) -> Column {
        Column::Selected(Arc::new(Selected { base: base.clone(), rows, gathered: OnceLock::new() }))
    }
}

impl From<ArrayRef> for Column {
    fn from(array: ArrayRef) -> Self {
        Column::Ready(array)
    }
}

/// Picks the same rows from many columns. Columns that share an earlier selection share the combined one.
pub struct Selection {
    rows: Arc<Rows>,
    combined: Vec<(Arc<Rows>, Arc<Rows>)>,
}

impl Selection {
    pub fn new(rows: Rows) -> Self {
        Self { rows: Arc::new(rows), combined: Vec::new() }
    }

    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    pub fn of(&mut self, column: &Column) -> Column {
        match column {
            Column::Selected(earlier) if earlier.gathered.get().is_none() => {
                Column::selected(&earlier.base, self.after(&earlier.rows))
            }
            Column::Selected(_) => Column::selected(&column.array().clone().into(), self.rows.clone()),
            Column::Repeated(repeated) if self.rows.null_count() == 0 => {
                Column::repeated(repeated.value.clone(), self.rows.len())
            }
            _ => Column::selected(column, self.rows.clone()),
        }
    }

    fn after(&mut self, earlier: &Arc<Rows>) -> Arc<Rows> {
        if let Some((_, combined)) = self.combined.iter().find(|(known, _)| Arc::ptr_eq(known, earlier)) {
            return combined.clone();
        }
        let combined = arrays::take(earlier.as_ref(), &self.rows);
        let combined = Arc::new(arrow::array::AsArray::as_primitive::<UInt32Type>(&combined).clone());
        debug_assert_eq!(combined.len(), self.rows.len());
        self.combined.push((earlier.clone(), combined.clone()));
        combined
    }
}
