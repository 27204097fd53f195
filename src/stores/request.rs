//! Runs requests on a runtime of their own, retries them, and lets any thread wait for the replies.

use std::any::Any;
use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, TryFutureExt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

use super::meter::StoreMeter;
use super::url::Scheme;
use crate::cancel::is_cancelled;

/// The pause doubles each time, so six retries wait 9 to 16 seconds in all.
const RETRIES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A request that has been failing for this long is given up.
const PATIENCE: Duration = Duration::from_secs(120);
const CANCEL_INTERVAL: Duration = Duration::from_millis(50);
const MOST_THREADS: usize = 4;

/// Why a request failed. The text holds no credentials.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("{0}")]
    Absent(String),
    #[error("it was replaced or deleted while it was in use")]
    Changed,
    /// The caller is not known, or may not do this.
    #[error("{0}")]
    Denied(String),
    /// Asking again cannot help.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Transient(String),
}

impl From<RequestError> for io::Error {
    fn from(fault: RequestError) -> Self {
        let kind = match fault {
            RequestError::Absent(_) => ErrorKind::NotFound,
            RequestError::Changed => ErrorKind::StaleNetworkFileHandle,
            _ => ErrorKind::Other,
        };
        Self::new(kind, fault)
    }
}

pub(super) fn unless_absent<T>(result: Result<T, RequestError>) -> Result<Option<T>, RequestError> {
    match result {
        Err(RequestError::Absent(_)) => Ok(None),
        result => result.map(Some),
    }
}

pub(super) fn runtime() -> Result<&'static Runtime, RequestError> {
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        Builder::new_multi_thread().worker_threads(threads).thread_name("store").enable_all().build()
    });
    RUNTIME.as_ref().map_err(|cause| RequestError::Refused(format!("cannot start a thread: {cause}")))
}

/// Of whatever type, so that the task, its channel and its retries are compiled once for all kinds of request.
type Answer = Result<Box<dyn Any + Send>, RequestError>;
type Attempt = Box<dyn Fn() -> BoxFuture<'static, Answer> + Send>;

/// The reply to a request that is under way. Dropping it ends the request.
pub(crate) struct Reply<T> {
    answer: Receiver<Answer>,
    task: Option<AbortHandle>,
    kind: PhantomData<T>,
}

impl<T: Send + 'static> Reply<T> {
    /// Starts a request, of which `attempt` makes each try. It must be safe to repeat.
    pub fn to<F>(scheme: Scheme, attempt: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<T, RequestError>> + Send + 'static,
    {
        let attempt = move || attempt().boxed().map_ok(|value| Box::new(value) as _).boxed();
        let (sender, answer) = sync_channel(1);
        Self { answer, task: spawn(scheme, Box::new(attempt), sender), kind: PhantomData }
    }

    /// Gives up when this thread's work is abandoned.
    pub fn wait(self) -> Result<T, RequestError> {
        let cause = loop {
            match self.answer.recv_timeout(CANCEL_INTERVAL) {
                Ok(answer) => return Ok(*answer?.downcast().expect("it is what was asked for")),
                Err(RecvTimeoutError::Timeout) if !is_cancelled() => {}
                Err(RecvTimeoutError::Timeout) => break "the request was cancelled",
                Err(RecvTimeoutError::Disconnected) => break "the store's client panicked",
            }
        };
        Err(RequestError::Refused(cause.into()))
    }
}

impl Reply<Bytes> {
    /// Starts a request for `len` bytes of a file.
    pub fn to_read<F>(scheme: Scheme, len: u64, attempt: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Bytes, RequestError>> + Send + 'static,
    {
        Self::to(scheme, move || {
            let bytes = attempt();
            async move {
                let bytes = bytes.await?;
                StoreMeter::of(scheme).read_bytes.fetch_add(bytes.len() as u64, Relaxed);
                match bytes.len() as u64 {
                    got if got == len => Ok(bytes),
                    got => Err(RequestError::Transient(format!("got {got} of {len} bytes"))),
                }
            }
        })
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.task.iter().for_each(AbortHandle::abort);
    }
}

fn spawn(scheme: Scheme, attempt: Attempt, to: SyncSender<Answer>) -> Option<AbortHandle> {
    let runtime = runtime().map_err(|fault| to.send(Err(fault))).ok()?;
    Some(runtime.spawn(async move { _ = to.send(persist(scheme, attempt).await) }).abort_handle())
}

async fn persist(scheme: Scheme, attempt: Attempt) -> Answer {
    let (meter, start, mut retries) = (StoreMeter::of(scheme), Instant::now(), 0);
    loop {
        meter.requests.fetch_add(1, Relaxed);
        let cause = match attempt().await {
            Err(RequestError::Transient(cause)) => cause,
            result => return result,
        };
        if retries == RETRIES || start.elapsed() > PATIENCE {
            return Err(RequestError::Transient(format!("{cause} (tried {} times)", retries + 1)));
        }
        // Requests that were turned away together must not come back together.
        let jitter = 0.75 + 0.5 * f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        tokio::time::sleep((FIRST_PAUSE * (1 << retries)).mul_f64(jitter)).await;
        meter.retries.fetch_add(1, Relaxed);
        retries += 1;
    }
}
