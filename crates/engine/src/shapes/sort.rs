mod ranks;
mod room;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::UInt64Type;
use flowloom_expr::{Expr, Failures, Target, sort_rows};
use flowloom_model::fields::{Count, PropertyPath, SortKey};
use flowloom_model::{Result, SchemaRef, Type, bail, pointer};
use flowloom_records::host::Host;
use flowloom_records::stream::{Decoded, Morsel, Source};
use flowloom_records::{Batch, Ids, allowance};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use self::ranks::{Rank, Ranks};
pub use self::room::{PIECE_ROWS, Room, chunk};
use super::{Shape, ShapeKind, ShapeSite};
use crate::computed::{made, with_ids};
use crate::exec::{Context, Operator, Setup};
use crate::explain::tracer::{Post, mark_column, marked};
use crate::explain::{Account, ranked, with_values};
use crate::plan::{Task, Work};
use crate::site::Site;
use crate::sorting::{Chunk, Sorted, Sorter};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Sort>("sort", "Sort", "arrow-down-wide-narrow", Family::Group)
    .starting_as(r#"{"by": [{"value": ""}]}"#);

/// Sorts all records, and can keep the top ones or rank them.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Sort {
    /// Equal records keep their order, and nulls come last.
    #[serde(default)]
    pub by: Vec<SortKey>,
    /// Keeps only this many. With 1 and a group, it removes duplicates.
    #[schemars(title = "Keep the top")]
    pub top: Option<Count>,
    /// The top and the rank count within each group of these properties.
    #[serde(default)]
    #[schemars(title = "Within each group of")]
    pub per: Vec<PropertyPath>,
    /// The property that gets the rank, from 1.
    #[schemars(extend("x-new" = true))]
    pub rank_into: Option<PropertyPath>,
    /// Ranks into this many equal parts: 5 gives quintiles.
    #[schemars(range(min = 1), extend("x-when" = {"rank_into": [true]}))]
    pub tiles: Option<Count>,
}

impl Shape for Sort {
    fn summary(&self) -> String {
        let key = |key: &SortKey| {
            format!("{} {}", flowloom_expr::summary(&key.value), if key.descending { '↓' } else { '↑' })
        };
        let keys = self.by.iter().filter(|key| !key.value.is_empty()).map(key);
        keys.chain(self.top.as_ref().map(|top| format!("top {}", top.0))).collect::<Vec<_>>().join(", ")
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        if self.by.is_empty() && self.top.is_none() && self.rank_into.is_none() {
            site.error("missing_setting", "by", "Add a value to sort by.");
        }
        Some(self.task(&mut site.site, ["by", "top"], &site.input))
    }
}

impl Sort {
    /// A report has other names for the two settings.
    pub fn task(self, site: &mut Site<'_>, [by_field, top_field]: [&'static str; 2], input: &SchemaRef) -> Task {
        let scope = site.scope(input);
        let mut value = |field: String, text: &str| {
            let value = site.compiler.expression(&field, text, &scope);
            if !value.ty().is_scalar() {
                site.error("type_clash", &field, format!("This must be a single value, but it is a {}.", value.ty()));
            }
            value
        };
        let key = |(index, key): (usize, &SortKey)| {
            (value(pointer(&pointer(by_field, index), "value"), &key.value), key.descending)
        };
        let by = self.by.iter().enumerate().map(key).collect();
        let per = self.per.iter().enumerate().map(|(index, path)| value(pointer("per", index), path)).collect();
        let rank = self.rank_into.as_ref().map(|path| site.compiler.target("rank_into", path, input, &Type::Integer));
        for (field, count) in [(top_field, &self.top), ("tiles", &self.tiles)] {
            count.iter().for_each(|count| site.template(field, &count.0));
        }
        if self.tiles.is_some() && rank.is_none() {
            site.error("missing_setting", "rank_into", "Choose the property that gets the tile.");
        }
        let output = rank.as_ref().map_or(input, Target::schema).clone();
        let changed = rank.iter().map(|rank| rank.name().to_string()).collect();
        let only_reorders = self.top.is_none() && rank.is_none();
        let order = Arc::new(Order { input: input.clone(), by, per, rank });
        let start = move |setup: &Setup<'_>| {
            let top = self.top.as_ref().map(|top| setup.count(top_field, top)).transpose()?;
            let tiles = self.tiles.as_ref().map(|tiles| setup.count("tiles", tiles)).transpose()?;
            if tiles == Some(0) {
                bail!("tiles must be 1 or more");
            }
            Ok(Arc::new(Sorting {
                order: order.clone(),
                top,
                tiles,
                sorter: Mutex::new(Sorter::start(setup)?),
                post: setup.post(),
                room: Room::of(setup),
                // What came before a checkpoint is not known.
                most_group_bytes: setup.saved_state().map_or(0, |_| setup.memory_share()).into(),
            }) as Arc<dyn Operator>)
        };
        Task { only_reorders, ..Task::new(Work::Gather(Arc::new(start)), output) }.changing(changed)
    }
}

