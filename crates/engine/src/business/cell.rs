//! Splits a cell, such as `>= 18`, `[18..65)` or `"NL", "BE"`, into tests. Its values stay expression text.

use std::ops::{Bound, Range};

#[derive(Debug, Clone, PartialEq)]
pub enum Test<T> {
    Equal(T),
    NotEqual(T),
    /// A null is never within.
    Within(Bound<T>, Bound<T>),
}

impl<T> Test<T> {
    pub fn map<U>(self, mut each: impl FnMut(T) -> U) -> Test<U> {
        match self {
            Self::Equal(value) => Test::Equal(each(value)),
            Self::NotEqual(value) => Test::NotEqual(each(value)),
            Self::Within(low, high) => Test::Within(low.map(&mut each), high.map(each)),
        }
    }
}

/// The byte offset and the bracket depth of each character outside quotes.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    let (mut quote, mut escaped, mut depth) = (None, false, 0);
    text.char_indices().filter_map(move |(offset, character)| {
        match (quote, character) {
            (Some('"'), '\\') if !escaped => escaped = true,
            (Some(open), _) => quote = quote.filter(|_| std::mem::take(&mut escaped) || character != open),
            (None, '"' | '`') => quote = Some(character),
            (None, _) => {
                depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
                return Some((offset, character, depth));
            }
        }
        None
    })
}

/// Each value is given as its bytes in the text. An empty cell has no tests, and matches anything.
pub fn tests(text: &str) -> Vec<Test<Range<usize>>> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    let commas =
        unquoted(text).filter(|(_, character, depth)| *character == ',' && *depth == 0).map(|(offset, ..)| offset);
    let mut start = 0;
    commas.chain([text.len()]).map(|end| test(text, std::mem::replace(&mut start, end + 1)..end)).collect()
}

fn test(text: &str, bytes: Range<usize>) -> Test<Range<usize>> {
    let part = text[bytes.clone()].trim();
    let start = bytes.end - text[bytes].trim_start().len();
    let end = start + part.len();
    let dots = unquoted(part).find(|(offset, _, depth)| *depth == 1 && part[*offset..].starts_with(".."));
    if let (Some((dots, ..)), true) = (dots, part.starts_with(['[', '(']) && part.ends_with([']', ')'])) {
        let bound = |bytes: Range<usize>, included: bool| match included {
            _ if text[bytes.clone()].trim().is_empty() => Bound::Unbounded,
            true => Bound::Included(bytes),
            false => Bound::Excluded(bytes),
        };
        let (low, high) = (start + 1..start + dots, start + dots + 2..end - 1);
        return Test::Within(bound(low, part.starts_with('[')), bound(high, part.ends_with(']')));
    }
    let operator = ["<=", ">=", "==", "!=", "<", ">", "="]
        .into_iter()
        .find(|operator| part.starts_with(operator))
        .unwrap_or_default();
    let value = start + operator.len()..end;
    match operator {
        "<=" => Test::Within(Bound::Unbounded, Bound::Included(value)),
        "<" => Test::Within(Bound::Unbounded, Bound::Excluded(value)),
        ">=" => Test::Within(Bound::Included(value), Bound::Unbounded),
        ">" => Test::Within(Bound::Excluded(value), Bound::Unbounded),
        "!=" => Test::NotEqual(value),
        _ => Test::Equal(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_and_dots_count_only_outside_quotes_and_calls() {
        let text = r#" "a,\"..", [1.5..least(2, 3)), != null,>=-4, (..9]"#;
        let found: Vec<_> = tests(text).into_iter().map(|test| test.map(|bytes| text[bytes].trim())).collect();
        let wanted = [
            Test::Equal(r#""a,\"..""#),
            Test::Within(Bound::Included("1.5"), Bound::Excluded("least(2, 3)")),
            Test::NotEqual("null"),
            Test::Within(Bound::Included("-4"), Bound::Unbounded),
            Test::Within(Bound::Unbounded, Bound::Included("9")),
        ];
        assert_eq!(found, wanted);
    }
}
