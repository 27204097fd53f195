//! The clusters that can do a round's heavy work.

pub(crate) mod spark;
