//! An output directory that people and other programs use too.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use crate::sandbox::{Sandbox, eventually};

#[test]
fn what_editors_and_file_managers_leave_is_passed_over() {
    let sandbox = Sandbox::with_job("");
    sandbox.write("in/a", "1\n").write("out/Thumbs.db", "").once().succeeds();
    let names =
        [".part-r-00000.swp", "part-r-00000~", "._part-r-00000", ".nfs00a1", "desktop.ini", "~$part-r-00000"];
    names.iter().for_each(|name| _ = sandbox.write(format!("out/{name}"), ""));
    sandbox.write("in/b", "2\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "1\n2\n");
    sandbox.write("out/.env", "mine").once().exits(2).says("holds .env");
}

#[test]
fn the_group_and_mode_are_kept_and_passed_on() {
    let sandbox = Sandbox::with_job("");
    let (out, own) = (sandbox.mkdir("out").path("out"), rustix::process::getegid());
    // Root may give any group, and others only one that they are in.
    let groups = rustix::process::getgroups().unwrap().into_iter().filter(|group| *group != own);
    let group = groups
        .map(|it| it.as_raw())
        .chain([4242, own.as_raw()])
        .find(|&it| chown(&out, None, Some(it)).is_ok());
    fs::set_permissions(&out, Permissions::from_mode(0o2750)).unwrap();
    sandbox.write("in/a", "1\n").once().succeeds();
    let (out, part) = (out.metadata().unwrap(), out.join("part-r-00000").metadata().unwrap());
    assert_eq!((Some(out.gid()), Some(part.gid()), out.mode() & 0o7777), (group, group, 0o2750));
}

#[test]
fn the_daemon_publishes_a_deleted_output_again() {
    let sandbox = Sandbox::with_settings("rescan = '1s'", "");
    let daemon = sandbox.write("in/a", "1\n").daemon();
    sandbox.shows("1\n").rename("out", "gone").shows("1\n");
    eventually(|| daemon.json("/api/v1/jobs/job")["generation"] == 2);
}
