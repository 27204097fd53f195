//! Records that come from no file: those made of the rows that a stage, or another job, has sent.
//!
//! All of a sender's records belong to one version, and carry weights. They are committed together with the pin,
//! so that after a crash every stage is where the last generation left it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::database::{META, Reader, Transaction};
use super::totals::Totals;
use crate::Result;
use crate::shuffle::{Version, View};

const ROW: &[u8] = b"senders";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Sender {
    Stage(usize),
    /// A job, by way of the input with this number.
    Job(usize, String),
    Clock,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Received {
    pub version: Version,
    /// Of a job's rows, as a file would have them. Under `retain`, a stage's `map_output` counts the rows retained.
    pub totals: Totals,
    /// What a job's rows were made from, or the clock's time in microseconds.
    pub made_from: String,
    /// Whether it has sent rows, after which it sends differences.
    pub has_sent: bool,
}

#[derive(Default)]
pub(super) struct Senders {
    pub all: BTreeMap<Sender, Received>,
    /// Whether anything has been received or forgotten that is not committed.
    pub is_ahead: bool,
    /// The bytes received as differences since all senders' records were last merged. They may cancel as many.
    pub unmerged: u64,
}

impl Senders {
    pub fn read(catalog: &Reader) -> Result<Self> {
        let (all, unmerged) = catalog.table(META)?.get(ROW)?.unwrap_or_default();
        Ok(Self { all, is_ahead: false, unmerged })
    }

    pub fn write(&mut self, transaction: &Transaction) -> Result<()> {
        if std::mem::take(&mut self.is_ahead) || !self.all.is_empty() {
            transaction.table(META)?.put(ROW, &(&self.all, self.unmerged))?;
        }
        Ok(())
    }

    /// Forgets what other jobs' rows were made from, after which each sends all of them again.
    pub fn ask_again(&mut self, transaction: &Transaction) -> Result<()> {
        self.all.values_mut().for_each(|received| received.made_from.clear());
        self.write(transaction)
    }

    pub fn own_any_of(&self, view: &View) -> bool {
        self.all.values().any(|received| view.owners().any(|owner| owner.version == received.version))
    }
}
