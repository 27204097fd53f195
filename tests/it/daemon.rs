//! The daemon as a process: starting, signals, reloading, and being found by `sync`.

use std::io::{ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rustix::process::Signal;

use crate::sandbox::{BINARY, CONFIG, Daemon, Process, Sandbox, eventually};

const CONTACT: &str = ".mrstream/jobs/daemon.json";

/// A job that cannot publish until the file `go` exists.
const HELD: &str =
    r#"reduce = { command = ["sh", "-c", "touch held; until [ -e ./go ]; do sleep 0.02; done; cat"] }"#;

fn hold(sandbox: &Sandbox) -> Daemon {
    let daemon = sandbox.write("in/a", "a\t1\n").daemon();
    eventually(|| sandbox.path("held").exists());
    daemon
}

#[test]
fn a_dropped_file_is_published_unasked() {
    let sandbox = Sandbox::with_job("");
    let _daemon = sandbox.write("in/a", "b\n").daemon();
    sandbox.sync().succeeds();
    sandbox.write("in/b", "c\na\n");
    eventually(|| sandbox.output("out") == "a\nb\nc\n");
}

#[test]
fn sigint_and_sigterm_stop_it_cleanly() {
    let sandbox = Sandbox::with_job("");
    for (signal, file) in [(Signal::INT, "in/a"), (Signal::TERM, "in/b")] {
        let daemon = sandbox.write(file, format!("{file}\n")).daemon();
        sandbox.sync().succeeds();
        let _idle_client = TcpStream::connect(&daemon.address).unwrap();
        assert!(sandbox.path(CONTACT).exists());
        daemon.stop(signal).succeeds();
        assert!(!sandbox.path(CONTACT).exists());
        sandbox.sync().exits(2);
    }
    assert_eq!(sandbox.output("out"), "in/a\nin/b\n");
}

#[test]
fn it_answers_while_a_merge_is_held_up_and_is_ready_only_afterwards() {
    let sandbox = Sandbox::with_job(HELD);
    let daemon = hold(&sandbox);
    assert_eq!(daemon.get("/healthz"), (200, "ok\n".into()));
    assert_eq!(daemon.get("/readyz"), (503, "not yet up to date: job\n".into()));
    assert!(daemon.get("/metrics").1.contains("mrstream_job_ready{job_name=\"job\"} 0\n"));
    let job = daemon.json("/api/v1/jobs/job");
    assert_eq!(job["state"], "publishing");
    assert!(job["lag_seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(daemon.json("/api/v1/jobs/job/preview")["generation"], 0);

    sandbox.write("go", "").sync().succeeds();
    assert_eq!(daemon.get("/readyz"), (200, "ready\n".into()));
    assert_eq!(daemon.json("/api/v1/jobs/job")["lag_seconds"], 0.0);
}

#[test]
fn it_stops_in_the_middle_of_a_merge_and_a_waiting_sync_does_not_succeed() {
    let sandbox = Sandbox::with_job(HELD);
    let daemon = hold(&sandbox);
    let sync = Process::spawn(&mut sandbox.command(&["sync", "--config", CONFIG]));
    daemon.get("/healthz");
    daemon.stop(Signal::TERM).succeeds();
    let sync = sync.wait().says("daemon");
    assert!(matches!(sync.code, 1 | 2), "{sync:?}");

    sandbox.write("go", "").once().succeeds();
    assert_eq!(sandbox.output("out"), "a\t1\n");
}

#[test]
fn sighup_loads_a_good_config_and_outlives_a_bad_one() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.write("in/a", "b\na\nb\n").daemon();
    let reload_error = || daemon.json("/api/v1/status")["reload_error"].as_str().map(str::to_owned);

    sandbox.job("redcue = 'distinct'");
    daemon.signal(Signal::HUP);
    eventually(|| reload_error().is_some_and(|error| error.contains("redcue")));
    assert!(daemon.log().contains("config not reloaded"));
    assert!(daemon.get("/metrics").1.contains("\nmrstream_reload_failed 1\n"));
    sandbox.write("in/b", "a\n");
    eventually(|| sandbox.output("out") == "a\na\nb\nb\n");

    sandbox.job("reduce = 'distinct'");
    daemon.signal(Signal::HUP);
    eventually(|| reload_error().is_none());
    sandbox.sync().succeeds();
    assert_eq!(sandbox.output("out"), "a\nb\n");
    daemon.stop(Signal::TERM).succeeds();
}

#[test]
fn sync_and_status_tell_of_an_edit_until_it_is_loaded() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.write("in/a", "a\na\n").daemon();
    let warnings = || [sandbox.sync(), sandbox.mrstream(&["status"])].map(|run| run.succeeds().stderr);
    assert_eq!(warnings(), ["", ""]);

    sandbox.job("reduce = 'distinct'");
    for warning in warnings() {
        assert!(warning.contains(&format!("`kill -HUP {}`", daemon.id())), "{warning}");
    }
    assert_eq!(sandbox.output("out"), "a\na\n");

    daemon.signal(Signal::HUP);
    eventually(|| daemon.log().contains("config reloaded"));
    assert_eq!(warnings(), ["", ""]);
    assert_eq!(sandbox.output("out"), "a\n");
    daemon.stop(Signal::TERM).succeeds();
    assert!(!sandbox.path(CONTACT).exists());
}

#[test]
fn a_reload_that_names_someone_elses_directory_leaves_the_jobs_running() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.write("in/a", "a\n").daemon();
    sandbox.sync().succeeds();
    sandbox.write("other/notes.txt", "mine").job("[jobs.other]\ninput = 'in'\noutput = 'other'");
    daemon.signal(Signal::HUP);
    eventually(|| daemon.log().contains("config not reloaded"));
    sandbox.write("in/b", "b\n");
    eventually(|| sandbox.output("out") == "a\nb\n");
    assert_eq!(sandbox.read("other/notes.txt"), "mine");
}

