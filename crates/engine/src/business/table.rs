use std::collections::HashMap;

use arrow::array::{Array, ArrayRef};
use flowloom_expr::{Compiler, Conversion, Expr, Failures, Frame, Scope, Target, common_type};
use flowloom_model::fields::{Expression, PropertyPath};
use flowloom_model::{Fault, SchemaRef, Type, pointer};
use flowloom_records::arrays;
use schemars::JsonSchema;
use serde::Deserialize;

use super::grid::{Cell, Column, Grid, converted};
use super::{BusinessRule, coverage, on_rows};
use crate::explain::Account;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::site::Site;

/// Sets properties from the row of a table whose conditions the record meets.
#[derive(Deserialize, JsonSchema)]
pub struct DecisionTable {
    /// What the cells of each column test.
    #[serde(default)]
    inputs: Vec<Expression>,
    /// The properties that a row sets.
    #[serde(default)]
    outputs: Vec<PropertyPath>,
    #[serde(default)]
    rows: Vec<Row>,
    /// The outputs when no row matches. Without it, the record keeps its values.
    otherwise: Option<Vec<Expression>>,
    #[serde(default)]
    #[schemars(title = "Rows to apply", extend("default" = "first"))]
    hit: Hit,
}

#[derive(Deserialize, JsonSchema)]
struct Row {
    /// A cell for each input: empty for anything, a value, a comparison, a range such as [18..65), or a list of those.
    #[serde(default)]
    when: Vec<String>,
    /// An expression for each output. An empty one leaves the property as it is.
    #[serde(default)]
    then: Vec<Expression>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Hit {
    /// The first row that matches.
    #[default]
    First,
    /// Each row that matches gives a record.
    All,
}

impl BusinessRule for DecisionTable {
    const TYPE: &'static str = "decision_table";
    const LABEL: &'static str = "Decision table";
    const ICON: &'static str = "table-2";
    const STARTER: &'static str = r#"{"inputs": [""], "outputs": [""], "rows": [{"when": [""], "then": [""]}]}"#;

    fn plan(self, site: &mut Site<'_>, scope: &Scope) -> Task {
        let input = |(index, text): (usize, &Expression)| single_value(site, &pointer("inputs", index), text, scope);
        let inputs: Vec<Expr> = self.inputs.iter().enumerate().map(input).collect();
        if !self.has_even_rows(site) {
            return Task::broken();
        }
        let column = |(index, input): (usize, &Expr)| {
            let cells = self
                .rows
                .iter()
                .enumerate()
                .map(|(row, cells)| (format!("rows/{row}/when/{index}"), &*cells.when[index]));
            Column::plan(site, scope, input.ty(), &cells.collect::<Vec<_>>())
        };
        let grid = Grid { columns: inputs.iter().enumerate().map(column).collect(), rows: self.rows.len() };
        self.warn_of_coverage(site, &grid);
        let (mut record, mut outputs) = (scope.record.clone(), Vec::new());
        for (index, path) in self.outputs.iter().enumerate() {
            let of_rows = self
                .rows
                .iter()
                .enumerate()
                .map(|(row, cells)| (format!("rows/{row}/then/{index}"), &*cells.then[index]));
            let otherwise = (pointer("otherwise", index), self.otherwise.as_ref().map_or("", |cells| &cells[index]));
            let output =
                Output::plan(site, scope, (pointer("outputs", index), path), &record, of_rows.chain([otherwise]));
            record = output.target.schema().clone();
            outputs.push(output);
        }
        let changed = outputs.iter().map(|output| output.target.name().to_string()).collect();
        Task::new(Work::mapping(Table { inputs, grid, outputs, all: self.hit == Hit::All }), record)
            .changing(changed)
            .multiplying(self.hit == Hit::All)
    }
}

/// An expression that cells test.
pub fn single_value(site: &mut Site<'_>, field: &str, text: &str, scope: &Scope) -> Expr {
    let value = site.compiler.expression(field, text, scope);
    if !value.ty().is_scalar() {
        site.error("type_clash", field, format!("Cells test a single value, but this is a {}.", value.ty()));
    }
    value
}

impl DecisionTable {
    fn has_even_rows(&self, site: &mut Site<'_>) -> bool {
        let earlier = site.compiler.faults.len();
        let mut expect = |field: String, name: &str, cells: usize, wanted: usize, noun: &str| {
            if cells != wanted {
                site.error(
                    "invalid_setting",
                    &field,
                    format!("{name} needs one cell for each of the {wanted} {noun}, but has {cells}."),
                );
            }
        };
        for (index, row) in self.rows.iter().enumerate() {
            let name = format!("Row {}", index + 1);
            expect(format!("rows/{index}/when"), &name, row.when.len(), self.inputs.len(), "inputs");
            expect(format!("rows/{index}/then"), &name, row.then.len(), self.outputs.len(), "outputs");
        }
        self.otherwise
            .iter()
            .for_each(|cells| expect("otherwise".into(), "Otherwise", cells.len(), self.outputs.len(), "outputs"));
        site.compiler.faults.len() == earlier
    }

