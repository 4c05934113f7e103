//! `observe` and `note`: how a prepared request went, and what the model answered when it was asked for a note.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use throughline_core::{Outcome, Overflow, Result, ViewId, json::to_json};
use throughline_engine::{Address, ViewRef};
use throughline_formats::reply::{Failure, classify};

use super::{Rpc, params::Params};

const USAGE: &[&str] = &["input", "cache_read", "cache_write", "output"];

/// A provider's refusal, as the client's SDK reported it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProviderError {
    status: Option<u16>,
    body: Value,
}

impl Rpc {
    pub(super) async fn observe(&self, params: &Params<'_>, address: &Address) -> Result<String> {
        let usage = counts(params, "usage", USAGE)?;
        let overflow = counts(params, "overflow", &["window", "tokens"])?;
        let error: Option<ProviderError> = params.value("error", "an object with a body, and a status if known")?;
        let (outcome, result) = match (usage, overflow, error.map(ProviderError::failure)) {
            (Some(outcome), None, None) | (None, Some(outcome), None) => (Some(outcome), json!({})),
            (None, None, Some(failure)) => (outcome_of(failure), json!({"failure": name_of(failure)})),
            _ => return Err(params.wrong("give either usage or overflow, or else error")),
        };
        let view = ViewId(params.needed("view", Params::number)? as u64);
        if let Some(outcome) = outcome {
            let session = self.engine.session(address).await?;
            self.engine.observe(&ViewRef::new(session.key, view), outcome).await?;
        }
        Ok(to_json(&result))
    }

    pub(super) async fn note(&self, params: &Params<'_>, address: &Address) -> Result<String> {
        let id = params.needed("id", Params::text)?;
        let usage = match counts(params, "usage", USAGE)? {
            Some(Outcome::Usage(usage)) => Some(usage),
            _ => None,
        };
        let kept = self.engine.observe_note(address, &id, params.text("text")?.as_deref(), usage).await?;
        Ok(to_json(&json!({"kept": kept})))
    }
}

fn counts(params: &Params<'_>, key: &str, known: &[&str]) -> Result<Option<Outcome>> {
    let shape = format!("an object of whole numbers, with any of {}", known.join(", "));
    let wrong = || params.wrong(&format!("{key} must be {shape}"));
    let Some(counts) = params.value::<BTreeMap<String, u32>>(key, &shape)? else { return Ok(None) };
    if counts.keys().any(|name| !known.contains(&name.as_str())) {
        return Err(wrong());
    }
    serde_json::from_value(json!({key: counts})).map(Some).map_err(|_| wrong())
}

impl ProviderError {
    fn failure(self) -> Failure {
        // An error inside a stream has no status of its own, and SDKs take it out of its event.
        let status = self.status.filter(|&status| status >= 300).unwrap_or(400);
        match self.body {
            Value::String(text) => classify(status, text.as_bytes()),
            json => classify(status, json.to_string().as_bytes()),
        }
    }
}

fn outcome_of(failure: Failure) -> Option<Outcome> {
    match failure {
        Failure::Overflow(overflow) => Some(Outcome::Overflow(overflow)),
        Failure::TooLarge => Some(Outcome::Overflow(Overflow::too_large())),
        _ => None,
    }
}

fn name_of(failure: Failure) -> &'static str {
    match failure {
        Failure::Overflow(_) => "overflow",
        Failure::TooLarge => "too_large",
        Failure::Billing => "billing",
        Failure::Retryable => "retryable",
        _ => "other",
    }
}
