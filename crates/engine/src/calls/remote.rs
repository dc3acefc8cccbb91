//! The address, the headers and the limits of calls over HTTP.

use std::sync::Arc;
use std::time::Duration;

use flowloom_expr::{Failures, Frame};
use flowloom_model::fields::{self, Count, Template};
use flowloom_model::{Error, Result, pointer, text};
use flowloom_records::outside::{FROM_RECORD, Limits, Line, Need, Request};
use indexmap::IndexMap;

use super::Outgoing;
use super::pattern::Pattern;
use crate::exec::Setup;
use crate::shapes::ShapeSite;

pub type Headers = IndexMap<String, Template>;

const TIMEOUT: Duration = Duration::from_secs(10);
const CONCURRENCY: u64 = 16;
const MAX_CONCURRENCY: u64 = 512;
/// How many times its concurrency a morsel has in records.
const CALLS_IN_A_ROW: usize = 4;
/// The client sets these from the body and the address.
const OWN_HEADERS: [&str; 3] = ["content-length", "transfer-encoding", "host"];

pub struct RemoteSettings<'s> {
    pub url: &'s str,
    pub headers: &'s Headers,
    pub timeout: Option<&'s fields::Duration>,
    pub concurrency: Option<&'s Count>,
    pub rate: Option<&'s Template>,
}

pub struct Remote {
    url: Pattern,
    headers: Vec<(String, Pattern)>,
    timeout: Duration,
    concurrency: Count,
    rate: Option<String>,
}

impl RemoteSettings<'_> {
    pub fn plan(self, site: &mut ShapeSite<'_, '_>) -> Remote {
        let url = Pattern::plan(site, "url", self.url.trim());
        if let Some(fault) = address_fault(&url.outline()) {
            site.error("invalid_setting", "url", fault);
        }
        let mut header = |(name, value): (&String, &Template)| {
            let field = pointer("headers", name);
            let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
            if name.is_empty() || !name.bytes().all(is_token) {
                site.error("invalid_setting", &field, "A header's name is one word, such as X-Customer.");
            } else if OWN_HEADERS.contains(&&*name.to_ascii_lowercase()) {
                site.error("invalid_setting", &field, format!("{name} follows from the call, and can't be set."));
            } else if value.contains(['\r', '\n']) {
                site.error("invalid_setting", &field, "A header can't hold a line break.");
            }
            (name.clone(), Pattern::plan(site, &field, value))
        };
        let headers = self.headers.iter().map(&mut header).collect();
        let timeout = self.timeout.and_then(fields::Duration::get).unwrap_or(TIMEOUT);
        if timeout.is_zero() {
            site.error("invalid_setting", "timeout", "timeout must be more than nothing.");
        }
        let concurrency = self.concurrency.cloned().unwrap_or_else(|| Count(CONCURRENCY.to_string()));
        site.template("concurrency", &concurrency.0);
        if let Ok(Err(error)) = concurrency.0.trim().parse().map(checked_concurrency) {
            site.error("invalid_setting", "concurrency", format!("{error}."));
        }
        if let Some(rate) = self.rate {
            site.template("rate", rate);
            if let (Err(error), false) = (spacing(rate), rate.contains("${")) {
                site.error("invalid_setting", "rate", format!("{error}."));
            }
        }
        Remote { url, headers, timeout, concurrency, rate: self.rate.map(|rate| rate.0.clone()) }
    }
}

fn address_fault(outline: &str) -> Option<&'static str> {
    let lower = outline.to_ascii_lowercase();
    let rest = lower.strip_prefix("http://").or_else(|| lower.strip_prefix("https://"));
    match rest {
        _ if outline.is_empty() => Some("Give the address to call, such as https://example.com/orders."),
        None if outline.starts_with("${") => None,
        None if outline.starts_with(FROM_RECORD) => {
            Some("What a record gives is percent-encoded, so it can't be the whole address. Start with https://.")
        }
        None => Some("An address starts with https:// or http://."),
        Some(rest) if rest.split(['/', '?']).next().is_some_and(|host| host.contains('{')) => None,
        Some(rest) => {
            (rest.starts_with('/') || url::Url::parse(outline).is_err()).then_some("This address has no valid host.")
        }
    }
}

