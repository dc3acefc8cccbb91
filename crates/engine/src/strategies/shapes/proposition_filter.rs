use std::collections::BTreeMap;

use arrow::array::{AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use flowloom_expr::{Expr, Failures};
use flowloom_model::fields::Condition;
use flowloom_model::{Fault, Result, did_you_mean, pointer};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::explain::Account;
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::strategies::part::Part;
use crate::strategies::round::{Outputs, Round, Step, routed};
use crate::strategies::{column, step};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<PropositionFilter>("proposition_filter", "Proposition filter", "list-filter", Family::Route)
        .with_outputs(&["otherwise"])
        .starting_as(r#"{"criteria": {}}"#);

/// Keeps each result whose own criterion holds. All others leave by otherwise.
#[derive(Deserialize, JsonSchema)]
struct PropositionFilter {
    /// A condition for each proposition, by its name.
    #[serde(default)]
    #[schemars(extend("x-widget" = "criteria"))]
    criteria: IndexMap<String, Condition>,
    /// The condition for propositions without a criterion. Without it, they are kept.
    default: Option<Condition>,
}

impl Shape for PropositionFilter {
    fn summary(&self) -> String {
        self.criteria.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = site.input_scope();
        let rules = site.catalog().rules().iter().filter(|rule| rule.rule_type() == "propositions");
        let items = rules.filter_map(|rule| rule.body.get("items")?.as_array()).flatten();
        let names: Vec<&str> = items.filter_map(|item| item["name"].as_str()).collect();
        let mut criteria = IndexMap::new();
        for (name, condition) in self.criteria {
            let field = pointer("criteria", &name);
            if !names.is_empty() && !names.contains(&name.as_str()) {
                let fault =
                    Fault::warning("unknown_proposition", format!("No proposition is called {name}.")).at(&field);
                site.report(fault.suggesting_key(did_you_mean(&name, names.iter().copied())));
            }
            criteria.insert(name, site.compiler.condition(&field, &condition, &scope));
        }
        let default = self.default.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or("true");
        let default = site.compiler.condition("default", default, &scope);
        Some(step(Criteria { criteria, default }, scope.record.clone()).with_output("otherwise", scope.record))
    }
}

struct Criteria {
    criteria: IndexMap<String, Expr>,
    default: Expr,
}

impl Criteria {
    fn holds(&self, part: &Part, round: &mut Round<'_>) -> BooleanBuffer {
        let names = part.columns[column::NAME].operand().as_string_view();
        let numbers: Vec<Option<usize>> = names.iter().map(|name| self.criteria.get_index_of(name?)).collect();
        let condition = |number: Option<usize>| number.map_or(&self.default, |number| &self.criteria[number]);
        if let [only] = numbers[..] {
            return round.on(part, |frame, failures| condition(only).test(frame, failures));
        }
        let mut rows_of: BTreeMap<Option<usize>, Vec<u32>> = BTreeMap::new();
        part.live.set_indices_u32().for_each(|row| rows_of.entry(numbers[row as usize]).or_default().push(row));
        let (mut holds, mut failures) = (BooleanBufferBuilder::new(part.len()), Failures::new(part.len()));
        holds.append_n(part.len(), false);
        for (number, rows) in rows_of {
            let (kept, failed) =
                round.attempt(&part.select(rows.clone()), |frame, failed| condition(number).test(frame, failed));
            kept.set_indices().for_each(|index| holds.set_bit(rows[index] as usize, true));
            failed.iter().for_each(|(index, reason)| failures.fail(rows[index] as usize, reason));
        }
        round.blame(part, &failures);
        holds.finish()
    }
}

impl Step for Criteria {
    fn run(&self, input: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        Ok(routed(input, |part| self.holds(part, round)))
    }

    fn explain(&self, results: &Part, _: Vec<Part>, round: &mut Round<'_>) -> Vec<Account> {
        round.each(results, |frame, _| {
            let name = frame.record.array(column::NAME).as_string_view().iter().next().flatten();
            match name.and_then(|name| self.criteria.get(name)) {
                None if self.default.as_constant().is_some() => Account {
                    reasons: vec!["It has no criterion of its own".into()],
                    ..Account::tested(&self.default, frame)
                },
                own => Account::tested(own.unwrap_or(&self.default), frame),
            }
        })
    }
}
