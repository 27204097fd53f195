//! Starts actors that work on one thing and fail together, and deals them their work.

use std::cell::RefCell;
use std::sync::{Arc, mpsc};

use actix::dev::channel::channel;
use actix::{Actor, Addr, Context, Handler, MailboxError, Message};
use futures::channel::oneshot;
use futures::future::{select, try_join_all};
use tokio::sync::Semaphore;

use super::credit::Inlet;
use super::meter::{Meter, Metrics};
use super::threads::{self, block_on};
use super::worker::Worker;
use crate::actors::status::Role;
use crate::cancel::KillSwitch;
use crate::{Error, Result};

/// Credit is what bounds a mailbox, so actix's own limit is never to be met.
const MAILBOX_MESSAGES: usize = 1 << 20;

/// Dropping it stops its actors, and waits until they are gone.
pub struct Scope {
    pub kill: KillSwitch,
    metrics: Arc<Metrics>,
    cores: Option<Arc<Semaphore>>,
    /// An actor stops when its sender is dropped.
    stops: Vec<oneshot::Sender<()>>,
    /// Nothing is sent on these: each ends when its actor has.
    ends: Vec<mpsc::Receiver<()>>,
}

impl Scope {
    /// With `cores`, only so many of its actors are busy at once.
    pub fn new(parent: &KillSwitch, metrics: Arc<Metrics>, cores: Option<usize>) -> Self {
        let cores = cores.map(|cores| Arc::new(Semaphore::new(cores)));
        Self { kill: KillSwitch::below([parent]), metrics, cores, stops: Vec::new(), ends: Vec::new() }
    }

    /// Starts an actor on a borrowed thread.
    pub fn start<A: Actor<Context = Context<A>>>(
        &mut self,
        role: Role,
        make: impl FnOnce(Worker) -> A + Send + 'static,
    ) -> Result<Addr<A>> {
        self.start_with(self.metrics.meter(role), make)
    }

    /// Starts an actor whose mailbox holds so many `bytes`.
    pub fn start_bounded<A: Actor<Context = Context<A>>>(
        &mut self,
        role: Role,
        bytes: usize,
        make: impl FnOnce(Worker) -> A + Send + 'static,
    ) -> Result<Arc<Inlet<A>>> {
        let meter = self.metrics.meter(role);
        Ok(Inlet::new(self.start_with(meter.clone(), make)?, bytes, meter))
    }

    fn start_with<A: Actor<Context = Context<A>>>(
        &mut self,
        meter: Arc<Meter>,
        make: impl FnOnce(Worker) -> A + Send + 'static,
    ) -> Result<Addr<A>> {
        let ((address, mailbox), (stop, stopped)) = (channel(MAILBOX_MESSAGES), oneshot::channel());
        let (name, worker) = (meter.role.name(), Worker::new(meter, self.kill.clone(), self.cores.clone()));
        let live = move || {
            worker.kill.enter();
            block_on(select(Context::with_receiver(mailbox).into_future(make(worker)), stopped));
        };
        let (done, end) = mpsc::channel();
        threads::spawn(name, live, Box::new(done))?;
        self.stops.push(stop);
        self.ends.push(end);
        Ok(Addr::new(address))
    }

    /// Sends the messages in order, each to whichever of the actors is idle, until all are handled or the scope
    /// fails. `released` is called for each actor as soon as there is nothing left for it.
    pub fn deal<A, M>(
        &self,
        actors: &[Addr<A>],
        messages: impl Iterator<Item = M>,
        released: impl Fn(&Addr<A>),
    ) -> Result<()>
    where
        A: Actor<Context = Context<A>> + Handler<M>,
        M: Message<Result = ()> + Send + 'static,
    {
        let messages = RefCell::new(messages.fuse());
        let next = || self.kill.check().ok().and_then(|()| messages.borrow_mut().next());
        let serve = async |actor: &Addr<A>| {
            while let Some(message) = next() {
                actor.send(message).await?;
            }
            released(actor);
            Ok(())
        };
        reply(try_join_all(actors.iter().map(&serve)))?;
        self.kill.check()
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.kill.throw(Error::cancelled());
        self.stops.clear();
        self.ends.drain(..).for_each(|end| _ = end.recv());
    }
}

/// Blocks until another actor has replied.
pub fn reply<T>(request: impl Future<Output = Result<T, MailboxError>>) -> Result<T> {
    block_on(request).map_err(|_| lost_actor())
}

pub fn lost_actor() -> Error {
    Error::failed("an actor stopped unexpectedly")
}
