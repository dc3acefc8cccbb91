//! From a data set's settings to the files or the table that they mean, under the trust rule.

pub mod files;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use flowloom_model::data_set::{DataSet, FileSettings, Storage};
use flowloom_model::decision_home::DecisionHome;
use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_model::remote::{RemoteSettings, System};
use flowloom_model::template::with_secrets_of;
use flowloom_model::{Result, bail};
use flowloom_records::host::{Access, AccessMode, ParameterTexts};
use flowloom_store::target::{Home, Reader, Remote, Table, TargetPaths};

use crate::file_remote;
use crate::file_source::InputFile;
use crate::remote::Connections;
use crate::trust::{Trust, all_or_asks};

pub enum Located {
    /// Files to read, in name order.
    Files(Vec<InputFile>, FileSettings),
    /// A file to replace: where it really is, and how it is named.
    File {
        real: PathBuf,
        named: PathBuf,
        settings: FileSettings,
        remote: Option<file_remote::Home>,
    },
    /// A folder to add files to.
    Folder(PathBuf, FileSettings, Option<file_remote::Home>),
    Table(Arc<Table>),
}

/// `others` are all the accesses of the run.
pub fn locate(trust: &Trust, access: &Access, others: &[Access], connections: &Connections) -> Result<Located> {
    let data_set = &*access.data_set;
    let expand = |setting: &str| trust.expand(setting, &access.parameters);
    let remote = |system, connection: &str| connections.locate(trust, system, connection, &access.parameters);
    let writes =
        |other: &Access| matches!(other.mode, AccessMode::Write { .. }) && other.data_set.name == data_set.name;
    // A read by key must see the run's own writes, so it goes where they go.
    let is_written = writes(access) || (matches!(access.mode, AccessMode::Lookup) && others.iter().any(writes));
    let on_server = |settings: &RemoteSettings, name: Option<String>, remote: Remote| {
        let selection = settings.selection.expanded(&expand).ok().filter(|_| matches!(access.mode, AccessMode::Scan));
        Table::of_remote(data_set, settings, name, Remote { selection: selection.unwrap_or_default(), ..remote })
    };
    let in_database = |connection: &str,
                       in_sqlite: &dyn Fn(PathBuf) -> Result<Table>,
                       on_server: &dyn Fn(Remote) -> Result<Table>| {
        let expanded = || expand(connection).map_err(|error| crate::address::unquoted(error, connection));
        if is_postgres(&with_secrets_of(connection, &access.parameters)) || is_postgres(&expanded()?) {
            return on_server(remote(System::Postgres, connection)?);
        }
        let shown = if connection.starts_with("sqlite:") { connection } else { &data_set.name };
        foreign_table(trust, &expanded()?, is_written, in_sqlite).map_err(|error| error.within(shown))
    };
    let with_name = |name: Option<&str>, table: &dyn Fn(Option<String>) -> Result<Table>| {
        let name = name.map(expand).transpose();
        let table = table(name.clone().unwrap_or_default());
        all_or_asks([name.map(drop), table.clone().map(drop)])?;
        table
    };
    let table = match &data_set.storage {
        Storage::File(settings) => return files::locate_files(trust, access, settings, &connections.patience),
        Storage::Table(settings) => with_name(settings.table.as_deref(), &|name| {
            let at = |path| Table::of_table(data_set, settings, name.clone(), path);
            let Some(connection) = &settings.connection else { return at(None) };
            let (own_name, columns) = (settings.table.clone(), settings.columns.clone());
            let settings = RemoteSettings {
                system: System::Postgres,
                connection: connection.clone(),
                name: own_name,
                columns,
                selection: settings.selection.clone(),
            };
            in_database(connection, &|path| at(Some(path)), &|remote| on_server(&settings, name.clone(), remote))
        }),
        Storage::Remote(settings) => with_name(settings.name.as_deref(), &|name| {
            on_server(settings, name, remote(settings.system, &settings.connection)?)
        }),
        Storage::Store(settings) => match (Table::of_store(data_set, settings)?, &settings.connection) {
            (store, Some(connection)) => Ok(store.moved_to(remote(System::Postgres, connection)?)),
            (store, None) => Ok(store),
        },
        Storage::Stream(settings) => Table::of_stream(data_set, settings),
        Storage::History { retention, home } => {
            at_home(trust, connections, Table::of_history(data_set, *retention)?, home.as_ref())
        }
        Storage::Cases { prefix, .. } => Table::of_cases(data_set, prefix),
        Storage::Decisions { home } => at_home(trust, connections, Table::of_decisions(data_set)?, home.as_ref()),
        Storage::Query { connection, sql } => {
            in_database(connection, &|path| Table::of_query(data_set, path, sql), &|remote| {
                Ok(Table::of_query(data_set, PathBuf::new(), sql)?
                    .moved_to(Remote { sql: Some(sql.clone()), ..remote }))
            })
        }
    };
    Ok(Located::Table(Arc::new(table?)))
}