    fn warn_of_coverage(&self, site: &mut Site<'_>, grid: &Grid) {
        let Some(coverage) = coverage::of(grid) else { return };
        for row in coverage.unreachable.iter().filter(|_| self.hit == Hit::First) {
            let message = format!("Row {} is unreachable: earlier rows take every record that it matches.", row + 1);
            site.report(Fault::warning("unreachable_row", message).at(pointer("rows", row)));
        }
        if let (Some(gap), None) = (coverage.gap, &self.otherwise) {
            let part = |(input, value): (&Expression, String)| format!("{} is {value}", flowloom_expr::summary(input));
            let parts: Vec<String> =
                self.inputs.iter().zip(gap).filter(|(_, value)| value != "anything").map(part).collect();
            let message =
                format!("There is a gap: no row matches when {}. Add a row, or Otherwise.", parts.join(" and "));
            site.report(Fault::warning("gap", message).at("otherwise"));
        }
    }
}

struct Output {
    target: Target,
    ty: Type,
    /// The constant cells, in the property's type.
    constants: ArrayRef,
    /// The other cells. Reading the property itself stands for an empty cell.
    expressions: Vec<Expr>,
    /// For each row and then for otherwise: its place among the constants, or among the expressions.
    cells: Vec<Result<usize, usize>>,
}

impl Output {
    fn plan<'c>(
        site: &mut Site<'_>,
        scope: &Scope,
        (field, path): Cell<'_>,
        record: &SchemaRef,
        cells: impl Iterator<Item = Cell<'c>>,
    ) -> Self {
        let catalog = site.catalog();
        let read = |record: &SchemaRef| {
            Compiler::new(catalog, "").property("", path, &Scope { record: record.clone(), ..scope.clone() })
        };
        let before = Some(read(&scope.record)).filter(|before| !matches!(before.ty(), Type::Unknown | Type::Null));
        let mut ty = before.as_ref().map_or(Type::Null, |before| before.ty().clone());
        let (mut values, mut known) = (Vec::new(), HashMap::new());
        let mut value_of = |(field, text): Cell<'c>| {
            site.compiler.mention(&field, text, scope);
            *known.entry(text).or_insert_with(|| {
                let value = match &before {
                    Some(before) if text.trim().is_empty() => before.clone(),
                    Some(before) => site.compiler.expression_as(&field, text, scope, before.ty()),
                    None => site.compiler.expression(&field, if text.trim().is_empty() { "null" } else { text }, scope),
                };
                ty = common_type(&ty, value.ty()).unwrap_or_else(|| {
                    site.error(
                        "type_clash",
                        &field,
                        format!("This is {}, but the cells above it are {ty}.", value.ty()),
                    );
                    Type::Unknown
                });
                values.push(value);
                values.len() - 1
            })
        };
        let cells: Vec<usize> = cells.map(&mut value_of).collect();
        let target = site.compiler.target(&field, path, record, &ty);
        let (mut constants, mut expressions) = (vec![arrays::unset(&ty, 1)], Vec::new());
        let mut place = |value: Expr| {
            let mut failures = Failures::new(1);
            let constant = value.as_constant().filter(|_| Conversion::new(value.ty(), &ty).is_some());
            match constant
                .map(|constant| converted(constant, value.ty(), &ty, &mut failures))
                .filter(|_| failures.is_empty())
            {
                Some(constant) => {
                    constants.push(constant);
                    Ok(constants.len() - 1)
                }
                None => {
                    expressions.push(value);
                    Err(expressions.len() - 1)
                }
            }
        };
        let places: Vec<_> = values.into_iter().map(&mut place).collect();
        let constants: Vec<&dyn Array> = constants.iter().map(AsRef::as_ref).collect();
        let constants = arrow::compute::concat(&constants).expect("the constants have one type");
        Self { target, ty, constants, expressions, cells: cells.into_iter().map(|value| places[value]).collect() }
    }

    /// The value for each record of the frame, from the row that it hit.
    fn values(&self, frame: &Frame<'_>, hits: &[usize], failures: &mut Failures) -> ArrayRef {
        let (mut parts, mut needed) = (Vec::new(), Vec::<(usize, Vec<u32>)>::new());
        let mut part_of = HashMap::new();
        let pick = |(record, row): (usize, &usize)| match self.cells[*row] {
            Ok(constant) => (0, constant),
            Err(expression) => {
                let part = *part_of.entry(expression).or_insert_with(|| {
                    needed.push((expression, Vec::new()));
                    needed.len()
                });
                needed[part - 1].1.push(record as u32);
                (part, needed[part - 1].1.len() - 1)
            }
        };
        let picks: Vec<(usize, usize)> = hits.iter().enumerate().map(pick).collect();
        for (expression, records) in needed {
            let value = &self.expressions[expression];
            let evaluate = |frame: &Frame<'_>, failures: &mut Failures| {
                converted(&value.evaluate(frame, failures), value.ty(), &self.ty, failures)
            };
            parts.push(on_rows(frame, &records, failures, evaluate));
        }
        let parts: Vec<&dyn Array> = [&self.constants].into_iter().chain(&parts).map(AsRef::as_ref).collect();
        arrow::compute::interleave(&parts, &picks).expect("the values have one type")
    }
}

