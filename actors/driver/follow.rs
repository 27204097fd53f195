//! Takes what has changed in the jobs that a job reads.
//!
//! Their rows come with weights, straight from their reducers. A job that needs to know where in a part a row is,
//! as one does that rejects it, reads the changed parts as files instead.

use std::sync::Arc;

use super::{Driver, State, Timing};
use crate::Result;
use crate::actors::messages::{self, Split};
use crate::catalog::{Hints, Moment, Reach, Sender, Store};
use crate::error::Kind;
use crate::plan::{Job, OnBadRecord, Origin};

#[derive(PartialEq, Eq)]
pub(in crate::actors) enum Followed {
    Done,
    /// It has taken no rows, since it may not publish while there are rejects, and they are committed only then.
    HeldBack,
    /// It has changed from one way of reading to the other, and starts again with an empty state.
    Replanned,
}

impl Driver {
    /// Those jobs have all published in this round. `sources` are their states, and those of the jobs that they read.
    pub fn follow(&mut self, upstream: &[&Self], sources: &[&Store], timing: Timing) -> Result<Followed> {
        let (configured, needs_parts) = (self.context.job.clone(), std::mem::take(&mut self.needs_parts));
        let state = self.state();
        let reads_parts = state.store.job.inputs.iter().any(|input| matches!(input.origin, Origin::Parts(_)));
        let has_news = upstream.iter().any(|it| it.generation_rows.as_ref().is_some_and(|it| it.is_new));
        if let Some(job) = configured.by_changes().filter(|_| reads_parts && has_news && !needs_parts)
            && state.store.snapshot(&configured)?.totals.rejected == 0
        {
            return self.replan(Arc::new(job));
        }
        if has_news && state.store.is_pinned() {
            state.compact_leftovers()?;
        }
        state.catch_up(Hints::Everywhere, Reach::Parts, &Moment::default(), timing)?;
        if configured.on_bad_record == OnBadRecord::Fail && state.store.standing_rejects(sources)?.count > 0 {
            return Ok(Followed::HeldBack);
        }
        for (input, source) in state.store.job.clone().inputs.iter().enumerate() {
            let is_sender = |it: &&&Self| source.origin.senders().contains(&it.context.job.name);
            match upstream.iter().filter(is_sender).try_for_each(|it| state.take_changes(input, it)) {
                Err(error) if error.kind() == Kind::BadRow && matches!(source.origin, Origin::Lines(_)) => {
                    self.needs_parts = true;
                    return self.replan(configured);
                }
                taken => taken?,
            }
        }
        let job = state.store.job.clone();
        let sends =
            |input: usize, name| job.inputs.get(input).is_some_and(|it| it.origin.senders().contains(name));
        let senders: Vec<_> = state.store.senders().cloned().collect();
        let former: Vec<_> = senders
            .iter()
            .filter(|it| matches!(it, Sender::Job(input, name) if !sends(*input, name)))
            .collect();
        state.store.forget(|sender| former.contains(&sender));
        Ok(Followed::Done)
    }

    fn replan(&mut self, job: Arc<Job>) -> Result<Followed> {
        let lineage = self.state().store.lineage();
        self.release();
        *self.context.publication.lock() = None;
        Store::create(&self.context.state_dir, job, Some(lineage)).map(|_| Followed::Replanned)
    }
}

impl State {
    fn take_changes(&mut self, input: usize, upstream: &Driver) -> Result<()> {
        let generation_rows = upstream.generation_rows.as_ref().expect("it has published");
        let sender = Sender::Job(input, upstream.context.job.name.clone());
        if self.store.received(&sender) == Some(&generation_rows.made_from) {
            return Ok(());
        }
        let rows = match generation_rows.since(self.store.received(&sender)) {
            Some(delta) => generation_rows.difference(delta)?,
            None => {
                self.store.forget(|it| *it == sender);
                Some(generation_rows.whole())
            }
        };
        let is_text = matches!(self.store.job.inputs[input].origin, Origin::Lines(_));
        let origin = messages::Origin::Job(upstream.context.planned(), input);
        let split = Split { version: self.store.version_of(&sender), origin };
        let send = |rows| {
            let rows = if is_text { generation_rows.printed(rows) } else { rows };
            self.executor.send(&self.context, self.store.run_dir(), Arc::new(rows), split)
        };
        let sent = rows.map(send).transpose()?;
        self.store.receive(&sender, sent, generation_rows.made_from.clone());
        self.narrow()
    }
}
