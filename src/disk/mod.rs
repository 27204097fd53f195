//! Every write, sync and rename that state and output depend on.

mod spool;

pub(crate) use spool::Spool;
