//! A table, topic or stream in an outside system.

use std::collections::BTreeMap;

use flowloom_model::Result;
use flowloom_model::data_set::DataSet;
use flowloom_model::remote::{RemoteSettings, System};
use flowloom_model::selection::Selection;
use serde::{Deserialize, Serialize};

use super::{Embedded, Home, Layout, Table};

/// It goes through the outbox, so it holds no value of a secret or a variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub system: System,
    /// As written.
    pub connection: String,
    pub parameters: BTreeMap<String, String>,
    /// The same for all settings that lead to one server.
    pub server: String,
    /// The same for all that sign in alike, where that matters for what a name means.
    #[serde(default)]
    pub account: String,
    /// What it does the job of.
    pub role: Embedded,
    /// The properties that read as null if it has no column for them.
    pub optional: Vec<usize>,
    /// A report's own SQL, to read in place of a table.
    pub sql: Option<String>,
    #[serde(skip)]
    pub selection: Selection,
}

impl Remote {
    pub fn new(
        system: System,
        connection: &str,
        parameters: &BTreeMap<String, String>,
        [server, account]: [String; 2],
    ) -> Self {
        let role =
            if system.is_stream() { Embedded::Stream { retention: None } } else { Embedded::Table { shared: true } };
        let used = parameters.iter().filter(|(name, _)| connection.contains(&format!("${{{name}}}")));
        let parameters = used.map(|(name, value)| (name.clone(), value.clone())).collect();
        let (connection, selection) = (connection.into(), Selection::default());
        Self { system, connection, parameters, server, account, role, optional: Vec::new(), sql: None, selection }
    }
}

impl Table {
    /// `name` is the settings' table, topic, stream or index, expanded.
    pub fn of_remote(
        data_set: &DataSet,
        settings: &RemoteSettings,
        name: Option<String>,
        mut remote: Remote,
    ) -> Result<Self> {
        let columns = settings.columns.as_ref();
        let layout = Layout::of(data_set, |property| columns?.get(property))?;
        remote.optional = layout.unmapped(columns);
        let label = format!("the {} {}", remote.system.noun(), settings.name.as_deref().unwrap_or(&data_set.name));
        Ok(Self {
            label,
            name: name.unwrap_or_else(|| data_set.name.clone()),
            layout,
            home: Home::Remote(remote.into()),
        })
    }

    /// The same store, history or stored decisions, kept in an outside system.
    pub fn moved_to(self, remote: Remote) -> Self {
        let role = self.role().cloned().unwrap_or(remote.role);
        Self { home: Home::Remote(Remote { role, ..remote }.into()), ..self }
    }

    pub fn remote(&self) -> Option<&Remote> {
        if let Home::Remote(remote) = &self.home { Some(remote) } else { None }
    }

    pub(super) fn role(&self) -> Option<&Embedded> {
        match &self.home {
            Home::Embedded(role) => Some(role),
            Home::Remote(remote) => Some(&remote.role),
            Home::Foreign { .. } | Home::Query { .. } => None,
        }
    }
}