struct Order {
    input: SchemaRef,
    by: Vec<(Expr, bool)>,
    per: Vec<Expr>,
    rank: Option<Target>,
}

/// The sorter holds each record's properties, then its ids, then the values of `per` and, while records are
/// followed, their marks.
struct Sorting {
    order: Arc<Order>,
    top: Option<u64>,
    tiles: Option<u64>,
    sorter: Mutex<Sorter>,
    room: Room,
    /// What counting within the groups of `per` can take.
    most_group_bytes: AtomicUsize,
    post: Option<Post>,
}

impl Operator for Sorting {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (frame, mut failures) = (context.frame(&batch), Failures::new(batch.len()));
        let mut keys: Vec<_> =
            self.order.by.iter().map(|(key, descending)| (key.evaluate(&frame, &mut failures), *descending)).collect();
        if keys.is_empty() {
            keys.push((flowloom_records::arrays::unset(&Type::Boolean, batch.len()), false));
        }
        let mut held = batch.clone();
        held.columns.extend(batch.ids.to_arrays().map(Into::into));
        let per: Vec<ArrayRef> = self.order.per.iter().map(|value| value.evaluate(&frame, &mut failures)).collect();
        held.columns.extend(per.iter().cloned().map(Into::into));
        held.columns.extend(self.post.as_ref().map(|_| mark_column(batch.len(), &marked(&batch)).into()));
        context.explain(&batch, |frame, _| {
            let Order { by, per, .. } = &*self.order;
            let key = |(key, descending): &(Expr, bool)| {
                format!("{}, and the {} comes first", key.stated(frame), if *descending { "highest" } else { "lowest" })
            };
            Account::of(
                by.iter()
                    .map(key)
                    .chain((!per.is_empty()).then(|| format!("Its group is {}", with_values(per, frame)))),
            )
        });
        held.columns.push(Chunk::key_column(sort_rows(&keys))?.into());
        let held = context.survivors(&batch, &failures, held);
        allowance::spend_on_records(&held);
        let enough = self.top.filter(|_| self.order.per.is_empty() && self.tiles.is_none() && self.post.is_none());
        let chunk = Chunk::new(held, enough);
        if !per.is_empty() {
            self.most_group_bytes.fetch_add(ranks::most_bytes(&per, batch.len()), Ordering::Relaxed);
        }
        context.turn().in_order(|| self.sorter.lock().push(chunk, context.host()))
    }

    fn drain(&self, host: &dyn Host) -> Result<Option<Box<dyn Source>>> {
        let (mut sorter, Order { input, per, rank, .. }) = (self.sorter.lock(), &*self.order);
        let is_ranked = self.top.is_some() || rank.is_some() || self.post.is_some();
        let may_not_fit = !per.is_empty() && self.most_group_bytes.load(Ordering::Relaxed) >= self.room.bytes;
        let width = input.fields.len() + 2;
        let ranks = match is_ranked && (self.tiles.is_some() || may_not_fit) {
            true => Ranks::counted(&mut sorter, width..width + per.len(), &self.room, host)?,
            false => Ranks::uncounted(),
        };
        Ok(Some(Box::new(Ranking {
            order: self.order.clone(),
            top: self.top,
            tiles: self.tiles,
            ranks: is_ranked.then_some(ranks),
            sorted: sorter.sorted()?,
            post: self.post.clone(),
            given: 0,
        })))
    }

    fn checkpoint(&self, host: &dyn Host) -> Result<Option<Vec<u8>>> {
        self.sorter.lock().checkpoint(host).map(Some)
    }
}