fn at_home(trust: &Trust, connections: &Connections, table: Table, home: Option<&DecisionHome>) -> Result<Table> {
    let Some(DecisionHome { connection, parameters }) = home else { return Ok(table) };
    let remote = connections.locate(trust, System::Postgres, connection, parameters);
    Ok(table.moved_to(remote.map_err(|error| error.within("the project's decision_connection"))?))
}

/// The table that a data set has in the project's own database with these parameters, if it has one.
pub fn embedded_table(trust: &Trust, data_set: &DataSet, parameters: &ParameterTexts) -> Result<Option<Table>> {
    match &data_set.storage {
        Storage::Table(settings) if settings.connection.is_none() => {
            let name = settings.table.as_deref().map(|name| trust.expand(name, parameters)).transpose()?;
            Table::of_table(data_set, settings, name, None).map(Some)
        }
        Storage::Store(settings) if settings.connection.is_none() => Table::of_store(data_set, settings).map(Some),
        Storage::Stream(settings) => Table::of_stream(data_set, settings).map(Some),
        Storage::Cases { prefix, .. } => Table::of_cases(data_set, prefix).map(Some),
        _ => Ok(None),
    }
}

/// Where a target other than dev has its own version of a relative path. Writing may not leave the target's folder.
fn in_target(trust: &Trust, path: &str, is_written: bool) -> Result<Option<String>> {
    let target = trust.target();
    if target == DEFAULT_TARGET || path.is_empty() || path.contains("://") || Path::new(path).has_root() {
        return Ok(None);
    }
    let step = |depth: usize, component| match component {
        Component::ParentDir => depth.checked_sub(1),
        Component::Normal(_) => Some(depth + 1),
        _ => Some(depth),
    };
    match Path::new(path).components().try_fold(0, step) {
        Some(_) => Ok(Some(format!("targets/{target}/{path}"))),
        None if is_written => {
            bail!("{target} writes under targets/{target}/, and this path climbs out of it; use an absolute path")
        }
        None => Ok(None),
    }
}

/// A read takes the target's own database only if that has what it reads.
fn foreign_table(
    trust: &Trust,
    connection: &str,
    is_written: bool,
    table: &dyn Fn(PathBuf) -> Result<Table>,
) -> Result<Table> {
    let path = database_path(connection)?;
    if let Some(own) = in_target(trust, path, is_written)? {
        let (own, paths) =
            (table(trust.file(Path::new(&own), None)?)?, TargetPaths::of(trust.project(), trust.target()));
        let is_query = matches!(own.home, Home::Query { .. });
        if is_written || Reader::open(&paths, own.clone().into(), false).map_or(!is_query, |reader| reader.exists()) {
            return Ok(own);
        }
    }
    table(trust.file(Path::new(path), None)?)
}

fn database_path(connection: &str) -> Result<&str> {
    match connection.split_once(':') {
        Some(("sqlite", path)) if !matches!(path, "" | ":memory:") => Ok(path),
        _ => bail!("a connection must be postgres://host/database, or sqlite:PATH with the path of a file"),
    }
}

fn is_postgres(connection: &str) -> bool {
    let scheme = connection.split_once("://").map(|(scheme, _)| scheme.trim().to_lowercase());
    matches!(scheme.as_deref(), Some("postgres" | "postgresql"))
}
