//! Where one shape, or one rule without shapes, is planned: it collects the faults and the rules in use.

use std::rc::Rc;
use std::sync::Arc;

use flowloom_expr::{Compiler, Parameters, Projection, Scope};
use flowloom_model::notes::{self, Note, Place, Tie};
use flowloom_model::placement::PLACE_PARAMETERS;
use flowloom_model::settings::{self, Settings};
use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Catalog, Fault, JsonObject, Rule, Schema, SchemaRef, Type, did_you_mean};

use crate::checker::{Checked, Checker};

pub struct Site<'a> {
    pub checker: &'a Checker<'a>,
    pub rule: &'a Arc<Rule>,
    pub parameters: Arc<Parameters>,
    /// What `Primary` reads throughout the rule.
    pub primary: Option<SchemaRef>,
    /// The business rules that are used here.
    pub placed: Vec<crate::business::Placed>,
    pub compiler: Compiler<'a>,
}

impl<'a> Site<'a> {
    pub fn new(
        checker: &'a Checker<'a>,
        rule: &'a Arc<Rule>,
        parameters: &Arc<Parameters>,
        shape: &str,
        in_focus: bool,
    ) -> Self {
        let mut compiler = Compiler::new(checker.catalog, &format!("{}/{shape}", rule.stored_name()));
        compiler.home = notes::is_listening().then(|| Place { rule: rule.clone(), shape: None });
        compiler.probes = in_focus.then(Vec::new);
        compiler.rule_name = rule.name().into();
        compiler.explains = checker.explains;
        Self { checker, rule, parameters: parameters.clone(), primary: None, placed: Vec::new(), compiler }
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.checker.catalog
    }

    pub fn scope(&self, record: &SchemaRef) -> Scope {
        let when_tests =
            if self.primary.is_some() { flowloom_expr::WhenTests::Primary } else { flowloom_expr::WhenTests::Record };
        Scope {
            primary: self.primary.clone(),
            when_tests,
            ..Scope::new(record.clone(), self.parameters.schema.clone())
        }
    }

    /// Tells the designer what a field can read, also while it is empty. The empty pointer stands for all fields.
    pub fn offer(&mut self, field: &str, scope: &Scope) {
        if let Some(probes) = &mut self.compiler.probes {
            probes.push(crate::assist::plain_probe(field, scope.clone()));
        }
    }

    pub fn report(&mut self, fault: Fault) {
        self.compiler.faults.push(fault);
    }

    pub fn error(&mut self, code: &'static str, field: &str, message: impl std::fmt::Display) {
        self.report(Fault::error(code, message).at(field));
    }

