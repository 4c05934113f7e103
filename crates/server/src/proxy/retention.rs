//! Forgets old sessions while the proxy serves.

use std::{convert::Infallible, time::Duration};

use throughline_core::Result;
use throughline_engine::{Address, Erase, Tenant};
use tokio::time::{sleep, timeout};

use super::Shared;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const RETRY_PAUSE: Duration = Duration::from_secs(10);

impl Shared {
    pub(super) async fn keep_expiring(&self) -> Infallible {
        let Some(age) = self.options.retain else { return std::future::pending().await };
        let pause = (age / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        loop {
            if let Err(error) = self.expire(age).await {
                tracing::warn!("old sessions stay until the next try: {error:#}");
            }
            // A long reader can hold up the overwriting, but not the next expiry.
            let _ = timeout(pause, self.overwrite_and_rest()).await;
        }
    }

    async fn overwrite_and_rest(&self) -> Infallible {
        while let Err(error) = self.engine.finish_erasing().await {
            tracing::warn!("expired sessions are not overwritten yet: {error:#}");
            sleep(RETRY_PAUSE).await;
        }
        std::future::pending().await
    }

    /// One tenant's failure must not keep the others' data beyond its time.
    async fn expire(&self, age: Duration) -> Result<()> {
        let mut outcome = Ok(());
        for tenant in self.engine.tenants().await? {
            outcome = outcome.and(self.expire_of(&tenant, age).await);
        }
        outcome
    }

    async fn expire_of(&self, tenant: &Tenant, age: Duration) -> Result<()> {
        let mut everywhere = Address::default();
        everywhere.host.clone_from(&self.options.host);
        let sessions = self.engine.erase(&tenant.at(&everywhere), Erase::OlderThan(age)).await?.len();
        if sessions > 0 {
            super::span(tenant).in_scope(|| tracing::info!(sessions, "forgot sessions past their time"));
        }
        Ok(())
    }
}
