//! The methods that search and look after the archive.

use std::time::Duration;

use serde_json::{Value, json};
use throughline_core::{Author, Error, ErrorKind, Pin, Reference, Result, Session, SessionKey, ViewId};
use throughline_engine::{
    Address, Carries, Engine, NewPin, PinReach, Reach, Search, Tenant, ToolAccess, ToolReply, ToolSpec,
};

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
            let access = tool_access(params)?;
            if access.earlier_chats && Tenant::from_name(&address.caller).end_user.is_none() {
                return Err(params.wrong("earlier_chats needs end_user, or a model could search every user's chats"));
            }
            match on_branch(engine, params, address).await {
                Ok(address) => engine.tool_with(access, &address, &name, &arguments).await.into_json(),
                Err(error) if error.kind() == ErrorKind::Usage => return Err(error),
                // The session may have been erased while its model was answering.
                Err(error) => ToolReply::from(error).json,
            }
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
            let id = params.needed("id", Params::number)? as u64;
            if address.id.is_some() && engine.pins(address).await?.iter().all(|pin| pin.id != id) {
                return Err(Error::new(ErrorKind::NotFound, format!("no pin {id} holds in this session")));
            }
            engine.unpin(address, Author::User, id).await?;
            json!({})
        }
        "forget" => forget(engine, params, address).await?.iter().map(key).collect(),
        "maintain" => {
            let done = engine.maintain(address).await?;
            let (own, others): (Vec<_>, Vec<_>) = done.damaged.iter().partition(|(of, _)| of.caller == address.caller);
            let damaged = own.iter().map(|(of, at)| json!({"host": of.host, "session": of.id, "reference": at}));
            json!({
                "verified": done.verified,
                "reclaimed_bytes": done.reclaimed_bytes,
                "damaged": damaged.collect::<Value>(),
                "damaged_elsewhere": others.len(),
            })
        }
        _ => return Err(params.wrong("this method is not served")),
    })
}

/// The address, confined to the branch that the request names.
async fn on_branch(engine: &Engine, params: &Params<'_>, address: &Address) -> Result<Address> {
    match (params.number("view")?, params.number("leaf")?) {
        (Some(_), Some(_)) => Err(params.wrong("give either view or leaf")),
        (Some(view), None) => engine.at_view(address, ViewId(view as u64)).await,
        (None, leaf) => {
            let mut address = address.clone();
            address.branch = leaf.map(|leaf| Reference(leaf as u64));
            Ok(address)
        }
    }
}

fn tool_access(params: &Params<'_>) -> Result<ToolAccess> {
    let mut access = ToolAccess::within(match (params.named("reach")?, params.flag("confined")?) {
        (Some(_), Some(_)) => return Err(params.wrong("give either reach or confined")),
        (None, Some(false)) => Reach::Archive,
        (reach, _) => reach.unwrap_or_default(),
    });
    access.may_pin = params.flag("may_pin")?.unwrap_or(access.may_pin);
    access.earlier_chats = params.flag("earlier_chats")?.unwrap_or(access.earlier_chats);
    if params.flag("attachments")? == Some(true) {
        access.carries = Carries::Files;
    }
    Ok(access)
}

async fn forget(engine: &Engine, params: &Params<'_>, address: &Address) -> Result<Vec<SessionKey>> {
    let tenant = Tenant::from_name(&address.caller);
    let all = params.flag("all")?.unwrap_or(false);
    match (&address.id, params.number("older_than")?, all) {
        (Some(_), None, false) => Ok(vec![engine.forget(address).await?]),
        (None, Some(seconds), false) => engine.forget_older(address, Duration::from_secs(seconds as u64)).await,
        // A user's name that is missing must not erase the whole application.
        (None, None, true) if tenant.end_user.is_none() => Err(params.wrong("all erases one end user; give end_user")),
        (None, None, true) if params.text("host")?.is_some() => Err(params.wrong("all takes every host; name none")),
        (None, None, true) => engine.forget_tenant(&tenant).await,
        _ => Err(params.wrong("give either session or older_than, or else all")),
    }
}

fn key(key: &SessionKey) -> Value {
    json!({"host": key.host, "session": key.id})
}
