//! A set of rules, with class inheritance and rule resolution.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;

use crate::managed::{self, Manager};
use crate::rule::{ADAPTIVE_ANALYTICS, ClassSettings, INTERACTION_HISTORY, ProjectSettings, RuleHeader, parse_ruleset};
use crate::types::argument_of;
use crate::{Fault, Field, FieldList, Rule, Schema, SchemaRef, Type, did_you_mean, pointer, settings};

/// Rule types that resolution finds from any class.
pub const VISIBLE_EVERYWHERE: &[&str] = &["class", "data_set", "report", "propositions", "case_type", "data_flow"];
const SCALAR_NAMES: &[&str] = &["text", "integer", "decimal(2)", "double", "boolean", "date", "datetime"];
/// How deep classes may extend and embed each other.
const MAX_DEPTH: usize = 32;
/// How many properties a class may have, those of embedded pages and lists included.
const MAX_PROPERTIES: usize = 100_000;

/// A class with its inherited properties. With faults, the schema is as complete as it can be.
#[derive(Debug, Clone)]
pub struct Class {
    pub rule: Arc<Rule>,
    pub schema: SchemaRef,
    pub faults: Vec<Fault>,
    /// The ids of the classes that it extends or embeds.
    pub uses: Vec<String>,
    property_count: usize,
}

#[derive(Default)]
pub struct Catalog {
    rules: Vec<Arc<Rule>>,
    built_in: Vec<Arc<Rule>>,
    /// For each managed rule, by its id.
    managers: HashMap<String, Manager>,
    placement: Option<Arc<Rule>>,
    /// Each list is ordered by ruleset and version, the winner first.
    by_name: HashMap<String, Vec<Arc<Rule>>>,
    /// Positions among the rules and then the built-in ones. It is made when it is first needed.
    by_id: OnceLock<HashMap<String, usize>>,
    /// The rules that are stored under another name than their own.
    renamed: Vec<Arc<Rule>>,
    project: ProjectSettings,
    classes: Mutex<HashMap<String, Arc<Class>>>,
}

impl Catalog {
    pub fn new(mut rules: Vec<Arc<Rule>>) -> Self {
        let placement = rules.extract_if(.., |rule| rule.id == crate::placement::RULE_ID).last();
        let project_rules = rules.iter().filter(|rule| rule.rule_type() == "project");
        let project = project_rules.max_by_key(|rule| (parse_ruleset(rule.ruleset()).map(|set| set.1), rule.key()));
        let header = project.and_then(|rule| settings::read_part::<RuleHeader>(&rule.body, &mut Vec::new()));
        let project: ProjectSettings =
            project.and_then(|rule| settings::read_part(&rule.body, &mut Vec::new())).unwrap_or_default();
        let project = ProjectSettings { parameters: header.unwrap_or_default().parameters, ..project };
        let mut by_name: HashMap<String, Vec<Arc<Rule>>> = HashMap::new();
        for rule in &rules {
            by_name.entry(rule.name().into()).or_default().push(rule.clone());
        }
        for namesakes in by_name.values_mut().filter(|namesakes| namesakes.len() > 1) {
            namesakes.sort_by_cached_key(|rule| {
                let (name, version) = parse_ruleset(rule.ruleset()).unwrap_or((rule.ruleset(), [0; 3]));
                let listed = project.rulesets.iter().position(|listed| listed == name).unwrap_or(usize::MAX);
                (listed, Reverse(version), name.to_owned(), rule.class().map(str::to_owned))
            });
        }
        let mut built_in =
            Vec::from([INTERACTION_HISTORY, ADAPTIVE_ANALYTICS].map(|name| Arc::new(Rule::built_in(name))));
        let managed = managed::rules_of(by_name.values().flatten().filter(|rule| rule.rule_type() == "data_flow"));
        built_in.extend(managed.iter().map(|(rule, _)| rule.clone()));
        let managers = managed.into_iter().map(|(rule, manager)| (rule.id.clone(), manager)).collect();
        built_in.iter().for_each(|rule| by_name.entry(rule.name().into()).or_default().push(rule.clone()));
        let renamed = rules.iter().filter(|rule| rule.stored_name() != rule.name()).cloned().collect();
        Self { rules, built_in, managers, placement, by_name, renamed, project, ..Self::default() }
    }

    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// Where the rules sit. A catalog that is made from this one needs it among its rules.
    pub fn placement(&self) -> Option<&Arc<Rule>> {
        self.placement.as_ref()
    }

    /// The project's rules, and then the data sets that every project has and the managed rules.
    pub fn with_built_in(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.iter().chain(&self.built_in)
    }

