//! The secrets of one target. They are in the environment or the system's keyring, and never in the project.

use std::collections::BTreeMap;
use std::path::Path;

use flowloom_model::{Error, Result, bail, keep_secret};
use parking_lot::Mutex;

const SERVICE: &str = "flowloom";

/// By account: what was given where no keyring would take it. It lasts until the process ends.
static HELD: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    Environment,
    Keyring,
    Memory,
}

pub struct Secret<'a> {
    pub project: &'a Path,
    pub target: &'a str,
    pub name: &'a str,
}

impl Secret<'_> {
    pub fn variable(&self) -> String {
        format!("FLOWLOOM_SECRET_{}", self.name)
    }

    /// The folder is part of it, so that a project from somebody else can't name another's secrets.
    fn account(&self) -> String {
        format!("{}/{} in {}", self.target, self.name, self.project.display())
    }

    fn entry(&self) -> keyring::Result<keyring::Entry> {
        keyring::Entry::new(SERVICE, &self.account())
    }

    /// The error is the keyring's, when it could not be asked.
    pub fn find(&self) -> keyring::Result<Option<(String, Kept)>> {
        let of_target = format!("FLOWLOOM_{}_SECRET_{}", self.target.to_uppercase().replace('-', "_"), self.name);
        let mut variables =
            [of_target, self.variable()].into_iter().flat_map(|name| [name.clone(), name.to_uppercase()]);
        if let Some(value) = variables.find_map(|variable| std::env::var(variable).ok()) {
            return Ok(Some((value, Kept::Environment)));
        }
        if let Some(value) = HELD.lock().get(&self.account()) {
            return Ok(Some((value.clone(), Kept::Memory)));
        }
        match self.entry()?.get_password() {
            Err(keyring::Error::NoEntry) => Ok(None),
            found => Ok(Some((found?, Kept::Keyring))),
        }
    }

    pub(crate) fn read(&self) -> Result<String> {
        let (name, target, variable) = (self.name, self.target, self.variable());
        match self.find() {
            Ok(Some((value, _))) => {
                keep_secret(name, &value);
                Ok(value)
            }
            Ok(None) => bail!("${{secret.{name}}} is not set for {target}; set it in the designer, or set {variable}"),
            Err(_) => bail!("${{secret.{name}}} is not set, and there is no keyring to ask; set {variable}"),
        }
    }

    /// Where no keyring takes it, it is kept in memory.
    pub fn store(&self, value: &str) -> Result<Kept> {
        if self.name.is_empty() || !self.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            bail!("{:?} can't name a secret; use letters, digits and _", self.name);
        }
        if self.entry().and_then(|entry| entry.set_password(value)).is_ok() {
            HELD.lock().remove(&self.account());
            return Ok(Kept::Keyring);
        }
        HELD.lock().insert(self.account(), value.into());
        Ok(Kept::Memory)
    }

    pub fn forget(&self) -> Result<()> {
        HELD.lock().remove(&self.account());
        match self.entry().and_then(|entry| entry.delete_credential()) {
            Ok(()) | Err(keyring::Error::NoEntry | keyring::Error::NoDefaultStore) => Ok(()),
            Err(error) => Err(Error::new(error).within("the keyring would not forget the secret")),
        }
    }
}
