//! Checks each rule of a catalog at most once, and answers questions from the result.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use flowloom_expr::Probe;
use flowloom_model::data_set::DataSet;
use flowloom_model::text::name_hint;
use flowloom_model::{Catalog, Diagnostic, Error, Fault, Result, Rule, bail};

use crate::business;
use crate::exec::Job;
use crate::plan::Plan;
use crate::rules;
use crate::view::Analysis;

/// How deep rules may call each other.
const MAX_CALL_DEPTH: usize = 32;

#[derive(Default)]
pub struct Checked {
    pub analysis: Analysis,
    /// The rules that it names itself.
    pub uses: Vec<Arc<Rule>>,
    /// For a flow, and for a data set or a report that can be read.
    pub plan: Option<Arc<Plan>>,
    /// For a data set that is stored outside its rule.
    pub stored: Option<crate::plan::DataSetUse>,
    /// For each shape, the shapes that it reads, side inputs included.
    pub reads: HashMap<String, Vec<String>>,
    /// The scopes of the fields in focus.
    pub probes: Vec<Probe>,
    /// For a business rule, which is planned anew for each use.
    pub business: Option<business::Planner>,
    /// For a text analyzer.
    pub analyzer: Option<Arc<crate::text::Blueprint>>,
    /// Its uses of business rules.
    pub placed: Vec<business::Placed>,
}

impl Checked {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.analysis.diagnostics.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// The index of the shape's own node.
    pub fn node_of(&self, shape: &str) -> Option<usize> {
        self.plan.as_ref()?.nodes.iter().position(|node| node.is_own() && node.place == shape)
    }
}

/// Whose fields the designer is asking about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Focus<'a> {
    Nothing,
    Rule,
    Shape(&'a str),
}

pub struct Checker<'a> {
    pub(crate) catalog: &'a Catalog,
    /// A rule that is being checked has an empty entry.
    checked: RefCell<HashMap<String, Option<Rc<Checked>>>>,
    depth: Cell<usize>,
    /// The properties of each managed store's class, by its name, once the calling shape is planned.
    pub(crate) managed: RefCell<HashMap<String, flowloom_model::SchemaRef>>,
    /// By each text that is a setting of a shape, the positions of the rules that have it.
    naming: OnceCell<HashMap<String, Vec<usize>>>,
    project_rules: OnceCell<Vec<Arc<Rule>>>,
    pub(crate) is_promoting: bool,
    pub(crate) explains: bool,
}

