//! The assignment rule: which type can be stored as which, and how.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use flowloom_model::notes::{self, Match};
use flowloom_model::types::property_reference;
use flowloom_model::{FieldList, Schema, SchemaRef, Type};
use flowloom_records::{Batch, Column, arrays};

use crate::Failures;
use crate::kernels::numbers;
use crate::problems::Problems;

#[derive(Debug, Clone)]
pub struct Conversion(Method);

#[derive(Debug, Clone)]
enum Method {
    Identity,
    Unset(Type),
    Double,
    Decimal(u8),
    Page(SchemaRef, Projection),
    List(Box<Conversion>),
}

impl Conversion {
    /// Pages, also in lists, match by name: a missing property is unset, and an extra one is dropped.
    pub fn new(from: &Type, to: &Type) -> Option<Self> {
        notes::match_types(from, to, Match::Copied);
        Some(Self(match (from, to) {
            _ if from == to => Method::Identity,
            (Type::Null | Type::Unknown, _) | (_, Type::Unknown) => Method::Unset(to.clone()),
            (_, Type::Double) if from.is_number() => Method::Double,
            (_, Type::Decimal(places)) if from.is_number() => Method::Decimal(*places),
            (Type::Page(from), Type::Page(to)) => {
                let (projection, clashes) = Projection::new(from, to);
                clashes.is_empty().then(|| Method::Page(to.clone(), projection))?
            }
            (Type::List(from), Type::List(to)) => Method::List(Self::new(from, to)?.into()),
            _ => return None,
        }))
    }

    pub fn is_identity(&self) -> bool {
        matches!(self.0, Method::Identity)
    }

    /// `name` is the property that a failure's message names.
    pub fn apply(&self, column: &Column, name: &str, failures: &mut Failures) -> Column {
        if self.is_identity() {
            return column.clone();
        }
        let mut problems = Problems::default();
        let values = self.run(column.array(), &mut problems);
        if !problems.is_empty() {
            problems.report(&property_reference(name), failures);
        }
        values.into()
    }

    pub(crate) fn run(&self, values: &ArrayRef, problems: &mut Problems) -> ArrayRef {
        match &self.0 {
            Method::Identity => values.clone(),
            Method::Unset(ty) => arrays::unset(ty, values.len()),
            Method::Double => numbers::to_double(values),
            Method::Decimal(places) => numbers::to_decimal(values, *places, problems),
            Method::Page(schema, projection) => {
                let pages = values.as_struct();
                let property = |(index, source): (usize, Source<'_>)| match source {
                    Some((from, conversion)) => conversion.run(&arrays::page_property(pages, from), problems),
                    None => arrays::unset(&projection.to[index].ty, pages.len()),
                };
                let properties = projection.sources().enumerate().map(property).collect();
                arrays::page(schema, properties, pages.nulls().cloned(), pages.len())
            }
            Method::List(conversion) => {
                let (offsets, items) = arrays::list_items(values.as_list());
                let mut of_items = Problems::default();
                let items = conversion.run(&items, &mut of_items);
                problems.adopt_items(&of_items, &offsets);
                arrays::list(offsets, items)
            }
        }
    }
}

type Source<'a> = Option<(usize, &'a Conversion)>;

/// Matches records to another schema by property name.
#[derive(Debug, Clone)]
pub struct Projection {
    to: FieldList,
    stretches: Vec<Stretch>,
}

/// Neighbours that are filled alike: from these properties, or with as many unset values.
#[derive(Debug, Clone)]
struct Stretch {
    from: Range<usize>,
    conversion: Option<Conversion>,
}

/// A property that both schemas have, with types that don't fit. It is left unset.
#[derive(Debug, Clone, PartialEq)]
pub struct Clash {
    pub name: Arc<str>,
    pub from: Type,
    pub to: Type,
}

