//! A decision table's cells belong to their columns by position, so versions are compared with the same columns.

use flowloom_model::JsonObject;
use flowloom_model::rule::RuleKey;
use serde_json::Value;

/// The setting that lists some columns, and the one that holds their cells in a row.
pub const PARTS: [(&str, &str); 2] = [("inputs", "when"), ("outputs", "then")];

pub fn is_table(rule: &JsonObject) -> bool {
    RuleKey::of(rule).rule_type == "decision_table"
}

pub fn heads<'a>(table: &'a JsonObject, part: &str) -> &'a [Value] {
    table.get(part).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// For each new column, the old one that it is. None when every column is where it was.
pub fn moved_columns(old: &[Value], new: &[Value]) -> Option<Vec<Option<usize>>> {
    let origin = |(index, head): (usize, &Value)| {
        let in_place = old.get(index).filter(|was| *was == head).map(|_| index);
        let reworded = old.get(index).filter(|was| old.len() == new.len() && !new.contains(was)).map(|_| index);
        in_place.or_else(|| old.iter().position(|was| was == head)).or(reworded)
    };
    let origins: Vec<Option<usize>> = new.iter().enumerate().map(origin).collect();
    Some(origins).filter(|origins| !origins.iter().copied().eq((0..old.len()).map(Some)))
}

/// Gives the rows these columns, of which new ones are empty. It gives back the filled cells that had to go.
pub fn reshape(table: &mut JsonObject, cells: &str, origins: &[Option<usize>]) -> Vec<Value> {
    let mut dropped = Vec::new();
    for (key, value) in table {
        let lists: Vec<&mut Value> = match (key.as_str(), value) {
            ("rows", Value::Array(rows)) => rows.iter_mut().filter_map(|row| row.get_mut(cells)).collect(),
            ("otherwise", value) if cells == "then" => vec![value],
            _ => continue,
        };
        for list in lists.into_iter().filter_map(Value::as_array_mut) {
            let is_dropped = |(index, cell): &(usize, &Value)| !origins.contains(&Some(*index)) && *cell != "";
            dropped.extend(list.iter().enumerate().filter(is_dropped).map(|(_, cell)| cell.clone()));
            *list = origins.iter().map(|at| at.and_then(|at| list.get(at)).cloned().unwrap_or("".into())).collect();
        }
    }
    dropped
}

/// Gives three versions the columns of the side that changed them. False where that would drop an edit.
pub fn unify_columns(base: &mut JsonObject, ours: &mut JsonObject, theirs: &mut JsonObject) -> bool {
    PARTS.into_iter().all(|(part, cells)| {
        let [by_us, by_them] = [&*ours, &*theirs].map(|side| moved_columns(heads(base, part), heads(side, part)));
        let (origins, other) = match (by_us, by_them) {
            (None, None) => return true,
            (Some(origins), None) => (origins, &mut *theirs),
            (None, Some(origins)) => (origins, &mut *ours),
            (Some(origins), Some(_)) => {
                reshape(base, cells, &origins);
                return heads(ours, part) == heads(theirs, part);
            }
        };
        let dropped = reshape(base, cells, &origins);
        heads(other, part) == heads(base, part) && reshape(other, cells, &origins) == dropped
    })
}
