//! Combines two edits of the same rules. What can't be combined becomes a conflict that holds both sides.

use std::collections::{BTreeSet, HashMap, HashSet};

use flowloom_model::rule::RuleKey;
use flowloom_model::{JsonObject, Result, bail};
use serde_json::Value;

use super::conflict::{clash, clash_in_list, clash_of_rules};
use super::diff::diff_rule;
use super::graph::Graph;
use super::merge_lists::{has_unsure_order, merge_list, merge_order};
use super::pairing::pair_rules;
use super::table;
use super::value::{LAYOUT, SHAPES, is_ordered, same, same_rule, title_of};

pub fn merge(base: &[JsonObject], ours: &[JsonObject], theirs: &[JsonObject]) -> Result<Vec<JsonObject>> {
    for (side, rules) in [("ours", ours), ("theirs", theirs)] {
        let mut keys = HashSet::new();
        if let Some(twice) = rules.iter().find(|rule| !keys.insert(RuleKey::of(rule))) {
            bail!("{side} has the {} twice; rename or remove one and merge again", title_of(twice));
        }
    }
    let ((by_us, our_new), (by_them, their_new)) = (pair_rules(base, ours), pair_rules(base, theirs));
    let known = base.iter().zip(by_us).zip(by_them).map(|((base, ours), theirs)| (Some(base), ours, theirs));
    let mut their_new: HashMap<RuleKey, &JsonObject> = their_new.into_iter().map(|it| (RuleKey::of(it), it)).collect();
    let mut versions: Vec<_> = known.collect();
    versions.extend(our_new.into_iter().map(|rule| (None, Some(rule), their_new.remove(&RuleKey::of(rule)))));
    versions.extend(their_new.into_values().map(|rule| (None, None, Some(rule))));
    let mut rules: Vec<_> =
        versions.into_iter().filter_map(|(base, ours, theirs)| merge_rule(base, ours, theirs)).collect();
    rules.sort_by(|a, b| RuleKey::of(a).cmp(&RuleKey::of(b)));
    rules.dedup();
    if let Some(twins) = rules.windows(2).find(|pair| RuleKey::of(&pair[0]) == RuleKey::of(&pair[1])) {
        bail!("each side has made another rule the {}; rename one of them and merge again", title_of(&twins[0]));
    }
    Ok(rules)
}

/// None for a rule that ends up deleted.
pub fn merge_rule(
    base: Option<&JsonObject>,
    ours: Option<&JsonObject>,
    theirs: Option<&JsonObject>,
) -> Option<JsonObject> {
    if same_rule(base, theirs) || same_rule(ours, theirs) {
        return ours.cloned();
    }
    let merged = match (ours, theirs) {
        _ if same_rule(base, ours) => return theirs.cloned(),
        (Some(ours), Some(theirs)) => merge_edits(base, ours.clone(), theirs.clone()),
        _ if diff_rule(base, ours.or(theirs)).is_none() => return None,
        _ => None,
    };
    Some(merged.unwrap_or_else(|| clash_of_rules(base, ours, theirs)))
}

/// None where the two are at odds as a whole.
fn merge_edits(base: Option<&JsonObject>, mut ours: JsonObject, mut theirs: JsonObject) -> Option<JsonObject> {
    let (has_base, mut base) = (base.is_some(), base.cloned().unwrap_or_default());
    let versions = |key: &str| [&base, &ours, &theirs].map(|rule| rule.get(key));
    let is_renamed_twice = |key: &&str| matches!(versions(key), [a, b, c] if a != b && a != c && b != c);
    if ["name", "class", "ruleset"].iter().any(is_renamed_twice) || ours.get("kind") != theirs.get("kind") {
        return None;
    }
    if table::is_table(&ours) && !table::unify_columns(&mut base, &mut ours, &mut theirs) {
        return None;
    }
    let graphs = [&base, &ours, &theirs].map(Graph::of);
    let mut drawn = JsonObject::new();
    if let [Some(was), Some(by_us), Some(mut by_them)] = graphs {
        if has_base {
            part_namesakes(&was, &by_us, &mut by_them);
        }
        let shapes = merge_shapes(&was, &by_us, &by_them);
        drawn.insert(LAYOUT.into(), merge_layout(&was, &by_us, &by_them, &shapes).into());
        drawn.insert(SHAPES.into(), shapes.into_values().collect());
    } else {
        drawn.extend(ours.get(LAYOUT).map(|layout| (LAYOUT.into(), layout.clone())));
    }
    for (key, value) in drawn {
        if ours.contains_key(&key) || theirs.contains_key(&key) {
            ours.insert(key.clone(), value.clone());
            theirs.insert(key, value);
        }
    }
    Some(merge_entries(&base, &ours, &theirs))
}

