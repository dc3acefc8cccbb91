use std::collections::BTreeSet;

use arrow::array::{Array, ArrayRef};
use flowloom_expr::{Expr, Failures, Frame, Program, Projection, Scope};
use flowloom_model::fields::{Assignments, Condition};
use flowloom_model::{Fault, pointer};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BusinessRule, on_rows};
use crate::explain::Account;
use crate::graph::united;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::site::Site;

/// Follows the first branch that holds at each level, and sets what its end says.
#[derive(Deserialize, JsonSchema)]
pub struct DecisionTree {
    #[serde(default)]
    branches: Vec<Branch>,
}

#[derive(Deserialize, JsonSchema)]
struct Branch {
    /// Without it, the branch always holds.
    when: Option<Condition>,
    /// What a record that ends here gets.
    set: Option<Assignments>,
    /// The next level, for a branch that splits again.
    branches: Option<Vec<Branch>>,
}

enum Fork {
    /// The number of its program.
    End(usize),
    Branches(Vec<(Option<Expr>, Fork)>),
}

/// The program of records that no branch takes.
const UNCHANGED: usize = 0;

impl BusinessRule for DecisionTree {
    const TYPE: &'static str = "decision_tree";
    const LABEL: &'static str = "Decision tree";
    const ICON: &'static str = "git-fork";
    const STARTER: &'static str = r#"{"branches": [{"when": "", "set": {}}, {"set": {}}]}"#;

    fn plan(self, site: &mut Site<'_>, scope: &Scope) -> Task {
        let mut programs = vec![site.compiler.assignments("", &Assignments::default(), scope, None)];
        let root = fork(site, scope, "branches", &self.branches, &mut programs);
        let mut clashes = Vec::new();
        let output =
            programs.iter().fold(scope.record.clone(), |output, end| united(&output, end.schema(), &mut clashes));
        clashes.into_iter().for_each(|clash| site.report(clash.at("branches")));
        let set: BTreeSet<usize> =
            programs.iter().flat_map(|end| end.changed()).filter_map(|name| output.index_of(&name)).collect();
        let columns = Vec::from_iter(set);
        let changed = columns.iter().map(|index| output.fields[*index].name.to_string()).collect();
        let ends = programs.into_iter().map(|end| (Projection::new(end.schema(), &output).0, end)).collect();
        Task::new(Work::mapping(Tree { root, ends, columns }), output).changing(changed)
    }
}

fn fork(site: &mut Site<'_>, scope: &Scope, field: &str, branches: &[Branch], programs: &mut Vec<Program>) -> Fork {
    let mut planned = Vec::new();
    for (index, branch) in branches.iter().enumerate() {
        let field = pointer(field, index);
        if planned.iter().any(|(condition, _): &(Option<Expr>, Fork)| condition.is_none()) {
            site.report(
                Fault::warning("unreachable_row", "This branch is unreachable: an earlier one always holds.")
                    .at(&field),
            );
        }
        let condition = branch.when.as_ref().map(|when| site.compiler.condition(&pointer(&field, "when"), when, scope));
        if branch.set.is_some() && branch.branches.is_some() {
            site.error("invalid_setting", &field, "A branch either sets properties or has branches, not both.");
        }
        let next = match (&branch.set, &branch.branches) {
            (_, Some(branches)) => fork(site, scope, &pointer(&field, "branches"), branches, programs),
            (Some(set), None) => {
                programs.push(site.compiler.assignments(&pointer(&field, "set"), set, scope, None));
                Fork::End(programs.len() - 1)
            }
            (None, None) => Fork::End(UNCHANGED),
        };
        planned.push((condition, next));
    }
    Fork::Branches(planned)
}

struct Tree {
    root: Fork,
    /// Each with the way from its record to the one that all ends share.
    ends: Vec<(Projection, Program)>,
    /// The columns that any end sets.
    columns: Vec<usize>,
}

impl Fork {
    /// Notes the records that reach each end. A condition is tested only on those that come to it.
    fn route(
        &self,
        frame: &Frame<'_>,
        mut records: Vec<u32>,
        failures: &mut Failures,
        reached: &mut Vec<(usize, Vec<u32>)>,
    ) {
        let branches = match self {
            _ if records.is_empty() => return,
            Self::End(end) => return reached.push((*end, records)),
            Self::Branches(branches) => branches,
        };
        for (condition, next) in branches {
            let Some(condition) = condition.as_ref().filter(|_| !records.is_empty()) else {
                return next.route(frame, records, failures, reached);
            };
            let holds = on_rows(frame, &records, failures, |frame, failures| condition.test(frame, failures));
            next.route(frame, holds.set_indices().map(|index| records[index]).collect(), failures, reached);
            records = (!&holds).set_indices().map(|index| records[index]).collect();
        }
        Self::End(UNCHANGED).route(frame, records, failures, reached);
    }
}

impl Mapping for Tree {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        let (len, mut reached) = (frame.record.len(), Vec::new());
        self.root.route(frame, (0..len as u32).collect(), failures, &mut reached);
        let (mut picks, mut parts) = (vec![(0, 0); len], Vec::new());
        for (part, (end, records)) in reached.iter().enumerate() {
            let (projection, program) = &self.ends[*end];
            records.iter().enumerate().for_each(|(index, record)| picks[*record as usize] = (part, index));
            parts.push(on_rows(frame, records, failures, |frame, failures| {
                projection.apply(&program.run(frame, None, failures), failures)
            }));
        }
        let mut output = self.ends[UNCHANGED].0.apply(frame.record, &mut Failures::new(len));
        for column in self.columns.iter().filter(|_| len > 0) {
            let parts: Vec<&dyn Array> = parts.iter().map(|part| part.array(*column).as_ref()).collect();
            let values: ArrayRef = arrow::compute::interleave(&parts, &picks).expect("the ends share their types");
            output.columns[*column] = values.into();
        }
        Mapped::Changed(output)
    }

    fn explain(&self, frame: &Frame<'_>) -> Account {
        let (mut reasons, mut fork, mut path) = (Vec::new(), &self.root, String::new());
        while let Fork::Branches(branches) = fork {
            let taken = branches.iter().zip(1..).find(|((condition, _), number)| {
                let tested = condition.as_ref().map(|condition| Account::tested(condition, frame));
                let (holds, facts) = tested.map_or((true, "it has no condition".into()), |it| {
                    (it.kept == Some(true), it.reasons.join(", and "))
                });
                reasons
                    .push(format!("Branch {path}{number} is {}: {facts}", if holds { "taken" } else { "not taken" }));
                holds
            });
            let Some(((_, next), number)) = taken else { break };
            (fork, path) = (next, format!("{path}{number}."));
        }
        Account::of(reasons)
    }
}
