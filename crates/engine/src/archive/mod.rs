//! Putting histories into the archive, taking them out, and looking after it.

mod deadline;
pub(crate) mod export;
pub(crate) mod forget;
pub(crate) mod ingest;
pub(crate) mod inspect;
pub(crate) mod records;
pub(crate) mod tenant;
mod tombstone;
mod upkeep;