struct Ranking {
    order: Arc<Order>,
    top: Option<u64>,
    tiles: Option<u64>,
    ranks: Option<Ranks>,
    sorted: Sorted,
    post: Option<Post>,
    given: u64,
}

impl Source for Ranking {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let has_all = self.order.per.is_empty() && self.post.is_none() && self.top.is_some_and(|top| self.given >= top);
        let Some(mut picks) = (if has_all { None } else { self.sorted.next(wanted_rows)? }) else { return Ok(None) };
        let (width, mut ranks) = (self.order.input.fields.len() + 2, Vec::new());
        if let Some(all) = &mut self.ranks {
            let per = picks.gather(width..width + self.order.per.len())?;
            let mut coming = all.next(&per, picks.len())?.into_iter();
            let marks = picks.gather(width + per.len()..width + per.len() + usize::from(self.post.is_some()))?;
            let mut marks = marks.iter().flat_map(|marks| marks.as_primitive::<UInt64Type>().values());
            picks.retain(|| {
                let Rank { number: rank, of: size } = coming.next().unwrap_or_default();
                let kept = self.top.is_none_or(|top| rank <= top);
                if let Some((post, mark)) = self.post.as_ref().zip(marks.next().filter(|mark| **mark != 0)) {
                    let place = ranked(rank, !per.is_empty(), self.top);
                    post.with_visit(*mark, |visit| visit.account.reasons.insert(0, place));
                    kept.then(|| post.release(*mark, self.given));
                }
                self.given += u64::from(kept);
                ranks.extend(kept.then(|| self.tiles.map_or(rank, |tiles| tile(rank, size, tiles)) as i64));
                kept
            });
        }
        let (order, rows) = (self.order.clone(), picks.len());
        let decode = move || order.ranked(picks.gather(0..width)?, ranks);
        Ok(Some(Morsel { rows, partition: 0, decode: Box::new(decode) }))
    }

    fn progress(&self) -> Option<f64> {
        Some(self.sorted.progress())
    }
}

impl Order {
    fn ranked(&self, mut columns: Vec<ArrayRef>, ranks: Vec<i64>) -> Result<Decoded> {
        let Some(target) = &self.rank else { return Ok(Decoded { columns, failures: Vec::new() }) };
        let (ids, mut failures) = (Ids::split_off(&mut columns, 0), Failures::new(ranks.len()));
        let records = Batch::new(columns.into_iter().map(Into::into).collect(), ids, ranks.len());
        let ranked = target.store(&records, Arc::new(Int64Array::from(ranks)), &mut failures);
        Ok(with_ids(made(&ranked, &self.input, &records, &failures), &records))
    }
}

/// The part, from 1, that the record of this rank is in. The first parts take the remainder, as SQL's NTILE has it.
fn tile(rank: u64, size: u64, tiles: u64) -> u64 {
    let (small, larger) = (size / tiles, size % tiles);
    let in_larger = larger * (small + 1);
    if rank <= in_larger { rank.div_ceil(small + 1) } else { larger + (rank - in_larger).div_ceil(small) }
}

#[cfg(test)]
mod tests {
    use super::tile;

    #[test]
    fn the_first_tiles_take_the_remainder() {
        assert_eq!((1..=7).map(|rank| tile(rank, 7, 3)).collect::<Vec<_>>(), [1, 1, 1, 2, 2, 3, 3]);
        assert_eq!((1..=2).map(|rank| tile(rank, 2, 5)).collect::<Vec<_>>(), [1, 2]);
    }
}
