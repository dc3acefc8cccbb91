//! Keeps the secrets that this process has read out of its messages, whichever library or server quotes them.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::RwLock;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::text::RESERVED;

/// What is escaped in the query and in the path of a URL that is parsed as it stands.
const IN_QUERY: &AsciiSet = &IN_ANY_PART.add(b'\'');
const IN_PATH: &AsciiSet = &IN_ANY_PART.add(b'`').add(b'{').add(b'}');
const IN_ANY_PART: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');

/// A shorter value turns up in ordinary text by chance, and hiding it there would give it away.
const LEAST_LENGTH: usize = 4;

/// Each value with its placeholder, the longest first.
static KNOWN: RwLock<Vec<(String, String)>> = RwLock::new(Vec::new());

/// From now on, [`conceal`] shows this value as `${secret.NAME}`.
pub fn keep_secret(name: &str, value: &str) {
    // A header is sent without the space around it.
    let (value, mut known) = (value.trim(), KNOWN.write());
    if value.len() < LEAST_LENGTH {
        return;
    }
    for spelling in spellings(value) {
        let spelling = &*spelling;
        if known.iter().all(|(other, _)| other != spelling) {
            let place = known.partition_point(|(other, _)| other.len() > spelling.len());
            known.insert(place, (spelling.into(), format!("${{secret.{name}}}")));
        }
    }
}

/// As it is, in JSON, in JSON that a record holds as text, in a URL, and in Base64, where it may start at any of a
/// group's three bytes.
pub fn spellings(value: &str) -> impl Iterator<Item = String> {
    let in_url = [NON_ALPHANUMERIC, RESERVED, IN_QUERY, IN_PATH].map(|set| utf8_percent_encode(value, set).to_string());
    let in_form = in_url[1].replace("%20", "+");
    let in_json = |text: String| {
        let json = serde_json::Value::from(&*text).to_string();
        let json = &json[1..json.len() - 1];
        [text, json.into(), json.replace('/', "\\/")]
    };
    let in_base64 = (0..3).map(|skipped| &value.as_bytes()[skipped..]).filter(|rest| rest.len() >= 2 * LEAST_LENGTH);
    let in_base64 = in_base64.map(|rest| STANDARD.encode(&rest[..rest.len() / 3 * 3]));
    [value.into(), in_form].into_iter().chain(in_url).chain(in_base64).flat_map(in_json).flat_map(in_json)
}

pub fn conceal(text: &str) -> Cow<'_, str> {
    let hide = |text: Cow<'_, str>, (value, placeholder): &(String, String)| {
        // A placeholder may hold the value's letters, and hiding twice must change nothing.
        let parts: Vec<String> = text.split(placeholder).map(|part| part.replace(value, placeholder)).collect();
        parts.join(placeholder)
    };
    let known = KNOWN.read();
    known
        .iter()
        .fold(text.into(), |text, secret| if text.contains(&secret.0) { hide(text, secret).into() } else { text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_holds_another_is_hidden_whole() {
        keep_secret("SHORT", "q7-owl");
        keep_secret("LONG", "q7-owl-and-more");
        keep_secret("TINY", "a");
        assert_eq!(conceal("a q7-owl-and-more, q7-owl"), "a ${secret.LONG}, ${secret.SHORT}");
    }

    #[test]
    fn an_encoded_value_is_hidden_too() {
        keep_secret("KEY", "wr3n/n3st-and more");
        assert_eq!(conceal("?k=wr3n%2Fn3st-and%20more"), "?k=${secret.KEY}");
        for sent in ["wr3n/n3st-and%20more", "wr3n%2Fn3st-and+more", r"wr3n\/n3st-and more", r"wr3n\\/n3st-and more"] {
            assert_eq!(conceal(sent), "${secret.KEY}");
        }
        for user in ["a:", "an:", "ann:"] {
            let shown = conceal(&STANDARD.encode(format!("{user}wr3n/n3st-and more"))).replace("${secret.KEY}", "");
            assert!(shown.len() <= 12, "{shown}");
        }
    }
}
