//! A place in a record that values are stored in. A new property is added, and an existing one keeps its type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use flowloom_model::types::property_reference;
use flowloom_model::{Field, Schema, SchemaRef, Type};
use flowloom_records::{Batch, Column, arrays};

use crate::compiler::Site;
use crate::kernels::{present, stretch};
use crate::problems::Problems;
use crate::slip::{Checked, Slip, Span, converted, described};
use crate::{Compiler, Conversion, Failures, Scope};

/// Storing pages in pages can double a type with each entry, so its size and depth are limited.
const MAX_TYPE_SIZE: usize = 200_000;
const MAX_TYPE_DEPTH: usize = 64;

#[derive(Debug, Clone)]
pub struct Target {
    /// From the record down to the page that has the property.
    levels: Vec<Level>,
    name: Arc<str>,
    written: String,
    conversion: Option<Conversion>,
}

#[derive(Debug, Clone)]
struct Level {
    after: SchemaRef,
    index: usize,
    /// Whether the record or page had this property, with a value that can be kept.
    existed: bool,
}

/// What to do at the end of a path.
pub(super) enum Change {
    /// Stores values, and creates the pages on the way that are null.
    Set(ArrayRef),
    /// Stores values, and creates those pages only in the rows whose bit is set.
    SetWhere(ArrayRef, BooleanBuffer),
    /// Stores values in the pages that are there.
    Update(ArrayRef),
    Remove,
}

impl Target {
    /// The record afterwards.
    pub fn schema(&self) -> &SchemaRef {
        &self.levels[0].after
    }

    /// Storing doesn't need it, and one for each entry of a long `set` would fill the memory.
    pub(super) fn take_schema(&mut self) -> SchemaRef {
        std::mem::take(&mut self.levels[0].after)
    }

    /// The property of the record itself that changes.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn store(&self, record: &Batch, values: ArrayRef, failures: &mut Failures) -> Batch {
        let mut record = record.clone();
        self.store_in(&mut record, values, failures);
        record
    }

    /// A single value stands for all rows, and stays single where it can.
    pub(super) fn store_in(&self, record: &mut Batch, mut values: ArrayRef, failures: &mut Failures) {
        if let Some(conversion) = &self.conversion {
            let mut problems = Problems::default();
            values = conversion.run(&values, &mut problems);
            problems.report(&self.written, failures);
        }
        match self.levels.as_slice() {
            [Level { index, .. }] if values.len() != record.len() => {
                let column = Column::repeated(values, record.len());
                put(&mut record.columns, *index, column);
            }
            _ => self.change(record, Change::Set(stretch(&values, record.len()))),
        }
    }

    pub(super) fn change(&self, record: &mut Batch, change: Change) {
        let len = record.len();
        change_columns(&mut record.columns, &self.levels, change, len);
    }

    /// Gives the property at `path` this type, whatever it had. Without a type, removes it.
    pub(super) fn replacing(record: &SchemaRef, path: &[Arc<str>], ty: Option<Type>) -> Self {
        let written = path.iter().map(|name| property_reference(name)).collect();
        Self { levels: levels(record, path, ty), name: path[0].clone(), written, conversion: None }
    }

    /// Stands for a place with a fault. Nothing that follows it is run.
    fn broken(record: &SchemaRef) -> Self {
        let level = Level { after: super::program::incomplete(record), index: 0, existed: false };
        Self { levels: vec![level], name: Arc::default(), written: String::new(), conversion: None }
    }
}

/// The type that the property has, or `None` when it is new.
pub(super) fn existing_type(record: &SchemaRef, path: &[Arc<str>], site: &Site) -> Checked<Option<Type>> {
    let mut ty = Type::Page(record.clone());
    for (depth, name) in path.iter().enumerate() {
        ty = match &ty {
            Type::Page(schema) => match schema.type_of(name) {
                Some(found) => found.clone(),
                None => return Ok(schema.incomplete.then_some(Type::Unknown)),
            },
            Type::Unknown => break,
            Type::Null => return Ok(None),
            other => {
                let hint =
                    if matches!(other, Type::List(_)) { " To change its items, use a for_each step." } else { "" };
                let (outer, name) = (property_reference(&path[depth - 1]), property_reference(name));
                let message = format!("{outer} is {}, so {name} can't be set in it.{hint}", described(other));
                return Err(Slip::new("invalid_target", &site.whole(), message));
            }
        };
    }
    Ok(Some(ty))
}

/// A property that has only held `null` or `[]` takes the type of its first real value.
fn settled(existing: &Type, value: &Type) -> Type {
    match (existing, value) {
        (Type::Null, _) => value.clone(),
        (Type::List(existing), Type::List(value)) => Type::list_of(settled(existing, value)),
        _ => existing.clone(),
    }
}

/// Refuses a type that is too large to be held `depth` levels down.
pub fn check_size(ty: &Type, depth: usize, span: &Span) -> Checked<()> {
    if is_modest(ty, depth, &mut 0) {
        return Ok(());
    }
    let message =
        format!("Pages and lists can nest {MAX_TYPE_DEPTH} deep and have {MAX_TYPE_SIZE} properties at most.");
    Err(Slip::new("too_large", span, message))
}

