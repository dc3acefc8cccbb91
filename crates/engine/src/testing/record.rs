//! Turns a preview into a test. It runs the test's own input once in the real world, keeps what that asked for, and
//! proves that the test gives the same without it.

use std::ops::ControlFlow;
use std::sync::Arc;

use flowloom_model::fields::{Expression, PropertyPath, RuleRef, TypeName};
use flowloom_model::{Error, JsonObject, Result, Rule, Schema, SchemaRef, bail};
use flowloom_records::json_write::record_texts;
use flowloom_records::stream::Source;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::harness;
use super::input::{Choice, MOST_INPUT};
use super::needed::{AskedKeys, pick};
use super::proof::gist;
use super::recorder::Recorder;
use super::replay::replay;
use super::rig::{CLIENT, OF_TARGET, Rig, TARGET, entry_of, lookups_of};
use super::settings::{SUBJECTS, StandIn, Test, compact};
use super::verdict::accept;
use crate::checker::Checker;
use crate::compare::NewHost;
use crate::events::shapes_of;
use crate::exec::{Control, Job, Peephole, RunOptions, Seen, Setup, Spying};
use crate::plan::Work;
use crate::supply::best_supplied;

/// Each is a real call, and is kept in the test.
const MOST_CALLED: usize = 100;
/// How many static records of a lookup are looked through for those that are needed.
const MOST_STATIC: usize = 500_000;
const MOST_BYTES: usize = 16 << 20;

/// A preview that is to become a test.
pub struct Recording<'a> {
    /// For a business rule it may name a use, as `RULE_ID/SHAPE`.
    pub shape: Option<&'a str>,
    /// For a strategy: only the customer with this subject id.
    pub subject: Option<&'a str>,
    /// Whether the host's input has a strategy's customers.
    pub is_given: bool,
    pub limit: usize,
    pub new_host: NewHost<'a>,
    pub options: &'a RunOptions,
    pub control: &'a Control,
}

#[derive(Serialize, TS)]
pub struct RecordedTest {
    /// It has no name yet, and is not stored.
    pub rule: JsonObject,
    /// The id of the rule that it tests. A rule that needs a calling strategy is tested through that one.
    pub subject: String,
    pub shape: Option<String>,
    /// Where it differs from the preview.
    pub notes: Vec<String>,
}

/// A shape that uses a rule.
pub(super) struct Use<'a> {
    pub user: &'a Arc<Rule>,
    pub shape: &'a Value,
}

/// Where the records of a preview come from.
struct Feed<'a> {
    job: Job,
    /// The rule whose samples feed an abstract source.
    sampled: Arc<Rule>,
    flow: Option<Use<'a>>,
}

