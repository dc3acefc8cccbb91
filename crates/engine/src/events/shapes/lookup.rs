use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use flowloom_expr::{Failures, Frame, Program, Scope};
use flowloom_model::fields::{Assignments, Expression, KeyPairs, RuleRef};
use flowloom_model::types::property_reference;
use flowloom_model::{Error, Result, SchemaRef};
use flowloom_records::Selection;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{task, unread_by};
use crate::events::Part;
use crate::events::round::{Events, Round, Stage};
use crate::events::strategy::{Maker, Strategy, maker};
use crate::exec::Setup;
use crate::matching::{Matcher, Matching, Pairs};
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Lookup>("lookup", "Lookup", "search", Family::Combine).starting_as(r#"{"class": "", "on": {}}"#);

/// Adds values from static data, such as a customer's plan. The data flow says where that data comes from.
#[derive(Deserialize, JsonSchema)]
struct Lookup {
    /// The class of the static records.
    #[schemars(extend("x-rule" = "class"))]
    class: RuleRef,
    /// All pairs must be equal. The first matching record is taken; without one, its values are null.
    #[schemars(title = "Match on")]
    on: KeyPairs,
    /// Secondary.Name reads the static record. Without any, all properties that the event lacks are added.
    #[serde(default)]
    #[schemars(title = "Add")]
    set: Assignments,
}

impl Shape for Lookup {
    fn summary(&self) -> String {
        if self.on.0.is_empty() {
            self.class.to_string()
        } else {
            format!("{} by {}", &*self.class, Matching::summary(&self.on))
        }
    }

    fn plan(mut self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        site.opens("class", &self.class);
        let class = site.class(&self.class, "class");
        let pairs = Pairs::required(site, &self.on, &class);
        let scope = Scope { secondary: Some(class.clone()), ..site.input_scope() };
        site.offer("set", &scope);
        // Entries that the shape makes up are written nowhere.
        let takes_all = self.set.0.is_empty();
        site.compiler.home.take_if(|_| takes_all);
        if takes_all {
            flowloom_model::notes::match_schemas(&site.input, &class, flowloom_model::notes::Match::Merged);
            let lacking = class.names().filter(|name| site.input.index_of(name).is_none()).map(property_reference);
            self.set.0.extend(lacking.map(|property| (property.clone(), Expression(format!("Secondary{property}")))));
        }
        let set = site.compiler.assignments("set", &self.set, &scope, None);
        let mut output = set.schema().clone();
        Arc::make_mut(&mut output).incomplete |= class.incomplete;
        if takes_all {
            let added = class.fields.iter().filter(|field| site.input.index_of(&field.name).is_none());
            let fields = &mut Arc::make_mut(&mut output).fields;
            fields.clone_from(&site.input.fields);
            fields.extend(added.cloned());
        }
        let (changed, unread) = (set.changed(), unread_by(&self.set, site, &scope, &class));
        Some(task(LookupPlan { class, pairs, set, unread }, &output).changing(changed))
    }
}

pub struct LookupPlan {
    pub class: SchemaRef,
    pub pairs: Pairs,
    set: Program,
    pub unread: Vec<usize>,
}

impl Part for LookupPlan {
    fn start(self: Arc<Self>, strategy: &Strategy, node: usize, setup: &Setup<'_>) -> Result<Option<Maker>> {
        let unbound = || Error::new(format!("the lookup {} has no static data", strategy.plan.nodes[node].place));
        let matcher = Arc::new(strategy.static_data.get(&node).ok_or_else(unbound)?.start(setup)?);
        maker(move || Finder { plan: self.clone(), matcher: matcher.clone() })
    }
}

struct Finder {
    plan: Arc<LookupPlan>,
    matcher: Arc<Matcher>,
}

impl Stage for Finder {
    fn run(&mut self, input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        if input.is_empty() {
            return Ok(input);
        }
        let (frame, mut failures) = (round.frame(&input.batch), Failures::new(input.len()));
        let matches =
            self.matcher.find_in(&frame, &BooleanBuffer::new_set(input.len()), round.context, &mut failures)?;
        let firsts = (0..input.len()).map(|row| matches.rows_of(row).first().copied()).collect();
        let found = input.batch.with_columns(matches.columns(&mut Selection::new(firsts)));
        let output = self.plan.set.run(&Frame { secondary: Some(&found), ..frame }, None, &mut failures);
        Ok(round.survivors(&input, &failures, input.with_batch(output)))
    }
}
