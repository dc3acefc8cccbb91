//! The HTTP server, for the command line and for the desktop app's Serve switch.

mod api;
mod bodies;
mod bulk;
mod connections;
mod guard;
mod stand_in;
mod switch;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn_with_state;
use flowloom_app::{Listening, Project};
use flowloom_model::{Error, Result};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use self::api::problem;
pub use self::guard::Token;
use self::guard::{Hosts, Tokens};
pub use self::stand_in::{STAND_IN_PORT, StandIn};
pub use self::switch::Switch;

pub const DEFAULT_PORT: u16 = 4747;
/// How long a stop waits for the requests that are under way.
const GRACE: Duration = Duration::from_secs(3);
/// Describing the API checks rules, which may be nested deeply.
const STACK_BYTES: usize = 8 << 20;

/// Gives the project whose rules are served.
pub type Served = Arc<dyn Fn() -> Result<Arc<Project>> + Send + Sync>;

/// The designer for a browser.
pub struct Designer {
    /// The API's token does not open `commands`, and `pages` need none.
    pub token: Token,
    pub commands: Router,
    pub pages: Router,
}

/// A port that is open, and answers nothing yet.
pub struct Port {
    runtime: Runtime,
    listener: TcpListener,
}

pub struct Server {
    runtime: Runtime,
    address: SocketAddr,
    token: Token,
    stop: watch::Sender<()>,
    serving: JoinHandle<()>,
}

impl Port {
    pub fn open(address: SocketAddr) -> Result<Self> {
        // Calls are computed on other threads, which need cores too.
        let threads = std::thread::available_parallelism().map_or(1, usize::from).div_ceil(2);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        let listener = runtime.block_on(TcpListener::bind(address));
        let listener = listener.map_err(|error| Error::new(format!("can't listen on {address}: {error}")))?;
        Ok(Self { runtime, listener })
    }

    /// `names` are those that a request's `Host` may have, besides the machine's own.
    pub fn serve(self, served: Served, token: Token, names: Vec<String>, designer: Option<Designer>) -> Result<Server> {
        let Self { runtime, listener } = self;
        let (address, entered) = (listener.local_addr()?, runtime.enter());
        let api_tokens = [&token].into_iter().chain(designer.as_ref().map(|designer| &designer.token));
        let mut routes = api::routes(served, Tokens::of(api_tokens));
        if let Some(Designer { token, commands, pages }) = designer {
            let commands = commands.route_layer(from_fn_with_state(Tokens::of([&token]), guard::require_token));
            routes = routes.merge(commands).fallback_service(pages);
        }
        let routes = routes.layer(from_fn_with_state(Arc::new(Hosts { address, names }), guard::require_own_origin));
        let (stop, stopped) = watch::channel(());
        let serving = tokio::spawn(connections::serve(listener, routes, connections::LIMITS, stopped));
        drop(entered);
        Ok(Server { runtime, address, token, stop, serving })
    }
}

impl Server {
    /// Where a program on this machine finds it.
    pub fn url(&self) -> String {
        let host = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            host => host,
        };
        format!("http://{}", SocketAddr::new(host, self.address.port()))
    }

    pub fn listening(&self, project: Option<Arc<Project>>, fixed: bool) -> Listening {
        Listening { address: self.url(), token: self.token.to_show().map(Into::into), fixed, project }
    }

    /// Closes the port, and lets the requests that are under way finish.
    pub fn stop(self) {
        _ = self.stop.send(());
        _ = self.runtime.block_on(async { tokio::time::timeout(GRACE, self.serving).await });
        self.runtime.shutdown_background();
    }
}
