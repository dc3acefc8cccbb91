//! The planned `on` of a shape: which values of a record must equal which properties of a secondary one.

use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::{Clock, Expr, Failures, Frame, Scope};
use flowloom_model::fields::KeyPairs;
use flowloom_model::{Fault, SchemaRef, Type, pointer};
use flowloom_records::Batch;

use super::{by_value, comparable, no_pairs};
use crate::shapes::ShapeSite;

pub struct Pair {
    pub(super) own: Expr,
    pub(super) secondary: Expr,
    /// The type in which they are compared.
    pub(super) ty: Type,
}

#[derive(Clone)]
pub struct Pairs(Arc<[Pair]>);

impl std::ops::Deref for Pairs {
    type Target = [Pair];

    fn deref(&self) -> &[Pair] {
        &self.0
    }
}

impl Pairs {
    /// As [`Pairs::plan`], where there must be at least one.
    pub fn required(site: &mut ShapeSite<'_, '_>, on: &KeyPairs, schema: &SchemaRef) -> Self {
        if on.0.is_empty() {
            let fault = no_pairs(&site.input, schema);
            site.report(fault);
        }
        Self::plan(site, on, schema)
    }

    /// `schema` is the secondary's.
    pub fn plan(site: &mut ShapeSite<'_, '_>, on: &KeyPairs, schema: &SchemaRef) -> Self {
        let (own_scope, secondary_scope) = (site.input_scope(), site.scope(schema));
        site.site.offer("on", &Scope { secondary: Some(schema.clone()), ..own_scope.clone() });
        let mut pairs = Vec::new();
        for (own_text, secondary_text) in &on.0 {
            let field = pointer("on", own_text);
            let own = site.compiler.key_expression(&field, own_text, &own_scope);
            let secondary = site.compiler.property(&field, secondary_text, &secondary_scope);
            let ty = by_value::compared_as(own.ty(), secondary.ty()).unwrap_or_else(|| {
                let message = format!(
                    "{own_text} is {}, but the secondary's {} is {}, so they would never match.",
                    own.ty(),
                    &**secondary_text,
                    secondary.ty()
                );
                site.report(comparable(Fault::error("type_clash", message).at(&field), own_text, secondary.ty()));
                Type::Unknown
            });
            pairs.push(Pair { own, secondary, ty });
        }
        Self(pairs.into())
    }

    /// The properties of the secondary itself that are compared, or that hold what is.
    pub fn secondary_names(&self) -> impl Iterator<Item = &str> {
        self.iter().filter_map(|pair| Some(&**pair.secondary.path()?.first()?))
    }

    /// Says how many secondary records match the frame's one record.
    pub fn explain(&self, frame: &Frame<'_>, matches: usize) -> String {
        let values = self.iter().map(|pair| &pair.own);
        let is_null = |value: &&Expr| value.evaluate(frame, &mut Failures::new(1)).logical_null_count() > 0;
        if let Some(null) = values.clone().find(is_null) {
            return format!("{}, and a null matches nothing", null.stated(frame));
        }
        let keys = if self.is_empty() { "it".into() } else { crate::explain::with_values(values, frame) };
        match matches {
            0 => format!("No secondary record matches {keys}"),
            1 => format!("One secondary record matches {keys}"),
            _ => format!("{matches} secondary records match {keys}"),
        }
    }

    pub fn own_keys(&self, frame: &Frame<'_>, failures: &mut Failures) -> Vec<ArrayRef> {
        self.iter().map(|pair| by_value::cast(pair.own.evaluate(frame, failures), pair.own.ty(), &pair.ty)).collect()
    }

    /// They are plain properties, so they need no parameters and can't fail.
    pub fn secondary_keys(&self, record: &Batch) -> Vec<ArrayRef> {
        let (frame, mut failures) =
            (Frame::new(record, record, Clock { now: 0, seed: 0 }), Failures::new(record.len()));
        let key =
            |pair: &Pair| by_value::cast(pair.secondary.evaluate(&frame, &mut failures), pair.secondary.ty(), &pair.ty);
        self.iter().map(key).collect()
    }
}