impl Projection {
    pub fn new(from: &Schema, to: &Schema) -> (Self, Vec<Clash>) {
        notes::match_schemas(from, to, Match::Copied);
        let (mut projection, mut clashes, mut next) =
            (Self { to: to.fields.clone(), stretches: Vec::new() }, Vec::new(), 0);
        for (position, field) in to.fields.changes_from(&from.fields) {
            projection.add(next..position, Some(Conversion(Method::Identity)));
            next = position + 1;
            let Some(index) = from.index_of(&field.name) else {
                projection.add(position..next, None);
                continue;
            };
            let from = &from.fields[index].ty;
            let conversion = Conversion::new(from, &field.ty);
            if conversion.is_none() {
                clashes.push(Clash { name: field.name.clone(), from: from.clone(), to: field.ty.clone() });
            }
            projection.add(index..index + 1, conversion);
        }
        projection.add(next..to.fields.len(), Some(Conversion(Method::Identity)));
        (projection, clashes)
    }

    fn add(&mut self, from: Range<usize>, conversion: Option<Conversion>) {
        let goes_on = |last: &&mut Stretch| match (&last.conversion, &conversion) {
            (Some(own), Some(next)) => own.is_identity() && next.is_identity() && last.from.end == from.start,
            (own, next) => own.is_none() && next.is_none(),
        };
        match self.stretches.last_mut().filter(goes_on) {
            Some(last) => last.from.end += from.len(),
            None if from.is_empty() => {}
            None => self.stretches.push(Stretch { from, conversion }),
        }
    }

    /// For each property of the result.
    fn sources(&self) -> impl Iterator<Item = Source<'_>> {
        self.stretches.iter().flat_map(|it| it.from.clone().map(|index| Some((index, it.conversion.as_ref()?))))
    }

    pub fn apply(&self, batch: &Batch, failures: &mut Failures) -> Batch {
        let (mut columns, mut unset) = (Vec::with_capacity(self.to.len()), None::<(&Type, Column)>);
        for (field, source) in self.to.iter().zip(self.sources()) {
            columns.push(match source {
                Some((index, conversion)) => conversion.apply(&batch.columns[index], &field.name, failures),
                None => {
                    let fresh = || (&field.ty, Column::repeated(arrays::unset(&field.ty, 1), batch.len()));
                    let fitting = unset.take().filter(|(ty, _)| **ty == field.ty).unwrap_or_else(fresh);
                    unset.insert(fitting).1.clone()
                }
            });
        }
        batch.with_columns(columns)
    }
}

/// The type that holds values of both, as `if` and `coalesce` widen. Pages unite by name.
pub fn common_type(a: &Type, b: &Type) -> Option<Type> {
    notes::match_types(a, b, Match::United);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Type::Unknown, _) | (_, Type::Unknown) => Type::Unknown,
        (Type::Null, other) | (other, Type::Null) => other.clone(),
        (Type::Double, other) | (other, Type::Double) if other.is_number() => Type::Double,
        (Type::Decimal(a), Type::Decimal(b)) => Type::Decimal(*a.max(b)),
        (Type::Decimal(places), Type::Integer) | (Type::Integer, Type::Decimal(places)) => Type::Decimal(*places),
        (Type::List(a), Type::List(b)) => Type::list_of(common_type(a, b)?),
        (Type::Page(a), Type::Page(b)) => {
            let (schema, clashes) = united(a, b);
            clashes.is_empty().then_some(Type::Page(schema))?
        }
        _ => return None,
    })
}

/// The properties of both schemas. One whose types clash becomes unknown.
pub fn united(a: &Schema, b: &Schema) -> (SchemaRef, Vec<Clash>) {
    notes::match_schemas(a, b, Match::United);
    let class = a.class.clone().or_else(|| b.class.clone());
    let mut schema = Schema { class, incomplete: a.incomplete || b.incomplete, ..Schema::clone(a) };
    let mut clashes = Vec::new();
    for (_, field) in b.fields.changes_from(&a.fields) {
        let Some(index) = a.index_of(&field.name) else {
            schema.fields.push(field.clone());
            continue;
        };
        let from = &a.fields[index].ty;
        let ty = common_type(from, &field.ty).unwrap_or_else(|| {
            clashes.push(Clash { name: field.name.clone(), from: from.clone(), to: field.ty.clone() });
            Type::Unknown
        });
        schema.fields.retype(index, ty);
    }
    (Arc::new(schema), clashes)
}
