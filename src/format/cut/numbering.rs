//! Counts a file's rows as it is cut, for the jobs that use `_row`. Mappers could not, since each sees only its chunks.

use super::resume::{Resume, Shown};
use crate::format::chunk::Chunk;
use crate::format::parse::cursor::LineCursor;
use crate::format::reading::Reading;
use crate::format::row::Ordinals;

#[derive(Default)]
pub(super) struct RowCounter {
    /// The rows so far, but for a last one that may yet grow.
    settled: u64,
    is_wanted: bool,
}

impl RowCounter {
    /// Takes its count out of `resume`.
    pub fn resuming(resume: &mut Option<Resume>) -> Self {
        let Some(Resume { shown, .. }) = resume else { return Self::default() };
        let Shown::Counted(settled, inner) = shown.clone() else { return Self::default() };
        *shown = *inner;
        Self { settled, is_wanted: false }
    }

    pub fn start(&mut self) {
        self.is_wanted = true;
    }

    pub fn number(&mut self, chunk: &mut Chunk, reading: &Reading) {
        if !self.is_wanted || chunk.is_stray {
            return;
        }
        let mut cursor = LineCursor::new(reading, chunk);
        let lines = std::iter::from_fn(|| cursor.next());
        let distances = Vec::from_iter(lines.map(|line| line.text.padded.len() as u32));
        let before = self.settled;
        if !chunk.is_unterminated() {
            self.settled += distances.len() as u64;
        }
        chunk.ordinals = Ordinals { before, distances };
    }

    /// Puts its count in.
    pub fn noting(&self, resume: Resume) -> Resume {
        if self.is_wanted {
            Resume { shown: Shown::Counted(self.settled, resume.shown.into()), ..resume }
        } else {
            resume
        }
    }
}
