use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray};
use flowloom_expr::{Compiler, Expr, Failures, Target};
use flowloom_model::fields::{Count, Duration, Expression, PropertyPath, Template};
use flowloom_model::{Result, SchemaRef, Type};
use flowloom_records::json_read::ValueReader;
use flowloom_records::outside::{Reply, Request};
use flowloom_records::scalar_write::text_of;
use flowloom_records::{Batch, arrays};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::body::{Body, Fields};
use super::keys::Keys;
use super::remote::{Headers, OpenRemote, Remote, RemoteSettings};
use super::{Status, is_success, sound_rows};
use crate::exec::{Context, Operator, Setup};
use crate::plan::{Task, Work};
use crate::shapes::fan_out::FanOut;
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Http>("http", "HTTP", "globe", Family::Call).starting_as(r#"{"url": ""}"#);

/// Without `max_pages`, a record with more pages fails, so that none is left out without a word.
const MOST_PAGES: u64 = 1000;

/// Calls a web service once for each record.
#[derive(Deserialize, JsonSchema)]
struct Http {
    #[serde(default)]
    #[schemars(extend("default" = "POST"))]
    method: Method,
    /// Put a property in braces to use its value, as in https://example.com/customers/{.ID}.
    #[schemars(title = "URL", extend("x-widget" = "url"))]
    url: Template,
    /// A value can use a property, as in {.ID}, or a secret, as in ${secret.TOKEN}.
    #[serde(default)]
    #[schemars(extend("x-widget" = "headers"))]
    headers: Headers,
    /// The body is JSON with these fields.
    #[schemars(extend("x-widget" = "fields", "x-one-of" = "body", "x-or-none" = "Whole record"))]
    fields: Option<Fields>,
    /// The body is the text of this property.
    #[schemars(title = "JSON field", extend("x-one-of" = "body"))]
    json_field: Option<PropertyPath>,
    /// Takes the status, or 0 when there is no reply. Without it, anything but 2xx fails the record.
    #[schemars(extend("x-new" = true, "x-section" = "Reply"))]
    status_into: Option<PropertyPath>,
    /// Takes the reply as text or, if it is a page or a list, as parsed JSON.
    #[schemars(extend("x-new" = true))]
    response_into: Option<PropertyPath>,
    /// The address of the next page, from the record with its reply. Null ends it. Each page gives a record.
    #[schemars(title = "Next page's URL", extend("x-advanced" = true))]
    next_url: Option<Expression>,
    /// Stops after this many. Without it, a record with more than 1,000 pages fails.
    #[schemars(title = "Most pages", extend("x-advanced" = true, "x-when" = {"next_url": [true]}))]
    max_pages: Option<Count>,
    /// For the whole call, with its reply.
    #[schemars(extend("x-advanced" = true, "default" = "10s"))]
    timeout: Option<Duration>,
    /// How many calls may be under way at once. Records keep their order.
    #[schemars(extend("x-advanced" = true, "default" = 16))]
    concurrency: Option<Count>,
    /// The most calls in a time, such as 10/s or 500/h.
    #[schemars(extend("x-advanced" = true))]
    rate: Option<Template>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    Get,
    #[default]
    Post,
    Put,
    Patch,
    Delete,
    Head,
}

impl Method {
    fn name(self) -> &'static str {
        ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"][self as usize]
    }
}

impl Shape for Http {
    fn summary(&self) -> String {
        let address = self.url.split_once("://").map_or(&*self.url, |(_, rest)| rest);
        if address.is_empty() { String::new() } else { format!("{} {address}", self.method.name()) }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (timeout, concurrency, rate) = (self.timeout.as_ref(), self.concurrency.as_ref(), self.rate.as_ref());
        let remote = RemoteSettings { url: &self.url, headers: &self.headers, timeout, concurrency, rate }.plan(site);
        let body = Body::plan(site, self.json_field.as_ref(), self.fields.as_ref());
        let only_reads = matches!((self.method, &body), (Method::Get | Method::Head, Body::Whole(_)));
        if !only_reads {
            body.leaves(site);
        }
        let status = Status::plan(site, self.status_into.as_ref());
        let response =
            self.response_into.as_ref().map(|path| Response::plan(site, path, status.schema(&site.input.clone())));
        let output = response.as_ref().map_or(status.schema(&site.input), |response| response.target.schema()).clone();
        let scope = site.scope(&output);
        site.offer("next_url", &scope);
        let next_url = self.next_url.map(|text| site.compiler.expression_as("next_url", &text, &scope, &Type::Text));
        if let Some(Count(most)) = &self.max_pages {
            site.template("max_pages", most);
            if most.trim().parse() == Ok(0) {
                site.error("invalid_setting", "max_pages", "max_pages must be 1 or more.");
            }
        }
        let mut changed = status.changed();
        changed.extend(response.iter().map(|response| response.target.name().to_string()));
        let multiplies = next_url.is_some();
        let call = Arc::new(Call {
            label: format!("{} {}", self.method.name(), self.url.trim()),
            method: self.method.name(),
            remote,
            body: (!only_reads).then_some(body),
            status,
            response,
            next_url,
            max_pages: self.max_pages,
        });
        let announced = call.clone();
        let announce = move |setup: &Setup<'_>| Some(announced.remote.outgoing(setup, 1));
        let start = move |setup: &Setup<'_>| {
            let remote = setup.makes_calls().then(|| call.remote.open(setup)).transpose()?;
            let max_pages = call.max_pages.as_ref().map(|most| setup.count("max_pages", most)).transpose()?;
            Ok(Arc::new(Caller { call: call.clone(), remote, keys: Keys::new(setup), max_pages }) as Arc<dyn Operator>)
        };
        let task = Task::new(Work::Process(Arc::new(start)), output).changing(changed);
        Some(Task { outgoing: Some(Arc::new(announce)), multiplies, ..task })
    }
}

