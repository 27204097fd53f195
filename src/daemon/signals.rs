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

pub(crate) struct Signals(Vec<(SignalKind, Signal, Request)>);

fn is_ignored(kind: SignalKind) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(kind.as_raw_value(), std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

impl Signals {
    /// From now on the signals that end a process wait to be taken, unless `nohup` or a shell has them ignored.
    /// Needs a tokio runtime.
    pub fn listen() -> Result<Self> {
        let others = [SignalKind::hangup(), SignalKind::quit()].into_iter().filter(|kind| !is_ignored(*kind));
        let mut kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(others);
        kinds.try_fold(Self(Vec::new()), |signals, kind| signals.and(kind, Request::Stop))
    }

    pub(super) fn and_reloads(mut self) -> Result<Self> {
        self.0.retain(|(kind, ..)| *kind != SignalKind::hangup());
        self.and(SignalKind::hangup(), Request::Reload)
    }

    fn and(mut self, kind: SignalKind, request: Request) -> Result<Self> {
        let signal =
            signal(kind).map_err(|cause| Error::failed(format!("cannot wait for signals: {cause}")))?;
        self.0.push((kind, signal, request));
        Ok(self)
    }

    /// A waiting stop goes before a waiting reload.
    pub(super) async fn next(&mut self) -> Request {
        std::future::poll_fn(|context| {
            let mut signals = self.0.iter_mut();
            let taken =
                signals.find_map(|(_, signal, it)| signal.poll_recv(context).is_ready().then_some(*it));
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
