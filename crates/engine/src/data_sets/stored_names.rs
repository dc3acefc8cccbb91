//! A property that is added under a name that a renamed one has given up must not share that one's stored values.

use std::collections::HashMap;

use flowloom_model::{Edit, Fault, Schema, pointer};
use indexmap::IndexMap;

use crate::site::Site;

/// `setting` holds `names`, and `entry` gives the key that a property of the schema has there.
pub fn check_apart(
    site: &mut Site<'_>,
    setting: &str,
    names: &IndexMap<String, String>,
    schema: &Schema,
    entry: impl Fn(&str) -> String,
) {
    let stored: HashMap<&str, &str> =
        schema.names().filter_map(|own| Some((&**names.get(&entry(own))?, own))).collect();
    let stored_as = |name: &str| stored.get(name);
    for name in schema.names().filter(|name| !names.contains_key(&entry(name))) {
        let Some(other) = stored_as(name) else { continue };
        let is_free = |free: &String| schema.index_of(free).is_none() && stored_as(free).is_none();
        let free = (2..).map(|number| format!("{name}_{number}")).find(is_free).unwrap_or_default();
        let message = format!("{other} is stored as {name}, so the property {name} needs another name there.");
        let apart = Edit::Set { field: pointer(setting, entry(name)), value: free.as_str().into() };
        let fault = Fault::error("stored_name_taken", message).at(setting);
        site.report(fault.with_fix(format!("Store it as {free}"), apart));
    }
}
