//! What a state says about itself as a whole.

use serde::{Deserialize, Serialize};

use super::database::{META, Reader, Transaction};
use crate::Result;

/// Says which state an output was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// Drawn at random when the state is first built.
    pub id: u64,
    /// Counts the commits that can change the output.
    pub revision: u64,
    /// Whether the state may hold the only copy of some rows.
    pub keeps: bool,
}

/// The head of format 1 starts with the same fields, so this reads either.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Head {
    pub lineage: Lineage,
    pub meaning: String,
    /// No file or version has this number or a higher one.
    pub next_number: u64,
}

impl Head {
    pub const ROW: &[u8] = b"head";

    pub fn read(catalog: &Reader) -> Result<Self> {
        catalog.table(META)?.expect(Self::ROW)
    }

    pub fn write(&self, transaction: &Transaction) -> Result<()> {
        transaction.table(META)?.put(Self::ROW, self)
    }

    pub fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }
}
