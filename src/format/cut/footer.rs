//! Holds chunks back until it is known that they have none of a file's last rows.

use std::collections::VecDeque;

use crate::format::chunk::Chunk;
use crate::format::parse::cursor::LineCursor;
use crate::format::reading::Reading;

#[derive(Default)]
pub(super) struct FooterRows {
    /// Each with the starts of its last rows, as many as a footer has at most.
    held: VecDeque<(Chunk, VecDeque<usize>)>,
}

impl FooterRows {
    pub fn hold(&mut self, reading: &Reading, chunk: Chunk) {
        let (mut cursor, mut starts) = (LineCursor::new(reading, &chunk), VecDeque::new());
        while let Some(line) = cursor.next() {
            if starts.len() == reading.skip_footer {
                starts.pop_front();
            }
            starts.push_back(line.offset_in(&chunk));
        }
        self.held.extend((!starts.is_empty()).then_some((chunk, starts)));
    }

    /// The next chunk that is known to be data. Once the file `has_ended`, that is all but the footer.
    pub fn release(&mut self, reading: &Reading, has_ended: bool) -> Option<Chunk> {
        let later: usize = self.held.iter().skip(1).map(|(_, starts)| starts.len()).sum();
        let lacking = reading.skip_footer.saturating_sub(later);
        let (mut chunk, starts) = self.held.pop_front_if(|_| has_ended || lacking == 0)?;
        if lacking > 0 {
            self.held.clear();
            chunk.truncate(starts[starts.len().checked_sub(lacking)?]);
        }
        (chunk.len() > 0).then_some(chunk)
    }
}
