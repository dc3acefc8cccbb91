//! The three ways to make the body of a call.

use flowloom_expr::{Expr, Failures, Frame};
use flowloom_model::fields::{Expression, PropertyPath};
use flowloom_model::{Field, Schema, SchemaRef, Type, pointer};
use flowloom_records::Batch;
use flowloom_records::json_write::{record_texts, value_writer};
use flowloom_records::scalar_write::{self, text_of};
use indexmap::IndexMap;

use crate::shapes::ShapeSite;

pub type Fields = IndexMap<String, Expression>;

pub enum Body {
    /// JSON text, or a page or a list that is written as JSON.
    Field(Expr),
    Built(Vec<Expr>, SchemaRef),
    Whole(SchemaRef),
}

impl Body {
    pub fn plan(site: &mut ShapeSite<'_, '_>, json_field: Option<&PropertyPath>, fields: Option<&Fields>) -> Self {
        site.at_most_one(&[("json_field", json_field.is_some()), ("fields", fields.is_some())]);
        let scope = site.input_scope();
        if let Some(fields) = fields {
            let mut compile = |(name, text): (&String, &Expression)| {
                let value = site.compiler.expression(&pointer("fields", name), text, &scope);
                if name.is_empty() {
                    site.error("no_name", &pointer("fields", name), "A field needs a name.");
                }
                (Field::new(name.as_str(), value.ty().clone()), value)
            };
            let (fields, values) = fields.iter().map(&mut compile).unzip();
            return Self::Built(values, Schema::new(None, fields));
        }
        let Some(path) = json_field else { return Self::Whole(scope.record) };
        let value = site.compiler.expression("json_field", path, &scope);
        if value.ty().is_scalar() && !matches!(value.ty(), Type::Text | Type::Unknown) {
            site.error(
                "type_clash",
                "json_field",
                format!("The body must be text or a page, but this is {}.", value.ty()),
            );
        }
        Self::Field(value)
    }

    /// Notes that the body's JSON has the names of properties in it, and leaves the project.
    pub fn leaves(&self, site: &ShapeSite<'_, '_>) {
        let sent = match self {
            Self::Field(value) => value.ty().pages(),
            Self::Built(_, schema) | Self::Whole(schema) => Some(schema),
        };
        let tie = flowloom_model::notes::Tie::Loose("The body that it sends will have NEW in place of OLD.");
        sent.iter().for_each(|sent| site.tie(sent, tie));
    }

    /// Absent where only the text tells.
    pub fn schema(&self) -> Option<&SchemaRef> {
        match self {
            Self::Field(_) => None,
            Self::Built(_, schema) | Self::Whole(schema) => Some(schema),
        }
    }

    /// The columns of [`Body::schema`].
    pub fn records(&self, frame: &Frame<'_>, failures: &mut Failures) -> Batch {
        let Self::Built(values, _) = self else { return frame.record.clone() };
        frame.record.with_columns(values.iter().map(|value| value.evaluate(frame, failures).into()).collect())
    }

    /// A null field has none.
    pub fn texts(&self, frame: &Frame<'_>, failures: &mut Failures) -> Vec<Option<String>> {
        let value = match self {
            Self::Field(value) => value,
            Self::Built(_, schema) | Self::Whole(schema) => {
                return record_texts(schema, &self.records(frame, failures)).into_iter().map(Some).collect();
            }
        };
        let values = value.evaluate(frame, failures);
        let write = value_writer(&values);
        let text = |row: usize| {
            if value.ty().is_scalar() || values.is_null(row) {
                return text_of(&values, row);
            }
            Some(scalar_write::text(|out| write(out, row)))
        };
        (0..values.len()).map(text).collect()
    }
}
