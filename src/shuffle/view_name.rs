//! Names a view, so that another process, or this one after a restart, can open it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Run, View};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ViewName {
    pub run: u64,
    /// A bit for each owner, the first the lowest. `None` when all are shown.
    shown: Option<Vec<u8>>,
}

impl ViewName {
    pub fn all(views: &[View]) -> Vec<Self> {
        let byte = |shown: &[bool]| shown.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
        let name = |view: &View| Self {
            run: view.run.id,
            shown: view.shown.as_ref().map(|shown| shown.chunks(8).map(byte).collect()),
        };
        views.iter().map(name).collect()
    }

    pub fn of(&self, run: Arc<Run>) -> Result<View> {
        let owners = run.owners().len();
        let shown = match &self.shown {
            None => None,
            Some(bits) if bits.len() == owners.div_ceil(8) => {
                Some((0..owners).map(|place| bits[place / 8] >> (place % 8) & 1 == 1).collect())
            }
            Some(_) => return Err(Error::damaged(run.path(), "it holds other records than it should")),
        };
        Ok(View { run, shown })
    }
}
