//! The rounds of connected jobs, in each of which all of them move to one moment of their input.
//!
//! First every job ingests its own files, until all agree on those that several take. Then each in order takes the
//! changes of the jobs that it reads, and publishes. So where two paths from one file rejoin, both show the same
//! bytes of it. A job that fails drops out of the round, and those that read it wait.

mod member;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use actix::Addr;

use self::member::{Member, Repair};
use super::context::{JobContext, Mode, Notice};
use super::driver::{Driver, Followed, Timing};
use super::executor::Executor;
use super::runtime::guarded;
use super::schedule::{Backoff, Pace};
use super::status::Outcome;
use super::watcher::Watcher;
use crate::catalog::{Hints, Moment};
use crate::error::Kind;
use crate::{Error, Result, catalog};

/// How often jobs that disagree on a file look at it again before they fail. One that only grows needs one more look.
const MOST_PASSES: u32 = 12;

/// Jobs that read each other, directly or through others.
pub(super) struct Group {
    /// Each comes after those that it reads.
    jobs: Vec<Arc<JobContext>>,
    executor: Arc<dyn Executor>,
    /// One for each job, once their outputs are locked. Until then the group as a whole backs off.
    members: Vec<Member>,
    backoff: Backoff,
    watcher: Option<Addr<Watcher>>,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trigger {
    /// Looks where there are hints, and leaves out the jobs that are backing off.
    Timer,
    /// Looks everywhere, and waits for no last line.
    Sync,
}

impl Group {
    /// Locks the jobs' outputs. A daemon that has no room for the locks tries again at each round.
    pub fn new(
        jobs: Vec<Arc<JobContext>>,
        executor: Arc<dyn Executor>,
        watcher: Option<Addr<Watcher>>,
    ) -> Result<Self> {
        let (pace, backoff) = Default::default();
        let mut this = Self { jobs, executor, members: Vec::new(), backoff, watcher, pace };
        match this.claim() {
            Err(error) if error.kind() != Kind::Full || this.jobs[0].mode == Mode::Once => Err(error),
            _ => Ok(this),
        }
    }

    fn claim(&mut self) -> Result<()> {
        let jobs = &self.jobs;
        let member = |context: &Arc<JobContext>| {
            let upstream = (0..jobs.len()).filter(|&it| context.job.upstream.contains(&jobs[it].job.name));
            Ok(Member::new(Driver::new(context.clone(), self.executor.clone())?, upstream.collect()))
        };
        self.members = jobs.iter().map(member).collect::<Result<_>>()?;
        for place in 0..self.members.len() {
            let (before, [member, ..]) = self.members.split_at_mut(place) else { continue };
            member.sources.extend(member.upstream.iter().flat_map(|&it| &before[it].sources));
        }
        Ok(())
    }

    pub fn round_due(&self) -> Option<Instant> {
        if self.members.is_empty() {
            return self.backoff.end(None).or(Some(Instant::now()));
        }
        self.members.iter().filter_map(|member| member.round_due(&self.pace)).min()
    }

    /// When there is next anything to do.
    pub fn due(&mut self) -> Option<Instant> {
        let round = self.round_due();
        self.members.iter_mut().filter_map(Member::maintenance_due).chain(round).min()
    }

    pub fn maintain(&mut self) {
        self.jobs[0].kill.enter();
        for member in &mut self.members {
            if member.maintenance_due().is_some_and(|due| due <= Instant::now()) {
                member.maintain();
            }
        }
    }

    /// Runs a round, and returns the worst of the jobs' outcomes.
    pub fn round(&mut self, trigger: Trigger) -> Outcome {
        self.jobs[0].kill.enter();
        if self.members.is_empty()
            && let Err(error) = self.claim()
        {
            self.backoff.fail(Instant::now());
            self.jobs.iter().for_each(|job| job.status().fail(&error.to_string()));
            return Outcome::Failed;
        }
        let (start, generations) = (Instant::now(), self.generations());
        let notices: Vec<_> = self.members.iter_mut().map(|member| enlist(member, trigger, start)).collect();
        let first = notices.iter().flatten().map(|notice| notice.first).min().unwrap_or(start);
        let last = notices.iter().flatten().map(|notice| notice.last).max().unwrap_or(start);
        let quiet = if trigger == Trigger::Sync { Duration::ZERO } else { self.jobs[0].settle };
        let timing = Timing { since: SystemTime::now() - first.elapsed(), quiet };

        let mut hints: Vec<_> = notices.into_iter().map(|notice| Some(notice?.hints)).collect();
        loop {
            self.ingest(hints, timing);
            self.pass_lag_on();
            (0..self.members.len()).for_each(|place| self.publish(place, timing));
            hints = self.members.iter_mut().map(reenlist_if_damaged).collect();
            if hints.iter().all(Option::is_none) {
                break;
            }
        }
        if trigger == Trigger::Timer && self.generations() != generations {
            self.pace.note((first, last), start, Instant::now());
        }
        self.members.iter().map(|member| member.outcome).fold(Outcome::Done, Outcome::max)
    }

