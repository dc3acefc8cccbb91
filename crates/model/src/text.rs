//! Small things that many parts do with text.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// "1 record" or "2 records".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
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
