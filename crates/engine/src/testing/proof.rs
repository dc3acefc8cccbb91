//! Fills in a new test's stand-ins, as few as give the result that the real world gave, and keeps secrets out of them.

use flowloom_model::Result;
use flowloom_model::fields::RuleRef;
use indexmap::IndexMap;
use serde_json::Value;

use super::harness;
use super::needed::{Picked, too_many};
use super::record::Making;
use super::recorder::{Notes, unite};
use super::replay::replay;
use super::rig::{Rig, lookups_of};
use super::settings::{Call, StandIn, Test, compact};
use crate::view::Preview;

/// The records and the failures of one run, in an order of their own.
type Gist = (Vec<String>, Vec<(String, String)>);

impl Making<'_, '_> {
    /// The smallest test that gives what the real world gave.
    pub fn proven(
        &mut self,
        test: Test,
        notes: &Notes,
        picks: &IndexMap<String, Picked>,
        wanted: &Gist,
        optional: &[String],
    ) -> Result<Test> {
        let gives_it = |test: &Test| -> Result<bool> {
            let rig = self.rig(test)?;
            Ok(gist(&rig, &replay(self.checker.catalog, &rig, test, self.recording.control)?, notes) == *wanted)
        };
        let mut whole: Vec<&str> = Vec::new();
        let mut best = self.filled(&test, notes, picks, &whole)?;
        let mut is_proven = gives_it(&best).unwrap_or(false);
        if !is_proven {
            whole.extend(picks.iter().filter(|(_, picked)| picked.all.is_some()).map(|(name, _)| name.as_str()));
            best = self.filled(&test, notes, picks, &whole)?;
            is_proven = gives_it(&best)?;
            for name in whole.clone() {
                let fewer: Vec<&str> = whole.iter().copied().filter(|other| *other != name).collect();
                let smaller = self.filled(&test, notes, picks, &fewer)?;
                if is_proven && gives_it(&smaller).unwrap_or(false) {
                    (best, whole) = (smaller, fewer);
                }
            }
        }
        if let Some((name, _)) = picks.iter().find(|(_, picked)| !is_proven && picked.all.is_none()) {
            return Err(too_many(name));
        }
        for name in optional {
            let mut without = best.clone();
            without.parameter_values.shift_remove(name);
            if gives_it(&without).is_ok_and(|same| same || !is_proven) {
                best = without;
            }
        }
        if !is_proven {
            self.notes.push("With its stand-ins it gives other records than the preview. Look them over.".into());
        }
        Ok(best)
    }

    /// The test with its stand-ins, of which those named in `whole` have all their records, and without any secret.
    fn filled(&self, test: &Test, notes: &Notes, picks: &IndexMap<String, Picked>, whole: &[&str]) -> Result<Test> {
        let mut read: IndexMap<Option<String>, Vec<String>> = IndexMap::new();
        for (name, Picked { needed, all }) in picks {
            read.insert(
                Some(name.clone()),
                all.as_ref().filter(|_| whole.contains(&name.as_str())).unwrap_or(needed).clone(),
            );
        }
        for (name, records) in &notes.fetched {
            unite(read.entry(name.clone()).or_default(), records.clone());
        }
        let mut test = Test { stand_ins: Vec::new(), models: notes.models.clone(), ..test.clone() };
        // A reply that is the same each time is needed once.
        let is_varied = |call: &Call| {
            notes.calls.iter().any(|other| (&other.url, &other.body) == (&call.url, &call.body) && other != call)
        };
        for call in &notes.calls {
            if !test.calls.contains(call) || is_varied(call) {
                test.calls.push(call.clone());
            }
        }
        for (name, records) in read {
            let records = records.iter().map(|record| compact(record)).collect();
            let Some(name) = name else {
                test.decisions = records;
                continue;
            };
            let mut stand_in = StandIn { records, ..StandIn::default() };
            match lookups_of(self.rule).find(|(id, _)| harness::static_data(id) == name) {
                Some((id, _)) => stand_in.lookup = Some(id.into()),
                None if self.checker.catalog.resolve("data_set", &name, None).is_some() => {
                    stand_in.data_set = Some(RuleRef(name));
                }
                None => stand_in.report = Some(RuleRef(name)),
            }
            test.stand_ins.push(stand_in);
        }
        test.parameter_values.values_mut().for_each(drop_password);
        let Test { input, decisions, stand_ins, parameter_values, calls, .. } = &mut test;
        let records = stand_ins.iter_mut().flat_map(|stand_in| &mut stand_in.records).chain(input).chain(decisions);
        records.chain(parameter_values.values_mut()).for_each(|value| hide_in(value, notes));
        calls
            .iter_mut()
            .flat_map(|call| [&mut call.url, &mut call.refused])
            .flatten()
            .for_each(|it| *it = notes.hide(it));
        Ok(test)
    }
}

/// Without the failures of secondary sources, which belong to records that no input needed.
pub fn gist(rig: &Rig, preview: &Preview, notes: &Notes) -> Gist {
    let (plan, main) = (&rig.job.plan, rig.job.plan.upstream_with_retries(rig.shown()));
    let is_at = |node: usize, shape: &String| plan.nodes[node].shape.as_ref() == Some(shape);
    let is_secondary =
        |shape: &String| (0..plan.nodes.len()).any(|at| is_at(at, shape)) && !main.iter().any(|at| is_at(*at, shape));
    let failed = preview.failed.iter().filter(|failed| !is_secondary(&failed.shape));
    let mut failures: Vec<_> = failed.map(|failed| (failed.shape.clone(), notes.hide(&failed.message))).collect();
    let mut records: Vec<_> = preview.output.records.iter().map(|record| notes.hide(record)).collect();
    records.sort_unstable();
    failures.sort_unstable();
    (records, failures)
}

fn hide_in(value: &mut Value, notes: &Notes) {
    match value {
        Value::String(text) => *text = notes.hide(text),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_in(item, notes)),
        Value::Object(page) => page.values_mut().for_each(|item| hide_in(item, notes)),
        _ => {}
    }
}

/// A parameter may hold a whole connection.
fn drop_password(value: &mut Value) {
    let address = value
        .as_str()
        .filter(|text| !text.contains("${secret."))
        .and_then(|text| url::Url::parse(text).ok())
        .filter(|it| it.password().is_some());
    if let Some(mut address) = address {
        _ = address.set_password(None);
        *value = String::from(address).into();
    }
}
