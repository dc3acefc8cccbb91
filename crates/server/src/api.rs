//! The routes that other programs call.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, EXPECT};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{any, get, post};
use flowloom_app::calls::{Call, Problem, Route};
use flowloom_model::Error;
use tokio::sync::{mpsc, oneshot};

use crate::bodies::Bodies;
use crate::connections::LIMITS;
use crate::guard::{Tokens, require_token};
use crate::{Served, bulk};

pub const JSON: &str = "application/json";
const PROBLEM_JSON: &str = "application/problem+json";
/// The most calls that are handed over together.
const GATHERED: usize = 1024;

struct Api {
    served: Served,
    calls: mpsc::Sender<Call>,
    bodies: Bodies,
}

type Address = Result<Path<(String, String, String)>, PathRejection>;

pub fn routes(served: Served, tokens: Tokens) -> Router {
    let (calls, arrived) = mpsc::channel(GATHERED);
    tokio::spawn(hand_over(arrived, served.clone()));
    let unknown = async || problem(404, "there is no such route; see /openapi.json");
    let call_on = |route| post(move |api, address, request| call(route, api, address, request));
    Router::new()
        .route("/rules/{client}/{target}/{rule}", call_on(Route::Rules))
        .route("/streams/{client}/{target}/{name}", call_on(Route::Streams))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(openapi))
        .route_layer(from_fn_with_state(tokens, require_token))
        .route("/health", get(async || reply(200, JSON, r#"{"status":"ok"}"#)))
        .method_not_allowed_fallback(async || problem(405, "this route takes another method"))
        .fallback(any(unknown))
        .with_state(Arc::new(Api { served, calls, bodies: Bodies::new(LIMITS.patience) }))
}

/// An error, as `application/problem+json`.
pub fn problem(status: u16, detail: impl Display) -> Response {
    reply(status, PROBLEM_JSON, Problem::new(status, detail).to_json())
}

pub fn reply(status: u16, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(CONTENT_TYPE, axum::http::HeaderValue::from_static(content_type));
    response
}

/// Lets every connection that is ready add its call first, since a batch costs little more than one record.
async fn hand_over(mut arrived: mpsc::Receiver<Call>, served: Served) {
    while let Some(first) = arrived.recv().await {
        tokio::task::yield_now().await;
        let rest = std::iter::from_fn(|| arrived.try_recv().ok());
        let calls = std::iter::once(first).chain(rest).take(GATHERED).collect();
        if let Ok(project) = served() {
            project.calls().submit(calls);
        }
    }
}

async fn call(route: Route, State(api): State<Arc<Api>>, address: Address, request: Request) -> Response {
    let (client, target, name) = match address {
        Ok(Path(address)) => address,
        Err(rejection) => return problem(400, rejection.body_text()),
    };
    let is_bulk = route == Route::Rules && request.headers().contains_key(bulk::HEADER);
    let waits = request.headers().contains_key(EXPECT);
    let (body, _room) = match api.bodies.read(request.into_body(), waits).await {
        Ok(read) => read,
        Err(refusal) => return reply(refusal.status, PROBLEM_JSON, refusal.to_json()),
    };
    if is_bulk && let Ok(project) = (api.served)() {
        return match bulk::call(&project, [client, target, name], body).await {
            Ok(results) => reply(200, JSON, results),
            Err(refusal) => reply(refusal.status, PROBLEM_JSON, refusal.to_json()),
        };
    }
    let (sender, answered) = oneshot::channel();
    let on_answer = Box::new(move |answer| _ = sender.send(answer));
    let call =
        Call { route, client, target, name, body, received: Instant::now(), logged: true, reply: Some(on_answer) };
    _ = api.calls.send(call).await;
    match (answered.await, &api.served) {
        (Ok(answer), _) => {
            reply(answer.status(), if answer.problem.is_some() { PROBLEM_JSON } else { JSON }, answer.body.clone())
        }
        (Err(_), served) if let Err(no_project) = served() => problem(404, no_project),
        (Err(_), _) => problem(500, "Flowloom hit a fault of its own during the call"),
    }
}

async fn metrics(State(api): State<Arc<Api>>) -> Response {
    match (api.served)() {
        Ok(project) => reply(200, "text/plain; version=0.0.4; charset=utf-8", project.calls().metrics()),
        Err(no_project) => problem(404, no_project),
    }
}

async fn openapi(State(api): State<Arc<Api>>) -> Response {
    let document = tokio::task::spawn_blocking(move || (api.served)()?.calls().openapi()).await;
    match document.map_err(Error::new).flatten() {
        Ok(document) => reply(200, JSON, document),
        Err(error) => problem(500, error),
    }
}
