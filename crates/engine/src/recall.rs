//! Automatic recall: the archived passages that a new user message points to.

use std::sync::Arc;

use throughline_core::{Query, Result};

use crate::{
    Engine,
    ledger::Ancestor,
    recovery::{Sight, hits},
};

/// The most that is attached to one message.
pub(crate) const RECALL_TOKENS: usize = 600;

impl Engine {
    /// The text to attach to `prompt`, if something out of sight clearly matches it.
    pub(crate) async fn recall_for(&self, lineage: &[Ancestor], sight: Sight, prompt: &str) -> Result<Option<String>> {
        let mut query = Query::new(prompt, 8);
        query.shown.clone_from(&sight.shown);
        let sight = Arc::new(sight);
        let mut found = self.index.search(&self.archives(lineage, &sight), &query).await?;
        found.retain(|hit| !hit.in_view && hit.certainty >= 0.6 && hit.reference < sight.leaf);
        let setting = hits::Setting { sessions: lineage, sight: &sight, names_sessions: false };
        let found = hits::render(&found, &[], &setting, RECALL_TOKENS - 30, &*self.counter);
        Ok((!found.hits.is_empty()).then(|| format!("<throughline-recall>\n{}</throughline-recall>", found.text)))
    }
}
