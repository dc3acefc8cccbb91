//! AdaptiveAnalytics as a destination. It pairs each response with its stored decision, and the run's next commit
//! learns from it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt32Array};
use arrow::datatypes::{TimestampMicrosecondType, UInt32Type};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flowloom_expr::{Failures, Projection};
use flowloom_learn::{Model, Response, Settings};
use flowloom_model::rule::ADAPTIVE_ANALYTICS;
use flowloom_model::{Error, Fault, Result, Schema};
use flowloom_records::models::{Lessons, ModelWriter};
use flowloom_records::stream::{Lookup, Sink};
use flowloom_records::{Batch, Turn};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::{AdaptiveModel, Context, ModelCache, context_at, context_key, context_of, storage_key};
use crate::exec::{self, Operator, Setup};
use crate::plan::{Task, Work};
use crate::shapes::ShapeSite;
use crate::strategies::interactions::{self, Retrieved};
use crate::strategies::{RESULT, column};

/// A response has the properties of a context, and then these.
const OUTCOME: usize = column::CONTEXT;
const INTERACTION: usize = column::CONTEXT + 1;
/// About what a lesson takes besides its predictor values.
const LESSON_BYTES: usize = 300;

/// The project's adaptive model rules, by what their models are stored under.
type Rules = HashMap<String, AdaptiveModel>;

pub fn teaching(site: &mut ShapeSite<'_, '_>) -> Task {
    let (catalog, input, mut rules) = (site.catalog(), site.input.clone(), Rules::new());
    for rule in catalog.rules().iter().filter(|rule| rule.rule_type() == "adaptive_model") {
        let wins =
            catalog.resolve("adaptive_model", rule.name(), rule.class()).is_some_and(|winner| winner.id == rule.id);
        if wins && site.checker.callee(rule).is_ok() {
            site.compiler.uses.push(rule.clone());
            rules.extend(AdaptiveModel::of(rule).map(|model| (storage_key(catalog, rule), model)));
        }
    }
    for name in
        ["InteractionID", "Outcome"].into_iter().filter(|name| input.index_of(name).is_none() && !input.incomplete)
    {
        let message = format!("The records have no {name}, so {ADAPTIVE_ANALYTICS} can learn nothing from them.");
        site.report(Fault::warning("no_key", message).at("data_set"));
    }
    let further = RESULT.fields.iter().filter(|field| matches!(&*field.name, "Outcome" | "InteractionID"));
    let fields = RESULT.fields.iter().take(column::CONTEXT).chain(further).cloned().collect();
    let response = Schema::new(Some(ADAPTIVE_ANALYTICS.into()), fields);
    let (projection, rules) = (site.projection(&input, &response, "data_set"), Arc::new(rules));
    let home = catalog.decision_home();
    let start = move |setup: &Setup<'_>| {
        let waiting = Arc::new(Waiting {
            rules: rules.clone(),
            cache: setup.options().models.at(home.as_ref()),
            responses: Mutex::default(),
        });
        if setup.writes() {
            setup.host().learn_at_commits(&setup.place(), waiting.clone())?;
        }
        let decisions =
            setup.open_helper_lookup()?.ok_or_else(|| Error::new("the stored decisions are out of reach"))?;
        Ok(Arc::new(Teacher {
            projection: projection.clone(),
            decisions,
            waiting,
            learns: setup.writes(),
            holder: setup.holder(),
        }) as Arc<dyn Operator>)
    };
    Task {
        helpers: vec![interactions::reading(catalog)],
        teaches: true,
        ..Task::new(Work::Process(Arc::new(start)), input)
    }
}

/// A response, with what it teaches.
struct Taken {
    /// The same for a repeat.
    identity: String,
    outcome: Option<String>,
    time: i64,
    expires: i64,
    lessons: Vec<Lesson>,
}

impl Taken {
    fn size(&self) -> usize {
        self.lessons.iter().map(|lesson| lesson.values.len() + LESSON_BYTES).sum()
    }
}

struct Lesson {
    rule: String,
    context: String,
    values: Vec<u8>,
}

