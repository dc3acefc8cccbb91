//! Reads the bodies of calls, within a size for each and a size for all together.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use flowloom_app::calls::{MAX_BODY, Problem};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

const MAX_HELD_BYTES: usize = 512 << 20;
/// Many clients read no reply until they have sent all, so a body that is refused is read for a moment.
const DISCARD_FOR: Duration = Duration::from_secs(1);

pub struct Bodies {
    /// One permit a byte.
    room: Semaphore,
    /// For the next part of a body.
    patience: Duration,
}

impl Bodies {
    pub fn new(patience: Duration) -> Self {
        Self { room: Semaphore::new(MAX_HELD_BYTES), patience }
    }

    /// The body takes up room until the permit is dropped. A client that `waits` sends it only when it is read.
    pub async fn read(&self, mut body: Body, waits: bool) -> Result<(Bytes, SemaphorePermit<'_>), Problem> {
        let is_unwanted = waits && body.size_hint().lower() > MAX_BODY as u64;
        let read = self.gather(&mut body).await;
        if read.is_err() && !is_unwanted {
            _ = timeout(DISCARD_FOR, async { while let Some(Ok(_)) = next_part(&mut body).await {} }).await;
        }
        read
    }

    async fn gather(&self, body: &mut Body) -> Result<(Bytes, SemaphorePermit<'_>), Problem> {
        let full = |_| Problem::new(503, "the server holds too many large bodies; try again later");
        let silent = |_| Problem::new(408, format!("no more of the body came for {} s", self.patience.as_secs()));
        let (mut bytes, mut held) = (Vec::new(), self.room.try_acquire_many(0).map_err(full)?);
        while body.size_hint().lower().saturating_add(bytes.len() as u64) <= MAX_BODY as u64 {
            let Some(part) = timeout(self.patience, next_part(body)).await.map_err(silent)? else {
                return Ok((bytes.into(), held));
            };
            let part = part.map_err(|error| Problem::new(400, format!("the body can't be read: {error}")))?;
            held.merge(self.room.try_acquire_many(part.len() as u32).map_err(full)?);
            bytes.extend_from_slice(&part);
        }
        Err(Problem::new(413, format!("a body can be {} MB at most", MAX_BODY >> 20)))
    }
}

async fn next_part(body: &mut Body) -> Option<Result<Bytes, axum::Error>> {
    let frame = poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await?;
    Some(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Poll};

    use hyper::body::Frame;

    use super::*;

    /// A body of no stated length that repeats this part, or never sends one.
    struct Endless(Option<Bytes>);

    impl HttpBody for Endless {
        type Data = Bytes;
        type Error = std::convert::Infallible;

        fn poll_frame(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
        ) -> Poll<Option<Result<Frame<Self::Data>, Self::Error>>> {
            self.0.clone().map_or(Poll::Pending, |part| Poll::Ready(Some(Ok(Frame::data(part)))))
        }
    }

    #[tokio::test]
    async fn a_body_is_refused_when_it_is_endless_or_silent_or_finds_no_room() {
        let bodies = Bodies::new(Duration::from_millis(10));
        let status = async |mut body: Body| bodies.gather(&mut body).await.map_or_else(|it| it.status, |_| 200);
        assert_eq!(status(Body::new(Endless(Some(vec![b' '; 1 << 20].into())))).await, 413);
        assert_eq!(status(Body::new(Endless(None))).await, 408);
        let others = bodies.room.try_acquire_many(MAX_HELD_BYTES as u32 - 2).unwrap();
        assert_eq!([status("{}".into()).await, status("{ }".into()).await], [200, 503]);
        drop(others);
        assert_eq!(bodies.room.available_permits(), MAX_HELD_BYTES);
    }
}
