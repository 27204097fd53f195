//! Merges runs off the job's own thread: in the background, or on all cores when the job has to wait for it.

use std::sync::{Arc, mpsc};

use actix::{Actor, Addr, Context, Handler, Recipient};

use super::budget::{Load, sorted_sizes};
use super::crew::{Crew, guarded};
use super::job::{Site, Tidy};
use super::messages::replies;
use crate::Result;
use crate::catalog::{Compacted, Compaction};

struct Compactor {
    site: Arc<Site>,
    done: mpsc::Sender<Result<Compacted>>,
}

/// With a job to tell, it is background work.
struct Compact(Compaction, Option<Recipient<Tidy>>);
replies!(Compact => ());

impl Actor for Compactor {
    type Context = Context<Self>;
}

impl Handler<Compact> for Compactor {
    type Result = ();

    fn handle(&mut self, Compact(compaction, job): Compact, _: &mut Self::Context) {
        let budget = &self.site.budget;
        let share = job.is_some().then(|| budget.take(Load::Background));
        let memory = share.as_ref().map_or(budget.size(Load::Heavy) / budget.threads, |share| share.bytes);
        let _ = self.done.send(guarded(|| compaction.run(&*self.site.job.program, sorted_sizes(memory))));
        job.inspect(|job| job.do_send(Tidy));
    }
}

/// Compactors, and the runs that they have made. Dropping it abandons their work.
pub(super) struct Compactors {
    addresses: Vec<Addr<Compactor>>,
    _crew: Crew,
    pub done: mpsc::Receiver<Result<Compacted>>,
}

impl Compactors {
    fn hire(site: &Arc<Site>, count: usize) -> Result<Self> {
        let (mut crew, (sender, done)) = (Crew::new(&site.kill), mpsc::channel());
        let hire = |_| {
            let compactor = Compactor { site: site.clone(), done: sender.clone() };
            crew.hire("compactor", || compactor)
        };
        Ok(Self { addresses: (0..count).map(hire).collect::<Result<_>>()?, _crew: crew, done })
    }

    /// Starts one compaction, and sends `job` a message when it is done.
    pub fn in_background(site: &Arc<Site>, compaction: Compaction, job: Recipient<Tidy>) -> Result<Self> {
        let this = Self::hire(site, 1)?;
        this.addresses[0].do_send(Compact(compaction, Some(job)));
        Ok(this)
    }

    pub fn run_all(site: &Arc<Site>, compactions: Vec<Compaction>) -> Result<Vec<Compacted>> {
        let (share, count) = (site.budget.take(Load::Heavy), compactions.len());
        let fitting = share.bytes / compactions.iter().map(Compaction::bytes).fold(1, usize::max);
        let this = Self::hire(site, count.min(fitting.clamp(1, site.budget.threads)))?;
        for (compaction, compactor) in compactions.into_iter().zip(this.addresses.iter().cycle()) {
            compactor.do_send(Compact(compaction, None));
        }
        this.done.iter().take(count).collect()
    }
}
