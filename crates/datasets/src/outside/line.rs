//! One shape's calls over HTTP. A task starts them in order, as far as the shape's limits let it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use flowloom_connectors::web;
use flowloom_model::{Error, Result};
use flowloom_records::outside::{Limits, Line, MAX_REPLY_BYTES, Pending, Reply, Request};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::Instant;
use url::{Origin, Url};

/// A timer wakes up to this late, which must not slow a high rate down.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// By whether they are for TLS, and for loopback.
static CLIENTS: [[LazyLock<Result<Client>>; 2]; 2] = [
    [LazyLock::new(|| client(false, false)), LazyLock::new(|| client(false, true))],
    [LazyLock::new(|| client(true, false)), LazyLock::new(|| client(true, true))],
];

fn client(secure: bool, loopback: bool) -> Result<Client> {
    web::build(web::client_builder(secure, loopback))
}

type Queued = (RequestBuilder, oneshot::Sender<Reply>);

pub struct HttpLine {
    origin: Option<Origin>,
    queue: mpsc::UnboundedSender<Queued>,
}

impl HttpLine {
    /// With `origin`, no request may go to another.
    pub fn open(origin: Option<Origin>, limits: Limits) -> Result<Self> {
        let (queue, queued) = mpsc::unbounded_channel();
        web::runtime()?.spawn(start_calls(queued, limits));
        Ok(Self { origin, queue })
    }

    fn build(&self, request: Request) -> Result<RequestBuilder> {
        let url = Url::parse(&request.url).map_err(|error| Error::new(format!("the URL is not valid: {error}")))?;
        if !matches!(url.scheme(), "http" | "https")
            || self.origin.as_ref().is_some_and(|origin| *origin != url.origin())
        {
            flowloom_model::bail!("the URL does not lead to the host that is allowed");
        }
        let loopback = web::is_loopback(&url);
        let client =
            CLIENTS[usize::from(url.scheme() == "https")][usize::from(loopback)].as_ref().map_err(Clone::clone)?;
        // Without this header, a server may compress its reply as it likes.
        let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        headers.extend(request.body.as_ref().map(|_| (CONTENT_TYPE, HeaderValue::from_static("application/json"))));
        for (name, value) in &request.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.trim().as_bytes()).ok());
            let (name, value) =
                header.ok_or_else(|| Error::new(format!("{name} has a character that a header can't hold")))?;
            headers.insert(name, value);
        }
        let builder = client.request(request.method.parse().map_err(Error::new)?, url).headers(headers);
        Ok(match request.body {
            Some(body) => builder.body(body),
            None => builder,
        })
    }
}

impl Line for HttpLine {
    fn send(&self, requests: Vec<Request>) -> Pending {
        let queue = |request| {
            let (sender, receiver) = oneshot::channel();
            match self.build(request) {
                Ok(builder) => _ = self.queue.send((builder, sender)),
                Err(error) => _ = sender.send(Reply::Refused(error.to_string())),
            }
            receiver
        };
        let receivers: Vec<oneshot::Receiver<Reply>> = requests.into_iter().map(queue).collect();
        let wait = |receiver: oneshot::Receiver<Reply>| {
            receiver.blocking_recv().unwrap_or_else(|_| Reply::Missing("the call was broken off".into()))
        };
        Box::new(move || receivers.into_iter().map(wait).collect())
    }
}

/// Ends when its line is dropped.
async fn start_calls(mut queued: mpsc::UnboundedReceiver<Queued>, limits: Limits) {
    let (places, mut next_start) = (Arc::new(Semaphore::new(limits.concurrency)), Instant::now());
    while let Some((request, reply)) = queued.recv().await {
        let place = places.clone().acquire_owned().await;
        if !limits.spacing.is_zero() {
            if next_start > Instant::now() {
                tokio::time::sleep_until(next_start).await;
            }
            next_start = next_start.max(Instant::now() - TIMER_SLACK) + limits.spacing;
        }
        tokio::spawn(async move {
            _ = reply.send(match tokio::time::timeout(limits.timeout, call(request)).await {
                Ok(called) => called.unwrap_or_else(|error| Reply::Missing(web::reason(&error))),
                Err(_) => Reply::Missing(format!("it timed out after {:?}", limits.timeout)),
            });
            drop(place);
        });
    }
}

async fn call(request: RequestBuilder) -> reqwest::Result<Reply> {
    let mut response = request.send().await?;
    let Some(body) = web::read_body(&mut response, MAX_REPLY_BYTES).await? else {
        return Ok(Reply::Refused(format!("the reply is larger than {} MB", MAX_REPLY_BYTES >> 20)));
    };
    let (text, ..) = charset(response.headers()).unwrap_or(UTF_8).decode(&body);
    Ok(Reply::Given { status: response.status().as_u16(), body: text.into() })
}

fn charset(headers: &HeaderMap) -> Option<&'static Encoding> {
    let media_type: mime::Mime = headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    Encoding::for_label(media_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}
