//! A generation's key ranges as tasks.

use std::path::Path;

use serde::Serialize;

use super::order::{Work, encode};
use super::remote::ClusterJob;
use crate::Result;
use crate::actors::{JobContext, Load};
use crate::catalog::ViewName;
use crate::plan::Tally;
use crate::publish::{Draft, Layout, MergeSizes, Piece, Tools, WrittenPiece};
use crate::shuffle::View;

/// Every task opens every run, so with more pieces than this for each core, a task gets several.
const TASKS_PER_CORE: usize = 4;

type Pass = fn(Vec<ViewName>, Vec<Piece>) -> Work;

impl ClusterJob<'_> {
    /// Fills `staging` with parts. Only a part that is more than one core's share is cut into pieces, since all
    /// but its first must be copied.
    pub fn write(&self, views: &[View], layout: Layout, staging: &Path) -> Result<Draft> {
        let (bytes, beside) = (layout.bytes(), staging.parent().expect("it is beside the output"));
        let sizes =
            MergeSizes { range: self.share_of(bytes + bytes / 32), ..merge_sizes(self.context, views, 0) };
        let mut draft =
            Draft::new(self.context.planned(), staging.to_owned(), views.to_vec(), layout, sizes)?;

        if draft.needs_counting() {
            // No piece comes after the last.
            let pieces = draft.pieces().split_last().map_or(&[][..], |(_, others)| others);
            let stage = self.stage("count rows", beside, self.works(views, pieces, Work::Count))?;
            let counted: Vec<(_, Vec<Tally>)> = stage.receipts().collect::<Result<_>>()?;
            draft.add_up_pieces(counted.into_iter().flat_map(|(_, tallies)| tallies));
        }
        let stage = self.stage("merge and reduce", beside, self.works(views, draft.pieces(), Work::Write))?;
        for receipt in stage.receipts::<Vec<WrittenPiece>>() {
            let (attempt, pieces) = receipt?;
            pieces.iter().try_for_each(|piece| draft.join(&attempt.dir, piece))?;
        }
        Ok(draft)
    }

    fn works(&self, views: &[View], pieces: &[Piece], pass: Pass) -> impl Iterator<Item = (Work, Vec<View>)> {
        let batches = pieces.chunks(pieces.len().div_ceil(TASKS_PER_CORE * self.cores).max(1));
        batches.map(move |batch| (pass(ViewName::all(views), batch.to_vec()), views.to_vec()))
    }
}

/// The task's side: counts or writes each of its pieces. Returns the receipt.
pub(super) fn reduce<T: Serialize>(
    context: &JobContext,
    views: &[View],
    pieces: Vec<Piece>,
    dir: &Path,
    pass: fn(&Piece, Tools) -> Result<T>,
) -> Result<Vec<u8>> {
    let (job, sizes) = (context.planned(), merge_sizes(context, views, views.iter().map(View::bytes).sum()));
    let results = pieces.iter().map(|piece| pass(piece, Tools::new(&job, views, sizes, dir)));
    Ok(encode(&results.collect::<Result<Vec<_>>>()?))
}

fn merge_sizes(context: &JobContext, views: &[View], bytes: u64) -> MergeSizes {
    let budget = &context.budget;
    let load = if budget.merge_fits(Load::Light, views, bytes) { Load::Light } else { Load::Heavy };
    budget.merge_sizes(budget.size(load), views, bytes).1
}
