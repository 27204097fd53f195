//! How far a job is with reading each of its inputs, and how long that has taken.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;

#[derive(Clone, Debug, Default)]
pub(crate) struct ReadProgress {
    /// By their places among the job's.
    inputs: BTreeMap<usize, InputProgress>,
    /// The input that is being read, and up to when its time is counted.
    clock: Option<(usize, Instant)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct InputProgress {
    /// What this round has to read, and what is left of that.
    noticed_bytes: u64,
    pending_bytes: u64,
    /// In all, since the start.
    seconds: f64,
    at_work: bool,
}

impl ReadProgress {
    /// So many bytes of each input are to be read, in place of any before.
    pub fn expect(&mut self, backlogs: impl IntoIterator<Item = (usize, u64)>) {
        self.inputs.values_mut().for_each(|input| (input.noticed_bytes, input.pending_bytes) = (0, 0));
        for (input, bytes) in backlogs {
            let input = self.inputs.entry(input).or_default();
            (input.noticed_bytes, input.pending_bytes) = (bytes, bytes);
        }
    }

    /// From now on the time is that of this input.
    pub fn read(&mut self, input: usize, bytes: u64) {
        self.stop();
        let progress = self.inputs.entry(input).or_default();
        progress.pending_bytes = progress.pending_bytes.saturating_sub(bytes);
        self.clock = Some((input, Instant::now()));
    }

    pub fn stop(&mut self) {
        if let Some((input, since)) = self.clock.take() {
            self.inputs.entry(input).or_default().seconds += since.elapsed().as_secs_f64();
        }
    }

    pub fn pending_bytes(&self) -> u64 {
        self.inputs.values().map(|input| input.pending_bytes).sum()
    }

    pub fn of(&self, input: usize) -> InputProgress {
        let counted = self.inputs.get(&input).copied().unwrap_or_default();
        let running = self.clock.filter(|(reading, _)| *reading == input).map(|(_, since)| since.elapsed());
        let seconds = counted.seconds + running.unwrap_or_default().as_secs_f64();
        InputProgress { seconds, at_work: running.is_some(), ..counted }
    }
}

impl InputProgress {
    /// That of a table which several nodes read.
    pub fn and(self, other: Self) -> Self {
        Self {
            noticed_bytes: self.noticed_bytes + other.noticed_bytes,
            pending_bytes: self.pending_bytes + other.pending_bytes,
            seconds: self.seconds + other.seconds,
            at_work: self.at_work || other.at_work,
        }
    }
}