    pub fn managed(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.built_in.iter().filter(|rule| rule.is_managed())
    }

    /// The flow and the id of the shape that a managed rule is made from.
    pub fn manager_of(&self, rule: &Rule) -> Option<(&Arc<Rule>, &str)> {
        self.managers.get(&rule.id).map(|manager| (&manager.flow, manager.shape.as_str()))
    }

    pub fn by_id(&self, id: &str) -> Option<&Arc<Rule>> {
        let positions = || self.with_built_in().enumerate().map(|(at, rule)| (rule.id.clone(), at)).collect::<Vec<_>>();
        let at = *self.by_id.get_or_init(|| positions().into_iter().rev().collect()).get(id)?;
        self.rules.get(at).or_else(|| self.built_in.get(at - self.rules.len()))
    }

    pub fn project(&self) -> &ProjectSettings {
        &self.project
    }

    /// A rule of the same type and another name that is stored under this rule's name.
    pub fn stored_in_place_of(&self, rule: &Rule) -> Option<&Arc<Rule>> {
        let name = Some(rule.stored_name()).filter(|name| *name == rule.name())?;
        self.renamed.iter().find(|other| other.stored_name() == name && other.rule_type() == rule.rule_type())
    }

    pub fn is_locked(&self, ruleset: &str) -> bool {
        self.project.locked.iter().any(|locked| locked == ruleset)
    }

