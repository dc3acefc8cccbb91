//! Chooses a test's input among the records that a preview has read.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use flowloom_model::Result;
use flowloom_records::json_write::record_texts;

use crate::exec::{Job, Peephole, Seen, Spying};
use crate::plan::Work;
use crate::view::Preview;

pub const MOST_INPUT: usize = 1000;
/// How many of the first records are taken where what is shown doesn't say.
const USUAL_INPUT: usize = 100;

pub struct Chosen {
    pub records: Vec<String>,
    /// Whether they are all that the shown records came from.
    pub is_whole: bool,
}

pub struct Choice<'a> {
    pub job: &'a Job,
    pub preview: &'a Preview,
    /// Where the input comes by, and the first node after it.
    pub entrance: (Peephole, usize),
    /// Takes only the records that something in the preview came from, such as one customer.
    pub only_shown: bool,
    pub most: usize,
}

impl Choice<'_> {
    /// The records from the first up to the last that is shown. Where those are too many, it takes the first few and
    /// those that are shown or, for windows, the stretch before the first one shown.
    pub fn make(self, spying: Spying<'_>) -> Result<Chosen> {
        let Self { job, preview, entrance: (entrance, first_node), only_shown, most } = self;
        let others = preview.input.iter().chain(preview.other_outputs.values()).filter(|_| only_shown);
        let mut shown: BTreeSet<u64> = others.chain([&preview.output]).flat_map(|table| table.rows.clone()).collect();
        let tested = job.plan.upstream_of(job.shown.unwrap_or_default()).into_iter().filter(|node| *node >= first_node);
        let works: Vec<&Work> = tested.map(|node| &job.plan.nodes[node].task.work).collect();
        let has_windows = works.iter().any(|work| matches!(work, Work::Windowed(_)));
        let needs_all = preview.complete || works.iter().any(|work| matches!(work, Work::Gather(_)));
        if let Some(first) = shown.first().copied().filter(|first| has_windows && *first >= most as u64) {
            shown = (first + 1 - most as u64..=first).collect();
        } else if has_windows && shown.last() >= Some(&(most as u64)) {
            shown = (0..most as u64).collect();
        }
        let enough = if only_shown { 0 } else { most + 1 };
        let (mut missing, mut seen, mut kept) = (shown.clone(), 0, Vec::new());
        let schema = entrance.schema.clone();
        let spied = job.spy(&[entrance], spying, &mut |found| {
            if let Seen::Records(_, batch) = found {
                let rows = batch.ids.rows();
                let wanted = |index: &usize| seen + index < enough || shown.contains(&rows[*index]);
                for index in (0..batch.len()).filter(wanted).take((2 * most + 1).saturating_sub(kept.len())) {
                    let record = record_texts(&schema, &batch.slice(index, 1)).concat();
                    kept.push((seen + index, shown.contains(&rows[index]), record));
                }
                rows.iter().for_each(|row| _ = missing.remove(row));
                seen += batch.len();
            }
            Ok(if seen >= enough && missing.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let last_shown = kept.iter().rfind(|(_, is_shown, _)| *is_shown).map(|(place, ..)| *place);
        let (first_ones, is_whole) = match last_shown {
            _ if only_shown => (0, true),
            _ if (needs_all || last_shown.is_none()) && spied.complete && seen <= most => (most, true),
            Some(last) if last < most && !needs_all => (last + 1, !has_windows || last + 1 < most),
            Some(last) if has_windows => (if last < most { last + 1 } else { 0 }, false),
            _ => (USUAL_INPUT.min(most), false),
        };
        let taken = kept.into_iter().filter(|(place, is_shown, _)| *is_shown || *place < first_ones);
        Ok(Chosen { records: taken.map(|(.., record)| record).take(most).collect(), is_whole })
    }
}
