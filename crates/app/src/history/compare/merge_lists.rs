//! Merging where order counts: rows, steps, and the entries of a `set`.

use std::collections::{HashMap, HashSet};

use flowloom_model::JsonObject;
use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::text::times_named;
use serde_json::Value;

use super::conflict::clash_in_list;
use super::merge::merge_item;
use super::pairing::align;
use super::value::{canonical, keyed};

/// The keys of both sides, each new one after the key that it followed. False when both reordered, and differently.
pub fn merge_order<'a>(base: &JsonObject, ours: &'a JsonObject, theirs: &'a JsonObject) -> (Vec<&'a String>, bool) {
    let is_shared = |key: &&String| ours.contains_key(*key) && theirs.contains_key(*key);
    let order_in = |side: &JsonObject| -> Vec<String> {
        side.keys().filter(is_shared).filter(|key| base.contains_key(*key)).cloned().collect()
    };
    let (was, by_us, by_them) = (order_in(base), order_in(ours), order_in(theirs));
    let mut following: HashMap<Option<&String>, Vec<&String>> = HashMap::new();
    for side in [ours, theirs] {
        let mut anchor = None;
        for key in side.keys() {
            match is_shared(&key) {
                true => anchor = Some(key),
                false => following.entry(anchor).or_default().push(key),
            }
        }
    }
    let leader = if by_us == was && by_them != was { theirs } else { ours };
    let anchors = std::iter::once(None).chain(leader.keys().filter(is_shared).map(Some));
    let keys = anchors.flat_map(|anchor| anchor.into_iter().chain(following.remove(&anchor).unwrap_or_default()));
    (keys.collect(), by_us == was || by_them == was || by_us == by_them)
}

/// Whether an entry reads what another sets, and the sides leave open which of the two comes first.
pub fn has_unsure_order(base: &JsonObject, ours: &JsonObject, theirs: &JsonObject, merged: &JsonObject) -> bool {
    let keys: Vec<&String> = merged.keys().filter(|key| key.starts_with('.')).collect();
    let reads = |side: &JsonObject, reader: &str, target: &str| {
        times_named(side.get(reader).and_then(Value::as_str).unwrap_or_default(), target) > 0
    };
    let is_unsure = |first: usize, second: usize| {
        let (a, b) = (keys[first], keys[second]);
        let related = |side: &JsonObject| reads(side, a, b) || reads(side, b, a);
        let has_both = |side: &&JsonObject| side.contains_key(a) && side.contains_key(b);
        let is_reversed = |side: &JsonObject| side.keys().find(|key| *key == a || *key == b) == Some(b);
        if !related(merged) {
            return false;
        }
        let mut knowing = [ours, theirs].into_iter().filter(has_both).peekable();
        match knowing.peek() {
            None => !keys[first..second].iter().any(|key| ours.contains_key(*key) && theirs.contains_key(*key)),
            Some(_) => !related(base) && knowing.any(|side| related(side) && is_reversed(side)),
        }
    };
    (0..keys.len()).any(|second| (0..second).any(|first| is_unsure(first, second)))
}

/// One side's list, told in terms of the base.
struct Edits<'a> {
    /// What each item of the base became.
    items: Vec<Option<&'a Value>>,
    /// The new items before each item of the base, and those at the end.
    inserted: Vec<&'a [Value]>,
}

impl<'a> Edits<'a> {
    fn of(base: &[Value], side: &'a [Value]) -> Self {
        let (mut edits, mut next) = (Self { items: Vec::new(), inserted: Vec::new() }, 0);
        for became in align(base, side) {
            edits.items.push(became.map(|at| &side[at]));
            edits.inserted.push(&side[next..became.unwrap_or(next)]);
            next = became.map_or(next, |at| at + 1);
        }
        edits.inserted.push(&side[next..]);
        edits
    }

    fn new_items(&self) -> HashSet<String> {
        self.inserted.iter().copied().flatten().map(|item| canonical("", item)).collect()
    }
}

/// None where the two are at odds as a whole.
pub fn merge_list(field: &str, base: &[Value], ours: &[Value], theirs: &[Value]) -> Option<Vec<Value>> {
    if let [Some(base), Some(ours), Some(theirs)] = [base, ours, theirs].map(|items| keyed(field, items)) {
        let (keys, agreed) = merge_order(&base, &ours, &theirs);
        let items = keys.into_iter().filter_map(|key| merge_item(base.get(key), ours.get(key), theirs.get(key)));
        return agreed.then(|| items.collect());
    }
    let is_plain = !ours.iter().chain(theirs).any(Value::is_object);
    if is_plain && ["when", "then", "otherwise", "inputs", "outputs"].contains(&field) {
        let cells = (0..ours.len()).filter_map(|at| merge_item(base.get(at), ours.get(at), theirs.get(at)));
        return (ours.len() == theirs.len()).then(|| cells.collect());
    }
    let (by_us, by_them) = (Edits::of(base, ours), Edits::of(base, theirs));
    let (our_new, their_new) = (by_us.new_items(), by_them.new_items());
    let is_bag = is_plain || ["records", SAMPLES_KEY].contains(&field);
    let mut merged = Vec::new();
    for at in 0..=base.len() {
        let (our_items, their_items) = (by_us.inserted[at], by_them.inserted[at]);
        if our_items == their_items {
            merged.extend_from_slice(our_items);
        } else if is_bag {
            let not_ours = their_items.iter().filter(|item| !our_new.contains(&canonical("", item)));
            merged.extend(our_items.iter().chain(not_ours).cloned());
        } else if our_items.is_empty() || their_items.is_empty() {
            // An item that both put in, each somewhere else, must not end up there twice.
            if their_items.iter().any(|item| our_new.contains(&canonical("", item))) {
                return None;
            }
            merged.extend([our_items, their_items].concat());
        } else {
            merged.push(clash_in_list(&[], our_items, their_items));
        }
        let Some(item) = base.get(at) else { break };
        let (our_item, their_item, text) = (by_us.items[at], by_them.items[at], canonical("", item));
        // A move looks like a deletion here, and would hide the other side's deletion or double its edit.
        let we_moved = our_item.is_none() && our_new.contains(&text);
        let they_moved = their_item.is_none() && their_new.contains(&text);
        if we_moved != they_moved && (if we_moved { their_item } else { our_item }) != Some(item) {
            return None;
        }
        merged.extend(merge_item(Some(item), our_item, their_item));
    }
    Some(merged)
}
