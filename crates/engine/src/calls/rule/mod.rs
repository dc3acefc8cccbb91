//! Call rule. A callee in the same target runs inside the caller, and any other is called as a server's client would.

mod elsewhere;
mod local;

use std::sync::Arc;

use arrow::array::Int64Array;
use flowloom_expr::{Failures, Probe};
use flowloom_model::fields::{Count, Duration, PropertyPath, RuleRef, Template};
use flowloom_model::{Fault, Result};
use flowloom_records::Batch;
use flowloom_records::outside::{Need, RuleAddress};
use schemars::JsonSchema;
use serde::Deserialize;

use self::elsewhere::{Neighbour, Server};
use self::local::Local;
use super::body::{Body, Fields};
use super::managed::Manage;
use super::remote::{Headers, Remote, RemoteSettings};
use super::{Outgoing, Status};
use crate::exec::{Context, Operator, Setup};
use crate::plan::{Task, Work};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<CallRule>("call_rule", "Call rule", "phone-outgoing", Family::Call)
    .starting_as(r#"{"rule": "", "client": "${DDE_Client}", "target": "${DDE_Target}"}"#);

const OWN_CLIENT: &str = "${DDE_Client}";
const OWN_TARGET: &str = "${DDE_Target}";
/// How many records go together in a bulk call that leaves the run.
const BULK_RECORDS: usize = 500;

/// Hands each record to a flow with an abstract source, here or in another target, and goes on with the record.
#[derive(Deserialize, JsonSchema)]
struct CallRule {
    /// A flow with an abstract source.
    #[schemars(title = "Flow", extend("x-rule" = "data_flow"))]
    rule: Option<RuleRef>,
    /// Stands for a sister flow and its store, both made from the fields.
    manage: Option<Manage>,
    /// The body is JSON with these fields.
    #[schemars(extend("x-widget" = "fields", "x-one-of" = "body", "x-or-none" = "Whole record"))]
    fields: Option<Fields>,
    /// The body is the text of this property.
    #[schemars(title = "JSON field", extend("x-one-of" = "body"))]
    json_field: Option<PropertyPath>,
    /// Takes 200, 404 for a missing rule, 400 for a body that doesn't fit, or 500 for a record that failed inside.
    /// Without it, those fail the record.
    #[schemars(extend("x-new" = true))]
    status_into: Option<PropertyPath>,
    /// Sends the records in batches, and keeps them out of the callee's log of calls.
    #[serde(default)]
    bulk: bool,
    /// The project that has the flow.
    #[schemars(extend("x-advanced" = true, "default" = OWN_CLIENT))]
    client: Option<Template>,
    /// With ${DDE_Target}, a promoted flow calls the promoted callee.
    #[schemars(extend("x-advanced" = true, "default" = OWN_TARGET))]
    target: Option<Template>,
    /// Another Flowloom server, such as https://flows.example.com.
    #[schemars(title = "Server", extend("x-advanced" = true))]
    url: Option<Template>,
    /// A server needs Authorization, with Bearer and its token.
    #[serde(default)]
    #[schemars(extend("x-widget" = "headers", "x-advanced" = true, "x-when" = {"url": [true]}))]
    headers: Headers,
    #[schemars(extend("x-advanced" = true, "default" = "10s", "x-when" = {"url": [true]}))]
    timeout: Option<Duration>,
    /// How many calls may be under way at once.
    #[schemars(extend("x-advanced" = true, "default" = 16, "x-when" = {"url": [true]}))]
    concurrency: Option<Count>,
}

/// Whether a setting names the place where the calling flow is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    Here,
    /// Its parameters tell when the run starts.
    Open,
    Elsewhere,
}

