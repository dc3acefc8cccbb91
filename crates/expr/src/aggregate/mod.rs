//! Aggregates over the groups of a shape, and over the items of a list.

mod kept;
mod ranked;
mod running;
mod state;
mod window;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Float64Type;
use flowloom_model::fields::Assignments;
use flowloom_model::{Fault, Field, SchemaRef, Type, pointer};
use flowloom_records::arrays;
use serde::{Deserialize, Serialize};

use crate::compiler::Site;
use crate::functions::Call;
use crate::kernels::lists::owners;
use crate::kernels::{booleans, stretch};
use crate::problems::Problems;
use crate::slip::{Checked, Slip};
use crate::{Compiler, Expr, Failures, Frame, Scope};
use state::State;
pub use window::{Move, WindowAggregates, WindowStates, WindowTotals};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Aggregate {
    Count,
    Sum,
    Average,
    Min,
    Max,
    First,
    Last,
    Distinct,
    Deviation,
    Percentile(f64),
    All,
    Any,
    None,
}

/// One aggregate call, typed.
#[derive(Debug, Clone)]
pub struct Total {
    aggregate: Aggregate,
    argument: Expr,
    /// The type of the values that it takes in.
    input: Type,
    output: Type,
}

impl Total {
    /// With `of_items`, the argument is a list and the values are its items.
    fn new(mut aggregate: Aggregate, mut call: Call, of_items: bool) -> Checked<Self> {
        if call.arguments.len() == 2 {
            call.expect(1, &Type::Double)?;
            let written =
                call.arguments[1].as_constant().and_then(|x| x.as_primitive::<Float64Type>().iter().next()?);
            let fraction = written.filter(|fraction| (0.0..=1.0).contains(fraction));
            let wrong = || call.invalid(1, "Write the fraction as a number from 0 to 1, such as 0.9.");
            aggregate = Aggregate::Percentile(fraction.ok_or_else(wrong)?);
        }
        let given = match call.ty(0) {
            Type::List(item) if of_items => item.as_ref().clone(),
            other => other.clone(),
        };
        let number = if given.is_number() { given.clone() } else { Type::Integer };
        let (input, output, wanted) = match aggregate {
            Aggregate::Count | Aggregate::Distinct => (given, Type::Integer, ""),
            Aggregate::First | Aggregate::Last => (given.clone(), given, ""),
            Aggregate::Min | Aggregate::Max => {
                let scalar = if given.is_scalar() { given } else { Type::Text };
                (scalar.clone(), scalar, "single values, such as .Accounts.Balance")
            }
            Aggregate::Sum => (number.clone(), number, "numbers"),
            Aggregate::Average => (number, Type::Double, "numbers"),
            Aggregate::Deviation | Aggregate::Percentile(_) => (Type::Double, Type::Double, "numbers"),
            Aggregate::All | Aggregate::Any | Aggregate::None => (Type::Boolean, Type::Boolean, "true or false"),
        };
        let taken = if of_items { Type::list_of(input.clone()) } else { input.clone() };
        call.expect(0, &taken).map_err(|_| call.wrong(0, wanted))?;
        Ok(Self { aggregate, argument: call.into_first()?, input, output })
    }

    fn start(&self) -> State {
        State::new(self.aggregate, &self.input)
    }
}

/// An aggregate of each row's list.
pub fn over_list(aggregate: Aggregate, mut call: Call) -> Checked<Expr> {
    if call.arguments.is_empty() {
        let message = "count() counts the records of a group, as in Summarize. For a list, write count(.List).";
        return Err(Slip::mismatch(&call.span, message));
    }
    if !matches!(call.settled(0, &Type::list_of(Type::Null)), Type::List(_)) {
        return Err(call.wrong(0, "a list, such as .Accounts.Balance. To total over records, use Summarize"));
    }
    let quote = call.quote.clone();
    let mut total = Total::new(aggregate, call, true)?;
    let lists = std::mem::replace(&mut total.argument, Expr::unknown());
    Ok(Expr::call(total.output.clone(), &quote, vec![lists], move |lists, problems| {
        let (offsets, items) = arrays::list_items(lists[0].as_list());
        let mut state = total.start();
        state.update(&items, &owners(&offsets), lists[0].len());
        state.finish(&total, 0..lists[0].len(), problems)
    }))
}

/// An aggregate of each group. Of a list it takes the items, except that `first` and `last` take it whole.
pub fn over_group(aggregate: Aggregate, mut call: Call, totals: &mut Vec<Total>) -> Checked<Expr> {
    call.default(0, Expr::constant(Type::Boolean, booleans(vec![true].into())));
    let of_items = matches!(call.ty(0), Type::List(_)) && !matches!(aggregate, Aggregate::First | Aggregate::Last);
    let quote = call.quote.clone();
    let total = Total::new(aggregate, call, of_items)?;
    let value = Expr::total(total.output.clone(), totals.len(), &quote);
    totals.push(total);
    Ok(value)
}

/// The columns of a summary.
#[derive(Debug, Clone)]
pub struct Aggregates {
    fields: Vec<Field>,
    columns: Vec<Expr>,
    totals: Vec<Total>,
}

