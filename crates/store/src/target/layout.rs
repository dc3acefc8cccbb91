//! The columns and keys of a table, which stored data remembers.

use flowloom_model::data_set::DataSet;
use flowloom_model::types::DECIMAL_DIGITS;
use flowloom_model::{Error, Field, Result, Schema, SchemaRef, Type, bail};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// How many digits an integer can have.
const INTEGER_DIGITS: u8 = 19;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "SavedLayout", try_from = "SavedLayout")]
pub struct Layout {
    pub schema: SchemaRef,
    /// The column of each property.
    pub columns: Vec<String>,
    /// Indexes of properties.
    pub keys: Vec<usize>,
}

impl Layout {
    pub(super) fn of<'a>(data_set: &DataSet, column_of: impl Fn(&str) -> Option<&'a String>) -> Result<Self> {
        let Some(schema) = data_set.schema.clone() else { bail!("the data set {} has no class", data_set.name) };
        if schema.fields.is_empty() {
            bail!("the class of the data set {} has no properties", data_set.name);
        }
        let index = |key: &String| schema.index_of(key).ok_or_else(|| Error::new(format!("{key} is not a property")));
        let keys = data_set.keys.iter().map(index).collect::<Result<_>>()?;
        let columns: Vec<String> =
            schema.names().map(|name| column_of(name).map_or(name, |column| column).into()).collect();
        if let Some((_, twice)) = columns.iter().enumerate().find(|(index, name)| columns[..*index].contains(name)) {
            bail!("two properties of the data set {} have the column {twice}", data_set.name);
        }
        Ok(Self { schema, columns, keys })
    }

    /// With a `columns` setting, the properties that it leaves out need no column to be read, unless they are keys.
    pub(super) fn unmapped(&self, columns: Option<&IndexMap<String, String>>) -> Vec<usize> {
        let is_unmapped = |index: &usize| {
            let property = &*self.schema.fields[*index].name;
            !self.keys.contains(index) && columns.is_some_and(|columns| !columns.contains_key(property))
        };
        (0..self.width()).filter(|index| self.is_total(*index) || is_unmapped(index)).collect()
    }

    /// Whether the property is one in which a database may give a report's total.
    pub(super) fn is_total(&self, index: usize) -> bool {
        self.schema.fields[index].name.starts_with(flowloom_model::selection::TOTAL_PREFIX)
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn ty(&self, index: usize) -> &Type {
        &self.schema.fields[index].ty
    }

    pub(super) fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|own| own == column)
    }

    pub(super) fn key_columns(&self) -> Vec<&str> {
        self.keys.iter().map(|key| self.columns[*key].as_str()).collect()
    }

    /// Why data that was stored in this layout can't be used as it is in `wanted`.
    /// With `may_omit`, `wanted` may leave columns out, and they keep their values.
    pub(super) fn misfits(&self, wanted: &Layout, may_omit: bool) -> Vec<String> {
        let mut misfits = Vec::new();
        if self.key_columns() != wanted.key_columns() {
            let list =
                |layout: &Layout| if layout.keys.is_empty() { "none".into() } else { layout.key_columns().join(", ") };
            misfits.push(format!("the keys change from {} to {}", list(self), list(wanted)));
        }
        for (index, column) in self.columns.iter().enumerate() {
            match wanted.position(column).map(|position| wanted.ty(position)) {
                None if may_omit => {}
                None => misfits.push(format!("{column} is removed")),
                Some(ty) => compare(column, self.ty(index), ty, !self.keys.contains(&index), &mut misfits),
            }
        }
        misfits
    }

    /// This layout with the wider types and further columns of one that fits it.
    pub(super) fn widened_to(&self, wanted: &Layout) -> Layout {
        let (mut fields, mut columns) = (self.schema.fields.to_vec(), self.columns.clone());
        for (field, column) in wanted.schema.fields.iter().zip(&wanted.columns) {
            match self.position(column) {
                Some(position) => fields[position] = field.clone(),
                None => {
                    fields.push(field.clone());
                    columns.push(column.clone());
                }
            }
        }
        Layout { schema: Schema::new(None, fields), columns, keys: self.keys.clone() }
    }
}

fn compare(path: &str, stored: &Type, wanted: &Type, may_widen: bool, misfits: &mut Vec<String>) {
    match (stored, wanted) {
        (Type::List(stored), Type::List(wanted)) => compare(path, stored, wanted, true, misfits),
        (Type::Page(stored), Type::Page(wanted)) => {
            for field in &stored.fields {
                let path = format!("{path}.{}", field.name);
                match wanted.type_of(&field.name) {
                    Some(ty) => compare(&path, &field.ty, ty, true, misfits),
                    None => misfits.push(format!("{path} is removed")),
                }
            }
        }
        (Type::Integer, Type::Decimal(places)) if may_widen && INTEGER_DIGITS + places <= DECIMAL_DIGITS => {}
        (Type::Decimal(fewer), Type::Decimal(more)) if may_widen && fewer < more => {}
        _ if stored == wanted => {}
        _ => misfits.push(format!("{path} changes from {stored} to {wanted}")),
    }
}

#[derive(Serialize, Deserialize)]
struct SavedLayout {
    properties: Vec<(String, SavedType)>,
    columns: Vec<String>,
    keys: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedType {
    Scalar(String),
    List(Box<SavedType>),
    Page(Option<String>, Vec<(String, SavedType)>),
}

impl SavedType {
    fn of(ty: &Type) -> Self {
        match ty {
            Type::List(item) => Self::List(Box::new(Self::of(item))),
            Type::Page(schema) => Self::Page(schema.class.as_deref().map(Into::into), Self::all_of(schema)),
            scalar => Self::Scalar(scalar.to_string()),
        }
    }

    fn all_of(schema: &Schema) -> Vec<(String, Self)> {
        schema.fields.iter().map(|field| (field.name.to_string(), Self::of(&field.ty))).collect()
    }

    fn restore(self) -> Option<Type> {
        Some(match self {
            Self::Scalar(name) => Type::parse_scalar(&name)?,
            Self::List(item) => Type::list_of(item.restore()?),
            Self::Page(class, properties) => Type::Page(Self::restore_all(class, properties)?),
        })
    }

    fn restore_all(class: Option<String>, properties: Vec<(String, Self)>) -> Option<SchemaRef> {
        let fields = properties.into_iter().map(|(name, ty)| Some(Field::new(name, ty.restore()?)));
        Some(Schema::new(class.map(Into::into), fields.collect::<Option<_>>()?))
    }
}

impl From<Layout> for SavedLayout {
    fn from(layout: Layout) -> Self {
        Self { properties: SavedType::all_of(&layout.schema), columns: layout.columns, keys: layout.keys }
    }
}

impl TryFrom<SavedLayout> for Layout {
    type Error = &'static str;

    fn try_from(SavedLayout { properties, columns, keys }: SavedLayout) -> Result<Self, Self::Error> {
        let is_whole = properties.len() == columns.len() && keys.iter().all(|key| *key < columns.len());
        let schema = SavedType::restore_all(None, properties).filter(|_| is_whole);
        Ok(Self { schema: schema.ok_or("the layout of a table is damaged")?, columns, keys })
    }
}
