//! Finds the passwords and authorisation headers that a user has typed into a rule, and moves them to secrets.

use std::ops::Range;

use flowloom_model::rule::RuleKey;
use flowloom_model::{JsonObject, Result, Rule, pointer};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::SecretState;
use crate::Project;

const ADDRESSES: [&str; 2] = ["url", "connection"];
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "apikey "];
/// A header, or a part of an address, holds a secret when its name ends in one of these.
const SECRET_WORDS: [&str; 11] = [
    "authorization",
    "authorisation",
    "cookie",
    "apikey",
    "subscriptionkey",
    "token",
    "secret",
    "password",
    "pwd",
    "secretaccesskey",
    "delegation",
];

/// A setting that was stored with a placeholder where the user had typed a secret.
#[derive(Serialize, TS)]
pub struct MovedSecret {
    pub id: String,
    /// The setting's pointer from the top of the rule.
    pub field: String,
    /// The setting as it was stored.
    pub text: String,
    pub name: String,
    pub state: SecretState,
}

struct Mover<'a> {
    project: &'a Project,
    id: &'a str,
    /// Its `url` is a connection.
    is_data_set: bool,
    moved: Vec<MovedSecret>,
}

impl Project {
    pub(crate) fn move_secrets(&self, id: &str, rule: &mut JsonObject) -> Result<Vec<MovedSecret>> {
        let (name, is_data_set) =
            (RuleKey::of(rule).name.to_owned(), rule.get("type").is_some_and(|it| it == "data_set"));
        let mut mover = Mover { project: self, id, is_data_set, moved: Vec::new() };
        mover.in_settings(rule, "", &name)?;
        for (index, shape) in rule.get_mut("shapes").and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
            let owner = format!("{name}_{}", shape["id"].as_str().unwrap_or_default());
            shape
                .as_object_mut()
                .map_or(Ok(()), |shape| mover.in_settings(shape, &pointer("shapes", index), &owner))?;
        }
        Ok(mover.moved)
    }
}

