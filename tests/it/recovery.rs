//! Kills, damage, full disks and failing jobs. The checks that take a size are run large by the soak.

use std::fs::{self, File};
use std::io::Read;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::fs::{Mode, OFlags, openat};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit};

use crate::changes::during_arrivals;
use crate::observe::{STATE, job_figure, lines, watched};
use crate::sandbox::{CONFIG, Process, Sandbox, eventually};

const KILLED_JOBS: &str = "memory = '32MiB'
settle = '5ms'
[jobs.job]
input = 'in'
output = 'out'
fields = ['k', 'n int']
emit = ['row_number()', 'k', 'n']
counters = { odd = 'n % 2 = 1' }
reducers = 3
[jobs.totals]
input = 'out'
output = 'totals'
fields = ['rank int', 'k', 'n int']
key = ['k']
reduce = 'aggregate'
emit = ['k', 'sum(n)', 'max(rank)']";

fn change_at_random(sandbox: &Sandbox, random: &mut Rng, most_rows: usize) {
    let [path, other] = [(); 2].map(|()| format!("in/{}", random.u8(..24)));
    let rows = (0..random.usize(..most_rows)).map(|_| format!("k{} {}\n", random.u8(..), random.u16(..)));
    let text = rows.collect::<String>() + ["", "", "bad\n", "k 1"][random.usize(..4)];
    match random.u8(..6) {
        0 if sandbox.path(&path).exists() => sandbox.remove(path),
        1 if sandbox.path(&path).exists() => sandbox.rename(path, other),
        2 => sandbox.write(path, text),
        3 => sandbox.write("new", text).rename("new", path),
        _ => sandbox.append(path, text),
    };
}

fn assert_as_batch(sandbox: &Sandbox) {
    let batch = Sandbox::new();
    std::os::unix::fs::symlink(sandbox.path("in"), batch.path("in")).unwrap();
    let run = sandbox.once().exits(batch.config(KILLED_JOBS).once().code);
    assert!(matches!(run.code, 0 | 3) && !run.stderr.contains("rebuilding"), "{run:?}");
    for output in ["out", "totals"] {
        let shown = |sandbox: &Sandbox| {
            let mut counters = sandbox.counters(output);
            counters.retain(|name, _| !name.starts_with("COMBINE_"));
            (sandbox.output(output), counters, sandbox.rejects(output), sandbox.list(output))
        };
        assert!(shown(sandbox) == shown(&batch), "{output} differs from a batch run's");
    }
    assert_eq!(sandbox.list(""), [".mrstream", "in", CONFIG, "out", "totals"]);
    let listed = sandbox.path("out/_REJECTED").exists().then_some("rejects");
    assert_eq!(
        sandbox.list(STATE),
        Vec::from_iter(["catalog.redb"].into_iter().chain(listed).chain(["runs"]))
    );
}

pub fn check_kills(kills: usize, most_rows: usize) {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(7));
    change_at_random(sandbox.config(KILLED_JOBS), &mut random, most_rows);
    let start = Instant::now();
    sandbox.once();
    // Kills are spread over a few times the length of a run, however fast the machine is.
    let span = 3 * start.elapsed();
    for kill in 1..=kills {
        let process = Process::spawn(&mut sandbox.command(&["--config", CONFIG]));
        let life = span.mul_f64(random.f64());
        for _ in 0..4 {
            change_at_random(&sandbox, &mut random, most_rows);
            std::thread::sleep(life / 4);
        }
        process.signal(Signal::KILL);
        let run = process.wait().exits(137);
        assert!(!run.stderr.contains("damaged") && !run.stderr.contains("ERROR"), "{}", run.stderr);
        if kill % 5 == 0 {
            assert_as_batch(&sandbox);
        }
    }
    let daemon = sandbox.daemon();
    sandbox.sync();
    eventually(|| sandbox.runs().len() as u64 == job_figure(&daemon, "runs"));
}

#[test]
fn kills_under_changing_input_leave_the_output_exact_and_no_stray_files() {
    check_kills(10, 300);
}

