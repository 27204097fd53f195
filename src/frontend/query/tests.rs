//! A query in one process with a job that the engine keeps current.

use std::fs::{self};
use std::path::Path;
use std::sync::Arc;

use futures::executor::block_on;
use parking_lot::Mutex;

use super::*;
use crate::actors::{Mode, Outcome};
use crate::disk::probe;

/// Throws the switch, if it has one, once the query holds a share of the budget.
struct Canceller(Option<KillSwitch>);

impl Observer for Canceller {
    fn finding_types(&self, _: u64) -> Box<dyn Fn(u64) + Sync> {
        Box::new(drop)
    }

    fn running(&self) -> Box<dyn FnMut(&Status)> {
        let kill = self.0.clone();
        Box::new(move |status| {
            if let (Some(kill), 1..) = (&kill, status.memory_reserved_bytes) {
                kill.throw(Error::cancelled());
            }
        })
    }
}

#[test]
fn a_job_beside_a_query_still_syncs_and_outlives_its_cancelling() {
    let dir = tempfile::tempdir().unwrap();
    let (root, syncs) = (dir.path().canonicalize().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let noted = syncs.clone();
    let _attached = probe::intercept(&root, move |step, path| {
        noted.lock().extend(step.is_none().then(|| path.to_owned()));
        None
    });
    let text = "[tables.t]\ninput = 'in'\nfields = ['n int']\n[jobs.job]\noutput = 'out'\nsql = 'SELECT sum(n) FROM t'";
    let config = root.join("jobs.toml");
    fs::write(&config, text).and_then(|()| fs::create_dir(root.join("in"))).unwrap();
    fs::write(root.join("in/0"), String::from_iter((0..3000).map(|n| format!("{n}\n")))).unwrap();
    let Config { settings, jobs, .. } = Config::load(&config).unwrap();
    let engine = Engine::start(settings, jobs, Mode::Watch).unwrap();
    let (budget, scratch) = (engine.jobs()[0].budget.clone(), Scratch::new(&root).unwrap());
    let ask = |sql: &str, kill: Option<KillSwitch>| {
        let (observer, kill) = (&Canceller(kill.clone()), kill.unwrap_or_default());
        let (budget, input) = (budget.clone(), &mut &b"k\n7\n"[..]);
        let resources = Resources { budget, kill, scratch: &scratch, input, observer };
        scratch.clear().and_then(|()| run(OneOff::new(Some(&config), sql)?, OutputFormat::Text, resources))
    };
    let rows = |dir: &Path| fs::read_to_string(dir.join("part-r-00000")).unwrap();
    let job_takes = |n: u64, sum: &str| {
        fs::write(root.join(format!("in/{n}")), format!("{n}\n")).unwrap();
        assert_eq!((block_on(engine.sync()), &*rows(&root.join("out"))), (Outcome::Done, sum));
        let synced = std::mem::take(&mut *syncs.lock());
        assert!(synced.iter().any(|path| path.ends_with("catalog.redb")), "{synced:?}");
        assert!(!synced.iter().any(|path| path.starts_with(scratch.path())), "{synced:?}");
    };
    job_takes(1, "4498501\n");

    let answer = ask("SELECT count(*), max(stdin.k) FROM t, '-'", None).unwrap();
    assert_eq!(rows(&answer.job.output.dir), "3001\t7\n");
    job_takes(2, "4498503\n");

    let endless = "SELECT sum(a.n * b.n % (c.n + 1)) FROM t a, t b, t c";
    let stopped = ask(endless, Some(KillSwitch::default())).err();
    assert_eq!(stopped.map(|error| error.kind()), Some(Kind::Cancelled));
    job_takes(3, "4498506\n");
    engine.stop();
    assert_eq!(budget.reserved(), 0);
}
