//! Users' programs as mappers, combiners and reducers, speaking Hadoop Streaming's line protocol.
//!
//! ```text
//! chunk → Mapping → map script → Collect → records → CombineScript → records → ReduceScript → rows
//! ```
//!
//! A config's scripts and `mrstream streaming` are both put together from these pieces.

mod combine;
mod command;
mod declared;
mod fingerprint;
mod group;
mod layout;
mod map;
mod paired;
mod process;
mod protocol;
mod reduce;
mod report;

pub(crate) use combine::CombineScript;
pub(crate) use command::Script;
pub(crate) use declared::Declared;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use group::Group;
pub(crate) use layout::{Collect, Layout};
pub(crate) use map::{Lines, Mapping, Prefix};
pub(crate) use paired::Paired;
pub(crate) use protocol::{Join, Split, for_each_line};
pub(crate) use reduce::{ReduceScript, Rows};
pub(crate) use report::printable;
