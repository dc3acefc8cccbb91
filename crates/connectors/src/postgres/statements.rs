//! The SQL that saves rows to a table, whichever indexes and defaults it has.

use flowloom_model::data_set::SaveMode;
use flowloom_model::{Result, bail};

use super::catalog::Kind;
use super::encode::Slot;
use super::mapping::Mapping;

pub struct Statements<'a> {
    mapping: &'a Mapping<'a>,
    /// The columns that are written.
    pub slots: Vec<Slot<'a>>,
    pub keys: Vec<Slot<'a>>,
    /// The place of each key among the slots. There are none where rows may share their keys.
    key_places: Vec<usize>,
    /// Whether the table itself refuses a second row with the same keys.
    is_unique: bool,
}

impl<'a> Statements<'a> {
    pub fn new(mapping: &'a Mapping<'a>, slots: Vec<Slot<'a>>) -> Result<Self> {
        let keys = if mapping.table.is_history() { Vec::new() } else { mapping.keys() };
        let place = |key: &Slot| slots.iter().position(|slot| slot.column.name == key.column.name);
        let Some(key_places) = keys.iter().map(place).collect::<Option<Vec<_>>>().filter(|_| !slots.is_empty()) else {
            bail!("a column that the server generates can't be a key to save by, nor all that is saved");
        };
        let is_of_keys =
            |index: &Vec<String>| index.len() == keys.len() && keys.iter().all(|key| index.contains(&key.column.name));
        let is_unique = mapping.relation.unique.iter().any(is_of_keys);
        Ok(Self { mapping, slots, keys, key_places, is_unique })
    }

    /// Without an index to stop them, two writers could both add a key.
    pub fn needs_lock(&self) -> bool {
        !self.keys.is_empty() && !self.is_unique
    }

    /// Why no new row can be saved, where that is sure.
    pub fn lacking(&self) -> Option<String> {
        let is_written = |name: &str| self.slots.iter().any(|slot| slot.column.name == name);
        let column = self.mapping.relation.columns.iter().find(|it| it.is_required && !is_written(&it.name))?;
        Some(format!("the column {} takes no null, and has no property and no default", column.name))
    }

    pub fn can_copy(&self) -> bool {
        self.mapping.relation.takes_copy && !self.needs_lock() && self.slots.iter().all(Slot::can_copy)
    }

    pub fn copy(&self) -> String {
        format!("COPY {} ({}) FROM STDIN (FORMAT binary)", self.mapping.relation.sql, names(&self.slots))
    }

