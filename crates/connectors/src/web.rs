//! HTTP clients, and the threads on which all networking runs.

use std::error::Error as _;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use flowloom_model::{Error, Result, bail};
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, ClientBuilder, Method, RequestBuilder, redirect};
use tokio::runtime::Runtime;
use url::{Host, Url};

use crate::{Address, Attempt, Permission, Trouble};

const MAX_REDIRECTS: usize = 10;
const REQUESTS_AT_ONCE: usize = 6;
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may stay silent.
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<Result<Runtime>> =
        LazyLock::new(|| Ok(tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?));
    RUNTIME.as_ref().map_err(Clone::clone)
}

/// Must come before any library makes a TLS configuration.
pub fn install_tls() {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
}

/// It follows a redirect only within its origin. Plain HTTP needs no root certificates, and loopback no proxy.
pub fn client_builder(secure: bool, loopback: bool) -> ClientBuilder {
    install_tls();
    let within_origin = redirect::Policy::custom(|attempt| {
        let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    let agent = concat!("flowloom/", env!("CARGO_PKG_VERSION"));
    let builder =
        Client::builder().redirect(within_origin).referer(false).retry(reqwest::retry::never()).user_agent(agent);
    let builder = if secure { builder } else { builder.tls_certs_only([]) };
    if loopback { builder.no_proxy() } else { builder }
}

pub fn build(builder: ClientBuilder) -> Result<Client> {
    builder.build().map_err(|error| Error::new(format!("calls can't be made here: {}", reason(&error))))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => url.domain().is_some_and(|name| name == "localhost" || name.ends_with(".localhost")),
    }
}

/// In words of our own, since the library's name the URL and the host.
pub fn reason(error: &reqwest::Error) -> String {
    let causes = || std::iter::successors(error.source(), |&cause| cause.source());
    let kind = causes().filter_map(|cause| cause.downcast_ref::<std::io::Error>()).last().map(std::io::Error::kind);
    match kind {
        _ if causes().any(|cause| cause.to_string().contains("certificate")) => UNTRUSTED_CERTIFICATE,
        Some(ErrorKind::ConnectionRefused) => "the connection was refused",
        _ if causes().any(|cause| cause.to_string().starts_with("dns error")) => "the host's name is not known",
        _ if error.is_connect() => "no connection could be made",
        _ if error.is_timeout() => "no reply came in time",
        _ => "the connection was closed before the reply was complete",
    }
    .into()
}

const UNTRUSTED_CERTIFICATE: &str = "no trusted certificate was found";

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Self {
        let reason = reason(&error);
        if reason == UNTRUSTED_CERTIFICATE || error.is_builder() {
            Self::lasting(reason)
        } else {
            Self::passing(reason)
        }
    }
}

/// There is none where it is larger than `most_bytes`.
pub async fn read_body(response: &mut reqwest::Response, most_bytes: usize) -> reqwest::Result<Option<Vec<u8>>> {
    if response.content_length().is_some_and(|length| length > most_bytes as u64) {
        return Ok(None);
    }
    let mut body = Vec::with_capacity(response.content_length().unwrap_or(0) as usize);
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > most_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// A system that is reached over HTTP or HTTPS, at one address.
pub struct Web {
    /// Without the account and the options.
    pub base: Url,
    account: Option<(String, Option<String>)>,
    authorities: Vec<Certificate>,
    client: OnceLock<Result<Client>>,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Web {
    /// `ca` is a PEM file with the only authorities to trust. Without it, the system's are.
    pub fn new(address: &Address, ca: Option<&str>, permission: &dyn Permission) -> Result<Self> {
        let ("http" | "https", [host]) = (address.scheme.as_str(), address.hosts.as_slice()) else {
            bail!("it must start with https:// or http:// and one host");
        };
        let base = Url::parse(&format!("{}://{host}/{}", address.scheme, address.path)).map_err(Error::new)?;
        let read = |path: &Path| Certificate::from_pem_bundle(&std::fs::read(path)?).map_err(Error::new);
        let authorities = match ca {
            Some(_) if address.scheme == "http" => bail!("it names a certificate, so it must start with https://"),
            Some(ca) => match read(&permission.file(Path::new(ca))?).map_err(|error| error.within(ca))? {
                none if none.is_empty() => bail!("{ca} holds no PEM certificate"),
                authorities => authorities,
            },
            None => Vec::new(),
        };
        let account = address.user.clone().map(|user| (user, address.password.clone()));
        Ok(Self { base, account, authorities, client: OnceLock::new() })
    }

    /// With its authorities, and no limit on how long a reply may take.
    pub fn builder(&self) -> ClientBuilder {
        let builder = client_builder(self.base.scheme() == "https", is_loopback(&self.base));
        let builder = builder.connect_timeout(CONNECT_TIMEOUT);
        if self.authorities.is_empty() { builder } else { builder.tls_certs_only(self.authorities.clone()) }
    }

    /// What to add to the name of the server that answered.
    pub fn over_tls(&self) -> &'static str {
        if self.base.scheme() == "https" { ", over TLS" } else { "" }
    }

    pub fn client(&self) -> Result<&Client> {
        let make = || build(self.builder().read_timeout(READ_TIMEOUT));
        self.client.get_or_init(make).as_ref().map_err(Clone::clone)
    }

    /// The base with more steps of a path, each of which is escaped.
    pub fn url<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        _ = url.path_segments_mut().map(|mut path| _ = path.pop_if_empty().extend(steps));
        url
    }

    /// With the address's user and password as basic authentication.
    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder> {
        Ok(self.with_account(self.client()?.request(method, url)))
    }

    pub fn with_account(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.account {
            Some((user, password)) => request.basic_auth(user, password.as_ref()),
            None => request,
        }
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// Waits for the whole reply, whatever its status.
pub fn send(request: RequestBuilder, most_bytes: usize) -> Attempt<Answer> {
    runtime()?.block_on(async {
        let mut response = request.send().await?;
        let Some(body) = read_body(&mut response, most_bytes).await? else {
            return Err(Trouble::lasting(format!("the reply is larger than {} MB", most_bytes >> 20)));
        };
        Ok(Answer { status: response.status().as_u16(), headers: std::mem::take(response.headers_mut()), body })
    })
}

/// Makes several requests at a time, and gives their results in order.
pub fn together<T: Sync, R: Send>(items: &[T], ask: impl Fn(&T) -> Attempt<R> + Sync) -> Attempt<Vec<R>> {
    if items.len() <= 1 {
        return items.iter().map(ask).collect();
    }
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(REQUESTS_AT_ONCE));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(|| share.iter().map(&ask).collect::<Attempt<Vec<R>>>())).collect();
        let shares = threads.into_iter().map(|thread| thread.join().map_err(|_| Error::new("a request broke off"))?);
        Ok(shares.collect::<Attempt<Vec<_>>>()?.into_iter().flatten().collect())
    })
}
