//! `${Name}`, `${env.NAME}` and `${secret.NAME}` in settings.

use std::collections::BTreeMap;

use crate::{Result, bail};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placeholder<'a> {
    Parameter(&'a str),
    Environment(&'a str),
    Secret(&'a str),
}

/// Replaces each placeholder with what `value_of` gives. Replaced text is not expanded again.
pub fn expand(text: &str, mut value_of: impl FnMut(Placeholder<'_>) -> Result<String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let Some((name, after)) = after.split_once('}') else { bail!("the ${{ in {text} has no closing }}") };
        expanded.push_str(before);
        expanded.push_str(&value_of(match name.split_once('.') {
            Some(("env", name)) => Placeholder::Environment(name),
            Some(("secret", name)) => Placeholder::Secret(name),
            _ => Placeholder::Parameter(name),
        })?);
        rest = after;
    }
    Ok(expanded + rest)
}

/// The setting with the value in place of each parameter that holds a `${secret.NAME}`, so that those are expanded too.
pub fn with_secrets_of(text: &str, parameters: &BTreeMap<String, String>) -> String {
    let holders = parameters.iter().filter(|(_, value)| value.contains("${secret."));
    holders.fold(text.into(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_each_kind_once() {
        let expanded = expand("${A}/${env.B}.csv", |placeholder| Ok(format!("${{{placeholder:?}}}")));
        assert_eq!(expanded.unwrap(), r#"${Parameter("A")}/${Environment("B")}.csv"#);
        assert!(expand("${A", |_| Ok(String::new())).is_err());
    }
}
