//! Finds the records to follow, in the whole of a source.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, StringViewArray, StringViewBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::comparison::ilike;
use flowloom_expr::{Clock, Compiler, Expr, Failures, Frame, Scope};
use flowloom_model::{Catalog, Error, Field, Result, Schema, SchemaRef, Type, bail};
use flowloom_records::json_write::value_writer;
use flowloom_records::{Batch, Column, Ids, Rows, arrays, arrow_error};

use super::tracer::Pick;
use super::{Course, Question};
use crate::computed::decode_json;
use crate::exec::{Context, Found, Operator, Setup, Sweep, Sweeper};
use crate::plan::{Input, Node, Task, Work};

enum Test {
    Condition(Expr),
    Text(String),
}

struct Search {
    test: Test,
    schema: SchemaRef,
    /// The parameters and the clock, once the run has started.
    given: OnceLock<(Batch, Clock)>,
}

/// The records that match, and those that only contain the text.
type Matches = [BooleanBuffer; 2];

fn as_texts(values: &ArrayRef) -> StringViewArray {
    let (write, mut json, mut texts) = (value_writer(values), Vec::new(), StringViewBuilder::new());
    for row in 0..values.len() {
        json.clear();
        write(&mut json, row);
        texts.append_option(
            str::from_utf8(&json).ok().filter(|json| *json != "null").map(|json| json.trim_matches('"')),
        );
    }
    texts.finish()
}

/// Adds the values that are the text, and those that contain it.
fn find_text(values: &dyn Array, text: &str, found: &mut Matches) -> Result<()> {
    let literal = text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
    for (found, pattern) in found.iter_mut().zip([literal.clone(), format!("%{literal}%")]) {
        let like = ilike(&values, &StringViewArray::new_scalar(pattern)).map_err(arrow_error)?;
        *found = &*found | &like.nulls().map_or_else(|| like.values().clone(), |nulls| like.values() & nulls.inner());
    }
    Ok(())
}

impl Search {
    fn matches(&self, records: &Batch) -> Result<Matches> {
        let mut found = [(); 2].map(|()| BooleanBuffer::new_unset(records.len()));
        match (&self.test, self.given.get()) {
            (Test::Condition(condition), Some((parameters, clock))) => {
                let frame = Frame { primary: Some(records), ..Frame::new(records, parameters, *clock) };
                let mut failures = Failures::new(records.len());
                found[0] = &condition.test(&frame, &mut failures) & &failures.survivors();
            }
            (Test::Text(text), _) => {
                let has_digit = text.contains(|character: char| character.is_ascii_digit());
                for (index, Field { ty, .. }) in self.schema.fields.iter().enumerate() {
                    if *ty == Type::Text {
                        find_text(records.array(index), text, &mut found)?;
                    } else if has_digit || *ty == Type::Boolean || !ty.is_scalar() {
                        find_text(&as_texts(records.array(index)), text, &mut found)?;
                    }
                }
            }
            _ => {}
        }
        Ok(found)
    }

    /// Of records that could not be read, the values that do fit their types are searched, and the text as a whole.
    fn matches_unreadable(&self, rows: &[u64], texts: &[&str]) -> Result<Matches> {
        let column = |field: &Field| -> Column {
            let decoded = decode_json(&Schema::new(None, vec![field.clone()]), texts.iter());
            let mut fitting: Vec<Option<u32>> = (0..texts.len() as u32).map(Some).collect();
            decoded.failures.iter().for_each(|failed| fitting[failed.index] = None);
            arrays::take(&decoded.columns[0], &Rows::from(fitting)).into()
        };
        let columns = self.schema.fields.iter().map(column).collect();
        let mut found = self.matches(&Batch::new(columns, Ids::of_rows(rows.iter().copied()), rows.len()))?;
        if let Test::Text(text) = &self.test {
            find_text(&StringViewArray::from_iter_values(texts), text, &mut found)?;
        }
        Ok(found)
    }
}

impl Operator for Search {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        for (output, rows) in self.matches(&batch)?.iter().enumerate() {
            context.emit_where(output, &batch, rows);
        }
        Ok(())
    }
}

fn test_of(question: &Question, node: &Node, catalog: &Catalog) -> Result<Test> {
    let text = question.text.as_deref().map(str::trim).filter(|text| !text.is_empty());
    let condition = match (text, &question.condition) {
        (Some(_), Some(_)) => bail!("search either for a text or by a condition, not both"),
        (Some(text), None) => return Ok(Test::Text(text.into())),
        (None, condition) => condition.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or("true"),
    };
    let (record, mut compiler) = (node.task.output(), Compiler::new(catalog, ""));
    let scope = Scope { primary: Some(record.clone()), ..Scope::new(record.clone(), node.parameters.schema.clone()) };
    let condition = compiler.condition("", condition, &scope);
    match compiler.faults.iter().find(|fault| fault.is_error()) {
        Some(fault) => Err(Error::new(&fault.message).within("the condition is wrong")),
        None => Ok(Test::Condition(condition)),
    }
}

/// The first `most` records that the question asks for.
pub fn find(course: &Course, question: &Question, most: usize, catalog: &Catalog, with: &Sweeper) -> Result<Vec<Pick>> {
    let (mut job, root) = (course.job.clone(), &course.job.plan.nodes[course.root]);
    let schema = root.task.output().clone();
    let test = test_of(question, root, catalog)?;
    let search = Arc::new(Search { test, schema: schema.clone(), given: OnceLock::new() });
    let started = search.clone();
    let start = move |setup: &Setup<'_>| {
        started.given.get_or_init(|| (setup.parameters().clone(), setup.clock()));
        Ok(started.clone() as Arc<dyn Operator>)
    };
    let task = Task::new(Work::Process(Arc::new(start)), schema.clone()).with_output("contains", schema.clone());
    let inputs = vec![Input::main_of(course.root)];
    let node = Node { place: "/search".into(), shape: None, inputs, input: schema, task, ..root.clone() };
    let node = Arc::make_mut(&mut job.plan).push(node);
    let members = job.plan.upstream_with_retries(node);

    let mut picks = [Vec::new(), Vec::new()];
    let take = |found: Found<'_>| {
        let unreadable = found.unreadable.iter().filter(|_| root.inputs.is_empty());
        let (rows, texts): (Vec<u64>, Vec<&str>) = unreadable.map(|failure| (failure.row, &*failure.record)).unzip();
        let unreadable = (!rows.is_empty()).then(|| search.matches_unreadable(&rows, &texts)).transpose()?;
        for (output, picks) in picks.iter_mut().enumerate().filter(|(_, picks)| picks.len() < most) {
            for Batch { ids, .. } in found.leaving(output) {
                let pick = |(row, identity): (&u64, &u64)| Pick { row: *row, identity: Some(*identity) };
                picks.extend(ids.rows().iter().zip(ids.identities()).take(most).map(pick));
            }
            let matching = unreadable.iter().flat_map(|matches| matches[output].set_indices());
            picks.extend(matching.map(|index| Pick { row: rows[index], identity: None }));
        }
        Ok(if picks[0].len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    };
    with.sweep(&job, Sweep { tapped: Some(node), ..Sweep::of(&members) }, take)?;
    let mut picks = picks.into_iter().find(|picks| !picks.is_empty()).unwrap_or_default();
    picks.sort();
    picks.dedup();
    picks.truncate(most);
    Ok(picks)
}
