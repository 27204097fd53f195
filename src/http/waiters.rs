//! Bounds the requests that wait for a job.
//!
//! A client that has gone looks like one that has only closed its sending side, until it is answered. So that such
//! clients cannot take all connections, the one that has waited longest makes room for a new one.

use std::collections::VecDeque;
use std::pin::pin;

use actix_web::http::StatusCode;
use futures::future::{Either, select};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::problem::Problem;

pub(super) struct Waiters {
    most: usize,
    places: Mutex<VecDeque<oneshot::Sender<()>>>,
}

impl Waiters {
    pub fn new(most: usize) -> Self {
        Self { most, places: Mutex::default() }
    }

    pub async fn admit<T>(&self, waiting: impl Future<Output = T>) -> Result<T, Problem> {
        match select(pin!(waiting), self.take_place()).await {
            Either::Left((answer, _)) => Ok(answer),
            Either::Right(_) => Err(Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("more than {} requests are waiting, and this was the oldest; ask again", self.most),
            )),
        }
    }

    /// What it returns ends when the place is lost.
    fn take_place(&self) -> oneshot::Receiver<()> {
        let ((place, lost), mut places) = (oneshot::channel(), self.places.lock());
        places.retain(|place| !place.is_closed());
        if places.len() == self.most {
            places.pop_front();
        }
        places.push_back(place);
        lost
    }
}
