//! Runs a script on the calling thread. One `poll` serves all three pipes, so none can block another, and a
//! caller that waits for room downstream holds the script back too.

use std::fmt::Display;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::command::{Invocation, Script};
use super::group::{Exit, ProcessGroup};
use super::protocol::Printed;
use super::stderr::Stderr;
use crate::cancel::is_cancelled;
use crate::value::Counters;
use crate::{Error, Result};

/// Large enough to keep a script busy between our turns, and small enough that working through a full pipe
/// does not look like a hang.
pub(super) const PIPE_BYTES: usize = 256 << 10;
/// How long a wait may go without a look at the script's exit and the engine's stop.
const SLICE: Duration = Duration::from_millis(50);
/// How long a script's children may go on printing once it has exited.
const GRACE: Duration = Duration::from_secs(5);
/// A round that moves less than this found a script that writes line by line. To wake for each line costs more than
/// the script does, so its lines are left to gather for a moment.
const TRICKLE_BYTES: usize = 4096;
const GATHER: Duration = Duration::from_micros(500);

/// Takes whole lines, each with its ending.
pub(super) type LineSink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// A running script. Dropping it kills its whole process group.
pub(super) struct Process {
    script: Arc<Script>,
    role: &'static str,
    group: ProcessGroup,
    stdin: Option<OwnedFd>,
    stdout: Option<OwnedFd>,
    stderr: Option<OwnedFd>,
    printed: Printed,
    said: Vec<u8>,
    stderr_lines: Stderr,
    /// How long we have waited since it last read or printed anything.
    idle: Duration,
    /// How many rounds on end have been trickles. A short script's few need no pause.
    trickles: usize,
}

impl Process {
    pub fn start(script: &Arc<Script>, task: Invocation) -> Result<Self> {
        let mut child = script.spawn(task)?;
        let mut process = Self {
            script: script.clone(),
            role: task.role(),
            stdin: child.stdin.take().map(Into::into),
            stdout: child.stdout.take().map(Into::into),
            stderr: child.stderr.take().map(Into::into),
            group: ProcessGroup::led_by(child),
            printed: Printed::new(script.max_line),
            said: Vec::new(),
            stderr_lines: Stderr::new(task.role()),
            idle: Duration::ZERO,
            trickles: 0,
        };
        let pipes = [&process.stdin, &process.stdout, &process.stderr];
        let prepared = pipes.into_iter().flatten().try_for_each(prepare);
        prepared.map_err(|cause| process.lost(cause))?;
        Ok(process)
    }

    /// Writes `input`, passing on what is printed meanwhile. A script need not read it all, if it succeeds.
    pub fn feed(&mut self, mut input: &[u8], sink: LineSink) -> Result<()> {
        while !input.is_empty() {
            if self.stdin.is_none() || self.exit()?.is_some() {
                return self.run_to_end(sink);
            }
            self.exchange(&mut input, SLICE, sink)?;
        }
        Ok(())
    }

    /// Ends the input, passes on the rest of the output, and gives the script's counters if it succeeded.
    pub fn finish(mut self, sink: LineSink) -> Result<Counters> {
        self.run_to_end(sink)?;
        Ok(self.stderr_lines.counters)
    }

    fn run_to_end(&mut self, sink: LineSink) -> Result<()> {
        if self.group.has_ended() {
            return Ok(());
        }
        self.stdin = None;
        let exit = loop {
            if let Some(exit) = self.exit()? {
                break exit;
            }
            // An exit follows the closing of the pipes closely, and wakes no `poll`.
            let wait = (self.idle / 2).clamp(Duration::from_micros(100), SLICE);
            self.exchange(&mut &[][..], wait, sink)?;
        };
        let succeeded = exit == Exit::Status(0) || self.script.ignore_status;
        if succeeded {
            self.await_output(sink)?;
        }
        self.group.end();
        // One read empties stderr. A process that left the group could fill it for ever.
        self.use_pipes(&mut &[][..], Duration::ZERO).map_err(|cause| self.lost(cause))?;
        self.stderr_lines.end_line();
        if succeeded { sink(self.printed.rest()) } else { Err(self.failure(exit)) }
    }

