//! Builds a column of scalars from their text.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder, Int64Builder, NullBuilder,
    StringViewBuilder, TimestampMicrosecondBuilder,
};
use flowloom_model::Type;

use crate::arrays::data_type;
use crate::scalar_read;
use crate::spelling::Spelling;

pub enum ScalarBuilder {
    Text(StringViewBuilder),
    Integer(Int64Builder),
    Decimal(Decimal128Builder, u8),
    Double(Float64Builder),
    Boolean(BooleanBuilder),
    Date(Date32Builder),
    DateTime(TimestampMicrosecondBuilder),
    Null(NullBuilder),
}

impl ScalarBuilder {
    pub fn new(ty: &Type, capacity: usize) -> Self {
        match ty {
            Type::Text => Self::Text(StringViewBuilder::with_capacity(capacity)),
            Type::Integer => Self::Integer(Int64Builder::with_capacity(capacity)),
            Type::Decimal(places) => {
                Self::Decimal(Decimal128Builder::with_capacity(capacity).with_data_type(data_type(ty)), *places)
            }
            Type::Double => Self::Double(Float64Builder::with_capacity(capacity)),
            Type::Boolean => Self::Boolean(BooleanBuilder::with_capacity(capacity)),
            Type::Date => Self::Date(Date32Builder::with_capacity(capacity)),
            Type::DateTime => {
                Self::DateTime(TimestampMicrosecondBuilder::with_capacity(capacity).with_data_type(data_type(ty)))
            }
            _ => Self::Null(NullBuilder::new()),
        }
    }

    /// Appends the value, or a null and gives `false` when the text does not fit.
    pub fn push_text(&mut self, text: &str) -> bool {
        self.push_spelled(text, &Spelling::default())
    }

    /// As [`ScalarBuilder::push_text`], for the text of a file.
    pub fn push_spelled(&mut self, text: &str, spelling: &Spelling) -> bool {
        if spelling.is_null(text) {
            self.push_null();
            return true;
        }
        let number = || spelling.number(text);
        macro_rules! push {
            ($builder:expr, $value:expr) => {{
                let value = $value;
                $builder.append_option(value);
                value.is_some()
            }};
        }
        match self {
            Self::Text(builder) => push!(builder, Some(text)),
            Self::Integer(builder) => push!(builder, number().and_then(|text| scalar_read::integer(&text))),
            Self::Decimal(builder, places) => {
                push!(builder, number().and_then(|text| scalar_read::decimal(&text, *places)))
            }
            Self::Double(builder) => push!(builder, number().and_then(|text| scalar_read::double(&text))),
            Self::Boolean(builder) => push!(builder, scalar_read::boolean(text.trim())),
            Self::Date(builder) => push!(builder, spelling.date(text)),
            Self::DateTime(builder) => push!(builder, spelling.datetime(text)),
            Self::Null(builder) => {
                builder.append_null();
                false
            }
        }
    }

    pub fn push_null(&mut self) {
        match self {
            Self::Text(builder) => builder.append_null(),
            Self::Integer(builder) => builder.append_null(),
            Self::Decimal(builder, _) => builder.append_null(),
            Self::Double(builder) => builder.append_null(),
            Self::Boolean(builder) => builder.append_null(),
            Self::Date(builder) => builder.append_null(),
            Self::DateTime(builder) => builder.append_null(),
            Self::Null(builder) => builder.append_null(),
        }
    }

    pub fn finish(self) -> ArrayRef {
        match self {
            Self::Text(mut builder) => Arc::new(builder.finish()),
            Self::Integer(mut builder) => Arc::new(builder.finish()),
            Self::Decimal(mut builder, _) => Arc::new(builder.finish()),
            Self::Double(mut builder) => Arc::new(builder.finish()),
            Self::Boolean(mut builder) => Arc::new(builder.finish()),
            Self::Date(mut builder) => Arc::new(builder.finish()),
            Self::DateTime(mut builder) => Arc::new(builder.finish()),
            Self::Null(mut builder) => Arc::new(builder.finish()),
        }
    }
}
