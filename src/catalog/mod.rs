//! What a job remembers: which versions of which files it has read, and the runs that hold their records.
//!
//! ```text
//! Changes::find → tasks → SourceFile, on readers → Ledger → Change → Store::commit → Snapshot, to publish
//! ```

mod changes;
mod compaction;
mod division;
mod handover;
mod ledger;
mod recovery;
mod runs;
mod source;
mod source_file;
mod sources;
mod stamp;
mod store;
mod tables;

pub(crate) use changes::{Changes, Hints, Task};
pub(crate) use compaction::{Compacted, Compaction};
pub(crate) use division::Division;
pub(crate) use handover::{Handover, ViewName};
pub(crate) use ledger::Ledger;
pub(crate) use source::Totals;
pub(crate) use source_file::{Opened, Reading, SourceFile};
pub(crate) use stamp::Identity;
pub(crate) use store::{Change, Lineage, Snapshot, Store};