impl<'a> Checker<'a> {
    pub fn record(&self, rule: &Arc<Rule>, recording: &Recording<'_>) -> Result<RecordedTest> {
        if !SUBJECTS.contains(&rule.rule_type()) {
            bail!("only flows, strategies, event strategies and business rules can be tested");
        }
        let is_unknown = |id: &&String| shapes_of(rule).iter().all(|shape| shape["id"] != **id);
        if let Some(id) = recording.options.live_calls.iter().find(is_unknown) {
            bail!("{} has no shape called {id}, so it can't make calls", rule.name());
        }
        let trial = self.trial(rule, recording.shape)?;
        let user = match &trial {
            Some(trial) => self.use_at(&trial.user.id, &trial.shape),
            None if rule.rule_type() == "data_flow" => None,
            None if shapes_of(rule).iter().any(|shape| shape["kind"] == "input") => self.use_of(rule, "strategy"),
            None => self.use_of(rule, "data_flow"),
        };
        // What a strategy wires into a rule can't be had without that strategy.
        if let Some(Use { user, shape }) = user.as_ref().filter(|it| it.user.rule_type() != "data_flow") {
            let mut recorded = self.record(user, &Recording { shape: shape["id"].as_str(), ..*recording })?;
            recorded.notes.push(format!("{} is tested as a part of {}.", rule.name(), user.name()));
            return Ok(recorded);
        }
        let shape = match (&trial, recording.shape) {
            (Some(trial), _) => trial.shape.clone(),
            (None, shape) => shape.map_or_else(|| harness::last_shape(rule), |shape| Ok(shape.into()))?,
        };
        let customers = crate::Customers { subject: recording.subject, are_given: recording.is_given };
        let previewed = user.as_ref().filter(|_| trial.is_some()).map_or(rule, |it| it.user);
        let (job, sampled) = match rule.rule_type() {
            "strategy" => self.strategy_preview(rule, &shape, customers)?,
            _ => (self.preview_job(previewed, &shape)?, previewed.clone()),
        };
        let mut test = Test { shape: trial.is_none().then_some(shape), ..Test::default() };
        let index = SUBJECTS.iter().position(|known| *known == rule.rule_type()).unwrap_or_default();
        *test.subjects()[index] = Some(RuleRef(rule.name().into()));
        let making = Making { checker: self, rule, recording, class: None, notes: Vec::new() };
        match making.finish(test, &Feed { job, sampled, flow: user }) {
            Err(_) if recording.control.is_stopped() => bail!("no test was made, because it was cancelled"),
            made => made,
        }
    }

    fn use_at(&self, user: &str, shape: &str) -> Option<Use<'a>> {
        let user = self.catalog.by_id(user)?;
        Some(Use { user, shape: shapes_of(user).iter().find(|it| it["id"] == shape)? })
    }

    pub(super) fn use_of(&self, rule: &Rule, rule_type: &str) -> Option<Use<'a>> {
        let uses = self
            .possible_users(rule)
            .filter(|user| user.rule_type() == rule_type && self.may_feed(user, rule))
            .filter_map(|user| {
                let checked = self.checked(user);
                let shape = checked.analysis.shapes.iter().find(|shape| shape.opens.as_ref() == Some(&rule.id))?;
                self.use_at(&user.id, &shape.id)
            });
        best_supplied(uses, |found| self.supply(found.user, found.shape["id"].as_str().unwrap_or_default()))
    }
}

pub(super) struct Making<'c, 'a> {
    pub checker: &'c Checker<'a>,
    pub rule: &'c Arc<Rule>,
    pub recording: &'c Recording<'c>,
    /// The test's own.
    class: Option<String>,
    pub notes: Vec<String>,
}

