//! Which session a history belongs to, and that session in memory.
//!
//! - Session: One conversation. It is named by its caller, its host and its id, and may name a parent.
//! - Original: One message as it arrived: its exact JSON, its origin, any id from its host, and its fingerprints. Its
//!   *reference*, such as `#12`, is its number in order of arrival.
//! - Branch: One line of originals. Each original names the one before it, so a session is a tree that only grows. A
//!   rewind or an edit starts a new branch.
//! - Instructions and tools: Kept in versions beside the tree, so that changing them starts no branch.
//! - View: What one request sent: the view before it, the last original that it covers, its new entries with their
//!   exact bytes, and the decision.
//!
//! One transaction commits the new originals and the view, and checks that the session has not changed meanwhile. If
//! two requests race, the loser plans again, so identical requests get the same bytes.

pub(crate) mod address;
pub(crate) mod align;
pub(crate) mod destination;
pub(crate) mod intake;
pub(crate) mod ledger;
pub(crate) mod lineage;
pub(crate) mod preamble;
pub(crate) mod project;
