//! What a job has of the writer of its PostgreSQL table: a way to wake it, and how the table stands.

use std::time::SystemTime;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::status::{JobState, JobStatus, Outcome, unix};

/// Asks for an attempt, and perhaps for its outcome.
pub(super) type Request = Option<oneshot::Sender<Outcome>>;

pub(super) struct TableHandle {
    requests: mpsc::UnboundedSender<Request>,
    standing: Mutex<Standing>,
}

#[derive(Default)]
struct Standing {
    /// Since when the table lacks a generation. While that is so, the writer needs no request.
    behind_since: Option<SystemTime>,
    /// Why the last attempt failed.
    error: Option<String>,
}

impl TableHandle {
    /// Also gives the writer's end.
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Request>) {
        let (requests, received) = mpsc::unbounded_channel();
        (Self { requests, standing: Mutex::default() }, received)
    }

    /// The writer has brought the table to what was published at `start`. Returns whether it had failed before.
    pub fn succeed(&self, start: SystemTime, has_news: impl FnOnce() -> bool) -> bool {
        let mut standing = self.standing.lock();
        // Asked under the lock, so that no generation comes between the answer and its use.
        standing.behind_since = has_news().then_some(start);
        if standing.behind_since.is_some() {
            _ = self.requests.send(None);
        }
        standing.error.take().is_some()
    }

    /// Returns whether the cause is a new one.
    pub fn fail(&self, cause: &str) -> bool {
        self.standing.lock().error.replace(cause.to_owned()).is_none_or(|earlier| earlier != cause)
    }

    /// The job has a generation that the table may lack.
    pub fn wake(&self) {
        let mut standing = self.standing.lock();
        if standing.behind_since.is_none() {
            standing.behind_since = Some(SystemTime::now());
            _ = self.requests.send(None);
        }
    }

    /// Asks at once, and ends when the table has the present generation or a fresh attempt has failed.
    pub fn sync(&self) -> impl Future<Output = Outcome> + use<> {
        let (reply, outcome) = oneshot::channel();
        _ = self.requests.send(Some(reply));
        outcome.map(|outcome| outcome.unwrap_or(Outcome::Failed))
    }

    /// To its users a job is as current as its table.
    pub fn report(&self, status: &mut JobStatus) {
        let Standing { behind_since, error } = &*self.standing.lock();
        let lag = behind_since.map_or(0.0, |since| unix(SystemTime::now()) - unix(since));
        status.lag_seconds = status.lag_seconds.max(lag);
        if status.error.is_none() && error.is_some() {
            (status.state, status.error, status.waiting_for) = (JobState::Failed, error.clone(), None);
        } else if status.state == JobState::Current && behind_since.is_some() {
            status.state = JobState::Publishing;
        }
    }
}
