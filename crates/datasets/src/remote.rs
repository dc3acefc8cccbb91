//! Reaches outside systems under the trust rule, and keeps their connections.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flowloom_connectors::{Address, Attempt, Leave, Probe, RemoteTable, Server, Stop, Trouble, Whereabouts};
use flowloom_model::remote::System;
use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Error, Result};
use flowloom_records::host::ParameterTexts;
use flowloom_store::target::{Remote, Rows, Table};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Trust;
use crate::trust::all_or_asks;

/// How long a run waits for a server that has gone.
const RUN_PATIENCE: Duration = Duration::from_secs(120);
/// How long a run that is stopped waits for each reply that its last checkpoint needs.
const STOP_GRACE: Duration = Duration::from_secs(20);

impl Leave for Trust {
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
    let known = address.clone().or_else(|_| Address::parse(&expanded(trust, connection, parameters, false)?));
    let asks = known.iter().flat_map(Address::asks).map(|ask| trust.require(ask));
    all_or_asks(asks.chain([address.clone().map(drop)]))?;
    address
}

/// A value that stands for a user, a password or an option is that, whatever characters it has.
pub(crate) fn expanded(trust: &Trust, connection: &str, parameters: &ParameterTexts, reveal: bool) -> Result<String> {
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

/// It uses no network.
fn reach(
    trust: &Trust,
    system: System,
    connection: &str,
    parameters: &ParameterTexts,
) -> Result<(Address, Arc<dyn Server>)> {
    let address = allowed_address(trust, connection, parameters);
    let known = address.clone().or_else(|_| Address::parse(&expanded(trust, connection, parameters, false)?));
    let server = known.and_then(|known| flowloom_connectors::server(system, &known, trust));
    all_or_asks([address.clone().map(drop), server.clone().map(drop)])?;
    Ok((address?, server?))
}

pub(crate) fn locate(trust: &Trust, system: System, connection: &str, parameters: &ParameterTexts) -> Result<Remote> {
    let (address, server) =
        reach(trust, system, connection, parameters).map_err(|error| error.within("its connection"))?;
    let as_written =
        || Whereabouts { place: format!("{}/{}", address.hosts.join(","), address.path), account: String::new() };
    let Whereabouts { place, account } = server.whereabouts().unwrap_or_else(as_written);
    // Machines agree on a consumer group by it, so it may not depend on the build.
    let digest = |text: String| format!("{:016x}", flowloom_records::mix_text(0, &text));
    Ok(Remote::new(system, connection, parameters, [place, account].map(digest)))
}

/// Tests a connection, and describes the table, topic, stream or index with this name.
pub fn probe(
    trust: &Trust,
    system: System,
    connection: &str,
    name: Option<&str>,
    parameters: &ParameterTexts,
) -> Result<Probe> {
    let name = name.map(|name| trust.expand(name, parameters)).transpose();
    let server = reach(trust, system, connection, parameters).map(|(_, server)| server);
    all_or_asks([name.clone().map(drop), server.clone().map(drop)])?;
    Ok(server?.probe(name?.as_deref())?)
}

/// How long to wait for a server that has gone. Only a run that has started waits, and only until it is stopped.
#[derive(Clone, Default)]
pub struct Patience(Arc<Waiting>);

#[derive(Default)]
struct Waiting {
    stopped: Mutex<Option<Arc<AtomicBool>>>,
    has_begun: AtomicBool,
}

impl Patience {
    /// From now on a stop also ends the wait for a server that is slow.
    pub fn heed(&self, stopped: Arc<AtomicBool>) {
        *self.0.stopped.lock() = Some(stopped);
    }

    pub fn begin(&self, stopped: Arc<AtomicBool>) {
        self.heed(stopped);
        self.0.has_begun.store(true, Ordering::Relaxed);
    }

    fn has_begun(&self) -> bool {
        self.0.has_begun.load(Ordering::Relaxed)
    }

    fn is_stopped(&self) -> bool {
        self.0.stopped.lock().as_ref().is_some_and(|stopped| stopped.load(Ordering::Relaxed))
    }

    fn stop(&self, grace: Duration) -> Option<Stop> {
        self.0.stopped.lock().clone().map(|is_asked| Stop { is_asked, grace })
    }

    pub(crate) fn wait_out<T>(&self, attempt: impl FnMut() -> Attempt<T>) -> Result<T> {
        let stop = self.stop(if self.has_begun() { STOP_GRACE } else { Duration::ZERO });
        Stop::during(stop, || Trouble::wait_out(RUN_PATIENCE, || !self.has_begun() || self.is_stopped(), attempt))
    }
}

/// A remote table that is ready for use.
#[derive(Clone)]
pub struct Connected {
    pub table: Arc<Table>,
    pub server: Arc<dyn Server>,
    pub client: Arc<dyn RemoteTable>,
    patience: Patience,
}

impl Connected {
    /// Whether a server that went at this moment is still waited for.
    pub(crate) fn still_waits(&self, since: std::time::Instant) -> bool {
        self.patience.has_begun() && since.elapsed() < RUN_PATIENCE
    }

    /// Hands over all rows. Nothing is kept of a part of them, so a stop ends it at once.
    pub(crate) fn scan(&self, now: i64, take: &mut dyn FnMut(Rows) -> Result<ControlFlow<()>>) -> Attempt<()> {
        let go_on = || if self.patience.is_stopped() { Err(Error::new("reading it was stopped")) } else { Ok(()) };
        let scan = || self.client.scan(now, &mut |rows| go_on().and_then(|()| take(rows)));
        Stop::during(self.patience.stop(Duration::ZERO), scan)
            .map_err(|trouble| go_on().err().map_or(trouble, Into::into))
    }

    pub fn ask<T>(&self, mut ask: impl FnMut(&Arc<dyn RemoteTable>) -> Attempt<T>) -> Result<T> {
        self.patience.wait_out(|| ask(&self.client)).map_err(|error| error.within(&self.table.label))
    }
}

type ServerKey = (System, String, ParameterTexts);

#[derive(Default)]
pub struct Connections {
    servers: Mutex<HashMap<ServerKey, Arc<dyn Server>>>,
    tables: Mutex<Vec<Connected>>,
    pub patience: Patience,
}

impl Connections {
    pub fn server(&self, trust: &Trust, remote: &Remote) -> Result<Arc<dyn Server>> {
        let key = (remote.system, remote.connection.clone(), remote.parameters.clone());
        let mut servers = self.servers.lock();
        if let Some(server) = servers.get(&key) {
            return Ok(server.clone());
        }
        let (_, server) = reach(trust, remote.system, &remote.connection, &remote.parameters)?;
        Ok(servers.entry(key).or_insert(server).clone())
    }

    /// There is none for a table that is not remote.
    pub fn table(&self, trust: &Trust, table: &Table) -> Result<Option<Connected>> {
        let Some(remote) = table.remote() else { return Ok(None) };
        let mut tables = self.tables.lock();
        if let Some(known) = tables.iter().find(|known| *known.table == *table) {
            return Ok(Some(known.clone()));
        }
        let table = Arc::new(table.clone());
        let server = self.server(trust, remote).map_err(|error| error.within(&table.label))?;
        let client = server.clone().table(table.clone()).map_err(|error| error.within(&table.label))?;
        tables.push(Connected { table, server, client, patience: self.patience.clone() });
        Ok(tables.last().cloned())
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
