//! Stores sorted slices as runs, and k-way merges runs: into fewer, or into rows.

mod ranges;
mod runs;

use actix::{Actor, Context};

pub(super) use self::ranges::write_generation;
pub(super) use self::runs::{Durability, Runs};
use super::runtime::Worker;

/// What it works on decides which messages it takes.
pub(super) struct Reducer<W> {
    pub worker: Worker,
    pub work: W,
}

impl<W: Unpin + 'static> Actor for Reducer<W> {
    type Context = Context<Self>;
}
