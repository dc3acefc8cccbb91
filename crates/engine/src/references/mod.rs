//! Find uses and Rename. The checker notes every name that it resolves, and nothing here knows any shape's settings.

mod attach;
mod failures;
mod index;
mod reach;
mod rename;
mod subject;
mod text;

use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::notes::{self, Match, Place, Role};
use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_model::rule::STORED_AS;
use flowloom_model::{Catalog, Edit, Fault, JsonObject, Result, Rule, SchemaRef, pointer};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use self::index::Index;
use self::reach::Reach;
pub use self::rename::{ModelFields, rename};
use crate::site::Site;

/// What to find or rename.
#[derive(Debug, Clone, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[ts(rename = "NameSubject")]
pub enum Subject {
    Rule {
        id: String,
    },
    /// A property of what leaves a shape, or that a rule has: a name, or a path such as `.Address.City`.
    Property {
        id: String,
        shape: Option<String>,
        path: String,
    },
    /// The property that the last key of a field names, as in `set/.Net`.
    Key {
        id: String,
        shape: Option<String>,
        field: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum UseKind {
    Declares,
    Adds,
    Sets,
    Reads,
    /// It names the rule.
    Uses,
    /// Records in the rule have it.
    Holds,
    /// A class inherits from it by the start of its name.
    Inherits,
    /// It is matched by name with another property.
    Matches,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
#[ts(rename = "NameUse")]
pub struct Use {
    pub rule_id: String,
    pub rule: String,
    pub shape: Option<String>,
    pub field: Option<String>,
    pub kind: UseKind,
    /// The field's text, or its key.
    pub text: String,
    /// The same after a rename.
    pub renamed: Option<String>,
}

#[derive(Debug, Clone, Serialize, TS)]
#[ts(rename = "NameUses")]
pub struct Uses {
    pub name: String,
    /// Such as "the property Age of Customer".
    pub what: String,
    pub uses: Vec<Use>,
    /// Places where an error hides whether they use it.
    pub doubts: Vec<Concern>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ConcernKind {
    /// A match by name breaks or arises.
    Match,
    /// Something outside the project sees the change.
    Outside,
    Doubt,
    /// The rule gets a marker.
    Marker,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct Concern {
    pub rule_id: String,
    pub rule: String,
    pub shape: Option<String>,
    pub kind: ConcernKind,
    pub message: String,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct RenamedRule {
    pub id: String,
    pub rule: JsonObject,
}

/// What a rename would do. Nothing is changed yet.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Renaming {
    pub name: String,
    pub what: String,
    /// Why it can't be done. There are no `rules` then.
    pub refusal: Option<String>,
    pub rules: Vec<RenamedRule>,
    pub changes: Vec<Use>,
    /// What stays attached, and how.
    pub kept: Vec<String>,
    pub concerns: Vec<Concern>,
    /// The namesakes that are matched with it, which can be renamed along with it.
    pub matched: Vec<String>,
}

impl Use {
    fn at(place: &Place, field: Option<&str>, kind: UseKind, text: String) -> Self {
        let (rule_id, rule) = (place.rule.id.clone(), place.rule.name().into());
        let shape = place.shape.as_deref().map(Into::into);
        Self { rule_id, rule, shape, field: field.map(Into::into), kind, text, renamed: None }
    }
}

impl Concern {
    fn at(place: &Place, kind: ConcernKind, message: String) -> Self {
        let (rule_id, rule) = (place.rule.id.clone(), place.rule.name().into());
        Self { rule_id, rule, shape: place.shape.as_deref().map(Into::into), kind, message }
    }
}

pub fn uses(catalog: &Catalog, subject: &Subject) -> Result<Uses> {
    let index = Index::of(catalog);
    let reach = Reach::of(&index, subject, false)?;
    let mut uses = reach.uses();
    for link in reach.broken_links() {
        let text = format!(
            "{} {}",
            if link.how == Match::Merged { "Merged with" } else { "Matched with" },
            reach.far_end(link)
        );
        uses.push(Use::at(&link.place, None, UseKind::Matches, text));
    }
    uses.dedup();
    Ok(Uses { name: reach.name().into(), what: reach.describe(), uses, doubts: reach.doubts() })
}

/// Whether anything is kept under the rule's name: records, runs or models.
fn keeps_data(rule: &Rule) -> bool {
    match rule.rule_type() {
        "data_set" => {
            let has_own_place =
                ["path", "table", "topic", "stream", "index", "url"].iter().any(|key| rule.text(key).is_some());
            !has_own_place && !matches!(rule.text("kind"), Some("inline" | "monte_carlo"))
        }
        other => ["case_type", "adaptive_model", "data_flow", "activity"].contains(&other),
    }
}

/// Notes the names in what every rule has, and marks a rule that would get the data of a renamed one.
pub(crate) fn check_header(site: &mut Site<'_>) {
    let (catalog, rule) = (site.catalog(), site.rule);
    // In another target it is the rule as it was before a promoted rename, and they are meant to share.
    if let Some(other) = catalog.stored_in_place_of(rule).filter(|_| catalog.target() == DEFAULT_TARGET)
        && keeps_data(rule)
    {
        let is_free = |name: &String| catalog.rules().iter().all(|rule| rule.stored_name() != name);
        let free = (2..).map(|number| format!("{}_{number}", rule.name())).find(is_free).unwrap_or_default();
        let message =
            format!("{} used to have this name, and its data and runs are still kept under it.", other.name());
        let apart = Edit::Set { field: STORED_AS.into(), value: free.into() };
        site.report(Fault::error("stored_name_taken", message).at("name").with_fix("Keep this one apart", apart));
    }
    if let Some(class) = rule.class().filter(|_| rule.body.contains_key(SAMPLES_KEY)).and_then(|it| catalog.class(it)) {
        site.records(SAMPLES_KEY, &class.schema);
        // Samples may have more than the class, and they stop no run.
        let missed = site.stray_keys(SAMPLES_KEY, &class.schema).into_iter().filter(Fault::is_error);
        site.compiler.faults.extend(missed.map(Fault::into_warning));
    }
    if !notes::is_listening() {
        return;
    }
    site.compiler.note_rule("name", rule.rule_type(), rule.name(), Some(rule));
    for parameter in &site.parameters.schema.fields {
        let (field, declared) = (pointer("parameters", &parameter.name), &rule.body["parameters"][&*parameter.name]);
        site.compiler.note_type(&pointer(&field, "type"), declared["type"].as_str().unwrap_or_default());
        site.compiler.note_values(&pointer(&field, "default"), &parameter.ty);
    }
}

pub(crate) fn note_class(site: &Site<'_>, schema: &SchemaRef) {
    let (catalog, rule) = (site.catalog(), site.rule);
    if !notes::is_listening() {
        return;
    }
    if let Some(parent) = rule.text("extends") {
        site.compiler.note_rule("extends", "class", parent, catalog.resolve("class", parent, None));
    }
    for (name, ty) in rule.body.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let field = pointer("properties", name);
        site.compiler.note_property(&field, true, name, schema, Role::Declares);
        site.compiler.note_type(&field, ty.as_str().unwrap_or_default());
    }
    catalog.class(rule.name()).iter().for_each(|winner| notes::match_schemas(schema, &winner.schema, Match::Versions));
}