/// How much more the values that states keep take in memory than as bytes.
const UNPACKED_TIMES: usize = 2;

/// What the aggregates have taken in so far, for each group.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Accumulators {
    all: Vec<Accumulator>,
    /// About how much memory the groups' states own.
    #[serde(skip)]
    owned_bytes: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Accumulator {
    state: State,
    of_items: bool,
}

impl Accumulators {
    /// Takes in rows, which must come in source order. `groups` has each row's group, below `group_count`.
    pub fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], group_count: usize) {
        for (Accumulator { state, of_items }, values) in self.all.iter_mut().zip(arguments) {
            self.owned_bytes += if *of_items {
                let (offsets, items) = arrays::list_items(values.as_list());
                let groups: Vec<u32> = owners(&offsets).iter().map(|row| groups[*row as usize]).collect();
                state.update(&items, &groups, group_count)
            } else {
                state.update(values, groups, group_count)
            };
        }
    }

    /// Reads what serializing wrote, and gives the bytes after it.
    pub fn restore(bytes: &[u8]) -> postcard::Result<(Self, &[u8])> {
        let (restored, rest): (Self, _) = postcard::take_from_bytes(bytes)?;
        Ok((Self { owned_bytes: (bytes.len() - rest.len()) * UNPACKED_TIMES, ..restored }, rest))
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        self.owned_bytes + self.all.iter().map(|accumulator| accumulator.state.bytes()).sum::<usize>()
    }

    /// Needed before groups are saved, and before they are loaded.
    pub fn settled(mut self) -> Self {
        self.all.iter_mut().for_each(|accumulator| accumulator.state.settle());
        self
    }

    /// All that one group has taken in.
    pub fn save(&self, group: usize) -> postcard::Result<Vec<u8>> {
        self.all.iter().try_fold(Vec::new(), |bytes, accumulator| accumulator.state.save(group, bytes))
    }

    /// Has a group go on from where one was saved.
    pub fn load(&mut self, group: usize, saved: &[u8]) -> postcard::Result<()> {
        self.all.iter_mut().try_fold(saved, |rest, accumulator| accumulator.state.load(group, rest)).map(drop)
    }
}

impl Aggregates {
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn argument_count(&self) -> usize {
        self.totals.len()
    }

    pub fn start(&self) -> Accumulators {
        let start = |total: &Total| Accumulator { state: total.start(), of_items: total.argument.ty != total.input };
        Accumulators { all: self.totals.iter().map(start).collect(), owned_bytes: 0 }
    }

    /// What [`Accumulators::update`] takes, once the rows that failed here are taken out.
    pub fn arguments(&self, frame: &Frame, failures: &mut Failures) -> Vec<ArrayRef> {
        self.totals.iter().map(|total| total.argument.evaluate(frame, failures)).collect()
    }

    /// The columns of these groups. The frame's record has a row for each, with the properties of the group.
    pub fn finish(
        &self,
        state: &Accumulators,
        groups: Range<usize>,
        group_record: &Frame,
        failures: &mut Failures,
    ) -> Vec<ArrayRef> {
        let finish = |(total, accumulator): (&Total, &Accumulator)| {
            let mut problems = Problems::default();
            (accumulator.state.finish(total, groups.clone(), &mut problems), problems)
        };
        let totals: Vec<_> = self.totals.iter().zip(&state.all).map(finish).collect();
        let mut record = group_record.record.clone();
        let column = |column: &Expr| {
            let values =
                stretch(&column.run(&Frame { record: &record, ..*group_record }, &totals, failures), groups.len());
            record.columns.push(values.clone().into());
            values
        };
        self.columns.iter().map(column).collect()
    }
}

impl Compiler<'_> {
    /// Inside an aggregate call the record is the scope's. Outside, it is `group` and the earlier columns.
    pub fn aggregates(&mut self, field: &str, columns: &Assignments, scope: &Scope, group: &SchemaRef) -> Aggregates {
        let mut outside = scope.with_record(group);
        let (mut fields, mut values) = (Vec::new(), Vec::new());
        self.probe(field, scope, |probe| probe.aggregates = true);
        for (key, text) in &columns.0 {
            let field = pointer(field, key);
            self.probe(&field, scope, |probe| probe.aggregates = true);
            let value = self.compile(&Site { members: Some(scope), ..Site::new(&field, text, &outside) });
            let Some(path) = self.place(&Site::new(&field, key, &outside).as_key()) else {
                continue;
            };
            let fault = match path.as_slice() {
                [name] if outside.record.index_of(name).is_none() => {
                    fields.push(Field::new(name.clone(), value.ty.clone()));
                    Arc::make_mut(&mut outside.record).fields.extend(fields.last().cloned());
                    values.push(value);
                    continue;
                }
                [_] => Fault::error("duplicate_name", format!("The summary has {key} already. Choose another name.")),
                _ => {
                    Fault::error("invalid_target", format!("A column needs a single name, such as .Total, not {key}."))
                }
            };
            self.faults.push(fault.at(field));
        }
        Aggregates { fields, columns: values, totals: std::mem::take(&mut self.totals) }
    }
}
