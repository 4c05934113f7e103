//! Receipts, by which a commit on PostgreSQL happens once.
//!
//! If the server's answer to a commit is lost, the store reconnects and looks for the receipt, to learn whether to
//! repeat the commit. If the server stays away, the call fails, and the commit may or may not have taken effect.
//! Sending the same history again is safe either way.

use throughline_core::Result;

use super::{link::Link, now};

const KEPT_SECONDS: u64 = 24 * 60 * 60;

/// A random token that a write stores with its changes. When the answer to a commit is lost, the token says whether
/// the commit took effect.
pub(super) struct Receipt([u8; 16]);

impl Receipt {
    pub(super) fn new() -> Self {
        // Not the thread's generator alone: an application may have seeded that.
        let entropy = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), now());
        Self((u128::from(entropy) << 64 | u128::from(fastrand::u64(..))).to_le_bytes())
    }

    /// Stores the token, and says whether it is new. It waits for an earlier attempt that is still committing.
    pub(super) async fn file(&self, link: &mut Link<'_>) -> Result<bool> {
        // One write in 256 clears out the old ones.
        if self.0[15] == 0 {
            let sql = "DELETE FROM throughline_receipts WHERE token IN \
                (SELECT token FROM throughline_receipts WHERE filed < extract(epoch FROM now()) - $1 FOR UPDATE SKIP LOCKED)";
            link.query(sql, &[KEPT_SECONDS.into()]).await?;
        }
        let sql = "INSERT INTO throughline_receipts (token, filed) VALUES ($1, extract(epoch FROM now())) \
            ON CONFLICT DO NOTHING RETURNING 1";
        link.any(sql, &[self.0[..].into()]).await
    }
}
