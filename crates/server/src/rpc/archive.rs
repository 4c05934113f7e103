//! The methods that search and look after the archive.

use std::time::Duration;

use serde_json::{Value, json};
use throughline_core::{Author, Pin, Reference, Result, Session, SessionKey, ViewId};
use throughline_engine::{Address, Engine, NewPin, PinReach, Reach, Search, ToolAccess, ToolSpec};

use super::params::Params;

const SEARCH_SCOPES: &[(&str, Reach)] =
    &[("session", Reach::Session), ("branch", Reach::Branch), ("project", Reach::Project), ("all", Reach::Archive)];
const PIN_SCOPES: &[(&str, PinReach)] =
    &[("session", PinReach::Session), ("project", PinReach::Project), ("user", PinReach::User)];

pub(super) async fn run(engine: &Engine, params: &Params<'_>, address: &Address) -> Result<Value> {
    Ok(match params.method() {
        "tools" => json!(ToolSpec::allowed_by(tool_access(params)?)),
        "tool" => {
            let arguments = params.value("arguments", "an object")?.unwrap_or_default();
            let name = params.needed("name", Params::text)?;
            let address = match params.number("view")? {
                Some(view) => &engine.at_view(address, ViewId(view as u64)).await?,
                None => address,
            };
            engine.tool_with(tool_access(params)?, address, &name, &arguments).await.json
        }
        "search" => {
            let mut search = Search::new(params.needed("query", Params::text)?);
            search.max_tokens = params.number("max_tokens")?.unwrap_or(search.max_tokens);
            search.reach = params.choice("scope", SEARCH_SCOPES)?;
            json!(engine.search(address, &search).await?)
        }
        "read" => {
            let reference = Reference(params.needed("reference", Params::number)? as u64);
            json!(engine.read(address, reference, params.number("offset")?.unwrap_or(0)).await?)
        }
        "sessions" => engine.sessions(address).await?.iter().map(Session::listing).collect(),
        "pins" => engine.pins(address).await?.iter().map(Pin::listing).collect(),
        "pin" => {
            let reach = params.choice("scope", PIN_SCOPES)?;
            let text = params.needed("text", Params::text)?;
            json!({"id": engine.pin(address, NewPin::new(reach, text)).await?})
        }
        "unpin" => {
            engine.unpin(address, Author::User, params.needed("id", Params::number)? as u64).await?;
            json!({})
        }
        "forget" => match (params.number("older_than")?, &address.id) {
            (Some(seconds), None) => {
                engine.forget_older(address, Duration::from_secs(seconds as u64)).await?.iter().map(key).collect()
            }
            (None, Some(_)) => json!([key(&engine.forget(address).await?)]),
            _ => return Err(params.wrong("give either session or older_than")),
        },
        "maintain" => {
            let done = engine.maintain(address).await?;
            let damaged =
                done.damaged.iter().map(|(of, at)| json!({"host": of.host, "session": of.id, "reference": at}));
            json!({"verified": done.verified, "reclaimed_bytes": done.reclaimed_bytes, "damaged": damaged.collect::<Value>()})
        }
        _ => return Err(params.wrong("this method is not served")),
    })
}

fn tool_access(params: &Params<'_>) -> Result<ToolAccess> {
    let mut access = ToolAccess::within(match (params.named("reach")?, params.flag("confined")?) {
        (Some(_), Some(_)) => return Err(params.wrong("give either reach or confined")),
        (None, Some(false)) => Reach::Archive,
        (reach, _) => reach.unwrap_or_default(),
    });
    access.may_pin = params.flag("may_pin")?.unwrap_or(access.may_pin);
    Ok(access)
}

fn key(key: &SessionKey) -> Value {
    json!({"host": key.host, "session": key.id})
}
