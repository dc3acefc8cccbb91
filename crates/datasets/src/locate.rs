//! From a data set's settings to the files or the table that they mean, under the trust rule.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf, is_separator};
use std::sync::Arc;

use flowloom_model::data_set::{DataSet, FileSettings, Storage};
use flowloom_model::decision_home::DecisionHome;
use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_model::remote::{RemoteSettings, System};
use flowloom_model::{Error, Result, bail};
use flowloom_records::host::{Access, AccessMode, ParameterTexts};
use flowloom_store::target::{Home, Reader, Remote, Table, TargetPaths};
use glob::{MatchOptions, Pattern};

use crate::file_remote;
use crate::file_source::InputFile;
use crate::remote::Patience;
use crate::trust::{Trust, all_or_asks, resolve};

/// Hidden files, such as those that a run is still writing, match only a pattern that starts with a dot.
pub const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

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
pub fn locate(trust: &Trust, access: &Access, others: &[Access], patience: &Patience) -> Result<Located> {
    let data_set = &*access.data_set;
    let expand = |setting: &str| trust.expand(setting, &access.parameters);
    let remote = |system, connection: &str| crate::remote::locate(trust, system, connection, &access.parameters);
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
        let expanded = || expand(connection).map_err(|error| crate::remote::unquoted(error, connection));
        if is_postgres(connection) || is_postgres(&expanded()?) {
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
        Storage::File(settings) => return locate_files(trust, access, settings, patience),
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
        Storage::History { retention, home } => at_home(trust, Table::of_history(data_set, *retention)?, home.as_ref()),
        Storage::Cases { prefix, .. } => Table::of_cases(data_set, prefix),
        Storage::Decisions { home } => at_home(trust, Table::of_decisions(data_set)?, home.as_ref()),
        Storage::Query { connection, sql } => {
            in_database(connection, &|path| Table::of_query(data_set, path, sql), &|remote| {
                Ok(Table::of_query(data_set, PathBuf::new(), sql)?
                    .moved_to(Remote { sql: Some(sql.clone()), ..remote }))
            })
        }
    };
    Ok(Located::Table(Arc::new(table?)))
}

