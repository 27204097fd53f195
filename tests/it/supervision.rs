//! What the daemon holds for its jobs, and how they get through reloads, limits and failures.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::observe::{job_figure, lines, watched};
use crate::sandbox::{CONFIG, Daemon, NAMESPACE, Sandbox, eventually, has_namespaces};

/// A mapper that notes each start, and then waits until the file `go` exists.
const HELD: &str =
    r#"map = { command = ["sh", "-c", "echo >> ./starts; until [ -e ./go ]; do sleep 0.02; done; cat"] }"#;

fn proc_entries(daemon: &Daemon, dir: &str) -> Vec<std::path::PathBuf> {
    fs::read_dir(format!("/proc/{}/{dir}", daemon.id())).unwrap().flatten().map(|it| it.path()).collect()
}

/// How many watches each of its inotify instances has.
fn watches(daemon: &Daemon) -> Vec<usize> {
    let infos = proc_entries(daemon, "fdinfo").into_iter().flat_map(fs::read_to_string);
    infos.map(|info| info.matches("inotify wd:").count()).filter(|&count| count > 0).collect()
}

fn reload(daemon: &Daemon) {
    let reloads = || daemon.log().matches("config reloaded").count();
    let before = reloads();
    daemon.signal(Signal::HUP);
    eventually(|| reloads() > before);
}

#[test]
#[cfg(target_os = "linux")]
fn idle_jobs_hold_no_threads_share_one_watcher_and_outgrow_a_soft_limit() {
    let sandbox = Sandbox::new();
    let job = |n| format!("[jobs.j{n}]\ninput = 'in/{n}'\noutput = 'out/{n}'\n");
    sandbox.config(&(0..40).map(job).collect::<String>());
    (0..40).for_each(|n| _ = sandbox.write(format!("in/{n}/a"), "a\n"));
    let daemon = sandbox.daemon_after(&[], "ulimit -S -n 50");
    sandbox.sync().succeeds();
    eventually(|| proc_entries(&daemon, "task").len() <= 10);
    assert_eq!(watches(&daemon), [40]);

    sandbox.write("in/39/b", "b\n");
    eventually(|| sandbox.output("out/39") == "a\nb\n");
}

#[test]
fn lanes_follow_the_budget() {
    let sandbox = Sandbox::with_settings("memory = '32MiB'\nthreads = 64", "");
    let daemon = sandbox.write("in/a", lines(0..150_000)).daemon();
    sandbox.sync().succeeds();
    let job = daemon.json("/api/v1/jobs/job");
    assert_eq!(job["actors"].as_array().unwrap().iter().filter(|it| it["actor"] == "mapper").count(), 4);
}

#[test]
#[cfg(target_os = "linux")]
fn skipped_and_excluded_folders_take_no_watches() {
    let sandbox = Sandbox::with_settings("rescan = '1h'", "exclude = ['cache']");
    let daemon = sandbox.mkdir("in/.git/objects").mkdir("in/cache/x").mkdir("in/logs/_tmp").daemon();
    sandbox.sync().succeeds();
    assert_eq!(watches(&daemon), [2]);

    sandbox.mkdir("in/logs/cache/y").write("in/logs/new/deep/a", "a\n").shows("a\n");
    eventually(|| watches(&daemon) == [4]);
    sandbox.rename("in/logs", "in/moved").append("in/moved/new/deep/a", "b\n").shows("a\nb\n");
    sandbox.write("in/moved/new/c", "c\n").shows("a\nb\nc\n");
    sandbox.rename("in/moved", "away").shows("");
    eventually(|| watches(&daemon) == [1]);
}

#[test]
#[cfg(target_os = "linux")]
fn reaching_the_watch_limit_later_warns_and_loses_nothing() {
    if !has_namespaces() {
        return;
    }
    let sandbox = Sandbox::with_settings("rescan = '200ms'", "");
    let daemon = sandbox.daemon_after(&NAMESPACE, "echo 2 > /proc/sys/user/max_inotify_watches");
    sandbox.sync().succeeds();
    assert!(!daemon.log().contains("cannot watch"));
    sandbox.mkdir("in/a/b/c");
    eventually(|| daemon.log().contains("raise fs.inotify.max_user_watches"));
    sandbox.write("in/a/b/c/d", "d\n").shows("d\n").sync().succeeds();
    assert_eq!(daemon.log().matches("cannot watch").count(), 1);
}

#[test]
fn sighup_restarts_only_the_jobs_that_have_changed() {
    let other = |keys| format!("{HELD}\n[jobs.other]\ninput = 'in'\noutput = 'other'\n{keys}");
    let sandbox = Sandbox::with_job(&other(""));
    let daemon = sandbox.write("starts", "").write("in/a", "a\nb\n").daemon();
    eventually(|| sandbox.read("starts") == "\n");
    reload(&daemon);
    sandbox.job(&other("where = \"line = 'b'\""));
    reload(&daemon);
    eventually(|| sandbox.output("other") == "b\n");
    assert_eq!(sandbox.read("starts"), "\n");

    // A key that changes no row must still take effect.
    sandbox.job(&other("").replace("] }", "], timeout = '1h' }"));
    reload(&daemon);
    eventually(|| sandbox.read("starts") == "\n\n");
    sandbox.write("go", "").sync().succeeds();
    assert_eq!(sandbox.output("out").lines().count(), 2);
}