/// The designer names a shape after its kind, or after the one that it copies, so two new shapes often share an id.
/// Theirs then gets another. An id that both sides have chosen themselves stands for one shape.
fn part_namesakes(base: &Graph, ours: &Graph, theirs: &mut Graph) {
    let covers =
        |a: &Value, b: &Value| a.as_object().into_iter().flatten().all(|(key, it)| same(key, Some(it), b.get(key)));
    let stem_of = |id: &str| id.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    let is_another = |(id, shape): &(&String, &Value)| {
        !base.shapes.contains_key(*id)
            && (shape["kind"] == stem_of(id) || base.shapes.contains_key(&stem_of(id)))
            && ours.shapes.get(*id).is_some_and(|it| !covers(it, shape) && !covers(shape, it))
    };
    while let Some(id) = theirs.shapes.iter().find(is_another).map(|(id, _)| id.clone()) {
        let stem = stem_of(&id);
        let is_free = |id: &String| [base, ours, theirs].iter().all(|graph| !graph.shapes.contains_key(id));
        let free = (2u64..).map(|number| format!("{stem}{number}")).find(is_free).expect("the numbers never end");
        theirs.rename(&id, &free);
    }
}

/// The shapes that one side has deleted, and that the other has edited or has connected something to.
fn still_needed(base: &Graph, deleter: &Graph, keeper: &Graph) -> BTreeSet<String> {
    let is_deleted = |id: &&str| {
        base.shapes.contains_key(*id) && keeper.shapes.contains_key(*id) && !deleter.shapes.contains_key(*id)
    };
    let (before, now) = (base.connections(), keeper.connections());
    let edited = keeper.shapes.keys().filter(|id| !same("", base.shapes.get(*id), keeper.shapes.get(*id)));
    let newly_read = now.difference(&before).map(|(from, _)| keeper.shape_of(from));
    let mut waiting: Vec<&str> = edited.map(String::as_str).chain(newly_read).filter(is_deleted).collect();
    let mut needed = BTreeSet::new();
    while let Some(id) = waiting.pop() {
        if needed.insert(id.to_owned()) {
            let inputs = now.iter().filter(|(_, to)| to == id).map(|(from, _)| keeper.shape_of(from));
            waiting.extend(inputs.filter(is_deleted));
        }
    }
    needed
}

fn merge_shapes(base: &Graph, ours: &Graph, theirs: &Graph) -> JsonObject {
    let needed = &still_needed(base, ours, theirs) | &still_needed(base, theirs, ours);
    let merge_shape = |id: &String| {
        let [base, ours, theirs] = [base, ours, theirs].map(|graph| graph.shapes.get(id));
        let shape =
            if needed.contains(id) { Some(clash_of_items(base, ours, theirs)) } else { merge_item(base, ours, theirs) };
        Some((id.clone(), shape?))
    };
    merge_order(&base.shapes, &ours.shapes, &theirs.shapes).0.into_iter().filter_map(merge_shape).collect()
}

/// Of two moves of one shape, ours counts.
fn merge_layout(base: &Graph, ours: &Graph, theirs: &Graph, shapes: &JsonObject) -> JsonObject {
    let place = |id: &String| {
        let [base, ours, theirs] = [base, ours, theirs].map(|graph| graph.layout.get(id));
        Some((id.clone(), if base == ours { theirs.or(ours) } else { ours.or(theirs) }?.clone()))
    };
    shapes.keys().filter_map(place).collect()
}

fn clash_of_items(base: Option<&Value>, ours: Option<&Value>, theirs: Option<&Value>) -> Value {
    let [base, ours, theirs] = [base, ours, theirs].map(|item| item.map_or(&[][..], std::slice::from_ref));
    clash_in_list(base, ours, theirs)
}

pub(super) fn merge_item(base: Option<&Value>, ours: Option<&Value>, theirs: Option<&Value>) -> Option<Value> {
    combine("", base, ours, theirs).unwrap_or_else(|| Some(clash_of_items(base, ours, theirs)))
}

fn merge_entries(base: &JsonObject, ours: &JsonObject, theirs: &JsonObject) -> JsonObject {
    let merge_entry = |key: &String| {
        let (base, ours, theirs) = (base.get(key), ours.get(key), theirs.get(key));
        let value = combine(key, base, ours, theirs).unwrap_or_else(|| Some(clash(base, ours, theirs).into()));
        Some((key.clone(), value?))
    };
    merge_order(base, ours, theirs).0.into_iter().filter_map(merge_entry).collect()
}

/// None where the two are at odds as a whole. Otherwise the value, if one is left, with any conflicts inside it.
fn combine(field: &str, base: Option<&Value>, ours: Option<&Value>, theirs: Option<&Value>) -> Option<Option<Value>> {
    if same(field, base, theirs) || same(field, ours, theirs) {
        return Some(ours.cloned());
    }
    if same(field, base, ours) {
        return Some(theirs.cloned());
    }
    let (ours, theirs, none) = (ours?, theirs?, JsonObject::new());
    if let (Value::Object(ours), Value::Object(theirs)) = (ours, theirs) {
        let base = base.map_or(Some(&none), Value::as_object)?;
        let merged = merge_entries(base, ours, theirs);
        let at_odds = match is_ordered(field) {
            true => !merge_order(base, ours, theirs).1 || has_unsure_order(base, ours, theirs, &merged),
            false => ours.get("kind") != theirs.get("kind"),
        };
        return (!at_odds).then(|| Some(merged.into()));
    }
    // One input is written without a list around it.
    let is_inputs = field == "from" && (ours.is_array() || theirs.is_array());
    let items = |value: &Value| value.as_array().cloned().or_else(|| is_inputs.then(|| vec![value.clone()]));
    let base = base.map_or(Some(Vec::new()), items)?;
    merge_list(field, &base, &items(ours)?, &items(theirs)?).map(|items| Some(items.into()))
}
