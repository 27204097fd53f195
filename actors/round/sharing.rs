//! The work that jobs share: one listing of the same files, and one pipeline for the same rows.
//!
//! Each job's state stays its own. What is not shared here, or has failed here, each job then does by itself, so only
//! a job that fails alone fails at all.

use std::collections::{BTreeMap, BTreeSet};

use super::member::Member;
use crate::actors::context::Consumer;
use crate::actors::driver::{Driver, Lack};
use crate::actors::runtime::guarded;
use crate::actors::{reader, relay};
use crate::catalog::{Hints, Listings};

/// An input of the member at some place.
#[derive(Clone, Copy)]
struct MemberInput {
    place: usize,
    input: usize,
}

/// Has each member with hints find the files that it has to read.
pub(super) fn survey(members: &mut [&mut Member]) {
    // An event reaches the jobs one after another, and only those that look at the same places share a listing.
    let mut hinted = BTreeSet::new();
    for member in &*members {
        if let Some(Hints::Paths(paths)) = &member.hints {
            hinted.extend(paths.iter().cloned());
        }
    }
    let (hinted, mut listings) = (Hints::Paths(hinted), listings(members));
    for member in members {
        member.attempt(|member| match &member.hints {
            Some(Hints::Paths(_)) => member.driver.survey(&hinted, &mut listings, member.timing),
            Some(everywhere) => member.driver.survey(everywhere, &mut listings, member.timing),
            None => Ok(()),
        });
    }
}

/// Reads the backlogs that several members have.
pub(super) fn read(members: &mut [&mut Member]) {
    let mut needs = Vec::new();
    for (place, member) in members.iter().enumerate() {
        for backlog in member.driver.backlogs() {
            needs.extend(backlog.key.map(|key| (key, MemberInput { place, input: backlog.input })));
        }
    }
    for (_, inputs) in alike(members, needs) {
        while read_next_tasks(members, &inputs) {}
    }
}

/// Returns whether there may be more.
fn read_next_tasks(members: &mut [&mut Member], inputs: &[MemberInput]) -> bool {
    let (mut places, mut consumers, mut tasks) = (Vec::new(), Vec::new(), Vec::new());
    for &MemberInput { place, input } in inputs {
        members[place].attempt(|member| {
            tasks.push(member.driver.next_shared_tasks(input, inputs.len())?);
            consumers.push(member.driver.consumer());
            places.push(place);
            Ok(())
        });
    }
    let Some(count) = tasks.first().map(Vec::len).filter(|&count| count > 0) else { return false };
    let Ok(read) = guarded(|| reader::ingest(&consumers[0].context.job, &consumers, tasks, vec![0; count]))
    else {
        inputs.iter().for_each(|&MemberInput { place, input }| members[place].driver.abandon_shared(input));
        return false;
    };
    for (place, read_tasks) in places.into_iter().zip(read) {
        members[place].attempt(|member| member.driver.commit_shared(read_tasks, member.timing));
    }
    true
}

/// Has the `followers` survey the parts of the jobs `before` them, and take the parts and rows that several lack.
pub(super) fn follow(followers: &mut [&mut Member], before: &[Member]) {
    let mut listings = listings(followers);
    for follower in &mut *followers {
        follower.attempt(|member| {
            member.driver.survey_parts(&member.upstream_in(before), &mut listings, member.timing)
        });
    }
    read(followers);
    let mut needs = Vec::new();
    for (place, follower) in followers.iter_mut().enumerate() {
        follower.attempt(|member| {
            let sources = member.sources_in(before);
            let reads_alone = member.driver.context.job.program.shape().maps_by_script;
            if !reads_alone && member.driver.is_ready_for_rows(&sources)? {
                for &sender in &member.upstream {
                    let lacks = member.driver.lacks(&before[sender].driver).into_iter();
                    needs.extend(lacks.map(|(input, lack)| ((sender, lack), MemberInput { place, input })));
                }
            }
            Ok(())
        });
    }
    for ((sender, lack), inputs) in alike(followers, needs) {
        send_rows(followers, inputs, &before[sender].driver, lack);
    }
}

fn send_rows(followers: &mut [&mut Member], mut inputs: Vec<MemberInput>, sender: &Driver, lack: Lack) {
    inputs.retain(|input| followers[input.place].is_active);
    let Ok(Some(rows)) = guarded(|| sender.rows(lack)) else { return };
    let expect = |&MemberInput { place, input }: &MemberInput| {
        let driver = &mut followers[place].driver;
        (driver.consumer(), driver.expect_rows(input, sender, lack))
    };
    let (consumers, splits): (Vec<Consumer>, Vec<_>) = inputs.iter().map(expect).unzip();
    if !consumers.is_empty()
        && let Ok(sent) = guarded(|| relay::send_rows(&consumers, rows, splits.into()))
    {
        for (MemberInput { place, input }, sent) in inputs.into_iter().zip(sent) {
            followers[place].attempt(|member| member.driver.receive_rows(input, sender, Some(sent)));
        }
    }
}

fn listings(members: &[&mut Member]) -> Listings {
    let inputs = members.iter().flat_map(|member| &member.driver.context.job.inputs);
    Listings::of(inputs.map(|input| &input.files))
}

/// The inputs that share each pipeline, with what they all need.
fn alike<K: Ord + Copy>(members: &[&mut Member], needs: Vec<(K, MemberInput)>) -> Vec<(K, Vec<MemberInput>)> {
    let driver = members.first().map(|member| &member.driver);
    let Some(driver) = driver.filter(|driver| driver.executor.is_local()) else { return Vec::new() };
    let mut by_need = BTreeMap::<K, Vec<_>>::new();
    needs.into_iter().for_each(|(need, input)| by_need.entry(need).or_default().push(input));
    let mut pipelines = Vec::new();
    for (need, inputs) in by_need.into_iter().filter(|(_, inputs)| inputs.len() > 1) {
        let passes = inputs.len().div_ceil(driver.context.budget.most_consumers());
        pipelines.extend(inputs.chunks(inputs.len().div_ceil(passes)).map(|inputs| (need, inputs.to_vec())));
    }
    pipelines
}
