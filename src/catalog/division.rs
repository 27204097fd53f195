//! Divides a large file among tasks.
//!
//! Where a row starts, and which line it is on, can be known only from the start of the file, and the catalog
//! wants one hash of all of it. So one quick pass, which maps nothing, finds those. Each stretch is then read
//! as an append would be.

use serde::{Deserialize, Serialize};

use super::source::Source;
use super::stamp::Stamp;
use super::{Opened, Reading, SourceFile, Task, source_file};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::error::At;
use crate::format::{ChunkLimits, Chunker, ReadError, Resume};
use crate::plan::Job;

/// Whole rows of a file, up to the byte before `end`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stretch {
    /// `None` at the start of the file.
    pub resume: Option<Resume>,
    pub end: u64,
}

impl Stretch {
    pub fn start(&self) -> u64 {
        self.resume.as_ref().map_or(0, |resume| resume.offset)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Division {
    /// Lacks what only the last stretch can tell.
    source: Box<Source>,
    starts: Vec<Option<Resume>>,
}

impl Division {
    /// Cuts the task's new bytes about every `bytes`. `None` if the file is better left to one task.
    pub fn find(job: &Job, task: &Task, bytes: u64, limits: ChunkLimits) -> Result<Option<Self>> {
        let Opened::New(mut file, resume) = SourceFile::open(task)? else { return Ok(None) };
        let mut starts = vec![resume.clone()];
        let mut cut = || {
            let reading = &job.inputs[task.input].reading;
            let mut chunker = Chunker::new(&mut file, &task.name, reading, resume.clone(), limits)?;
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
            Reading::Read(source) if source.hash.is_some() => Some(Self { source, starts }),
            _ => None,
        })
    }

    /// A task for each stretch of the `whole` one.
    pub fn tasks(&self, whole: &Task) -> Vec<Task> {
        let (body, size) = (self.source.body.version, self.source.stamp.size);
        let task = |(place, resume): (usize, &Option<Resume>)| {
            let end = self.starts.get(place + 1).and_then(Option::as_ref).map(|next| next.offset);
            // A quote that is open where a stretch ends is a bad row of the body, since more rows follow.
            let fresh = [body, if end.is_some() { body } else { whole.fresh[1] }];
            let stretch = Stretch { resume: resume.clone(), end: end.unwrap_or(size) };
            Task { prior: None, fresh, stretch: Some(Box::new(stretch)), ..whole.clone() }
        };
        self.starts.iter().enumerate().map(task).collect()
    }

    /// How the `whole` task ended, given how its stretches did.
    pub fn conclude(self, whole: &Task, mut stretches: Vec<Reading>) -> Result<Reading> {
        let is_whole = stretches.iter().all(|it| matches!(it, Reading::Read(_)))
            && (whole.path.metadata().is_ok_and(|now| Stamp::of(&now) == self.source.stamp)
                || source_file::continues(&whole.path, &self.source)?);
        Ok(match stretches.pop() {
            Some(Reading::Read(last)) if is_whole => {
                Reading::Read(Box::new(Source { resume: last.resume, tail: last.tail, ..*self.source }))
            }
            _ => Reading::Torn(Box::new(Source { hash: None, suspect: true, ..*self.source })),
        })
    }
}
