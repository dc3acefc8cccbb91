//! `serve`: the designer and its API over HTTP, for a browser on this machine.

mod guard;
mod upload;

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Path as UrlPath, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use flowloom_app::{App, Project, Shell};
use flowloom_model::{Error, Result, definition};
use rust_embed::Embed;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use self::guard::Guard;
use crate::commands::Exit;
use crate::{output, say, terminal};

/// Room for the largest definition, as the text of a JSON string.
const MAX_BODY: usize = 2 * definition::MAX_BYTES;

#[derive(Embed)]
#[folder = "../../ui/dist"]
struct Designer;

/// Without a project here or named, the designer starts as the desktop app does.
pub fn serve(project: Option<&Path>, port: u16) -> Result<Exit> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
    let listener =
        listener.map_err(|error| Error::new(format!("can't listen on port {port}: {error}; try --port 0")))?;
    let app = Arc::new(App::new(Shell::Browser));
    if let Some(folder) = project.or(Some(Path::new(".")).filter(|here| Project::exists(here))) {
        app.start_in(folder)?;
    }
    let interrupt = Arc::new(Notify::new());
    let interrupted = interrupt.clone();
    terminal::on_interrupt(move || interrupt.notify_one())?;
    let guard = Arc::new(Guard::new(listener.local_addr()?.port())?);
    say!("Open this address in a browser. Whoever has it can use your files, so keep it to yourself.");
    output::print(guard.address() + "\n")?;
    let served = runtime.block_on(async {
        tokio::select! {
            served = axum::serve(listener, routes(app.clone(), guard)) => served,
            () = interrupted.notified() => Ok(()),
        }
    });
    app.shut_down();
    runtime.shutdown_background();
    served?;
    Ok(Exit::Fine)
}

fn routes(app: Arc<App>, guard: Arc<Guard>) -> Router {
    Router::new()
        .route("/rpc/{command}", post(rpc))
        .route("/upload", post(upload::upload))
        .route_layer(from_fn_with_state(guard.clone(), guard::require_token))
        .fallback(get(page))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(from_fn_with_state(guard, guard::require_own_origin))
        .with_state(app)
}

async fn rpc(State(app): State<Arc<App>>, UrlPath(command): UrlPath<String>, params: String) -> Response {
    reply(move || app.call(&command, &params)).await
}

async fn reply(work: impl FnOnce() -> String + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(work).await {
        Ok(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn page(uri: Uri) -> Response {
    let path = uri.path().strip_prefix('/').filter(|path| !path.is_empty());
    let file = Some(path.unwrap_or("index.html")).filter(|path| !path.contains("..")).and_then(Designer::get);
    match (file, path) {
        (Some(file), _) => ([(CONTENT_TYPE, file.metadata.mimetype().to_owned())], file.data).into_response(),
        (None, None) => {
            (StatusCode::NOT_FOUND, "This build has no designer. Use: npm run flowloom -- serve").into_response()
        }
        (None, Some(_)) => StatusCode::NOT_FOUND.into_response(),
    }
}
