//! Goes through a whole file on all cores.

use flowloom_model::Result;
use parking_lot::Mutex;

/// Does `work` on each piece that `next` gives, and hands the results to `gather` in the pieces' order.
pub fn in_parallel<Piece, Seen>(
    next: impl FnMut() -> Result<Option<Piece>> + Send,
    work: impl Fn(Piece) -> Seen + Sync,
    gather: impl FnMut(Seen) + Send,
) -> Result<()> {
    let (input, gather, turnstile) =
        (Mutex::new((next, 0)), Mutex::new(gather), flowloom_records::Turnstile::default());
    let worker = || -> Result<()> {
        loop {
            let (piece, ticket) = {
                let (next, tickets) = &mut *input.lock();
                let Some(piece) = next()? else { return Ok(()) };
                *tickets += 1;
                (piece, *tickets - 1)
            };
            let seen = work(piece);
            turnstile.turn(ticket, true).in_order(|| gather.lock()(seen));
        }
    };
    std::thread::scope(|scope| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
