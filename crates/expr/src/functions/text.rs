//! Functions on text. They count in characters, and letter case matters.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Datum, Int64Array, StringViewBuilder};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::kernels::comparison;
use arrow::error::ArrowError;
use flowloom_model::Type;
use flowloom_records::allowance::{self, VALUE_BYTES};
use flowloom_records::arrays;
use regex::Regex;

use super::conversions::as_text;
use super::{Call, Function, function};
use crate::Expr;
use crate::kernels::{Operand, booleans, integer_at, rows_of, text_at, truth};
use crate::problems::Problems;
use crate::slip::Checked;

/// How long `concat` and `replace` may make a text. Repeating them would otherwise fill any memory.
const MAX_BYTES: usize = 64 << 20;
/// Reading a pattern can take 3,000 times its size.
const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_PARTS: usize = 10_000_000;
const TOO_LONG: &str = "text longer than 64 MB";
const PATTERN_TOO_LARGE: &str = "is past the limit of a regular expression (64 kB, or 10 MB compiled)";

pub const ALL: &[Function] = &[
    function("upper(text)", "The text in capital letters.", "upper(.Name)", |call| {
        change_case(call, str::make_ascii_uppercase, str::to_uppercase)
    }),
    function("lower(text)", "The text in small letters.", "lower(.Name)", |call| {
        change_case(call, str::make_ascii_lowercase, str::to_lowercase)
    }),
    function("trim(text)", "The text without white space at its start and end.", "trim(.Name)", |mut call| {
        call.expect_all(&Type::Text)?;
        build_text(call, |values, row, out| text_at(&values[0], row).map(|text| put(out, text.trim())))
    }),
    function(
        "concat(value, …)",
        "The values joined as text. Null adds nothing.",
        r#"concat(.Name, ", ", .Age)"#,
        concat,
    ),
    function(
        "substring(text, start, length?)",
        "Part of the text, from character 1 on. Without a length, all the rest.",
        "substring(.Name, 1, 3)",
        substring,
    ),
    function(
        "replace(text, old, new)",
        "The text with every occurrence of one part replaced by another.",
        r#"replace(.Name, "-", " ")"#,
        replace,
    ),
    function("contains(text, part)", "Whether the part occurs in the text.", r#"contains(.Name, "van")"#, |call| {
        test(call, comparison::contains)
    }),
    function(
        "starts_with(text, part)",
        "Whether the text starts with the part.",
        r#"starts_with(.Name, "A")"#,
        |call| test(call, comparison::starts_with),
    ),
    function("ends_with(text, part)", "Whether the text ends with the part.", r#"ends_with(.Name, "son")"#, |call| {
        test(call, comparison::ends_with)
    }),
    function(
        "matches(text, pattern)",
        "Whether a regular expression matches anywhere in the text.",
        r#"matches(.Name, "^[A-Z]")"#,
        matches,
    ),
    function(
        "split(text, separator)",
        "The list of the parts between the separators. An empty separator gives the characters.",
        r#"split(.Name, " ")"#,
        split,
    ),
];

fn put(out: &mut String, text: &str) -> bool {
    out.push_str(text);
    true
}

/// `write` gives `None` for null, and `Some(false)` when the text would be too long.
fn build_text(
    call: Call,
    write: impl Fn(&[ArrayRef], usize, &mut String) -> Option<bool> + Send + Sync + 'static,
) -> Checked<Expr> {
    call.kernel(Type::Text, move |values, problems| {
        let len = rows_of(values);
        let (mut texts, mut text) = (StringViewBuilder::with_capacity(len), String::new());
        let too_long = BooleanBuffer::collect_bool(len, |row| {
            text.clear();
            let written = write(values, row, &mut text);
            if text.len() > VALUE_BYTES {
                allowance::spend(text.len());
            }
            texts.append_option((written == Some(true)).then_some(&text));
            written == Some(false)
        });
        problems.add(Some(too_long), TOO_LONG);
        Arc::new(texts.finish())
    })
}

fn change_case(mut call: Call, ascii: fn(&mut str), unicode: fn(&str) -> String) -> Checked<Expr> {
    call.expect_all(&Type::Text)?;
    build_text(call, move |values, row, out| {
        let text = text_at(&values[0], row)?;
        if !text.is_ascii() {
            return Some(put(out, &unicode(text)));
        }
        out.push_str(text);
        ascii(out);
        Some(true)
    })
}

fn concat(mut call: Call) -> Checked<Expr> {
    (0..call.arguments.len()).try_for_each(|index| as_text(&mut call, index))?;
    build_text(call, |values, row, out| {
        let mut parts = values.iter().filter_map(|column| text_at(column, row));
        Some(parts.all(|part| out.len() + part.len() <= MAX_BYTES && put(out, part)))
    })
}

