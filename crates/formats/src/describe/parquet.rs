//! Describes Parquet files, which declare their types.

use arrow::datatypes::{DataType, FieldRef, TimeUnit};
use flowloom_model::data_set::FileSettings;
use flowloom_model::types::DECIMAL_DIGITS;
use flowloom_model::{Field, Result, Schema, Type, bail};
use flowloom_records::stream::Source;

use super::{Findings, MAX_DEPTH};
use crate::columns::Header;
use crate::input::Input;
use crate::parquet::{ParquetFile, ParquetSource};

pub fn fields(input: Input, findings: &mut Findings) -> Result<Vec<Field>> {
    let file = ParquetFile::open(input)?;
    let mut fields = fields_of(file.fields(), 0)?;
    for (field, stored) in fields.iter_mut().zip(file.fields()) {
        match stored.data_type() {
            DataType::UInt64 if all_fit(input, Field::new(field.name.clone(), Type::Integer))? => {
                field.ty = Type::Integer
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) if !all_fit(input, field.clone())? => {
                field.ty = Type::Text;
                findings.note(format!("{} is text, because its times are finer than a microsecond.", field.name));
            }
            _ => {}
        }
    }
    Ok(fields)
}

fn all_fit(input: Input, field: Field) -> Result<bool> {
    let mut source = ParquetSource::open(input, &FileSettings::default(), &Schema::new(None, vec![field]))?;
    while let Some(morsel) = source.next(usize::MAX)? {
        if !(morsel.decode)()?.failures.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn fields_of(stored: &[FieldRef], depth: usize) -> Result<Vec<Field>> {
    let names = Header::new(stored.iter().map(|field| field.name().as_str())).names;
    names
        .into_iter()
        .zip(stored)
        .map(|(name, field)| Ok(Field::new(name, type_of(field.data_type(), depth + 1)?)))
        .collect()
}

fn type_of(stored: &DataType, depth: usize) -> Result<Type> {
    if depth > MAX_DEPTH {
        bail!("it is nested deeper than the limit of {MAX_DEPTH} levels");
    }
    Ok(match stored {
        DataType::Boolean => Type::Boolean,
        DataType::UInt64 => Type::Decimal(0),
        _ if stored.is_integer() => Type::Integer,
        _ if stored.is_floating() => Type::Double,
        DataType::Decimal32(digits, places)
        | DataType::Decimal64(digits, places)
        | DataType::Decimal128(digits, places)
        | DataType::Decimal256(digits, places)
            if *digits <= DECIMAL_DIGITS =>
        {
            Type::Decimal((*places).max(0) as u8)
        }
        DataType::Date32 | DataType::Date64 => Type::Date,
        DataType::Timestamp(..) => Type::DateTime,
        DataType::Dictionary(_, values) => type_of(values, depth)?,
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Type::list_of(type_of(item.data_type(), depth + 1)?)
        }
        DataType::Struct(fields) => Type::Page(Schema::new(None, fields_of(fields, depth)?)),
        DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => {
            let named = fields_of(parts, depth + 1)?
                .into_iter()
                .zip(["key", "value"])
                .map(|(part, name)| Field::new(name, part.ty));
            Type::list_of(Type::Page(Schema::new(None, named.collect())))
        }
        _ => Type::Text,
    })
}
