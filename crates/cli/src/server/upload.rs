//! Takes a file from the browser into the project, without holding it in memory.

use std::future::poll_fn;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{RawQuery, State};
use axum::response::Response;
use flowloom_app::App;
use flowloom_app::api::Reply;
use tokio::runtime::Handle;

const MAX_GIGABYTES: u64 = 16;

pub async fn upload(State(app): State<Arc<App>>, RawQuery(query): RawQuery, body: Body) -> Response {
    let query = query.unwrap_or_default();
    let name = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "name");
    let name = name.map(|(_, name)| name.into_owned()).unwrap_or_default();
    let reader = BodyReader { body, chunk: Bytes::new(), received: 0, runtime: Handle::current() };
    super::reply(move || Reply::from(app.upload(&name, reader)).to_string()).await
}

/// Reads a request's body on a blocking thread.
struct BodyReader {
    body: Body,
    chunk: Bytes,
    received: u64,
    runtime: Handle,
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            if self.received.saturating_add(self.body.size_hint().lower()) > MAX_GIGABYTES << 30 {
                return Err(io::Error::other(format!("an upload can be {MAX_GIGABYTES} GB at most")));
            }
            let frame = self.runtime.block_on(poll_fn(|context| Pin::new(&mut self.body).poll_frame(context)));
            let Some(frame) = frame else { return Ok(0) };
            self.chunk = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
            self.received += self.chunk.len() as u64;
        }
        let taken = self.chunk.split_to(buffer.len().min(self.chunk.len()));
        buffer[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}
