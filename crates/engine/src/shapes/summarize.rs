use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::{Accumulators, Aggregates, Clock, Expr, Failures, Frame};
use flowloom_model::fields::{Assignments, PropertyPath};
use flowloom_model::{Error, Field, Result, Schema, SchemaRef, pointer};
use flowloom_records::host::Host;
use flowloom_records::stream::Source;
use flowloom_records::{Batch, Ids};
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shape, ShapeKind, ShapeSite, listed};
use crate::computed::{self, made, with_ids};
use crate::exec::{Context, Operator, Setup};
use crate::explain::tracer::marked;
use crate::explain::{Account, with_values};
use crate::matching::{KeySet, Keys};
use crate::plan::{Task, Work};
use crate::site::Site;
use crate::sorting::block;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Summarize>("summarize", "Summarize", "sigma", Family::Group)
    .starting_as(r#"{"columns": {".Count": "count()"}}"#);

/// Makes one record of each group, with its counts and totals.
#[derive(Deserialize, JsonSchema)]
pub struct Summarize {
    /// Records with the same values here form a group. Without any, all records form one.
    #[serde(default)]
    pub group_by: Vec<PropertyPath>,
    /// Totals of each group, such as count() or sum(.Amount).
    #[serde(default)]
    pub columns: Assignments,
}

impl Shape for Summarize {
    fn summary(&self) -> String {
        let (columns, groups) =
            (listed(self.columns.0.keys().map(String::as_str)), listed(self.group_by.iter().map(|path| &**path)));
        if groups.is_empty() { columns } else { format!("{columns} by {groups}").trim_start().into() }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        Some(self.task(&mut site.site, &site.input))
    }
}

impl Summarize {
    pub fn task(self, site: &mut Site<'_>, input: &SchemaRef) -> Task {
        if self.group_by.is_empty() && self.columns.0.is_empty() {
            site.error("missing_setting", "columns", "Add a column, such as count(), or a property to group by.");
        }
        let scope = site.scope(input);
        let (mut group, mut keys) = (Schema::default(), Vec::new());
        for (index, path) in self.group_by.iter().enumerate() {
            let field = pointer("group_by", index);
            let key = site.compiler.property(&field, path, &scope);
            match key.path().and_then(<[_]>::last) {
                Some(name) if group.index_of(name).is_some() => {
                    site.error("duplicate_name", &field, format!("The result would have {name} twice."))
                }
                Some(name) => group.fields.push(Field::new(name.clone(), key.ty().clone())),
                None => group.incomplete = true,
            }
            keys.push(key);
        }
        let group = Arc::new(group);
        let aggregates = site.compiler.aggregates("columns", &self.columns, &scope, &group);
        let mut output = Schema::clone(&group);
        output.incomplete |= aggregates.fields().len() != self.columns.0.len();
        for field in aggregates.fields() {
            if group.index_of(&field.name).is_some() {
                site.error(
                    "duplicate_name",
                    "columns",
                    format!("{} is grouped by, so a column can't have that name.", field.name),
                );
            }
            output.fields.push(field.clone());
        }
        let totals = Arc::new(Totals { keys, group, aggregates });
        let start =
            move |setup: &Setup<'_>| Ok(Arc::new(Summarizer::start(totals.clone(), setup)?) as Arc<dyn Operator>);
        Task::new(Work::Gather(Arc::new(start)), Arc::new(output)).changing_all()
    }
}

struct Totals {
    keys: Vec<Expr>,
    group: SchemaRef,
    aggregates: Aggregates,
}

struct Groups {
    known: KeySet,
    /// The groups in order of first appearance: their keys, and the id of each one's first record.
    firsts: Vec<Batch>,
    accumulators: Accumulators,
}

impl Groups {
    /// The groups as one batch.
    fn all(&mut self) -> Result<Option<Batch>> {
        if self.firsts.len() > 1 {
            self.firsts = vec![Batch::concat(&self.firsts)?];
        }
        Ok(self.firsts.first().cloned())
    }
}

struct Summarizer {
    totals: Arc<Totals>,
    groups: Arc<RwLock<Groups>>,
    parameters: Batch,
    clock: Clock,
}

impl Summarizer {
    fn start(totals: Arc<Totals>, setup: &Setup<'_>) -> Result<Self> {
        let mut groups =
            Groups { known: KeySet::default(), firsts: Vec::new(), accumulators: totals.aggregates.start() };
        if let Some(state) = setup.saved_state() {
            let (firsts, accumulators): (Option<Vec<u8>>, _) = postcard::from_bytes(state).map_err(Error::new)?;
            groups.accumulators = accumulators;
            if let Some(firsts) = firsts {
                let mut columns = block::decode(&firsts)?;
                let ids = Ids::split_off(&mut columns, 0);
                let len = ids.rows().len();
                groups.known.insert(&Keys::new(&columns, len));
                groups.firsts.push(Batch::new(columns.into_iter().map(Into::into).collect(), ids, len));
            }
        }
        Ok(Self {
            totals,
            groups: Arc::new(RwLock::new(groups)),
            parameters: setup.parameters().clone(),
            clock: setup.clock(),
        })
    }
}

impl Operator for Summarizer {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (frame, mut failures) = (context.frame(&batch), Failures::new(batch.len()));
        let mut columns: Vec<ArrayRef> =
            self.totals.keys.iter().map(|key| key.evaluate(&frame, &mut failures)).collect();
        columns.extend(self.totals.aggregates.arguments(&frame, &mut failures));
        let values = batch.with_columns(columns.into_iter().map(Into::into).collect());
        let values = context.survivors(&batch, &failures, values);
        context.explain(&batch, |frame, _| {
            Account::of([match self.totals.keys.is_empty() {
                true => "It is counted with all other records, and goes on as their total".into(),
                false => format!(
                    "It is counted with all that have its {}, and goes on as their group",
                    with_values(&self.totals.keys, frame)
                ),
            }])
        });
        let columns = values.arrays();
        let (key_columns, arguments) = columns.split_at(self.totals.keys.len());
        let keys = Keys::new(key_columns, values.len());
        context.turn().in_order(|| {
            let groups = &mut *self.groups.write();
            let (numbers, new_rows) = groups.known.insert(&keys);
            if let Some(post) = context.post() {
                marked(&values).into_iter().for_each(|(row, mark)| post.release(mark, numbers[row].into()));
            }
            groups.accumulators.update(arguments, &numbers, groups.known.len());
            if !new_rows.is_empty() {
                let mut firsts = values.select(new_rows.into());
                firsts.columns.truncate(key_columns.len());
                groups.firsts.push(firsts.detached());
            }
        });
        Ok(())
    }

    fn drain(&self, _: &dyn Host) -> Result<Option<Box<dyn Source>>> {
        let count = if self.totals.keys.is_empty() { 1 } else { self.groups.read().known.len() };
        let firsts = self.groups.write().all()?.unwrap_or_else(|| Batch::from_arrays(Vec::new(), 0, count));
        let (totals, groups, parameters, clock) =
            (self.totals.clone(), self.groups.clone(), self.parameters.clone(), self.clock);
        Ok(Some(computed::source(count as u64, move |range| {
            let range = range.start as usize..range.end as usize;
            let (record, mut failures) = (firsts.slice(range.start, range.len()), Failures::new(range.len()));
            let frame = Frame { record: &record, primary: None, secondary: None, parameters: &parameters, clock };
            let mut output = record.clone();
            let values = totals.aggregates.finish(&groups.read().accumulators, range, &frame, &mut failures);
            output.columns.extend(values.into_iter().map(Into::into));
            Ok(with_ids(made(&output, &totals.group, &record, &failures), &record))
        })))
    }

    fn checkpoint(&self, _: &dyn Host) -> Result<Option<Vec<u8>>> {
        let groups = &mut *self.groups.write();
        let firsts =
            groups.all()?.map(|firsts| block::encode(&[firsts.arrays(), firsts.ids.to_arrays().into()].concat()));
        postcard::to_stdvec(&(firsts.transpose()?, &groups.accumulators)).map(Some).map_err(Error::new)
    }
}
