//! Small things that many parts do with text.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::fields::Duration;

pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// "1 record" or "2 records".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The end of a refusal of an unknown name: what may have been meant, if anything.
pub fn name_hint<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    crate::did_you_mean(typed, known).map(|meant| format!(". Did you mean {meant}?")).unwrap_or_default()
}

/// The count and the period of a rate such as `10/s` or `100/5m`.
pub fn rate(text: &str) -> Option<(f64, std::time::Duration)> {
    let (count, period) = text.split_once('/')?;
    let period = Duration::parse(period).or_else(|| Duration::parse(&format!("1{}", period.trim())))?;
    Some((count.trim().parse().ok()?, period))
}

/// A JSON pointer, or one step of it, with its keys as they are written.
pub fn pointer_unescaped(pointer: &str) -> String {
    pointer.replace("~1", "/").replace("~0", "~")
}

/// Spells out control characters, which could forge a line of a log or steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) }).collect()
}

/// As one step of a URL's path, or one value in its query.
pub fn url_escaped(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// How often the text has this word, or this `.Property`, other than as a part of a longer one.
pub fn times_named(text: &str, name: &str) -> usize {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole = |start: &usize| {
        !text[start + name.len()..].starts_with(is_word)
            && (name.starts_with('.') || !text[..*start].ends_with(is_word))
    };
    text.match_indices(name).map(|(start, _)| start).filter(is_whole).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_where_it_is_whole() {
        assert_eq!(times_named(".Age + .Ages + Primary.Age + .Age_2", ".Age"), 2);
        assert_eq!(times_named("now() > known(snow)", "now"), 1);
    }
}
