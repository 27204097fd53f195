//! One switch that stops all of a pipeline's work, and remembers why.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use crate::{Error, Result};

thread_local! {
    static CURRENT: RefCell<KillSwitch> = RefCell::default();
}

#[derive(Clone, Default)]
pub(crate) struct KillSwitch(Arc<Switch>);

#[derive(Default)]
struct Switch {
    cause: OnceLock<Error>,
    parents: Vec<KillSwitch>,
}

impl KillSwitch {
    /// A switch that is also thrown when any of these is.
    pub fn below<'a>(parents: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(Arc::new(Switch { cause: OnceLock::new(), parents: parents.into_iter().cloned().collect() }))
    }

    /// The first cause is the one reported.
    pub fn throw(&self, cause: Error) {
        let _ = self.0.cause.set(cause);
    }

    pub fn check(&self) -> Result<()> {
        self.0.parents.iter().try_for_each(Self::check)?;
        self.0.cause.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes this the switch that [`is_cancelled`] looks at on this thread.
    pub fn enter(&self) {
        CURRENT.set(self.clone());
    }

    /// The switch that this thread has entered.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// Checks the switch that this thread has entered.
    pub fn check_current() -> Result<()> {
        CURRENT.with_borrow(Self::check)
    }
}

/// Whether this thread's work has been abandoned: for code that waits on something outside the engine.
pub(crate) fn is_cancelled() -> bool {
    KillSwitch::check_current().is_err()
}
