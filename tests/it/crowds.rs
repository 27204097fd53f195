//! Clients that are many, slow or gone, and answers for which the disk has no room.

#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::memory::{MEMORY, assert_within_bound};
use crate::observe::lines;
use crate::sandbox::{CONFIG, Daemon, NAMESPACE, Process, Sandbox, eventually, has_namespaces};

/// A client that has asked, and read nothing yet.
fn ask(daemon: &Daemon, route: &str) -> TcpStream {
    let mut client = TcpStream::connect(&daemon.address).unwrap();
    let request =
        format!("GET /api/v1/jobs/job/{route} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    client.write_all(request.as_bytes()).unwrap();
    client
}

fn wide_rows(count: usize) -> String {
    lines(0..count).replace('\n', &format!("{}\n", "x".repeat(4000)))
}

#[test]
fn slow_readers_stay_within_the_memory_bound() {
    let sandbox = Sandbox::with_settings(MEMORY, "changes = 1");
    let daemon = sandbox.write("in/a", wide_rows(1200)).daemon();
    sandbox.sync().succeeds();
    for route in ["rows?limit=10000", "rows?format=text", "download", "changes?since=0"] {
        let mut clients: Vec<_> = (0..100).map(|_| ask(&daemon, route)).collect();
        for client in &mut clients {
            let mut start = [0; 12];
            client.read_exact(&mut start).unwrap();
            assert_eq!(&start, b"HTTP/1.1 200");
        }
        assert_within_bound(&daemon);
        assert!(std::io::copy(&mut clients[0], &mut std::io::sink()).unwrap() > 4 << 20, "{route}");
    }
}

/// A search of its output reads a named pipe, and so goes on for as long as rows are written to that.
#[test]
fn searches_hold_up_no_other_answer_and_end_when_their_clients_leave() {
    let sandbox = Sandbox::with_job("changes = 1\nreduce = { command = ['cat'] }");
    let daemon = sandbox.write("in/a", "a\n").daemon();
    sandbox.sync().succeeds();
    // The daemon would publish again, were its input there.
    sandbox.rename("in", "away").sync().exits(1);
    let part = sandbox.remove("out/part-r-00000").path("out/part-r-00000");
    rustix::fs::mkfifoat(rustix::fs::CWD, &part, rustix::fs::Mode::RWXU).unwrap();

    let clients: Vec<_> = (0..8).map(|_| ask(&daemon, "rows?contains=nowhere")).collect();
    let mut pipe = std::fs::File::options().write(true).open(&part).unwrap();
    let rows = std::thread::spawn(move || while pipe.write_all(b"row\n").is_ok() {});
    for query in ["last=1", "since=0"] {
        assert_eq!(daemon.get(&format!("/api/v1/jobs/job/changes?{query}")).1.lines().count(), 1);
    }
    assert!(!rows.is_finished());
    drop(clients);
    eventually(|| rows.is_finished());
}

#[test]
fn the_feed_and_the_rows_are_answered_on_a_full_disk() {
    if !has_namespaces() {
        return;
    }
    for keys in ["changes = 5", ""] {
        let sandbox = Sandbox::new();
        sandbox
            .config(&format!("state = 'disk/state'\n[jobs.job]\ninput = 'in'\noutput = 'disk/out'\n{keys}"));
        sandbox.write("in/a", wide_rows(200)).mkdir("disk");
        let daemon = sandbox.daemon_after(&NAMESPACE, "mount -t tmpfs -o size=16m none disk");
        eventually(|| daemon.get("/readyz").0 == 200);
        let routes =
            ["changes?since=0", "changes?last=1", "changes?last=0", "rows?limit=999", "rows?format=text"];
        let answers = || routes.map(|route| daemon.get(&format!("/api/v1/jobs/job/{route}")));
        let before = answers();
        assert_eq!(before[0].1.lines().count(), 200);

        let inside = format!("/proc/{}/cwd", daemon.id());
        std::fs::write(format!("{inside}/disk/filler"), vec![0; 16 << 20]).unwrap_err();
        assert!(answers() == before, "{keys}");
        if !keys.is_empty() {
            let mut command = std::process::Command::new("nsenter");
            command.args([
                "--user",
                "--mount",
                "--wd",
                "--preserve-credentials",
                "--target",
                &daemon.id().to_string(),
            ]);
            command.args([crate::sandbox::BINARY, "changes", "job", "--last", "1", "--config", CONFIG]);
            assert!(Process::spawn(&mut command).wait().succeeds().stdout == before[1].1);
        }
    }
}