struct Teacher {
    projection: Projection,
    decisions: Arc<dyn Lookup>,
    waiting: Arc<Waiting>,
    learns: bool,
    holder: exec::Holder,
}

/// One batch's responses, as a sink, so that a call that fails teaches nothing. It is given the number of each.
struct Responses(Arc<Waiting>, Mutex<Vec<Option<Taken>>>);

impl Sink for Responses {
    fn write(&self, numbers: &Batch, turn: Turn<'_>) -> Result<()> {
        let (numbers, mut all) = (numbers.array(0).as_primitive::<UInt32Type>().values(), self.1.lock());
        let taken = numbers.iter().filter_map(|number| all[*number as usize].take()).collect();
        turn.in_order(|| self.0.add(taken));
        Ok(())
    }
}

/// Of the models that scored in a decision, the one that a response is about. The name must be the same, and so must
/// an issue or a group that the response has. Among those, the nearest channel and direction win.
fn model_for<'a>(response: &Context<'_>, keys: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let differences = |key: &'a str| {
        let scored = context_of(key);
        let differs = |index: &usize| scored[*index].as_deref() != response[*index];
        let is_other = differs(&column::NAME)
            || [column::ISSUE, column::GROUP].iter().any(|index| differs(index) && response[*index].is_some());
        (!is_other).then(|| ((0..column::CONTEXT).filter(differs).count(), key))
    };
    keys.filter_map(differences).min_by_key(|(count, _)| *count).map(|(_, key)| key)
}

impl Teacher {
    fn lessons(&self, response: &Context<'_>, scored: &StructArray) -> Result<Vec<Lesson>, String> {
        let [rules, values] = [0, 1].map(|index| scored.column(index).as_string_view());
        let mut lessons = Vec::new();
        for (index, keys) in scored.column(2).as_list::<i32>().iter().flatten().enumerate() {
            let Some(context) = model_for(response, keys.as_string_view().iter().flatten()) else { continue };
            let rule = rules.value(index);
            if !self.waiting.rules.contains_key(rule) {
                let [name, _]: [Option<String>; 2] = serde_json::from_str(rule).unwrap_or_default();
                return Err(format!(
                    "the adaptive model {} of this decision is gone or has errors",
                    name.unwrap_or_default()
                ));
            }
            let values = BASE64_STANDARD.decode(values.value(index)).map_err(|_| "the stored decision is damaged")?;
            lessons.push(Lesson { rule: rule.into(), context: context.into(), values });
        }
        Ok(lessons)
    }
}

impl Operator for Teacher {
    fn process(&self, batch: Batch, context: &mut exec::Context<'_, '_>) -> Result<()> {
        let (mut failures, time) = (Failures::new(batch.len()), context.frame(&batch).clock.now);
        let responses = self.projection.apply(&batch, &mut failures).arrays();
        let columns: Vec<&ArrayRef> = responses.iter().collect();
        let found = Retrieved::fetch(self.decisions.as_ref(), columns[INTERACTION], time, |row, reason| {
            failures.fail(row, reason)
        })?;
        let (scored, expiries) = (found.column(interactions::MODELS), found.expiries());
        let (mut taken, mut rows, mut unscored, mut neutral) = (Vec::new(), Vec::new(), 0, 0);
        for row in failures.survivors().set_indices() {
            let response = context_at(&columns, row);
            let outcome = columns[OUTCOME].is_valid(row).then(|| columns[OUTCOME].as_string_view().value(row));
            match self.lessons(&response, scored.as_list::<i32>().value(row).as_struct()) {
                Err(reason) => failures.fail(row, reason),
                Ok(lessons) if lessons.is_empty() => unscored += 1,
                Ok(lessons) => {
                    let is_other = |lesson: &Lesson| {
                        matches!(self.waiting.rules[&lesson.rule].response(outcome), Response::Other(_))
                    };
                    neutral += usize::from(lessons.iter().all(is_other));
                    let interaction = columns[INTERACTION].as_string_view().value(row);
                    let identity = format!("{interaction}{}{}", context_key(&response), outcome.unwrap_or_default());
                    let expires = expiries.as_primitive::<TimestampMicrosecondType>().value(row);
                    taken.push(Some(Taken { identity, outcome: outcome.map(Into::into), time, expires, lessons }));
                    rows.push(row as u32);
                }
            }
        }
        for (name, count) in
            [("without_model", unscored), ("other_outcomes", neutral)].into_iter().filter(|(_, count)| *count > 0)
        {
            context.tally(name, count);
        }
        if self.learns {
            let numbers: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..rows.len() as u32));
            let sink = self.holder.around(Arc::new(Responses(self.waiting.clone(), Mutex::new(taken))));
            sink.write(&batch.select(rows.into()).with_columns(vec![numbers.into()]), context.turn())?;
        }
        let sound = context.survivors(&batch, &failures, batch.clone());
        context.emit(sound);
        Ok(())
    }
}

