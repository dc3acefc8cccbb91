//! Finds which item of a list, or which rule, became which.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use flowloom_model::JsonObject;
use flowloom_model::rule::RuleKey;
use serde_json::Value;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::value::{LAYOUT, canonical, without_samples};

/// The share of their values that two things have in common when one is an edit of the other.
const ALIKE_ITEMS: f64 = 0.5;
/// Higher, because small rules of one type have half their settings in common by chance.
const ALIKE_RULES: f64 = 0.7;
/// Past this many pairs, only the likeliest of a stretch's edited items are weighed, and a class's rules go by name.
const MAX_PAIRS: usize = 40_000;

/// The scalars in some values, each with the keys that lead to it.
struct Leaves(HashSet<String>);

impl Leaves {
    fn of<'a>(values: impl IntoIterator<Item = (String, &'a Value)>) -> Self {
        let (mut waiting, mut leaves) = (Vec::from_iter(values), HashSet::new());
        while let Some((path, value)) = waiting.pop() {
            match value {
                Value::Array(items) => waiting.extend(items.iter().map(|item| (path.clone(), item))),
                Value::Object(object) => waiting.extend(object.iter().map(|(key, it)| (format!("{path}/{key}"), it))),
                scalar => _ = leaves.insert(format!("{path}={scalar}")),
            }
        }
        Self(leaves)
    }

    fn likeness(&self, other: &Self) -> f64 {
        2.0 * self.0.intersection(&other.0).count() as f64 / (self.0.len() + other.0.len()).max(1) as f64
    }
}

/// How many values one of the rules has and the other lacks, sample records aside.
pub fn distance(a: &JsonObject, b: &JsonObject) -> i64 {
    let [a, b] = [a, b].map(without_samples);
    let [a, b] = [&a, &b].map(|rule| Leaves::of(rule.iter().map(|(key, value)| (key.clone(), value))));
    a.0.symmetric_difference(&b.0).count() as i64
}

/// Those pairs of indexes that are alike enough, the most alike first and, among those, the nearest.
fn alike(
    old: &[Leaves],
    new: &[Leaves],
    pairs: impl Iterator<Item = (usize, usize)>,
    least: f64,
) -> Vec<(usize, usize)> {
    let pairs = pairs.map(|(a, b)| (old[a].likeness(&new[b]), a, b));
    let mut pairs: Vec<(f64, usize, usize)> = pairs.filter(|(likeness, ..)| *likeness >= least).collect();
    pairs.sort_by(|x, y| y.0.total_cmp(&x.0).then(x.1.abs_diff(x.2).cmp(&y.1.abs_diff(y.2))));
    pairs.into_iter().map(|(_, a, b)| (a, b)).collect()
}

/// For each old item, the index of the new one that it is, edited or not. The indexes only go up.
pub fn align(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let [old_texts, new_texts] = [old, new].map(|items| Vec::from_iter(items.iter().map(|item| canonical("", item))));
    let mut became = vec![None; old.len()];
    for step in capture_diff_slices(Algorithm::Patience, &old_texts, &new_texts) {
        let (from, to) = (step.old_range(), step.new_range());
        let pairs = match step {
            DiffOp::Equal { .. } => from.zip(to).collect(),
            _ => edited(old, from, new, to),
        };
        pairs.into_iter().for_each(|(a, b)| became[a] = Some(b));
    }
    became
}

fn edited(old: &[Value], from: Range<usize>, new: &[Value], to: Range<usize>) -> Vec<(usize, usize)> {
    let (old, new, mut pairs) = (&old[from.clone()], &new[to.clone()], BTreeMap::new());
    if old.len() * new.len() > 1 {
        let leaves = |items: &[Value]| Vec::from_iter(items.iter().map(|item| Leaves::of([(String::new(), item)])));
        for (a, b) in alike(&leaves(old), &leaves(new), candidates(old, new).into_iter(), ALIKE_ITEMS) {
            let follows = pairs.range(..=a).next_back().is_none_or(|(x, y)| *x < a && *y < b);
            if follows && pairs.range(a..).next().is_none_or(|(_, y)| *y > b) {
                pairs.insert(a, b);
            }
        }
    }
    let (mut start, mut between) = ((0, 0), Vec::new());
    for (&a, &b) in pairs.iter().chain([(&old.len(), &new.len())]) {
        if a - start.0 == b - start.1 {
            between.extend((start.0..a).zip(start.1..b));
        }
        start = (a + 1, b + 1);
    }
    pairs.into_iter().chain(between).map(|(a, b)| (from.start + a, to.start + b)).collect()
}

