//! What was added, removed and changed, down to the setting. Where shapes lie is left out.

use flowloom_model::JsonObject;
use flowloom_model::rule::{DEFAULT_RULESET, RuleKey};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::graph::Graph;
use super::pairing::{align, pair_rules};
use super::table::{self, PARTS};
use super::value::{LAYOUT, SHAPES, is_ordered, item_name, keyed, readable, same, title_of, within};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "DiffMark")]
pub enum Mark {
    Added,
    Removed,
    Changed,
}

#[derive(Debug, Serialize, TS)]
pub struct RuleDiff {
    /// Such as `data flow Adults`.
    pub rule: String,
    pub mark: Mark,
    /// Those outside the shapes.
    pub settings: Vec<Difference>,
    pub shapes: Vec<ShapeDiff>,
    pub connections: Vec<ConnectionDiff>,
}

#[derive(Debug, Serialize, TS)]
pub struct ShapeDiff {
    pub id: String,
    pub mark: Mark,
    pub settings: Vec<Difference>,
}

#[derive(Debug, Serialize, TS)]
pub struct ConnectionDiff {
    /// A shape's id, or `id.output`.
    pub from: String,
    pub to: String,
    pub mark: Mark,
}

#[derive(Debug, Clone, Serialize, TS)]
#[ts(rename = "SettingDiff")]
pub struct Difference {
    /// Such as `step 2 › set › .Net`.
    pub place: String,
    pub mark: Mark,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Mark {
    fn between<T>(before: &Option<T>, after: &Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }
}

impl RuleDiff {
    /// A few words for each setting and shape that differs.
    pub fn outline(&self) -> Vec<String> {
        const MOST: usize = 20;
        let settings = self.settings.iter().map(|it| (it.place.clone(), it.mark));
        let shapes = self.shapes.iter().map(|it| (format!("shape {}", it.id), it.mark));
        let connections = self.connections.first().map(|_| ("connections".into(), Mark::Changed));
        let words = |(place, mark): (String, Mark)| format!("{place} {}", format!("{mark:?}").to_lowercase());
        let mut all = settings.chain(shapes).chain(connections).map(words);
        let mut outline: Vec<String> = all.by_ref().take(MOST).collect();
        outline.extend(Some(all.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
        outline
    }

    /// All that differs, in one list.
    pub fn lines(&self) -> Vec<Difference> {
        let mut lines = self.settings.clone();
        for ShapeDiff { id, mark, settings } in &self.shapes {
            let place = format!("shape {id}");
            if *mark == Mark::Changed {
                lines.extend(settings.iter().map(|it| Difference { place: within(&place, &it.place), ..it.clone() }));
                continue;
            }
            let texts = settings
                .iter()
                .filter_map(|it| Some(format!("{}: {}", it.place, it.after.as_ref().or(it.before.as_ref())?)));
            lines.push(Difference::one_sided(place, *mark, Vec::from_iter(texts).join("; ")));
        }
        let connection = |it: &ConnectionDiff| {
            Difference::one_sided("connection".into(), it.mark, format!("{} → {}", it.from, it.to))
        };
        lines.extend(self.connections.iter().map(connection));
        lines
    }
}

impl Difference {
    fn one_sided(place: String, mark: Mark, text: String) -> Self {
        let (before, after) = if mark == Mark::Added { (None, Some(text)) } else { (Some(text), None) };
        Self { place, mark, before, after }
    }
}

/// The rules that differ, in key order. A renamed rule is a changed one.
pub fn diff(before: &[JsonObject], after: &[JsonObject]) -> Vec<RuleDiff> {
    let (became, added) = pair_rules(before, after);
    let mut pairs: Vec<_> =
        before.iter().map(Some).zip(became).chain(added.into_iter().map(|it| (None, Some(it)))).collect();
    pairs.sort_by_key(|(old, new)| new.or(*old).map(RuleKey::of));
    pairs.into_iter().filter_map(|(old, new)| diff_rule(old, new)).collect()
}

/// None when they are the same but for moves.
pub fn diff_rule(before: Option<&JsonObject>, after: Option<&JsonObject>) -> Option<RuleDiff> {
    let (rule, mark) = (title_of(after.or(before)?), Mark::between(&before, &after));
    let [mut old, mut new] = [before, after].map(|rule| rule.cloned().unwrap_or_default());
    let (mut shapes, mut connections, mut walk) = (Vec::new(), Vec::new(), Walk::default());
    if let Some((from, to)) = Graph::of(&old).zip(Graph::of(&new)) {
        (shapes, connections) = (shape_diffs(&from, &to), connection_diffs(&from, &to));
        old.shift_remove(SHAPES);
        new.shift_remove(SHAPES);
    }
    for rule in [&mut old, &mut new] {
        let is_said = |key: &str| key == "type" || (key == "name" && mark != Mark::Changed);
        rule.retain(|key, value| key != LAYOUT && !is_said(key) && !(key == "ruleset" && value == DEFAULT_RULESET));
    }
    if before.and(after).is_some_and(table::is_table) {
        for (part, cells) in PARTS {
            if let Some(origins) = table::moved_columns(table::heads(&old, part), table::heads(&new, part)) {
                table::reshape(&mut old, cells, &origins);
            }
        }
        walk.columns = PARTS.map(|(part, _)| table::heads(&new, part).iter().map(readable).collect());
    }
    walk.entries("", "", &old, &new);
    let differs = mark != Mark::Changed || !(walk.found.is_empty() && shapes.is_empty() && connections.is_empty());
    differs.then_some(RuleDiff { rule, mark, settings: walk.found, shapes, connections })
}

fn keys<'a>(old: &'a JsonObject, new: &'a JsonObject) -> impl Iterator<Item = &'a String> {
    new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)))
}

