//! Properties inside pages and lists that are stored under other names. The host sees the stored names only, and
//! the records are relabelled on their way to it and from it.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use flowloom_model::data_set::DataSet;
use flowloom_model::types::property_reference;
use flowloom_model::{Field, Result, Schema, SchemaRef, Type, pointer};
use flowloom_records::stream::{Lookup, Morsel, Sink, Source, Stream};
use flowloom_records::{Batch, Turn, arrays};
use indexmap::IndexMap;

use crate::site::Site;

pub const KEY: &str = "inner_names";

/// The data set as its host knows it, if the rule's setting makes that differ.
pub fn as_stored(site: &Site<'_>, data_set: &DataSet) -> Option<Arc<DataSet>> {
    let names: IndexMap<String, String> = serde_json::from_value(site.rule.body.get(KEY)?.clone()).ok()?;
    let schema = Some(relabelled(data_set.schema.as_ref()?, "", &names));
    Some(Arc::new(DataSet { schema, ..data_set.clone() }))
}

/// Marks the entries that name no property of a page.
pub fn check(site: &mut Site<'_>, names: &IndexMap<String, String>, schema: &SchemaRef) {
    if names.is_empty() {
        return;
    }
    let (scope, known) = (site.scope(schema), paths(schema, "", &|field| field.name.clone()));
    let pages = schema.fields.iter().map(|field| (property_reference(&field.name), field)).chain(known.clone());
    for (above, page) in pages.filter_map(|(path, field)| Some((path, field.ty.pages()?))) {
        super::stored_names::check_apart(site, KEY, names, page, |name| format!("{above}{}", property_reference(name)));
    }
    let known: HashSet<&String> = known.iter().map(|(path, _)| path).collect();
    for path in names.keys() {
        let field = pointer(KEY, path);
        if *site.compiler.key_expression(&field, path, &scope).ty() != Type::Unknown && !known.contains(path) {
            site.error("invalid_setting", &field, "Name a property inside a page or a list, such as .Address.City.");
        }
    }
}

/// Each property inside the schema's pages and lists, with its path.
pub fn paths<'s>(schema: &'s Schema, above: &str, name_of: &dyn Fn(&Field) -> Arc<str>) -> Vec<(String, &'s Field)> {
    let mut found = Vec::new();
    for field in schema.fields.iter().filter(|field| !above.is_empty() || field.ty.pages().is_some()) {
        let path = format!("{above}{}", property_reference(&name_of(field)));
        found.extend(field.ty.pages().into_iter().flat_map(|page| paths(page, &path, name_of)));
        found.extend((!above.is_empty()).then_some((path, field)));
    }
    found
}

fn relabelled(schema: &Schema, above: &str, names: &IndexMap<String, String>) -> SchemaRef {
    fn inside(ty: &Type, path: &str, names: &IndexMap<String, String>) -> Type {
        match ty {
            Type::Page(page) => Type::Page(relabelled(page, path, names)),
            Type::List(item) => Type::list_of(inside(item, path, names)),
            scalar => scalar.clone(),
        }
    }
    let field = |field: &Field| {
        let path = format!("{above}{}", property_reference(&field.name));
        let stored = names.get(&path).filter(|_| !above.is_empty());
        Field::new(stored.map_or(&*field.name, String::as_str), inside(&field.ty, &path, names))
    };
    Schema::new(schema.class.clone(), schema.fields.iter().map(field).collect())
}

/// The same values under the names that the type has.
fn relabel(values: &ArrayRef, ty: &Type) -> ArrayRef {
    match ty {
        Type::Page(schema) => {
            let pages = values.as_struct();
            arrays::page(schema, relabel_all(pages.columns(), schema), pages.nulls().cloned(), pages.len())
        }
        Type::List(item) => {
            let (offsets, items) = arrays::list_items(values.as_list());
            arrays::list(offsets, relabel(&items, item))
        }
        _ => values.clone(),
    }
}

fn relabel_all(columns: &[ArrayRef], schema: &Schema) -> Vec<ArrayRef> {
    columns.iter().zip(&schema.fields).map(|(values, field)| relabel(values, &field.ty)).collect()
}

/// A source or a lookup with the schema that it is to give, or a sink with the one that it takes.
pub struct Relabelling<T>(pub T, pub SchemaRef);

impl<T> Relabelling<T> {
    pub fn batch(&self, batch: &Batch) -> Batch {
        batch.with_columns(relabel_all(&batch.arrays(), &self.1).into_iter().map(Into::into).collect())
    }
}

impl Source for Relabelling<Box<dyn Source>> {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let (schema, Some(mut morsel)) = (self.1.clone(), self.0.next(wanted_rows)?) else { return Ok(None) };
        let decode = morsel.decode;
        morsel.decode = Box::new(move || {
            let mut decoded = decode()?;
            let relabelled = relabel_all(&decoded.columns, &schema);
            decoded.columns.splice(..relabelled.len(), relabelled);
            Ok(decoded)
        });
        Ok(Some(morsel))
    }

    fn progress(&self) -> Option<f64> {
        self.0.progress()
    }

    fn as_stream(&mut self) -> Option<&mut dyn Stream> {
        self.0.as_stream()
    }
}

impl Lookup for Relabelling<Arc<dyn Lookup>> {
    fn fetch(&self, keys: &[ArrayRef]) -> Result<Batch> {
        Ok(self.batch(&self.0.fetch(keys)?))
    }
}

impl Sink for Relabelling<Arc<dyn Sink>> {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        self.0.write(&self.batch(batch), turn)
    }

    fn mark(&self) -> Option<usize> {
        self.0.mark()
    }

    fn roll_back(&self, mark: usize) {
        self.0.roll_back(mark);
    }
}
