//! `serve`: the HTTP API, and beside it the designer for a browser.

mod upload;

use std::path::Path;
use std::sync::{Arc, mpsc};

use axum::Router;
use axum::extract::{DefaultBodyLimit, Path as UrlPath, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use flowloom_app::project::client_name;
use flowloom_app::{App, Listener, Listening, Project, Shell};
use flowloom_model::{Error, Result, bail, definition};
use flowloom_server::{Designer, Port, StandIn, Token, problem};
use rust_embed::Embed;

use crate::commands::Exit;
use crate::{args, output, say, terminal};

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      font-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// Room for the largest definition, as the text of a JSON string.
const MAX_BODY: usize = 2 * definition::MAX_BYTES;

#[derive(Embed)]
#[folder = "../../ui/dist"]
struct Pages;

/// `demo-server`, until it is interrupted.
pub fn stand_in(port: u16) -> Result<Exit> {
    let stand_in = StandIn::start(port)?;
    let (interrupt, interrupted) = mpsc::channel();
    terminal::on_interrupt(move || _ = interrupt.send(()))?;
    say!("The stand-in service has GET /customers/1 and POST /orders. Stop it with Ctrl+C.");
    output::print(format!("{}\n", stand_in.url))?;
    _ = interrupted.recv();
    Ok(Exit::Fine)
}

/// Without a project here or named, the designer starts as the desktop app does, and what it opens is served.
pub fn serve(folder: Option<&Path>, target: &str, trust: bool, args: args::Serve) -> Result<Exit> {
    let port = Port::open((args.host, args.port).into());
    let port = port.map_err(|error| Error::new(format!("{error}; try another --port")))?;
    let app = Arc::new(App::new(Shell::Browser));
    if let Some(folder) = folder.or(Some(Path::new(".")).filter(|here| Project::exists(here))) {
        app.start_in(folder)?;
        app.switch_target(target.into())?;
    }
    let project = app.project().ok();
    project.iter().filter(|_| trust).for_each(|project| project.calls().trust_everything());
    let (interrupt, interrupted) = mpsc::channel();
    terminal::on_interrupt(move || _ = interrupt.send(()))?;
    let (api_token, token) = (Token::for_the_api()?, Token::generate()?);
    let (pinned, open) = (project.clone(), app.clone());
    let served = Arc::new(move || pinned.clone().map_or_else(|| open.project(), Ok));
    let designer =
        Designer { token: token.clone(), commands: commands(app.clone()), pages: Router::new().fallback(page) };
    let server = port.serve(served, api_token.clone(), args.allow_host, Some(designer))?;
    app.set_listener(Box::new(AlwaysOn(server.listening(project.clone(), true))));

    say!("Open this address in a browser. Whoever has it can use your files, so keep it to yourself.");
    // A browser never sends the part after `#`, so the token stays out of logs and referrers.
    let address = format!("{}/#token={}\n", server.url(), token.to_show().unwrap_or_default());
    output::print(address + &api_token.to_show().map(|token| format!("API token: {token}\n")).unwrap_or_default())?;
    if let Some(project) = project {
        let client = client_name(&project.snapshot()?.saved, project.folder());
        say!(
            "Flows answer at POST /rules/{client}/{target}/FLOW, and streams at POST /streams/{client}/{target}/NAME."
        );
    }
    if !args.host.is_loopback() {
        say!("warning: other machines can connect, and HTTP does not hide the tokens. Put a TLS proxy in front.");
    }
    _ = interrupted.recv();
    app.shut_down();
    server.stop();
    Ok(Exit::Fine)
}

/// The designer's Serve switch shows this server.
struct AlwaysOn(Listening);

impl Listener for AlwaysOn {
    fn start(&self, _: Arc<Project>, _: Option<u16>) -> Result<()> {
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        bail!("this server also shows the designer, so only ending flowloom serve stops it")
    }

    fn stand_in(&self, on: Option<bool>) -> Result<Option<String>> {
        StandIn::switch(on)
    }

    fn listening(&self) -> Option<Listening> {
        Some(self.0.clone())
    }
}

fn commands(app: Arc<App>) -> Router {
    Router::new()
        .route("/rpc/{command}", post(rpc))
        .route("/upload", post(upload::upload))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(app)
}

async fn rpc(State(app): State<Arc<App>>, UrlPath(command): UrlPath<String>, params: String) -> Response {
    reply(move || app.call(&command, &params)).await
}

async fn reply(work: impl FnOnce() -> String + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(work).await {
        Ok(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => problem(500, error),
    }
}

async fn page(method: Method, uri: Uri) -> Response {
    let path = uri.path().strip_prefix('/').filter(|path| !path.is_empty());
    let is_page = |path: &&str| matches!(method, Method::GET | Method::HEAD) && !path.contains("..");
    match (Some(path.unwrap_or("index.html")).filter(is_page).and_then(Pages::get), path) {
        (Some(file), _) => {
            let content_type = file.metadata.mimetype().to_owned();
            let headers =
                [(CONTENT_TYPE, &*content_type), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "same-origin")];
            (headers, file.data).into_response()
        }
        (None, None) => problem(404, "this build has no designer; use npm run flowloom -- serve"),
        (None, Some(_)) => problem(404, "there is no such route; see /openapi.json"),
    }
}
