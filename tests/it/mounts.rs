//! Inputs on other file systems. Each run has a mount namespace of its own, so the next finds nothing mounted.

#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::sandbox::{BINARY, CONFIG, Process, Run, Sandbox, has_namespaces};

/// Runs a shell script, in which `once` runs the job, and then runs the job.
fn once_after(sandbox: &Sandbox, script: &str) -> Run {
    let script = format!("once() {{ \"$0\" --config {CONFIG} --once; }}\n{script}\nonce");
    let mut command = Command::new("unshare");
    Process::spawn(command.args(["-rm", "sh", "-ec", &script, BINARY]).current_dir(sandbox.root())).wait()
}

#[test]
fn an_unmounted_share_fails_the_job_wherever_it_was() {
    if !has_namespaces() {
        return;
    }
    for (point, link) in [
        ("in", None),
        ("in/host1", None),
        ("in/deep/host1", None),
        ("mnt", Some("../mnt/logs")),
        ("mnt", Some("../mnt/logs/a")),
    ] {
        let sandbox = Sandbox::with_job("");
        sandbox.mkdir(point).write("share/logs/a", "shared\n").write("in/own", "own\n");
        link.inspect(|target| symlink(target, sandbox.path("in/link")).unwrap());
        let mount = format!("mount --bind share {point}");
        once_after(&sandbox, &mount).succeeds();
        let rows = sandbox.output("out");
        assert!(rows.contains("shared"), "{point}: {rows}");

        // What a logger writes into the bare mount point does not stand for the share.
        sandbox.write(format!("{point}/stray"), "");
        sandbox.once().exits(1).says(&format!("{point} is no longer mounted"));
        assert_eq!(sandbox.output("out"), rows);
        once_after(&sandbox, &mount).succeeds();
        assert_eq!(sandbox.output("out"), rows);
    }
}

#[test]
fn the_cures_for_a_share_that_is_gone_work() {
    if !has_namespaces() {
        return;
    }
    let unmounted = |point: &str, cure: &str| {
        let sandbox = Sandbox::with_job("");
        sandbox.mkdir(point).write("share/a", "shared\n").write("in/own", "own\n");
        once_after(&sandbox, &format!("mount --bind share {point}")).succeeds();
        sandbox.once().exits(1).says(cure);
        sandbox
    };
    let sandbox = unmounted("in/host1", "good, remove /");
    sandbox.remove("in/host1").once().succeeds();
    assert_eq!(sandbox.output("out"), "own\n");

    let sandbox = unmounted("in", "mrstream reset job");
    sandbox.mrstream(&["reset", "job"]).succeeds();
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out"), "own\n");

    let sandbox = unmounted("in/host1", "mount it again");
    sandbox.write("in/host1/a", "moved here\n").once().succeeds();
    sandbox.remove("in/host1/a").once().succeeds();
    assert_eq!(sandbox.output("out"), "own\n");
}

#[test]
fn a_file_that_an_overlay_copies_up_is_kept_once() {
    if !has_namespaces() {
        return;
    }
    let script = "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work in
        once
        echo 5 >>in/appended; touch in/touched; mv in/rotated in/rotated.1; rm in/deleted";
    let files = [("appended", "1\n"), ("touched", "2\n"), ("rotated", "3\n"), ("deleted", "4\n")];
    let with_lower = |sandbox: Sandbox| {
        files.iter().for_each(|(name, rows)| _ = sandbox.write(format!("lower/{name}"), rows));
        sandbox.mkdir("work");
        sandbox
    };
    let sandbox = Sandbox::with_job("on_delete = 'keep'");
    sandbox.mkdir("upper");
    let sandbox = with_lower(sandbox);
    once_after(&sandbox, script).succeeds();
    assert_eq!(sandbox.output("out"), "1\n2\n3\n4\n5\n");

    // As in a container, whose image is older than its upper layer. The first run outwaits the clock's tick.
    let sandbox = with_lower(Sandbox::with_job("on_delete = 'keep'"));
    sandbox.write("lower/edited", "old\n").once().succeeds();
    once_after(sandbox.mkdir("upper"), &format!("{script}; echo 6 >in/edited")).succeeds();
    assert_eq!(sandbox.output("out"), "1\n2\n3\n4\n5\n6\n");
}
