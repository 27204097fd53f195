//! A generation's key ranges as tasks.

use std::path::Path;

use super::order::Work;
use super::remote::Remote;
use crate::Result;
use crate::actors::{JobContext, Load};
use crate::catalog::ViewName;
use crate::plan::{Job, Tally};
use crate::publish::{Draft, Layout, MergeSizes, Piece, WrittenPiece};
use crate::shuffle::View;

/// Every task opens every run, so with more pieces than this for each core, a task gets several.
const TASKS_PER_CORE: usize = 4;

impl Remote<'_> {
    /// Fills `staging` with parts. Only a part that is more than one core's share is cut into pieces, since all
    /// but its first must be copied.
    pub fn write(&self, views: &[View], layout: Layout, staging: &Path) -> Result<Draft> {
        let (bytes, beside) = (layout.bytes(), staging.parent().expect("it is beside the output"));
        let sizes =
            MergeSizes { range: self.share_of(bytes + bytes / 32), ..merge_sizes(self.context, views, 0) };
        let mut draft =
            Draft::new(self.context.planned(), staging.to_owned(), views.to_vec(), layout, sizes)?;

        let names = ViewName::all(views);
        if draft.needs_counting() {
            // No piece comes after the last.
            let mut pieces = draft.pieces().to_vec();
            pieces.pop();
            let works =
                self.batches(pieces).map(|pieces| (Work::Count(names.clone(), pieces), views.to_vec()));
            let stage = self.stage("count rows", beside, works)?;
            let counted: Vec<(_, Vec<Tally>)> = stage.receipts().collect::<Result<_>>()?;
            draft.add_up_pieces(counted.into_iter().flat_map(|(_, tallies)| tallies));
        }
        let works = self
            .batches(draft.pieces().to_vec())
            .map(|pieces| (Work::Write(names.clone(), pieces), views.to_vec()));
        let stage = self.stage("merge and reduce", beside, works)?;
        let written: Vec<(_, Vec<WrittenPiece>)> = stage.receipts().collect::<Result<_>>()?;
        draft.join(
            written.iter().flat_map(|(attempt, pieces)| pieces.iter().map(|piece| (&*attempt.dir, piece))),
        )?;
        Ok(draft)
    }

    fn batches(&self, pieces: Vec<Piece>) -> impl Iterator<Item = Vec<Piece>> {
        let (len, mut pieces) = (pieces.len().div_ceil(TASKS_PER_CORE * self.cores), pieces.into_iter());
        std::iter::repeat_with(move || pieces.by_ref().take(len).collect::<Vec<_>>())
            .take_while(|it| !it.is_empty())
    }
}

/// The task's side: counts or writes each of its pieces.
pub(super) fn reduce<T>(
    context: &JobContext,
    views: &[View],
    pieces: Vec<Piece>,
    dir: &Path,
    pass: fn(&Piece, &Job, &[View], MergeSizes, &Path) -> Result<T>,
) -> Result<Vec<T>> {
    let sizes = merge_sizes(context, views, views.iter().map(View::bytes).sum());
    pieces.iter().map(|piece| pass(piece, &context.planned(), views, sizes, dir)).collect()
}

fn merge_sizes(context: &JobContext, views: &[View], bytes: u64) -> MergeSizes {
    let budget = &context.budget;
    let load = if budget.merge_fits(Load::Light, views, bytes) { Load::Light } else { Load::Heavy };
    budget.merge_sizes(budget.size(load), views, bytes).1
}
