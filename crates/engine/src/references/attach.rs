//! Keeps stored data, files and models attached through a rename. The rules say under which names those are kept, and
//! the data itself is never touched. So undo, promotion, export and stopped runs need nothing more.

use std::collections::HashSet;

use flowloom_model::notes::{Note, Origin, Place, Role, Tie};
use flowloom_model::rule::STORED_AS;
use flowloom_model::types::property_reference;
use flowloom_model::{Catalog, JsonObject, Result, Rule, Schema, bail};
use serde_json::Value;

use super::reach::Reach;
use super::rename::{Edits, ModelFields};
use super::{Concern, ConcernKind, keeps_data};
use crate::data_sets::inner_names;

const OTHERS_BY_NAME: &str = "others_by_name";

pub struct Attaching<'r> {
    pub reach: &'r Reach<'r>,
    pub to: &'r str,
    pub edits: Edits<'r>,
    pub kept: Vec<String>,
    pub concerns: Vec<Concern>,
}

fn mapping<'b>(body: &'b JsonObject, key: &str) -> Option<&'b JsonObject> {
    body.get(key)?.as_object().filter(|entries| !entries.is_empty())
}

/// Adds an entry unless there is one, and says whether it did.
fn add_entry(body: &mut JsonObject, key: &str, name: &str, value: &str) -> bool {
    let entries = body.entry(key).or_insert(Value::Null);
    if entries.is_null() {
        *entries = JsonObject::new().into();
    }
    let missing = entries.as_object_mut().filter(|entries| !entries.contains_key(name));
    missing.map(|entries| entries.insert(name.into(), value.into())).is_some()
}

/// Removes an entry that has this value, and with the last entry the setting.
fn drop_entry(body: &mut JsonObject, key: &str, name: &str, value: &str) {
    let Some(entries) = body.get_mut(key).and_then(Value::as_object_mut) else { return };
    if entries.get(name).is_some_and(|own| own == value) {
        entries.shift_remove(name);
        if entries.is_empty() {
            body.shift_remove(key);
        }
    }
}

/// A file's `columns` limit what is read, unless it says otherwise.
fn reads_only_its_columns(body: &JsonObject) -> bool {
    let is_file = body.get("kind").is_some_and(|kind| kind == "file");
    is_file && mapping(body, "columns").is_some() && body.get(OTHERS_BY_NAME) != Some(&Value::Bool(true))
}

impl<'r> Attaching<'r> {
    /// Only adds to the ends of objects, so that every name keeps its position.
    pub fn attach(&mut self, models: ModelFields<'_>) -> Result<()> {
        let (old, to) = (self.reach.name(), self.to);
        for (place, schema, tie) in self.ties() {
            let (rule, is_own) = (&place.rule, self.reach.is_own(schema));
            match tie {
                Tie::Mapped(key) if is_own && !reads_only_its_columns(&rule.body) => {
                    let body = self.edits.body(rule);
                    if add_entry(body, key, to, old) && rule.text("kind") == Some("file") {
                        body.insert(OTHERS_BY_NAME.into(), true.into());
                    }
                }
                Tie::Inner => {
                    for path in self.paths(schema) {
                        if let Some((flow, shape)) = self.edits.catalog.manager_of(rule) {
                            bail!(
                                "the store that {} › {shape} manages has {old} inside a page, and would lose it",
                                flow.name()
                            );
                        }
                        add_entry(self.edits.body(rule), inner_names::KEY, &path, old);
                    }
                }
                Tie::ModelInput(root) if is_own => match models(rule) {
                    Some(fields) if fields.iter().any(|field| field == old) => {
                        add_entry(self.edits.body(rule), "inputs", old, &format!("{root}{}", property_reference(to)));
                    }
                    Some(_) => {}
                    None => {
                        let message =
                            format!("Its file can't be read. If the model has a field {old}, add it to the inputs.");
                        self.concerns.push(Concern::at(place, ConcernKind::Doubt, message));
                    }
                },
                _ => {}
            }
        }
        for rule in self.renamed_rules() {
            if self.is_known_by_name(rule) && rule.stored_name() == old && !self.leaves_its_runs(rule) {
                self.edits.body(rule).insert(STORED_AS.into(), old.into());
            }
        }
        if self.reach.is_class() {
            self.keep_parents();
        }
        Ok(())
    }

    /// Drops what has become needless, as after renaming back, and says what is left.
    pub fn tidy(&mut self) {
        let to = self.to;
        for (place, schema, tie) in self.ties() {
            let (rule, is_own, paths) = (&place.rule, self.reach.is_own(schema), self.paths(schema));
            let (name, body) = (rule.name(), self.edits.body(rule));
            let stored =
                |body: &JsonObject, key, entry: &str| Some(mapping(body, key)?.get(entry)?.as_str()?.to_owned());
            match tie {
                Tie::Mapped(key) if is_own => {
                    if !reads_only_its_columns(body) {
                        drop_entry(body, key, to, to);
                    }
                    if !body.contains_key(key) {
                        body.shift_remove(OTHERS_BY_NAME);
                    }
                    self.kept.extend(stored(body, key, to).map(|column| match key {
                        "columns" => format!("{name} keeps its column {column}."),
                        _ => format!("{name} keeps making the same values."),
                    }));
                }
                Tie::Inner => {
                    for path in &paths {
                        drop_entry(body, inner_names::KEY, path, to);
                        let inner = stored(body, inner_names::KEY, path);
                        self.kept.extend(inner.map(|inner| format!("{name} keeps storing {path} as {inner}.")));
                    }
                }
                Tie::ModelInput(root) if is_own => {
                    drop_entry(body, "inputs", to, &format!("{root}{}", property_reference(to)));
                    let field = stored(body, "inputs", self.reach.name()).map(|_| self.reach.name());
                    self.kept.extend(field.map(|field| format!("{name} still gets its field {field}.")));
                }
                _ => {}
            }
        }
        for rule in self.renamed_rules() {
            let body = self.edits.body(rule);
            let Some(stored) = body.shift_remove(STORED_AS).filter(|stored| stored != to) else { continue };
            let what = match rule.rule_type() {
                "class" => "Its adaptive models keep what they have learned",
                "adaptive_model" => "It keeps what it has learned",
                "data_set" | "case_type" => "It keeps its records",
                "data_flow" | "activity" => "It keeps its runs",
                _ => "It keeps its draws and test groups",
            };
            self.kept.push(format!("{what}, under the name {}.", stored.as_str().unwrap_or_default()));
            let after_name = body.keys().position(|key| key == "name").map_or(0, |name| name + 1);
            body.shift_insert(after_name, STORED_AS.into(), stored);
        }
        self.keep_predictors();
    }

