//! The methods of an agent's loop, and others that take or give a whole history.

use serde_json::{Value, json};
use throughline_core::{Format, Outcome, Repair, Result, Transcript, ViewId, internal::to_json};
use throughline_engine::{Address, Ingest, Request, ViewRef};

use super::{Rpc, params::Params};

impl Rpc {
    pub(super) async fn prepare(&self, params: &Params<'_>, address: Address) -> Result<String> {
        let mut request = self.request(params, address)?;
        request.to = params.named("to")?;
        request.dry_run = params.flag("dry_run")?.unwrap_or(false);
        let prepared = self.engine.prepare(request).await?;
        let body = prepared.body()?;
        let unchanged = prepared.unchanged;
        let report = to_json(&prepared.report);
        Ok(format!(r#"{{"request":{body},"unchanged":{unchanged},"report":{report}}}"#))
    }

    pub(super) async fn status(&self, params: &Params<'_>, address: Address) -> Result<String> {
        Ok(to_json(&self.engine.status(self.request(params, address)?).await?))
    }

    pub(super) async fn observe(&self, params: &Params<'_>, address: &Address) -> Result<String> {
        let counts = |key: &str, known: &[&str]| -> Result<Option<Value>> {
            let shape = format!("an object of whole numbers, with any of {}", known.join(", "));
            let counts: Option<std::collections::BTreeMap<String, u32>> = params.value(key, &shape)?;
            if counts.iter().flatten().any(|(name, _)| !known.contains(&name.as_str())) {
                return Err(params.wrong(&format!("{key} must be {shape}")));
            }
            Ok(counts.map(|counts| json!({key: counts})))
        };
        let usage = counts("usage", &["input", "cache_read", "cache_write", "output"])?;
        let outcome = usage.xor(counts("overflow", &["window", "tokens"])?);
        let outcome: Option<Outcome> = outcome.and_then(|outcome| serde_json::from_value(outcome).ok());
        let outcome = outcome.ok_or_else(|| params.wrong("give either usage or overflow"))?;
        let view = ViewId(params.needed("view", Params::number)? as u64);
        self.engine.observe(&ViewRef::new(self.engine.session(address).await?.key, view), outcome).await?;
        Ok("{}".to_owned())
    }

    /// Without a request it only begins the session, as when a host goes on under a new id.
    pub(super) async fn ingest(&self, params: &Params<'_>, address: Address) -> Result<String> {
        let transcript = match (params.has("request"), &address.id) {
            (false, Some(_)) => Transcript::new(Format::Chat, Vec::new()),
            _ => params.transcript()?,
        };
        let done = self.engine.ingest(Ingest::new(transcript, address)).await?;
        let session = done.session;
        let archived = done.archived;
        let messages = done.messages;
        let result = json!({"host": session.host, "session": session.id, "archived": archived, "messages": messages, "notes": done.notes});
        Ok(to_json(&result))
    }

    pub(super) async fn recall(&self, params: &Params<'_>, address: &Address) -> Result<String> {
        let prompt = params.needed("prompt", Params::text)?;
        let text = if self.settings.recall { self.engine.recall(address, &prompt).await? } else { None };
        Ok(to_json(&json!({"text": text})))
    }

    pub(super) async fn export(&self, params: &Params<'_>, address: &Address) -> Result<String> {
        let exported = self.engine.export(address, params.named("to")?).await?;
        Ok(repaired(&exported.json, &exported.repairs))
    }

    fn request(&self, params: &Params<'_>, address: Address) -> Result<Request> {
        Ok(Request::new(params.transcript()?, address).with(params.settings(&self.settings)?))
    }
}

pub(super) fn convert(params: &Params<'_>) -> Result<String> {
    let converted = throughline_formats::convert(&params.transcript()?, params.named("to")?)?;
    Ok(repaired(&converted.json, &converted.repairs))
}

pub(super) fn check(params: &Params<'_>) -> Result<String> {
    let faults: Vec<String> =
        throughline_formats::check(&params.transcript()?).iter().map(ToString::to_string).collect();
    Ok(to_json(&json!({"faults": faults})))
}

fn repaired(request: &str, repairs: &[Repair]) -> String {
    format!(r#"{{"request":{request},"repairs":{}}}"#, to_json(&repairs))
}
