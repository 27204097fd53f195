//! Starts a round of connected jobs when their input may have changed, and again, later, when one has failed.
//!
//! It only keeps time. The steps of a round run on borrowed threads. Groups that read the same files are **peers**, and
//! those that are free start their rounds together. One that is busy for long is left behind, and holds up no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use futures::channel::mpsc::UnboundedSender;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use super::context::{JobContext, Mode};
use super::messages::{Sync, Wake, replies};
use super::round::{Group, Trigger};
use super::runtime::threads;
use super::schedule::DEBOUNCE;
use super::status::Outcome;
use crate::Result;
use crate::catalog::Hints;
use crate::source::FileSet;

/// So many steps may have a thread at once, which keeps hundreds of small jobs from all starting together.
const ADMITTED: usize = 6;
/// One that has had its thread for this long no longer counts, so that slow jobs do not hold up the others.
const ADMISSION: Duration = Duration::from_secs(1);
const THREAD_BACKOFF: Duration = Duration::from_secs(1);
/// A busy peer is waited for this long. Each group that ends their common round adds what that took it, up to the most.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
const MOST_PATIENCE: Duration = Duration::from_secs(5);

/// Locked by the thread that works on it. The engine takes it away to stop its jobs.
pub(super) type SharedGroup = Arc<Mutex<Option<Group>>>;

pub(super) struct Supervisor {
    mode: Mode,
    slots: Vec<Slot>,
    admission: Arc<Semaphore>,
    timer: Option<SpawnHandle>,
}

struct Slot {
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

/// A group in a round, with those who wait for that.
struct Turn {
    group: SharedGroup,
    syncs: Vec<UnboundedSender<Outcome>>,
}

enum Step {
    Survey(Vec<Turn>),
    Read(Vec<Turn>),
    Finish(Turn),
    Maintain(SharedGroup),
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
            self.slots.push(known.unwrap_or(Slot { jobs, group, busy: None, syncs: Vec::new() }));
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
        for place in (0..self.slots.len()).filter(|_| self.mode == Mode::Watch).collect::<Vec<_>>() {
            let slot = &mut self.slots[place];
            match slot.busy.is_none().then(|| slot.group.lock().as_mut()?.maintenance_due()).flatten() {
                Some(due) if due <= Instant::now() => {
                    slot.begin(now);
                    let step = Step::Maintain(slot.group.clone());
                    self.start(step, context);
                }
                due => next.extend(due),
            }
        }
        self.timer = next
            .into_iter()
            .min()
            .map(|due| context.run_later(due.saturating_duration_since(now), Self::plan));
    }

    /// When a group that is free wants a round.
    fn round_due(&self, place: usize, now: Instant) -> Option<Instant> {
        match &self.slots[place] {
            Slot { busy: Some(_), .. } => None,
            Slot { syncs, .. } if !syncs.is_empty() => Some(now),
            Slot { group, .. } if self.mode == Mode::Watch => {
                group.lock().as_ref()?.round_due().map(|due| if due <= Instant::now() { now } else { due })
            }
            _ => None,
        }
    }

