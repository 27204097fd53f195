//! Which inputs' records were made by looking rows up in other inputs, and hold only while those stay as they were.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::database::{META, Reader, Transaction};
use crate::Result;

const ROW: &[u8] = b"reliance";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reliance {
    pub by_input: BTreeMap<usize, Relied>,
    pub changes: BTreeMap<usize, u32>,
    /// The inputs whose files have been marked to be read again, at any time.
    pub outdated: BTreeSet<usize>,
    #[serde(skip)]
    pub is_ahead: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Relied {
    /// Those that some of the input's rows have gone past.
    pub stages: BTreeSet<usize>,
    /// The digest of each input that was looked up, as it was then.
    pub inputs: BTreeMap<usize, u128>,
}

impl Reliance {
    pub fn read(catalog: &Reader) -> Result<Self> {
        Ok(catalog.table(META)?.get(ROW)?.unwrap_or_default())
    }

    pub fn write(&mut self, transaction: &Transaction) -> Result<()> {
        if std::mem::take(&mut self.is_ahead) { transaction.table(META)?.put(ROW, self) } else { Ok(()) }
    }
}
