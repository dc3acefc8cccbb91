//! Reaches outside systems under the trust rule, and keeps their connections.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use flowloom_connectors::{Address, Attempt, Probe, RemoteTable, Server, Stop, Whereabouts};
use flowloom_model::remote::System;
use flowloom_model::{Error, Result};
use flowloom_records::host::ParameterTexts;
use flowloom_store::target::{Remote, Rows, Table};
use parking_lot::Mutex;

use crate::Trust;
use crate::address::{allowed_address, written_address};
use crate::patience::Patience;
use crate::trust::all_or_asks;

/// It uses no network.
fn reach(
    trust: &Trust,
    system: System,
    connection: &str,
    parameters: &ParameterTexts,
) -> Result<(Address, Arc<dyn Server>)> {
    let address = allowed_address(trust, connection, parameters);
    let known = address.clone().or_else(|_| written_address(trust, connection, parameters));
    let server = known.and_then(|known| flowloom_connectors::server(system, &known, trust));
    all_or_asks([address.clone().map(drop), server.clone().map(drop)])?;
    Ok((address?, server?))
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

/// A remote table that is ready for use.
#[derive(Clone)]
pub struct Connected {
    pub table: Arc<Table>,
    pub server: Arc<dyn Server>,
    pub client: Arc<dyn RemoteTable>,
    pub patience: Patience,
}

impl Connected {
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

fn key_of(remote: &Remote) -> ServerKey {
    (remote.system, remote.connection.clone(), remote.parameters.clone())
}

#[derive(Default)]
pub struct Connections {
    servers: Mutex<HashMap<ServerKey, Arc<dyn Server>>>,
    tables: Mutex<Vec<Connected>>,
    pub patience: Patience,
}

impl Connections {
    pub(crate) fn locate(
        &self,
        trust: &Trust,
        system: System,
        connection: &str,
        parameters: &ParameterTexts,
    ) -> Result<Remote> {
        let (address, server) =
            reach(trust, system, connection, parameters).map_err(|error| error.within("its connection"))?;
        let as_written =
            || Whereabouts { place: format!("{}/{}", address.hosts.join(","), address.path), account: String::new() };
        let Whereabouts { place, account } = server.whereabouts().unwrap_or_else(as_written);
        // Machines agree on a consumer group by it, so it may not depend on the build.
        let digest = |text: String| format!("{:016x}", flowloom_records::mix_text(0, &text));
        let remote = Remote::new(system, connection, parameters, [place, account].map(digest));
        self.servers.lock().entry(key_of(&remote)).or_insert(server);
        Ok(remote)
    }

    pub fn server(&self, trust: &Trust, remote: &Remote) -> Result<Arc<dyn Server>> {
        let key = key_of(remote);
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
