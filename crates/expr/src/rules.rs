//! Calls to when rules and data transforms. Each is compiled into its caller, against the record that it gets there.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_model::fields::Arguments;
use flowloom_model::rule::{RuleHeader, WhenSettings};
use flowloom_model::steps::TransformSettings;
use flowloom_model::{Edit, Fault, Field, JsonObject, Rule, Schema, SchemaRef, Type, did_you_mean, pointer, settings};
use flowloom_records::json_read::ValueReader;

use crate::compiler::{Site, TOO_DEEP};
use crate::functions::Call;
use crate::kernels::{booleans, truth};
use crate::slip::{Checked, Slip};
use crate::{Compiler, Expr, Program, Scope};

/// How many bytes of rules one shape may call, counting each call. Rules that call others twice double the work.
const MAX_INLINED: usize = 4_000_000;
/// What a call counts for, however small its rule.
const LEAST_CALL: usize = 400;
/// The nesting that a call counts for.
const CALL_LEVELS: usize = 4;

/// The code and the message of the fault that keeps a rule from being called.
type Refusal = (&'static str, String);

/// The parameters that a rule declares.
#[derive(Debug, Clone)]
pub struct Parameters {
    pub schema: SchemaRef,
    /// One row each.
    pub defaults: Vec<Option<ArrayRef>>,
    /// Where the rule sits: `DDE_Client`, `DDE_Target` and `DDE_Rule`.
    pub place: BTreeMap<String, String>,
}

impl Compiler<'_> {
    pub fn parameters(&mut self, rule: &Rule) -> Parameters {
        // Faults in the header's form are reported by whoever checks the rule.
        let mut malformed = Vec::new();
        let only: JsonObject = rule
            .body
            .get_key_value("parameters")
            .map(|(key, value)| (key.clone(), value.clone()))
            .into_iter()
            .collect();
        let header: Option<RuleHeader> = settings::read(&only, &[], &mut malformed);
        let (mut fields, mut defaults, place) = (Vec::new(), Vec::new(), self.catalog.place_of(rule.name()));
        for (name, declared) in header.unwrap_or_default().parameters {
            let field = pointer("parameters", &name);
            let ty = self.catalog.parse_type(&declared.ty, &pointer(&field, "type")).unwrap_or_else(|fault| {
                self.faults.push(fault);
                Type::Unknown
            });
            let mut read = |json: String, what: String, is_default: bool| {
                let mut reader = ValueReader::new(&ty, 1);
                if let (Err(reason), false) = (reader.push(&json), ty == Type::Unknown) {
                    let message = format!("{what} does not fit: {reason}.");
                    self.faults.push(Fault::error("invalid_setting", message).at(pointer(&field, "default")));
                }
                if let Some(value) = ty.pages().and_then(|_| serde_json::from_str(&json).ok()) {
                    let strays = crate::stray_keys(&pointer(&field, "default"), &value, &ty).into_iter();
                    // A fix would edit the rule, which does not hold a target's value.
                    self.faults.extend(strays.map(|stray| match is_default {
                        true => stray,
                        false => Fault { message: format!("{what}: {}", stray.message), fix: None, ..stray },
                    }));
                }
                reader.finish()
            };
            let default =
                declared.default.map(|default| read(default.to_string(), format!("The default of {name}"), true));
            let of_target = place.get(&name).map(String::as_str).or(self.catalog.target_value(&name)).map(|text| {
                let json = if ty.is_scalar() { serde_json::Value::from(text).to_string() } else { text.trim().into() };
                read(json, format!("The value of {name} in the target {}", self.catalog.target()), false)
            });
            defaults.push(of_target.or(default));
            fields.push(Field::new(name, ty));
        }
        Parameters {
            schema: Arc::new(Schema { class: None, fields: fields.into(), incomplete: !malformed.is_empty() }),
            defaults,
            place,
        }
    }

    /// Checks the parameters and settings of a when rule or a data transform, on its own class.
    pub fn rule(&mut self, rule: &Arc<Rule>) {
        let class = rule.class().and_then(|class| self.catalog.class(class));
        let record = class.map_or_else(Schema::unknown, |class| class.schema.clone());
        self.calling.push(rule.clone());
        let mut parameters = self.parameters(rule).schema;
        if rule.rule_type() == "when" {
            // It may also read the parameters of its callers.
            Arc::make_mut(&mut parameters).incomplete = true;
            self.condition_of(rule, &Scope::new(record, parameters));
        } else {
            self.steps_of(rule, &Scope::new(record, parameters));
        }
        self.calling.pop();
    }

    fn condition_of(&mut self, rule: &Rule, scope: &Scope) -> Expr {
        let Some(WhenSettings { condition }) = settings::read(&rule.body, RuleHeader::KEYS, &mut self.faults) else {
            self.probe("condition", scope, |_| {});
            return Expr::unknown();
        };
        self.condition("condition", &condition, scope)
    }

    fn steps_of(&mut self, rule: &Rule, scope: &Scope) -> Program {
        match settings::read(&rule.body, RuleHeader::KEYS, &mut self.faults) {
            Some(TransformSettings { steps }) => self.steps("steps", &steps, scope),
            None => Program::broken(&scope.record),
        }
    }

    pub(crate) fn when(&mut self, call: &Call, site: &Site) -> Checked<Expr> {
        let scope = site.scope;
        let Some(name) = call.constant_text(0) else {
            return Err(call.invalid(0, "Write the name of the when rule between double quotes."));
        };
        let customer = scope.primary.as_ref().filter(|_| scope.when_tests == crate::WhenTests::Primary);
        let scope = &customer.map_or_else(
            || scope.clone(),
            |customer| Scope { when_tests: crate::WhenTests::PrimaryAsRecord, ..scope.with_record(customer) },
        );
        let catalog = self.catalog;
        let class = scope.record.class.as_deref();
        let found = catalog.resolve("when", name, class);
        self.note_when(site, &call.spans[0], name, found);
        let Some(rule) = found else {
            if self.may_resolve_later("when", name, &scope.record) {
                return Ok(Expr::unknown());
            }
            let reason = catalog.require("when", name, class, "").err().map(|fault| fault.message);
            let meant = did_you_mean(name, catalog.names_of("when")).filter(|meant| *meant != name);
            let slip = Slip::new("unknown_rule", &call.spans[0], reason.unwrap_or_default());
            return Err(slip.suggesting(meant.map(serde_json::Value::from)));
        };
        let condition = self.inline(rule, |compiler| {
            let parameters = compiler.parameters(rule);
            compiler.when_parameters.push(parameters);
            let condition = compiler.condition_of(rule, scope);
            compiler.when_parameters.pop();
            condition
        });
        let condition = condition.map_err(|(code, message)| Slip::new(code, &call.span, message))?;
        let wording = condition.wording.clone();
        let mut holds =
            Expr::call(Type::Boolean, &call.quote, vec![condition], |values, _| booleans(truth(&values[0])));
        holds.wording = wording;
        Ok(holds)
    }

    /// Whether the rule is only out of reach because the record's class is not known here.
    fn may_resolve_later(&mut self, rule_type: &str, name: &str, record: &Schema) -> bool {
        if !record.incomplete || record.class.is_some() {
            return false;
        }
        let namesakes: Vec<_> = self.catalog.namesakes(rule_type, name).collect();
        namesakes.iter().for_each(|rule| self.note_use(rule));
        !namesakes.is_empty()
    }

    /// `Param.DDE_Target` and the like, which are known before anything runs.
    pub(crate) fn place_parameter(&self, name: &str) -> Option<String> {
        self.catalog.place_of(self.calling.last().map_or(&self.rule_name, |rule| rule.name())).remove(name)
    }

    /// Inside when rules, a parameter is its default, else the caller's parameter, else null.
    pub(crate) fn when_parameter(&self, name: &str, callers: &Schema) -> Option<Expr> {
        let mut declared = self.when_parameters.iter().rev().filter_map(|parameters| {
            let index = parameters.schema.index_of(name)?;
            Some((parameters.schema.fields[index].ty.clone(), parameters.defaults[index].clone()))
        });
        let default = declared.clone().find_map(|(ty, default)| Some(Expr::constant(ty, default?)));
        default.or_else(|| declared.next().filter(|_| callers.index_of(name).is_none()).map(|(ty, _)| Expr::unset(ty)))
    }

    /// Calls a data transform. Its errors, or a cycle, become one error at `rule_field`.
    pub fn transform(
        &mut self,
        rule_field: &str,
        name: &str,
        arguments_field: &str,
        arguments: &Arguments,
        scope: &Scope,
    ) -> Program {
        let found = self.require("data_transform", name, scope.record.class.as_deref(), rule_field);
        let declared = found.as_ref().ok().map(|rule| self.apart(|compiler| compiler.parameters(rule)).0);
        let declared =
            declared.unwrap_or(Parameters { schema: Schema::unknown(), defaults: Vec::new(), place: BTreeMap::new() });
        let values = self.arguments(arguments_field, arguments, &declared, name, scope);
        let inside = Scope::new(scope.record.clone(), declared.schema);
        let body = match found {
            Ok(rule) => self
                .inline(rule, |compiler| compiler.steps_of(rule, &inside))
                .map_err(|(code, message)| Fault::error(code, message)),
            Err(_) if self.may_resolve_later("data_transform", name, &scope.record) => {
                Ok(Program::broken(&scope.record))
            }
            Err(fault) => Err(fault),
        };
        body.map(|body| body.called_with(values)).unwrap_or_else(|fault| {
            self.faults.push(fault.at(rule_field));
            Program::broken(&scope.record)
        })
    }

    /// A value for each declared parameter.
    pub(crate) fn arguments(
        &mut self,
        field: &str,
        given: &Arguments,
        declared: &Parameters,
        callee: &str,
        scope: &Scope,
    ) -> Vec<Expr> {
        let schema = &declared.schema;
        self.probe(field, scope, |probe| probe.arguments = Some(schema.clone()));
        let mut misspelt = Vec::new();
        for (name, text) in given.0.iter().filter(|(name, _)| schema.index_of(name).is_none()) {
            let field = pointer(field, name);
            self.expression(&field, text, scope);
            if !schema.incomplete {
                let meant = did_you_mean(name, schema.names());
                let fault = Fault::error("unknown_key", format!("{callee} has no parameter called {name}.")).at(&field);
                self.faults
                    .push(fault.with_fix(format!("Remove {name}"), Edit::Remove { field }).suggesting_key(meant));
                misspelt.extend(meant);
            }
        }
        let value = |(Field { name, ty }, default): (&Field, &Option<ArrayRef>)| match (given.0.get(&**name), default) {
            (Some(text), _) => self.expression_as(&pointer(field, name), text, scope, ty),
            (None, Some(default)) => Expr::constant(ty.clone(), default.clone()),
            (None, None) => {
                if !misspelt.contains(&&**name) {
                    let message = format!("{callee} needs a value for its parameter {name}, which has no default.");
                    self.faults.push(Fault::error("missing_setting", message).at(pointer(field, name)));
                }
                Expr::unknown()
            }
        };
        schema.fields.iter().zip(&declared.defaults).map(value).collect()
    }

    fn note_use(&mut self, rule: &Arc<Rule>) {
        if self.called.insert(rule.id.clone()) {
            self.uses.push(rule.clone());
        }
    }

    /// Compiles a called rule with `body`, or gives the one fault that says why it can't be called.
    fn inline<T>(&mut self, rule: &Arc<Rule>, body: impl FnOnce(&mut Self) -> T) -> Result<T, Refusal> {
        self.note_use(rule);
        if let Some(start) = self.calling.iter().position(|caller| caller.id == rule.id) {
            let names: Vec<&str> = self.calling[start..].iter().chain([rule]).map(|rule| rule.name()).collect();
            return Err(("cycle", format!("Rules can't call each other in a cycle: {}.", names.join(" → "))));
        }
        if self.inlined <= MAX_INLINED {
            self.inlined += serde_json::to_vec(&rule.body).map_or(0, |json| json.len()).max(LEAST_CALL);
        }
        if self.inlined > MAX_INLINED {
            let message = "The rules that are called here come to more than 4 MB or 10,000 calls. Call fewer of them.";
            return Err(("too_large", message.into()));
        }
        let compiled = self.nested(CALL_LEVELS, |compiler| {
            if let Some(fault) = compiler.verdict(rule) {
                return Err(blame(rule, "has errors", fault));
            }
            compiler.calling.push(rule.clone());
            let (value, fault) = compiler.apart(body);
            compiler.calling.pop();
            fault.map_or(Ok(value), |fault| Err(blame(rule, "does not fit this record", fault)))
        });
        compiled.unwrap_or_else(|| Err(("too_large", TOO_DEEP.into())))
    }

    /// The first error that the rule has of its own.
    fn verdict(&mut self, rule: &Arc<Rule>) -> Option<Fault> {
        if let Some(verdict) = self.verdicts.get(&rule.id) {
            return verdict.clone();
        }
        let callers = std::mem::take(&mut self.when_parameters);
        let ((), verdict) = self.apart(|compiler| {
            settings::read_part::<RuleHeader>(&rule.body, &mut compiler.faults);
            compiler.rule(rule);
        });
        self.when_parameters = callers;
        self.verdicts.insert(rule.id.clone(), verdict.clone());
        verdict
    }

    /// Does work in another rule, whose fields are not this one's. Gives its first error.
    fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Option<Fault>) {
        let (faults, probes) = (std::mem::take(&mut self.faults), self.probes.take());
        let effects = self.effects.take();
        let result = work(self);
        (self.probes, self.effects) = (probes, effects);
        (result, std::mem::replace(&mut self.faults, faults).into_iter().find(Fault::is_error))
    }
}

fn blame(rule: &Rule, trouble: &str, fault: Fault) -> Refusal {
    if matches!(fault.code, "cycle" | "too_large") {
        return (fault.code, fault.message);
    }
    let noun = if rule.rule_type() == "when" { "when rule" } else { "data transform" };
    ("rule_has_errors", format!("The {noun} {} {trouble}: {}", rule.name(), fault.message))
}
