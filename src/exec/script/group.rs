//! A script and every process that it starts.

use std::process::Child;
use std::{fmt, io};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::guard;

/// A process group. Its leader is reaped only after the group is killed, so its id cannot have been reused.
pub(crate) struct ProcessGroup {
    leader: Child,
    ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Status(i32),
    Signal(i32),
}

impl ProcessGroup {
    pub fn led_by(leader: Child) -> Self {
        Self { leader, ended: false }
    }

    /// How the leader ended, if it has.
    pub fn exit(&self) -> io::Result<Option<Exit>> {
        let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.leader)), without_reaping)?;
        Ok(status
            .and_then(|it| it.exit_status().map(Exit::Status).or(it.terminating_signal().map(Exit::Signal))))
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Kills whatever is left.
    pub fn end(&mut self) {
        if !std::mem::replace(&mut self.ended, true) {
            // These fail only when there is nothing to kill. The leader may have moved to another group.
            kill_process_group(Pid::from_child(&self.leader), Signal::KILL).ok();
            let killed = self.leader.kill();
            guard::release(&self.leader);
            killed.and_then(|()| self.leader.wait()).ok();
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.end();
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
        }
    }
}