impl AdaptiveModel {
    fn response<'a>(&self, outcome: Option<&'a str>) -> Response<'a> {
        let is_among = |listed: &[String]| listed.iter().any(|listed| Some(&**listed) == outcome);
        match (is_among(&self.positive), is_among(&self.negative)) {
            (true, _) => Response::Positive,
            (_, true) => Response::Negative,
            _ => Response::Other(outcome.unwrap_or("(no outcome)")),
        }
    }

    fn teach(&self, model: &mut Model, values: &[u8], taken: &Taken) -> Result<()> {
        let is_listed = |name: &str| {
            self.predictors.as_ref().is_none_or(|listed| listed.iter().any(|text| self.learned_name(text) == name))
        };
        model.follow(self.method, values, is_listed)?;
        model.learn(values, self.response(taken.outcome.as_deref()), taken.time)
    }
}

/// The responses since the last commit, and about their size.
struct Waiting {
    rules: Arc<Rules>,
    cache: Arc<ModelCache>,
    responses: Mutex<(Vec<Taken>, usize)>,
}

impl Waiting {
    fn add(&self, taken: Vec<Taken>) {
        let (responses, size) = &mut *self.responses.lock();
        *size += taken.iter().map(Taken::size).sum::<usize>();
        responses.extend(taken);
    }
}

impl Lessons for Waiting {
    fn size(&self) -> usize {
        self.responses.lock().1
    }

    fn teach(&self, storage: &dyn ModelWriter) -> Result<u64> {
        let (responses, _) = &*self.responses.lock();
        let mut by_rule: IndexMap<&str, IndexMap<&str, Vec<_>>> = IndexMap::new();
        let mut repeats = 0;
        let are_new =
            storage.are_new(&Vec::from_iter(responses.iter().map(|taken| (&*taken.identity, taken.expires))))?;
        for (taken, is_new) in responses.iter().zip(are_new) {
            repeats += u64::from(!is_new);
            for Lesson { rule, context, values } in taken.lessons.iter().filter(|_| is_new) {
                by_rule.entry(rule).or_default().entry(context).or_default().push((values, taken));
            }
        }
        for (rule, by_context) in by_rule {
            let versions: HashMap<String, u64> = storage.versions(rule, 0)?.into_iter().collect();
            for (context, lessons) in by_context {
                let known = versions.get(context).map(|version| self.cache.take(rule, context, *version, storage));
                let mut model = match known.transpose()?.flatten() {
                    Some(model) => model,
                    None => Model::new(&Settings::new(self.rules[rule].method, &[])?),
                };
                lessons
                    .into_iter()
                    .try_for_each(|(values, taken)| self.rules[rule].teach(&mut model, values, taken))?;
                let changes = model.take_changes();
                let version =
                    storage.save(rule, context, &changes.counters, changes.fitted.as_deref(), &changes.pending)?;
                self.cache.put(rule, context, version, model);
            }
        }
        Ok(repeats)
    }

    fn mark(&self) -> usize {
        self.responses.lock().0.len()
    }

    fn roll_back(&self, mark: usize) {
        let (responses, size) = &mut *self.responses.lock();
        *size -= responses.drain(mark.min(responses.len())..).map(|taken| taken.size()).sum::<usize>();
    }

    fn settle(&self, committed: bool) {
        if committed {
            self.roll_back(0);
        } else {
            self.cache.clear();
        }
    }
}