#[test]
fn a_lost_marker_or_a_stray_file_fails_its_job_alone_and_says_why() {
    for (is_lost, why) in [(true, "has lost its _MRSTREAM"), (false, "holds notes")] {
        let sandbox = Sandbox::with_job("on_delete = 'keep'\n[jobs.other]\ninput = 'in'\noutput = 'other'");
        sandbox.write("in/a", "a\n").once().succeeds();
        if is_lost {
            sandbox.remove("out/_MRSTREAM").mrstream(&["cat", "job"]).exits(2).says(why);
        } else {
            sandbox.write("out/notes", "mine");
        }
        sandbox.remove("in/a").write("in/b", "b\n").once().exits(2).says(why);
        assert_eq!([sandbox.output("out"), sandbox.output("other")], ["a\n", "b\n"]);

        let daemon = sandbox.daemon();
        daemon.signal(Signal::HUP);
        eventually(|| daemon.log().contains("config reloaded"));
        sandbox.write("in/c", "c\n").sync().exits(2);
        assert!(daemon.json("/api/v1/jobs/job")["error"].as_str().unwrap().contains(why));
        assert_eq!(sandbox.output("other"), "b\nc\n");
        sandbox.remove("out").sync().succeeds();
        assert_eq!(sandbox.output("out"), "a\nb\nc\n");
    }
}

#[test]
fn a_new_address_or_state_takes_a_restart() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.daemon();
    for (key, value) in [("listen", "127.0.0.2:0"), ("state", "elsewhere")] {
        sandbox.config(&format!("{key} = '{value}'\n[jobs.job]\ninput = 'in'\noutput = 'out'"));
        daemon.signal(Signal::HUP);
        eventually(|| daemon.log().contains(&format!("`{key}` has changed, which takes a restart")));
    }
    assert!(!sandbox.path("elsewhere").exists());
    sandbox.job("").sync().succeeds();
}

#[test]
fn a_port_in_use_says_what_to_change() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let sandbox = Sandbox::new();
    sandbox.mkdir("in").config(&format!("listen = '{address}'\n[jobs.job]\ninput = 'in'\noutput = 'out'"));
    let message = format!("cannot listen on {address}: the port is in use; set `listen` to another");
    sandbox.mrstream(&[]).exits(2).says(&message);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_second_daemon_is_told_of_the_first_and_leaves_it_alone() {
    let sandbox = Sandbox::with_job("");
    let first = sandbox.daemon();
    sandbox.mrstream(&[]).exits(2).says(&format!("{} (process {})", first.url(""), first.id()));
    sandbox.sync().succeeds();
}

/// A port that nothing should connect to.
struct Bystander(TcpListener);

impl Bystander {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    fn was_left_alone(&self) -> bool {
        self.0.accept().is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock)
    }
}

#[test]
fn the_address_that_a_killed_daemon_left_is_not_used() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.daemon();
    let (old_address, heir) = (daemon.address.clone(), Bystander::new());
    daemon.stop(Signal::KILL);
    sandbox.write(CONTACT, sandbox.read(CONTACT).replace(&old_address, &heir.address()));
    sandbox.sync().exits(2);
    assert!(heir.was_left_alone());

    let _daemon = sandbox.daemon();
    sandbox.sync().succeeds();
}

#[test]
fn sync_ignores_proxy_variables() {
    let sandbox = Sandbox::with_job("");
    let (_daemon, proxy) = (sandbox.daemon(), Bystander::new());
    let mut sync = sandbox.command(&["sync", "--config", CONFIG]);
    sync.env_clear().envs(["ALL_PROXY", "http_proxy"].map(|it| (it, format!("http://{}", proxy.address()))));
    Process::spawn(&mut sync).wait().succeeds();
    assert!(proxy.was_left_alone());
}

fn with_64_open_files(sandbox: &Sandbox) -> Daemon {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -n 64 && exec "$0" --config "$1""#, BINARY, CONFIG]);
    Daemon::start(shell.current_dir(sandbox.root()))
}

#[test]
fn a_crowd_of_clients_leaves_the_jobs_their_open_files() {
    let sandbox = Sandbox::with_job("fields = ['n int']");
    let daemon = with_64_open_files(&sandbox);
    sandbox.sync().succeeds();
    let crowd: Vec<_> = (0..80).map(|_| TcpStream::connect(&daemon.address).unwrap()).collect();
    for n in 0..100 {
        sandbox.write(format!("in/{n}"), format!("{n}\n"));
    }
    eventually(|| sandbox.output("out") == (0..100).map(|n| format!("{n}\n")).collect::<String>());
    drop(crowd);
    assert!(daemon.get("/metrics").1.contains("mrstream_job_restarts_total{job_name=\"job\"} 0\n"));
}

#[test]
fn abandoned_syncs_give_their_connections_back() {
    let sandbox = Sandbox::with_job(HELD);
    let daemon = with_64_open_files(sandbox.write("in/a", "a\t1\n"));
    eventually(|| sandbox.path("held").exists());
    for _ in 0..20 {
        let mut client = TcpStream::connect(&daemon.address).unwrap();
        client.write_all(b"POST /api/v1/sync HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        assert_eq!(daemon.get("/healthz").0, 200);
    }
    sandbox.write("go", "").sync().succeeds();
}
