use std::sync::Arc;

use flowloom_expr::{Compiler, Expr, Failures, Frame, Scope, Target};
use flowloom_learn::{Gives, PMML_MAX_BYTES, Pmml};
use flowloom_model::data_set::{DataSet, FileSettings, Storage};
use flowloom_model::fields::{Arguments, Template};
use flowloom_model::types::property_reference;
use flowloom_model::{Error, Result, Type, bail, did_you_mean, pointer};
use flowloom_records::arrays;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::BusinessRule;
use crate::data_sets::stored;
use crate::exec::Setup;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::site::Site;

/// Scores each record with a PMML model, and sets Propensity for a classifier or Score for a regression.
#[derive(Deserialize, JsonSchema)]
pub struct PredictiveModel {
    /// The PMML file.
    #[schemars(title = "PMML file", extend("x-widget" = "path"))]
    path: Template,
    /// An expression for each field of the model. Any other field reads the property of its name.
    #[serde(default)]
    inputs: Arguments,
    /// The class whose probability is the propensity. Without it: 1, true or yes, or else the second of two.
    #[schemars(title = "Positive class", extend("x-advanced" = true))]
    positive: Option<String>,
}

/// All that is known before the file is read.
struct Wiring {
    name: String,
    positive: Option<String>,
    given: IndexMap<String, Expr>,
    /// The record's single values by name, and then those of `Primary`.
    by_name: Vec<(Arc<str>, Expr)>,
    /// `Propensity`, and then `Score`.
    targets: [Target; 2],
    before: [Expr; 2],
}

impl BusinessRule for PredictiveModel {
    const TYPE: &'static str = "predictive_model";
    const LABEL: &'static str = "Predictive model";
    const ICON: &'static str = "chart-spline";
    const STARTER: &'static str = r#"{"path": ""}"#;

    fn plan(self, site: &mut Site<'_>, scope: &Scope) -> Task {
        if self.path.trim().is_empty() {
            site.error("missing_setting", "path", "Choose a PMML file.");
        }
        site.offer("inputs", scope);
        let input = |(name, text): (&String, &flowloom_model::fields::Expression)| {
            (name.clone(), site.compiler.expression(&pointer("inputs", name), text, scope))
        };
        let given = self.inputs.0.iter().map(input).collect();
        for (root, record) in [("", &scope.record)].into_iter().chain(scope.primary.iter().map(|it| ("Primary", it))) {
            site.tie(record, flowloom_model::notes::Tie::ModelInput(root));
        }
        let mut trial = Compiler::new(site.catalog(), "");
        let records = [("", Some(&scope.record)), ("Primary", scope.primary.as_ref())];
        let fields = records.into_iter().flat_map(|(root, record)| {
            record.into_iter().flat_map(|record| &record.fields).map(move |field| (root, field))
        });
        let read = |(root, field): (&str, &flowloom_model::Field)| {
            (field.name.clone(), trial.expression("", &format!("{root}{}", property_reference(&field.name)), scope))
        };
        let by_name = fields.filter(|(_, field)| field.ty.is_scalar()).map(read).collect();
        let before = ["Propensity", "Score"].map(|name| {
            trial.expression(
                "",
                &scope.record.index_of(name).map_or("null".into(), |_| property_reference(name)),
                scope,
            )
        });
        let propensity = site.compiler.target("path", ".Propensity", &scope.record, &Type::Double);
        let score = site.compiler.target("path", ".Score", propensity.schema(), &Type::Double);
        let (output, name) = (score.schema().clone(), site.rule.name().to_owned());
        let placeholders = site.placeholders("path", &self.path);
        let storage = Storage::File(FileSettings { path: self.path, ..FileSettings::default() });
        let file =
            DataSet { rule_id: site.rule.id.clone(), name: name.clone(), schema: None, keys: Vec::new(), storage };
        let file = stored::used(site, file, placeholders);
        let wiring =
            Arc::new(Wiring { name, positive: self.positive, given, by_name, targets: [propensity, score], before });
        let start = move |setup: &Setup<'_>| {
            let scorer = setup.once(format!("{} {wiring:p}", setup.place()), || Scorer::start(wiring.clone(), setup));
            Ok(scorer.map_err(|error| error.within(&wiring.name))? as Arc<dyn Mapping>)
        };
        let task = Task::new(Work::Map(Arc::new(start)), output).taking(&file.parameters, &file.placeholders);
        Task { data_set: Some(file), ..task }.changing(vec!["Propensity".into(), "Score".into()])
    }
}

struct Scorer {
    wiring: Arc<Wiring>,
    model: Pmml,
    inputs: Vec<Expr>,
}

impl Scorer {
    fn start(wiring: Arc<Wiring>, setup: &Setup<'_>) -> Result<Self> {
        let text = String::from_utf8(setup.read_file(PMML_MAX_BYTES as u64)?)
            .map_err(|_| Error::new("the file is not UTF-8"))?;
        let model = Pmml::parse(&text, wiring.positive.as_deref())?;
        let names = || model.inputs().iter().map(|field| &*field.name);
        if let Some((unknown, meant)) =
            wiring.given.keys().filter(|name| !names().any(|known| known == *name)).find_map(|name| {
                // Exporters leave out the fields that a model doesn't use, so only a near miss is taken for a slip.
                Some((name, did_you_mean(name, names().filter(|known| wiring.input(known).is_none()))?))
            })
        {
            bail!("the model has no field {unknown}. Did you mean {meant}?");
        }
        let input = |(index, field): (usize, &flowloom_model::Field)| match wiring.input(&field.name) {
            None => bail!("the model needs {}, which the record doesn't have; add it to inputs", field.name),
            Some(value) if !model.accepts(index, value.ty()) => {
                bail!("the model takes {} as {}, not {}", field.name, field.ty, value.ty())
            }
            Some(value) => Ok(value.clone()),
        };
        let inputs = model.inputs().iter().enumerate().map(input).collect::<Result<_>>()?;
        Ok(Self { wiring, model, inputs })
    }
}

impl Wiring {
    fn input(&self, name: &str) -> Option<&Expr> {
        self.given.get(name).or_else(|| self.by_name.iter().find(|(own, _)| **own == *name).map(|(_, value)| value))
    }
}

impl Mapping for Scorer {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        let len = frame.record.len();
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.evaluate(frame, failures)).collect();
        let scored = self.model.score(&inputs, len);
        scored.failures.into_iter().for_each(|(record, message)| failures.fail(record, message));
        let given = usize::from(matches!(self.model.gives(), Gives::Score));
        let mut record = frame.record.clone();
        for (index, (target, before)) in self.wiring.targets.iter().zip(&self.wiring.before).enumerate() {
            if index == given {
                record = target.store(&record, Arc::new(scored.values.clone()), failures);
            } else if *before.ty() == Type::Null {
                record = target.store(&record, arrays::unset(&Type::Double, len), failures);
            }
        }
        Mapped::Changed(record)
    }
}
