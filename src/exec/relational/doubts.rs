//! Whether any of some rows is in doubt, before a change and after it.

use super::weights::Weights;
use crate::Result;
use crate::plan::relational::fault::{self, Message};

/// The least message at each time, so that what is said does not depend on the order of the rows.
#[derive(Default)]
pub(super) struct Doubts {
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
}

impl Doubts {
    #[cold]
    pub fn note(&mut self, message: &Message, weights: Weights) {
        for (least, weight) in [(&mut self.old, weights.old), (&mut self.new, weights.new)] {
            if weight > 0 && least.as_deref().is_none_or(|least| message < least) {
                *least = Some(message.to_vec());
            }
        }
    }

    /// 1 at the times when there is any.
    #[inline]
    pub fn times(&self) -> Weights {
        Weights { old: self.old.is_some().into(), new: self.new.is_some().into() }
    }

    /// Each message, with these weights at the times when it holds.
    pub fn each(&self, weights: Weights) -> impl Iterator<Item = (&Message, Weights)> {
        let is_same = self.old == self.new;
        let old = (&self.old, Weights { new: if is_same { weights.new } else { 0 }, ..weights });
        let new = (&self.new, Weights { old: 0, new: if is_same { 0 } else { weights.new } });
        let each = [old, new].into_iter().filter(|(_, weights)| *weights != Weights::NONE);
        each.filter_map(|(message, weights)| Some((message.as_deref()?, weights)))
    }

    /// Gives the row that stands for all those of a partition of which nothing is known. Only a condition on the
    /// partition's key can drop it.
    pub fn give_unknown(
        &self,
        columns: usize,
        mut visit: impl FnMut(&[u8], Weights) -> Result<()>,
    ) -> Result<()> {
        self.each(Weights::ONCE).try_for_each(|(message, weights)| {
            let mut row = Vec::new();
            fault::put_doubt(&mut row, Some(message));
            (0..columns).for_each(|_| fault::put(&mut row, message));
            visit(&row, weights)
        })
    }
}