fn shape_diffs(old: &Graph, new: &Graph) -> Vec<ShapeDiff> {
    let of_shape = |id: &String| {
        let (before, after, mut walk) = (old.shapes.get(id), new.shapes.get(id), Walk::default());
        let [mut from, mut to] = [before, after].map(|it| it.and_then(Value::as_object).cloned().unwrap_or_default());
        let [was, is] = [&mut from, &mut to].map(|shape| {
            shape.shift_remove("id");
            let inputs = shape.shift_remove("from");
            inputs.iter().filter_map(Value::as_array).flatten().map(readable).collect::<Vec<_>>()
        });
        walk.order("from", &was, &is);
        walk.entries("", "", &from, &to);
        let mark = Mark::between(&before, &after);
        (mark != Mark::Changed || !walk.found.is_empty()).then(|| ShapeDiff {
            id: id.clone(),
            mark,
            settings: walk.found,
        })
    };
    keys(&old.shapes, &new.shapes).filter_map(of_shape).collect()
}

fn connection_diffs(old: &Graph, new: &Graph) -> Vec<ConnectionDiff> {
    let (old, new) = (old.connections(), new.connections());
    let marked =
        old.difference(&new).map(|it| (it, Mark::Removed)).chain(new.difference(&old).map(|it| (it, Mark::Added)));
    marked.map(|((from, to), mark)| ConnectionDiff { from: from.clone(), to: to.clone(), mark }).collect()
}

#[derive(Default)]
struct Walk {
    found: Vec<Difference>,
    /// A decision table's inputs and outputs.
    columns: [Vec<String>; 2],
}

impl Walk {
    fn note(&mut self, place: String, old: Option<&Value>, new: Option<&Value>) {
        let (mut before, mut after) = (old.map(readable), new.map(readable));
        if before == after {
            (before, after) = (old.map(Value::to_string), new.map(Value::to_string));
        }
        self.found.push(Difference { place, mark: Mark::between(&old, &new), before, after });
    }

    fn order(&mut self, place: &str, old: &[String], new: &[String]) {
        let shared = |keys: &[String], other: &[String]| -> Value {
            let other: std::collections::HashSet<&String> = other.iter().collect();
            keys.iter().filter(|key| other.contains(key)).map(String::as_str).collect()
        };
        let (before, after) = (shared(old, new), shared(new, old));
        if before != after {
            self.note(within(place, "order"), Some(&before), Some(&after));
        }
    }

    fn key_order(&mut self, place: &str, old: &JsonObject, new: &JsonObject) {
        self.order(place, &Vec::from_iter(old.keys().cloned()), &Vec::from_iter(new.keys().cloned()));
    }

    fn entries(&mut self, place: &str, field: &str, old: &JsonObject, new: &JsonObject) {
        for key in keys(old, new) {
            self.value(place, key, key, old.get(key), new.get(key));
        }
        if is_ordered(field) {
            self.key_order(place, old, new);
        }
    }

    /// `name` is what the value is called within `parent`, and `field` the key that holds it.
    fn value(&mut self, parent: &str, name: &str, field: &str, old: Option<&Value>, new: Option<&Value>) {
        if same(field, old, new) {
            return;
        }
        let (place, none) = (within(parent, name), JsonObject::new());
        let has_objects = |items: &[Value]| items.iter().any(Value::is_object);
        match (old, new) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => self.entries(&place, field, old, new),
            (None, Some(Value::Object(new))) if is_ordered(field) => self.entries(&place, field, &none, new),
            (Some(Value::Object(old)), None) if is_ordered(field) => self.entries(&place, field, old, &none),
            (Some(Value::Array(old)), Some(Value::Array(new))) if has_objects(old) || has_objects(new) => {
                self.list(parent, field, old, new);
            }
            (None, Some(Value::Array(new))) if has_objects(new) => self.list(parent, field, &[], new),
            (Some(Value::Array(old)), None) if has_objects(old) => self.list(parent, field, old, &[]),
            (Some(Value::Array(from)), Some(Value::Array(to))) if from.len() == to.len() => {
                let heads = match field {
                    "when" => self.columns[0].clone(),
                    "then" | "otherwise" => self.columns[1].clone(),
                    _ => Vec::new(),
                };
                if heads.len() != to.len() {
                    return self.note(place, old, new);
                }
                for (head, (from, to)) in heads.iter().zip(from.iter().zip(to)) {
                    self.value(&place, head, "", Some(from), Some(to));
                }
            }
            _ => self.note(place, old, new),
        }
    }

    fn list(&mut self, place: &str, field: &str, old: &[Value], new: &[Value]) {
        if let Some((old, new)) = keyed(field, old).zip(keyed(field, new)) {
            for key in keys(&old, &new) {
                let (before, after) = (old.get(key), new.get(key));
                self.value(place, &item_name(field, 0, after.unwrap_or_else(|| &old[key])), "", before, after);
            }
            return self.key_order(&within(place, field), &old, &new);
        }
        let mut next = 0;
        for (index, became) in align(old, new).into_iter().chain([Some(new.len())]).enumerate() {
            let Some(became) = became else {
                self.note(within(place, &item_name(field, index, &old[index])), old.get(index), None);
                continue;
            };
            for (at, item) in new.iter().enumerate().take(became + 1).skip(next) {
                let before = old.get(index).filter(|_| at == became);
                self.value(place, &item_name(field, at, item), "", before, Some(item));
            }
            next = became + 1;
        }
    }
}
