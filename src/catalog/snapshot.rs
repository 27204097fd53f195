//! All that an output is made from.

use std::sync::Arc;

use super::committed::Committed;
use super::database::Catalog;
use super::head::Lineage;
use super::standing_rejects::StandingRejects;
use super::totals::Totals;
use crate::Result;
use crate::plan::{Job, Parts};
use crate::shuffle::{RunDir, View};

pub(crate) struct Snapshot {
    pub lineage: Lineage,
    pub views: Vec<View>,
    pub run_dir: Arc<RunDir>,
    /// An earlier revision, and the records by which this one differs from it.
    pub changed: Option<(u64, Vec<View>)>,
    pub totals: Totals,
    pub files: u64,
    pub input_bytes: u64,
    /// The files' names in order, for a job with a part for each.
    pub names: Vec<Vec<u8>>,
    /// Its own, until they are replaced by those that count other jobs' too.
    pub rejects: StandingRejects,
    pub(super) catalog: Arc<Catalog>,
}

impl Committed {
    pub fn snapshot(&self, job: &Job) -> Result<Snapshot> {
        let (files, catalog) = (self.files.count(), self.catalog.read()?);
        let mut totals = self.files.totals(&catalog)?;
        if job.program.retains() {
            totals.map_output = 0;
        }
        self.senders.all.values().for_each(|received| totals.add(&received.totals));
        let needs_names = job.output.parts == Parts::PerSource;
        Ok(Snapshot {
            lineage: Lineage { keeps: self.head.lineage.keeps && files > 0, ..self.head.lineage },
            views: self.views(),
            run_dir: self.run_dir.clone(),
            changed: self.delta()?.map(|(revision, delta)| (revision, delta.changed())),
            files,
            input_bytes: self.files.bytes(),
            names: if needs_names { self.files.names(&catalog)? } else { Vec::new() },
            rejects: self.standing_rejects(&[])?,
            totals,
            catalog: self.catalog.clone(),
        })
    }
}
