//! The time of a round, for the jobs that go by the clock. Those that are connected have one tick, and so one time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::member::Member;
use crate::Error;
use crate::plan::clock;
use crate::value::Timestamp;

/// The furthest that any state has come.
struct Latest {
    time: Timestamp,
    job: String,
}

/// Follows the opening of the members' states.
pub(super) fn set(members: &mut [Member]) {
    let mut latest = HashMap::<Duration, Latest>::new();
    for Member { driver, time, .. } in members.iter() {
        // A state that is closed after a failure has had no later time than its last round.
        let (Some(tick), Some(time)) = (driver.context.job.tick, driver.time().max(*time)) else { continue };
        if latest.get(&tick).is_none_or(|other| other.time < time) {
            latest.insert(tick, Latest { time, job: driver.context.job.name.clone() });
        }
    }
    let (real, start) = (clock::real_time(), Instant::now());
    for member in members {
        let context = member.driver.context.clone();
        let Some(tick) = context.job.tick else { continue };
        let since_tick = clock::since_tick(real, tick);
        let mut time = context.now.unwrap_or(clock::before(real, since_tick));
        if let Some(Latest { time: reached, job }) = latest.get(&tick).filter(|latest| latest.time > time) {
            let cure =
                format!("to start again, run `mrstream reset {job}`, which gives up any rows that it keeps");
            if context.now.is_some() {
                let why = format!("the time never goes back, and `{job}` has reached {reached}; {cure}");
                member.attempt(|_| Err(Error::usage(why)));
            } else if *reached > real && member.time.is_none() && *job == context.job.name {
                tracing::warn!(job, "{job}: its time stays at {reached} until the clock gets there; {cure}");
            }
            time = *reached;
        }
        member.is_stale |= context.job.clock_input().is_some() && member.driver.time() != Some(time);
        (member.time, member.ticks_at) = (Some(time), Some(start + (tick - since_tick)));
    }
}
