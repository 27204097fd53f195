//! Answers that take long to make or to send.

use std::io::{self, Read};
use std::path::Path;

use actix_web::{HttpResponse, HttpResponseBuilder, web};
use bytes::Bytes;
use tokio::sync::Semaphore;

use super::problem::Problem;
use crate::actors::JobContext;

/// So many answers may go through a whole output at once. Each takes a thread, and a few megabytes.
pub(super) const LONG_READS: usize = 2;
const SENT_AT_ONCE: u64 = 256 << 10;

static TURNS: Semaphore = Semaphore::const_new(LONG_READS);

/// Runs `read` on a thread, once it is its turn.
pub(super) async fn in_turn<T: Send + 'static>(
    read: impl FnOnce() -> crate::Result<T> + Send + 'static,
) -> Result<T, Problem> {
    let turn = TURNS.acquire().await.expect("it stays open");
    let read = move || {
        let _turn = turn;
        read()
    };
    web::block(read).await?.map_err(Problem::of_reading)
}

/// Where an answer may wait on disk, so that a slow client holds neither memory nor a thread.
pub(super) fn scratch(context: &JobContext) -> &Path {
    context.state_dir.ancestors().find(|dir| dir.is_dir()).unwrap_or(&context.state_dir)
}

/// Reads `body` only as fast as the client does.
pub(super) fn send<R: Read + Send + 'static>(
    response: &mut HttpResponseBuilder,
    generation: u64,
    body: R,
) -> HttpResponse {
    let next = async |mut body: R| {
        let read = move || {
            let mut bytes = Vec::new();
            let len = body.by_ref().take(SENT_AT_ONCE).read_to_end(&mut bytes)?;
            io::Result::Ok((len > 0).then(|| (Bytes::from(bytes), body)))
        };
        web::block(read).await.map_err(io::Error::other)?
    };
    response
        .insert_header(("Mrstream-Generation", generation))
        .streaming(futures::stream::try_unfold(body, next))
}
