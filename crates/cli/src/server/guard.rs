//! Keeps other users of the machine, and other sites in the user's browser, away from the API.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flowloom_model::{Error, Result};
use subtle::ConstantTimeEq;

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      font-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Guard {
    port: u16,
    token: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(Error::new)?;
        Ok(Self { port, token: format!("{:032x}", u128::from_ne_bytes(bytes)) })
    }

    /// A browser never sends the part after `#`, so the token stays out of logs and referrers.
    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/#token={}", self.port, self.token)
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port.parse() == Ok(self.port)
    }
}

fn text_of(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A foreign `Host` is a name that was pointed at this machine, and a foreign `Origin` another site's page.
pub async fn require_own_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = text_of(&request, header::HOST).unwrap_or_default();
    let same_origin = text_of(&request, header::ORIGIN).is_none_or(|it| it.strip_prefix("http://") == Some(host));
    if !(guard.is_own(host) && same_origin) {
        return (StatusCode::FORBIDDEN, "Use the address that flowloom serve printed.").into_response();
    }
    let mut response = next.run(request).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub async fn require_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let given = text_of(&request, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    if given.is_some_and(|given| given.as_bytes().ct_eq(guard.token.as_bytes()).into()) {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, "This needs the token that flowloom serve printed.").into_response()
}
