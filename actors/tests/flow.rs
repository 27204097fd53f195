//! How records flow through a pipeline when a reducer stalls, and when an actor panics.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use super::rig::{Rig, comes_true};
use crate::Result;
use crate::actors::status::ActorStatus;
use crate::actors::{Engine, Mode, Role};
use crate::disk::DiskChange;
use crate::disk::probe::{self, Attached};
use crate::plan::{Map, MapTask, Program, ReduceOutput, Shape};
use crate::shuffle::{Combiner, Keys, Merge};
use crate::value::Record;

/// Calls a function before each write to a run.
fn before_run_write(rig: &Rig, call: impl Fn() + Send + Sync + 'static) -> Attached {
    probe::intercept(&rig.disk, move |step, path| {
        if step == Some(DiskChange::Write) && path.extension().is_some_and(|it| it == "run") {
            call();
        }
        None
    })
}

/// A job whose one file is several times its memory, and that file's sorted text.
fn large_sort() -> (Rig, String) {
    let mut rig = Rig::new("");
    // With fewer threads than cores, a stalled reducer would stop the others just by keeping its turn.
    rig.settings.threads = std::thread::available_parallelism().map_or(1, usize::from);
    rig.settings.memory = rig.settings.threads << 17;
    let lines = || (0..rig.settings.memory / 16).map(|number| format!("{number:063}\n"));
    rig.append("a", &lines().rev().collect::<String>());
    let sorted = lines().collect();
    (rig, sorted)
}

fn total(engine: &Engine, role: Option<Role>, figure: fn(&ActorStatus) -> u64) -> u64 {
    let actors = engine.status().jobs.remove(0).actors;
    actors.iter().filter(|actor| role.is_none_or(|role| actor.role == role)).map(figure).sum()
}

/// Stalls every reducer at its first write, calls `look`, and checks that the job then finishes.
fn while_stalled(look: impl FnOnce(&Engine, &Rig)) {
    let (rig, sorted) = large_sort();
    let (stalled, released) = (Arc::new(AtomicBool::new(false)), Arc::new(OnceLock::<()>::new()));
    let (notice, gate) = (stalled.clone(), released.clone());
    let stall = move || {
        notice.store(true, SeqCst);
        gate.wait();
    };
    let _attached = before_run_write(&rig, stall);
    let engine = rig.start(Mode::Watch).unwrap();
    let looked = crate::error::catch_panic(|| {
        assert!(comes_true(|| stalled.load(SeqCst)));
        look(&engine.0, &rig);
    });
    released.set(()).unwrap();
    looked.and_then(|()| engine.sync()).unwrap();
    assert!(rig.shown().unwrap().rows == sorted);
}

#[test]
fn a_stalled_reducer_stops_the_readers_within_the_budget() {
    while_stalled(|engine, rig| {
        let (mut last, mut still) = ((0, 0), 0);
        let has_stopped = || {
            let moved = total(engine, None, |actor| actor.bytes);
            let blocked = total(engine, Some(Role::Reader), |actor| (actor.blocked_seconds * 1e9) as u64);
            still = if moved == last.0 && blocked > last.1 { still + 1 } else { 0 };
            last = (moved, blocked);
            still == 100
        };
        assert!(comes_true(has_stopped), "no reader waits for credit");

        // Nothing has reached the disk, so all that was read is in flight.
        let in_flight = total(engine, Some(Role::Reader), |actor| actor.bytes);
        assert!(in_flight <= rig.settings.memory as u64, "{in_flight} bytes are in flight");
        assert!(total(engine, Some(Role::Reducer), |actor| actor.queued_bytes) > 0);
        assert!(total(engine, None, |actor| actor.queued_bytes) <= engine.status().memory_reserved_bytes);
    });
}

#[test]
fn a_reducer_gets_records_before_the_file_is_read_to_its_end() {
    while_stalled(|engine, rig| {
        assert!(total(engine, Some(Role::Reducer), |actor| actor.records) > 0);
        let size = rig.input.join("a").metadata().unwrap().len();
        assert!(total(engine, Some(Role::Reader), |actor| actor.bytes) < size / 2);
    });
}

/// Panics the first time that one kind of actor, which goes by its thread's name, calls on it.
struct Trap {
    thread: &'static str,
    armed: AtomicBool,
}

impl Trap {
    fn spring(&self) {
        if std::thread::current().name() == Some(self.thread) && self.armed.swap(false, SeqCst) {
            panic!("the trap has sprung");
        }
    }
}

struct Trapped(Arc<dyn Program>, Trap);

impl Trapped {
    fn program(&self) -> &Arc<dyn Program> {
        self.1.spring();
        &self.0
    }
}

impl Keys for Trapped {
    fn combiner(&self) -> Combiner {
        self.program().combiner()
    }

    fn group_len(&self, key: &[u8]) -> usize {
        self.program().group_len(key)
    }
}

impl Program for Trapped {
    fn meaning(&self) -> String {
        self.program().meaning()
    }

    fn presentation(&self) -> String {
        self.program().presentation()
    }

    fn shape(&self) -> Shape {
        self.program().shape()
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        self.program().clone().mapper(task)
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        self.program().reduce(records, out)
    }

    fn describe(&self, record: Record) -> String {
        self.program().describe(record)
    }
}

fn check_fails_once(rig: &Rig, sorted: &str, message: &str) {
    let engine = rig.start(Mode::Once).unwrap();
    assert_eq!(engine.sync(), Err(message.to_owned()));
    assert_eq!(rig.shown(), None);
    engine.sync().unwrap();
    assert!(rig.shown().unwrap().rows == sorted);
    rig.check_tidy(engine.stop()).unwrap();
}

#[test]
fn a_panic_in_any_actor_fails_its_job_which_can_then_go_on() {
    for thread in ["job", "reader", "mapper", "combiner", "reducer", "publisher"] {
        let (mut rig, sorted) = large_sort();
        rig.job.program = Arc::new(Trapped(rig.job.program.clone(), Trap { thread, armed: true.into() }));
        let message = match thread {
            // It panics as it is made, and so has no mailbox: the worst case.
            "combiner" => "an actor stopped unexpectedly".to_owned(),
            _ => format!("the {thread} panicked: the trap has sprung"),
        };
        check_fails_once(&rig, &sorted, &message);
    }
}

#[test]
fn a_panic_in_a_compactor_fails_its_job_which_can_then_go_on() {
    let mut rig = Rig::new("");
    // In one lane the two files share a run, which the deletion leaves mostly dead.
    rig.settings.threads = 1;
    rig.append("a", "a\n");
    rig.append("gone", &"gone\n".repeat(20));
    rig.once().unwrap();
    std::fs::remove_file(rig.input.join("gone")).unwrap();
    rig.once().unwrap();

    let trap = Trap { thread: "compactor", armed: true.into() };
    rig.job.program = Arc::new(Trapped(rig.job.program.clone(), trap));
    rig.append("b", "b\n");
    let engine = rig.start(Mode::Once).unwrap();
    assert_eq!(engine.sync().unwrap_err(), "the compactor panicked: the trap has sprung");
    engine.sync().unwrap();
    assert_eq!(rig.shown().unwrap().rows, "a\nb\n");
}

#[test]
fn a_panic_in_a_reducer_that_others_wait_for_hangs_nobody() {
    let ((rig, sorted), trap) = (large_sort(), Trap { thread: "reducer", armed: true.into() });
    let _attached = before_run_write(&rig, move || trap.spring());
    check_fails_once(&rig, &sorted, "the reducer panicked: the trap has sprung");
}