struct Response {
    target: Target,
    /// Text, or the page or list that the record declares.
    ty: Type,
}

impl Response {
    fn plan(site: &mut ShapeSite<'_, '_>, path: &str, record: &SchemaRef) -> Self {
        let declared = Compiler::new(site.catalog(), "").property("", path, &site.scope(record)).ty().clone();
        let ty = if declared.is_scalar() { Type::Text } else { declared };
        let tie = flowloom_model::notes::Tie::Loose("The reply is read by name, so its OLD will no longer fill NEW.");
        ty.pages().iter().for_each(|page| site.tie(page, tie));
        Self { target: site.compiler.target("response_into", path, record, &ty), ty }
    }

    /// A body that doesn't fit is null, and is told to `misfit` with the reason.
    fn values(&self, bodies: &[Option<&str>], mut misfit: impl FnMut(usize, String)) -> ArrayRef {
        if self.ty == Type::Text {
            return Arc::new(bodies.iter().copied().collect::<StringViewArray>());
        }
        let mut reader = ValueReader::new(&self.ty, bodies.len());
        let mut read = |(row, body): (usize, &Option<&str>)| {
            let json = body.map(str::trim).filter(|json| !json.is_empty()).unwrap_or("null");
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok();
            // The reader's own reason quotes the reply, and a reply may repeat a secret of the request's.
            match (reader.push(if is_json { json } else { "null" }), is_json) {
                (Ok(()), true) => return Some(row as u32),
                (_, true) => misfit(row, format!("does not fit {}", self.ty)),
                (_, false) => misfit(row, "is not JSON".into()),
            }
            None
        };
        let fitting = bodies.iter().enumerate().map(&mut read).collect();
        arrays::take(&reader.finish(), &fitting)
    }
}

struct Call {
    /// For messages, and so unexpanded.
    label: String,
    method: &'static str,
    remote: Remote,
    body: Option<Body>,
    status: Status,
    response: Option<Response>,
    next_url: Option<Expr>,
    max_pages: Option<Count>,
}

impl Call {
    /// A record without a reply was not called.
    fn with_replies(&self, records: &Batch, replies: &[Option<Reply>], failures: &mut Failures) -> Batch {
        let (label, is_kept) = (&self.label, self.status.is_kept());
        let (mut statuses, mut bodies) = (vec![None; replies.len()], vec![None; replies.len()]);
        for (row, reply) in replies.iter().enumerate() {
            match reply {
                Some(Reply::Given { status, .. }) if !is_kept && !is_success(*status) => {
                    failures.fail(row, format!("{label} answered with status {status}"));
                }
                Some(Reply::Given { status, body }) => {
                    (statuses[row], bodies[row]) = (Some((*status).into()), Some(&**body))
                }
                Some(Reply::Missing(_)) if is_kept => statuses[row] = Some(0),
                Some(Reply::Missing(reason)) => failures.fail(row, format!("{label} gave no reply: {reason}")),
                Some(Reply::Refused(reason)) => failures.fail(row, format!("{label}: {reason}")),
                None => {}
            }
        }
        let records = self.status.store(records, || Int64Array::from(statuses), failures);
        let Some(response) = &self.response else { return records };
        let values = response.values(&bodies, |row, reason| {
            if !is_kept {
                failures.fail(row, format!("the reply to {label} {reason}"));
            }
        });
        response.target.store(&records, values, failures)
    }
}

struct Caller {
    call: Arc<Call>,
    /// There is none where calls are off.
    remote: Option<OpenRemote>,
    keys: Keys,
    max_pages: Option<u64>,
}

/// One batch's requests, with the key that each is to have next.
struct Calls {
    requests: Vec<Request>,
    keys: Vec<u64>,
}