fn at_home(trust: &Trust, table: Table, home: Option<&DecisionHome>) -> Result<Table> {
    let Some(DecisionHome { connection, parameters }) = home else { return Ok(table) };
    let remote = crate::remote::locate(trust, System::Postgres, connection, parameters);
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

fn locate_files(trust: &Trust, access: &Access, written: &FileSettings, patience: &Patience) -> Result<Located> {
    let mut settings = written.clone();
    let header_row = written.header_row.as_ref().map(|row| trust.expand(&row.0, &access.parameters)).transpose();
    let located = trust.expand(&written.path, &access.parameters).and_then(|path| {
        if let (Some(row), Ok(Some(expanded))) = (&mut settings.header_row, &header_row) {
            row.0.clone_from(expanded);
        }
        let located = match file_remote::is_address(&path) {
            true => file_remote::locate(trust, &path, &access.mode, settings, &access.parameters, patience),
            false => locate_for_target(trust, &path, &access.mode, settings),
        };
        located.map_err(|error| error.within(&written.path.0))
    });
    all_or_asks([header_row.map(drop), located.as_ref().map(drop).map_err(Error::clone)])?;
    located
}

fn locate_for_target(trust: &Trust, path: &str, mode: &AccessMode, settings: FileSettings) -> Result<Located> {
    let is_written = matches!(mode, AccessMode::Write { .. });
    match in_target(trust, path, is_written)?.map(|own| locate_path(trust, &own, mode, settings.clone())) {
        Some(own) if is_written || !matches!(own, Err(Error::Message(_))) => own,
        _ => locate_path(trust, path, mode, settings),
    }
}

fn locate_path(trust: &Trust, path: &str, mode: &AccessMode, settings: FileSettings) -> Result<Located> {
    if path.is_empty() {
        bail!("the path is empty");
    }
    // A name such as "report [1].csv" means that file if it is there, and otherwise is a pattern.
    let is_there = |path: &str| resolve(&trust.project().join(path)).is_ok_and(|real| real.exists());
    let spelled = if is_there(path) { Some(path.into()) } else { unescaped(path) };
    let (is_folder, path) = (path.ends_with(is_separator), Path::new(spelled.as_deref().unwrap_or(path)));
    let named = trust.project().join(path);
    if let AccessMode::Write { .. } = mode {
        if spelled.is_none() && path.to_string_lossy().contains(['*', '?']) {
            bail!("a pattern can't be written to; name one file, or a folder that ends in a slash");
        }
        if is_folder {
            return Ok(Located::Folder(trust.folder(path, Path::new(""), None)?, settings, None));
        }
        let real = trust.file(path, None)?;
        is_file(&real)?;
        return Ok(Located::File { real, named, settings, remote: None });
    }
    let is_pattern = spelled.is_none();
    let mut files = Vec::new();
    if is_folder && !is_pattern {
        let real = trust.folder(path, Path::new(""), None)?;
        if !real.is_dir() {
            bail!("there is no such folder");
        }
        files = matches(trust, &real, Path::new("*"), Some(&real), &|file| is_data(file, &settings))?;
    } else if !is_pattern {
        if !is_file(&trust.file(path, None)?)? {
            bail!("there is no such file");
        }
        files.push(named);
    } else {
        let pattern = if is_folder { path.join("*") } else { path.into() };
        files = matches(trust, trust.project(), &pattern, None, &|file| !is_folder || is_data(file, &settings))?;
        if files.is_empty() {
            bail!("no file matches");
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files.dedup();
    Ok(Located::Files(files.into_iter().map(InputFile::local).collect(), settings))
}

/// The name that a pattern such as `a[[]1[]].csv` spells, if it has no other wildcards.
pub fn unescaped(pattern: &str) -> Option<String> {
    let (mut name, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '*' | '?' => return None,
            '[' => name.push(
                characters.next().filter(|special| "*?[]$".contains(*special) && characters.next() == Some(']'))?,
            ),
            plain => name.push(plain),
        }
    }
    Some(name)
}

/// Whether a file is there. Anything else in its place is refused.
fn is_file(real: &Path) -> Result<bool> {
    match fs::metadata(real) {
        Ok(found) if found.is_file() => Ok(true),
        Ok(found) if found.is_dir() => bail!("it is a folder, so its path must end in a slash"),
        Ok(_) => bail!("it is not an ordinary file"),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether a file in a folder holds records, unlike a `_SUCCESS` marker, a read-me or Excel's lock file.
pub fn is_data(file: &Path, settings: &FileSettings) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_marker = name.starts_with("~$") || (name.starts_with('_') && file.extension().is_none());
    !is_marker && flowloom_formats::format_of(file, settings).is_ok()
}

fn has_wildcard(name: &std::ffi::OsStr) -> bool {
    name.to_string_lossy().contains(['*', '?', '['])
}

/// The files under `from` that match. No folder is listed before it is trusted, whichever link leads to it.
fn matches(
    trust: &Trust,
    from: &Path,
    pattern: &Path,
    within: Option<&Path>,
    wanted: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let literal: PathBuf = pattern.iter().take_while(|name| !has_wildcard(name)).collect();
    let wild: PathBuf = pattern.iter().skip(literal.iter().count()).collect();
    let named: PathBuf = from.join(literal).components().collect();
    let mut names = wild.iter();
    let Some(first) = names.next() else {
        if !wanted(&named) || named.is_dir() {
            return Ok(Vec::new());
        }
        return Ok(if trust.file(&named, within)?.is_file() { vec![named] } else { Vec::new() });
    };
    if named.is_file() {
        return Ok(Vec::new());
    }
    let folder = trust.folder(&named, &wild, within)?;
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<Result<Vec<_>, _>>()?,
    };
    let (rest, any_depth) = (names.as_path(), first == "**");
    let name_pattern =
        Pattern::new(&if any_depth { "*".into() } else { first.to_string_lossy() }).map_err(Error::new)?;
    let within = Some(within.filter(|within| folder.starts_with(within)).unwrap_or(&folder));
    let mut found = Vec::new();
    if any_depth {
        found.push(matches(
            trust,
            &named,
            if rest.iter().next().is_none() { Path::new("*") } else { rest },
            within,
            wanted,
        ));
    }
    for entry in
        entries.iter().filter(|entry| name_pattern.matches_with(&entry.file_name().to_string_lossy(), MATCHING))
    {
        // `**` follows no link, so that it can't go round in a circle.
        if !any_depth || entry.file_type()?.is_dir() {
            found.push(matches(
                trust,
                &named.join(entry.file_name()),
                if any_depth { &wild } else { rest },
                within,
                wanted,
            ));
        }
    }
    Ok(all_or_asks(found)?.concat())
}
