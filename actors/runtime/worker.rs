//! The bookkeeping around each message that an actor handles.

use std::cell::RefCell;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::meter::{Activity, Meter};
use super::threads::block_on;
use crate::cancel::KillSwitch;
use crate::error::catch_panic;
use crate::{Error, Result};

/// One actor's meter, and its part in its scope's kill switch and cores.
pub struct Worker {
    pub meter: Arc<Meter>,
    pub kill: KillSwitch,
    cores: Option<Arc<Semaphore>>,
    core: RefCell<Option<OwnedSemaphorePermit>>,
}

impl Worker {
    pub(super) fn new(meter: Arc<Meter>, kill: KillSwitch, cores: Option<Arc<Semaphore>>) -> Self {
        Self { meter, kill, cores, core: RefCell::new(None) }
    }

    /// Does `work`, unless the scope has failed; if `work` fails, so does the scope. Actors go on taking
    /// messages after that, so that nobody waits for credit for ever.
    pub fn work(&self, work: impl FnOnce() -> Result<()>) {
        let _ = self.answer(work);
    }

    /// The same, for a message that has a reply.
    pub fn answer<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.resume();
        let answer = self.kill.check().and_then(|()| guarded(work));
        let answer = answer.inspect_err(|error| self.kill.throw(error.clone()));
        self.pause(Activity::Idle);
        answer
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

/// Runs `work`. A panic would otherwise end the actor and silently lose its mailbox.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).unwrap_or_else(|message| {
        let thread = std::thread::current();
        Err(Error::failed(format!("the {} panicked: {message}", thread.name().unwrap_or("actor"))))
    })
}
