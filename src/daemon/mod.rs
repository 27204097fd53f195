//! Runs jobs until a signal stops them, with their HTTP routes.

use crate::Result;
use crate::job::{Job, Settings};

/// Serves until SIGINT or SIGTERM. `load` is called at the start and on every SIGHUP.
pub(crate) fn serve(_load: &dyn Fn() -> Result<(Settings, Vec<Job>)>) -> Result<()> {
    todo!()
}
