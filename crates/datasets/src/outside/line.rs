//! One shape's calls over HTTP. A task starts them in order, as far as the shape's limits let it.

use std::error::Error as _;
use std::io::ErrorKind;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use flowloom_model::{Error, Result};
use flowloom_records::outside::{Limits, Line, MAX_REPLY_BYTES, Pending, Reply, Request};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, redirect};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::Instant;
use url::{Host, Origin, Url};

const MAX_REDIRECTS: usize = 10;
/// A timer wakes up to this late, which must not slow a high rate down.
const TIMER_SLACK: Duration = Duration::from_millis(2);

static RUNTIME: LazyLock<Result<Runtime>> =
    LazyLock::new(|| Ok(tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?));

/// Plain HTTP needs no root certificates, and loopback no proxy.
static CLIENTS: [[LazyLock<Result<Client>>; 2]; 2] = [
    [LazyLock::new(|| client(false, false)), LazyLock::new(|| client(false, true))],
    [LazyLock::new(|| client(true, false)), LazyLock::new(|| client(true, true))],
];

fn client(secure: bool, loopback: bool) -> Result<Client> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    let within_origin = redirect::Policy::custom(|attempt| {
        let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    let agent = concat!("flowloom/", env!("CARGO_PKG_VERSION"));
    let builder =
        Client::builder().redirect(within_origin).referer(false).retry(reqwest::retry::never()).user_agent(agent);
    let builder = if secure { builder } else { builder.tls_certs_only([]) };
    let builder = if loopback { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| Error::new(format!("calls can't be made here: {}", reason(&error))))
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
        RUNTIME.as_ref().map_err(Clone::clone)?.spawn(start_calls(queued, limits));
        Ok(Self { origin, queue })
    }

    fn build(&self, request: Request) -> Result<RequestBuilder> {
        let url = Url::parse(&request.url).map_err(|error| Error::new(format!("the URL is not valid: {error}")))?;
        if !matches!(url.scheme(), "http" | "https")
            || self.origin.as_ref().is_some_and(|origin| *origin != url.origin())
        {
            flowloom_model::bail!("the URL does not lead to the host that is allowed");
        }
        let loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            _ => url.domain().is_some_and(|name| name == "localhost" || name.ends_with(".localhost")),
        };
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
                Ok(called) => called.unwrap_or_else(|error| Reply::Missing(reason(&error))),
                Err(_) => Reply::Missing(format!("it timed out after {:?}", limits.timeout)),
            });
            drop(place);
        });
    }
}

async fn call(request: RequestBuilder) -> reqwest::Result<Reply> {
    let too_large = || Reply::Refused(format!("the reply is larger than {} MB", MAX_REPLY_BYTES >> 20));
    let mut response = request.send().await?;
    if response.content_length().is_some_and(|length| length > MAX_REPLY_BYTES as u64) {
        return Ok(too_large());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Ok(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    let (text, ..) = charset(response.headers()).unwrap_or(UTF_8).decode(&body);
    Ok(Reply::Given { status: response.status().as_u16(), body: text.into() })
}

fn charset(headers: &HeaderMap) -> Option<&'static Encoding> {
    let media_type: mime::Mime = headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    Encoding::for_label(media_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}

/// In words of our own, since the library's name the URL and the host.
fn reason(error: &reqwest::Error) -> String {
    let causes = || std::iter::successors(error.source(), |&cause| cause.source());
    let kind = causes().filter_map(|cause| cause.downcast_ref::<std::io::Error>()).last().map(std::io::Error::kind);
    match kind {
        _ if causes().any(|cause| cause.to_string().contains("certificate")) => "no trusted certificate was found",
        Some(ErrorKind::ConnectionRefused) => "the connection was refused",
        _ if causes().any(|cause| cause.to_string().starts_with("dns error")) => "the host's name is not known",
        _ if error.is_connect() => "no connection could be made",
        _ => "the connection was closed before the reply was complete",
    }
    .into()
}
