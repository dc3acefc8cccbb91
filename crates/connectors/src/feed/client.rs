//! Asks one site for pages, no faster than it allows.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use flowloom_model::{Result, bail, keep_secret};
use flowloom_records::json_read::excerpt;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use url::Url;

use crate::web::{self, Answer, Web};
use crate::{Address, Attempt, Permission, Trouble};

const MAX_PAGE_BYTES: usize = 32 << 20;
/// Older pages wait in memory until the oldest has been found.
const MAX_WALK_PAGES: usize = 1000;
const MAX_WALK_BYTES: usize = 256 << 20;
/// How long somebody who is looking on is kept waiting for a rate limit.
const IMPATIENT_WAIT: Duration = Duration::from_secs(10);
const WAIT_WITHOUT_HINT: Duration = Duration::from_secs(30);
pub const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const ACCEPT: &str = "application/atom+xml, application/rss+xml, application/xml, application/json, */*;q=0.5";

pub struct Site {
    pub web: Web,
    /// With the site's own query, and without the options.
    pub url: Url,
    token: Option<String>,
}

impl Site {
    pub fn new(address: &Address, permission: &dyn Permission) -> Result<Self> {
        let mut address = address.clone();
        if address.scheme.is_empty() {
            // An account's handle, @name@host.
            if let Some(name) = address.user.take_if(|user| user.starts_with('@') && address.path.is_empty()) {
                address.path = name;
            }
            address.scheme = if address.is_loopback() { "http" } else { "https" }.into();
        }
        let mut query: Vec<&str> = address.query.split('#').take(1).flat_map(|query| query.split('&')).collect();
        let mut option = |start: &str| {
            let value = query.iter().find_map(|pair| pair.strip_prefix(start));
            query.retain(|pair| !pair.is_empty() && !pair.starts_with(start));
            value.map(|value| percent_decode_str(value).decode_utf8_lossy().trim().to_owned())
        };
        let (token, ca) = (option("access_token="), option("ca="));
        if (token.is_some() || address.password.is_some()) && address.scheme == "http" && !address.is_loopback() {
            bail!("it has a token or a password, so it must start with https://");
        }
        if token.is_some() && address.user.is_some() {
            bail!("it can have an access_token or a user and a password, but not both");
        }
        token.iter().for_each(|token| keep_secret("access_token", token));
        let web = Web::new(&address, ca.as_deref(), permission)?;
        let mut url = web.base.clone();
        url.set_fragment(None);
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
        Ok(Self { web, url, token })
    }

    /// There is none where a link leads away from the host that the user has allowed.
    pub fn within(&self, page: &Url, link: &str) -> Option<Url> {
        page.join(link).ok().filter(|url| url.origin() == self.url.origin())
    }
}

pub struct Client {
    pub site: Arc<Site>,
    is_patient: bool,
    not_before: Instant,
    stop: Receiver<()>,
}

impl Client {
    /// It stops waiting once the sender is dropped.
    pub fn new(site: Arc<Site>, is_patient: bool) -> (Self, Sender<()>) {
        let (running, stop) = mpsc::channel();
        (Self { site, is_patient, not_before: Instant::now(), stop }, running)
    }

    pub fn rest(&self, time: Duration) -> Attempt<()> {
        match self.stop.recv_timeout(time) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(Trouble::lasting("it is no longer read")),
        }
    }

    /// Waits out rate limits, and gives the reply whatever its status.
    pub fn ask(&mut self, url: &Url, headers: &[(&str, &str)]) -> Attempt<Answer> {
        let started = Instant::now();
        loop {
            let wait = self.not_before.saturating_duration_since(Instant::now());
            if !self.is_patient && self.not_before > started + IMPATIENT_WAIT {
                let seconds = wait.as_secs() + 1;
                return Err(Trouble::lasting(format!("its rate limit is used up. Try again in {seconds} s")));
            }
            self.rest(wait)?;
            let request = self.site.web.request(Method::GET, url.clone())?.header("accept", ACCEPT);
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let request = self.site.token.iter().fold(request, |request, token| request.bearer_auth(token));
            let answer = web::send(request, MAX_PAGE_BYTES)?;
            let asked = asked_wait(&answer).map(|wait| wait.min(LONGEST_WAIT));
            if answer.status != 429 && !(answer.status == 503 && asked.is_some()) {
                self.not_before = Instant::now() + asked.unwrap_or_default();
                return Ok(answer);
            }
            self.not_before = Instant::now() + asked.unwrap_or(WAIT_WITHOUT_HINT).max(Duration::from_secs(1));
        }
    }

    pub fn get(&mut self, url: &Url) -> Attempt<Answer> {
        sound(self.ask(url, &[])?, url)
    }
}