fn checked_concurrency(count: u64) -> Result<usize> {
    let within = (1..=MAX_CONCURRENCY).contains(&count).then_some(count as usize);
    within.ok_or_else(|| Error::new(format!("concurrency must be from 1 to {MAX_CONCURRENCY}")))
}

/// The time between calls at a rate such as `10/s` or `100/5m`.
fn spacing(rate: &str) -> Result<Duration> {
    let parse = || {
        let (calls, period) = text::rate(rate)?;
        let spacing = Duration::try_from_secs_f64(period.as_secs_f64() / calls).ok()?;
        (spacing <= Duration::from_secs(86_400) && !period.is_zero()).then_some(spacing)
    };
    parse().ok_or_else(|| Error::new("rate must be a number of calls and a time, such as 10/s or 500/h"))
}

impl Remote {
    fn need(&self, setup: &Setup<'_>) -> Need {
        let headers = self.headers.iter().map(|(_, value)| value.outline());
        let settings = headers.chain([self.concurrency.0.clone()]).chain(self.rate.clone()).collect();
        Need { address: Some(self.url.outline()), settings, parameters: setup.parameter_texts() }
    }

    fn limits(&self, setup: &Setup<'_>) -> Result<Limits> {
        let concurrency = checked_concurrency(setup.count("concurrency", &self.concurrency)?)?;
        let spacing = self.rate.as_ref().map(|rate| spacing(&setup.expand(rate)?)).transpose()?;
        Ok(Limits { concurrency, spacing: spacing.unwrap_or_default(), timeout: self.timeout })
    }

    /// Each call takes `records_a_call` records. Limits that can't be read yet are refused when the line is opened.
    pub fn outgoing(&self, setup: &Setup<'_>, records_a_call: usize) -> Outgoing {
        let calls = self.limits(setup).map_or(1, |limits| {
            let in_a_second = (1.0 / limits.spacing.as_secs_f64()).ceil() as usize;
            (limits.concurrency * CALLS_IN_A_ROW).min(in_a_second)
        });
        Outgoing { need: self.need(setup), morsel_rows: calls * records_a_call }
    }

    pub fn open(&self, setup: &Setup<'_>) -> Result<OpenRemote> {
        let line = setup.outside()?.open_line(&self.need(setup), self.limits(setup)?)?;
        let headers = self.headers.iter().map(|(name, value)| Ok((name.clone(), value.expanded(setup)?)));
        Ok(OpenRemote { line, url: self.url.expanded(setup)?, headers: headers.collect::<Result<_>>()? })
    }
}

pub struct OpenRemote {
    pub line: Arc<dyn Line>,
    url: Pattern,
    headers: Vec<(String, Pattern)>,
}

impl OpenRemote {
    /// One for each record, without a body.
    pub fn requests(&self, method: &'static str, frame: &Frame<'_>, failures: &mut Failures) -> Vec<Request> {
        let request = |url| Request { method, url, headers: Vec::new(), body: None };
        let mut requests: Vec<Request> = self.url.urls(frame, failures).into_iter().map(request).collect();
        for (name, value) in &self.headers {
            for (request, value) in requests.iter_mut().zip(value.header_values(frame, failures)) {
                request.headers.push((name.clone(), value));
            }
        }
        requests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_calls_in_a_time() {
        let millis = |rate| spacing(rate).ok().map(|spacing| spacing.as_millis());
        assert_eq!(["10/s", "120 / m", "5/10s", "0.5/s"].map(millis), [100, 500, 2000, 2000].map(Some));
        assert_eq!(["10", "0/s", "-1/s", "1/0s", "1/w"].map(millis), [None; 5]);
    }
}
