//! The switch: on file systems that refuse some of its steps, and what it leaves behind.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::io::Errno;

use super::marker::{Entry, Marker};
use crate::actors::{Engine, Mode, Outcome};
use crate::disk::probe;
use crate::disk::{self, DiskChange};
use crate::frontend::toml::Config;

/// A job that has published the rows 1 and 2, and is about to find a 3.
struct Update {
    root: PathBuf,
    _dir: tempfile::TempDir,
}

impl Update {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let this = Self { root: dir.path().canonicalize().unwrap(), _dir: dir };
        fs::write(this.root.join("jobs.toml"), "[jobs.job]\ninput = 'in'\noutput = 'out'\nreducers = 2")
            .unwrap();
        fs::write(this.root.join("in"), "1\n2\n").unwrap();
        assert_eq!(this.run(|_, _| None), Outcome::Done);
        fs::write(this.root.join("in"), "1\n2\n3\n").unwrap();
        this
    }

    fn run(
        &self,
        refuse: impl Fn(Option<DiskChange>, &Path) -> Option<Errno> + Send + Sync + 'static,
    ) -> Outcome {
        let _attached = probe::intercept(&self.root, refuse);
        let Config { settings, jobs, .. } = Config::load(&self.root.join("jobs.toml")).unwrap();
        let engine = Engine::start(settings, jobs, Mode::Once).unwrap();
        let outcome = futures::executor::block_on(engine.sync());
        engine.stop();
        outcome
    }

    fn rows(&self) -> String {
        let rows = |part| fs::read_to_string(self.root.join(part)).unwrap();
        rows("out/part-r-00000") + &rows("out/part-r-00001")
    }
}

#[test]
fn the_last_output_outlasts_a_failed_second_rename() {
    for no_exchange in [Errno::INVAL, Errno::XDEV] {
        for failures in [1, 2] {
            let (update, failing) = (Update::new(), Mutex::new(0..failures));
            let outcome = update.run(move |step, path| match step {
                Some(DiskChange::Exchange) => Some(no_exchange),
                Some(DiskChange::Rename) if path.ends_with("out") => failing.lock().next().map(|_| Errno::IO),
                _ => None,
            });
            assert_eq!(outcome, Outcome::Failed);
            if failures == 2 {
                // It could not be put back either, so the next start does that.
                drop(super::OutputDir::claim(&update.root.join("out")).unwrap());
            }
            assert_eq!(update.rows(), "1\n2\n");
        }
    }
}

#[test]
fn an_output_that_cannot_be_renamed_is_replaced() {
    let update = Update::new();
    let outcome = update.run(|step, path| {
        (step == Some(DiskChange::Exchange) || step == Some(DiskChange::Rename) && path.ends_with("aside"))
            .then_some(Errno::XDEV)
    });
    assert_eq!((outcome, &*update.rows()), (Outcome::Done, "1\n2\n3\n"));
    assert!(!update.root.join(".out.mrstream").exists());
}

#[test]
fn a_share_needs_no_exchange_links_modes_or_synced_directories() {
    let update = Update::new();
    let outcome = update.run(|step, path| match step {
        Some(DiskChange::Exchange) => Some(Errno::INVAL),
        Some(DiskChange::Link | DiskChange::Permit) => Some(Errno::PERM),
        None if path.is_dir() => Some(Errno::INVAL),
        _ => None,
    });
    assert_eq!((outcome, &*update.rows()), (Outcome::Done, "1\n2\n3\n"));
}

#[test]
fn replaced_generations_are_bounded_by_what_only_they_hold() {
    let update = Update::new();
    let mut output = super::OutputDir::claim(&update.root.join("out")).unwrap();
    let mut marker = Marker::clone(&output.marker().unwrap().unwrap());
    marker.parts.clear();
    let mut publish = |megabytes: u64| {
        let staging = output.stage().unwrap();
        File::create(staging.join("_COUNTERS")).unwrap().set_len(megabytes << 20).unwrap();
        marker.reports = vec![Entry::of(&staging, "_COUNTERS").unwrap()];
        marker.write(&super::staging::Staging::new(staging.clone(), output.path().to_owned())).unwrap();
        output.switch(&staging, &marker).unwrap();
        output.sweep(Duration::MAX);
        disk::list(&update.root.join(".out.mrstream")).unwrap().len() - 1
    };
    assert_eq!([14, 15, 16, 17, 60, 1].map(&mut publish), [1, 2, 3, 4, 3, 1]);
}
