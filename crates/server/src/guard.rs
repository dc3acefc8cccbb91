//! Keeps other users of the machine, and other sites in the user's browser, away from the server.

use std::env::VarError;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flowloom_model::{Error, Result, bail};
use subtle::ConstantTimeEq;

use crate::problem;

const TOKEN_VARIABLE: &str = "FLOWLOOM_TOKEN";

#[derive(Clone)]
pub struct Token {
    text: String,
    is_generated: bool,
}

impl Token {
    pub fn generate() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(Error::new)?;
        Ok(Self { text: format!("{:032x}", u128::from_ne_bytes(bytes)), is_generated: true })
    }

    /// The one in the environment, else a new one.
    pub fn for_the_api() -> Result<Self> {
        match std::env::var(TOKEN_VARIABLE).as_deref().map(str::trim) {
            Ok("") | Err(VarError::NotPresent) => Self::generate(),
            Ok(text) if text.is_ascii() => Ok(Self { text: text.into(), is_generated: false }),
            _ => bail!("{TOKEN_VARIABLE} must be ASCII, because it is sent in a header"),
        }
    }

    /// One that the user has chosen is never shown.
    pub fn to_show(&self) -> Option<&str> {
        self.is_generated.then_some(&self.text)
    }
}

/// Any of them lets a request in.
#[derive(Clone)]
pub struct Tokens(Arc<[String]>);

impl Tokens {
    pub fn of<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> Self {
        Self(tokens.into_iter().map(|token| token.text.clone()).collect())
    }
}

pub struct Hosts {
    pub address: SocketAddr,
    pub names: Vec<String>,
}

impl Hosts {
    /// Anybody can point a name at this machine, but not an address. Beyond loopback, ports are often mapped.
    fn is_own(&self, host: &Authority) -> bool {
        let (name, bound) = (host.host(), self.address.ip());
        let is_local = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || !bound.is_loopback(),
            Err(_) => name.eq_ignore_ascii_case("localhost"),
        };
        let port_fits = host.port_u16().unwrap_or(80) == self.address.port() || !bound.is_loopback();
        (is_local && port_fits) || self.names.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }
}

fn text_of(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A foreign `Host` is a name that was pointed at this machine, and a foreign `Origin` another site's page.
pub async fn require_own_origin(State(hosts): State<Arc<Hosts>>, request: Request, next: Next) -> Response {
    let host = text_of(&request, header::HOST).unwrap_or_default();
    if host.contains('@') || !host.parse().is_ok_and(|host| hosts.is_own(&host)) {
        return problem(403, "the Host is not this server's; use its address, or serve with --allow-host NAME");
    }
    let is_own_page = |origin: &str| matches!(origin.split_once("://"), Some(("http" | "https", site)) if site == host);
    if !text_of(&request, header::ORIGIN).is_none_or(is_own_page) {
        return problem(403, "the Origin is another site, whose pages may not call this server");
    }
    let mut response = next.run(request).await;
    let headers = [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::CACHE_CONTROL, "no-store")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub async fn require_token(State(tokens): State<Tokens>, request: Request, next: Next) -> Response {
    let credentials = text_of(&request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let given = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer")).map(|(_, given)| given.trim());
    if given.is_some_and(|given| tokens.0.iter().any(|token| given.as_bytes().ct_eq(token.as_bytes()).into())) {
        return next.run(request).await;
    }
    let refusal = problem(401, "this needs the header Authorization: Bearer, with the right token");
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_be_allowed_and_an_address_need_not() {
        let hosts = ["localhost:80", "[::1]", "127.0.0.1:81", "192.0.2.7", "API.example:443", "other.example"];
        let owned = |address: &str| {
            let own = Hosts { address: address.parse().unwrap(), names: vec!["api.example".into()] };
            hosts.map(|host| own.is_own(&host.parse().unwrap()))
        };
        assert_eq!(owned("127.0.0.1:80"), [true, true, false, false, true, false]);
        assert_eq!(owned("0.0.0.0:80"), [true, true, true, true, true, false]);
    }
}
