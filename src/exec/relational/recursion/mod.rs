//! The last stage of a recursion's loop. One with levels follows changes, and any other is computed afresh.

mod afresh;
mod fixpoint;

pub(super) use self::afresh::iterate;
pub(super) use self::fixpoint::Fixpoint;
