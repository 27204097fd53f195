//! The checks that are too heavy for every change: `cargo test --release --test it soak -- --ignored`.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::memory::{MEMORY, assert_within_bound, resident_mib};
use crate::observe::{STATE, job_figure, lines, watched};
use crate::sandbox::{Sandbox, eventually};
use crate::{changes, recovery};

fn state_bytes(sandbox: &Sandbox) -> u64 {
    let files = sandbox.runs().into_iter().chain([format!("{STATE}/catalog.redb")]);
    files.filter_map(|path| sandbox.path(path).metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// Sorts `count` lines of `width` bytes, which are shuffled over four files.
fn check_sort(count: usize, width: usize) {
    let sandbox = Sandbox::with_settings(MEMORY, "reducers = 3");
    let padding = "x".repeat(width - 10);
    let line = |number: usize| format!("{number:09}{padding}");
    let mut numbers: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    for (file, numbers) in numbers.chunks(count / 4).enumerate() {
        let mut file = BufWriter::new(File::create(sandbox.path(format!("in/{file}"))).unwrap());
        numbers.iter().for_each(|&number| writeln!(file, "{}", line(number)).unwrap());
    }
    let daemon = sandbox.daemon_after(&[], "ulimit -n 64");
    eventually(|| {
        assert_eq!(daemon.get("/metrics").0, 200);
        daemon.get("/readyz").0 == 200
    });
    let part = |part| BufReader::new(File::open(sandbox.path(format!("out/part-r-{part:05}"))).unwrap());
    let rows = (0..3).flat_map(|number| part(number).lines().map(Result::unwrap));
    assert!(rows.eq((0..count).map(line)));
    assert_within_bound(&daemon);
}

#[test]
#[ignore = "heavy"]
fn data_sixteen_times_the_memory() {
    check_sort(4 << 20, 128);
}

#[test]
#[ignore = "heavy"]
fn lines_of_one_mebibyte() {
    check_sort(256, 1 << 20);
}

/// Quick enough to run with the other tests.
#[test]
fn lines_of_an_eighth_of_the_memory() {
    check_sort(24, 4 << 20);
}

#[test]
#[ignore = "heavy"]
fn lines_at_the_limit() {
    check_sort(16, 16 << 20);
}

#[test]
#[ignore = "heavy"]
fn two_hundred_kills() {
    recovery::check_kills(200, 20_000);
}

#[test]
#[ignore = "heavy"]
fn fifty_thousand_files_during_a_stop() {
    changes::check_files_that_arrive_during_a_stop(50_000);
}

#[test]
#[ignore = "heavy"]
fn two_thousand_runs_with_64_open_files() {
    let sandbox = Sandbox::with_settings(MEMORY, "reducers = 100");
    let daemon = sandbox.daemon_after(&[], "ulimit -n 64");
    // Each file is committed, as a run of its own, before the next arrives.
    for file in 0..2000 {
        sandbox.write("new", lines(file * 50..(file + 1) * 50)).rename("new", format!("in/{file}"));
        eventually(|| job_figure(&daemon, "input_files") > file as u64);
    }
    sandbox.shows(&lines(0..100_000));
    assert_eq!((daemon.get("/metrics").0, job_figure(&daemon, "restarts")), (200, 0));
    assert!(sandbox.runs().len() < 100);
    assert_within_bound(&daemon);
}

/// Runs `cycle` twenty times, and checks that the second ten leave no more behind than the first.
fn check_levels_off(cycle: impl Fn(&Sandbox, usize)) {
    let (sandbox, daemon) = watched("");
    let series = || daemon.get("/metrics").1.lines().count() as u64;
    let mut levels = [[0; 3]; 2];
    for number in 0..20 {
        cycle(&sandbox, number);
        let now = [state_bytes(&sandbox), resident_mib(&daemon, "VmRSS") as u64, series()];
        levels[number / 10].iter_mut().zip(now).for_each(|(level, now)| *level = now.max(*level));
    }
    let [[disk, memory, series], later] = levels;
    assert!(later[0] <= disk * 3 / 2 && later[1] <= memory * 3 / 2 && later[2] == series, "{levels:?}");
    eventually(|| sandbox.list(".out.mrstream") == ["lock"]);
    daemon.stop(Signal::TERM).succeeds();
    let start = Instant::now();
    sandbox.once().succeeds();
    println!("state bytes, resident MiB, metric lines: {levels:?}; a restart takes {:?}", start.elapsed());
}

#[test]
#[ignore = "heavy"]
fn one_input_is_replaced_200_times() {
    check_levels_off(|sandbox, cycle| {
        for version in 10 * cycle..10 * (cycle + 1) {
            let text = lines(version..version + 100_000);
            sandbox.write("new", &text).rename("new", "in/a").shows(&text);
        }
    });
}

#[test]
#[ignore = "heavy"]
fn a_hundred_thousand_files_come_and_go() {
    check_levels_off(|sandbox, cycle| {
        let numbers = 5000 * cycle..5000 * (cycle + 1);
        numbers.clone().for_each(|it| _ = sandbox.write(format!("in/{cycle}/{it}"), lines(it..it + 1)));
        if let Some(earlier) = cycle.checked_sub(1) {
            sandbox.remove(format!("in/{earlier}"));
        }
        sandbox.shows(&lines(numbers));
    });
}

#[test]
#[ignore = "heavy"]
fn a_minute_without_changes_costs_next_to_nothing() {
    let sandbox = Sandbox::with_job("");
    (0..1000).for_each(|file| _ = sandbox.write(format!("in/{file}"), lines(file..file + 1)));
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    let cpu_seconds = || -> f64 {
        let metrics = daemon.get("/metrics").1;
        metrics
            .lines()
            .find_map(|line| line.strip_prefix("process_cpu_seconds_total "))
            .unwrap()
            .parse()
            .unwrap()
    };
    let before = cpu_seconds();
    for _ in 0..60 {
        (0..1000).for_each(|file| drop(sandbox.read(format!("in/{file}"))));
        std::thread::sleep(Duration::from_secs(1));
    }
    let spent = cpu_seconds() - before;
    println!("CPU: {spent:.2} s");
    assert!(spent < 0.6 && job_figure(&daemon, "generation") == 1);
}
