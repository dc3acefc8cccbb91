//! The state of a window for each key and group. A pane's number is also that of its aggregates' state.

use std::collections::BTreeSet;

use flowloom_expr::WindowStates;
use flowloom_expr::prefetch::{self, AHEAD};
use flowloom_model::Result;
use flowloom_records::saved;
use hashbrown::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Duties;
use crate::events::round::Outlook;

/// No key has this pane. It is for a window that opens and closes at once.
pub const SPARE: u32 = 0;

pub trait Pane: Default + Serialize + DeserializeOwned {
    /// When the clock ends it.
    fn end(&self) -> Option<i64>;

    fn outlook(&self) -> Outlook;

    /// Asks early for the memory that it points to.
    fn prefetch(&self) {}
}

pub struct Panes<P> {
    panes: Vec<P>,
    /// Without groups, each key has the pane after its slot.
    grouped: Option<Grouped>,
    /// The last number that each key has given to a window or an event.
    serials: Vec<i64>,
    /// For each aggregate shape.
    pub totals: Vec<WindowStates>,
}

#[derive(Default)]
struct Grouped {
    keys: Vec<Groups>,
    /// Each pane's group.
    names: Vec<Box<[u8]>>,
    free: Vec<u32>,
}

#[derive(Default)]
struct Groups {
    by_name: HashMap<Box<[u8]>, u32, foldhash::fast::RandomState>,
    by_end: BTreeSet<(i64, u32)>,
}

impl<P: Pane> Panes<P> {
    pub fn new(duties: &Duties, slides: bool) -> Self {
        let mut panes = Self {
            panes: Vec::new(),
            grouped: (!duties.plan.group_by.is_empty()).then(Grouped::default),
            serials: Vec::new(),
            totals: duties.aggregates.iter().map(|(_, plan)| plan.aggregates.start(slides)).collect(),
        };
        panes.make_room(1);
        panes
    }

    fn make_room(&mut self, panes: usize) {
        self.panes.resize_with(panes, P::default);
        self.totals.iter_mut().for_each(|states| states.grow(panes));
        self.grouped.iter_mut().for_each(|grouped| grouped.names.resize_with(panes, Box::default));
    }

    pub fn grow(&mut self, keys: usize) {
        self.serials.resize(keys, 0);
        match &mut self.grouped {
            Some(grouped) => grouped.keys.resize_with(keys, Groups::default),
            None => self.make_room(keys + 1),
        }
    }

    #[inline]
    pub fn get(&self, pane: u32) -> &P {
        &self.panes[pane as usize]
    }

    /// Asks early for the panes of the rows after `row`. Those of groups can't be known yet.
    #[inline]
    pub fn look_ahead(&self, row: usize, rows: usize, slot_of: impl Fn(usize) -> usize) {
        if self.grouped.is_none() && row + 2 * AHEAD < rows {
            prefetch::item(&self.panes, slot_of(row + 2 * AHEAD) + 1);
            self.panes[slot_of(row + AHEAD) + 1].prefetch();
        }
    }

    /// The first of `count` new numbers.
    pub fn serials(&mut self, slot: usize, count: u64) -> i64 {
        self.serials[slot] += count as i64;
        self.serials[slot] + 1 - count as i64
    }

    #[inline]
    pub fn find(&mut self, slot: usize, group: Option<&[u8]>) -> u32 {
        group.map_or(slot as u32 + 1, |name| self.find_group(slot, name))
    }

    fn find_group(&mut self, slot: usize, name: &[u8]) -> u32 {
        let Some(Grouped { keys, names, free }) = &mut self.grouped else { return slot as u32 + 1 };
        if let Some(pane) = keys[slot].by_name.get(name) {
            return *pane;
        }
        let pane = free.pop().unwrap_or(names.len() as u32);
        keys[slot].by_name.insert(name.into(), pane);
        match names.get_mut(pane as usize) {
            Some(known) => *known = name.into(),
            None => {
                names.push(name.into());
                self.make_room(pane as usize + 1);
            }
        }
        pane
    }