impl<'a> Checker<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            checked: RefCell::default(),
            depth: Cell::new(0),
            managed: RefCell::default(),
            naming: OnceCell::new(),
            project_rules: OnceCell::new(),
            is_promoting: false,
            explains: false,
        }
    }

    /// To this one, a callee in a target or a client that is named outright is not among the rules in use.
    pub fn for_promotion(catalog: &'a Catalog) -> Self {
        Self { is_promoting: true, ..Self::new(catalog) }
    }

    pub fn check(&self, rule: &Arc<Rule>) -> Analysis {
        let checked = self.checked(rule);
        let mut analysis = checked.analysis.clone();
        if let Some(planner) = checked.business {
            let is_new = |found: &Diagnostic| !checked.errors().any(|error| error.field == found.field);
            let as_used = business::as_used(self, rule, planner, Focus::Nothing).analysis.diagnostics;
            analysis.diagnostics.extend(as_used.into_iter().filter(is_new));
        }
        analysis
    }

    /// The rule and all that it uses.
    pub fn uses(&self, rule: &Arc<Rule>) -> Vec<Arc<Rule>> {
        self.used_by(std::slice::from_ref(rule))
    }

    /// The rules and all that they use.
    pub fn used_by(&self, rules: &[Arc<Rule>]) -> Vec<Arc<Rule>> {
        let (mut seen, mut next) = (HashSet::new(), 0);
        let mut all: Vec<Arc<Rule>> = rules.iter().filter(|rule| seen.insert(rule.id.clone())).cloned().collect();
        while let Some(user) = all.get(next).cloned() {
            all.extend(self.checked(&user).uses.iter().filter(|used| seen.insert(used.id.clone())).cloned());
            next += 1;
        }
        all.retain(|used| !used.is_built_in() && !used.is_managed());
        // Between namesakes the project's order of rulesets decides, so it has to come along.
        let mut names = HashSet::new();
        if !all.iter().all(|rule| names.insert((rule.rule_type(), rule.name()))) {
            all.extend_from_slice(self.project_rules());
        }
        all
    }

    pub(crate) fn project_rules(&self) -> &[Arc<Rule>] {
        let find = || self.catalog.rules().iter().filter(|rule| rule.rule_type() == "project").cloned().collect();
        self.project_rules.get_or_init(find)
    }

    /// The rules with a shape that may use this one, without checking any.
    pub(crate) fn possible_users(&self, rule: &Rule) -> impl Iterator<Item = &'a Arc<Rule>> {
        let naming = self.naming.get_or_init(|| {
            let mut naming: HashMap<String, Vec<usize>> = HashMap::new();
            for (position, user) in self.catalog.rules().iter().enumerate() {
                let shapes = crate::events::shapes_of(user).iter().filter_map(|shape| shape.as_object());
                let texts: HashSet<&str> = shapes.flat_map(|it| it.values()).filter_map(|it| it.as_str()).collect();
                texts.into_iter().for_each(|text| naming.entry(text.into()).or_default().push(position));
            }
            naming
        });
        let manager = self.catalog.manager_of(rule).map(|(flow, _)| flow);
        manager.into_iter().chain(naming.get(rule.name()).into_iter().flatten().map(|at| &self.catalog.rules()[*at]))
    }

    /// What each `${Name}` in a rule gives when a run sets no parameter.
    pub fn default_texts(&self, rule: &Rule) -> flowloom_records::host::ParameterTexts {
        let declared = flowloom_expr::Compiler::new(self.catalog, "").parameters(rule);
        let text = |(name, default): (&str, &Option<arrow::array::ArrayRef>)| {
            Some((name.to_owned(), flowloom_records::scalar_write::text_of(default.as_ref()?, 0)?))
        };
        declared.schema.names().zip(&declared.defaults).filter_map(text).chain(declared.place.clone()).collect()
    }

    /// A sound file, table or store.
    pub fn data_set(&self, rule: &Arc<Rule>) -> Option<Arc<DataSet>> {
        let checked = self.checked(rule);
        checked
            .stored
            .as_ref()
            .filter(|_| checked.errors().next().is_none())
            .map(|used| used.as_stored.as_ref().unwrap_or(&used.data_set).clone())
    }

    /// What a data set's records have. [`Checker::data_set`] has the stored names inside pages and lists.
    pub fn record_schema(&self, rule: &Arc<Rule>) -> Option<flowloom_model::SchemaRef> {
        self.checked(rule).stored.as_ref()?.data_set.schema.clone()
    }

    /// A flow to run, or a data set or a report to browse.
    pub fn job(&self, rule: &Arc<Rule>) -> Result<Job> {
        let checked = self.checked(rule);
        refuse(rule, checked.errors())?;
        job(rule, &checked, None)
    }

    /// Only errors at or above the shape refuse.
    pub fn preview_job(&self, rule: &Arc<Rule>, shape: &str) -> Result<Job> {
        if rule.rule_type() == "strategy" {
            return Ok(self.strategy_preview(rule, shape, crate::Customers::default())?.0);
        }
        let checked = self.checked(rule);
        self.refuse_above(rule, &checked, shape)?;
        if rule.rule_type() == crate::events::RULE_TYPE {
            return crate::events::preview_job(self, rule, Some(shape));
        }
        match checked.node_of(shape) {
            Some(node) => job(rule, &checked, Some(node)),
            None => bail!("{} has no shape called {shape} that has records", rule.name()),
        }
    }

    /// Refuses with the errors at or above a shape, and where there is no such shape.
    pub(crate) fn refuse_above(&self, rule: &Rule, checked: &Checked, shape: &str) -> Result<()> {
        let (mut above, mut waiting) = (HashSet::new(), vec![shape]);
        while let Some(next) = waiting.pop() {
            if above.insert(next) {
                waiting.extend(checked.reads.get(next).into_iter().flatten().map(String::as_str));
            }
        }
        let in_the_way = |error: &&Diagnostic| match &error.shape {
            Some(shape) => above.contains(shape.as_str()),
            None => !matches!(error.code, "no_destination" | "invalid_shape"),
        };
        refuse(rule, checked.errors().filter(in_the_way))?;
        if !checked.reads.contains_key(shape) {
            let hint = name_hint(shape, checked.reads.keys().map(String::as_str));
            bail!("{} has no shape called {shape}{hint}", rule.name());
        }
        Ok(())
    }

    pub(crate) fn checked(&self, rule: &Arc<Rule>) -> Rc<Checked> {
        if let Some(Some(checked)) = self.checked.borrow().get(&rule.id) {
            return checked.clone();
        }
        self.check_with(rule, Focus::Nothing)
    }

    pub(crate) fn check_with(&self, rule: &Arc<Rule>, focus: Focus<'_>) -> Rc<Checked> {
        let manager = self.catalog.manager_of(rule).map(|(flow, _)| flow);
        if let Some(flow) = manager.filter(|flow| !self.checked.borrow().contains_key(&flow.id)) {
            self.checked(flow);
        }
        self.checked.borrow_mut().insert(rule.id.clone(), None);
        self.depth.set(self.depth.get() + 1);
        let checked = Rc::new(rules::check(self, rule, focus));
        self.depth.set(self.depth.get() - 1);
        self.checked.borrow_mut().insert(rule.id.clone(), Some(checked.clone()));
        checked
    }

    /// A rule that the one being checked calls, unless it has errors or leads back to its caller.
    pub(crate) fn callee(&self, rule: &Arc<Rule>) -> Result<Rc<Checked>, Fault> {
        let (noun, name) = (rule.rule_type().replace('_', " "), rule.name());
        match self.checked.borrow().get(&rule.id) {
            Some(None) => {
                return Err(Fault::error("cycle", format!("The {noun} {name} would call itself, which is a cycle.")));
            }
            None if self.depth.get() >= MAX_CALL_DEPTH => {
                return Err(Fault::error(
                    "too_large",
                    format!("Rules can call each other {MAX_CALL_DEPTH} deep at most."),
                ));
            }
            _ => {}
        }
        let checked = self.checked(rule);
        match checked.errors().next() {
            Some(error) if error.code == "too_large" => return Err(Fault::error(error.code, &error.message)),
            Some(error) => {
                let code = if error.code == "cycle" { "cycle" } else { "rule_has_errors" };
                return Err(Fault::error(code, format!("The {noun} {name} has an error: {}", error.message)));
            }
            None => {}
        }
        Ok(checked)
    }
}

