//! The values of a frame in order, divided at the place that was last asked for, so that the next is found quickly.
//!
//! Where they take too much memory, only a band around that place is kept. Those below it are just counted.
//!
//! ```text
//! counted  floor  lower  pivot  upper  ceiling  forgotten
//! ```

use std::collections::BTreeMap;

/// About what a map spends on an entry, beside its key.
const ENTRY_BYTES: usize = 64;
/// On each side. A quantile may lie between two values.
const LEAST_KEPT: usize = 2;

/// How often each value is there.
type Frequencies = BTreeMap<Box<[u8]>, i64>;

#[derive(Clone, Default)]
pub(super) struct Band {
    lower: Frequencies,
    upper: Frequencies,
    /// The least that a value of `upper` can be.
    pivot: Vec<u8>,
    /// Values from these outwards are not kept.
    floor: Option<Box<[u8]>>,
    ceiling: Option<Box<[u8]>>,
    /// How many values come before the pivot, repeats included.
    pub below: i64,
    pub bytes: usize,
}

impl Band {
    /// Keeps the pivot, around which the next values are gathered.
    pub fn clear(&mut self) {
        *self = Self { pivot: std::mem::take(&mut self.pivot), ..Self::default() };
    }

    /// Tells by how much the number of different values that are kept has changed.
    pub fn add(&mut self, value: &[u8], weight: i64) -> i64 {
        let (counts, is_outside) = if *value < *self.pivot {
            self.below += weight;
            (&mut self.lower, self.floor.as_deref().is_some_and(|floor| value <= floor))
        } else {
            (&mut self.upper, self.ceiling.as_deref().is_some_and(|ceiling| value >= ceiling))
        };
        let change = match counts.get_mut(value) {
            _ if is_outside => 0,
            Some(times) if *times + weight != 0 => {
                *times += weight;
                0
            }
            Some(_) => counts.remove(value).map_or(0, |_| -1),
            None => counts.insert(value.into(), weight).map_or(1, |_| 0),
        };
        self.bytes = self.bytes.wrapping_add_signed(change * (ENTRY_BYTES + value.len()) as isize);
        change as i64
    }

    /// Forgets the values furthest from the pivot, until the rest fit.
    pub fn trim(&mut self, memory: usize) {
        while self.bytes > memory && self.lower.len().max(self.upper.len()) > LEAST_KEPT {
            let (entry, limit) = match self.lower.len() > self.upper.len() {
                true => (self.lower.pop_first(), &mut self.floor),
                false => (self.upper.pop_last(), &mut self.ceiling),
            };
            self.bytes -= ENTRY_BYTES + limit.insert(entry.expect("it is not empty").0).len();
        }
    }

    /// Moves the pivot to the value at `index`, and tells whether that and the next are known. If not, the pivot is
    /// as near as it can be.
    pub fn turn_to(&mut self, index: i64) -> bool {
        while self.below > index {
            let Some((value, times)) = self.lower.pop_last() else { return false };
            self.pivot.clear();
            self.pivot.extend_from_slice(&value);
            self.below -= times;
            self.upper.insert(value, times);
        }
        while let Some(first) = self.upper.first_entry().filter(|first| self.below + first.get() <= index) {
            let (value, times) = first.remove_entry();
            self.pivot.clear();
            self.pivot.extend(value.iter().chain(&[0]));
            self.below += times;
            self.lower.insert(value, times);
        }
        self.ceiling.is_none() || self.upper.len() >= LEAST_KEPT
    }

    /// The values from the pivot on.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], i64)> {
        self.upper.iter().map(|(value, times)| (&**value, *times))
    }
}
