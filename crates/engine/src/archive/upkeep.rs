//! Indexing and maintenance.

use throughline_core::{Maintenance, Result};

use crate::{Address, Engine, recovery::VisibleText, session::lineage::Ancestor};

impl Engine {
    /// Brings a session's index up to date now, so that the next search need not.
    pub async fn index(&self, address: &Address) -> Result<()> {
        self.catch_up(&[Ancestor::whole(&self.session(address).await?)]).await
    }

    /// Looks for damage in the whole store while others go on working. See [`Store::verify`](throughline_core::Store::verify).
    pub async fn verify(&self) -> Result<Maintenance> {
        self.store.verify().await
    }

    /// Verifies digests, reclaims space and rebuilds the caller's indexes; other callers' rebuild when next searched.
    /// It fails with [`ErrorKind::Busy`](throughline_core::ErrorKind::Busy) while anyone else has the store open.
    pub async fn maintain(&self, address: &Address) -> Result<Maintenance> {
        let maintenance = self.store.maintain().await?;
        self.index.clear().await?;
        for session in self.store.sessions(&address.caller, None).await? {
            if maintenance.damaged.iter().all(|(damaged, _)| *damaged != session.key) {
                self.catch_up(&[Ancestor::whole(&session)]).await?;
            }
        }
        Ok(maintenance)
    }

    async fn catch_up(&self, lineage: &[Ancestor]) -> Result<()> {
        for archive in self.archives(lineage, &VisibleText::default().into()) {
            self.index.catch_up(archive).await?;
        }
        Ok(())
    }
}