fn substring(mut call: Call) -> Checked<Expr> {
    call.default(2, Expr::constant(Type::Integer, Arc::new(Int64Array::from(vec![i64::MAX]))));
    call.expect(0, &Type::Text)?;
    call.expect(1, &Type::Integer)?;
    call.expect(2, &Type::Integer)?;
    build_text(call, |values, row, out| {
        let (text, start) = (text_at(&values[0], row)?, integer_at(&values[1], row)?.saturating_sub(1));
        let end = start.saturating_add(integer_at(&values[2], row)?);
        let byte = |text: &str, character: i64| {
            text.char_indices().nth(character.max(0) as usize).map_or(text.len(), |(byte, _)| byte)
        };
        let head = &text[..byte(text, end)];
        Some(put(out, &head[byte(head, start)..]))
    })
}

fn replace(mut call: Call) -> Checked<Expr> {
    call.expect_all(&Type::Text)?;
    build_text(call, |values, row, out| {
        let (text, old, new) = (text_at(&values[0], row)?, text_at(&values[1], row)?, text_at(&values[2], row)?);
        if old.is_empty() {
            return Some(put(out, text));
        }
        let mut parts = text.split(old);
        out.extend(parts.next());
        Some(parts.all(|part| put(out, new) && put(out, part) && out.len() <= MAX_BYTES))
    })
}

fn test(mut call: Call, kernel: fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>) -> Checked<Expr> {
    if matches!(call.ty(0), Type::List(_)) {
        return Err(call.wrong(0, "text. To look in a list, write x in list"));
    }
    call.expect_all(&Type::Text)?;
    call.kernel(Type::Boolean, move |values, _| {
        booleans(truth(&kernel(&Operand(&values[0]), &Operand(&values[1])).expect("both sides are text")))
    })
}

fn matches(mut call: Call) -> Checked<Expr> {
    call.expect_all(&Type::Text)?;
    let Some(pattern) = call.constant_text(1) else { return call.kernel(Type::Boolean, match_varying) };
    let regex = compiled(pattern).map_err(|error| match error {
        regex::Error::Syntax(explanation) => {
            let reason = explanation.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let reason = reason.trim_end_matches('.');
            call.invalid(1, format!("{} is not a regular expression: {reason}.", call.quote_of(1)))
        }
        _ => call.invalid(1, format!("{} {PATTERN_TOO_LARGE}.", call.quote_of(1))),
    })?;
    call.kernel(Type::Boolean, move |values, _| {
        let is_match = |row| text_at(&values[0], row).is_some_and(|text| regex.is_match(text));
        booleans(BooleanBuffer::collect_bool(values[0].len(), is_match))
    })
}

fn compiled(pattern: &str) -> Result<Regex, regex::Error> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(regex::Error::CompiledTooBig(MAX_PATTERN_BYTES));
    }
    Regex::new(pattern)
}

/// Takes the rows pattern by pattern, so that each is compiled once and only one is held.
fn match_varying(values: &[ArrayRef], problems: &mut Problems) -> ArrayRef {
    let len = rows_of(values);
    let mut tests: Vec<_> =
        (0..len).filter_map(|row| Some((text_at(&values[1], row)?, text_at(&values[0], row)?, row))).collect();
    tests.sort_unstable_by_key(|(pattern, ..)| *pattern);
    let [mut matched, mut malformed, mut too_large] = std::array::from_fn(|_| vec![false; len]);
    for alike in tests.chunk_by(|a, b| a.0 == b.0) {
        let regex = compiled(alike[0].0);
        for (_, text, row) in alike {
            match &regex {
                Ok(regex) => matched[*row] = regex.is_match(text),
                Err(regex::Error::Syntax(_)) => malformed[*row] = true,
                Err(_) => too_large[*row] = true,
            }
        }
    }
    problems.add_about(Some(malformed.into()), Some(&values[1]), "is not a regular expression");
    problems.add_about(Some(too_large.into()), Some(&values[1]), PATTERN_TOO_LARGE);
    booleans(matched.into())
}

fn split(mut call: Call) -> Checked<Expr> {
    call.expect_all(&Type::Text)?;
    call.kernel(Type::list_of(Type::Text), |values, problems| {
        let (mut items, mut too_long) = (StringViewBuilder::new(), vec![false; rows_of(values)]);
        let lengths = (0..rows_of(values)).map(|row| {
            let Some((text, separator)) = text_at(&values[0], row).zip(text_at(&values[1], row)) else { return 0 };
            let parts = || text.split(separator).filter(|part| !(separator.is_empty() && part.is_empty()));
            too_long[row] = text.len() >= MAX_PARTS && parts().nth(MAX_PARTS).is_some();
            let count = if too_long[row] { 0 } else { parts().map(|part| items.append_value(part)).count() };
            allowance::spend(text.len() + count * VALUE_BYTES);
            count
        });
        let offsets = OffsetBuffer::from_lengths(lengths);
        problems.add(Some(too_long.into()), "a list longer than 10,000,000 items");
        arrays::list(offsets, Arc::new(items.finish()))
    })
}
