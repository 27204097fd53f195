//! Takes what has changed in the jobs that a job reads.
//!
//! Rows come with weights, straight from their reducers. Parts are read as any files are.

use std::sync::Arc;

use super::{Driver, State, Timing};
use crate::Result;
use crate::actors::messages::{self, Split};
use crate::catalog::{Hints, Moment, Reach, Sender, Store};
use crate::plan::OnBadRecord;

#[derive(PartialEq, Eq)]
pub(in crate::actors) enum Followed {
    Done,
    /// It has taken no rows, since it may not publish while there are rejects, and they are committed only then.
    HeldBack,
}

impl Driver {
    /// Those jobs have all published in this round. `sources` are their states, and those of the jobs that they read.
    pub fn follow(&mut self, upstream: &[&Self], sources: &[&Store], timing: Timing) -> Result<Followed> {
        let state = self.state();
        let job = state.store.job.clone();
        let has_news = upstream.iter().any(|it| it.generation_rows.as_ref().is_some_and(|it| it.is_new));
        if has_news && state.store.is_pinned() {
            state.compact_leftovers()?;
        }
        state.catch_up(Hints::Everywhere, Reach::Parts, &Moment::default(), timing)?;
        if job.on_bad_record == OnBadRecord::Fail && state.store.standing_rejects(sources)?.count > 0 {
            return Ok(Followed::HeldBack);
        }
        for (input, source) in job.inputs.iter().enumerate() {
            let sender = upstream.iter().find(|it| source.origin.sender() == Some(&it.context.job.name));
            sender.map_or(Ok(()), |sender| state.take_changes(input, sender))?;
        }
        let sender_of = |input: usize| job.inputs.get(input)?.origin.sender();
        state.store.forget(|it| matches!(it, Sender::Job(input, name) if sender_of(*input) != Some(name)));
        Ok(Followed::Done)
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
        let origin = messages::Origin::Job(upstream.context.planned(), input);
        let split = Split { version: self.store.version_of(&sender), origin };
        let send = |rows| self.executor.send(&self.context, self.store.run_dir(), Arc::new(rows), split);
        let sent = rows.map(send).transpose()?;
        self.store.receive(&sender, sent, generation_rows.made_from.clone());
        self.narrow()
    }
}
