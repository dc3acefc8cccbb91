//! Shapes that read a customer's Interaction History.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::TimestampMicrosecondType;
use flowloom_expr::{Expr, Projection};
use flowloom_model::fields::{Count, PropertyPath};
use flowloom_model::text::counted;
use flowloom_model::{Error, Fault, Result, pointer};
use flowloom_records::scalar_read::MICROS_PER_DAY;
use flowloom_records::stream::Lookup;
use schemars::JsonSchema;
use serde::Deserialize;

use super::group_by::group_keys;
use super::salt;
use crate::exec::Setup;
use crate::explain::{Account, with_values};
use crate::matching::KeySet;
use crate::plan::Task;
use crate::shapes::{Role, Shape, ShapeKind, ShapeSite};
use crate::strategies::built_in::{self, HISTORY_OUTCOME, HISTORY_SUBJECT, HISTORY_TIME};
use crate::strategies::part::Part;
use crate::strategies::round::{Outputs, Round, Step, routed};
use crate::strategies::{result_with, started, subject_text};
use crate::view::Family;

pub const HISTORY: ShapeKind =
    ShapeKind::of::<History>("history", "History", "history", Family::Data).as_a(Role::Source);
pub const CONTACT_POLICY: ShapeKind =
    ShapeKind::of::<ContactPolicy>("contact_policy", "Contact policy", "bell-off", Family::Route)
        .with_outputs(&["otherwise"])
        .starting_as(r#"{"limit": 3, "days": 7, "outcomes": []}"#);

/// The part of history that a shape looks at.
struct Period {
    lookup: Arc<dyn Lookup>,
    days: Option<u64>,
}

impl Period {
    /// Checks the setting, and gives the task its way to history.
    fn plan(site: &mut ShapeSite<'_, '_>, days: Option<&Count>, task: Task) -> Task {
        days.iter().for_each(|days| site.template("days", &days.0));
        if subject_text(site.rule).is_none() {
            let message = "History is found by subject. Give the strategy one, unless only other strategies call it.";
            site.report(Fault::warning("no_subject", message));
        }
        Task { helpers: vec![built_in::history(site.catalog())], ..task }
    }

    fn start(setup: &Setup<'_>, days: Option<&Count>) -> Result<Self> {
        let lookup = setup.open_helper_lookup()?.ok_or_else(|| Error::new("Interaction History is out of reach"))?;
        Ok(Self { lookup, days: days.map(|days| setup.count("days", days)).transpose()? })
    }

    /// The wanted customers' records, oldest first. They have the properties of history, and not those of results.
    fn records(&self, round: &mut Round<'_>, salt: u64) -> Result<Option<Part>> {
        if round.history.is_none() {
            let records = self.lookup.fetch(std::slice::from_ref(round.subjects.array()))?;
            let times = records.array(HISTORY_TIME).as_primitive::<TimestampMicrosecondType>().values();
            let mut rows_of: HashMap<Option<&str>, Vec<u32>> = HashMap::new();
            for (subject, row) in records.array(HISTORY_SUBJECT).as_string_view().iter().zip(0..) {
                rows_of.entry(subject).or_default().push(row);
            }
            rows_of.values_mut().for_each(|rows| rows.sort_by_key(|row| times[*row as usize]));
            let own =
                |(subject, customer)| rows_of.get(&subject).into_iter().flatten().map(move |row| (customer, *row));
            let (owners, rows): (Vec<u32>, Vec<u32>) =
                round.subjects.array().as_string_view().iter().zip(0u32..).flat_map(own).unzip();
            round.history = Some((owners, records.select(rows.into())));
        }
        let Some((owners, records)) = &round.history else { return Ok(None) };
        let length = self.days.and_then(|days| i64::try_from(days).ok()?.checked_mul(MICROS_PER_DAY));
        let start = length.map_or(i64::MIN, |length| round.clock.now.saturating_sub(length));
        let times = records.array(HISTORY_TIME).as_primitive::<TimestampMicrosecondType>().values();
        let recent = Part::new(records.columns.clone(), owners.clone(), salt, true)
            .keeping(&times.iter().map(|time| *time > start).collect());
        Ok(recent.and_then(|part| part.of_customers(&round.wanted)))
    }
}

/// Gives a result for each record of the customer's Interaction History, oldest first.
#[derive(Deserialize, JsonSchema)]
struct History {
    /// Only the outcomes of this many days. Without it, all of them.
    days: Option<Count>,
}

impl Shape for History {
    fn summary(&self) -> String {
        self.days.as_ref().map_or_else(|| "All outcomes".into(), |days| format!("Last {} days", days.0))
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (output, days, salt) = (result_with(&built_in::HISTORY), self.days.clone(), salt(site));
        let projection = Projection::new(&built_in::HISTORY, &output).0;
        let start = move |setup: &Setup<'_>| {
            Ok(Remembering { period: Period::start(setup, days.as_ref())?, projection: projection.clone(), salt })
        };
        Some(Period::plan(site, self.days.as_ref(), started(start, output)))
    }
}

struct Remembering {
    period: Period,
    projection: Projection,
    salt: u64,
}

impl Step for Remembering {
    fn run(&self, _: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let results = self.period.records(round, self.salt)?.map(|records| Part {
            columns: round.on(&records, |frame, failures| self.projection.apply(frame.record, failures)).columns,
            ..records
        });
        Ok([Vec::from_iter(results), Vec::new()])
    }
}