    /// Reads the output to its end. A child that holds it open may have more to print, so to give up is to fail.
    fn await_output(&mut self, sink: LineSink) -> Result<()> {
        let limit = self.script.timeout.map_or(GRACE, |timeout| timeout.min(GRACE));
        let mut waited = Duration::ZERO;
        while self.stdout.is_some() {
            if waited >= limit {
                return Err(self.failure(format_args!(
                    "hit a timeout: {limit:?} after it exited, a process that it started still held its output; \
                     wait for that process, or redirect its output"
                )));
            }
            waited += self.transfer(&mut &[][..], SLICE, sink)?;
        }
        Ok(())
    }

    /// One round of reading and writing, or of waiting towards the timeout.
    fn exchange(&mut self, input: &mut &[u8], wait: Duration, sink: LineSink) -> Result<()> {
        self.transfer(input, wait, sink)?;
        match self.script.timeout {
            Some(limit) if self.idle >= limit => {
                Err(self.failure(format_args!("hit its timeout: it neither read nor printed for {limit:?}")))
            }
            _ => Ok(()),
        }
    }

    /// Gives the time spent on the script, which leaves out any wait for room downstream.
    fn transfer(&mut self, input: &mut &[u8], wait: Duration, sink: LineSink) -> Result<Duration> {
        if is_cancelled() {
            return Err(Error::cancelled());
        }
        let started = Instant::now();
        let progressed = self.use_pipes(input, wait).map_err(|cause| self.lost(cause))?;
        // A whole machine that was paused has not been waiting for the script.
        let waited = started.elapsed().min(2 * SLICE);
        self.idle = if progressed { Duration::ZERO } else { self.idle + waited };
        if self.printed.has_long_line() {
            let limit = bytesize::ByteSize(self.script.max_line as u64);
            return Err(self.failure(format_args!("printed a line longer than max_line, which is {limit}")));
        }
        self.printed.pass_on(sink).map(|()| waited)
    }

    /// Whether any bytes moved.
    fn use_pipes(&mut self, input: &mut &[u8], wait: Duration) -> io::Result<bool> {
        if self.trickles > 4 {
            std::thread::sleep(GATHER.min(wait));
        }
        let pipes =
            [(&self.stdin, PollFlags::OUT), (&self.stdout, PollFlags::IN), (&self.stderr, PollFlags::IN)];
        let open = pipes.iter().filter_map(|(pipe, event)| Some(PollFd::new(pipe.as_ref()?, *event)));
        let wait = Timespec::try_from(wait).expect("a slice is short");
        if unless_not_ready(poll(&mut open.collect::<Vec<_>>(), Some(&wait)))?.unwrap_or(0) == 0 {
            return Ok(false);
        }
        let mut moved = 0;
        if let Some(stdin) = &self.stdin {
            match rustix::io::write(stdin, input) {
                Err(Errno::PIPE) => self.stdin = None,
                written => moved = unless_not_ready(written)?.unwrap_or(0),
            }
            *input = &input[moved..];
        }
        moved += read(&mut self.stdout, &mut self.printed.bytes)?;
        moved += read(&mut self.stderr, &mut self.said)?;
        self.stderr_lines.read(&self.said);
        self.said.clear();
        self.trickles = if (1..TRICKLE_BYTES).contains(&moved) { self.trickles + 1 } else { 0 };
        Ok(moved > 0)
    }

    fn exit(&mut self) -> Result<Option<Exit>> {
        self.group.exit().map_err(|cause| self.lost(cause))
    }

    fn lost(&mut self, cause: io::Error) -> Error {
        self.failure(format_args!("could not be followed: {cause}"))
    }

    fn failure(&mut self, what: impl Display) -> Error {
        Error::failed(format!("the {} {} {what}{}", self.role, self.script, self.stderr_lines.last_words()))
    }
}

fn prepare(pipe: &OwnedFd) -> io::Result<()> {
    // Past a user's quota pipes keep their usual size, which is only slower.
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES).ok();
    Ok(rustix::io::ioctl_fionbio(pipe, true)?)
}

/// Appends what the pipe holds, and closes it at its end.
fn read(pipe: &mut Option<OwnedFd>, buffer: &mut Vec<u8>) -> io::Result<usize> {
    let Some(open) = pipe else { return Ok(0) };
    buffer.reserve(PIPE_BYTES);
    let len = unless_not_ready(rustix::io::read(open, spare_capacity(buffer)))?;
    if len == Some(0) {
        *pipe = None;
    }
    Ok(len.unwrap_or(0))
}

fn unless_not_ready(result: rustix::io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(Errno::AGAIN | Errno::INTR) => Ok(None),
        other => Ok(Some(other?)),
    }
}