    fn ties(&self) -> Vec<(&'r Place, &'r Schema, Tie)> {
        let tied = self.reach.index.notes.iter().filter_map(|note| match note {
            Note::Tied { place, schema, tie } if self.reach.is_in(schema) => Some((place, &**schema, *tie)),
            _ => None,
        });
        tied.collect()
    }

    /// The paths that the property will have inside the schema's pages and lists.
    fn paths(&self, schema: &Schema) -> Vec<String> {
        let is_renamed = |field: &flowloom_model::Field| self.reach.has(&Origin(field.name.clone()));
        let name_of =
            |field: &flowloom_model::Field| if is_renamed(field) { self.to.into() } else { field.name.clone() };
        let paths = inner_names::paths(schema, "", &name_of);
        paths.into_iter().filter(|(_, field)| is_renamed(field)).map(|(path, _)| path).collect()
    }

    fn renamed_rules(&self) -> Vec<&'r Rule> {
        let declared =
            self.reach.mentions().filter(|it| it.role == Role::Declares && self.reach.namesakes.rule_type.is_some());
        declared.map(|mention| &*mention.spot.place.rule).collect()
    }

    /// The flows of one name share their runs, which stay with the one that keeps the name.
    fn leaves_its_runs(&self, rule: &Rule) -> bool {
        let mut namesakes = self.edits.catalog.namesakes(rule.rule_type(), rule.name());
        matches!(rule.rule_type(), "data_flow" | "activity") && namesakes.any(|other| other.class() != rule.class())
    }

    fn is_known_by_name(&self, rule: &Rule) -> bool {
        let is_namesake = |other: &Rule| (other.rule_type(), other.name()) == (rule.rule_type(), rule.name());
        let draws = |note: &Note| matches!(note, Note::Draws(other) if is_namesake(other));
        let learns =
            |other: &std::sync::Arc<Rule>| other.rule_type() == "adaptive_model" && other.class() == Some(rule.name());
        keeps_data(rule)
            || rule.rule_type() == "strategy"
            || (rule.rule_type() == "class" && self.edits.catalog.rules().iter().any(learns))
            || self.reach.index.notes.iter().any(draws)
    }

    /// A class inherits by the start of its name, so a rename can give it another parent, or none.
    fn keep_parents(&mut self) {
        let (before, after, old, to) = (self.edits.catalog, self.edits.catalog(), self.reach.name(), self.to);
        let follow = |name: &str| if name == old { to } else { name }.to_owned();
        let by_prefix = |catalog: &Catalog, name: String| {
            let bare = Rule { id: String::new(), body: JsonObject::from_iter([("name".into(), name.into())]) };
            catalog.parent_of(&bare).map(str::to_owned)
        };
        for class in before.rules().iter().filter(|rule| rule.rule_type() == "class") {
            let (name, parent) = (follow(class.name()), before.parent_of(class).map(follow));
            let implied = by_prefix(&after, name.clone());
            if implied == by_prefix(before, class.name().into()).as_deref().map(follow) {
                continue;
            }
            if implied == parent {
                self.edits.body(class).shift_remove("extends");
            } else if class.text("extends").is_none() {
                self.kept.push(match &parent {
                    Some(parent) => format!("{name} still inherits from {parent}."),
                    None => format!("{name} still inherits from no class."),
                });
                self.edits.body(class).insert("extends".into(), parent.unwrap_or_default().into());
            }
        }
    }

    /// A predictor is learned under the text of its expression.
    fn keep_predictors(&mut self) {
        let texts = |body: &JsonObject| -> Vec<String> {
            let listed = body.get("predictors").and_then(Value::as_array).into_iter().flatten();
            listed.map(|text| text.as_str().unwrap_or_default().trim().into()).collect()
        };
        let implying: HashSet<&str> =
            self.reach.mentions().filter(|it| it.slot.is_none()).map(|it| it.spot.place.rule.id.as_str()).collect();
        for rule in self.edits.catalog.rules().iter().filter(|rule| rule.rule_type() == "adaptive_model") {
            let new = self.edits.edited(rule).map(texts).unwrap_or_default();
            let mut changed: Vec<(String, String)> =
                texts(&rule.body).into_iter().zip(new).filter(|(a, b)| a != b).collect();
            if implying.contains(rule.id.as_str()) {
                changed.push((property_reference(self.reach.name()), property_reference(self.to)));
            }
            for (old, new) in changed {
                let learned = mapping(&rule.body, "learned_as").and_then(|all| all.get(&old)?.as_str()).unwrap_or(&old);
                let body = self.edits.body(rule);
                if learned != new {
                    add_entry(body, "learned_as", &new, learned);
                }
                drop_entry(body, "learned_as", &old, learned);
                self.kept.push(format!("{} keeps what it has learned about {old}.", rule.name()));
            }
        }
    }
}
