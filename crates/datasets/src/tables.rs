//! The tables that a run or a served flow saves to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowloom_model::data_set::SaveMode;
use flowloom_model::{Result, bail};
use flowloom_records::host::{Access, AccessMode, STEP_PLACE};
use flowloom_records::stream::{Lookup, Sink};
use flowloom_store::target::{Table, Writer};

use crate::ReadHost;
use crate::locate::Located;
use crate::table_io::{OpenTable, TableSink};
use crate::turns::Turns;

#[derive(Default)]
pub struct Tables {
    /// By identity.
    pub written: BTreeMap<String, Arc<OpenTable>>,
    /// The identities of those that are read as well.
    pub also_read: BTreeSet<String>,
    /// Whether one is read by key, and whether one is read as a whole.
    pub looked_up: bool,
    pub scanned: bool,
    pub turns: Arc<Turns>,
}

impl Tables {
    /// It refuses any table among `accesses` that can't be used. With `turns_on_reading`, a lookup takes the turns
    /// itself. Otherwise that is for the caller to do.
    pub fn open(read: &ReadHost, accesses: &[Access], turns_on_reading: bool) -> Result<Self> {
        let mut by_identity: BTreeMap<String, Vec<(&Access, &Arc<Table>)>> = BTreeMap::new();
        for access in accesses {
            if let Located::Table(table) = read.located(access)? {
                by_identity.entry(table.identity()).or_default().push((access, table));
            }
        }
        let (mut tables, around) = (Self::default(), &read.around);
        for (identity, uses) in by_identity {
            let writers: Vec<Writer> = uses.iter().filter_map(|(access, table)| writer(access, table)).collect();
            for (_, table) in &uses {
                read.reader(table, !writers.is_empty())?;
            }
            let Some((_, table)) = uses.iter().find(|(access, table)| writer(access, table).is_some()) else {
                continue;
            };
            let mut sharing = uses.iter().filter(|(access, _)| !matches!(access.mode, AccessMode::Scan));
            if let Some((other, _)) = sharing.find(|(_, other)| !other.has_rows_like(table)) {
                let other = &other.data_set.name;
                bail!("this run saves to {}, which {other} uses with other properties or keys", table.label);
            }
            // Only the order of their steps says which of an activity's writes wins.
            tables.looked_up |= writers.len() > 1 && writers.iter().any(|writer| writer.place.contains(STEP_PLACE));
            let mut open = read.open_table(table, writers)?;
            if uses.len() > open.writers.len() && !table.is_stream() {
                tables.also_read.insert(identity.clone());
                tables.looked_up |= uses.iter().any(|(access, _)| matches!(access.mode, AccessMode::Lookup));
                tables.scanned |= uses.iter().any(|(access, _)| matches!(access.mode, AccessMode::Scan));
                tables.turns.add(table, open.remote.clone(), &around.paths);
                open.turns = turns_on_reading.then(|| tables.turns.clone());
            }
            tables.written.insert(identity, Arc::new(open));
        }
        Ok(tables)
    }

    /// With their identities. One that others refer to comes before them or, where it is only deleted from, after.
    pub fn in_saving_order(&self) -> Vec<(&String, &Arc<OpenTable>)> {
        let mut tables = Vec::from_iter(&self.written);
        tables.sort_by_cached_key(|(_, open)| {
            let rank = open.remote.as_ref().map_or(0, |remote| remote.client.rank());
            if open.writers.iter().all(|writer| writer.save == SaveMode::Delete) { usize::MAX - rank } else { rank }
        });
        tables
    }

    /// There is none where the place writes no table.
    pub fn sink(&self, place: &str) -> Option<Arc<dyn Sink>> {
        self.written.values().find_map(|open| {
            let writer = open.writers.iter().position(|writer| writer.place == place)?;
            Some(Arc::new(TableSink { open: open.clone(), writer }) as Arc<dyn Sink>)
        })
    }

    /// It sees what has been written and is not saved yet.
    pub fn lookup(&self, read: &ReadHost, access: &Access) -> Result<Arc<dyn Lookup>> {
        match self.written.get(&read.table(access)?.identity()) {
            Some(written) => Ok(written.clone()),
            None => flowloom_records::host::Host::open_lookup(read, access),
        }
    }
}

fn writer(access: &Access, table: &Table) -> Option<Writer> {
    let AccessMode::Write { options, .. } = &access.mode else { return None };
    Some(Writer {
        place: access.place.clone(),
        save: if table.is_store() && options.save != SaveMode::Delete { SaveMode::Upsert } else { options.save },
    })
}
