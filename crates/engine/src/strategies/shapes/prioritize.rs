use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::datatypes::{DataType, Date32Type, Float64Type, TimestampMicrosecondType};
use flowloom_expr::{Compiler, Expr};
use flowloom_model::fields::{Count, Expression, PropertyPath};
use flowloom_model::{Result, Type};
use flowloom_records::Column;
use flowloom_records::wide::{bits_where, bits_where_both};
use schemars::JsonSchema;
use serde::Deserialize;

use super::group_by::{groups, keys_of};
use crate::explain::{Account, ranked, with_values};
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::strategies::part::{Part, Pick, gathered, in_order, ordinals};
use crate::strategies::round::{Outputs, Round, Step};
use crate::strategies::{column, started};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Prioritize>("prioritize", "Prioritize", "arrow-down-wide-narrow", Family::Group)
        .starting_as(r#"{"by": ""}"#);

/// Up to this many, each customer's best are kept as the results go by, and nothing is sorted.
const FEW_LEADERS: usize = 16;
/// The key of null. Zero is that of no result at all.
const LAST: u64 = 1;
const SIGN: u64 = 1 << 63;

/// Sorts the results, sets their Priority and Rank, and keeps the best.
#[derive(Deserialize, JsonSchema)]
struct Prioritize {
    /// The priority, such as .Propensity * .Value. Results without one come last.
    by: Expression,
    #[serde(default)]
    #[schemars(extend("default" = "descending"))]
    order: Order,
    /// How many results to keep. Without it, all are kept.
    #[schemars(title = "Keep the top")]
    top: Option<Count>,
    /// Ranks and the top count within each group of these properties.
    #[serde(default)]
    per: Vec<PropertyPath>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    /// The highest comes first.
    #[default]
    Descending,
    /// The lowest comes first.
    Ascending,
}

impl Shape for Prioritize {
    fn summary(&self) -> String {
        let by = flowloom_expr::summary(&self.by);
        self.top.as_ref().map_or_else(|| by.clone(), |top| format!("Top {} by {by}", top.0))
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = site.input_scope();
        let is_time = matches!(
            Compiler::new(site.catalog(), "").expression("", &self.by, &scope).ty(),
            Type::Date | Type::DateTime
        );
        let by = match is_time {
            true => site.compiler.expression("by", &self.by, &scope),
            false => site.compiler.expression_as("by", &self.by, &scope, &Type::Double),
        };
        let per = keys_of(site, "per", &self.per, &scope);
        self.top.iter().for_each(|top| site.template("top", &top.0));
        let flip = if self.order == Order::Ascending { u64::MAX } else { 0 };
        let start = move |setup: &crate::exec::Setup<'_>| {
            let top = self.top.as_ref().map(|top| setup.count("top", top)).transpose()?;
            Ok(Ranking {
                by: by.clone(),
                per: per.clone(),
                flip,
                top: top.and_then(|top| top.try_into().ok()).unwrap_or(usize::MAX),
            })
        };
        Some(started(start, scope.record).changing(vec!["Priority".into(), "Rank".into()]))
    }
}

struct Ranking {
    by: Expr,
    per: Vec<Expr>,
    /// All ones, when the lowest comes first.
    flip: u64,
    top: usize,
}

impl Ranking {
    /// A date counts in days since 1970, and an instant in seconds.
    fn priorities(&self, part: &Part, round: &mut Round<'_>) -> Float64Array {
        let values = round.on(part, |frame, failures| self.by.evaluate(frame, failures));
        match values.data_type() {
            DataType::Date32 => values.as_primitive::<Date32Type>().unary(f64::from),
            DataType::Timestamp(..) => {
                values.as_primitive::<TimestampMicrosecondType>().unary(|micros| micros as f64 / 1e6)
            }
            _ => values.as_primitive::<Float64Type>().clone(),
        }
    }

    /// A number that is higher the earlier the result comes.
    #[inline(always)]
    fn key_of(&self, priority: f64) -> u64 {
        let bits = (priority + 0.0).to_bits();
        (bits ^ ((bits as i64 >> 63) as u64 | SIGN) ^ self.flip).max(LAST + 1)
    }

    #[inline]
    fn key(&self, priorities: &Float64Array, row: usize) -> u64 {
        if priorities.is_null(row) { LAST } else { self.key_of(priorities.values()[row]) }
    }

    fn priority(&self, key: u64) -> Option<f64> {
        let bits = key ^ self.flip;
        (key > LAST).then(|| f64::from_bits(if bits & SIGN == 0 { !bits } else { bits ^ SIGN }))
    }

