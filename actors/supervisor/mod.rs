//! Starts a round of connected jobs when their input may have changed, and again, later, when one has failed.
//!
//! It only keeps time. The steps of a round run on borrowed threads. Groups that read the same files are **peers**, and
//! those that are free start their rounds together. One that is busy for long is left behind, and holds up no other.

mod step;

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use futures::channel::mpsc::UnboundedSender;
use tokio::sync::{Semaphore, oneshot};

pub(super) use self::step::SharedGroup;
use self::step::{Step, Turn};
use super::context::{JobContext, Mode};
use super::messages::{Sync, Wake, replies};
use super::runtime::threads;
use super::schedule::DEBOUNCE;
use super::status::Outcome;
use crate::Result;
use crate::catalog::Hints;
use crate::plan::Origin;
use crate::source::FileSet;

/// So many steps may have a thread at once, which keeps hundreds of small jobs from all starting together.
const ADMITTED: usize = 6;
/// One that has had its thread for this long no longer counts, so that slow jobs do not hold up the others.
const ADMISSION: Duration = Duration::from_secs(1);
const THREAD_BACKOFF: Duration = Duration::from_secs(1);
/// A busy peer is waited for this long, and anew for as long as their round has taken whenever another ends it.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
const MOST_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Supervisor {
    mode: Mode,
    slots: Vec<GroupSlot>,
    admission: Arc<Semaphore>,
    timer: Option<SpawnHandle>,
}

struct GroupSlot {
    jobs: Vec<Arc<JobContext>>,
    group: SharedGroup,
    busy: Option<Busy>,
    /// Those who wait for the next round.
    syncs: Vec<UnboundedSender<Outcome>>,
}

struct Busy {
    since: Instant,
    /// Until then its peers start no round without it.
    awaited_until: Instant,
}

/// These are the groups from now on, each with its jobs.
pub(super) struct Supervise(pub Vec<(Vec<Arc<JobContext>>, SharedGroup)>);
replies!(Supervise => ());

impl Actor for Supervisor {
    type Context = Context<Self>;
}

impl Handler<Supervise> for Supervisor {
    type Result = ();

    fn handle(&mut self, Supervise(groups): Supervise, context: &mut Self::Context) {
        let mut old = std::mem::take(&mut self.slots);
        for (jobs, group) in groups {
            jobs.iter().for_each(|job| _ = job.supervisor.set(context.address().recipient()));
            let known = old.extract_if(.., |slot| Arc::ptr_eq(&slot.group, &group)).next();
            self.slots.push(known.unwrap_or(GroupSlot { jobs, group, busy: None, syncs: Vec::new() }));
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
        self.slots.iter_mut().for_each(|slot| slot.syncs.push(reply.clone()));
        self.plan(context);
    }
}

impl Supervisor {
    pub fn new(mode: Mode) -> Self {
        Self { mode, slots: Vec::new(), admission: Arc::new(Semaphore::new(ADMITTED)), timer: None }
    }

    /// Starts what is due, and sets the timer for the rest.
    fn plan(&mut self, context: &mut Context<Self>) {
        self.timer.take().map(|timer| context.cancel_future(timer));
        let (now, mut next) = (Instant::now(), Vec::new());
        for place in 0..self.slots.len() {
            let Some(round) = self.round_due(place, now) else { continue };
            let start = if round <= now { self.awaited_until(place).unwrap_or(now) } else { round };
            if start <= now {
                let peers = self.ready_peers(place, now);
                let turns = peers.into_iter().map(|peer| self.slots[peer].take_turn(now)).collect();
                self.start(Step::Survey(turns), context);
            } else {
                next.push(start);
            }
        }
        for place in 0..self.slots.len() {
            let slot = &mut self.slots[place];
            let is_free = slot.busy.is_none() && self.mode == Mode::Watch;
            match is_free.then(|| slot.group.lock().as_mut()?.maintenance_due()).flatten() {
                Some(due) if due <= Instant::now() => {
                    slot.begin(now);
                    let step = Step::Maintain(slot.group.clone());
                    self.start(step, context);
                }
                due => next.extend(due),
            }
        }
        let wait = next.into_iter().min().map(|due| due.saturating_duration_since(now));
        self.timer = wait.map(|wait| context.run_later(wait, Self::plan));
    }

    /// When a group that is free wants a round.
    fn round_due(&self, place: usize, now: Instant) -> Option<Instant> {
        match &self.slots[place] {
            GroupSlot { busy: Some(_), .. } => None,
            GroupSlot { syncs, .. } if !syncs.is_empty() => Some(now),
            GroupSlot { group, .. } if self.mode == Mode::Watch => {
                group.lock().as_ref()?.round_due().map(|due| if due <= Instant::now() { now } else { due })
            }
            _ => None,
        }
    }

