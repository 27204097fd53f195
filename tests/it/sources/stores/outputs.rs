//! Outputs in a store.

use rustix::process::Signal;

use super::folder::{Folder, Store};
use super::proxy::{Action, Proxy};
use super::{job, metric, writing};
use crate::observe::lines;
use crate::sandbox::{CONFIG, Daemon, Sandbox};

fn start(folder: &Folder, sandbox: &Sandbox) -> Daemon {
    let daemon = Daemon::start(&mut folder.command(sandbox, &["--config", CONFIG]));
    sandbox.sync().succeeds();
    daemon
}

#[test]
fn only_the_parts_that_change_are_sent_and_commands_hide_the_store() {
    for folder in Folder::in_each_store() {
        let (sandbox, store) = (Sandbox::new(), if folder.is_bucket() { "s3" } else { "hdfs" });
        writing(sandbox.write("in/a", lines(0..20_000)), &folder.url(), "reducers = 4\nchanges = 5");
        let daemon = start(&folder, &sandbox);
        let first = metric(&daemon, "written_bytes", store);
        sandbox.write("in/b", lines(20_000..20_001)).sync().succeeds();
        let second = metric(&daemon, "written_bytes", store) - first;
        assert!(first >= 160_000 && second < 80_000, "{first} and {second}");
        assert_eq!(folder.output("out"), lines(0..20_001));
        assert_eq!(folder.current("out"), if folder.is_bucket() { "out/generation-2/" } else { "out/" });
        assert!(daemon.get("/api/v1/status").1.contains(&format!("\"{}/out\"", folder.url())));
        assert_eq!(daemon.json("/api/v1/jobs/job/rows?offset=20000")["rows"][0][0], "0020000");

        let print =
            |args: &[&str]| folder.run(&sandbox, &[args, &["--config", CONFIG]].concat()).succeeds().stdout;
        let check_commands = || {
            assert!(print(&["cat", "job"]) == lines(0..20_001));
            assert_eq!(print(&["get", "job", "0000007"]), "0000007\n");
            let change = "{\"generation\":2,\"diff\":1,\"row\":{\"line\":\"0020000\"}}\n";
            assert_eq!(crate::feed::steady(&print(&["changes", "job", "--last", "1"])), change);
        };
        check_commands();
        daemon.stop(Signal::TERM).succeeds();
        assert!(!folder.list("").iter().any(|name| name.to_lowercase().ends_with("lock")));
        check_commands();
        sandbox.remove(".mrstream/jobs/outputs");
        check_commands();
        sandbox.remove(".mrstream");
        assert!(print(&["cat", "job"]) == lines(0..20_001));
    }
}

#[test]
fn what_is_deleted_in_the_store_is_published_again() {
    for folder in Folder::in_each_store() {
        let sandbox = Sandbox::new();
        writing(sandbox.write("in/a", lines(0..100)), &folder.url(), "reducers = 2");
        let _daemon = start(&folder, &sandbox);
        folder.remove(&format!("{}part-r-00001", folder.current("out")));
        sandbox.sync().succeeds();
        assert_eq!(folder.output("out"), lines(0..100));
        folder.list("").iter().for_each(|name| folder.remove(name));
        sandbox.sync().succeeds();
        assert_eq!(folder.output("out"), lines(0..100));
    }
}

#[test]
fn a_second_writer_is_refused_until_the_first_has_gone() {
    for folder in Folder::in_each_store() {
        let [first, second] = ["1\n", "2\n"].map(|rows| {
            let sandbox = Sandbox::new();
            writing(sandbox.write("in/a", rows), &folder.url(), "");
            sandbox
        });
        let daemon = start(&folder, &first);
        folder.once(&second).exits(2).says("is locked").says(&format!("process {}", daemon.id()));
        daemon.stop(Signal::KILL);
        folder.once(&second).exits(2).says("try again in");
        assert_eq!(folder.output("out"), "1\n");

        let lock = if folder.is_bucket() { "out/_MRSTREAM_LOCK" } else { ".out.mrstream/lock" };
        let mut lease: serde_json::Value = serde_json::from_slice(&folder.get(lock).unwrap()).unwrap();
        lease["renewed"] = (lease["renewed"].as_u64().unwrap() - 61_000).into();
        folder.put(lock, lease.to_string());
        folder.once(&second).succeeds();
        assert_eq!(folder.output("out"), "2\n");
        folder.once(&first).succeeds().says("taking it over");
        assert_eq!(folder.output("out"), "1\n");
    }
}

