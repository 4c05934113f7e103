//! Indexing and maintenance.

use std::sync::Arc;

use throughline_core::{Archive, Maintenance, Result, internal::lock};

use crate::{
    Address, Engine,
    recovery::VisibleText,
    session::{ledger::Ledger, lineage::Ancestor},
};

impl Engine {
    /// Brings a session's index up to date now, so that the next search need not.
    pub async fn index(&self, address: &Address) -> Result<()> {
        self.catch_up(&[Ancestor::whole(&self.session(address).await?)]).await
    }

    /// Waits for the indexing that compactions left running. A short-lived process calls it before it ends.
    pub async fn settle(&self) -> Result<()> {
        let running = std::mem::take(&mut *lock(&self.indexing));
        running.join_all().await.into_iter().collect()
    }

    /// Looks for damage in the whole store while others go on working. See [`Store::verify`](throughline_core::Store::verify).
    pub async fn verify(&self) -> Result<Maintenance> {
        self.store.verify().await
    }

    /// Verifies digests, reclaims space and rebuilds the caller's indexes; other callers' rebuild when next searched.
    /// It fails with [`ErrorKind::Busy`] while anyone else has the store open.
    pub async fn maintain(&self, address: &Address) -> Result<Maintenance> {
        // A failed indexing is of no matter: the index is about to be thrown away.
        self.settle().await.ok();
        let maintenance = self.store.maintain().await?;
        self.index.clear().await?;
        for session in self.store.sessions(&address.caller, None).await? {
            if maintenance.damaged.iter().all(|(damaged, _)| *damaged != session.key) {
                self.catch_up(&[Ancestor::whole(&session)]).await?;
            }
        }
        Ok(maintenance)
    }

    pub(crate) fn index_in_background(&self, ledger: &Ledger) {
        let engine = self.clone();
        let archives = self.archives_of(ledger);
        let mut running = lock(&self.indexing);
        while running.try_join_next().is_some() {}
        running.spawn(async move { engine.catch_up_from(archives).await });
    }

    async fn catch_up(&self, lineage: &[Ancestor]) -> Result<()> {
        self.catch_up_from(self.archives(lineage, &VisibleText::default().into())).await
    }

    async fn catch_up_from(&self, archives: Vec<Arc<dyn Archive>>) -> Result<()> {
        for archive in archives {
            self.index.catch_up(archive).await?;
        }
        Ok(())
    }
}