    pub fn or_report<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.report(fault)).ok()
    }

    /// Reads settings. The rules that they name count as used even when the settings are too broken to plan.
    pub fn read<T: Settings>(&mut self, object: &JsonObject, others: &[&str]) -> Option<T> {
        let read = settings::read(object, others, &mut self.compiler.faults);
        if read.is_none() {
            let schema = settings::schema_of::<T>();
            let named = |(key, name): (&String, &serde_json::Value)| {
                let rule_type = schema["properties"][key]["x-rule"].as_str()?;
                self.compiler.require(rule_type, name.as_str()?, self.rule.class(), key).ok()
            };
            let named: Vec<Arc<Rule>> = object.iter().filter_map(named).cloned().collect();
            self.compiler.uses.extend(named);
        }
        read
    }

    /// Finds a rule that is visible from everywhere.
    pub fn require(&mut self, rule_type: &str, name: &str, field: &str) -> Option<&'a Arc<Rule>> {
        self.require_from(self.rule.class(), rule_type, name, field)
    }

    /// Finds the rule that is nearest to a class.
    pub fn require_from(
        &mut self,
        class: Option<&str>,
        rule_type: &str,
        name: &str,
        field: &str,
    ) -> Option<&'a Arc<Rule>> {
        let rule = self.or_report(self.compiler.require(rule_type, name, class, field))?;
        self.compiler.uses.push(rule.clone());
        Some(rule)
    }

    /// A sound rule that `field` names.
    pub fn callee(&mut self, rule_type: &str, name: &str, field: &str) -> Option<Rc<Checked>> {
        let rule = self.require(rule_type, name, field)?;
        self.or_report(self.checker.callee(rule).map_err(|fault| fault.at(field)))
    }

    /// The properties of a class that `field` names. They are unknown when there is no such sound class.
    pub fn class(&mut self, name: &str, field: &str) -> SchemaRef {
        let class = self.callee("class", name, field).and_then(|_| self.catalog().class(name));
        if let Some(schema) = class.as_ref().and_then(|class| crate::calls::managed_schema(self, &class.rule, field)) {
            return schema;
        }
        class.map_or_else(Schema::unknown, |class| class.schema.clone())
    }

    /// The properties of the class that the rule applies to. A class that is missing is marked on the rule itself.
    pub fn own_class(&mut self) -> Option<SchemaRef> {
        let name = self.rule.class()?;
        let field = if self.rule.rule_type() == "data_flow" { "" } else { "class" };
        Some(if self.catalog().class(name).is_some() { self.class(name, field) } else { Schema::unknown() })
    }

    /// Matches records to a schema by property name, and marks the properties whose types don't fit.
    pub fn projection(&mut self, from: &Schema, to: &Schema, field: &str) -> Projection {
        let (projection, clashes) = Projection::new(from, to);
        for clash in clashes {
            let message = format!(
                "{} is {} here, which does not fit {} in {}. Convert it first.",
                clash.name,
                clash.from,
                clash.to,
                to.class_label()
            );
            self.error("type_clash", field, message);
        }
        projection
    }

    /// Notes that a field holds records of this schema, or one, so that their keys follow a rename.
    pub fn records(&self, field: &str, schema: &SchemaRef) {
        self.compiler.note_values(field, &Type::Page(schema.clone()));
    }

    /// The markers for the keys in the rule's list of records at `field` that the schema does not have.
    pub fn stray_keys(&self, field: &str, schema: &SchemaRef) -> Vec<Fault> {
        let mut steps = field.split('/');
        let list = steps.next().and_then(|key| self.rule.body.get(key));
        let list = list.and_then(|list| list.pointer(&steps.flat_map(|step| ["/", step]).collect::<String>()));
        let ty = Type::list_of(Type::Page(schema.clone()));
        list.map(|list| flowloom_expr::stray_keys(field, list, &ty)).unwrap_or_default()
    }

    /// Notes that something outside the rules knows these properties by their names.
    pub fn tie(&self, schema: &SchemaRef, tie: Tie) {
        if let Some(place) = self.compiler.noted_place() {
            notes::note(|| Note::Tied { place, schema: schema.clone(), tie });
        }
    }

    /// The parameter names in a setting's `${...}`s.
    pub fn placeholders(&mut self, field: &str, text: &str) -> Vec<String> {
        let mut names = Vec::new();
        let expanded = template::expand(text, |placeholder| {
            if let Placeholder::Parameter(name) = placeholder
                && !PLACE_PARAMETERS.contains(&name)
            {
                names.push(name.to_owned());
            }
            Ok(String::new())
        });
        self.or_report(
            expanded.map_err(|error| Fault::error("invalid_setting", format!("In {field}, {error}.")).at(field)),
        );
        names
    }

    /// Marks each name that is not a parameter of this rule. `user` says what asks for it.
    pub fn require_parameters<'n>(&mut self, field: &str, user: &str, names: impl IntoIterator<Item = &'n String>) {
        let declared = self.parameters.schema.clone();
        for name in names.into_iter().filter(|name| declared.index_of(name).is_none() && !declared.incomplete) {
            let hint = did_you_mean(name, declared.names()).map(|meant| format!(" Did you mean {meant}?"));
            let message = format!("{user} uses ${{{name}}}, which is not a parameter of {}.", self.rule.name());
            self.error("unknown_parameter", field, message + &hint.unwrap_or_default());
        }
    }

    /// Checks a setting that may hold `${Name}`.
    pub fn template(&mut self, field: &str, text: &str) {
        let names = self.placeholders(field, text);
        self.require_parameters(field, field, &names);
    }

    /// Adds what was collected here to the rule's result.
    pub fn close(self, shape: Option<&str>, checked: &mut Checked) {
        let Compiler { faults, uses, probes, .. } = self.compiler;
        checked.analysis.diagnostics.extend(faults.into_iter().map(|fault| fault.locate(self.rule, shape)));
        checked.uses.extend(uses);
        checked.placed.extend(self.placed);
        checked.probes.extend(probes.into_iter().flatten());
    }
}
