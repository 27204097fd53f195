//! A state, and what waits to be published, are only their user's. Outputs have the modes that the umask gives.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::Signal;
use walkdir::WalkDir;

use crate::sandbox::Sandbox;

const JOBS: &str = "
[tables.t]
input = 'in'
fields = ['k', 'n int']
on_delete = 'keep'
on_bad_record = 'skip'
[jobs.job]
sql = 'SELECT k, sum(n) FROM t GROUP BY k'
output = 'out'
changes = 5
";
const STATE: &str = ".mrstream/jobs";

fn with_jobs(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("{settings}{JOBS}")).write("in/a", "a 1\nbad\n");
    sandbox
}

fn below(sandbox: &Sandbox, dir: &str) -> impl Iterator<Item = PathBuf> + use<> {
    WalkDir::new(sandbox.path(dir)).into_iter().map(|entry| entry.unwrap().into_path())
}

fn mode(path: PathBuf) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

fn set_mode(path: PathBuf, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn modes(sandbox: &Sandbox, dir: &str) -> Vec<String> {
    BTreeSet::from_iter(below(sandbox, dir).map(|path| format!("{:o}", mode(path)))).into_iter().collect()
}

/// Runs a daemon until it has published a change.
fn run(sandbox: &Sandbox, umask: &str) {
    let daemon = sandbox.daemon_after(&[], &format!("umask {umask}"));
    sandbox.sync().succeeds();
    sandbox.append("in/a", "b 2\n").sync().succeeds();
    assert_eq!(mode(sandbox.path(".out.mrstream")), 0o700);
    daemon.stop(Signal::KILL);
}

#[test]
fn a_new_state_is_private_and_the_output_is_not() {
    let sandbox = with_jobs("");
    run(&sandbox, "022");
    assert_eq!(modes(&sandbox, ".mrstream"), ["600", "700"]);
    assert_eq!(modes(&sandbox, "out"), ["644", "755"]);
}

#[test]
fn a_state_that_others_can_read_is_made_private() {
    let sandbox = with_jobs("");
    sandbox.once().succeeds();
    below(&sandbox, ".mrstream")
        .for_each(|path| set_mode(path.clone(), if path.is_dir() { 0o775 } else { 0o664 }));
    let log = sandbox.remove("in/a").once().succeeds().stderr;
    assert!(!log.contains("rebuilding"), "{log}");
    assert_eq!(modes(&sandbox, ".mrstream"), ["600", "700"]);
    assert_eq!(sandbox.output("out"), "a\t1\n");
}

#[test]
fn a_state_that_is_given_to_a_group_stays_so() {
    let sandbox = with_jobs("");
    sandbox.once().succeeds();
    [".mrstream", STATE].into_iter().for_each(|dir| set_mode(sandbox.path(dir), 0o2770));
    run(&sandbox, "002");
    assert_eq!(mode(sandbox.path(".mrstream")), 0o2770);
    for dir in ["jobs", "tables"] {
        let modes = modes(&sandbox, &format!("{STATE}/{dir}"));
        assert!(modes.iter().all(|mode| ["660", "770", "2770"].contains(&&**mode)), "{modes:?}");
    }
}

#[test]
fn a_folder_that_holds_more_than_the_state_keeps_its_mode() {
    let sandbox = with_jobs("state = 'shared'");
    sandbox.write("shared/notes.txt", "");
    set_mode(sandbox.path("shared"), 0o755);
    set_mode(sandbox.path("shared/notes.txt"), 0o644);
    sandbox.once().succeeds();
    assert_eq!(["shared", "shared/notes.txt"].map(|path| mode(sandbox.path(path))), [0o755, 0o644]);
    assert_eq!(modes(&sandbox, "shared/jobs"), ["600", "700"]);
}