    /// Each customer's top results in order, with their keys.
    fn leaders(&self, parts: &[Part], round: &mut Round<'_>) -> (Vec<u64>, Vec<Pick>) {
        // An entry is a key and then the complement of its pick, so that of equal keys the earlier is higher.
        let (mut leaders, mut lowest) = (vec![0u128; round.len() * self.top], vec![0; round.len()]);
        for (number, part) in parts.iter().enumerate() {
            let priorities = self.priorities(part, round);
            // Whether a result leads is hard to foresee, so whole columns answer that first. Null is below any key.
            let may_lead = |priority: f64, lowest: u64| self.key_of(priority) > lowest;
            let candidates = match part.owners {
                None => &part.live & &bits_where_both(priorities.values(), &lowest, may_lead),
                Some(_) => part.live.clone(),
            };
            for row in candidates.set_indices() {
                let (customer, key) = (part.owner(row), self.key(&priorities, row));
                if key > lowest[customer] {
                    let mut entry = u128::from(key) << 64 | u128::from(!((number as u64) << 32 | row as u64));
                    let own = &mut leaders[customer * self.top..][..self.top];
                    own.iter_mut().for_each(|leader| (*leader, entry) = (entry.max(*leader), entry.min(*leader)));
                    lowest[customer] = (own[self.top - 1] >> 64) as u64;
                }
            }
        }
        leaders.retain(|entry| *entry != 0);
        let unpacked = |entry: u128| ((entry >> 64) as u64, ((!entry as u64 >> 32) as usize, !entry as u32 as usize));
        leaders.into_iter().map(unpacked).unzip()
    }

    /// Each customer's first `most` results in order, with their keys.
    fn sorted(&self, parts: &[Part], round: &mut Round<'_>, most: usize) -> (Vec<u64>, Vec<Pick>) {
        let priorities: Vec<Float64Array> = parts.iter().map(|part| self.priorities(part, round)).collect();
        let keyed = |(part, row): Pick| (self.key(&priorities[part], row), (part, row));
        let mut all: Vec<(u64, Pick)> = in_order(parts, round.len()).into_iter().map(keyed).collect();
        let owner = |(_, (part, row)): &(u64, Pick)| parts[*part].owner(*row);
        let first_of = |own: &mut [(u64, Pick)]| {
            own.sort_by_key(|(key, _)| Reverse(*key));
            own[..most.min(own.len())].to_vec()
        };
        all.chunk_by_mut(|a, b| owner(a) == owner(b)).flat_map(first_of).unzip()
    }

    /// Of results that are in order.
    fn ranks(&self, results: &Part, round: &mut Round<'_>) -> Vec<i64> {
        if self.per.is_empty() {
            ordinals(results.owner_rows().values()).map(|before| before as i64 + 1).collect()
        } else {
            let (groups, firsts) = groups(results, &self.per, round);
            let mut counts = vec![0; firsts.len()];
            let next = |group: &u32| {
                counts[*group as usize] += 1;
                counts[*group as usize]
            };
            groups.iter().map(next).collect()
        }
    }
}

impl Step for Ranking {
    fn explain(&self, results: &Part, _: Vec<Part>, round: &mut Round<'_>) -> Vec<Account> {
        let parts = std::slice::from_ref(results);
        let (_, picks) = self.sorted(parts, round, usize::MAX);
        let mut ranks = vec![0; results.len()];
        let in_order = gathered(parts, &picks).map(|sorted| self.ranks(&sorted, round)).unwrap_or_default();
        picks.iter().zip(in_order).for_each(|((_, row), rank)| ranks[*row] = rank as u64);
        round.each(results, |frame, row| {
            let (top, is_grouped) = (self.top as u64, !self.per.is_empty());
            let group = is_grouped.then(|| format!("Its group is {}", with_values(&self.per, frame)));
            let reasons = [ranked(ranks[row], is_grouped, Some(top)), self.by.stated(frame)];
            Account::of(reasons.into_iter().chain(group)).kept(ranks[row] <= top)
        })
    }

    fn run(&self, input: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let (keys, picks) = match (self.per.is_empty(), self.top) {
            (true, 1..=FEW_LEADERS) => self.leaders(&input, round),
            (true, top) => self.sorted(&input, round, top),
            (false, _) => self.sorted(&input, round, usize::MAX),
        };
        let Some(mut results) = gathered(&input, &picks) else { return Ok(Outputs::default()) };
        let ranks = self.ranks(&results, round);
        let kept = bits_where(&ranks, |rank| rank as usize <= self.top);
        let priorities: Float64Array = keys.iter().map(|key| self.priority(*key)).collect();
        results.columns[column::PRIORITY] = Column::Ready(Arc::new(priorities));
        results.columns[column::RANK] = (Arc::new(Int64Array::from(ranks)) as ArrayRef).into();
        Ok([Vec::from_iter(results.keeping(&kept)), Vec::new()])
    }
}
