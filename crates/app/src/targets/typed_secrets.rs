//! Finds the passwords and authorisation headers that a user has typed into a rule, and moves them to secrets.

use std::ops::Range;

use flowloom_model::credentials::names_a_secret;
use flowloom_model::rule::RuleKey;
use flowloom_model::{Catalog, JsonObject, Result, Rule, pointer};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::{SecretState, parameters_of};
use crate::Project;

const ADDRESSES: [&str; 2] = ["url", "connection"];
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "apikey "];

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

/// A text that has secrets written out in it.
struct Typed<'a> {
    text: &'a mut String,
    /// Its pointer from the top of the rule.
    field: String,
    /// What its secrets are named after.
    owner: String,
    /// A word for each secret and its place, from left to right.
    found: Vec<(String, Range<usize>)>,
    /// A connection escapes a secret when it puts it back in.
    is_connection: bool,
}

impl Project {
    pub(crate) fn move_secrets(&self, id: &str, rule: &mut JsonObject) -> Result<Vec<MovedSecret>> {
        let texts = match has_secret_default(rule) {
            true => texts_of(&self.snapshot()?.working, Some(rule)),
            false => Vec::new(),
        };
        let mut moved = Vec::new();
        for mut typed in typed_in(rule, &texts) {
            let taken = self.take(&mut typed)?;
            let Typed { text, field, .. } = typed;
            let each =
                |(name, state)| MovedSecret { id: id.into(), field: field.clone(), text: text.clone(), name, state };
            moved.extend(taken.into_iter().map(each));
        }
        Ok(moved)
    }

    /// A parameter's value in this target, with placeholders for the secrets that it had.
    pub(crate) fn move_secrets_of_value(&self, name: &str, mut value: String) -> Result<String> {
        let working = self.snapshot()?.working.clone();
        let is_text = parameters_of(working.rules()).get(name).is_some_and(|it| it.ty.as_deref() == Some("text"));
        if let Some(mut typed) = in_parameter(name, &mut value, &texts_of(&working, None)).filter(|_| is_text) {
            self.take(&mut typed)?;
        }
        Ok(value)
    }

    /// Gives each secret's name, and where it is kept.
    fn take(
        &self,
        Typed { text, owner, found, is_connection, .. }: &mut Typed<'_>,
    ) -> Result<Vec<(String, SecretState)>> {
        let mut taken = Vec::new();
        for (word, range) in found.drain(..).rev() {
            let trust = self.runs().trust(false)?;
            let name = secret_name(format!("{owner}_{word}").trim_end_matches('_'));
            let typed = &text[range.clone()];
            let is_escaped = *is_connection && (text.contains("://") || !text.contains(' '));
            let value = if is_escaped { percent_decode_str(typed).decode_utf8_lossy() } else { typed.into() };
            let state = trust.secret(&name).store(&value)?.into();
            let placeholder = format!("${{secret.{name}}}");
            // The user typed it here, so there is no need to ask. If that can't be remembered, a run asks.
            _ = trust.remember(std::slice::from_ref(&placeholder));
            text.replace_range(range, &placeholder);
            taken.push((name, state));
        }
        Ok(taken)
    }
}

/// The pointers of a rule's settings that have a secret written out.
pub fn written_secrets(rule: &Rule) -> Vec<String> {
    typed_in(&mut rule.body.clone(), &[]).into_iter().map(|typed| typed.field).collect()
}

/// Whether a parameter's value has a secret written out.
pub fn has_written_secret(name: &str, value: &str) -> bool {
    in_parameter(name, &mut value.into(), &[]).is_some()
}

fn has_secret_default(rule: &JsonObject) -> bool {
    let mut declared = rule.get("parameters").and_then(Value::as_object).into_iter().flatten();
    declared.any(|(name, declared)| declared["default"].as_str().is_some_and(|text| has_written_secret(name, text)))
}

/// Whether a rule is a data set, and the rule as JSON.
type RuleText = (bool, String);

fn texts_of(catalog: &Catalog, edited: Option<&JsonObject>) -> Vec<RuleText> {
    let bodies = catalog.rules().iter().map(|rule| &rule.body).chain(edited);
    bodies.map(|body| (RuleKey::of(body).rule_type == "data_set", Value::from(body.clone()).to_string())).collect()
}

fn typed_in<'a>(rule: &'a mut JsonObject, rules: &[RuleText]) -> Vec<Typed<'a>> {
    let (name, is_data_set) = (RuleKey::of(rule).name.to_owned(), RuleKey::of(rule).rule_type == "data_set");
    let mut all = Vec::new();
    for (key, value) in rule {
        match (key.as_str(), value) {
            ("shapes", Value::Array(shapes)) => {
                for (index, shape) in shapes.iter_mut().enumerate() {
                    let (field, owner) =
                        (pointer(key, index), format!("{name}_{}", shape["id"].as_str().unwrap_or("")));
                    let settings = shape.as_object_mut().into_iter().flatten();
                    all.extend(settings.flat_map(|(key, value)| in_setting(&field, key, value, &owner, false)));
                }
            }
            ("parameters", Value::Object(parameters)) => {
                for (parameter, declared) in parameters.iter_mut().filter(|(_, declared)| declared["type"] == "text") {
                    let Some(Value::String(text)) = declared.get_mut("default") else { continue };
                    let Some(typed) = in_parameter(parameter, text, rules) else { continue };
                    let (field, owner) = (pointer(&pointer(key, parameter), "default"), format!("{name}_{parameter}"));
                    all.push(Typed { field, owner, ..typed });
                }
            }
            (_, value) => all.extend(in_setting("", key, value, &name, is_data_set)),
        }
    }
    all
}

/// A data set's `url` is a connection.
fn in_setting<'a>(within: &str, key: &str, value: &'a mut Value, owner: &str, is_data_set: bool) -> Vec<Typed<'a>> {
    let is_connection = is_data_set || key.ends_with("connection");
    let typed = |field, found, text| Typed { text, field, owner: owner.into(), found, is_connection };
    let mut all = match value {
        Value::String(text) if ADDRESSES.iter().any(|end| key.ends_with(end)) => {
            vec![typed(pointer(within, key), in_address(text), text)]
        }
        Value::Object(headers) if key == "headers" => Vec::from_iter(headers.iter_mut().filter_map(|(name, value)| {
            let Value::String(text) = value else { return None };
            let found = vec![(name.clone(), in_header(name, text)?)];
            Some(typed(pointer(&pointer(within, key), name), found, text))
        })),
        _ => Vec::new(),
    };
    all.retain(|typed| !typed.found.is_empty());
    all
}

/// The secrets in an address, or the whole value of a parameter that is named as a secret. Expressions can't read
/// secrets, so a parameter that one reads is left as it is.
fn in_parameter<'a>(name: &str, text: &'a mut String, rules: &[RuleText]) -> Option<Typed<'a>> {
    let is_address = (text.contains("://") && !text.contains(' ')) || text.starts_with("host=");
    let found = match is_address {
        true => in_address(text),
        false => Vec::from_iter(in_header(name, text).map(|range| (String::new(), range))),
    };
    let (in_expression, in_setting) = (format!("Param.{name}"), format!("${{{name}}}"));
    if found.is_empty() || rules.iter().any(|(_, rule)| rule.contains(&in_expression)) {
        return None;
    }
    let is_connection = is_address
        && (!text.starts_with("http")
            || rules.iter().any(|(is_data_set, rule)| *is_data_set && rule.contains(&in_setting)));
    Some(Typed { text, field: String::new(), owner: name.into(), found, is_connection })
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
