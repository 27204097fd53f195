//! Turns a snapshot of the state into the next generation of an output directory.
//!
//! ```text
//! Layout: which parts to write, in which ranges → Draft: reducers fill it → OutputDir: switches in one step
//! ```

mod directory;
mod draft;
mod generation;
mod layout;
mod marker;
mod part;
mod range;
mod reports;

pub(crate) use directory::OutputDir;
pub(crate) use draft::{Draft, MergeSizes, Piece, WrittenPiece};
pub(crate) use generation::Generation;
pub(crate) use layout::Layout;
pub(crate) use marker::Marker;
pub(crate) use range::Turn;
pub(crate) use reports::Counts;