struct Table {
    inputs: Vec<Expr>,
    grid: Grid,
    outputs: Vec<Output>,
    all: bool,
}

impl Mapping for Table {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        let inputs: Vec<ArrayRef> = self.inputs.iter().map(|input| input.evaluate(frame, failures)).collect();
        // A record without a match takes the row after the last, which is otherwise.
        let (mut records, mut hits) = (Vec::new(), Vec::new());
        let pad = |records: &mut Vec<u32>, hits: &mut Vec<usize>, up_to: usize| {
            records.extend(records.last().map_or(0, |last| last + 1)..up_to as u32);
            hits.resize(records.len(), self.grid.rows);
        };
        self.grid.find(&inputs, self.all, frame, failures, |record, row| {
            pad(&mut records, &mut hits, record);
            records.push(record as u32);
            hits.push(row);
        });
        pad(&mut records, &mut hits, frame.record.len());
        let set = |frame: &Frame<'_>, failures: &mut Failures| {
            self.outputs.iter().fold(frame.record.clone(), |record, output| {
                output.target.store(&record, output.values(frame, &hits, failures), failures)
            })
        };
        if !self.all {
            return Mapped::Changed(set(frame, failures));
        }
        let output = on_rows(frame, &records, failures, set);
        Mapped::Multiplied(records, output)
    }

    /// The rows that match, and what stands in the way of the first few that would otherwise have.
    fn explain(&self, frame: &Frame<'_>) -> Account {
        const MISSES_NAMED: usize = 8;
        let (failures, mut hits) = (&mut Failures::new(1), Vec::new());
        let inputs: Vec<ArrayRef> = self.inputs.iter().map(|input| input.evaluate(frame, failures)).collect();
        self.grid.find(&inputs, self.all, frame, failures, |_, row| hits.push(row));
        let line = |row: usize, matches: bool| {
            let cells = self.grid.explain(row, &self.inputs, frame).into_iter().filter(|(holds, _)| *holds == matches);
            let cells: Vec<String> = cells.map(|(_, text)| text).collect();
            let cells = if cells.is_empty() { "it takes any record".into() } else { cells.join(", and ") };
            format!("Row {} {}: {cells}", row + 1, if matches { "matches" } else { "does not match" })
        };
        let tried = hits.first().filter(|_| !self.all).map_or(self.grid.rows, |first| *first);
        let misses = (0..tried).filter(|row| hits.binary_search(row).is_err()).take(MISSES_NAMED);
        let matches = hits.iter().map(|row| line(*row, true)).chain(hits.is_empty().then(|| "No row matches".into()));
        Account::of(matches.chain(misses.map(|row| line(row, false))))
    }
}
