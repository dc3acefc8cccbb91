//! Shapes that give each customer the results of one of their inputs.

use arrow::array::AsArray;
use arrow::buffer::BooleanBuffer;
use flowloom_expr::Expr;
use flowloom_model::fields::{Condition, ShapeRef, enabled};
use flowloom_model::{Fault, pointer};
use flowloom_records::{mix, mix_text};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{salt, without_result};
use crate::explain::Account;
use crate::graph;
use crate::plan::Task;
use crate::shapes::{Inputs, Shape, ShapeKind, ShapeSite};
use crate::strategies::round::{Round, Step};
use crate::strategies::{step, subject_text};
use crate::view::Family;

pub const SWITCH: ShapeKind = ShapeKind::of::<Switch>("switch", "Switch", "split", Family::Route)
    .taking(Inputs::None)
    .with_side_inputs(&["cases/*/from", "otherwise"])
    .starting_as(r#"{"cases": []}"#);
pub const CHAMPION_CHALLENGER: ShapeKind =
    ShapeKind::of::<ChampionChallenger>("champion_challenger", "Champion challenger", "flask-conical", Family::Route)
        .taking(Inputs::None)
        .with_side_inputs(&["shares/#"])
        .starting_as(r#"{"shares": {}}"#);

/// Makes the shapes that these settings name the inputs, in this order.
fn choosing(site: &mut ShapeSite<'_, '_>, fields: impl Iterator<Item = String>, choice: impl Step + 'static) -> Task {
    let ports: Vec<_> = fields.map(|field| site.side(&field)).collect();
    (site.inputs, site.input) = graph::unite(site.plan, &ports, &mut site.site.compiler.faults);
    step(choice, site.input.clone())
}

/// Gives the results of the first case whose condition holds for the customer.
#[derive(Deserialize, JsonSchema)]
struct Switch {
    #[serde(default)]
    #[schemars(extend("x-widget" = "cases"))]
    cases: Vec<Case>,
    /// Its results are taken when no case holds. Without it, there are none then.
    otherwise: Option<ShapeRef>,
}

#[derive(Deserialize, JsonSchema)]
struct Case {
    /// It reads the customer, as in Primary.Age < 18.
    condition: Condition,
    #[serde(rename = "from")]
    #[schemars(title = "Results of")]
    _from: ShapeRef,
}

impl Shape for Switch {
    fn summary(&self) -> String {
        crate::shapes::listed(self.cases.iter().map(|case| &*case.condition))
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = without_result(site);
        site.offer("cases", &scope);
        if self.cases.is_empty() && self.otherwise.is_none() {
            site.error("no_input", "cases", "Add a case, with a condition and the shape whose results it takes.");
        }
        let field = |index: usize, key: &str| pointer(&pointer("cases", index), key);
        let condition = |(index, case): (usize, &Case)| {
            site.compiler.condition(&field(index, "condition"), &case.condition, &scope)
        };
        let conditions = Switching(self.cases.iter().enumerate().map(condition).collect());
        let fields = (0..self.cases.len()).map(|index| field(index, "from"));
        Some(choosing(site, fields.chain(self.otherwise.map(|_| "otherwise".into())), conditions))
    }
}

struct Switching(Vec<Expr>);

impl Step for Switching {
    fn choose(&self, round: &mut Round<'_>) -> Option<Vec<BooleanBuffer>> {
        let (mut left, mut chosen) = (round.wanted.clone(), Vec::new());
        for condition in &self.0 {
            let holds = round.on_customers(&left, |frame, failures| condition.test(frame, failures));
            chosen.push(&left & &holds);
            left = &left & &!&holds;
        }
        chosen.push(left);
        Some(chosen)
    }

    fn explain_choice(&self, round: &mut Round<'_>) -> Vec<String> {
        let mut reasons = Vec::new();
        for (condition, number) in self.0.iter().zip(1..) {
            let tested = round.on_customers(&round.wanted.clone(), |frame, _| Account::tested(condition, frame));
            let holds = tested.kept == Some(true);
            let verb = if holds { "holds" } else { "does not hold" };
            reasons.push(format!("Case {number} {verb}: {}", tested.reasons.join(", and ")));
            if holds {
                break;
            }
        }
        reasons
    }
}

/// Splits the customers between inputs, to test one way of deciding against another.
#[derive(Deserialize, JsonSchema)]
struct ChampionChallenger {
    /// The percentage of customers that get each shape's results. They must total 100.
    #[schemars(extend("x-widget" = "shares"))]
    shares: IndexMap<String, f64>,
    /// A customer gets the same input every time. Otherwise it is drawn for each decision.
    #[serde(default = "enabled")]
    sticky: bool,
}

impl Shape for ChampionChallenger {
    fn summary(&self) -> String {
        self.shares.iter().map(|(shape, share)| format!("{shape} {share}%")).collect::<Vec<_>>().join(", ")
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        for (shape, _) in self.shares.iter().filter(|(_, share)| **share < 0.0) {
            site.error("invalid_setting", &pointer("shares", shape), format!("The share of {shape} can't be below 0."));
        }
        let total = (self.shares.values().sum::<f64>() * 1e6).round() / 1e6 + 0.0;
        if total != 100.0 {
            site.error("invalid_setting", "shares", format!("The shares total {total}, and must total 100."));
        }
        if self.sticky && subject_text(site.rule).is_none() {
            let message = "Without a subject on the strategy, a customer can't be kept in one group.";
            site.report(Fault::warning("no_subject", message).at("sticky"));
        }
        let ends = self.shares.values().scan(0.0, |so_far, share| Some(*so_far + share).inspect(|end| *so_far = *end));
        let split = Splitting { ends: ends.collect(), sticky: self.sticky, salt: salt(site) };
        Some(choosing(site, self.shares.keys().map(|shape| pointer("shares", shape)), split))
    }
}

struct Splitting {
    /// Where each input's share ends.
    ends: Vec<f64>,
    sticky: bool,
    salt: u64,
}

impl Step for Splitting {
    fn choose(&self, round: &mut Round<'_>) -> Option<Vec<BooleanBuffer>> {
        let total = *self.ends.last()?;
        let input = |(subject, identity): (Option<&str>, &u64)| {
            let hash = match subject.filter(|_| self.sticky) {
                Some(subject) => mix_text(self.salt, subject),
                None => mix(mix(round.clock.seed, self.salt), *identity),
            };
            let point = (hash >> 12) as f64 / (1u64 << 52) as f64 * total;
            self.ends.partition_point(|end| *end <= point)
        };
        let subjects = round.subjects.array().as_string_view();
        let inputs: Vec<usize> = subjects.iter().zip(round.customers.ids.identities()).map(input).collect();
        let takers = |input| BooleanBuffer::collect_bool(inputs.len(), |customer| inputs[customer] == input);
        Some((0..self.ends.len()).map(|input| &takers(input) & &round.wanted).collect())
    }

    fn explain_choice(&self, round: &mut Round<'_>) -> Vec<String> {
        let subject = round.subjects.array().as_string_view().iter().next().flatten().filter(|_| self.sticky);
        let always = |subject| format!("The subject {subject} always falls in the same share");
        vec![subject.map_or_else(|| "The share is drawn for each decision".into(), always)]
    }
}
