//! What a new session starts from.

use throughline_core::{Result, redact};
use throughline_policy::{Brief, DEFAULT_WINDOW, ToolNames, kit::pin_section};

use super::{Delivery, History, Planned, Rung, Target, session::SessionTarget};
use crate::{Address, Engine, Settings, session::ledger::Ledger};

/// They stay within what any host's hook may add.
const OPENING_PIN_TOKENS: usize = 1_500;

impl Engine {
    /// A session's current branch as one redacted checkpoint, from which another session can start. It names no tool,
    /// since the references are not those of the new session. The session's own context stays as it is.
    pub async fn handoff(&self, address: &Address, settings: &Settings) -> Result<String> {
        let key = self.session(address).await?.key;
        let settings = Settings { tools: ToolNames::NONE, ..settings.clone() };
        Ok(self.compact_session(&key, &settings, Handoff).await?.output)
    }

    /// The pins of the user and of the address's project, for a model that has no checkpoint yet.
    pub async fn opening_pins(&self, address: &Address, settings: &Settings) -> Result<Option<String>> {
        let pins = self.pins(&Address { id: None, ..address.clone() }).await?;
        let mut brief = Brief::new(&[], OPENING_PIN_TOKENS, &*self.counter);
        brief.pins = &pins;
        brief.tools = &settings.tools;
        let section = pin_section(&brief, OPENING_PIN_TOKENS);
        Ok((!section.is_empty()).then(|| format!("<history-recall>{section}\n</history-recall>")))
    }
}

struct Handoff;

impl Target for Handoff {
    type Output = String;

    fn ladder(&self, history: &History<'_>) -> Vec<Rung> {
        vec![Rung::of(history.settings.budget.unwrap_or_else(|| history.planner.default_budget(0, history.window)))]
    }

    fn deliver(&self, history: &History<'_>, planned: Planned<'_>) -> Result<Delivery<String>> {
        let budget = planned.budget;
        let text = redact(&planned.into_checkpoint().unwrap_or_default().text()).into_owned();
        let tokens = history.counter.count(&text);
        Ok(Delivery::of(text, tokens, budget))
    }
}

impl SessionTarget for Handoff {
    fn window(&self, settings: &Settings) -> usize {
        settings.window.unwrap_or(DEFAULT_WINDOW)
    }

    fn record(&self, _: &mut Ledger, _: usize, _: &String) {}
}
