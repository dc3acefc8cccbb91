//! From a connection as it is written to the address that it means, under the trust rule.

use std::path::{Path, PathBuf};

use flowloom_connectors::{Address, Permission};
use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Error, Result};
use flowloom_records::host::ParameterTexts;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Trust;
use crate::trust::all_or_asks;

impl Permission for Trust {
    fn file(&self, path: &Path) -> Result<PathBuf> {
        Trust::file(self, path, None)
    }

    fn require(&self, ask: &str) -> Result<()> {
        Trust::require(self, ask.into())
    }
}

/// Expands a connection, and refuses with all that is not allowed.
pub(crate) fn allowed_address(trust: &Trust, connection: &str, parameters: &ParameterTexts) -> Result<Address> {
    let address = expanded(trust, connection, parameters, true).and_then(|text| Address::parse(&text));
    // Hosts that are written out can be asked for together with the secrets.
    let known = address.clone().or_else(|_| written_address(trust, connection, parameters));
    let asks = known.iter().flat_map(Address::asks).map(|ask| trust.require(ask));
    all_or_asks(asks.chain([address.clone().map(drop)]))?;
    address
}

/// Without its secrets and variables. It tells what else to ask for, before those are allowed.
pub(crate) fn written_address(trust: &Trust, connection: &str, parameters: &ParameterTexts) -> Result<Address> {
    Address::parse(&expanded(trust, connection, parameters, false)?)
}

/// A value that stands for a user, a password or an option is that, whatever characters it has.
fn expanded(trust: &Trust, connection: &str, parameters: &ParameterTexts, reveal: bool) -> Result<String> {
    let value = |placeholder: Placeholder<'_>| match placeholder {
        Placeholder::Parameter(name) => trust.expand(&format!("${{{name}}}"), parameters),
        Placeholder::Environment(name) if reveal => trust.expand(&format!("${{env.{name}}}"), parameters),
        Placeholder::Secret(name) if reveal => trust.expand(&format!("${{secret.{name}}}"), parameters),
        _ => Ok("{}".into()),
    };
    let escaped =
        |text| template::expand(text, |it| Ok(utf8_percent_encode(&value(it)?, NON_ALPHANUMERIC).to_string()));
    if reveal {
        trust.expand(connection, parameters).map_err(|error| unquoted(error, connection))?;
    }
    let connection = template::with_secrets_of(connection, parameters);
    let (rest, options) = connection.split_at(connection.find('?').unwrap_or(connection.len()));
    let (scheme, rest) = rest.split_at(rest.find("://").map_or(0, |end| end + "://".len()));
    let authority = rest.split('/').next().unwrap_or_default();
    let (account, rest) = rest.split_at(authority.rfind('@').unwrap_or(0));
    Ok(template::expand(scheme, value)? + &escaped(account)? + &template::expand(rest, value)? + &escaped(options)?)
}

/// A connection may have its password written out, so no message quotes one.
pub(crate) fn unquoted(error: Error, connection: &str) -> Error {
    match error {
        Error::Message(message) => Error::new(message.replace(&format!(" in {connection} "), " ")),
        untrusted => untrusted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_hold_any_character_and_leads_to_no_other_host() {
        let folder = tempfile::tempdir().unwrap();
        let parameters =
            ParameterTexts::from([("P".into(), "a/b@evil.test?%41".into()), ("H".into(), "db.test:1".into())]);
        let connection = "postgres://ann:${P}@${H}/shop?sslrootcert=${P}";
        let address = allowed_address(&Trust::new(folder.path(), true).unwrap(), connection, &parameters).unwrap();
        assert_eq!((address.password.as_ref(), &address.hosts), (Some(&parameters["P"]), &vec!["db.test:1".into()]));
        assert_eq!(address.options(&["sslrootcert"]).unwrap()["sslrootcert"], parameters["P"]);
    }

    #[test]
    fn no_refusal_quotes_a_password() {
        let folder = tempfile::tempdir().unwrap();
        let trust = Trust::new(folder.path(), true).unwrap();
        for host in ["${Host}", "${env.FLOWLOOM_NOT_SET}", "${Host"] {
            let refusal = allowed_address(&trust, &format!("postgres://ann:wren@{host}/shop"), &ParameterTexts::new());
            assert!(!refusal.err().unwrap().to_string().contains("wren"), "{host}");
        }
    }

    #[test]
    fn a_host_stays_allowed_when_a_secret_that_is_read_later_is_a_part_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let trust = Trust::new(folder.path(), false).unwrap().allowing("postgres://q9-shop.test");
        flowloom_model::keep_secret("SHOP", "q9-shop");
        assert!(allowed_address(&trust, "postgres://q9-shop.test/x", &ParameterTexts::new()).is_ok());
    }

    #[test]
    fn one_refusal_asks_for_the_host_and_the_secret() {
        let folder = tempfile::tempdir().unwrap();
        let trust = Trust::new(folder.path(), false).unwrap();
        let refusal = allowed_address(&trust, "kafka://a:${secret.K}@one.test:1,two.test:2", &ParameterTexts::new());
        let asks = ["${secret.K}", "kafka://one.test:1", "kafka://two.test:2"].map(String::from);
        assert_eq!(refusal.err(), Some(Error::Untrusted(asks.into())));
    }
}