impl Shape for CallRule {
    fn summary(&self) -> String {
        let callee = match (&self.manage, &self.rule) {
            (Some(manage), _) => format!("Load {}", manage.store),
            (_, rule) => rule.as_deref().unwrap_or_default().into(),
        };
        let place = self.url.as_deref().or(self.target.as_deref().filter(|target| *target != OWN_TARGET));
        place.map_or_else(|| callee.clone(), |place| format!("{callee} in {place}"))
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let body = Arc::new(Body::plan(site, self.json_field.as_ref(), self.fields.as_ref()));
        let status = Status::plan(site, self.status_into.as_ref());
        let passes = Task::new(Work::Pass, status.schema(&site.input).clone()).changing(status.changed());
        let remote = self.url.as_ref().map(|url| {
            let (timeout, concurrency) = (self.timeout.as_ref(), self.concurrency.as_ref());
            RemoteSettings { url, headers: &self.headers, timeout, concurrency, rate: None }.plan(site)
        });
        let (client, target) =
            (self.client.as_deref().unwrap_or(OWN_CLIENT), self.target.as_deref().unwrap_or(OWN_TARGET));
        let here = (site.catalog().client().to_owned(), site.catalog().target().to_owned());
        let nearness = nearness(site, "client", client, OWN_CLIENT, &here.0)
            .max(nearness(site, "target", target, OWN_TARGET, &here.1));
        let nearness = if remote.is_some() { Nearness::Elsewhere } else { nearness };
        let Some(rule) = self.callee_name(site, &body) else { return Some(passes) };
        let shown = |text: &str| text.replace(OWN_CLIENT, &here.0).replace(OWN_TARGET, &here.1);
        let server = self.url.as_deref().unwrap_or_default();
        site.view.address = Some(elsewhere::url(server, [&shown(client), &shown(target), &rule]));
        let local = match (nearness, site.catalog().resolve("data_flow", &rule, site.rule.class())) {
            (Nearness::Elsewhere, _) | (Nearness::Open, None) => None,
            (Nearness::Here, None) if status.is_kept() => {
                let message = format!("There is no data flow called {rule}, so each call gives 404.");
                let meant = flowloom_model::did_you_mean(&rule, site.catalog().names_of("data_flow"));
                site.report(Fault::warning("unknown_rule", message).at("rule").suggesting_value(meant));
                None
            }
            _ => match Local::plan(site, &rule, if self.manage.is_some() { "manage/store" } else { "rule" }, &body) {
                None => return Some(passes),
                local => local.map(Arc::new),
            },
        };
        if let Some(place) = site.compiler.noted_place().filter(|_| nearness != Nearness::Here) {
            body.leaves(site);
            flowloom_model::notes::note(|| flowloom_model::notes::Note::Elsewhere { place, name: rule.clone() });
        }
        suggest_names(site, &rule);
        self.manage.iter().for_each(|manage| site.opens("data_set", &manage.store));
        let calls = local.as_ref().map(|local| local.callee.clone());
        let address = RuleAddress { client: client.into(), target: target.into(), rule };
        let call = Arc::new(Call { address, here, body, status, local, remote, bulk: self.bulk });
        let announced = call.clone();
        let announce = move |setup: &Setup<'_>| announced.outgoing(setup);
        let start = move |setup: &Setup<'_>| {
            // A callee in the same target writes nothing while the writes are off, so a record is followed into it.
            let is_followed =
                setup.post().is_some() && call.expanded(setup).is_ok_and(|address| call.is_here(&address));
            let way = (setup.makes_calls() || is_followed).then(|| call.open(setup)).transpose()?;
            Ok(Arc::new(Caller { call: call.clone(), way }) as Arc<dyn Operator>)
        };
        let (work, may_call_elsewhere) = (Work::Process(Arc::new(start)), nearness != Nearness::Here);
        Some(Task { work, calls, outgoing: Some(Arc::new(announce)), may_call_elsewhere, ..passes })
    }
}

impl CallRule {
    fn callee_name(&self, site: &mut ShapeSite<'_, '_>, body: &Body) -> Option<String> {
        let rule = self.rule.as_deref().filter(|rule| !rule.is_empty());
        site.at_most_one(&[("rule", rule.is_some()), ("manage", self.manage.is_some())])?;
        if let Some(manage) = &self.manage {
            return manage.plan(site, self.fields.as_ref(), body);
        }
        if rule.is_none() {
            site.error("missing_setting", "rule", "Choose the flow to call, or have it made under Rule management.");
        }
        rule.map(Into::into)
    }
}

fn nearness(site: &mut ShapeSite<'_, '_>, field: &str, text: &str, own: &str, own_name: &str) -> Nearness {
    site.template(field, text);
    if text.trim().is_empty() {
        site.error("missing_setting", field, format!("Name a {field}, or write {own} for this one."));
    }
    // Promotion changes the target, and never the client.
    let is_left_behind = site.checker.is_promoting && own == OWN_TARGET;
    match text {
        _ if text == own || (text == own_name && !is_left_behind) => Nearness::Here,
        _ if text.contains("${") => Nearness::Open,
        _ => Nearness::Elsewhere,
    }
}