    fn generations(&self) -> Vec<u64> {
        self.members.iter().map(generation).collect()
    }

    /// Has every job ingest its own files, until all agree on those that several take.
    fn ingest(&mut self, hints: Vec<Option<Hints>>, timing: Timing) {
        let moment = Moment::default();
        for (member, hints) in self.members.iter_mut().zip(hints) {
            member.attempt(|member| {
                let hints = member.open(hints, self.watcher.as_ref())?;
                member.ingest(hints, &moment, timing)
            });
            member.driver.context.has_looked();
        }
        for pass in 1.. {
            let mut active: Vec<_> = self.members.iter_mut().filter(|member| member.is_active).collect();
            let states = active.iter().filter_map(|it| it.driver.store().map(|store| (&*store.job, store)));
            let disagree = match guarded(|| catalog::disagreeing(&states.collect::<Vec<_>>())) {
                Ok(disagree) if disagree.contains(&true) => disagree,
                Ok(_) => return,
                Err(error) => return active.iter_mut().for_each(|member| member.fail(&error)),
            };
            let hints = moment.advance();
            for (member, _) in active.into_iter().zip(disagree).filter(|(_, disagrees)| *disagrees) {
                member.attempt(|member| match pass {
                    ..MOST_PASSES => member.ingest(Some(hints.clone()), &moment, timing),
                    _ => Err(Error::failed(
                        "a file that several inputs take is rewritten faster than they can all read it; append to \
                         it, or replace it less often",
                    )),
                });
            }
        }
    }

    /// A job lacks the changes that those lack which it reads, and goes on lacking them once those have published.
    fn pass_lag_on(&mut self) {
        for place in 0..self.members.len() {
            let since = |&place: &usize| self.jobs[place].status().stale_since;
            if let Some(since) = self.members[place].upstream.iter().filter_map(since).min() {
                let mut status = self.jobs[place].status();
                status.stale_since = Some(status.stale_since.map_or(since, |own| own.min(since)));
                self.members[place].is_stale = true;
            }
        }
    }

    /// Has one job take what those before it have published, and publish.
    fn publish(&mut self, place: usize, timing: Timing) {
        let (before, [member, ..]) = self.members.split_at_mut(place) else { return };
        member.attempt(|member| {
            if let Some(failed) = first_failed(before, &member.upstream) {
                if failed.repair != Repair::Due && failed.driver.context.kill.check().is_ok() {
                    member.driver.context.status().wait_for(&failed.driver.context.job.name);
                }
                member.is_stale = true;
                member.end(Outcome::Failed);
                return Ok(());
            }
            let upstream = member.upstream.iter().map(|&place| &before[place]);
            let (drivers, generations): (Vec<_>, Vec<_>) =
                upstream.map(|it| (&it.driver, generation(it))).unzip();
            let state = |&place: &usize| before[place].driver.store().expect("it has published");
            let sources = Vec::from_iter(member.sources.iter().map(state));
            if member.followed != generations {
                if member.driver.follow(&drivers, &sources, timing)? == Followed::Done {
                    member.followed = generations;
                }
                member.is_stale = true;
            }
            if std::mem::take(&mut member.is_stale) {
                let outcome = member.driver.publish(&sources)?;
                member.end(outcome);
            }
            Ok(())
        });
    }
}

/// Decides whether a job takes part in the round that starts `now`, and returns where it has to look.
fn enlist(member: &mut Member, trigger: Trigger, now: Instant) -> Option<Notice> {
    let was_active = member.is_active;
    member.is_active = trigger == Trigger::Sync || !member.is_backing_off(now);
    member.repair = Repair::Unneeded;
    let notice = member.is_active.then(|| member.driver.context.take_notice())?;
    if trigger == Trigger::Timer && was_active {
        return notice;
    }
    let (first, last) = notice.map_or((now, now), |notice| (notice.first, notice.last));
    Some(Notice { hints: Hints::Everywhere, first, last })
}

fn reenlist_if_damaged(member: &mut Member) -> Option<Hints> {
    (member.repair == Repair::Due).then(|| {
        (member.repair, member.is_active) = (Repair::Tried, true);
        Hints::Everywhere
    })
}

fn generation(member: &Member) -> u64 {
    member.driver.context.status().generation
}

/// The job that keeps one of `upstream` from being current: itself, or one that it reads.
fn first_failed<'a>(members: &'a [Member], upstream: &[usize]) -> Option<&'a Member> {
    let behind = upstream.iter().map(|&place| &members[place]).find(|it| it.outcome >= Outcome::Failed)?;
    first_failed(members, &behind.upstream).filter(|_| behind.is_active).or(Some(behind))
}