fn job(rule: &Rule, checked: &Checked, shown: Option<usize>) -> Result<Job> {
    let Some(plan) = checked.plan.clone().filter(|_| !matches!(rule.rule_type(), "strategy" | "event_strategy")) else {
        match rule.rule_type() {
            "activity" => bail!("the activity {} reads properties, so it needs a class to run by itself", rule.name()),
            "data_set" => bail!("the data set {} has no class, so it can only be written", rule.name()),
            other => bail!("{} is a {}, which has no records", rule.name(), other.replace('_', " ")),
        }
    };
    let shapes = checked.analysis.shapes.iter().map(|shape| shape.id.clone());
    let drawn: HashSet<&str> = plan.nodes.iter().filter(|node| node.is_own()).map(|node| node.place.as_str()).collect();
    Ok(Job {
        is_sound: checked.errors().next().is_none(),
        shapes: shapes.filter(|id| drawn.contains(id.as_str())).collect(),
        plan: plan.clone(),
        shown,
        observer: None,
    })
}

pub(crate) fn refuse<'a>(rule: &Rule, errors: impl Iterator<Item = &'a Diagnostic>) -> Result<()> {
    let line = |error: &Diagnostic| match &error.shape {
        Some(shape) => format!("\n  {shape}: {}", error.message),
        None => format!("\n  {}", error.message),
    };
    let lines: String = errors.map(line).collect();
    if lines.is_empty() { Ok(()) } else { Err(Error::new(format!("{} has errors:{lines}", rule.name()))) }
}
