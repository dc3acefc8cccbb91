//! Turns any Arrow array into one of our types. A value fits exactly, or it is a misfit.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, StructArray, make_array};
use arrow::compute::{cast, cast_with_options, nullif};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono_tz::Tz;
use flowloom_model::{Result, SchemaRef, Type, bail};
use flowloom_records::builder::ScalarBuilder;
use flowloom_records::scalar_read::{DATE_RANGE, MICROS_PER_DAY};
use flowloom_records::spelling::Spelling;
use flowloom_records::{arrays, arrow_error};

use crate::columns::Header;
use crate::time_text::span_text;

type Misfits = Vec<(usize, String)>;

pub fn conform(array: &ArrayRef, ty: &Type, spelling: &Spelling, misfits: &mut Misfits) -> Result<ArrayRef> {
    let again = |array: ArrayRef, misfits: &mut Misfits| conform(&array, ty, spelling, misfits);
    let as_list = |item: &arrow::datatypes::FieldRef| cast(array, &DataType::List(item.clone())).map_err(arrow_error);
    match (array.data_type(), ty) {
        (DataType::Null, _) => Ok(arrays::unset(ty, array.len())),
        (DataType::Dictionary(_, values), _) => again(cast(array, values).map_err(arrow_error)?, misfits),
        (DataType::RunEndEncoded(_, values), _) => {
            again(cast(array, values.data_type()).map_err(arrow_error)?, misfits)
        }
        (
            DataType::FixedSizeList(item, _)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item),
            _,
        ) => again(as_list(item)?, misfits),
        (DataType::Map(entry, _), _) => {
            let maps = array.as_map();
            let entries = Arc::new(key_value_pages(maps.entries()));
            let item = Arc::new(entry.as_ref().clone().with_data_type(entries.data_type().clone()));
            again(Arc::new(ListArray::new(item, maps.offsets().clone(), entries, maps.nulls().cloned())), misfits)
        }
        (DataType::List(_), Type::List(item)) => list(array.as_list(), item, spelling, misfits),
        (DataType::Struct(_), Type::Page(schema)) => page(array.as_struct(), schema, spelling, misfits),
        (DataType::List(_), _) => bail!("it holds lists, which don't fit {ty}"),
        (DataType::Struct(_), _) => bail!("it holds records, which don't fit {ty}"),
        (_, Type::List(_) | Type::Page(_)) => bail!("it holds single values, which don't fit {ty}"),
        _ => directly(array, ty, spelling).map_or_else(|| through_text(array, ty, spelling, misfits), Ok),
    }
}

/// A map's entries, whatever the file calls their two parts.
fn key_value_pages(entries: &StructArray) -> StructArray {
    let named =
        entries.fields().iter().zip(["key", "value"]).map(|(field, name)| field.as_ref().clone().with_name(name));
    StructArray::new(named.collect(), entries.columns().to_vec(), None)
}

fn list(lists: &ListArray, item: &Type, spelling: &Spelling, misfits: &mut Misfits) -> Result<ArrayRef> {
    let (offsets, items) = arrays::list_items(lists);
    let mut inner = Vec::new();
    let items = conform(&items, item, spelling, &mut inner)?;
    let row_of = |index: usize| offsets.partition_point(|offset| *offset as usize <= index) - 1;
    misfits.extend(inner.into_iter().map(|(index, reason)| (row_of(index), reason)));
    Ok(arrays::list(offsets, items))
}

/// As in JSON, a property that the pages lack is null.
fn page(pages: &StructArray, schema: &SchemaRef, spelling: &Spelling, misfits: &mut Misfits) -> Result<ArrayRef> {
    let header = Header::new(pages.column_names());
    let mut columns = Vec::new();
    for field in &schema.fields {
        let mut inner = Vec::new();
        columns.push(match header.find(&field.name) {
            Some(index) => conform(pages.column(index), &field.ty, spelling, &mut inner)
                .map_err(|error| error.within(&field.name))?,
            None => arrays::unset(&field.ty, pages.len()),
        });
        let shown = inner.into_iter().filter(|(row, _)| pages.is_valid(*row));
        misfits.extend(shown.map(|(row, reason)| (row, format!("{}: {reason}", field.name))));
    }
    Ok(arrays::page(schema, columns, pages.nulls().cloned(), pages.len()))
}

/// Whether all values of a column fit, by its type alone or by the least and the greatest of its numbers.
pub fn surely_fits(from: &DataType, extremes: impl Fn() -> Option<ArrayRef>, ty: &Type, spelling: &Spelling) -> bool {
    match (from, ty) {
        (DataType::Utf8View, Type::Text) | (DataType::Boolean, Type::Boolean) => true,
        (_, Type::Integer) if from.is_signed_integer() => true,
        (DataType::Decimal128(_, scale), Type::Decimal(places)) => *scale == *places as i8,
        (DataType::Date32 | DataType::Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, _), _) => {
            let typed = extremes().and_then(|it| it.into_data().into_builder().data_type(from.clone()).build().ok());
            typed.is_some_and(|extremes| directly(&make_array(extremes), ty, spelling).is_some())
        }
        _ => false,
    }
}