    /// How long a group waits for its busy peers. A script may take any time.
    fn awaited_until(&self, place: usize) -> Option<Instant> {
        let busy =
            self.slots.iter().filter(|slot| slot.busy.is_some() && slot.is_peer_of(&self.slots[place]));
        let awaited =
            busy.filter(|slot| !slot.jobs.iter().any(|context| context.job.program.shape().has_scripts));
        awaited.filter_map(|slot| Some(slot.busy.as_ref()?.awaited_until)).max()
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

impl Slot {
    fn files(&self) -> impl Iterator<Item = &FileSet> {
        let inputs = self.jobs.iter().flat_map(|context| &context.job.inputs);
        inputs.filter(|input| input.origin.sender().is_none()).map(|input| &input.files)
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

impl Step {
    fn groups(&self) -> Vec<SharedGroup> {
        match self {
            Self::Survey(turns) | Self::Read(turns) => turns.iter().map(|turn| turn.group.clone()).collect(),
            Self::Finish(Turn { group, .. }) | Self::Maintain(group) => vec![group.clone()],
        }
    }

    /// Goes on for as long as its groups stay together. Returns the steps by which they part.
    fn run(self, mode: Mode) -> Vec<Self> {
        let mut next = self.take(mode);
        while next.len() == 1 {
            next = next.remove(0).take(mode);
        }
        next
    }

    fn take(self, mode: Mode) -> Vec<Self> {
        let groups = self.groups();
        let mut locked = Vec::from_iter(groups.iter().map(|group| group.lock()));
        match self {
            Self::Survey(turns) => {
                for (group, turn) in locked.iter_mut().zip(&turns) {
                    let Some(group) = &mut **group else { continue };
                    // What a timed round leaves to do waits until now, so that a sync that came meanwhile went first.
                    if turn.syncs.is_empty() {
                        group.maintain();
                    }
                    group.begin(if turn.syncs.is_empty() { Trigger::Timer } else { Trigger::Sync });
                }
                Group::survey(locked.iter_mut().filter_map(|group| group.as_mut()));
                let keys =
                    locked.iter().map(|group| group.as_ref().map(Group::backlog_keys).unwrap_or_default());
                return linked(turns.into_iter().zip(keys)).map(Self::Read).collect();
            }
            Self::Read(turns) => {
                Group::read(locked.iter_mut().filter_map(|group| group.as_mut()));
                let is_stopped = |place: usize| locked[place].as_ref().is_some_and(Group::is_stopped);
                let (stopped, rest): (Vec<_>, Vec<_>) =
                    (0..).zip(turns).partition(|(place, _)| is_stopped(*place));
                let [stopped, rest] = [stopped, rest].map(|turns| turns.into_iter().map(|(_, turn)| turn));
                if stopped.len() == 0 || rest.len() < 2 {
                    return stopped.chain(rest).map(Self::Finish).collect();
                }
                // A reload has cut their pipeline short, and the rest are still better off together.
                locked.iter().flat_map(|group| &**group).for_each(Group::look_everywhere);
                return stopped.map(Self::Finish).chain([Self::Survey(rest.collect())]).collect();
            }
            Self::Finish(Turn { syncs, .. }) => {
                let Some(group) = &mut *locked[0] else { return Vec::new() };
                let (outcome, is_asked) = (group.finish(), !syncs.is_empty());
                syncs.into_iter().for_each(|sync| _ = sync.unbounded_send(outcome));
                if is_asked && mode == Mode::Watch {
                    group.maintain();
                }
            }
            Self::Maintain(_) => locked[0].iter_mut().for_each(Group::maintain),
        }
        Vec::new()
    }
}

/// Puts the turns together that have the key of a backlog in common.
fn linked(turns: impl Iterator<Item = (Turn, Vec<u128>)>) -> impl Iterator<Item = Vec<Turn>> {
    let mut sets: Vec<(Vec<Turn>, Vec<u128>)> = Vec::new();
    for (turn, keys) in turns {
        let alike = sets.extract_if(.., |(_, known)| keys.iter().any(|key| known.contains(key)));
        let (turns, known): (Vec<_>, Vec<_>) = alike.unzip();
        sets.push((turns.into_iter().flatten().chain([turn]).collect(), [known.concat(), keys].concat()));
    }
    sets.into_iter().map(|(turns, _)| turns)
}

/// Runs `work` on a borrowed thread, and ends when that is free again.
async fn when_admitted(
    admission: &Semaphore,
    work: impl FnOnce() -> Vec<Step> + Send + 'static,
) -> Result<Vec<Step>> {
    let (admitted, (done, mut ended)) = (admission.acquire().await, oneshot::channel::<()>());
    let (give, next) = oneshot::channel();
    threads::spawn("job", move || _ = give.send(work()), done)?;
    if tokio::time::timeout(ADMISSION, &mut ended).await.is_err() {
        drop(admitted);
        let _ = ended.await;
    }
    Ok(next.await.unwrap_or_default())
}