#[test]
fn files_of_others_are_never_replaced() {
    for folder in Folder::in_each_store() {
        let sandbox = Sandbox::new();
        writing(sandbox.write("in/a", "1\n"), &folder.url(), "");
        for name in ["out/part-r-00000", "out/generation-1/data", "out/_LATEST"] {
            folder.put(name, "mine");
            folder.once(&sandbox).exits(2).says("which mrstream did not write");
            assert_eq!(folder.list(""), [name]);
            folder.remove(name);
        }
    }
}

#[test]
fn urls_that_cannot_be_outputs_are_refused() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    for (input, output, problem) in [
        ("in", "hdfs:///", "the root directory"),
        ("in", "s3://test/a/../b", "cannot hold `..`"),
        ("in", "s3://test/*", "this is a glob"),
        ("s3a://test/a/", "s3://test/a", "would read what it writes"),
        ("s3://test/a", "s3://test/a/out", "holds the output s3://test/a/out"),
        ("in", "s3://test/other/a", "overlaps that of job `other`"),
    ] {
        let sandbox = Sandbox::new();
        let other = "[jobs.other]\ninput = 'in'\noutput = 's3://test/other'";
        sandbox.config(&format!("{other}\n[jobs.job]\ninput = '{input}'\noutput = '{output}'"));
        folder.run(&sandbox, &["check", "--config", CONFIG]).exits(2).says(problem);
    }
}

#[test]
fn a_replaced_generation_stays_for_ten_minutes() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    let sandbox = Sandbox::new();
    for rows in ["1\n", "22\n", "333\n"] {
        writing(sandbox.write("in/a", rows), &folder.url(), "");
        folder.once(&sandbox).succeeds();
    }
    let parts = || Vec::from_iter(folder.list("out/").into_iter().filter(|name| name.contains("part-")));
    assert_eq!(parts().len(), 3);
    let later = Proxy::new(&folder, |request| if request.is_listing() { Action::Age } else { Action::Pass });
    later.once(&sandbox).succeeds();
    assert_eq!(parts(), ["generation-3/part-r-00000"]);
    assert!(folder.list("out/").iter().all(|name| name == "_LATEST" || name.starts_with("generation-3/")));
}

#[test]
fn another_config_reads_the_latest_generation_and_fetches_what_has_changed() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    let (writer, reader, proxy) = (Sandbox::new(), Sandbox::new(), Proxy::new(&folder, |_| Action::Pass));
    writing(writer.write("in/a", lines(0..2000)), &folder.url(), "reducers = 3");
    folder.once(&writer).succeeds();
    job(&reader, &format!("'{}/out/part-*'", folder.url()), "");
    let _daemon = Daemon::start(&mut proxy.command(&reader, &[]));
    let fetched_by_sync = || {
        reader.sync().succeeds();
        Vec::from_iter(proxy.requests().iter().filter(|it| !it.is_listing()).map(|it| it.name()))
    };
    fetched_by_sync();
    assert_eq!((fetched_by_sync().len(), reader.output("out")), (0, lines(0..2000)));
    folder.once(writer.write("in/b", lines(2000..2001))).succeeds();
    assert_eq!(fetched_by_sync(), ["_LATEST", "part-r-00002"]);
    assert_eq!(reader.output("out"), lines(0..2001));

    // Also from further up, beside an output that has yet to be published.
    let above = Sandbox::new();
    folder.put_all([("new/_MRSTREAM_LOCK", "{}"), ("new/generation-1/part-r-00000", "half\n")]);
    job(&above, &format!("'{}'", folder.url()), "");
    folder.once(&above).succeeds();
    assert_eq!(above.output("out"), lines(0..2001));
}

#[test]
fn streaming_writes_a_new_output_only() {
    for folder in Folder::in_each_store() {
        let (sandbox, input, output) = (Sandbox::new(), folder.url() + "/in", folder.url() + "/out");
        folder.put("in/a", "b\na\nb\n");
        let args = ["streaming", "-input", &input, "-output", &output, "-mapper", "cat", "-reducer", "uniq"];
        folder.run(&sandbox, &args).succeeds().says(&format!("Output directory: {output}"));
        assert_eq!((folder.output("out").as_str(), sandbox.list(".").len()), ("a\t\nb\t\n", 0));
        folder.run(&sandbox, &args).exits(4).says("already exists");
    }
}