/// Moments are measured on the server's own clock.
fn asked_wait(answer: &Answer) -> Option<Duration> {
    let moment = |text: &str| DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text)).ok();
    let now = answer.header("date").and_then(moment).map_or_else(Utc::now, |now| now.to_utc());
    let until = |text: &str| match text.trim().parse::<u64>() {
        Ok(seconds) if seconds <= LONGEST_WAIT.as_secs() * 365 => Some(Duration::from_secs(seconds)),
        Ok(since_1970) => Some(Duration::from_secs(since_1970.saturating_sub(now.timestamp().unsigned_abs()))),
        Err(_) => Some((moment(text.trim())?.to_utc() - now).to_std().unwrap_or_default()),
    };
    let is_used_up = answer.status == 429 || answer.header("x-ratelimit-remaining") == Some("0");
    let reset = || answer.header("x-ratelimit-reset").filter(|_| is_used_up).and_then(until);
    answer.header("retry-after").and_then(until).or_else(reset)
}

pub fn sound(answer: Answer, url: &Url) -> Attempt<Answer> {
    let status = answer.status;
    let said = || {
        let body: serde_json::Value = serde_json::from_slice(&answer.body).ok()?;
        Some(format!(": {}", excerpt(&flowloom_model::conceal(body["error"].as_str()?))))
    };
    let reason = match status {
        200..=299 => return Ok(answer),
        300..=399 if let Some(mut moved) = answer.header("location").and_then(|to| url.join(to).ok()) => {
            moved.set_query(None);
            format!("it has moved to {moved}. Use that address, if you trust it")
        }
        401 | 403 | 422 => format!(
            "it refuses the request ({status}{}). It may need a valid access_token in its url, or a user and a password",
            said().unwrap_or_default()
        ),
        404 | 410 => format!("there is nothing at its address ({status}{})", said().unwrap_or_default()),
        _ => format!("the server answered {status}{}", said().unwrap_or_default()),
    };
    Err(if status >= 500 || status == 408 { Trouble::passing(reason) } else { Trouble::lasting(reason) })
}

/// The way back through older pages, which must end.
#[derive(Default)]
pub struct Walk {
    visited: HashSet<Url>,
    bytes: usize,
}

impl Walk {
    /// The page that comes after `answer`, which was at `url`. There is none at a loop, or where it is gone.
    pub fn on(
        &mut self,
        client: &mut Client,
        (url, answer): (&Url, &Answer),
        link: &str,
    ) -> Attempt<Option<(Url, Answer)>> {
        self.visited.insert(url.clone());
        self.bytes += answer.body.len();
        let Some(older) = client.site.within(url, link).filter(|older| !self.visited.contains(older)) else {
            return Ok(None);
        };
        if self.visited.len() >= MAX_WALK_PAGES || self.bytes > MAX_WALK_BYTES {
            return Err(Trouble::lasting(format!(
                "its unread posts take more than {MAX_WALK_PAGES} pages or {} MB. Start over, reading only new records",
                MAX_WALK_BYTES >> 20
            )));
        }
        match client.ask(&older, &[])? {
            gone if matches!(gone.status, 404 | 410) => Ok(None),
            answer => Ok(Some((older.clone(), sound(answer, &older)?))),
        }
    }
}
