//! Finds a property among thousands without going through them all.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::Field;

/// Up to this many fields, or this many searches, a table costs more than it saves.
const FEW: usize = 64;

/// Only a hint, because a schema's fields can change under it. It is no part of the schema's value.
#[derive(Default)]
pub struct Positions {
    searches: AtomicUsize,
    table: OnceLock<HashMap<Arc<str>, usize>>,
}

impl Positions {
    pub(crate) fn find(&self, fields: &[Field], name: &str) -> Option<usize> {
        let has_name = |field: &Field| &*field.name == name;
        let pays =
            fields.len() > FEW && (self.table.get().is_some() || self.searches.fetch_add(1, Ordering::Relaxed) > FEW);
        let build = || fields.iter().enumerate().rev().map(|(at, field)| (field.name.clone(), at)).collect();
        let hint = pays.then(|| self.table.get_or_init(build).get(name).copied()).flatten();
        hint.filter(|at| fields.get(*at).is_some_and(has_name)).or_else(|| fields.iter().position(has_name))
    }
}

impl Clone for Positions {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Positions {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Positions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

#[cfg(test)]
mod tests {
    use crate::{Field, Schema, Type};

    #[test]
    fn a_wide_schema_finds_its_properties_also_after_they_have_changed() {
        let field = |number: usize| Field::new(format!("P{number}"), Type::Text);
        let mut schema = Schema { fields: (0..200).map(field).collect(), ..Schema::default() };
        assert!((0..200).all(|at| schema.index_of(&field(at).name) == Some(at)));
        schema.fields.remove(0);
        schema.fields.push(field(200));
        assert_eq!(["P0", "P1", "P200"].map(|name| schema.index_of(name)), [None, Some(0), Some(199)]);
    }
}