/// Rests a proposition that the customer has had often enough. What it drops leaves by otherwise.
#[derive(Deserialize, JsonSchema)]
struct ContactPolicy {
    /// A result is dropped when history has this many records like it, or more.
    limit: Count,
    /// How many days back history counts. Without it, all of it does.
    days: Option<Count>,
    /// The outcomes that count, such as Shown. Without any, all do.
    #[serde(default)]
    outcomes: Vec<String>,
    /// Records are alike when these are equal. Without the list, that is the name.
    per: Option<Vec<PropertyPath>>,
}

impl Shape for ContactPolicy {
    fn summary(&self) -> String {
        let days = self.days.as_ref().map(|days| format!(" in {} days", days.0)).unwrap_or_default();
        let outcomes = if self.outcomes.is_empty() { "times".into() } else { self.outcomes.join(", ") };
        format!("{} {outcomes}{days}", self.limit.0)
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let Self { limit, days, outcomes, per } = self;
        site.template("limit", &limit.0);
        let (of_results, of_history) = (site.input_scope(), site.scope(&built_in::HISTORY));
        site.offer("per", &of_history);
        let (mut past, mut present) = (Vec::new(), Vec::new());
        for (index, path) in per.unwrap_or_else(|| vec![PropertyPath(".Name".into())]).iter().enumerate() {
            let field = pointer("per", index);
            let key = site.compiler.property(&field, path, &of_history);
            if key.path().is_some() {
                present.push(site.compiler.expression_as(&field, path, &of_results, key.ty()));
            }
            past.push(key);
        }
        let (counting, own_days) = (Arc::new(Counting { outcomes, past, present }), days.clone());
        let start = move |setup: &Setup<'_>| {
            let (period, limit) = (Period::start(setup, own_days.as_ref())?, setup.count("limit", &limit)?);
            Ok(Resting { period, limit, counting: counting.clone() })
        };
        let task = started(start, of_results.record.clone()).with_output("otherwise", of_results.record);
        Some(Period::plan(site, days.as_ref(), task))
    }
}

struct Counting {
    outcomes: Vec<String>,
    /// What makes records alike, as history has it and as the results have it.
    past: Vec<Expr>,
    present: Vec<Expr>,
}

struct Resting {
    period: Period,
    limit: u64,
    counting: Arc<Counting>,
}

impl Resting {
    /// The groups of alike records that count, the size of each, and the customers that have one at the limit.
    fn counted(&self, round: &mut Round<'_>) -> Result<(KeySet, Vec<u64>, Vec<bool>)> {
        let Counting { outcomes, past, .. } = &*self.counting;
        let counts =
            |outcome: Option<&str>| outcomes.is_empty() || outcomes.iter().any(|counted| Some(&**counted) == outcome);
        let records = self.period.records(round, 0)?.and_then(|records| {
            let counted = records.columns[HISTORY_OUTCOME].array().as_string_view().iter().map(counts).collect();
            records.keeping(&counted)
        });
        let (mut known, mut totals, mut at_a_limit) =
            (KeySet::default(), Vec::new(), vec![self.limit == 0; round.len()]);
        if let Some(records) = records {
            let (groups, _) = known.insert(&group_keys(&records, past, round));
            totals.resize(known.len(), 0);
            for row in records.live.set_indices() {
                totals[groups[row] as usize] += 1;
                at_a_limit[records.owner(row)] |= totals[groups[row] as usize] >= self.limit;
            }
        }
        Ok((known, totals, at_a_limit))
    }
}

impl Step for Resting {
    fn explain(&self, results: &Part, _: Vec<Part>, round: &mut Round<'_>) -> Vec<Account> {
        let Counting { outcomes, present, .. } = &*self.counting;
        let Ok((known, totals, _)) = self.counted(round) else { return Vec::new() };
        let groups = known.find(&group_keys(results, present, round));
        let outcomes = if outcomes.is_empty() { "outcomes".into() } else { outcomes.join(" or ") };
        let period = self.period.days.map(|days| format!(" in {}", counted(days, "day"))).unwrap_or_default();
        round.each(results, |frame, row| {
            let (total, limit) = (totals.get(groups[row] as usize).copied().unwrap_or(0), self.limit);
            let alike =
                if present.is_empty() { String::new() } else { format!(" for {}", with_values(present, frame)) };
            let reason = format!("History has {total} {outcomes}{alike}{period}, and the limit is {limit}");
            Account::of([reason]).kept(total < limit)
        })
    }

    fn run(&self, input: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let (present, (known, totals, at_a_limit)) = (&self.counting.present, self.counted(round)?);
        Ok(routed(input, |part| {
            // Most customers have reached no limit, and only the others' results need their keys.
            let rows: Vec<u32> =
                part.live.set_indices_u32().filter(|row| at_a_limit[part.owner(*row as usize)]).collect();
            let mut kept = vec![true; part.len()];
            if !rows.is_empty() {
                let groups = known.find(&group_keys(&part.select(rows.clone()), present, round));
                for (row, group) in rows.iter().zip(groups) {
                    kept[*row as usize] = totals.get(group as usize).copied().unwrap_or(0) < self.limit;
                }
            }
            BooleanBuffer::from(kept)
        }))
    }
}