/// A callee elsewhere most likely has the class of its namesake here.
fn suggest_names(site: &mut ShapeSite<'_, '_>, rule: &str) {
    let (catalog, scope) = (site.catalog(), site.input_scope());
    let class = catalog.resolve("data_flow", rule, site.rule.class()).and_then(|callee| catalog.class(callee.class()?));
    if let (Some(class), Some(probes)) = (class, &mut site.compiler.probes) {
        probes.push(Probe { arguments: Some(class.schema.clone()), ..crate::assist::plain_probe("fields", scope) });
    }
}

struct Call {
    /// Unexpanded.
    address: RuleAddress,
    /// The caller's own client and target.
    here: (String, String),
    body: Arc<Body>,
    status: Status,
    local: Option<Arc<Local>>,
    remote: Option<Remote>,
    bulk: bool,
}

/// A call that did not succeed. Status 0 is no reply.
struct Setback {
    row: usize,
    status: u16,
    reason: String,
}

trait Way: Send + Sync {
    /// Makes no call for a record that has failed or that it fails.
    fn call(&self, batch: &mut Batch, context: &Context<'_, '_>, failures: &mut Failures) -> Result<Vec<Setback>>;
}

impl Call {
    fn expanded(&self, setup: &Setup<'_>) -> Result<RuleAddress> {
        let RuleAddress { client, target, rule } = &self.address;
        Ok(RuleAddress { client: setup.expand(client)?, target: setup.expand(target)?, rule: rule.clone() })
    }

    fn is_here(&self, address: &RuleAddress) -> bool {
        self.remote.is_none() && (&address.client, &address.target) == (&self.here.0, &self.here.1)
    }

    fn outgoing(&self, setup: &Setup<'_>) -> Option<Outgoing> {
        if self.expanded(setup).is_ok_and(|address| self.is_here(&address)) {
            return None;
        }
        let mut outgoing = match &self.remote {
            Some(remote) => remote.outgoing(setup, if self.bulk { BULK_RECORDS / 16 } else { 1 }),
            None => {
                let need = Need { parameters: setup.parameter_texts(), ..Need::default() };
                Outgoing { need, morsel_rows: if self.bulk { 8 * BULK_RECORDS } else { BULK_RECORDS } }
            }
        };
        outgoing.need.settings.extend([self.address.client.clone(), self.address.target.clone()]);
        Some(outgoing)
    }

    fn open(&self, setup: &Setup<'_>) -> Result<Box<dyn Way>> {
        let (address, body) = (self.expanded(setup)?, self.body.clone());
        Ok(match (&self.remote, &self.local) {
            (Some(remote), _) => Box::new(Server::open(setup, remote, address, body, self.bulk)?),
            (_, Some(local)) if self.is_here(&address) => Box::new(local.open(setup, &address.rule)?),
            _ if self.is_here(&address) => Box::new(Missing),
            _ => Box::new(Neighbour { call: setup.outside()?.neighbours()?, address, body }),
        })
    }
}

struct Missing;

impl Way for Missing {
    fn call(&self, batch: &mut Batch, _: &Context<'_, '_>, _: &mut Failures) -> Result<Vec<Setback>> {
        Ok((0..batch.len()).map(|row| Setback { row, status: 404, reason: "there is no such flow".into() }).collect())
    }
}

struct Caller {
    call: Arc<Call>,
    /// There is none where calls are off.
    way: Option<Box<dyn Way>>,
}

impl Operator for Caller {
    fn process(&self, mut batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (Call { status, address, .. }, len) = (&*self.call, batch.len());
        let mut failures = Failures::new(len);
        let Some(way) = &self.way else {
            context.skip_calls(&batch);
            context.emit(status.store(&batch, || Int64Array::new_null(len), &mut failures));
            return Ok(());
        };
        let setbacks = way.call(&mut batch, context, &mut failures)?;
        for Setback { row, status: code, reason } in setbacks.iter().filter(|_| !status.is_kept()) {
            let outcome = if *code == 0 { "no reply".into() } else { format!("status {code}") };
            failures.fail(*row, format!("the call to {} gave {outcome}: {reason}", address.rule));
        }
        let statuses = || {
            let mut statuses = vec![200; len];
            setbacks.iter().for_each(|setback| statuses[setback.row] = setback.status.into());
            Int64Array::from(statuses)
        };
        let output = status.store(&batch, statuses, &mut failures);
        let output = context.survivors(&batch, &failures, output);
        context.emit(output);
        Ok(())
    }
}
