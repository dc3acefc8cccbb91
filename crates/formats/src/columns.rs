//! Matches properties to a file's columns.

use std::collections::{HashMap, HashSet};

use flowloom_model::data_set::FileSettings;
use flowloom_model::{Error, Field, Result, Schema, bail, did_you_mean};
use indexmap::IndexMap;

/// Each is a search through all columns.
const MOST_HINTS: usize = 20;

/// The name of a column without one. `index` is from 0.
fn positional_name(index: usize) -> String {
    format!("Column{}", index + 1)
}

/// The `header_row` setting.
pub fn header_row(settings: &FileSettings) -> Result<Option<u64>> {
    let line =
        |text: &str| text.trim().parse().map_err(|_| Error::new(format!("header_row: {text} is not a line number")));
    settings.header_row.as_ref().map(|count| line(&count.0)).transpose()
}

/// The column that a property asks for, or `None` when `columns` leaves it out.
pub fn column_name<'a>(field: &'a Field, settings: &'a FileSettings) -> Option<&'a str> {
    mapped(field, settings).or_else(|| only_mapped(settings).is_none().then_some(&field.name))
}

fn mapped<'a>(field: &Field, settings: &'a FileSettings) -> Option<&'a str> {
    settings.columns.as_ref()?.get(&*field.name).map(String::as_str)
}

/// `columns`, where it limits the properties to those that it lists.
fn only_mapped(settings: &FileSettings) -> Option<&IndexMap<String, String>> {
    settings.columns.as_ref().filter(|columns| !columns.is_empty() && settings.others_by_name != Some(true))
}

/// A file's column names, trimmed and made distinct: the second `Name` is `Name_2`.
#[derive(Debug, Clone, Default)]
pub struct Header {
    pub names: Vec<String>,
    written: Vec<String>,
    exact: HashMap<String, usize>,
    loose: HashMap<String, Vec<usize>>,
    /// A program's data has no settings that could map its names.
    is_frame: bool,
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

impl Header {
    pub fn new<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut header =
            Self { written: cells.into_iter().map(|cell| cell.trim().to_owned()).collect(), ..Self::default() };
        let reserved: HashSet<&String> = header.written.iter().collect();
        let mut repeats = HashMap::new();
        for (index, written) in header.written.iter().enumerate() {
            let base = if written.is_empty() { positional_name(index) } else { written.clone() };
            let mut name = base.clone();
            while header.exact.contains_key(&name) || name != *written && reserved.contains(&name) {
                name = format!("{base}_{}", repeats.entry(base.clone()).and_modify(|count| *count += 1).or_insert(2));
            }
            header.exact.insert(name.clone(), index);
            header.loose.entry(folded(&name)).or_default().push(index);
            header.names.push(name);
        }
        header
    }

    pub fn of_frame<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { is_frame: true, ..Self::new(names) }
    }

    pub fn is_named(&self, index: usize) -> bool {
        !self.written[index].is_empty()
    }

    fn matches(&self, name: &str) -> &[usize] {
        match self.exact.get(name.trim()) {
            Some(index) => std::slice::from_ref(index),
            None => self.loose.get(&folded(name)).map_or(&[], Vec::as_slice),
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.matches(name).first().copied()
    }

    /// The column of each property. A scalar property without one is an error, to which `advice` is added.
    pub fn locate(&self, schema: &Schema, settings: &FileSettings, advice: &str) -> Result<Vec<Option<usize>>> {
        let wanted: Vec<_> = schema.fields.iter().map(|field| column_name(field, settings)).collect();
        let found: Vec<_> = wanted.iter().map(|name| self.find((*name)?)).collect();
        let read: HashSet<_> = found.iter().flatten().collect();
        let unread = || (0..self.names.len()).filter(|index| !read.contains(index));
        let unread_as: HashMap<_, _> = unread().rev().map(|index| (&self.written[index], index)).collect();
        let mut missing = Vec::new();
        for ((field, name), found) in schema.fields.iter().zip(wanted).zip(&found) {
            let Some(name) = name else { continue };
            let twin = |index: usize| unread_as.get(&self.written[index]).copied().filter(|_| self.is_named(index));
            match *found {
                Some(index)
                    if let Some(other) = self
                        .matches(name)
                        .get(1)
                        .copied()
                        .or(twin(index).filter(|_| only_mapped(settings).is_none())) =>
                {
                    if self.is_frame {
                        bail!("two columns are called {name}; drop or rename one");
                    }
                    let (first, second) = (&self.names[index], &self.names[other]);
                    bail!(
                        "two columns are called {name}; map {} to \"{first}\" or \"{second}\" in columns",
                        field.name
                    );
                }
                None if field.ty.is_scalar() || only_mapped(settings).is_some() => {
                    let candidates = unread().map(|index| &*self.names[index]);
                    let meant = (missing.len() < MOST_HINTS).then(|| did_you_mean(name, candidates)).flatten();
                    let property = if name == &*field.name { String::new() } else { format!(" (for {})", field.name) };
                    missing.push(format!(
                        "{name}{property}{}",
                        meant.map(|meant| format!(" (is it {meant}?)")).unwrap_or_default()
                    ));
                }
                _ => {}
            }
        }
        if missing.is_empty() {
            return Ok(found);
        }
        let missing = missing.join(", ");
        if self.names.is_empty() && !self.is_frame {
            bail!("there is no column {missing}: the file is empty, or ends before header_row");
        }
        let present = flowloom_records::json_read::excerpt(&self.names.join(", ")).into_owned();
        let cure = if self.is_frame { "" } else { ". Map other names in columns" };
        bail!("there is no column {missing}. The columns are: {present}{cure}{advice}")
    }
}

/// The column of each property in a file without a header: what `columns` says (`3` or `Column3`), else the next.
pub fn by_position(schema: &Schema, settings: &FileSettings) -> Vec<Option<usize>> {
    let numbered = |name: &str| {
        let name = folded(name);
        name.strip_prefix("column").unwrap_or(&name).trim().parse::<u16>().ok()?.checked_sub(1).map(usize::from)
    };
    let columns = only_mapped(settings);
    let position = |(index, field): (usize, &Field)| match columns {
        Some(columns) => columns.get_full(&*field.name).map(|(order, _, name)| numbered(name).unwrap_or(order)),
        None => Some(index),
    };
    schema.fields.iter().enumerate().map(position).collect()
}
