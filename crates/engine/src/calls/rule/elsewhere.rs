//! A callee in another target or on another server. It commits by itself, so these calls are at least once.

use std::sync::Arc;

use flowloom_expr::Failures;
use flowloom_model::Result;
use flowloom_model::text::url_escaped;
use flowloom_records::Batch;
use flowloom_records::outside::{Neighbours, Reply, Request, RuleAddress};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{BULK_RECORDS, Setback, Way};
use crate::calls::body::Body;
use crate::calls::keys::Keys;
use crate::calls::remote::{OpenRemote, Remote};
use crate::calls::{is_success, sound_rows};
use crate::exec::{Context, Setup};

/// Half of what a server takes.
const BULK_BYTES: usize = 8 << 20;

/// `server` may be a rule's whole address already.
pub fn url(server: &str, parts: [&str; 3]) -> String {
    match server.contains("/rules/") {
        true => server.into(),
        false => format!("{}/rules/{}", server.trim_end_matches('/'), parts.join("/")),
    }
}

/// How a server tells of a call: as a problem, or as one of the results of a bulk call.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Told {
    status: u16,
    detail: String,
}

fn setback(row: usize, reply: &Reply, failures: &mut Failures) -> Option<Setback> {
    match reply {
        Reply::Given { status, .. } if is_success(*status) => None,
        Reply::Given { status, body } => {
            let reason =
                serde_json::from_str::<Told>(body).map_or_else(|_| "no reason was given".into(), |told| told.detail);
            Some(Setback { row, status: *status, reason })
        }
        Reply::Missing(reason) => Some(Setback { row, status: 0, reason: reason.clone() }),
        Reply::Refused(reason) => {
            failures.fail(row, reason);
            None
        }
    }
}

/// The rows to call with their bodies. A body that is not JSON is a setback at once.
fn bodies(
    body: &Body,
    batch: &Batch,
    context: &Context<'_, '_>,
    failures: &mut Failures,
) -> (Vec<(usize, String)>, Vec<Setback>) {
    let mut texts = body.texts(&context.frame(batch), failures);
    let (mut sound, mut setbacks) = (Vec::new(), Vec::new());
    for row in sound_rows(failures).into_iter().map(|row| row as usize) {
        match texts[row]
            .take()
            .filter(|text| body.schema().is_some() || serde_json::from_str::<IgnoredAny>(text).is_ok())
        {
            Some(text) => sound.push((row, text)),
            None => setbacks.push(Setback { row, status: 400, reason: "the body is not JSON".into() }),
        }
    }
    (sound, setbacks)
}

pub struct Neighbour {
    pub call: Neighbours,
    pub address: RuleAddress,
    pub body: Arc<Body>,
}

impl Way for Neighbour {
    fn call(&self, batch: &mut Batch, context: &Context<'_, '_>, failures: &mut Failures) -> Result<Vec<Setback>> {
        let (sound, mut setbacks) = bodies(&self.body, batch, context, failures);
        let (rows, texts): (Vec<usize>, _) = sound.into_iter().unzip();
        let replies = context.turn().in_order(|| (self.call)(&self.address, texts));
        setbacks.extend(rows.into_iter().zip(&replies).filter_map(|(row, reply)| setback(row, reply, failures)));
        Ok(setbacks)
    }
}

pub struct Server {
    remote: OpenRemote,
    /// The client, the target and the rule, encoded.
    path: [String; 3],
    body: Arc<Body>,
    keys: Keys,
    bulk: bool,
}

impl Server {
    pub fn open(setup: &Setup<'_>, remote: &Remote, address: RuleAddress, body: Arc<Body>, bulk: bool) -> Result<Self> {
        let path = [&address.client, &address.target, &address.rule].map(|part| url_escaped(part));
        Ok(Self { remote: remote.open(setup)?, path, body, keys: Keys::new(setup), bulk })
    }

    /// The records of each call. Those of a bulk call follow each other, and have the same address and headers.
    fn groups<'s>(&self, sound: &'s [(usize, String)], requests: &[Request]) -> Vec<&'s [(usize, String)]> {
        let (mut records, mut bytes) = (0, 0);
        let go_together = |(a, body): &(usize, String), (b, next): &(usize, String)| {
            (records, bytes) = (records + 1, bytes + body.len());
            let alike = (&requests[*a].url, &requests[*a].headers) == (&requests[*b].url, &requests[*b].headers);
            let fits = self.bulk && alike && records < BULK_RECORDS && bytes + next.len() < BULK_BYTES;
            if !fits {
                (records, bytes) = (0, 0);
            }
            fits
        };
        sound.chunk_by(go_together).collect()
    }
}

impl Way for Server {
    fn call(&self, batch: &mut Batch, context: &Context<'_, '_>, failures: &mut Failures) -> Result<Vec<Setback>> {
        let requests = self.remote.requests("POST", &context.frame(batch), failures);
        let (sound, mut setbacks) = bodies(&self.body, batch, context, failures);
        let (groups, mut keys) = (self.groups(&sound, &requests), self.keys.of(batch));
        let request = |group: &&[(usize, String)]| {
            let (first, mut request) = (group[0].0, requests[group[0].0].clone());
            let body = group.iter().map(|(_, body)| body.as_str()).collect::<Vec<_>>().join(",");
            request.url = url(&request.url, self.path.each_ref().map(String::as_str));
            request.headers.insert(0, self.keys.header(keys[first]));
            request.headers.extend(self.bulk.then(|| ("Flowloom-Bulk".into(), "true".into())));
            request.body = Some(if self.bulk { format!("[{body}]") } else { body });
            request
        };
        let to_send = groups.iter().map(request).collect();
        let replies = context.turn().in_order(|| self.remote.line.send(to_send))();
        for (group, reply) in groups.into_iter().zip(replies) {
            let rows = || group.iter().map(|(row, _)| *row);
            if !matches!(reply, Reply::Missing(_)) {
                rows().for_each(|row| keys[row] = Keys::next(keys[row]));
            }
            match &reply {
                Reply::Given { status, body } if self.bulk && is_success(*status) => {
                    let Some(results) =
                        serde_json::from_str::<Vec<Told>>(body).ok().filter(|all| all.len() == group.len())
                    else {
                        rows().for_each(|row| {
                            failures.fail(row, "the server did not answer as one that takes bulk calls")
                        });
                        continue;
                    };
                    let failed = rows().zip(results).filter(|(_, told)| !is_success(told.status));
                    setbacks.extend(failed.map(|(row, told)| Setback {
                        row,
                        status: told.status,
                        reason: told.detail,
                    }));
                }
                _ => setbacks.extend(rows().filter_map(|row| setback(row, &reply, failures))),
            }
        }
        self.keys.carry(batch, keys);
        Ok(setbacks)
    }
}
