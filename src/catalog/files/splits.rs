//! Divides a large file among tasks.
//!
//! Where a row starts, and which line it is on, can be known only from the start of the file, and the catalog
//! wants one hash of all of it. So one quick pass, which maps nothing, finds those. Each stretch is then read
//! as an append would be.

use serde::{Deserialize, Serialize};

use super::reader::{FileReader, Opened, ReadOutcome};
use super::state::FileState;
use super::task::{FileSplit, ReadTask};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::error::At;
use crate::format::{ChunkLimits, Chunker, ReadError, Resume};
use crate::plan::Job;
use crate::source::Checksums;

#[derive(Serialize, Deserialize)]
pub(crate) struct SplitPlan {
    /// Lacks what only the last stretch can tell.
    state: Box<FileState>,
    starts: Vec<Option<Resume>>,
}

impl SplitPlan {
    /// Cuts the task's new bytes about every `bytes`. `None` if the file is better left to one task.
    pub fn find(job: &Job, task: &ReadTask, bytes: u64, limits: ChunkLimits) -> Result<Option<Self>> {
        let Opened::New(mut file, resume) = FileReader::open(job, task)? else { return Ok(None) };
        let mut starts = vec![resume.clone()];
        let mut cut = || {
            let reading = &job.inputs[task.input].reading;
            let mut chunker = Chunker::new(&mut file, &task.name, reading, resume.clone(), limits)?
                .numbering_rows(job.program.shape().uses_row_number);
            let (mut buffer, mut passed) = (Vec::new(), 0);
            while let Some(chunk) = chunker.next(buffer)? {
                let (Some(place), Ok(())) = (chunker.place(), KillSwitch::check_current()) else {
                    return Ok(false);
                };
                passed += chunk.len() as u64;
                if passed >= bytes && !chunk.is_unterminated() {
                    starts.push(Some(place));
                    passed = 0;
                }
                buffer = chunk.into_buffer();
            }
            Ok(true)
        };
        match cut() {
            Ok(true) => {}
            Ok(false) | Err(ReadError::Rejected(_)) => return KillSwitch::check_current().map(|()| None),
            Err(ReadError::Io(error)) => return Err(error).at(&task.path),
        }
        Ok(match file.finish(None, false)? {
            ReadOutcome::Read(state) if !state.checksums.is_empty() => Some(Self { state, starts }),
            _ => None,
        })
    }

    /// A task for each stretch of the `whole` one.
    pub fn tasks(&self, whole: &ReadTask) -> Vec<ReadTask> {
        let (body, size) = (self.state.body.version, self.state.stamp.size);
        let task = |(place, resume): (usize, &Option<Resume>)| {
            let end = self.starts.get(place + 1).and_then(Option::as_ref).map(|next| next.offset);
            // A quote that is open where a stretch ends is a bad row of the body, since more rows follow.
            let fresh = [body, if end.is_some() { body } else { whole.fresh[1] }];
            let stretch = FileSplit { resume: resume.clone(), end: end.unwrap_or(size) };
            ReadTask { prior: None, fresh, stretch: Some(Box::new(stretch)), ..whole.clone() }
        };
        self.starts.iter().enumerate().map(task).collect()
    }

    /// How the `whole` task ended, given the `ends` of its stretches.
    pub fn conclude(self, job: &Job, whole: &ReadTask, mut ends: Vec<ReadOutcome>) -> Result<ReadOutcome> {
        let FileState { stamp, checksums, .. } = *self.state;
        let is_whole = match job.inputs[whole.input].files.open(&whole.path, &stamp)? {
            Some(file) if ends.iter().all(|it| matches!(it, ReadOutcome::Read(_))) => {
                file.stamp() == stamp || checksums.match_start(&*file, &whole.path, stamp.size)?
            }
            _ => false,
        };
        let mut state = self.state;
        if let (Some(ReadOutcome::Read(last)), true) = (ends.pop(), is_whole) {
            (state.resume, state.tail) = (last.resume, last.tail);
            return Ok(ReadOutcome::Read(state));
        }
        (state.checksums, state.suspect) = (Checksums::default(), true);
        Ok(ReadOutcome::Torn(state))
    }
}
