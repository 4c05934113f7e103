//! A compaction for a host that writes its requests itself, and lets a plugin say what takes its history's place.

mod decide;
mod held;

use serde::{Deserialize, Serialize};
use throughline_core::Result;
use throughline_policy::Policy;

pub use self::held::HeldMessage;
use crate::{Address, Engine, Settings, runtime};

/// What a host has when it wants to compact. Its log must be [archived](Engine::ingest) first.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HostContext {
    /// The messages that its model sees now, oldest first.
    pub messages: Vec<HeldMessage>,
    /// Their size by the host's count, instructions and tools included.
    pub tokens: Option<usize>,
    /// Its model.
    pub model: Option<String>,
    /// That model's window.
    pub window: Option<usize>,
    /// Whether it can keep a message and drop later ones. Otherwise it keeps all from one message on.
    pub allows_gaps: bool,
    /// What stands before the names of the recovery tools there, such as `mcp__throughline__`.
    pub tool_prefix: String,
}

/// What takes the place of a host's history: a user-role text, then some of its own messages, untouched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HostCompaction {
    /// The text. It also holds the latest messages that had to be shortened, or that the host no longer has.
    pub checkpoint: String,
    /// The indexes of the messages that stay, in [`HostContext::messages`], ascending.
    pub kept: Vec<usize>,
    /// Our count of both.
    pub tokens: usize,
}

impl Engine {
    /// Compacts a session's current branch for its host. It calls no model, so `excerpt` stands in for a policy that
    /// needs one. The host adds its instructions and the project's by itself, and the budget does not cover them.
    pub async fn compact_for_host(
        &self,
        address: &Address,
        context: &HostContext,
        settings: &Settings,
    ) -> Result<HostCompaction> {
        let key = self.session(address).await?.key;
        let chosen = self.planner(settings.policy);
        let planner = if chosen.needs_model() { std::sync::Arc::new(Policy::Excerpt) } else { chosen };
        runtime::until_committed(|| async {
            let now = runtime::now();
            let mut ledger = self.lock_session(&key, None, now).await?;
            let inputs = decide::Inputs {
                pins: self.pins_of_ledger(&ledger, ledger.session.leaf).await?,
                context: context.clone(),
                settings: settings.clone(),
                planner: planner.clone(),
                codec: self.codec.clone(),
                counter: self.counter.clone(),
            };
            let (mut ledger, compaction) = runtime::blocking(move || {
                let decided = decide::decide(&ledger, &inputs)?;
                let compaction = decided.record(&mut ledger, &inputs, now);
                ledger.note_written();
                Ok((ledger, compaction))
            })
            .await?;
            self.save(&mut ledger, now).await?;
            Ok(compaction)
        })
        .await
    }
}