    #[inline]
    pub fn change<T>(&mut self, slot: usize, pane: u32, change: impl FnOnce(&mut P) -> T) -> T {
        let state = &mut self.panes[pane as usize];
        let Some(grouped) = self.grouped.as_mut().filter(|_| pane != SPARE) else { return change(state) };
        let (before, result, by_end) = (state.end(), change(state), &mut grouped.keys[slot].by_end);
        if state.end() != before {
            if let Some(end) = before {
                by_end.remove(&(end, pane));
            }
            by_end.extend(state.end().map(|end| (end, pane)));
        }
        result
    }

    /// Gives up a group's pane if it holds nothing. Its aggregates are for the caller to clear.
    pub fn release(&mut self, slot: usize, pane: u32) {
        if let Some(Grouped { keys, names, free }) = &mut self.grouped
            && pane != SPARE
            && !self.panes[pane as usize].outlook().holds_anything
        {
            keys[slot].by_name.remove(&std::mem::take(&mut names[pane as usize]));
            if keys[slot].by_name.is_empty() {
                keys[slot] = Groups::default();
            }
            self.panes[pane as usize] = P::default();
            free.push(pane);
        }
    }

    /// Adds the key's panes that end by `time`.
    #[inline]
    pub fn ended(&self, slot: usize, time: i64, ended: &mut Vec<u32>) {
        match &self.grouped {
            Some(grouped) => ended.extend(grouped.keys[slot].by_end.range(..=(time, u32::MAX)).map(|(_, pane)| *pane)),
            None if self.panes[slot + 1].end().is_some_and(|end| end <= time) => ended.push(slot as u32 + 1),
            None => {}
        }
    }

    pub fn of_key(&self, slot: usize) -> impl Iterator<Item = u32> {
        let groups = self.grouped.iter().flat_map(move |grouped| grouped.keys[slot].by_name.values().copied());
        groups.chain(self.grouped.is_none().then_some(slot as u32 + 1))
    }

    pub fn outlook(&self, slot: usize) -> Outlook {
        self.of_key(slot).map(|pane| self.get(pane).outlook()).fold(Outlook::default(), Outlook::and)
    }

    pub fn discard(&mut self, slot: usize) {
        for pane in self.of_key(slot).collect::<Vec<_>>() {
            self.change(slot, pane, |state| *state = P::default());
            self.totals.iter_mut().for_each(|states| states.clear(pane as usize));
            self.release(slot, pane);
        }
    }

    pub fn save(&self, slot: usize, out: &mut Vec<u8>) {
        saved::put(out, &(self.serials[slot], self.of_key(slot).count()));
        for pane in self.of_key(slot).map(|pane| pane as usize) {
            saved::put(out, &(self.grouped.as_ref().map(|grouped| &grouped.names[pane]), &self.panes[pane]));
            self.totals.iter().for_each(|states| states.save(pane, out));
        }
    }

    pub fn load(&mut self, slot: usize, bytes: &mut &[u8]) -> Result<()> {
        let (serial, count): (i64, usize) = saved::take(bytes)?;
        self.serials[slot] = serial;
        for _ in 0..count {
            let (name, loaded): (Option<Box<[u8]>>, P) = saved::take(bytes)?;
            let pane = self.find(slot, name.as_deref());
            self.change(slot, pane, |state| *state = loaded);
            self.totals.iter_mut().try_for_each(|states| states.load(pane as usize, bytes))?;
        }
        Ok(())
    }
}

/// The methods of a `Stage` whose state is all in its `panes`.
macro_rules! kept_in_panes {
    () => {
        fn grow(&mut self, keys: usize) {
            self.panes.grow(keys);
        }

        fn save(&self, slot: usize, out: &mut Vec<u8>) {
            self.panes.save(slot, out);
        }

        fn load(&mut self, slot: usize, bytes: &mut &[u8]) -> Result<()> {
            self.panes.load(slot, bytes)
        }

        fn outlook(&self, slot: usize) -> Outlook {
            self.panes.outlook(slot)
        }

        fn discard(&mut self, slot: usize) {
            self.panes.discard(slot);
        }
    };
}

pub(super) use kept_in_panes;
