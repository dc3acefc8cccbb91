//! The example projects in `flows/`, which are part of the binary.

use std::path::Path;

use flowloom_model::definition::{self, EXTENSION};
use flowloom_model::{Error, JsonObject, Result};
use flowloom_store::write_atomically;
use rust_embed::Embed;

use crate::Project;
use crate::api::Example;

#[derive(Embed)]
#[folder = "../../flows"]
struct Files;

pub fn all() -> Result<Vec<Example>> {
    let name_in = |path: &str| Some(path.strip_suffix(EXTENSION)?.split_once('/')?.1.to_owned());
    let mut names: Vec<String> = Files::iter().filter_map(|path| name_in(&path)).collect();
    // The simplest comes first.
    names.sort_by_key(|name| (name != "order-desk", name.clone()));
    names.iter().map(|name| describe(name)).collect()
}

/// The title and description are those of the example's project rule.
pub fn describe(name: &str) -> Result<Example> {
    let rules = rules_of(name)?;
    let project = rules.iter().find(|rule| rule["type"] == "project");
    let text = |key| project.and_then(|rule| rule.get(key)?.as_str()).unwrap_or(name).to_owned();
    Ok(Example { name: name.into(), title: text("label"), description: text("description") })
}

pub fn copy_to(name: &str, folder: &Path) -> Result<Project> {
    for path in Files::iter() {
        let inside = Path::new(&*path).strip_prefix(name).ok().filter(|inside| inside.starts_with("data"));
        if let Some((inside, file)) = inside.zip(Files::get(&path)) {
            write_atomically(&folder.join(inside), file.data)?;
        }
    }
    let project = Project::create(folder)?;
    project.import(rules_of(name)?)?;
    Ok(project)
}

fn rules_of(name: &str) -> Result<Vec<JsonObject>> {
    let file = Files::get(&format!("{name}/{name}{EXTENSION}"));
    let file = file.ok_or_else(|| Error::new(format!("there is no example called {name}")))?;
    definition::parse(&String::from_utf8_lossy(&file.data))
}