    /// Every rule of this type and name, whatever its class, the winning ruleset and version first.
    pub fn namesakes<'a>(&'a self, rule_type: &str, name: &str) -> impl Iterator<Item = &'a Arc<Rule>> {
        self.by_name.get(name).into_iter().flatten().filter(move |rule| rule.rule_type() == rule_type)
    }

    /// The rule that a record of `class` gets: the nearest class, then the first ruleset, then the highest version.
    pub fn resolve(&self, rule_type: &str, name: &str, class: Option<&str>) -> Option<&Arc<Rule>> {
        let lineage = class.map(|class| self.lineage(class)).unwrap_or_default();
        let distance = |rule: &Rule| match rule.class() {
            None => Some(lineage.len()),
            Some(own) => (lineage.iter().position(|ancestor| *ancestor == own))
                .or_else(|| VISIBLE_EVERYWHERE.contains(&rule_type).then_some(lineage.len())),
        };
        let reachable = self.namesakes(rule_type, name).filter_map(|rule| Some((distance(rule)?, rule)));
        reachable.min_by_key(|(distance, _)| *distance).map(|(_, rule)| rule)
    }

    /// An unrelated class's rule of the same name that has as good a claim as `found`, so that neither can be meant.
    fn rival_of(&self, found: &Rule, class: Option<&str>) -> Option<&Arc<Rule>> {
        let own = found.class()?;
        let is_within = |class: &str| self.lineage(class).contains(&own);
        let is_unrelated = |class: &str| !is_within(class) && !self.lineage(own).contains(&class);
        let mut peers = self.namesakes(found.rule_type(), found.name()).filter(|it| it.ruleset() == found.ruleset());
        peers
            .find(|peer| peer.id != found.id && peer.class().is_some_and(is_unrelated))
            .filter(|_| !class.is_some_and(is_within))
    }

    /// Says that a name means two rules, if it does.
    pub fn ambiguity(&self, found: &Rule, class: Option<&str>) -> Option<String> {
        let (one, other) = (found.class()?, self.rival_of(found, class)?.class()?);
        let (noun, name) = (found.rule_type().replace('_', " "), found.name());
        Some(format!("{name} is both the {noun} of {one} and that of {other}. Rename or delete one of them"))
    }

    /// Resolves a rule that `field` names, or says why it can't.
    pub fn require(&self, rule_type: &str, name: &str, class: Option<&str>, field: &str) -> Result<&Arc<Rule>, Fault> {
        let found = self.resolve(rule_type, name, class);
        if let Some(ambiguity) = found.and_then(|found| self.ambiguity(found, class)) {
            return Err(Fault::error("ambiguous_rule", format!("{ambiguity}.")).at(field));
        }
        found.ok_or_else(|| {
            let noun = if rule_type == "when" { "when rule".into() } else { rule_type.replace('_', " ") };
            let fault = |message: String| Fault::error("unknown_rule", message).at(field);
            if name.is_empty() {
                return fault(format!("Choose the {noun}."));
            }
            match self.namesakes(rule_type, name).next().and_then(|rule| rule.class()) {
                Some(own) => fault(format!(
                    "The {noun} {name} applies to {own}, and can't be used from {}.",
                    class.unwrap_or("a record without a class")
                )),
                None => fault(format!("There is no {noun} called {name}."))
                    .suggesting_value(did_you_mean(name, self.names_of(rule_type))),
            }
        })
    }

    pub fn names_of<'a>(&'a self, rule_type: &'a str) -> impl Iterator<Item = &'a str> {
        self.with_built_in().filter(move |rule| rule.rule_type() == rule_type).map(|rule| rule.name())
    }

    /// The class, then its ancestors from near to far.
    pub fn lineage<'a>(&'a self, class: &'a str) -> Vec<&'a str> {
        let mut lineage = vec![class];
        while let Some(parent) = self.class_rule(lineage[lineage.len() - 1]).and_then(|rule| self.parent_of(rule)) {
            if lineage.contains(&parent) || lineage.len() > MAX_DEPTH {
                break;
            }
            lineage.push(parent);
        }
        lineage
    }

    fn class_rule(&self, name: &str) -> Option<&Arc<Rule>> {
        self.namesakes("class", name).next()
    }

    pub fn parent_of<'a>(&self, class: &'a Rule) -> Option<&'a str> {
        let name = class.name();
        let mut prefixes = name.rmatch_indices('-').map(|(hyphen, _)| &name[..hyphen]);
        let parent = class.text("extends").or_else(|| prefixes.find(|prefix| self.class_rule(prefix).is_some()));
        // An empty `extends` turns off inheritance by prefix.
        parent.filter(|parent| !parent.is_empty())
    }

    pub fn class(&self, name: &str) -> Option<Arc<Class>> {
        self.class_rule(name).map(|rule| self.class_of(rule))
    }

    /// The class that this very rule declares, even when another version wins resolution.
    pub fn class_of(&self, rule: &Arc<Rule>) -> Arc<Class> {
        self.build_class(rule, &mut Vec::new())
    }

    /// Reads a type's name, such as `list(Account)`. The fault is placed at `field`.
    pub fn parse_type(&self, text: &str, field: &str) -> Result<Type, Fault> {
        self.type_within(text, field, &mut Building::default(), &mut Vec::new())
    }

    fn build_class(&self, rule: &Arc<Rule>, open: &mut Vec<String>) -> Arc<Class> {
        if let Some(class) = self.classes.lock().get(&rule.id) {
            return class.clone();
        }
        open.push(rule.name().into());
        let mut faults = Vec::new();
        let declared: Option<ClassSettings> = settings::read(&rule.body, RuleHeader::KEYS, &mut faults);
        let mut schema =
            Schema { class: Some(rule.name().into()), incomplete: !faults.is_empty(), ..Schema::default() };
        let mut building = Building::default();
        match self.parent_of(rule).map(|parent| self.used_class(parent, "extends", &mut building, open)) {
            Some(Ok(parent)) => schema.fields.clone_from(&parent.fields),
            Some(Err(fault)) => {
                schema.incomplete = true;
                faults.push(fault);
            }
            None => {}
        }
        let mut own = Vec::new();
        for (name, type_name) in declared.iter().flat_map(|declared| &declared.properties) {
            let field = pointer("properties", name);
            let ty = self.type_within(type_name, &field, &mut building, open).unwrap_or_else(|fault| {
                faults.push(fault);
                Type::Unknown
            });
            match schema.field(name) {
                Some(inherited) if inherited.ty != ty && ty != Type::Unknown => {
                    let message = format!("{name} is inherited as {}, so it can't be {ty} here.", inherited.ty);
                    faults.push(Fault::error("type_clash", message).at(field));
                }
                Some(_) => {}
                None if name.is_empty() => faults.push(Fault::error("no_name", "A property needs a name.").at(field)),
                None => own.push(Field::new(name.as_str(), ty)),
            }
        }
        let property_count = building.property_count + own.len();
        schema.fields.extend(own);
        if property_count > MAX_PROPERTIES {
            let message = format!("A class can have {MAX_PROPERTIES} properties at most, embedded ones included.");
            faults.push(Fault::error("too_large", message));
            schema = Schema { fields: FieldList::default(), incomplete: true, ..schema };
        }
        open.pop();
        let class = Class { rule: rule.clone(), schema: Arc::new(schema), faults, uses: building.uses, property_count };
        self.classes.lock().entry(rule.id.clone()).or_insert(Arc::new(class)).clone()
    }

    fn used_class(
        &self,
        name: &str,
        field: &str,
        building: &mut Building,
        open: &mut Vec<String>,
    ) -> Result<SchemaRef, Fault> {
        let rule = self.require("class", name, None, field)?;
        if open.iter().any(|outer| outer == name) {
            let message = format!("A class can't extend or contain itself: {} → {name}.", open.join(" → "));
            return Err(Fault::error("cycle", message).at(field));
        }
        if open.len() >= MAX_DEPTH {
            let message = format!("Classes can extend and contain each other {MAX_DEPTH} deep at most.");
            return Err(Fault::error("too_large", message).at(field));
        }
        let class = self.build_class(rule, open);
        building.uses.push(rule.id.clone());
        match class.faults.first() {
            Some(fault) if matches!(fault.code, "cycle" | "too_large") => {
                Err(Fault::error(fault.code, &fault.message).at(field))
            }
            Some(_) => Err(Fault::error("rule_has_errors", format!("The class {name} has errors.")).at(field)),
            None => {
                building.property_count += class.property_count;
                Ok(class.schema.clone())
            }
        }
    }

    fn type_within(
        &self,
        text: &str,
        field: &str,
        building: &mut Building,
        open: &mut Vec<String>,
    ) -> Result<Type, Fault> {
        let (mut item, mut lists) = (text.trim(), 0);
        while let Some(inner) = argument_of(item, "list").filter(|_| lists < MAX_DEPTH) {
            (item, lists) = (inner, lists + 1);
        }
        let class = argument_of(item, "page").or((lists > 0 && !item.contains('(')).then_some(item));
        let ty = match (Type::parse_scalar(item), class) {
            (Some(scalar), _) => scalar,
            (None, Some(class)) => Type::Page(self.used_class(class, field, building, open).map_err(|mut fault| {
                if let Some(crate::Edit::Set { value: Value::String(meant), .. }) =
                    fault.fix.as_mut().map(|fix| &mut fix.edit)
                {
                    *meant = text.replace(&format!("({class})"), &format!("({meant})"));
                }
                fault
            })?),
            (None, None) => {
                let message = format!(
                    "{text} is not a type. Use text, integer, decimal(places), double, boolean, date, datetime, \
                     page(Class) or list(Class or type)."
                );
                let meant = did_you_mean(text, SCALAR_NAMES.iter().copied());
                return Err(Fault::error("unknown_type", message).at(field).suggesting_value(meant));
            }
        };
        Ok((0..lists).fold(ty, |item, _| Type::list_of(item)))
    }
}

