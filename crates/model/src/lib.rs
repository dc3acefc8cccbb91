//! Rules, classes, definition files and diagnostics. Nothing here does I/O.

pub mod catalog;
pub mod data_set;
pub mod definition;
pub mod diagnostic;
mod error;
pub mod fields;
pub mod rule;
pub mod settings;
pub mod steps;
pub mod template;
pub mod types;

pub use catalog::Catalog;
pub use diagnostic::{Diagnostic, Edit, Fault, Fix, Severity, did_you_mean, pointer};
pub use error::{Error, Result};
pub use rule::{JsonObject, Rule};
pub use types::{Field, Schema, SchemaRef, Type};