fn is_modest(ty: &Type, depth: usize, size: &mut usize) -> bool {
    *size += 1;
    let within = depth <= MAX_TYPE_DEPTH && *size <= MAX_TYPE_SIZE;
    within
        && match ty {
            Type::Page(schema) => schema.fields.iter().all(|field| is_modest(&field.ty, depth + 1, size)),
            Type::List(item) => is_modest(item, depth + 1, size),
            _ => true,
        }
}

fn levels(record: &SchemaRef, path: &[Arc<str>], ty: Option<Type>) -> Vec<Level> {
    let found = record.index_of(&path[0]);
    let existing = found.map(|index| &record.fields[index].ty);
    let (mut below, mut existed) = (Vec::new(), found.is_some());
    let ty = match existing {
        _ if path.len() == 1 => ty,
        Some(Type::Page(page)) => {
            below = levels(page, &path[1..], ty);
            Some(Type::Page(below[0].after.clone()))
        }
        _ => {
            let is_hidden = existing.map_or(record.incomplete, |ty| *ty == Type::Unknown);
            (below, existed) = (levels(&Schema::empty(), &path[1..], ty), false);
            Some(if is_hidden { Type::Unknown } else { Type::Page(below[0].after.clone()) })
        }
    };
    let mut after = record.clone();
    match (found, ty) {
        (Some(_), Some(ty)) if existing == Some(&ty) => {}
        (Some(index), Some(ty)) => Arc::make_mut(&mut after).fields.retype(index, ty),
        (Some(index), None) => Arc::make_mut(&mut after).fields.remove(index),
        (None, ty) => Arc::make_mut(&mut after).fields.extend(ty.map(|ty| Field::new(path[0].clone(), ty))),
    }
    below.insert(0, Level { after, index: found.unwrap_or(record.fields.len()), existed });
    below
}

fn change_columns(columns: &mut Vec<Column>, levels: &[Level], change: Change, len: usize) {
    let (Level { index, existed, .. }, below) = (&levels[0], &levels[1..]);
    let values = match change {
        Change::Set(values) | Change::SetWhere(values, _) | Change::Update(values) if below.is_empty() => values,
        Change::Remove if below.is_empty() => return drop(columns.remove(*index)),
        _ => {
            let pages = existed.then(|| columns[*index].array().as_struct());
            let nulls = match (&change, pages) {
                (Change::Set(_), _) => None,
                (Change::SetWhere(_, rows), _) => {
                    Some(pages.map_or(rows.clone(), |pages| rows | &present(pages)).into())
                }
                (_, pages) => pages.and_then(|pages| pages.nulls().cloned()),
            };
            let mut inner = pages.map_or_else(Vec::new, super::items::properties);
            change_columns(&mut inner, below, change, len);
            arrays::page(&below[0].after, inner.iter().map(|column| column.array().clone()).collect(), nulls, len)
        }
    };
    put(columns, *index, values.into());
}

fn put(columns: &mut Vec<Column>, index: usize, values: Column) {
    match columns.get_mut(index) {
        Some(column) => *column = values,
        None => columns.push(values),
    }
}

impl Compiler<'_> {
    /// A place, new or existing, to store values of `ty`.
    pub fn target(&mut self, field: &str, text: &str, record: &SchemaRef, ty: &Type) -> Target {
        let scope = Scope::new(record.clone(), Schema::empty());
        self.probe(field, &scope, |_| {});
        self.target_at(&Site::new(field, text, &scope), ty, None)
    }

    /// `value` is the field's expression, when the target is its key. A mismatch is then marked on that.
    pub(crate) fn target_at(&mut self, site: &Site, ty: &Type, value: Option<&str>) -> Target {
        let record = &site.scope.record;
        let Some(path) = self.place(site) else { return Target::broken(record) };
        let (slip, site) = match existing_type(record, &path, site) {
            Err(slip) => (slip, *site),
            Ok(existing) => {
                let stored = existing.map_or_else(|| ty.clone(), |existing| settled(&existing, ty));
                match (check_size(&stored, path.len(), &site.whole()), Conversion::new(ty, &stored)) {
                    (Err(slip), _) => (slip, *site),
                    (_, None) => {
                        let message = format!(
                            "{} is {}, so it can't hold {}.",
                            site.text.trim(),
                            described(&stored),
                            described(ty)
                        );
                        let site = value.map_or(*site, |value| Site::new(site.field, value, site.scope));
                        let meant = value.and_then(|value| converted(value.trim(), ty, &stored));
                        (Slip::mismatch(&site.whole(), message).suggesting(meant), site)
                    }
                    (_, conversion) => {
                        let target = Target { conversion, ..Target::replacing(record, &path, Some(stored)) };
                        // A page is built anew for each value that is stored in it.
                        self.pass_on(target.levels[1..].iter().map(|page| page.after.fields.len()).sum(), site.field);
                        return target;
                    }
                }
            }
        };
        self.or_unknown(Err(slip), &site);
        Target::replacing(record, &path[..1], Some(record.type_of(&path[0]).cloned().unwrap_or(Type::Unknown)))
    }
}
