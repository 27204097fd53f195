//! Which members of a nested value anything looks at, so that a reader may leave the others out.

use std::collections::BTreeMap;

/// That of a list is that of its items.
#[derive(Clone, Debug)]
pub(crate) enum Usage {
    Whole,
    /// Whether it is NULL, and these members, by their names in lower case.
    Members(BTreeMap<String, Usage>),
}

impl Default for Usage {
    fn default() -> Self {
        Self::Members(BTreeMap::new())
    }
}

impl Usage {
    pub fn of_member(name: &str, usage: Self) -> Self {
        Self::Members([(name.to_lowercase(), usage)].into())
    }

    pub fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Members(own), Self::Members(others)) => {
                others.into_iter().for_each(|(name, usage)| own.entry(name).or_default().add(usage))
            }
            _ => *self = Self::Whole,
        }
    }

    /// `None` if that member is not used.
    #[cfg(feature = "parquet")]
    pub fn member(&self, name: &str) -> Option<&Self> {
        if let Self::Members(members) = self { members.get(&name.to_lowercase()) } else { Some(self) }
    }
}