#[test]
#[cfg(target_os = "linux")]
fn without_space_the_last_output_stays_and_work_resumes_when_there_is_some() {
    let sandbox = Sandbox::with_job("");
    // A limit on the size of files fails writes as a full disk does, and needs no privileges.
    let daemon = sandbox.write("in/a", "a\n").daemon_after(&[], "trap '' XFSZ");
    let limit = |bytes| {
        let limit = Rlimit { current: bytes, ..getrlimit(Resource::Fsize) };
        rustix::process::prlimit(Pid::from_raw(daemon.id() as i32), Resource::Fsize, limit).unwrap();
    };
    sandbox.shows("a\n");
    limit(Some(50_000));
    sandbox.write("in/b", lines(0..20_000)).sync().exits(1).says("File too large");
    assert_eq!(sandbox.output("out"), "a\n");
    assert!(daemon.json("/api/v1/jobs/job")["error"].as_str().unwrap().contains("File too large"));
    limit(getrlimit(Resource::Fsize).current);
    sandbox.shows(&(lines(0..20_000) + "a\n"));
    assert!(!daemon.log().contains("rebuilding"));
}

/// Leaves the given bytes otherwise, or the file gone.
type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;

const DAMAGES: [Damage; 5] = [
    |bytes| Some(bytes[..bytes.len() / 2].to_vec()),
    |bytes| Some(vec![0; bytes.len()]),
    |_| Some(Vec::new()),
    |_| None,
    // A catalog has dead pages too, so every copy of the word is changed.
    |mut bytes| {
        let places: Vec<_> = memchr::memmem::find_iter(&bytes, b"needle").collect();
        assert!(!places.is_empty());
        places.into_iter().for_each(|place| bytes[place] ^= 1);
        Some(bytes)
    },
];

/// Calls `check` after each damage to each kind of state file, with the file's path and its sound bytes.
fn for_each_damage(keys: &str, check: impl Fn(&Sandbox, &str, Vec<u8>)) {
    for (damage, is_run) in DAMAGES.into_iter().flat_map(|damage| [(damage, true), (damage, false)]) {
        let sandbox = Sandbox::with_job(keys);
        sandbox.write("in/needle", "needle\n").once().succeeds();
        let path = if is_run { sandbox.runs().remove(0) } else { format!("{STATE}/catalog.redb") };
        let sound = fs::read(sandbox.path(&path)).unwrap();
        match damage(sound.clone()) {
            Some(bytes) => sandbox.write(&path, bytes),
            None => sandbox.remove(&path),
        };
        check(&sandbox, &path, sound);
    }
}

#[test]
fn a_damaged_state_is_rebuilt_with_a_warning() {
    for_each_damage("", |sandbox, path, _| {
        sandbox.once().succeeds().says(path).says("rebuilding");
        sandbox.write("in/b", "b\n").once().succeeds();
        assert_eq!(sandbox.output("out"), "b\nneedle\n");
    });
}

#[test]
fn a_damaged_state_that_is_the_only_copy_is_refused_and_can_be_restored() {
    for_each_damage("on_delete = 'keep'", |sandbox, path, sound| {
        sandbox.remove("in/needle").write("in/b", "b\n").once().exits(2).says(path);
        assert_eq!(sandbox.output("out"), "needle\n");
        sandbox.write(path, sound).once().succeeds();
        assert_eq!(sandbox.output("out"), "b\nneedle\n");
    });
}

