//! Events as bytes that stand alone, so that one that is kept holds on to nothing of the batch that it came in.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use arrow::row::{RowConverter, Rows, SortField};
use flowloom_model::{Result, Schema};
use flowloom_records::{Batch, Column, Ids, arrays, arrow_error};

use super::round::Events;

/// The bytes that a key keeps when its last packed event leaves, because most soon get another.
pub const ROOM_KEPT: usize = 256;

/// Packs some of an event's properties, with its row, its identity and its time.
#[derive(Clone)]
pub struct Packing {
    converter: Arc<RowConverter>,
    /// For each property that is left out: the unset value that stands in for it.
    stand_ins: Arc<[Option<ArrayRef>]>,
}

/// Packed events on their way out of a shape.
#[derive(Default)]
pub struct Parcel {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    moments: Vec<u32>,
}

impl Parcel {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, moment: u32, event: &[u8]) {
        self.bytes.extend_from_slice(event);
        self.ends.push(self.bytes.len());
        self.moments.push(moment);
    }
}

impl Packing {
    pub fn new(schema: &Schema, left_out: &[usize]) -> Result<Self> {
        let fields = || schema.fields.iter().enumerate().map(|(index, field)| (left_out.contains(&index), &field.ty));
        let kept = fields().filter(|(left_out, _)| !left_out).map(|(_, ty)| arrays::data_type(ty));
        let types = kept.chain([DataType::UInt64, DataType::UInt64, DataType::Int64]);
        Ok(Self {
            converter: Arc::new(RowConverter::new(types.map(SortField::new).collect()).map_err(arrow_error)?),
            stand_ins: fields().map(|(left_out, ty)| left_out.then(|| arrays::unset(ty, 1))).collect(),
        })
    }

    pub fn pack(&self, events: &Events) -> Result<Rows> {
        if events.is_empty() {
            return Ok(self.converter.empty_rows(0, 0));
        }
        let kept = events.batch.columns.iter().zip(self.stand_ins.iter()).filter(|(_, stand_in)| stand_in.is_none());
        let mut columns: Vec<ArrayRef> = kept.map(|(column, _)| column.array().clone()).collect();
        columns.extend(events.batch.ids.to_arrays());
        columns.push(Arc::new(Int64Array::new(events.times.clone(), None)));
        self.converter.convert_columns(&columns).map_err(arrow_error)
    }

    pub fn unpack(&self, parcel: Parcel) -> Result<Events> {
        let (len, parser, mut start) = (parcel.len(), self.converter.parser(), 0);
        if len == 0 {
            return Ok(Events::default());
        }
        let rows = parcel.ends.iter().map(|end| parser.parse(&parcel.bytes[std::mem::replace(&mut start, *end)..*end]));
        let mut arrays = self.converter.convert_rows(rows).map_err(arrow_error)?;
        let times = arrays.remove(arrays.len() - 1).as_primitive::<Int64Type>().values().clone();
        let ids = Ids::split_off(&mut arrays, 0);
        let mut arrays = arrays.into_iter().map(Column::from);
        let column = |stand_in: &Option<ArrayRef>| match stand_in {
            Some(unset) => Some(Column::repeated(unset.clone(), len)),
            None => arrays.next(),
        };
        Ok(Events::new(Batch::new(self.stand_ins.iter().filter_map(column).collect(), ids, len), parcel.moments, times))
    }
}
