use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use flowloom_expr::{Compiler, Failures, Target};
use flowloom_model::fields::{KeyPairs, PropertyPath, ShapeRef};
use flowloom_model::{Result, SchemaRef, Type};
use flowloom_records::{Batch, Rows, Selection, arrays};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shape, ShapeKind, ShapeSite};
use crate::exec::{Context, Operator, Setup};
use crate::explain::Account;
use crate::matching::{Matcher, Matches, Matching, Pairs};
use crate::plan::{Task, Work};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Compose>("compose", "Compose", "layers", Family::Combine)
    .with_side_inputs(&["secondary"])
    .starting_as(r#"{"on": {}, "into": ".Matches"}"#);

/// How many matches are embedded before the records are sent on.
const PART_ITEMS: usize = 1 << 18;

/// Embeds the matching records of a secondary source in each record.
#[derive(Deserialize, JsonSchema)]
struct Compose {
    /// The shape that gives the records to match.
    #[serde(rename = "secondary")]
    _secondary: ShapeRef,
    /// All pairs must be equal. A null matches nothing.
    #[schemars(title = "Match on")]
    on: KeyPairs,
    /// A list or a new property takes all matches, and a page the first.
    #[schemars(extend("x-new" = true))]
    into: PropertyPath,
}

impl Shape for Compose {
    fn summary(&self) -> String {
        if self.on.0.is_empty() {
            String::new()
        } else {
            format!("{} by {}", flowloom_expr::summary(&self.into), Matching::summary(&self.on))
        }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (matching, secondary) = Matching::plan(site, &self.on);
        let existing = Compiler::new(site.catalog(), "").property("", &self.into, &site.input_scope());
        let as_page = matches!(existing.ty(), Type::Page(_));
        let page = Type::Page(secondary.clone());
        let ty = if as_page { page } else { Type::list_of(page) };
        let target = Arc::new(site.site.compiler.target("into", &self.into, &site.input, &ty));
        let (output, changed) = (target.schema().clone(), vec![target.name().to_string()]);
        let sides = matching.iter().map(Matching::side).collect();
        let work = matching.map_or(Work::Pass, |matching| {
            Work::Process(Arc::new(move |setup: &Setup<'_>| {
                let (target, secondary, matcher) = (target.clone(), secondary.clone(), matching.start(setup)?);
                Ok(Arc::new(Composer { target, secondary, as_page, matcher, pairs: matching.pairs().clone() })
                    as Arc<dyn Operator>)
            }))
        });
        Some(Task { sides, ..Task::new(work, output).changing(changed) })
    }
}

struct Composer {
    target: Arc<Target>,
    secondary: SchemaRef,
    as_page: bool,
    matcher: Matcher,
    pairs: Pairs,
}

impl Composer {
    fn embedded(&self, matches: &Matches, part: Range<usize>) -> ArrayRef {
        let pages = |rows: Rows| {
            let (nulls, len) = (rows.nulls().cloned(), rows.len());
            let columns = matches.columns(&mut Selection::new(rows));
            arrays::page(&self.secondary, columns.iter().map(|column| column.array().clone()).collect(), nulls, len)
        };
        let found = part.map(|row| matches.rows_of(row));
        if self.as_page {
            return pages(found.map(|rows| rows.first().copied()).collect());
        }
        let items = pages(found.clone().flatten().copied().collect::<Vec<u32>>().into());
        arrays::list(OffsetBuffer::from_lengths(found.map(<[u32]>::len)), items)
    }
}

impl Operator for Composer {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut of_keys = Failures::new(batch.len());
        let matches = self.matcher.find(&batch, &BooleanBuffer::new_set(batch.len()), context, &mut of_keys)?;
        context.explain(&batch, |frame, row| Account::of([self.pairs.explain(frame, matches.rows_of(row).len())]));
        context.tally("matched_none", (&of_keys.survivors() & &!&matches.any()).count_set_bits());
        for (number, part) in matches.parts(if self.as_page { usize::MAX } else { PART_ITEMS }).into_iter().enumerate()
        {
            if number > 0 {
                context.flush()?;
            }
            let (records, mut failures) = (batch.slice(part.start, part.len()), Failures::new(part.len()));
            of_keys
                .iter()
                .filter(|(row, _)| part.contains(row))
                .for_each(|(row, message)| failures.fail(row - part.start, message));
            let output = self.target.store(&records, self.embedded(&matches, part), &mut failures);
            let output = context.survivors(&records, &failures, output);
            context.emit(output);
        }
        Ok(())
    }
}
