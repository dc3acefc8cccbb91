//! Rules, classes, definition files and diagnostics. Nothing here does I/O.

pub mod catalog;
pub mod credentials;
pub mod data_set;
pub mod decision_home;
pub mod definition;
pub mod diagnostic;
mod distinct_keys;
mod error;
mod field_list;
pub mod fields;
pub mod managed;
pub mod notes;
pub mod placement;
pub mod remote;
pub mod rule;
mod secrecy;
pub mod selection;
pub mod settings;
pub mod steps;
pub mod template;
pub mod text;
pub mod types;

pub use catalog::Catalog;
pub use diagnostic::{Diagnostic, Edit, Fault, Fix, Severity, did_you_mean, pointer};
pub use error::{Error, Result};
pub use field_list::FieldList;
pub use rule::{JsonObject, Rule};
pub use secrecy::{conceal, keep_secret, spellings};
pub use types::{Field, Schema, SchemaRef, Type};
