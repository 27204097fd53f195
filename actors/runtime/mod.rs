//! What every actor runs on: a thread, a share of the memory, credit in other actors' mailboxes, and a meter.

pub(super) mod allocator;
mod budget;
mod credit;
mod meter;
mod registry;
mod scope;
mod sizes;
pub(super) mod threads;
mod worker;

pub(super) use budget::Share;
pub(crate) use budget::{Budget, Load};
pub(super) use credit::{BufferPool, Inlet, Permit};
pub(super) use meter::Metrics;
pub(crate) use registry::{Figure, MetricSample, Registry};
pub(super) use scope::{Scope, lost_actor, reply};
pub(super) use sizes::{PipelineSizes, sorted_sizes};
pub(super) use worker::Worker;
pub(crate) use worker::guarded;
