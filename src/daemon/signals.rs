//! The signals that steer the daemon.

use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Stop,
    Reload,
}

pub(super) struct Signals([(Signal, Request); 3]);

impl Signals {
    /// From now on signals wait to be taken. Needs a tokio runtime.
    pub fn listen() -> Result<Self> {
        let listen =
            |kind| signal(kind).map_err(|cause| Error::failed(format!("cannot wait for signals: {cause}")));
        Ok(Self([
            (listen(SignalKind::interrupt())?, Request::Stop),
            (listen(SignalKind::terminate())?, Request::Stop),
            (listen(SignalKind::hangup())?, Request::Reload),
        ]))
    }

    /// A waiting stop goes before a waiting reload.
    pub async fn next(&mut self) -> Request {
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
}
