//! The last sure row before a place, as it was before a change and as it is after it.

use super::cursor::{Copies, SideCursor};
use super::scan::is_misplaced;
use crate::Result;
use crate::exec::relational::layout::StoredSide;
use crate::exec::relational::records::{KeyGroup, Records};

/// Going through so many rows takes about as long as going back from their end.
const NEAR: usize = 512;

/// Goes through one side of a group. Each place comes at or after the one before.
pub(super) struct Latest<'a> {
    cursor: SideCursor<'a>,
    /// The old row and the new one. Each is empty if there is none.
    rows: [Vec<u8>; 2],
    is_started: bool,
    has_past: bool,
}

impl<'a> Latest<'a> {
    pub fn new(side: &'a StoredSide) -> Self {
        let cursor = SideCursor::new(side, Copies::All);
        Self { cursor, rows: Default::default(), is_started: false, has_past: false }
    }

    pub fn enter(&mut self, group: KeyGroup, records: &Records) {
        self.cursor.enter(group, records);
        self.has_past = records.has_past();
        self.restart();
    }

    /// Lets the next place be any.
    pub fn restart(&mut self) {
        self.is_started = false;
    }

    /// The old row and the new one. Each is empty if there is none.
    #[inline]
    pub fn before(&mut self, place: &[u8]) -> Result<&[Vec<u8>; 2]> {
        if !std::mem::replace(&mut self.is_started, true) {
            self.start_at(&[])?;
        }
        if !self.go_on(place, NEAR)? {
            self.look_back(place)?;
        }
        Ok(&self.rows)
    }

    fn start_at(&mut self, place: &[u8]) -> Result<()> {
        self.rows.iter_mut().for_each(Vec::clear);
        self.cursor.seek(place)
    }

    /// Tells whether it got there within so many rows.
    #[inline]
    fn go_on(&mut self, place: &[u8], most: usize) -> Result<bool> {
        for _ in 0..most {
            let Some((row, weights)) = self.cursor.current().filter(|(row, _)| *row < place) else {
                return Ok(true);
            };
            for (latest, weight) in self.rows.iter_mut().zip([weights.old, weights.new]) {
                if weight > 0 && !is_misplaced(row) {
                    row.clone_into(latest);
                }
            }
            self.cursor.advance()?;
        }
        Ok(false)
    }

    /// Starts ever further before `place`, since the rows near it may all have come or gone, but not before the cursor.
    #[cold]
    fn look_back(&mut self, place: &[u8]) -> Result<()> {
        let Some((reached, _)) = self.cursor.current() else { return Ok(()) };
        let (reached, known) = (reached.to_vec(), self.rows.clone());
        let (mut start, mut steps) = (place.to_vec(), 1);
        loop {
            for _ in 0..steps {
                start = self.cursor.step_back(&start)?;
            }
            if start <= reached {
                self.rows = known;
                self.cursor.seek(&reached)?;
                return self.go_on(place, usize::MAX).map(drop);
            }
            self.start_at(&start)?;
            self.go_on(place, usize::MAX)?;
            let [has_old, has_new] = self.rows.each_ref().map(|row| !row.is_empty());
            if has_new && (has_old || !self.has_past) {
                return Ok(());
            }
            steps *= 2;
        }
    }
}