impl Mover<'_> {
    fn in_settings(&mut self, settings: &mut JsonObject, field: &str, owner: &str) -> Result<()> {
        for (key, value) in settings {
            match value {
                Value::String(text) if ADDRESSES.iter().any(|end| key.ends_with(end)) => {
                    self.take(text, &pointer(field, key), owner, in_address(text))?;
                }
                Value::Object(headers) if key == "headers" => {
                    for (name, value) in headers {
                        let Value::String(text) = value else { continue };
                        let found = Vec::from_iter(in_header(name, text).map(|range| (name.clone(), range)));
                        self.take(text, &pointer(&pointer(field, key), name), owner, found)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// `found` has a word for each secret and its place, from left to right.
    fn take(&mut self, text: &mut String, field: &str, owner: &str, found: Vec<(String, Range<usize>)>) -> Result<()> {
        let mut taken = Vec::new();
        for (word, range) in found.into_iter().rev() {
            let (trust, name) = (self.project.runs().trust(false)?, secret_name(&format!("{owner}_{word}")));
            // A connection escapes a secret when it puts it back in.
            let typed = &text[range.clone()];
            let is_connection = self.is_data_set || field.ends_with("connection");
            let is_escaped = is_connection && (text.contains("://") || !text.contains(' '));
            let value = if is_escaped { percent_decode_str(typed).decode_utf8_lossy() } else { typed.into() };
            let state = trust.secret(&name).store(&value)?.into();
            let placeholder = format!("${{secret.{name}}}");
            // The user typed it here, so there is no need to ask. If that can't be remembered, a run asks.
            _ = trust.remember(std::slice::from_ref(&placeholder));
            text.replace_range(range, &placeholder);
            taken.push((name, state));
        }
        let moved =
            |(name, state)| MovedSecret { id: self.id.into(), field: field.into(), text: text.clone(), name, state };
        self.moved.extend(taken.into_iter().map(moved));
        Ok(())
    }
}

/// A rule for a machine that opens none of its connections, without the passwords that are written out there.
pub fn without_passwords(rule: &Rule) -> Rule {
    let mut body = rule.body.clone();
    for (_, value) in body.iter_mut().filter(|(key, _)| key.ends_with("connection")) {
        if let Value::String(text) = value {
            in_address(text).into_iter().rev().for_each(|(_, range)| text.replace_range(range, "hidden"));
        }
    }
    Rule { id: rule.id.clone(), body }
}

/// Fit for an environment variable. Other letters are spelled as numbers, so that names stay apart.
fn secret_name(words: &str) -> String {
    let spelled = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_ascii_uppercase().to_string(),
        _ if c.is_ascii() => "_".into(),
        _ => format!("U{:X}", u32::from(c)),
    };
    words.chars().map(spelled).collect()
}

fn names_a_secret(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
    SECRET_WORDS.iter().any(|word| letters.ends_with(word))
}

/// Not a placeholder or an `{expression}`, nor the start of one.
fn is_typed_value(text: &str) -> bool {
    let has_expression =
        text.split_once('{').is_some_and(|(before, after)| before.is_empty() || after.starts_with('.'));
    !(text.trim().is_empty() || text == "$" || text.contains("${") || has_expression)
}

fn in_header(name: &str, value: &str) -> Option<Range<usize>> {
    let lower = value.to_ascii_lowercase();
    let start = SCHEMES.iter().find(|scheme| lower.starts_with(*scheme)).map_or(0, |scheme| scheme.len());
    let is_scheme_so_far = SCHEMES.iter().any(|scheme| scheme.starts_with(&lower));
    (names_a_secret(name) && !is_scheme_so_far && is_typed_value(&value[start..])).then_some(start..value.len())
}

/// The password in `scheme://user:password@host`, also while the `@` is not typed yet.
fn password_in(address: &str) -> Option<Range<usize>> {
    let is_bare_account = address.contains('@') && !address.starts_with("sqlite:") && !address.contains(' ');
    let start = address.find("://").map(|end| end + "://".len()).or(is_bare_account.then_some(0))?;
    let authority = address[start..].split(['/', '?', '#']).next()?;
    let (user, after) = authority.split_once(':').filter(|(user, _)| !user.starts_with('['))?;
    let from = start + user.len() + 1;
    let length = match after.rfind('@') {
        Some(length) => length,
        None if user.contains('@') || after.bytes().all(|byte| byte.is_ascii_digit()) => return None,
        None => address[from..].rfind('@').unwrap_or(address.len() - from),
    };
    Some(from..from + length).filter(|range| is_typed_value(&address[range.clone()]))
}

fn in_address(address: &str) -> Vec<(String, Range<usize>)> {
    let mut found = Vec::from_iter(password_in(address).map(|range| ("password".to_owned(), range)));
    let mut start = found.first().map_or(0, |(_, range)| range.end);
    for part in address[start..].split(['?', '&', ';', ' ']) {
        if let Some((name, _)) =
            part.split_once('=').filter(|(name, value)| names_a_secret(name) && is_typed_value(value))
        {
            found.push((name.into(), start + name.len() + 1..start + part.len()));
        }
        start += part.len() + 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_secrets_in_an_address_and_nothing_else() {
        let secrets =
            |address: &'static str| Vec::from_iter(in_address(address).into_iter().map(|(_, range)| &address[range]));
        assert_eq!(secrets("postgres://ann:p@ss@db:5432/shop"), ["p@ss"]);
        assert_eq!(secrets("postgres://ann:a/b@db/shop"), ["a/b"]);
        assert_eq!(secrets("postgres://ann:half-typ"), ["half-typ"]);
        assert_eq!(secrets("https://a:b@x.test/?page=2&api_key=k1"), ["b", "k1"]);
        assert_eq!(secrets("host=db password=pw"), ["pw"]);
        assert_eq!(secrets("ann:pw@search:9200?secret_access_key=k"), ["pw", "k"]);
        for harmless in [
            "http://x:8080/a@b",
            "http://[::1]:80/",
            "http://x:${Port}/",
            "s://a:${secret.P}@x",
            "s://a@x:1",
            "http://x/?token={.Next}",
        ] {
            assert_eq!(secrets(harmless), [""; 0], "{harmless}");
        }
    }

    #[test]
    fn a_header_keeps_its_scheme() {
        let secret = |name, value: &'static str| in_header(name, value).map(|range| &value[range]);
        assert_eq!([secret("authorization", "Bearer abc"), secret("X-Api-Key", "abc")], [Some("abc"); 2]);
        for value in ["Bear", "Bearer ", "Bearer ${secret.A}", "Bearer {.Token}", "Bearer $"] {
            assert_eq!(secret("Authorization", value), None, "{value}");
        }
        assert_eq!(secret("Accept", "text/csv"), None);
    }
}
