//! Keeps the secrets that this process has read out of its messages, whichever library or server quotes them.

use std::borrow::Cow;

use parking_lot::RwLock;

/// A shorter value turns up in ordinary text by chance, and hiding it there would give it away.
const LEAST_LENGTH: usize = 4;

/// Each value with its placeholder, the longest first.
static KNOWN: RwLock<Vec<(String, String)>> = RwLock::new(Vec::new());

/// From now on, [`conceal`] shows this value as `${secret.NAME}`.
pub fn keep_secret(name: &str, value: &str) {
    // A header is sent without the space around it, and a failed record is kept as JSON.
    let (value, mut known) = (value.trim(), KNOWN.write());
    if value.len() < LEAST_LENGTH {
        return;
    }
    let json = serde_json::Value::from(value).to_string();
    for spelling in [value, &json[1..json.len() - 1]] {
        if known.iter().all(|(other, _)| other != spelling) {
            let place = known.partition_point(|(other, _)| other.len() > spelling.len());
            known.insert(place, (spelling.into(), format!("${{secret.{name}}}")));
        }
    }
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
}
