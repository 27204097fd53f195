//! Reads an object from its start, as a stream.

use std::io::{self, Read};
use std::sync::Arc;

use super::object::Object;

pub(crate) struct InOrder {
    object: Arc<dyn Object>,
    offset: u64,
}

impl InOrder {
    pub fn new(object: Arc<dyn Object>) -> Self {
        Self { object, offset: 0 }
    }
}

impl Read for InOrder {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.object.read_at(into, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}
