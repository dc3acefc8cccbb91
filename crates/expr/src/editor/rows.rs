//! A condition as rows of property, operator and value, and back.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::syntax::{Comparison, Kind, Node, Operator, parse};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
pub struct ConditionRows {
    /// Whether all rows must hold, or any one.
    pub all: bool,
    pub rows: Vec<ConditionRow>,
}

/// `left` and `right` are expression text. `right` is empty when the operator has no use for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
pub struct ConditionRow {
    pub left: String,
    pub operator: ConditionOperator,
    pub right: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ConditionOperator {
    #[serde(rename = "==")]
    Equal,
    #[serde(rename = "!=")]
    NotEqual,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    AtLeast,
    In,
    NotIn,
    Contains,
    StartsWith,
    EndsWith,
    Matches,
    IsEmpty,
    IsNotEmpty,
    IsTrue,
    IsFalse,
}

/// `None` when the text can't be parsed, or mixes `&&` with `||`. Empty text has no rows.
pub fn condition_rows(text: &str) -> Option<ConditionRows> {
    if text.trim().is_empty() {
        return Some(ConditionRows { all: true, rows: Vec::new() });
    }
    let node = parse(text).ok()?;
    let (first, links) = match &node.kind {
        Kind::Chain(first, links) => (first.as_ref(), links.as_slice()),
        _ => (&node, &[][..]),
    };
    let (head, joined) = links.split_at(links.iter().take_while(|(operator, _)| !is_logic(*operator)).count());
    let joiner = joined.first().map_or(Operator::And, |(operator, _)| *operator);
    let mut rows = vec![chain_row(text, first, head)?];
    for (operator, operand) in joined {
        rows.push(row(text, operand).filter(|_| *operator == joiner)?);
    }
    Some(ConditionRows { all: joiner == Operator::And, rows })
}

fn is_logic(operator: Operator) -> bool {
    matches!(operator, Operator::And | Operator::Or)
}

fn new_row(left: &str, operator: ConditionOperator, right: &str) -> Option<ConditionRow> {
    Some(ConditionRow { left: left.into(), operator, right: right.into() })
}

fn chain_row(text: &str, first: &Node, links: &[(Operator, Node)]) -> Option<ConditionRow> {
    let Some(((operator, right), before)) = links.split_last() else { return row(text, first) };
    let operator = match operator {
        Operator::In => ConditionOperator::In,
        Operator::Compare(Comparison::Equal) => ConditionOperator::Equal,
        Operator::Compare(Comparison::NotEqual) => ConditionOperator::NotEqual,
        Operator::Compare(Comparison::Less) => ConditionOperator::Less,
        Operator::Compare(Comparison::AtMost) => ConditionOperator::AtMost,
        Operator::Compare(Comparison::Greater) => ConditionOperator::Greater,
        Operator::Compare(Comparison::AtLeast) => ConditionOperator::AtLeast,
        _ => return None,
    };
    let end = before.last().map_or(first.span.end, |(_, operand)| operand.span.end);
    new_row(&text[first.span.start..end], operator, &text[right.span.clone()])
}

fn row(text: &str, node: &Node) -> Option<ConditionRow> {
    let written = |node: &Node| &text[node.span.clone()];
    match &node.kind {
        Kind::Chain(first, links) => chain_row(text, first, links),
        Kind::Not(inner) => match row(text, inner) {
            Some(found) if found.operator == ConditionOperator::In => {
                Some(ConditionRow { operator: ConditionOperator::NotIn, ..found })
            }
            Some(found) if found.operator == ConditionOperator::IsEmpty => {
                new_row(&found.left, ConditionOperator::IsNotEmpty, "")
            }
            _ => new_row(written(inner), ConditionOperator::IsFalse, ""),
        },
        Kind::Call(name, arguments) => match (name.text.as_str(), arguments.as_slice()) {
            ("is_empty", [value]) => new_row(written(value), ConditionOperator::IsEmpty, ""),
            ("contains", [a, b]) => new_row(written(a), ConditionOperator::Contains, written(b)),
            ("starts_with", [a, b]) => new_row(written(a), ConditionOperator::StartsWith, written(b)),
            ("ends_with", [a, b]) => new_row(written(a), ConditionOperator::EndsWith, written(b)),
            ("matches", [a, b]) => new_row(written(a), ConditionOperator::Matches, written(b)),
            _ => new_row(written(node), ConditionOperator::IsTrue, ""),
        },
        _ => new_row(written(node), ConditionOperator::IsTrue, ""),
    }
}

pub fn condition_text(rows: &ConditionRows) -> String {
    rows.rows.iter().map(row_text).collect::<Vec<_>>().join(if rows.all { " && " } else { " || " })
}

fn row_text(row: &ConditionRow) -> String {
    let (left, right) = (row.left.trim(), row.right.trim());
    let is_loose = |operator| !matches!(operator, Operator::Arithmetic(_));
    let infix = |symbol: &str| format!("{} {symbol} {}", enclosed(left, is_loose), enclosed(right, is_loose));
    match row.operator {
        ConditionOperator::Equal => infix("=="),
        ConditionOperator::NotEqual => infix("!="),
        ConditionOperator::Less => infix("<"),
        ConditionOperator::AtMost => infix("<="),
        ConditionOperator::Greater => infix(">"),
        ConditionOperator::AtLeast => infix(">="),
        ConditionOperator::In => infix("in"),
        ConditionOperator::NotIn => format!("!({})", infix("in")),
        ConditionOperator::Contains => format!("contains({left}, {right})"),
        ConditionOperator::StartsWith => format!("starts_with({left}, {right})"),
        ConditionOperator::EndsWith => format!("ends_with({left}, {right})"),
        ConditionOperator::Matches => format!("matches({left}, {right})"),
        ConditionOperator::IsEmpty => format!("is_empty({left})"),
        ConditionOperator::IsNotEmpty => format!("!is_empty({left})"),
        ConditionOperator::IsTrue => enclosed(left, is_logic),
        ConditionOperator::IsFalse => format!("!{}", enclosed(left, |_| true)),
    }
}

/// In parentheses, when its outermost operator would otherwise reach into its neighbours.
fn enclosed(text: &str, is_loose: fn(Operator) -> bool) -> String {
    let needs_them = parse(text).is_ok_and(|node| match &node.kind {
        Kind::Chain(first, links) => first.span.start == node.span.start && links.iter().any(|link| is_loose(link.0)),
        _ => false,
    });
    if needs_them { format!("({text})") } else { text.into() }
}
