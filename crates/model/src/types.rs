//! The types of properties, and the schemas of records.

use std::fmt;
use std::sync::Arc;

use crate::FieldList;

pub const DECIMAL_DIGITS: u8 = 38;

pub type SchemaRef = Arc<Schema>;

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    Text,
    Integer,
    /// Exact, with this many places.
    Decimal(u8),
    Double,
    Boolean,
    Date,
    DateTime,
    Page(SchemaRef),
    List(Arc<Type>),
    /// The literal `null`, which fits every type.
    Null,
    /// The result of a fault that is already marked. It fits everything, so that no further error follows from it.
    Unknown,
}

impl Type {
    pub fn list_of(item: Type) -> Type {
        Type::List(Arc::new(item))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Type::Integer | Type::Decimal(_) | Type::Double)
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Type::Page(_) | Type::List(_))
    }

    /// The pages that a value is, or that its lists hold.
    pub fn pages(&self) -> Option<&SchemaRef> {
        match self {
            Type::Page(schema) => Some(schema),
            Type::List(item) => item.pages(),
            _ => None,
        }
    }

    /// Reads a scalar type's name as a class spells it.
    pub fn parse_scalar(text: &str) -> Option<Type> {
        Some(match text.trim() {
            "text" => Type::Text,
            "integer" => Type::Integer,
            "double" => Type::Double,
            "boolean" => Type::Boolean,
            "date" => Type::Date,
            "datetime" => Type::DateTime,
            other => {
                let places: u8 = argument_of(other, "decimal")?.parse().ok()?;
                (places <= DECIMAL_DIGITS).then_some(Type::Decimal(places))?
            }
        })
    }
}

/// The `x` of `name(x)`.
pub(crate) fn argument_of<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.trim().strip_prefix(name)?.trim_start().strip_prefix('(')?.strip_suffix(')')?.trim())
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Text => f.write_str("text"),
            Type::Integer => f.write_str("integer"),
            Type::Decimal(places) => write!(f, "decimal({places})"),
            Type::Double => f.write_str("double"),
            Type::Boolean => f.write_str("boolean"),
            Type::Date => f.write_str("date"),
            Type::DateTime => f.write_str("datetime"),
            Type::Page(schema) => write!(f, "page({})", schema.class_label()),
            Type::List(item) => match item.as_ref() {
                Type::Page(schema) => write!(f, "list({})", schema.class_label()),
                other => write!(f, "list({other})"),
            },
            Type::Null => f.write_str("null"),
            Type::Unknown => f.write_str("unknown"),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    /// Clone it where the property stays the same one: its allocation is the property's [`crate::notes::Origin`].
    pub name: Arc<str>,
    pub ty: Type,
}

impl Field {
    pub fn new(name: impl Into<Arc<str>>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

/// A record's properties in order: its class's, then those that shapes added.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Schema {
    pub class: Option<Arc<str>>,
    pub fields: FieldList,
    /// Set below a broken shape: the record may have more properties, and each is [`Type::Unknown`].
    pub incomplete: bool,
}

impl Schema {
    pub fn new(class: Option<Arc<str>>, fields: Vec<Field>) -> SchemaRef {
        Arc::new(Self { class, fields: fields.into(), incomplete: false })
    }

    pub fn empty() -> SchemaRef {
        Arc::default()
    }

    pub fn unknown() -> SchemaRef {
        Arc::new(Self { incomplete: true, ..Self::default() })
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.fields.position(name)
    }

    pub fn type_of(&self, name: &str) -> Option<&Type> {
        self.field(name).map(|field| &field.ty)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.index_of(name).map(|index| &self.fields[index])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| &*field.name)
    }

    /// Takes the names off some properties, so that nothing matches them and their types and values don't matter.
    pub fn hiding(&self, is_hidden: impl Fn(&Field) -> bool) -> Self {
        if !self.fields.iter().any(&is_hidden) {
            return self.clone();
        }
        let field = |field: &Field| if is_hidden(field) { Field::new("", field.ty.clone()) } else { field.clone() };
        Self { fields: self.fields.iter().map(field).collect(), ..self.clone() }
    }

    /// What to call the record in a message.
    pub fn class_label(&self) -> &str {
        self.class.as_deref().unwrap_or("record")
    }
}

/// A property's name as an expression reads it: `.Age`, or ``.`Unit price` `` with any backtick doubled.
pub fn property_reference(name: &str) -> String {
    let mut characters = name.chars();
    let plain = characters.next().is_some_and(|first| first.is_alphabetic() || first == '_')
        && characters.all(|next| next.is_alphanumeric() || next == '_');
    if plain { format!(".{name}") } else { format!(".`{}`", name.replace('`', "``")) }
}
