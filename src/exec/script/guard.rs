//! Kills the scripts that are running when this process dies, however it does.
//!
//! A process that gets SIGKILL can do nothing more, but its pipes close. So a shell beside it is told of the scripts'
//! process groups, and kills the last that it heard of when its input ends.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Once;

use parking_lot::Mutex;

/// A service manager may signal every process of a service, and the guard has to be the last to go.
const PROGRAM: &str = r#"trap '' HUP INT TERM; groups=
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group" "$group"; done"#;

static GUARD: Mutex<Guard> = Mutex::new(Guard { shell: None, groups: BTreeSet::new() });

struct Guard {
    shell: Option<Child>,
    groups: BTreeSet<u32>,
}

/// Starts the leader of a process group, which is guarded until [`release`].
pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
    // Without `pipe2`, a script that starts meanwhile would inherit these pipes and keep them open.
    static STARTING: Mutex<()> = Mutex::new(());
    let _turn = cfg!(target_vendor = "apple").then(|| STARTING.lock());
    GUARD.lock().stand_by();
    let leader = command.process_group(0).spawn()?;
    let mut guard = GUARD.lock();
    guard.groups.insert(leader.id());
    guard.tell();
    Ok(leader)
}

/// Must come before the leader is reaped, after which its id may be another process's.
pub(super) fn release(leader: &Child) {
    let mut guard = GUARD.lock();
    if guard.groups.remove(&leader.id()) {
        guard.tell();
    }
}

impl Guard {
    /// Starts the shell, unless it is running.
    fn stand_by(&mut self) {
        if self.shell.as_mut().is_some_and(|shell| matches!(shell.try_wait(), Ok(None))) {
            return;
        }
        let mut command = Command::new("/bin/sh");
        command.args(["-c", PROGRAM, "script-guard"]).env_clear().current_dir("/").process_group(0);
        let started = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let warn = |cause: &io::Error| {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| tracing::warn!("/bin/sh: {cause}; without it, scripts outlive a SIGKILL"));
        };
        self.shell = started.inspect_err(warn).ok();
    }

    fn tell(&mut self) {
        let line = Vec::from_iter(self.groups.iter().map(u32::to_string)).join(" ") + "\n";
        if let Some(input) = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            // A shell that has been killed is replaced when the next script starts.
            input.write_all(line.as_bytes()).ok();
        }
    }
}
