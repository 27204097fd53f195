//! The actors: mailboxes, flow control and metrics around the plain code in `src/`.
//!
//! ```text
//! watcher → job → readers → mappers → combiners → router → reducers      one pipeline for each commit
//!            ├──→ publisher → reducers                                   one for each generation
//!            └──→ compactor
//! ```
//!
//! With a [`Cluster`], the pipelines, the compactors and the publisher's reducers run in tasks on other machines.
//!
//! Every actor has a thread of its own, so it may block: on the disk, on a script, or for credit.

mod allocator;
mod announce;
mod budget;
mod cluster;
mod combiner;
mod compactor;
mod credit;
mod crew;
mod engine;
mod job;
mod long_rows;
mod mapper;
mod messages;
mod pipeline;
mod publisher;
mod reader;
mod reducer;
mod round;
mod router;
mod status;
mod telemetry;
#[cfg(test)]
mod tests;
mod watcher;

pub(crate) use cluster::{Cluster, Order};
pub(crate) use engine::{Engine, Mode};
pub(crate) use status::{ActorStatus, JobState, JobStatus, Outcome, PartStatus, RejectStatus, Role, Status};
