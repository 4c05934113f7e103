//! The methods of an agent's loop, and others that take or give a whole history.

use serde_json::json;
use throughline_core::{Codec, Format, Repair, Result, Transcript, json::to_json};
use throughline_engine::{Address, HostContext, Ingest, Request};
use throughline_formats::Formats;

use super::{Rpc, params::Params, sources};

impl Rpc {
    pub(super) async fn prepare(&self, params: &Params<'_>, address: Address) -> Result<String> {
        let mut request = self.request(params, address)?;
        request.to = params.named("to")?;
        request.dry_run = params.flag("dry_run")?.unwrap_or(false);
        let by_index = params.flag("by_index")?.unwrap_or(false);
        if by_index && request.to.is_some() {
            return Err(params.wrong("a converted list keeps no message as it is, so give either to or by_index"));
        }
        let mut has_skipped = false;
        if params.flag("skip_forgotten")?.unwrap_or(false) {
            if by_index {
                return Err(params.wrong("give either skip_forgotten or by_index"));
            }
            if let Some(rest) = self.engine.skip_forgotten(&request.address, &request.transcript).await? {
                if rest.messages.is_empty() {
                    return Err(params.wrong("all of this history was forgotten; try again after the next message"));
                }
                request.transcript = rest;
                has_skipped = true;
            }
        }
        if params.flag("anew")?.unwrap_or(false) && !request.dry_run {
            self.engine.end_conversation(&request.address).await?;
        }
        let prepared = if params.flag("unarchived")?.unwrap_or(false) {
            self.engine.prepare_unarchived(request).await?
        } else {
            self.engine.prepare(request).await?
        };
        let output = match by_index {
            true if prepared.unchanged => r#""request":null"#.to_owned(),
            true => sources::by_index(params.request_json()?, &prepared)?,
            false => format!(r#""request":{}"#, prepared.body()?),
        };
        let unchanged = prepared.unchanged && !has_skipped;
        let leaves_out = prepared.leaves_out;
        let report = to_json(&prepared.report);
        let note = prepared.note.as_ref().map(|note| format!(r#""note":{},"#, to_json(note))).unwrap_or_default();
        Ok(format!(r#"{{{output},{note}"unchanged":{unchanged},"leaves_out":{leaves_out},"report":{report}}}"#))
    }

    pub(super) async fn status(&self, params: &Params<'_>, address: Address) -> Result<String> {
        Ok(to_json(&self.engine.status(self.request(params, address)?).await?))
    }

    /// For a host that asks `status` in place of `prepare`. It archives the history, which the note will tell of.
    pub(super) async fn ask_note(&self, params: &Params<'_>, address: Address) -> Result<String> {
        let Request { transcript, address, settings, .. } = self.request(params, address)?;
        if Formats.room_for_aside(&transcript).is_none() {
            return Ok(to_json(&json!({"note": null})));
        }
        let mut ingest = Ingest::new(transcript, address);
        ingest.skips_forgotten |= params.flag("skip_forgotten")?.unwrap_or(false);
        let address = Address::from(&self.engine.ingest(ingest).await?.session);
        Ok(to_json(&json!({"note": self.engine.ask_for_note(&address, &HostContext::default(), &settings).await?})))
    }

    /// Without a request it only begins the session, as when a host goes on under a new id.
    pub(super) async fn ingest(&self, params: &Params<'_>, address: Address) -> Result<String> {
        let transcript = match (params.has("request"), &address.id) {
            (false, Some(_)) => Transcript::new(Format::Chat, Vec::new()),
            _ => params.transcript()?,
        };
        let mut ingest = Ingest::new(transcript, address);
        ingest.skips_forgotten |= params.flag("skip_forgotten")?.unwrap_or(false);
        let done = self.engine.ingest(ingest).await?;
        Ok(to_json(&json!({
            "host": done.session.host,
            "session": done.session.id,
            "archived": done.archived,
            "messages": done.messages,
            "leaf": done.leaf,
            "notes": done.notes,
        })))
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

    pub(super) fn convert(&self, params: &Params<'_>) -> Result<String> {
        let converted = throughline_formats::convert(&params.transcript()?, params.named("to")?)?;
        Ok(repaired(&converted.json, &converted.repairs))
    }

    pub(super) fn check(&self, params: &Params<'_>) -> Result<String> {
        let faults: Vec<String> =
            throughline_formats::check(&params.transcript()?).iter().map(ToString::to_string).collect();
        Ok(to_json(&json!({"faults": faults})))
    }

    fn request(&self, params: &Params<'_>, address: Address) -> Result<Request> {
        Ok(Request::new(params.transcript()?, address).with(params.settings(&self.settings)?))
    }
}

fn repaired(request: &str, repairs: &[Repair]) -> String {
    format!(r#"{{"request":{request},"repairs":{}}}"#, to_json(&repairs))
}