#[test]
fn a_lost_state_or_output_is_made_again() {
    let sandbox = Sandbox::with_job("");
    sandbox.write("in/a", "a\n").once().succeeds();
    sandbox.remove(".mrstream").once().succeeds().says("rebuilding");
    for lost in ["out", "out/part-r-00000", "out/_COUNTERS"] {
        sandbox.remove(lost).once().succeeds();
        assert_eq!((sandbox.output("out"), sandbox.counters("out")["MAP_INPUT_RECORDS"]), ("a\n".into(), 1));
    }
    sandbox.write("out/_MRSTREAM", "{").write("in/b", "b\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "a\nb\n");
}

#[test]
fn the_daemon_rebuilds_a_state_that_is_damaged_under_it() {
    let (sandbox, daemon) = watched("");
    sandbox.write("new", "a\n").rename("new", "in/a").shows("a\n");
    sandbox.write(&sandbox.runs()[0], "").write("in/b", "b\n").shows("a\nb\n");
    assert!(daemon.log().contains("rebuilding"));
    sandbox.remove(STATE).write("in/c", "c\n").shows("a\nb\nc\n");
}

#[test]
fn a_failing_job_is_restarted_with_growing_pauses_while_the_others_go_on() {
    let failing = "reduce = { command = ['sh', '-c', 'test -e mended/now && cat'], retries = 0 }";
    let sandbox = Sandbox::with_job(&format!("{failing}\n[jobs.other]\ninput = 'others'\noutput = 'other'"));
    let start = Instant::now();
    let daemon = sandbox.write("in/a", "a\t1\n").mkdir("others").daemon();
    eventually(|| job_figure(&daemon, "restarts") >= 5);
    // A slow machine can only make this longer.
    assert!(start.elapsed() >= Duration::from_millis(100 + 200 + 400 + 800));

    sandbox.write("others/a", "x\n");
    eventually(|| sandbox.output("other") == "x\n");
    sandbox.write("mended/now", "").shows("a\t1\n");
    eventually(|| daemon.json("/api/v1/jobs/job")["error"].is_null());
}

#[test]
fn a_failed_job_is_tried_again_however_often_the_job_that_it_reads_publishes() {
    let sandbox = Sandbox::with_job(
        "[jobs.next]\ninput = ['out', 'late']\noutput = 'next'\nkey = []\nreduce = 'aggregate'\nemit = ['count(*)']",
    );
    let daemon = sandbox.daemon();
    during_arrivals(
        |number| _ = sandbox.append("in/a", lines(number..number + 1)),
        || eventually(|| daemon.json("/api/v1/jobs/next")["restarts"].as_u64() >= Some(6)),
    );
}

#[test]
fn a_reader_sees_one_whole_generation_while_it_is_republished() {
    let (sandbox, daemon) = watched("fields = ['k', 'version']\nreducers = 4");
    let rows = |version: &str| (0..8).map(|key| format!("{key}\t{version}\n")).collect::<String>();
    let replace = |version: usize| _ = sandbox.write("new", rows(&version.to_string())).rename("new", "in/a");
    let through_directory = || {
        let (dir, mut text) = (File::open(sandbox.path("out")).unwrap(), String::new());
        for part in 0..4 {
            let file = openat(&dir, format!("part-r-{part:05}"), OFlags::RDONLY, Mode::empty()).unwrap();
            File::from(file).read_to_string(&mut text).unwrap();
        }
        text
    };
    replace(0);
    sandbox.shows(&rows("0"));
    during_arrivals(replace, || {
        eventually(|| {
            for text in [through_directory(), sandbox.mrstream(&["cat", "job"]).succeeds().stdout] {
                assert_eq!(text, rows(text.split_whitespace().nth(1).unwrap()));
            }
            job_figure(&daemon, "generation") > 20
        })
    });
}

#[test]
fn a_second_process_is_refused_the_state_and_the_output() {
    let (sandbox, _daemon) = watched("");
    sandbox.once().exits(2).says("the state").says("another mrstream process");
    sandbox.mrstream(&["reset", "job"]).exits(2).says("another mrstream process");
    sandbox.write("second.toml", sandbox.read(CONFIG));
    sandbox.run(&["--config", "second.toml", "--once"]).exits(2).says("the output");
    sandbox.write("in/a", "a\n").shows("a\n");
}

#[test]
fn the_count_of_generations_outlasts_the_output() {
    let sandbox = Sandbox::with_job("");
    sandbox.write("in/a", "a\n").once().says("generation 1");
    sandbox.remove("out").once().succeeds().says("generation 2");
}