impl Making<'_, '_> {
    fn finish(mut self, mut test: Test, feed: &Feed<'_>) -> Result<RecordedTest> {
        let Recording { options, control, new_host, .. } = *self.recording;
        test.now = chrono::DateTime::from_timestamp_micros(options.now).map(|now| now.format("%FT%TZ").to_string());
        test.seed = Some(options.seed);
        self.take_input(&mut test, feed)?;
        let rig = self.rig(&test)?;
        test.calls_off = rig.calling_shapes().into_iter().filter(|id| !options.live_calls.contains(id)).collect();
        if !test.calls_off.is_empty() {
            let shapes = test.calls_off.join(", ");
            self.notes.push(format!("It has no replies for {shapes}. Turn calls on in the preview to keep them too."));
        }
        let optional = self.take_parameters(&mut test, &rig, feed);
        let rig = self.rig(&test)?;

        let scans = Arc::<Mutex<IndexMap<String, (SchemaRef, Box<dyn Source>)>>>::default();
        let noted = rig.with_sources(&|name, task| {
            let Work::Read(open) = task.work.clone() else { return };
            let (name, schema, scans) = (name.to_owned(), task.output().clone(), scans.clone());
            task.work = Work::Read(Arc::new(move |setup: &Setup<'_>| {
                scans.lock().insert(name.clone(), (schema.clone(), open(setup)?));
                open(setup)
            }));
        });
        let (real, asked) = (new_host(&feed.sampled)?, Arc::<AskedKeys>::default());
        let recorder = Recorder { real: &*real, catalog: self.checker.catalog, notes: Arc::default() };
        let live = RunOptions { asked_keys: Some(asked.clone()), ..rig.options(&test)? };
        let live = noted.run(&recorder, &live, control)?;
        let mut picks = IndexMap::new();
        for (name, (schema, mut source)) in scans.lock().drain(..) {
            let picked = pick(&name, &mut *source, &schema, &asked, control)?;
            picks.insert(name, picked);
        }
        let notes = std::mem::take(&mut *recorder.notes.lock());
        let test = self.proven(test, &notes, &picks, &gist(&rig, &live, &notes), &optional)?;
        self.written(test)
    }

    pub fn rig(&self, test: &Test) -> Result<Rig> {
        Rig::new(self.checker, self.rule, self.class.as_deref(), test)
    }

    /// Calls are off while the input is looked for, so that none is made twice.
    fn take_input(&mut self, test: &mut Test, Feed { job, sampled, flow }: &Feed<'_>) -> Result<()> {
        let Recording { new_host, control, limit, subject, .. } = *self.recording;
        let is_flow = self.rule.rule_type() == "data_flow";
        let mut options = RunOptions { live_calls: Vec::new(), ..self.recording.options.clone() };
        options.parameters.retain(|name, _| is_flow || job.takes(name));
        let preview = job.preview(&*new_host(sampled)?, &options, control, 0, limit.min(MOST_INPUT))?;
        let (shown, plan) = (job.shown.unwrap_or_default(), &job.plan);
        let entrance = match is_flow {
            true => (Peephole::after(plan, entry_of(job), 0), entry_of(job) + 1),
            false => (Peephole::before(plan, shown), shown),
        };
        if !is_flow {
            self.declare(test, &entrance.0.schema);
        }
        let most = if self.recording.options.live_calls.is_empty() { MOST_INPUT } else { limit.clamp(1, MOST_CALLED) };
        let choice = Choice { job, preview: &preview, entrance, only_shown: subject.is_some(), most };
        let chosen = choice.make(Spying { host: &*new_host(sampled)?, options: &options, control, share: 0.0..1.0 })?;
        if chosen.records.is_empty() {
            bail!("no record comes in here, so there is nothing to test");
        }
        if !chosen.is_whole {
            let count = chosen.records.len();
            self.notes.push(format!("The preview read more than a test holds, so it has {count} of those records."));
        }
        test.input = chosen.records.iter().map(|record| compact(record)).collect();
        if self.rule.rule_type() == "strategy" {
            test.ignore.push(PropertyPath(".InteractionID".into()));
        }
        let Some(Use { user, shape }) = flow else { return Ok(()) };
        if shapes_of(self.rule).iter().any(|shape| shape["kind"] == "previous") {
            test.retrieve_by = shape["retrieve_by"].as_str().map(|key| Expression(key.into()));
        }
        for (lookup, _) in lookups_of(self.rule) {
            let Some(link) = shape["static_data"][lookup].as_str() else { continue };
            let records =
                self.all_at(user, link, &options).map_err(|error| error.within(format!("the lookup {lookup}")))?;
            test.stand_ins.push(StandIn { lookup: Some(lookup.into()), records, ..StandIn::default() });
        }
        Ok(())
    }

    /// Gives the test the class of these records, and the properties that they have besides.
    fn declare(&mut self, test: &mut Test, schema: &Schema) {
        let catalog = self.checker.catalog;
        let class = schema.class.as_deref().and_then(|name| catalog.class(name)).filter(|it| !it.rule.is_managed());
        self.class = class.as_ref().map(|class| class.rule.name().into());
        for field in &schema.fields {
            let (name, ty) = (field.name.to_string(), field.ty.to_string());
            let is_declared = class.as_ref().is_some_and(|class| class.schema.index_of(&name).is_some());
            if !is_declared && catalog.parse_type(&ty, "").is_ok() {
                test.properties.insert(name, TypeName(ty));
            }
        }
    }

    /// The records at an output of a flow.
    fn all_at(&self, flow: &Arc<Rule>, link: &str, options: &RunOptions) -> Result<Vec<Value>> {
        let is_shape = self.checker.checked(flow).node_of(link).is_some();
        let (id, output) = link.rsplit_once('.').filter(|_| !is_shape).unwrap_or((link, ""));
        let job = self.checker.preview_job(flow, id)?;
        let node = job.shown.unwrap_or_default();
        let output = job.plan.nodes[node].task.outputs.iter().position(|(name, _)| *name == output);
        let peephole = Peephole::after(&job.plan, node, output.unwrap_or_default());
        let (schema, mut records, mut options) = (peephole.schema.clone(), Vec::new(), options.clone());
        options.parameters.retain(|name, _| job.takes(name));
        let host = (self.recording.new_host)(flow)?;
        let spying = Spying { host: &*host, options: &options, control: self.recording.control, share: 0.0..1.0 };
        job.spy(&[peephole], spying, &mut |seen| {
            if let Seen::Records(_, batch) = seen {
                records.extend(record_texts(&schema, &batch).iter().map(|record| compact(record)));
            }
            if records.len() > MOST_STATIC {
                bail!("it has more than {MOST_STATIC} records");
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(records)
    }

    /// Gives the names of the values that the user has not typed. They stay only where the result needs them.
    fn take_parameters(&self, test: &mut Test, rig: &Rig, feed: &Feed<'_>) -> Vec<String> {
        let catalog = self.checker.catalog;
        let of_target = catalog.placement().and_then(|place| place.body.get("values")?.as_object().cloned());
        let own = self.checker.default_texts(self.rule);
        let of_flow = feed.flow.iter().flat_map(|flow| self.checker.default_texts(flow.user));
        let inherited = of_flow.filter(|(name, _)| !own.contains_key(name)).map(|(name, text)| (name, text.into()));
        let values = &mut test.parameter_values;
        let mut inlined = self.checker.uses(self.rule);
        inlined.retain(|rule| matches!(rule.rule_type(), "when" | "data_transform" | "activity"));
        let is_inlined = |name: &str| {
            inlined.iter().any(|rule| rule.body.get("parameters").is_some_and(|all| all.get(name).is_some()))
        };
        let for_inlined = of_target.iter().flatten().filter(|(name, _)| is_inlined(name));
        values.extend(for_inlined.map(|(name, value)| (format!("{OF_TARGET}{name}"), value.clone())));
        values.extend(inherited.chain(of_target.unwrap_or_default()).filter(|(name, _)| rig.job.takes(name)));
        values.extend([(CLIENT.into(), catalog.client().into()), (TARGET.into(), catalog.target().into())]);
        let typed = &self.recording.options.parameters;
        let optional = values.keys().filter(|name| !typed.contains_key(*name)).cloned().collect();
        let typed = typed.iter().filter(|(name, _)| rig.job.takes(name));
        values.extend(typed.map(|(name, text)| (name.clone(), text.as_str().into())));
        optional
    }

    fn written(self, mut test: Test) -> Result<RecordedTest> {
        let rig = self.rig(&test)?;
        let result = replay(self.checker.catalog, &rig, &test, self.recording.control)?;
        (test.expected, test.failures) = accept(&test, &result);
        let mut rule = JsonObject::from_iter([("type".into(), super::RULE_TYPE.into()), ("name".into(), "".into())]);
        rule.extend(self.class.map(|class| ("class".into(), class.into())));
        rule.extend(test.to_json());
        if serde_json::to_string(&rule)?.len() > MOST_BYTES {
            return Err(Error::new(format!("a test can be {} MB at most, and this one needs more", MOST_BYTES >> 20)));
        }
        Ok(RecordedTest { rule, subject: self.rule.id.clone(), shape: test.shape, notes: self.notes })
    }
}
