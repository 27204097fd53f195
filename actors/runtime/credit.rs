//! Backpressure by bytes. An actix mailbox takes any number of messages, so a sender first takes credit.

use std::sync::Arc;

use actix::{Actor, Addr, Context, Handler, Message};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::meter::Meter;
use super::threads::block_on;
use super::worker::Worker;

/// The way into an actor's mailbox.
pub struct Inlet<A: Actor> {
    address: Addr<A>,
    credit: Arc<Semaphore>,
    capacity: usize,
    meter: Arc<Meter>,
}

/// Gives the credit back when dropped.
pub struct Permit {
    credit: OwnedSemaphorePermit,
    meter: Arc<Meter>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.meter.queued.decrement(self.credit.num_permits() as f64);
    }
}

impl<A: Actor<Context = Context<A>>> Inlet<A> {
    pub(super) fn new(address: Addr<A>, capacity: usize, meter: Arc<Meter>) -> Arc<Self> {
        let capacity = capacity.min(u32::MAX as usize);
        meter.capacity.set(capacity as f64);
        Arc::new(Self { address, credit: Arc::new(Semaphore::new(capacity)), capacity, meter })
    }

    pub fn room(&self) -> usize {
        self.credit.available_permits()
    }

    /// Waits for room for `bytes`. A message larger than the mailbox waits until it is empty.
    pub fn reserve(&self, bytes: usize, sender: &Worker) -> Permit {
        let bytes = bytes.clamp(1, self.capacity) as u32;
        let wait = |_| sender.wait(|| block_on(self.credit.clone().acquire_many_owned(bytes)));
        let credit = self.credit.clone().try_acquire_many_owned(bytes).or_else(wait).expect("it stays open");
        self.meter.queued.increment(bytes);
        Permit { credit, meter: self.meter.clone() }
    }

    pub fn send<M: Message<Result = ()> + Send + 'static>(&self, message: M)
    where
        A: Handler<M>,
    {
        self.address.do_send(message);
    }
}

/// Buffers on their way back upstream, since fresh pages are costly.
#[derive(Default)]
pub struct BufferPool(parking_lot::Mutex<Vec<Vec<u8>>>);

impl BufferPool {
    pub fn take(&self) -> Vec<u8> {
        self.0.lock().pop().unwrap_or_default()
    }

    /// A buffer that an unusually long line has stretched past `largest` is freed.
    pub fn give(&self, buffer: Vec<u8>, largest: usize) {
        if buffer.capacity() <= largest {
            self.0.lock().push(buffer);
        }
    }
}
