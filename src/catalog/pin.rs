//! The records that the last generation was made from. Their runs stay until the next one is committed, so that
//! rows can be looked up in them, and the next state compared with them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::database::{META, Reader, Transaction};
use crate::Result;
use crate::shuffle::{Run, View, ViewName};

const ROW: &[u8] = b"pin";
const GENERATION_ROW: &[u8] = b"generation";

#[derive(Clone)]
pub(super) struct Pin {
    pub revision: u64,
    pub views: Vec<View>,
    /// The same records in a summary, which is not stored.
    pub summary: Option<Vec<View>>,
    /// Whether an earlier release or another wording made the generation. Its stages' rows are not those that the
    /// records would now give, so no difference can be told from them.
    pub is_outdated: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PinRow {
    revision: u64,
    pub views: Vec<ViewName>,
    is_outdated: bool,
}

impl Pin {
    pub fn holds(&self, run: &Run) -> bool {
        self.views.iter().any(|view| view.run.id == run.id)
    }

    pub fn write(pin: Option<&Self>, transaction: &Transaction) -> Result<()> {
        let mut table = transaction.table(META)?;
        let Some(&Self { revision, ref views, is_outdated, .. }) = pin else { return table.remove(ROW) };
        table.put(ROW, &PinRow { revision, views: ViewName::all(views), is_outdated })
    }
}

impl PinRow {
    pub fn read(catalog: &Reader) -> Result<Option<Self>> {
        catalog.table(META)?.get(ROW)
    }

    /// Rewrites the row of format 2, if there is one.
    pub fn migrate(old: &Reader, transaction: &Transaction) -> Result<()> {
        let Some((revision, views)) = old.table(META)?.get(ROW)? else { return Ok(()) };
        transaction.table(META)?.put(ROW, &Self { revision, views, is_outdated: true })
    }

    pub fn open(&self, mut run: impl FnMut(u64) -> Result<Arc<Run>>) -> Result<Pin> {
        let views = self.views.iter().map(|name| name.of(run(name.run)?)).collect::<Result<_>>()?;
        Ok(Pin { revision: self.revision, views, summary: None, is_outdated: self.is_outdated })
    }
}

/// The number of the last generation that was committed, or 0. It outlasts a rebuild.
pub(super) fn read_generation(catalog: &Reader) -> Result<u64> {
    Ok(catalog.table(META)?.get(GENERATION_ROW)?.unwrap_or(0))
}

pub(super) fn write_generation(generation: u64, transaction: &Transaction) -> Result<()> {
    transaction.table(META)?.put(GENERATION_ROW, &generation)
}
