//! Merges runs into fewer: in the background, or on all cores when the job has to wait for it.

use std::sync::{Arc, mpsc};

use actix::{Actor, Addr, Context, Handler};

use super::context::JobContext;
use super::messages::Compact;
use super::runtime::{Load, Scope, Share, Worker, sorted_sizes};
use super::status::Role;
use crate::Result;
use crate::catalog::{Compacted, Compaction};
use crate::shuffle::View;

struct Compactor {
    worker: Worker,
    context: Arc<JobContext>,
    /// In the background it has a share of its own, for one compaction.
    share: Option<Share>,
}

impl Actor for Compactor {
    type Context = Context<Self>;
}

impl Handler<Compact> for Compactor {
    type Result = ();

    fn handle(&mut self, Compact { compaction, sizes, done }: Compact, _: &mut Self::Context) {
        self.worker.work(|| {
            let compacted = compaction.run(&*self.context.planned().program, sizes)?;
            let records = View::whole(compacted.run.clone()).owners().map(|owner| owner.records).sum();
            self.worker.meter.count(records, compacted.run.bytes() as usize);
            let _ = done.send(compacted);
            Ok(())
        });
        if self.share.take().is_some() {
            self.context.wake();
        }
    }
}

fn start(scope: &mut Scope, context: &Arc<JobContext>, share: Option<Share>) -> Result<Addr<Compactor>> {
    let context = context.clone();
    scope.start(Role::Compactor, |worker| Compactor { worker, context, share })
}

/// Does the compactions side by side, as far as the memory goes.
pub(super) fn compact(context: &Arc<JobContext>, compactions: Vec<Compaction>) -> Result<Vec<Compacted>> {
    let (share, lanes) = (context.share(Load::Heavy, &context.kill)?, context.budget.lanes);
    let fitting = share.bytes / compactions.iter().map(Compaction::bytes).fold(1, usize::max);
    let (mut scope, count) = (context.scope(), compactions.len().min(fitting.clamp(1, lanes)));
    let compactors = (0..count).map(|_| start(&mut scope, context, None)).collect::<Result<Vec<_>>>()?;
    let ((done, compacted), sizes) = (mpsc::channel(), sorted_sizes(share.bytes / lanes));
    let messages =
        compactions.into_iter().map(|compaction| Compact { compaction, sizes, done: done.clone() });
    scope.deal(&compactors, messages, |_| ())?;
    Ok(compacted.try_iter().collect())
}

/// One compaction, whose end wakes the job's supervisor. Dropping it abandons the work.
pub(super) struct Background {
    scope: Scope,
    done: mpsc::Receiver<Compacted>,
    compacted: Option<Compacted>,
}

impl Background {
    pub fn start(context: &Arc<JobContext>, compaction: Compaction, share: Share) -> Result<Self> {
        let (mut scope, sizes, (sender, done)) =
            (context.scope(), sorted_sizes(share.bytes), mpsc::channel());
        start(&mut scope, context, Some(share))?.do_send(Compact { compaction, sizes, done: sender });
        Ok(Self { scope, done, compacted: None })
    }

    pub fn has_ended(&mut self) -> bool {
        self.compacted = self.compacted.take().or_else(|| self.done.try_recv().ok());
        self.compacted.is_some() || self.scope.kill.check().is_err()
    }

    /// What came of it, once it has ended.
    pub fn result(self) -> Result<Compacted> {
        self.scope.kill.check().map(|()| self.compacted.expect("it has ended"))
    }
}
