//! The actors: mailboxes, flow control and metrics around the plain code in `src/`.

mod engine;
mod status;

pub(crate) use engine::{Engine, Mode};
pub(crate) use status::{ActorStatus, JobState, JobStatus, Outcome, PartStatus, RejectStatus, Role, Status};