    /// `given` is a table with a column for each slot or, to delete, for each key.
    pub fn of(&self, mode: SaveMode, given: &str) -> String {
        let table = &self.mapping.relation.sql;
        if mode == SaveMode::Delete {
            let wanted = list(self.keys.iter().enumerate().map(|(index, key)| cast(index, key)));
            return format!("DELETE FROM {table} WHERE ({}) IN (SELECT {wanted} FROM {given})", names(&self.keys));
        }
        let value = |(index, slot): (usize, &Slot)| match &slot.column.filler {
            Some(filler) => format!("coalesce(v{index}, ({filler})::{})", slot.column.cast),
            None => format!("v{index}"),
        };
        let (columns, values) = (names(&self.slots), list(self.slots.iter().enumerate().map(value)));
        let insert = format!("INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {values} FROM fresh");
        let fresh = format!("WITH fresh AS ({})", self.winners(mode, given));
        if self.keys.is_empty() {
            let skips = if self.mapping.table.is_history() { " ON CONFLICT DO NOTHING" } else { "" };
            return format!("{fresh} {insert}{skips}");
        }
        let is_settable =
            |(index, slot): &(usize, &Slot)| !self.key_places.contains(index) && !slot.column.is_always_identity;
        let set: Vec<_> = self.slots.iter().enumerate().filter(is_settable).collect();
        let updates = mode == SaveMode::Upsert && !set.is_empty();
        let on_conflict = match (self.is_unique, updates) {
            (false, _) => String::new(),
            (true, false) => format!(" ON CONFLICT ({}) DO NOTHING", names(&self.keys)),
            (true, true) => {
                let set = list(set.iter().map(|(_, slot)| format!("{0} = excluded.{0}", slot.column.sql())));
                format!(" ON CONFLICT ({}) DO UPDATE SET {set}", names(&self.keys))
            }
        };
        // `ON CONFLICT` first makes a whole new row, with its defaults, and that must pass every constraint.
        let gives_whole_rows = self.slots.len() == self.mapping.relation.columns.len()
            && set.iter().all(|(_, slot)| slot.column.filler.is_none());
        if self.is_unique && (gives_whole_rows || self.mapping.table.is_made_by_use()) {
            return format!("{fresh} {insert}{on_conflict}");
        }
        let same = |place: &usize| format!("stored.{} = fresh.v{place}", self.slots[*place].column.sql());
        let same_keys = self.key_places.iter().map(same).collect::<Vec<_>>().join(" AND ");
        let assign = |(index, slot): &(usize, &Slot)| match slot.column.filler {
            Some(_) => format!("{0} = coalesce(fresh.v{index}, stored.{0})", slot.column.sql()),
            None => format!("{} = fresh.v{index}", slot.column.sql()),
        };
        let set = list(set.iter().map(assign));
        let update = format!(", updated AS (UPDATE {table} AS stored SET {set} FROM fresh WHERE {same_keys})");
        let update = if updates { &update } else { "" };
        format!(
            "{fresh}{update} {insert} WHERE NOT EXISTS (SELECT FROM {table} AS stored WHERE {same_keys}){on_conflict}"
        )
    }

    /// Of the rows with one key, the one that counts. They come in key order, so two writers lock them in one order.
    fn winners(&self, mode: SaveMode, given: &str) -> String {
        let key = |place: &usize| {
            let slot = &self.slots[*place];
            let collation = if matches!(slot.column.whole_kind(), Kind::Text { .. }) { r#" COLLATE "C""# } else { "" };
            format!("{}{collation}", cast(*place, slot))
        };
        let (keys, first) =
            (list(self.key_places.iter().map(key)), if mode == SaveMode::Upsert { "DESC" } else { "ASC" });
        let value = |(index, slot): (usize, &Slot)| {
            let own = cast(index, slot);
            // A null there leaves the column as an earlier row has set it.
            match mode == SaveMode::Upsert && slot.column.filler.is_some() && !self.key_places.contains(&index) {
                true if !keys.is_empty() => {
                    format!(
                        "first_value({own}) OVER (PARTITION BY {keys} ORDER BY {own} IS NULL, place DESC) AS v{index}"
                    )
                }
                _ => format!("{own} AS v{index}"),
            }
        };
        let values = list(self.slots.iter().enumerate().map(value));
        if self.keys.is_empty() {
            return format!("SELECT {values} FROM {given}");
        }
        format!("SELECT DISTINCT ON ({keys}) {values} FROM {given} ORDER BY {keys}, place {first}")
    }

    /// The places of the given keys whose stored rows pass a condition.
    pub fn places_where(&self, condition: &str, given: &str) -> String {
        let same = |(index, key): (usize, &Slot)| format!("stored.{} = {}", key.column.sql(), cast(index, key));
        let same_keys = self.keys.iter().enumerate().map(same).collect::<Vec<_>>().join(" AND ");
        format!(
            "SELECT given.place FROM {given} JOIN {} AS stored ON {same_keys} WHERE {condition}",
            self.mapping.relation.sql
        )
    }
}

fn cast(index: usize, slot: &Slot) -> String {
    format!("given.v{index}::{}", slot.column.cast)
}

fn names(slots: &[Slot]) -> String {
    list(slots.iter().map(|slot| slot.column.sql()))
}

fn list(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}