/// Every pair or, of many items, those that have the same position or a setting that no others have.
fn candidates(old: &[Value], new: &[Value]) -> Vec<(usize, usize)> {
    if old.len() * new.len() <= MAX_PAIRS {
        return (0..old.len()).flat_map(|a| (0..new.len()).map(move |b| (a, b))).collect();
    }
    let mut holders: HashMap<_, [Vec<usize>; 2]> = HashMap::new();
    for (side, items) in [old, new].into_iter().enumerate() {
        for (index, item) in items.iter().enumerate() {
            let settings = item.as_object().into_iter().flatten();
            settings.for_each(|setting| holders.entry(setting).or_default()[side].push(index));
        }
    }
    let sole = holders.values().filter(|sides| sides.iter().all(|side| side.len() == 1)).map(|[a, b]| (a[0], b[0]));
    Vec::from_iter(BTreeSet::from_iter(sole.chain((0..old.len().min(new.len())).map(|at| (at, at)))))
}

/// Pairs rules that are gone with new ones of their type that have the same name or class, and much the same settings.
pub fn renamed(gone: &[&JsonObject], new: &[&JsonObject]) -> Vec<(usize, usize)> {
    let leaves = |rules: &[&JsonObject]| -> Vec<Leaves> {
        let is_setting = |key: &str| !["type", "name", "label", "class", "ruleset", "stored_as", LAYOUT].contains(&key);
        let of = |rule: &&JsonObject| {
            Leaves::of(rule.iter().filter(|(key, _)| is_setting(key)).map(|(key, value)| (key.clone(), value)))
        };
        rules.iter().map(of).collect()
    };
    let mut pairs = alike(&leaves(gone), &leaves(new), related(gone, new).into_iter(), ALIKE_RULES);
    let (mut is_gone_free, mut is_new_free) = (vec![true; gone.len()], vec![true; new.len()]);
    pairs.retain(|&(a, b)| {
        let are_free = is_gone_free[a] && is_new_free[b];
        if are_free {
            (is_gone_free[a], is_new_free[b]) = (false, false);
        }
        are_free
    });
    pairs
}

/// The pairs of one type that share a name or a class.
fn related(gone: &[&JsonObject], new: &[&JsonObject]) -> BTreeSet<(usize, usize)> {
    let mut groups: HashMap<_, [Vec<usize>; 2]> = HashMap::new();
    for (side, rules) in [gone, new].into_iter().enumerate() {
        for (index, key) in rules.iter().map(|rule| RuleKey::of(rule)).enumerate() {
            for shared in [("name", key.name), ("class", key.class)] {
                groups.entry((key.rule_type, shared)).or_default()[side].push(index);
            }
        }
    }
    let small = groups.values().filter(|[gone, new]| gone.len() * new.len() <= MAX_PAIRS);
    small.flat_map(|[gone, new]| gone.iter().flat_map(|a| new.iter().map(|b| (*a, *b)))).collect()
}

/// What became of each old rule, and then the rules that are new.
pub fn pair_rules<'a>(old: &[JsonObject], new: &'a [JsonObject]) -> (Vec<Option<&'a JsonObject>>, Vec<&'a JsonObject>) {
    let mut left: indexmap::IndexMap<RuleKey, &JsonObject> = new.iter().map(|it| (RuleKey::of(it), it)).collect();
    let mut became: Vec<_> = old.iter().map(|rule| left.get(&RuleKey::of(rule)).copied()).collect();
    let known: HashSet<RuleKey> = old.iter().map(RuleKey::of).collect();
    left.retain(|key, _| !known.contains(key));
    let gone: Vec<usize> = (0..old.len()).filter(|index| became[*index].is_none()).collect();
    let added: Vec<&JsonObject> = left.values().copied().collect();
    for (a, b) in renamed(&Vec::from_iter(gone.iter().map(|index| &old[*index])), &added) {
        became[gone[a]] = left.swap_remove(&RuleKey::of(added[b]));
    }
    (became, left.into_values().collect())
}
