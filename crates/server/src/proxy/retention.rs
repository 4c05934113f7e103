//! Forgets old sessions while the proxy serves.

use std::{convert::Infallible, time::Duration};

use throughline_core::Result;
use throughline_engine::{Address, Tenant};

use super::Shared;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

impl Shared {
    pub(super) async fn keep_expiring(&self) -> Infallible {
        let Some(age) = self.options.retain else { return std::future::pending().await };
        loop {
            if let Err(error) = self.expire(age).await {
                tracing::warn!("old sessions stay until the next try: {error:#}");
            }
            tokio::time::sleep((age / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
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
        let sessions = self.engine.forget_older(&tenant.at(&everywhere), age).await?.len();
        if sessions > 0 {
            super::span(tenant).in_scope(|| tracing::info!(sessions, "forgot sessions past their time"));
        }
        Ok(())
    }
}