impl Caller {
    fn calls(&self, remote: &OpenRemote, batch: &Batch, context: &Context<'_, '_>, failures: &mut Failures) -> Calls {
        let frame = context.frame(batch);
        let mut requests = remote.requests(self.call.method, &frame, failures);
        let bodies = self.call.body.as_ref().map(|body| body.texts(&frame, failures));
        for (row, body) in bodies.into_iter().flatten().enumerate() {
            if body.is_none() {
                failures.fail(row, "the JSON field is null, so there is no body to send");
            }
            requests[row].body = body;
        }
        Calls { requests, keys: self.keys.of(batch) }
    }

    fn requests(&self, calls: &Calls, rows: &[u32]) -> Vec<Request> {
        let request = |row: &u32| {
            let mut request = calls.requests[*row as usize].clone();
            request.headers.insert(0, self.keys.header(calls.keys[*row as usize]));
            request
        };
        rows.iter().map(request).collect()
    }

    /// Points the calls at the pages after `page`, which is the `number`th of `rows`, and gives the rows that have one.
    fn turn_pages(
        &self,
        calls: &mut Calls,
        rows: &[u32],
        next: &ArrayRef,
        number: u64,
        failures: &mut Failures,
    ) -> Vec<u32> {
        let mut has_more = |(index, row): &(usize, &u32)| {
            let (row, request) = (**row as usize, &mut calls.requests[**row as usize]);
            let Some(next) = text_of(next, *index).filter(|next| !next.is_empty()) else { return false };
            if failures.reason(row).is_some() || self.max_pages.is_some_and(|most| number >= most) {
                return false;
            }
            match next_page(&request.url, &next) {
                Ok(_) if self.max_pages.is_none() && number >= MOST_PAGES => {
                    failures.fail(row, format!("there are more than {MOST_PAGES} pages; set max_pages to read on"));
                }
                Ok(url) => request.url = url,
                Err(reason) => failures.fail(row, reason),
            }
            failures.reason(row).is_none()
        };
        rows.iter().enumerate().filter(&mut has_more).map(|(_, row)| *row).collect()
    }
}

/// The headers, with their secrets, go only to the origin that the user has allowed.
fn next_page(current: &str, next: &str) -> Result<String, &'static str> {
    let current = Url::parse(current).map_err(|_| "the URL is not valid")?;
    let next = current.join(next).map_err(|_| "next_url is not a valid URL")?;
    (next.origin() == current.origin())
        .then(|| next.into())
        .ok_or("next_url leads to another host, which is not followed")
}

impl Operator for Caller {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let Some(remote) = &self.remote else {
            let output = self.call.with_replies(&batch, &vec![None; batch.len()], &mut failures);
            context.skip_calls(&batch);
            context.emit(output);
            return Ok(());
        };
        let mut calls = self.calls(remote, &batch, context, &mut failures);
        let (mut rows, mut pages, mut origins) = (sound_rows(&failures), Vec::new(), Vec::new());
        let first_requests = self.requests(&calls, &rows);
        let mut pending = context.turn().in_order(|| remote.line.send(first_requests));
        loop {
            let replies: Vec<Option<Reply>> = pending().into_iter().map(Some).collect();
            for (row, _) in rows.iter().zip(&replies).filter(|(_, reply)| !matches!(reply, Some(Reply::Missing(_)))) {
                calls.keys[*row as usize] = Keys::next(calls.keys[*row as usize]);
            }
            let mut of_page = Failures::new(rows.len());
            let page = self.call.with_replies(&batch.select(rows.clone().into()), &replies, &mut of_page);
            let next = self.call.next_url.as_ref().map(|next| next.evaluate(&context.frame(&page), &mut of_page));
            of_page.iter().for_each(|(index, reason)| failures.fail(rows[index] as usize, reason));
            pages.push(page);
            origins.extend_from_slice(&rows);
            let Some(next) = next else { break };
            rows = self.turn_pages(&mut calls, &rows, &next, pages.len() as u64, &mut failures);
            if rows.is_empty() {
                break;
            }
            pending = remote.line.send(self.requests(&calls, &rows));
        }
        let mut order: Vec<u32> = (0..origins.len() as u32).collect();
        order.sort_by_key(|page| origins[*page as usize]);
        origins.sort_unstable();
        let (fan_out, mut keyed) = (FanOut(origins), batch.clone());
        self.keys.carry(&mut keyed, calls.keys);
        let records = match self.call.next_url {
            Some(_) => fan_out.copies(&keyed),
            None => keyed.select(fan_out.0.clone().into()),
        };
        let output = records.with_columns(Batch::concat(&pages)?.select(order.into()).columns);
        let output = fan_out.survivors(context, &batch, &failures, output);
        context.emit(output);
        Ok(())
    }
}
