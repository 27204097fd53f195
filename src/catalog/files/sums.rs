//! Running sums over the files of one input.

use twox_hash::XxHash3_128;

use super::state::FileState;
use crate::catalog::totals::Totals;

#[derive(Clone, Default)]
pub(in crate::catalog) struct InputSums {
    pub files: u64,
    pub bytes: u64,
    /// How many files are to be read again.
    pub outdated: u64,
    /// Without the job's own counters.
    pub totals: Totals,
    /// The same number means the same names and rows, whichever state has read them.
    pub digest: u128,
}

impl InputSums {
    /// Adds a file so many `times`, which is 1 or -1.
    pub(super) fn add(&mut self, file: &FileState, times: i64) {
        self.files = self.files.wrapping_add_signed(times);
        self.bytes = self.bytes.wrapping_add_signed(times.wrapping_mul(file.stamp.size.cast_signed()));
        self.outdated = self.outdated.wrapping_add_signed(times * i64::from(file.is_outdated));
        file.counted().for_each(|portion| self.totals.add_built_in(&portion.totals, times));
        // Without a hash of its bytes a file is known by its stamp, and if that is suspect only by this reading of it.
        let stamp = (file.stamp, file.suspect.then_some(file.body.version));
        let content = file.checksums.whole.ok_or(stamp);
        let known = (&file.name, content, file.is_settled(), file.body.totals.rejected);
        let hash = XxHash3_128::oneshot(&postcard::to_allocvec(&known).expect("it is plain data"));
        self.digest = self.digest.wrapping_add(hash.wrapping_mul(i128::from(times).cast_unsigned()));
    }
}