/// A whole-array conversion, where every value is seen to fit.
fn directly(array: &ArrayRef, ty: &Type, spelling: &Spelling) -> Option<ArrayRef> {
    let (from, to) = (array.data_type(), arrays::data_type(ty));
    let strictly = arrow::compute::CastOptions { safe: false, ..Default::default() };
    let cast = || cast_with_options(array, &to, &strictly).ok();
    match (from, ty) {
        (DataType::Boolean, Type::Boolean) => Some(array.clone()),
        (
            DataType::Utf8View | DataType::Utf8 | DataType::LargeUtf8 | DataType::Binary | DataType::BinaryView,
            Type::Text,
        ) => cast().and_then(|texts| with_spelled_nulls(texts, spelling)),
        (_, Type::Integer | Type::Decimal(_)) if from.is_integer() => cast(),
        (DataType::Int8 | DataType::Int16 | DataType::Int32, Type::Double) => cast(),
        // pandas holds integers as doubles as soon as one is missing.
        (DataType::Float64, Type::Integer) => {
            let is_whole = |value: f64| value.fract() == 0.0 && value.abs() < 2f64.powi(f64::MANTISSA_DIGITS as i32);
            array.as_primitive::<Float64Type>().iter().flatten().all(is_whole).then(cast)?
        }
        (DataType::Decimal128(_, scale), Type::Decimal(places)) if *scale == *places as i8 => {
            Some(Arc::new(array.as_primitive::<Decimal128Type>().clone().with_data_type(to)))
        }
        (
            DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale),
            Type::Decimal(places),
        ) if *scale <= *places as i8 => cast(),
        (_, Type::Double) if from.is_floating() => cast().filter(|doubles| {
            doubles.as_primitive::<Float64Type>().values().iter().fold(true, |all, value| all & value.is_finite())
        }),
        (DataType::Date32, Type::Date) => array
            .as_primitive::<Date32Type>()
            .values()
            .iter()
            .all(|days| DATE_RANGE.contains(days))
            .then(|| array.clone()),
        (DataType::Timestamp(unit, zone), Type::DateTime) if zone.is_some() || spelling.zone == Tz::UTC => {
            let counts = arrow::compute::cast(array, &DataType::Int64).ok()?;
            let micros = |count: i64| {
                let micros = match unit {
                    TimeUnit::Nanosecond => (count % 1000 == 0).then_some(count / 1000),
                    _ => count.checked_mul(nanos_in(*unit) / 1000),
                };
                let range =
                    i64::from(*DATE_RANGE.start()) * MICROS_PER_DAY..i64::from(*DATE_RANGE.end() + 1) * MICROS_PER_DAY;
                micros.filter(|micros| range.contains(micros)).ok_or(())
            };
            let instants = counts.as_primitive::<Int64Type>().try_unary::<_, TimestampMicrosecondType, _>(micros);
            Some(Arc::new(instants.ok()?.with_data_type(to)))
        }
        _ => None,
    }
}

/// No text is copied, since many rows may share a long one.
fn with_spelled_nulls(texts: ArrayRef, spelling: &Spelling) -> Option<ArrayRef> {
    if spelling.nulls.is_empty() {
        return Some(texts);
    }
    let spelled = BooleanArray::from_unary(texts.as_string_view(), |text| spelling.is_null(text));
    nullif(&texts, &spelled).ok()
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Reads each value from its text, which is exact for every pair of types.
fn through_text(array: &ArrayRef, ty: &Type, spelling: &Spelling, misfits: &mut Misfits) -> Result<ArrayRef> {
    let is_text = array.data_type().is_string() || array.data_type().is_binary();
    let spelling = if is_text { spelling.clone() } else { spelling.native() };
    // The shortest text of a 32-bit float is not that of the double that equals it.
    let widened = *ty == Type::Double && array.data_type().is_floating();
    let array = if widened { cast(array, &DataType::Float64).map_err(arrow_error)? } else { array.clone() };
    let (text_of, mut builder) = (texts(&array)?, ScalarBuilder::new(ty, array.len()));
    for row in 0..array.len() {
        match array.is_valid(row).then(|| text_of(row)) {
            Some(Ok(text)) if builder.push_spelled(&text, &spelling) => {}
            Some(Ok(text)) => misfits.push((row, spelling.misfit(&text, ty))),
            unread => {
                builder.push_null();
                misfits.extend(unread.and_then(Result::err).map(|reason| (row, reason)));
            }
        }
    }
    Ok(builder.finish())
}

type Texts<'a> = Box<dyn Fn(usize) -> Result<String, String> + 'a>;

fn texts(array: &ArrayRef) -> Result<Texts<'_>> {
    Ok(match *array.data_type() {
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            let narrow = matches!(array.data_type(), DataType::Time32(_)).then(|| cast(array, &DataType::Int32));
            let counts = narrow.unwrap_or_else(|| Ok(array.clone())).and_then(|counts| cast(&counts, &DataType::Int64));
            let counts = counts.map_err(arrow_error)?.as_primitive::<Int64Type>().clone();
            Box::new(move |row| Ok(span_text(i128::from(counts.value(row)) * i128::from(nanos_in(unit)))))
        }
        DataType::FixedSizeBinary(16) => Box::new(|row| {
            let uuid = array.as_fixed_size_binary().value(row);
            Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&uuid[part])).join("-"))
        }),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            let values = cast(array, &DataType::BinaryView).map_err(arrow_error)?.as_binary_view().clone();
            Box::new(move |row| {
                String::from_utf8(values.value(row).to_vec()).map_err(|_| "the bytes are not UTF-8 text".into())
            })
        }
        _ => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::new()).map_err(arrow_error)?;
            Box::new(move |row| formatter.value(row).try_to_string().map_err(|error| error.to_string()))
        }
    })
}

/// One value as text, for showing a failed record.
pub fn value_text(array: &ArrayRef, row: usize) -> Option<String> {
    array.is_valid(row).then(|| texts(&array.slice(row, 1)).ok()?(0).ok())?
}