/// What a class has taken from other classes so far.
#[derive(Default)]
struct Building {
    uses: Vec<String>,
    property_count: usize,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn catalog(rules: Value) -> Catalog {
        let rule = |(id, body): (usize, &Value)| Rule { id: id.to_string(), body: body.as_object().unwrap().clone() };
        Catalog::new(rules.as_array().unwrap().iter().enumerate().map(rule).map(Arc::new).collect())
    }

    #[test]
    fn a_class_inherits_from_the_nearest_prefix() {
        let catalog = catalog(json!([
            {"type": "class", "name": "Bank", "properties": {"A": "text"}},
            {"type": "class", "name": "Bank-Data-Customer", "properties": {"B": "list(list(Bank))"}},
        ]));
        let schema = catalog.class("Bank-Data-Customer").unwrap().schema.clone();
        assert_eq!(schema.names().collect::<Vec<_>>(), ["A", "B"]);
        assert_eq!(schema.fields[1].ty.to_string(), "list(list(Bank))");
    }

    #[test]
    fn every_class_of_a_cycle_is_marked() {
        let catalog = catalog(json!([
            {"type": "class", "name": "A", "extends": "B"},
            {"type": "class", "name": "B", "properties": {"X": "page(A)"}},
        ]));
        assert_eq!(["A", "B"].map(|name| catalog.class(name).unwrap().faults[0].code), ["cycle"; 2]);
    }

    #[test]
    fn class_comes_before_ruleset_and_ruleset_before_version() {
        let catalog = catalog(json!([
            {"type": "when", "name": "W", "class": "P", "ruleset": "Base:09-01-01"},
            {"type": "when", "name": "W", "class": "P", "ruleset": "Site:01-01-02"},
            {"type": "when", "name": "W", "class": "P", "ruleset": "Site:01-01-10"},
            {"type": "when", "name": "W", "class": "P-C", "ruleset": "Base:01-01-01"},
            {"type": "class", "name": "P"}, {"type": "class", "name": "P-C"}, {"type": "class", "name": "P-D"},
            {"type": "project", "name": "X", "rulesets": ["Site", "Base"]},
        ]));
        let winner = |class| catalog.resolve("when", "W", Some(class)).map(|rule| rule.id.as_str());
        assert_eq!([winner("P-C"), winner("P-D"), winner("Other")], [Some("3"), Some("2"), None]);
    }
}
