//! A reducer at work on a generation, which merges one key range after another into rows.

use std::path::Path;
use std::sync::Arc;

use actix::{Actor, Context, Handler, Message};

use super::Reducer;
use crate::Result;
use crate::actors::context::JobContext;
use crate::actors::messages::{CountRange, Write};
use crate::actors::runtime::allocator;
use crate::actors::status::Role;
use crate::catalog::Snapshot;
use crate::publish::{Draft, Layout, Publication, Turn};
use crate::shuffle;

struct Ranges {
    draft: Arc<Draft>,
    /// Empty blocks, which outlast a piece because fresh pages are costly.
    spare: Vec<Vec<u8>>,
}

impl Handler<CountRange> for Reducer<Ranges> {
    type Result = ();

    fn handle(&mut self, CountRange(piece): CountRange, _: &mut Self::Context) {
        self.worker.work(|| self.work.draft.count(piece));
    }
}

impl Handler<Write> for Reducer<Ranges> {
    type Result = ();

    fn handle(&mut self, Write(piece): Write, _: &mut Self::Context) {
        let Self { worker, work: Ranges { draft, spare } } = self;
        let wait = |turn: &Turn| {
            let start = *turn.get().unwrap_or_else(|| worker.wait(|| turn.wait()));
            worker.kill.check().map(|()| start)
        };
        worker.work(|| draft.write(piece, spare, &wait));
        if worker.kill.check().is_err() {
            draft.abandon();
        }
    }
}

/// Has reducers fill `staging` with parts. They get the pieces in order, so the one that all others wait for is
/// always being worked on.
pub(in crate::actors) fn write_generation(
    context: &JobContext,
    snapshot: &Snapshot,
    layout: Layout,
    staging: &Path,
    generation: u64,
) -> Result<Publication> {
    // Each marker of so many files leaves megabytes of small allocations behind, and each on another thread.
    const MANY_FILES: usize = 10_000;
    if layout.published_files() >= MANY_FILES {
        allocator::give_back();
    }
    let (budget, views, bytes) = (&context.budget, &snapshot.views, layout.bytes());
    let has_scripts = context.job.program.shape().has_scripts;
    let share =
        context.least_share(&context.kill, has_scripts, |load| budget.merge_fits(load, views, bytes))?;
    let (reducers, sizes) = budget.merge_sizes(share.bytes, views, bytes);
    let _open = shuffle::keep_open(views);
    let mut draft = Draft::new(context.planned(), staging.to_owned(), views.to_vec(), layout, sizes)?;
    context.status().merging = Some(draft.progress.clone());
    let pieces = draft.pieces().len();
    let reducers = reducers.min(pieces);
    if draft.needs_counting() {
        // No piece comes after the last.
        draft = pass(context, draft, reducers, (0..pieces.saturating_sub(1)).map(CountRange))?;
        draft.add_up();
    }
    draft = pass(context, draft, reducers, (0..pieces).map(Write))?;
    draft.finish(snapshot, generation, reducers, budget.memory)
}

/// Lends the draft to so many `reducers`, until they have done the `work`.
fn pass<M>(
    context: &JobContext,
    draft: Draft,
    reducers: usize,
    work: impl Iterator<Item = M>,
) -> Result<Draft>
where
    M: Message<Result = ()> + Send + 'static,
    Reducer<Ranges>: Handler<M> + Actor<Context = Context<Reducer<Ranges>>>,
{
    let (mut scope, draft) = (context.scope(), Arc::new(draft));
    let start = |_| {
        let work = Ranges { draft: draft.clone(), spare: Vec::new() };
        scope.start(Role::Reducer, |worker| Reducer { worker, work })
    };
    let reducers = (0..reducers).map(start).collect::<Result<Vec<_>>>()?;
    scope.deal(&reducers, work, |_| ())?;
    drop(scope);
    Ok(Arc::into_inner(draft).expect("the reducers have ended"))
}
