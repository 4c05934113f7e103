//! Which session a history belongs to, and that session in memory.

pub(crate) mod address;
pub(crate) mod align;
pub(crate) mod destination;
pub(crate) mod intake;
pub(crate) mod ledger;
pub(crate) mod lineage;
pub(crate) mod preamble;
pub(crate) mod project;
