//! Threads for actors, and the bookkeeping around each message that one handles.

use std::cell::RefCell;
use std::sync::Arc;

use actix::{Actor, Addr, Arbiter, Context, MailboxError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::telemetry::{Activity, Meter};
use crate::cancel::KillSwitch;
use crate::error::catch_panic;
use crate::{Error, Result};

/// Actors that work on one thing, and fail together. Dropping it stops them and waits for their threads.
pub(super) struct Crew {
    pub kill: KillSwitch,
    /// Limits how many are busy at once, where fewer threads are wanted than there are cores.
    cores: Option<Arc<Semaphore>>,
    arbiters: Vec<Arbiter>,
}

impl Crew {
    pub fn new(parent: &KillSwitch) -> Self {
        Self { kill: parent.child(), cores: None, arbiters: Vec::new() }
    }

    pub fn on_cores(mut self, threads: usize) -> Self {
        let is_limited = std::thread::available_parallelism().is_ok_and(|cores| threads < cores.get());
        self.cores = is_limited.then(|| Arc::new(Semaphore::new(threads)));
        self
    }

    /// Starts an actor on a thread of its own.
    pub fn hire<A: Actor<Context = Context<A>>>(
        &mut self,
        name: &'static str,
        make: impl FnOnce() -> A + Send + 'static,
    ) -> Result<Addr<A>> {
        let arbiter = Arbiter::builder().name(move |_, _| name.to_owned()).runtime(runtime).try_build();
        let arbiter = arbiter.map_err(|cause| Error::failed(format!("cannot start a thread: {cause}")))?;
        let kill = self.kill.clone();
        let address = A::start_in_arbiter(&arbiter.handle(), move |_| {
            kill.enter();
            make()
        });
        self.arbiters.push(arbiter);
        Ok(address)
    }

    pub fn desk(&self, meter: Arc<Meter>) -> Desk {
        Desk { meter, kill: self.kill.clone(), cores: self.cores.clone(), core: RefCell::new(None) }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.kill.throw(Error::cancelled());
        for arbiter in &self.arbiters {
            arbiter.stop();
        }
        self.arbiters.drain(..).for_each(|arbiter| drop(arbiter.join()));
    }
}

/// A runtime without an I/O driver, and so without file descriptors.
pub(super) fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()
}

/// Blocks this actor's thread. Tokio would otherwise ask the future to yield to a scheduler that cannot run.
pub(super) fn block_on<F: Future>(future: F) -> F::Output {
    futures::executor::block_on(tokio::task::coop::unconstrained(future))
}

/// Blocks until another actor has replied.
pub(super) fn reply<T>(request: impl Future<Output = Result<T, MailboxError>>) -> Result<T> {
    block_on(request).map_err(|_| lost_actor())
}

pub(super) fn lost_actor() -> Error {
    Error::failed("an actor stopped unexpectedly")
}

/// Runs `work`. A panic would otherwise end the actor and silently lose its mailbox.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).unwrap_or_else(|message| {
        let thread = std::thread::current();
        Err(Error::failed(format!("the {} panicked: {message}", thread.name().unwrap_or("actor"))))
    })
}

/// One actor's meter, and its share in its crew's kill switch and cores.
pub(super) struct Desk {
    pub meter: Arc<Meter>,
    pub kill: KillSwitch,
    cores: Option<Arc<Semaphore>>,
    core: RefCell<Option<OwnedSemaphorePermit>>,
}

impl Desk {
    /// Does `work`, unless the crew has failed; if `work` fails, so does the crew. Actors go on taking
    /// messages after that, so that nobody waits for credit for ever.
    pub fn work(&self, work: impl FnOnce() -> Result<()>) {
        self.resume();
        if let Err(error) = self.kill.check().and_then(|()| guarded(work)) {
            self.kill.throw(error);
        }
        self.pause(Activity::Idle);
    }

    /// Waits for another actor in the midst of work.
    pub fn wait<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.pause(Activity::Blocked);
        let waited = wait();
        self.resume();
        waited
    }

    fn resume(&self) {
        self.core.replace(self.cores.clone().and_then(|cores| block_on(cores.acquire_owned()).ok()));
        self.meter.begin(Activity::Busy);
    }

    fn pause(&self, activity: Activity) {
        self.meter.begin(activity);
        self.core.take();
    }
}
