//! The signals that steer the daemon, and stop a single run.

use std::pin::pin;
use std::task::Poll;

use futures::future::{Either, select};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::actors::Engine;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Stop,
    Reload,
}

pub(crate) struct Signals(Vec<(Signal, Request)>);

impl Signals {
    /// From now on SIGINT and SIGTERM wait to be taken. Needs a tokio runtime.
    pub fn listen() -> Result<Self> {
        Self(Vec::new())
            .and(SignalKind::interrupt(), Request::Stop)?
            .and(SignalKind::terminate(), Request::Stop)
    }

    pub(super) fn and_reloads(self) -> Result<Self> {
        self.and(SignalKind::hangup(), Request::Reload)
    }

    fn and(mut self, kind: SignalKind, request: Request) -> Result<Self> {
        let signal =
            signal(kind).map_err(|cause| Error::failed(format!("cannot wait for signals: {cause}")))?;
        self.0.push((signal, request));
        Ok(self)
    }

    /// A waiting stop goes before a waiting reload.
    pub(super) async fn next(&mut self) -> Request {
        std::future::poll_fn(|context| {
            let mut signals = self.0.iter_mut();
            let taken = signals.find_map(|(signal, it)| signal.poll_recv(context).is_ready().then_some(*it));
            taken.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    pub async fn stop(&mut self) {
        while self.next().await != Request::Stop {}
    }

    /// Waits for the engine to stop, unless a signal says not to: users' code may never return.
    pub async fn stop_engine(&mut self, engine: Engine) -> Result<()> {
        let stopped = tokio::task::spawn_blocking(move || engine.stop());
        match select(stopped, pin!(self.stop())).await {
            Either::Left((ended, _)) => {
                ended.map_err(|cause| Error::failed(format!("the jobs did not stop: {cause}")))
            }
            Either::Right(_) => Err(Error::cancelled()),
        }
    }
}
