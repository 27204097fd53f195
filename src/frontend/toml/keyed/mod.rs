//! Turns a job's computing keys into a [`crate::plan::keyed::KeyedPlan`], and that into a program.

mod aggregate;
mod error;
mod explode;
mod grouped;
mod names;
mod options;
mod partition;
mod planner;
mod sorting;
mod warnings;

pub(crate) use error::PlanError;
pub(crate) use options::{JoinOptions, PlanOptions, Reduce, ScriptOptions};
pub(crate) use planner::{Planned, plan};

pub(crate) use crate::plan::keyed::JoinKind;