#[test]
fn a_job_that_waits_for_anothers_turn_says_so_and_can_be_stopped() {
    let sandbox = Sandbox::with_settings("memory = '32MiB'", HELD);
    let first = sandbox.read(CONFIG);
    let daemon = sandbox.write("in/a", lines(0..100_000)).daemon();
    eventually(|| sandbox.path("starts").exists());

    sandbox.write(CONFIG, format!("{first}\n[jobs.second]\ninput = 'in'\noutput = 'second'"));
    reload(&daemon);
    eventually(|| daemon.json("/api/v1/jobs/second")["state"] == "waiting");
    assert_eq!(daemon.json("/api/v1/jobs/second")["waiting_for"], "its turn after job `job`");

    sandbox.write(CONFIG, first);
    reload(&daemon);
    assert_eq!(daemon.get("/api/v1/jobs/second").0, 404);
}

#[test]
fn the_last_publication_shows_while_input_is_missing() {
    let sandbox = Sandbox::with_job("");
    sandbox.write("in/a", "a\n").once().succeeds();
    sandbox.write("in/b", "b\n").once().succeeds();
    let daemon = sandbox.rename("in", "away").daemon();
    for key in ["reducers = 2\n", "# the same\n"] {
        eventually(|| daemon.json("/api/v1/jobs/job")["input_missing"] == true);
        assert_eq!((job_figure(&daemon, "generation"), job_figure(&daemon, "output_rows")), (2, 2));
        assert!(daemon.get("/metrics").1.contains("mrstream_job_last_publish_timestamp_seconds{"));
        sandbox.append(CONFIG, key);
        reload(&daemon);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_start_on_a_full_disk_serves_its_status_and_resumes() {
    if !has_namespaces() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.config("state = 'disk/state'\n[jobs.job]\ninput = 'in'\noutput = 'disk/out'");
    sandbox.write("in/a", "a\n").mkdir("disk");
    // There is room for the state's lock, and for no other name or byte.
    let fill = "mount -t tmpfs -o size=8m,nr_inodes=64 none disk && mkdir disk/state disk/filler \
                && touch disk/state/lock && head -c 8m /dev/zero > disk/filler/bytes \
                && for n in $(seq 64); do touch disk/filler/$n 2> /dev/null || true; done";
    let daemon = sandbox.daemon_after(&NAMESPACE, fill);
    let error = || daemon.json("/api/v1/jobs/job")["error"].as_str().map(str::to_owned);
    eventually(|| error().is_some_and(|error| error.contains("No space left")));

    let disk = format!("/proc/{}/cwd/disk", daemon.id());
    sandbox.remove(format!("{disk}/filler"));
    eventually(|| sandbox.output(&format!("{disk}/out")) == "a\n");
    eventually(|| error().is_none() && sandbox.path(format!("{disk}/state/daemon.json")).exists());
}

#[test]
fn an_unreadable_folder_fails_the_job_but_is_no_missing_input() {
    let sandbox = Sandbox::with_job("");
    let locked = sandbox.mkdir("in/lost+found").path("in/lost+found");
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o000)).unwrap();
    // Root reads anything, unless it gives that right up.
    let as_root = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"];
    let daemon = sandbox.daemon_after(if locked.read_dir().is_ok() { &as_root } else { &[] }, "true");
    eventually(|| daemon.json("/api/v1/jobs/job")["state"] == "failed");
    let job = daemon.json("/api/v1/jobs/job");
    assert!(job["error"].as_str().unwrap().contains("lost+found"), "{job}");
    assert_eq!(job["input_missing"], false);
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn a_backoff_does_not_outlast_a_success() {
    let (sandbox, daemon) = watched(r#"reduce = { command = ["sh", "-c", "[ ! -e ./broken ] && cat"] }"#);
    sandbox.write("broken", "").write("in/a", "a\t1\n");
    // Enough for the longest pause, which is half a minute.
    (0..10).for_each(|_| _ = sandbox.sync().exits(1));
    sandbox.remove("broken").sync().succeeds();

    let restarts = job_figure(&daemon, "restarts");
    sandbox.write("broken", "").write("in/b", "b\t1\n");
    // No change comes to cut these pauses short, and five long ones would exhaust the test's patience.
    eventually(|| job_figure(&daemon, "restarts") >= restarts + 6);
}

#[test]
fn a_client_that_closes_its_sending_side_gets_its_reply() {
    let (_sandbox, daemon) = watched("");
    let routes =
        [("GET /metrics", "mrstream_job_ready"), ("GET /healthz", "ok"), ("POST /api/v1/sync", "done")];
    for (route, expected) in routes.repeat(10) {
        let (mut client, mut reply) = (TcpStream::connect(&daemon.address).unwrap(), String::new());
        client.write_all(format!("{route} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        client.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200") && reply.contains(expected), "{route}: {reply}");
    }
}

#[test]
fn sighup_takes_up_a_changed_table_or_query_file() {
    let config = |null: &str| {
        format!(
            "[tables.t]\ninput = 'in'\nfields = ['a']\nnull = ['{null}']\n[jobs.job]\noutput = 'out'\nsql_file = 'q'"
        )
    };
    let sandbox = Sandbox::new();
    let daemon =
        sandbox.config(&config("x")).write("q", "SELECT count(a) FROM t").write("in/a", "x\nx\ny\n").daemon();
    sandbox.shows("1\n").config(&config("y"));
    reload(&daemon);
    sandbox.shows("2\n").write("q", "SELECT count(*) FROM t");
    reload(&daemon);
    sandbox.shows("3\n");
}
