//! Tells at a glance that a value is none of a header's names, so that rows of data are not held up.

use crate::format::reading::positions::spells;

pub(super) const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// A set of groups of names. No name is in the lowest, which every byte can end.
pub(super) type NameGroups = u16;
pub(super) const ANY: NameGroups = 1;

pub(super) struct HeaderNames<'a> {
    header: &'a [(usize, String)],
    /// The groups with a name that a value with this first byte could be, and the same for its last byte.
    pub starts: [NameGroups; 256],
    pub ends: [NameGroups; 256],
}

impl<'a> HeaderNames<'a> {
    pub fn new(header: &'a [(usize, String)]) -> Self {
        // White space may follow a name.
        let ends =
            std::array::from_fn(|byte| if (byte as u8).is_ascii_graphic() { ANY } else { NameGroups::MAX });
        let mut this = Self { header, starts: [0; 256], ends };
        for ((_, name), group) in header.iter().zip((1..NameGroups::BITS).cycle()) {
            let (first, last) = edges(name.as_bytes());
            for (table, byte) in [(&mut this.starts, first), (&mut this.ends, last)] {
                table[usize::from(byte.to_ascii_lowercase())] |= 1 << group;
                table[usize::from(byte.to_ascii_uppercase())] |= 1 << group;
            }
        }
        this.starts[usize::from(BOM[0])] = ANY;
        this
    }

    /// Whether a value is one of the names, in any ASCII letter case, or behind a BOM.
    #[inline(always)]
    pub fn has(&self, value: &[u8]) -> bool {
        let (first, last) = edges(value);
        self.starts[usize::from(first)] & self.ends[usize::from(last)] != 0 && self.has_slowly(value)
    }

    #[inline(never)]
    fn has_slowly(&self, value: &[u8]) -> bool {
        let is = |name: &str| {
            value.eq_ignore_ascii_case(name.as_bytes()) || value.starts_with(BOM) && spells(value, name)
        };
        self.header.iter().any(|(_, name)| is(name))
    }
}

#[inline(always)]
fn edges(text: &[u8]) -> (u8, u8) {
    (text.first().copied().unwrap_or(0), text.last().copied().unwrap_or(0))
}