    /// How long a group waits for its busy peers. A script may take any time.
    fn awaited_until(&self, place: usize) -> Option<Instant> {
        let runs_scripts = |slot: &GroupSlot| slot.jobs.iter().any(|it| it.job.program.shape().has_scripts);
        let busy = self.slots.iter().filter_map(|slot| Some((slot, slot.busy.as_ref()?)));
        let awaited = busy.filter(|(slot, _)| slot.is_peer_of(&self.slots[place]) && !runs_scripts(slot));
        awaited.map(|(_, busy)| busy.awaited_until).max()
    }

    /// A group, and those of its peers and of theirs that have waited at least half of the time to their next round.
    fn ready_peers(&self, place: usize, now: Instant) -> Vec<usize> {
        let is_ready = |other: usize| {
            let hinted_at = self.slots[other].jobs.iter().filter_map(|job| job.hinted_at()).min();
            let waited = hinted_at.map_or(Duration::ZERO, |hinted_at| now - hinted_at);
            self.round_due(other, now).is_some_and(|due| due <= now + waited.max(2 * DEBOUNCE))
        };
        let (mut peers, mut others) =
            (vec![place], Vec::from_iter((0..self.slots.len()).filter(|&other| other != place)));
        for next in 0.. {
            let Some(&peer) = peers.get(next) else { break };
            peers.extend(others.extract_if(.., |other| {
                self.slots[*other].is_peer_of(&self.slots[peer]) && is_ready(*other)
            }));
        }
        peers
    }

    fn start(&mut self, step: Step, context: &mut Context<Self>) {
        let (groups, admission, mode) = (step.groups(), self.admission.clone(), self.mode);
        let worked = async move { when_admitted(&admission, move || step.run(mode)).await };
        context.spawn(worked.into_actor(self).map(move |next, this, context| match next {
            Ok(next) if next.is_empty() => this.end(&groups, context),
            Ok(next) => next.into_iter().for_each(|step| this.start(step, context)),
            Err(error) => {
                for job in this.slots.iter().filter(|slot| slot.is_among(&groups)).flat_map(|slot| &slot.jobs)
                {
                    job.status().fail(&error.to_string());
                    job.hint(Hints::Everywhere);
                }
                context.run_later(THREAD_BACKOFF, move |this, context| this.end(&groups, context));
            }
        }));
    }

    fn end(&mut self, groups: &[SharedGroup], context: &mut Context<Self>) {
        let ended = self.slots.iter_mut().filter(|slot| slot.is_among(groups));
        if let Some(Busy { since, .. }) = ended.filter_map(|slot| slot.busy.take()).last() {
            let until = Instant::now() + since.elapsed().clamp(LEAST_PATIENCE, MOST_PATIENCE);
            let others = self.slots.iter_mut().filter_map(|slot| slot.busy.as_mut());
            others.filter(|busy| busy.since == since).for_each(|busy| busy.awaited_until = until);
        }
        self.plan(context);
    }
}

impl GroupSlot {
    fn files(&self) -> impl Iterator<Item = &FileSet> {
        let inputs = self.jobs.iter().flat_map(|context| &context.job.inputs);
        inputs.filter(|input| input.origin == Origin::Files).map(|input| &input.files)
    }

    fn is_peer_of(&self, other: &Self) -> bool {
        self.files().any(|own| other.files().any(|files| files == own))
    }

    fn is_among(&self, groups: &[SharedGroup]) -> bool {
        groups.iter().any(|group| Arc::ptr_eq(group, &self.group))
    }

    fn begin(&mut self, now: Instant) {
        self.busy = Some(Busy { since: now, awaited_until: now + LEAST_PATIENCE });
    }

    fn take_turn(&mut self, now: Instant) -> Turn {
        self.begin(now);
        Turn { group: self.group.clone(), syncs: std::mem::take(&mut self.syncs) }
    }
}

/// Runs `work` on a borrowed thread, and ends when that is free again.
async fn when_admitted(
    admission: &Semaphore,
    work: impl FnOnce() -> Vec<Step> + Send + 'static,
) -> Result<Vec<Step>> {
    let (admitted, (done, mut ended)) = (admission.acquire().await, oneshot::channel::<()>());
    let (give, next) = oneshot::channel();
    threads::spawn("job", move || _ = give.send(work()), Box::new(done))?;
    if tokio::time::timeout(ADMISSION, &mut ended).await.is_err() {
        drop(admitted);
        let _ = ended.await;
    }
    Ok(next.await.unwrap_or_default())
}
