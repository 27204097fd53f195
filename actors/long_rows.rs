//! Lets one unusually long row at a time through a pipeline.
//!
//! A mailbox admits a message larger than itself, so such rows would otherwise wait in every stage of every lane.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::crew::{Desk, block_on};
use super::messages::Flush;

pub(super) struct LongRows(Arc<Semaphore>);

impl LongRows {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(1)))
    }

    /// Waits until the last long row is stored. Send the result after the next.
    pub fn admit(&self, reader: &Desk) -> Flush {
        let turn = reader.wait(|| block_on(self.0.clone().acquire_owned())).expect("it stays open");
        Flush { _turn: Arc::new(turn) }
    }
}
