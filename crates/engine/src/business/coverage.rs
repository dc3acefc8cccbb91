//! Which rows of a grid can be the first to match, and which values match none.

use std::collections::HashMap;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Date32Type, Decimal128Type, Int64Type};
use flowloom_model::Type;
use flowloom_records::scalar_write::text_of;

use super::grid::{Column, Grid};

/// How many words of bits may be combined. Checking follows each keystroke, so a larger grid goes without warnings.
const MAX_WORK: usize = 3_000_000;

pub struct Coverage {
    pub unreachable: Vec<usize>,
    /// For each column, the words for values that together match no row.
    pub gap: Option<Vec<String>>,
}

pub fn of(grid: &Grid) -> Option<Coverage> {
    let words = grid.words();
    if !grid.columns.iter().all(Column::is_indexed) {
        return None;
    }
    // Each set of rows that the columns so far can leave, with stretches that lead to it; none if it takes a null.
    let mut sets: HashMap<Vec<u64>, Option<Vec<usize>>> = HashMap::from([(vec![u64::MAX; words], Some(Vec::new()))]);
    let mut work = 0;
    for column in &grid.columns {
        let stretches: Vec<usize> =
            (0..=column.null_stretch()).filter(|stretch| has_values(column, *stretch)).collect();
        work += sets.len() * stretches.len() * (words + 8);
        if work > MAX_WORK {
            return None;
        }
        let mut next: HashMap<Vec<u64>, Option<Vec<usize>>> = HashMap::new();
        for ((rows, way), stretch) in sets.iter().flat_map(|set| stretches.iter().map(move |stretch| (set, *stretch))) {
            let rows = rows.iter().zip(column.rows_of(stretch, words)).map(|(a, b)| a & b).collect();
            let way = way
                .as_ref()
                .filter(|_| stretch != column.null_stretch())
                .map(|way| [way.as_slice(), &[stretch]].concat());
            let known = next.entry(rows).or_default();
            *known = known.take().into_iter().chain(way).min();
        }
        sets = next;
    }
    let mut reachable = vec![false; grid.rows];
    for rows in sets.keys() {
        for row in (0..grid.rows).filter(|row| rows[row / 64] >> (row % 64) & 1 == 1) {
            reachable[row] = true;
            if !grid.columns.iter().any(|column| column.varying.contains_key(&row)) {
                break;
            }
        }
    }
    let gap = sets.get(&vec![0; words]).and_then(Option::as_ref);
    Some(Coverage {
        unreachable: (0..grid.rows).filter(|row| !reachable[*row]).collect(),
        gap: gap.map(|way| grid.columns.iter().zip(way).map(|(column, stretch)| describe(column, *stretch)).collect()),
    })
}

/// The constants below and above a stretch. They are the same for the stretch of a constant.
fn around(column: &Column, stretch: usize) -> [Option<&ArrayRef>; 2] {
    [stretch.checked_sub(1).map(|below| below / 2), Some(stretch / 2)]
        .map(|index| Some(&column.constants.get(index?)?.1))
}

/// Nothing lies between 17 and 18 for an integer, nor beside true and false.
fn has_values(column: &Column, stretch: usize) -> bool {
    let places = |ty: &Type| if let Type::Decimal(places) = ty { u32::from(*places) } else { 0 };
    let [below, above] = around(column, stretch).map(|value| value.and_then(|value| units(value, &column.ty)));
    let (below, above) = match column.ty {
        _ if stretch == column.null_stretch() => return true,
        Type::Boolean => (below.or(Some(-1)), above.or(Some(2))),
        Type::Text if stretch == 0 => {
            return around(column, 0)[1].is_none_or(|first| text_of(first, 0).is_some_and(|text| !text.is_empty()));
        }
        _ => (below, above),
    };
    let step = 10i128.pow(places(&column.ty).saturating_sub(places(&column.input_type)));
    match below.zip(above) {
        Some((value, _)) if stretch % 2 == 1 => value % step == 0,
        Some((below, above)) => below.div_euclid(step) < (above - 1).div_euclid(step),
        None => true,
    }
}

/// A value of a type that has a smallest step, in those steps.
fn units(value: &ArrayRef, ty: &Type) -> Option<i128> {
    Some(match ty {
        Type::Integer => value.as_primitive::<Int64Type>().value(0).into(),
        Type::Decimal(_) => value.as_primitive::<Decimal128Type>().value(0),
        Type::Date => value.as_primitive::<Date32Type>().value(0).into(),
        Type::Boolean => value.as_boolean().value(0).into(),
        _ => return None,
    })
}

fn describe(column: &Column, stretch: usize) -> String {
    let quote = if column.ty == Type::Text { "\"" } else { "" };
    let [below, above] = around(column, stretch).map(|value| Some(format!("{quote}{}{quote}", text_of(value?, 0)?)));
    match (below, above) {
        (Some(value), _) if stretch % 2 == 1 => value,
        (None, None) => "anything".into(),
        _ if matches!(column.ty, Type::Text | Type::Boolean) => "any other value".into(),
        (Some(below), Some(above)) => format!("between {below} and {above}"),
        (Some(below), None) => format!("above {below}"),
        (None, Some(above)) => format!("below {above}"),
    }
}
