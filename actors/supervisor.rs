//! Starts a round of connected jobs when their input may have changed, and again, later, when one has failed.
//!
//! It only keeps time. The round itself runs on a borrowed thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use super::context::{JobContext, Mode};
use super::messages::{Sync, Wake, replies};
use super::round::{Group, Trigger};
use super::runtime::threads;
use super::status::Outcome;
use crate::Result;

/// So many supervisors may have a thread at once, which keeps hundreds of small jobs from all starting together.
pub(super) const ADMITTED: usize = 6;
/// One that has had its thread for this long no longer counts, so that slow jobs do not hold up the others.
const ADMISSION: Duration = Duration::from_secs(1);
const THREAD_BACKOFF: Duration = Duration::from_secs(1);

/// Locked by the thread that works on it. The engine takes it away to stop its jobs.
pub(super) type SharedGroup = Arc<Mutex<Option<Group>>>;

pub(super) struct Supervisor {
    jobs: Vec<Arc<JobContext>>,
    group: SharedGroup,
    admission: Arc<Semaphore>,
    is_busy: bool,
    /// Those who wait for the next round.
    syncs: Vec<oneshot::Sender<Outcome>>,
    timer: Option<SpawnHandle>,
}

/// The group is gone.
pub(super) struct Stop;
replies!(Stop => ());

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        for job in &self.jobs {
            job.supervisor.get_or_init(|| context.address().recipient());
        }
        self.plan(context);
    }
}

impl Handler<Wake> for Supervisor {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Self::Context) {
        self.plan(context);
    }
}

impl Handler<Sync> for Supervisor {
    type Result = ();

    fn handle(&mut self, Sync(reply): Sync, context: &mut Self::Context) {
        self.syncs.push(reply);
        self.plan(context);
    }
}

impl Handler<Stop> for Supervisor {
    type Result = ();

    fn handle(&mut self, _: Stop, context: &mut Self::Context) {
        context.stop();
    }
}

impl Supervisor {
    pub fn new(jobs: Vec<Arc<JobContext>>, group: SharedGroup, admission: Arc<Semaphore>) -> Self {
        Self { jobs, group, admission, is_busy: false, syncs: Vec::new(), timer: None }
    }

    fn watches(&self) -> bool {
        self.jobs[0].mode == Mode::Watch
    }

    /// Starts what is due, or sets the timer for it.
    fn plan(&mut self, context: &mut Context<Self>) {
        if self.is_busy {
            return;
        }
        self.timer.take().map(|timer| context.cancel_future(timer));
        let due = self.watches().then(|| self.group.lock().as_mut()?.due()).flatten();
        let wait = due.map(|due| due.saturating_duration_since(Instant::now()));
        if !self.syncs.is_empty() || wait == Some(Duration::ZERO) {
            self.start_work(context);
        } else {
            self.timer = wait.map(|wait| context.run_later(wait, Self::plan));
        }
    }

    fn start_work(&mut self, context: &mut Context<Self>) {
        let (group, syncs, watches) = (self.group.clone(), std::mem::take(&mut self.syncs), self.watches());
        let (jobs, admission) = (self.jobs.clone(), self.admission.clone());
        let worked = async move {
            if let Err(error) = when_admitted(&admission, move || work(&group, syncs, watches)).await {
                jobs.iter().for_each(|job| job.status().fail(&error.to_string()));
                tokio::time::sleep(THREAD_BACKOFF).await;
            }
        };
        self.is_busy = true;
        context.spawn(worked.into_actor(self).map(|(), this, context| {
            this.is_busy = false;
            this.plan(context);
        }));
    }
}

/// Runs `work` on a borrowed thread, and ends when that has.
async fn when_admitted(admission: &Semaphore, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let (admitted, (done, mut ended)) = (admission.acquire().await, oneshot::channel::<()>());
    threads::spawn("job", work, done)?;
    if tokio::time::timeout(ADMISSION, &mut ended).await.is_err() {
        drop(admitted);
        let _ = ended.await;
    }
    Ok(())
}

fn work(group: &SharedGroup, syncs: Vec<oneshot::Sender<Outcome>>, watches: bool) {
    let mut group = group.lock();
    let Some(group) = group.as_mut() else { return };
    let is_asked = !syncs.is_empty();
    if is_asked {
        let outcome = group.round(Trigger::Sync);
        syncs.into_iter().for_each(|sync| _ = sync.send(outcome));
    }
    // What a timed round leaves to do waits for the next turn, so that a sync that came meanwhile is answered first.
    if watches {
        group.maintain();
    }
    if !is_asked && group.round_due().is_some_and(|due| due <= Instant::now()) {
        group.round(Trigger::Timer);
    }
}
