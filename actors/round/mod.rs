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
use super::context::{JobContext, Notice};
use super::driver::{Driver, Timing};
use super::executor::Executor;
use super::schedule::Pace;
use super::status::Outcome;
use super::watcher::Watcher;
use crate::Result;
use crate::catalog::Hints;

/// Jobs that read each other, directly or through others.
pub(super) struct Group {
    /// Each comes after those that it reads.
    members: Vec<Member>,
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
    /// Locks the jobs' outputs.
    pub fn new(
        jobs: &[Arc<JobContext>],
        executor: &Arc<dyn Executor>,
        watcher: Option<Addr<Watcher>>,
    ) -> Result<Self> {
        let member = |context: &Arc<JobContext>| {
            let upstream = (0..jobs.len()).filter(|&it| context.job.upstream.contains(&jobs[it].job.name));
            Ok(Member::new(Driver::new(context.clone(), executor.clone())?, upstream.collect()))
        };
        Ok(Self { members: jobs.iter().map(member).collect::<Result<_>>()?, watcher, pace: Pace::default() })
    }

    pub fn round_due(&self) -> Option<Instant> {
        self.members.iter().filter_map(|member| member.round_due(&self.pace)).min()
    }

    /// When there is next anything to do.
    pub fn due(&mut self) -> Option<Instant> {
        let round = self.round_due();
        self.members.iter_mut().filter_map(Member::maintenance_due).chain(round).min()
    }

    pub fn maintain(&mut self) {
        self.members[0].driver.context.kill.enter();
        for member in &mut self.members {
            if member.maintenance_due().is_some_and(|due| due <= Instant::now()) {
                member.maintain();
            }
        }
    }

    /// Runs a round, and returns the worst of the jobs' outcomes.
    pub fn round(&mut self, trigger: Trigger) -> Outcome {
        self.members[0].driver.context.kill.enter();
        let (start, generations) = (Instant::now(), self.generations());
        let notices: Vec<_> = self.members.iter_mut().map(|member| enlist(member, trigger, start)).collect();
        let first = notices.iter().flatten().map(|notice| notice.first).min().unwrap_or(start);
        let last = notices.iter().flatten().map(|notice| notice.last).max().unwrap_or(start);
        let quiet =
            if trigger == Trigger::Sync { Duration::ZERO } else { self.members[0].driver.context.settle };
        let timing = Timing { since: SystemTime::now() - first.elapsed(), quiet };

        let mut hints: Vec<_> = notices.into_iter().map(|notice| Some(notice?.hints)).collect();
        loop {
            self.ingest(hints, timing);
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

    /// Has every job ingest its own files.
    fn ingest(&mut self, hints: Vec<Option<Hints>>, timing: Timing) {
        for (member, hints) in self.members.iter_mut().zip(hints) {
            member.attempt(|member| {
                let hints = member.open(hints, self.watcher.as_ref())?;
                if hints.is_some() && !member.upstream.is_empty() {
                    member.followed.clear();
                    return Ok(());
                }
                member.ingest(hints, timing)
            });
        }
    }

    /// Has one job take what those before it have published, and publish.
    fn publish(&mut self, place: usize, timing: Timing) {
        let (before, [member, ..]) = self.members.split_at_mut(place) else { return };
        member.attempt(|member| {
            if let Some(failed) = first_failed(before, &member.upstream) {
                member.driver.withhold();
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
            if member.followed != generations {
                member.driver.follow(&drivers, timing)?;
                (member.followed, member.is_stale) = (generations, true);
            }
            if std::mem::take(&mut member.is_stale) {
                let outcome = member.driver.publish()?;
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
