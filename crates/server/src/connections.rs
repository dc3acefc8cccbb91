//! Accepts connections, so that many or silent ones can't use up the server.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

const MAX_HEAD_BYTES: usize = 64 << 10;

pub struct Limits {
    /// Further ones wait in the system's queue.
    pub connections: u32,
    /// For the whole head of a connection's next request.
    pub patience: Duration,
}

/// The patience outlasts the minute for which load balancers keep an idle connection.
pub const LIMITS: Limits = Limits { connections: 16_000, patience: Duration::from_secs(75) };

/// Once `stopped` changes, it closes the port and ends with the last request that is under way.
pub async fn serve(mut listener: TcpListener, routes: Router, limits: Limits, mut stopped: watch::Receiver<()>) {
    let (places, routes) = (Arc::new(Semaphore::new(limits.connections as usize)), routes.with_state::<()>(()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.patience).max_header_size(MAX_HEAD_BYTES);
    loop {
        let mut stopping = stopped.clone();
        let (place, stream) = tokio::select! {
            next = async { (places.clone().acquire_owned().await, Listener::accept(&mut listener).await.0) } => next,
            _ = stopped.changed() => break,
        };
        _ = stream.set_nodelay(true);
        let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            tokio::select! {
                _ = connection.as_mut() => {}
                _ = stopping.changed() => {
                    connection.as_mut().graceful_shutdown();
                    _ = connection.await;
                }
            }
            drop(place);
        });
    }
    drop(listener);
    _ = places.acquire_many(limits.connections).await;
}

#[cfg(test)]
mod tests {
    use std::io::{Write, read_to_string};
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn a_silent_connection_is_closed_and_the_next_takes_its_place() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let [silent, next] = ["GET / HT", "GET / HTTP/1.1\r\nConnection: close\r\n\r\n"].map(|request| {
            let mut stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            stream
        });
        let (limits, (_stop, stopped)) =
            (Limits { connections: 1, patience: Duration::from_millis(300) }, watch::channel(()));
        runtime.spawn(serve(listener, Router::new().fallback(async || "served"), limits, stopped));
        assert!(read_to_string(next).unwrap().ends_with("served"));
        silent.set_nonblocking(true).unwrap();
        assert_eq!(read_to_string(silent).unwrap(), "", "it was closed before the next was served");
    }
}
