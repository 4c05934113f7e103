//! The recovery tools: JSON in, JSON out, the same on every surface.

use serde_json::{Value, json};
use throughline_core::{
    Author, Error, ErrorKind, Pin, PinScope, Reference, Result,
    internal::tools::{PIN, READ, SEARCH},
    redact,
};

use super::{
    Search, SearchReach, ToolSpec,
    arguments::{self, PinAction, PinArguments, ReadArguments, Scope, SearchArguments},
};
use crate::{Address, Engine, NewPin, PinReach};

/// Hosts cut longer tool results.
const MAX_SEARCH_TOKENS: u64 = 20_000;

/// What a recovery tool answers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolReply {
    /// An object. On failure it has `error`, which says what would have been right.
    pub json: Value,
    /// Why it failed, if it did.
    pub failure: Option<ErrorKind>,
}

/// How far a model's arguments can reach.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Any session of the caller, unless the address names a branch.
    Archive,
    OwnSession,
}

impl ToolReply {
    fn of(outcome: Result<Value>) -> Self {
        outcome.map_or_else(Self::from, |json| Self { json, failure: None })
    }
}

impl From<Error> for ToolReply {
    fn from(error: Error) -> Self {
        Self { json: json!({"error": error.to_string()}), failure: Some(error.kind()) }
    }
}

impl Engine {
    /// Runs a recovery tool. A failure is a reply too, since it is the model that must act on it.
    pub async fn tool(&self, address: &Address, name: &str, arguments: &Value) -> ToolReply {
        ToolReply::of(self.run_tool(address, name, arguments, Reach::Archive).await)
    }

    /// Runs one of [`ToolSpec::confined`]. Whatever the arguments are, it reads only the session at the address and
    /// what that inherits, and changes only that session's own pins.
    pub async fn confined_tool(&self, address: &Address, name: &str, arguments: &Value) -> ToolReply {
        if address.id.is_none() {
            return Error::usage("a confined tool needs a session; name one").into();
        }
        ToolReply::of(self.run_tool(address, name, arguments, Reach::OwnSession).await)
    }

    async fn run_tool(&self, address: &Address, name: &str, arguments: &Value, reach: Reach) -> Result<Value> {
        let is_confined = reach == Reach::OwnSession || address.branch.is_some();
        let specs = if is_confined { ToolSpec::confined() } else { ToolSpec::all() };
        let unknown = || Error::usage(format!("unknown tool {name:?}; use {SEARCH}, {READ} or {PIN}"));
        let spec = specs.iter().find(|spec| spec.name == name).ok_or_else(unknown)?;
        match name {
            SEARCH => self.search_tool(address, arguments::parse(spec, arguments)?).await,
            READ => self.read_tool(address, arguments::parse(spec, arguments)?).await,
            _ => {
                let arguments: PinArguments = arguments::parse(spec, arguments)?;
                if let (Reach::OwnSession, Some(id)) = (reach, arguments.id) {
                    self.refuse_shared_pin(address, id).await?;
                }
                self.pin_tool(address, spec, arguments).await
            }
        }
    }

    /// Changing a pin of the project or of a parent would change what other sessions see.
    async fn refuse_shared_pin(&self, address: &Address, id: u64) -> Result<()> {
        let own = PinScope::Session(self.session(address).await?.archive);
        let pins = self.pins(address).await?;
        if pins.iter().any(|pin| pin.id == id && pin.scope != own) {
            return Err(Error::usage(format!(
                "pin {id} also holds in other conversations, so it cannot be changed here"
            )));
        }
        Ok(())
    }

    /// The session that the model named, else the caller's, else the only one that it can mean.
    async fn address_for(&self, address: &Address, session: Option<&str>, scope: Option<Scope>) -> Result<Address> {
        let mut address = address.clone();
        if let Some(id) = session.filter(|id| !id.is_empty() && address.id.as_deref() != Some(id)) {
            address.id = Some(id.to_owned());
            // A project's search also shows sessions of other hosts.
            if self.session(&address).await.is_err() {
                address.host = None;
                self.session(&address).await?;
            }
        }
        if address.id.is_none() && scope != Some(Scope::Project) {
            address = Address::from(&self.only_session(&address).await?);
        }
        Ok(address)
    }

    async fn search_tool(&self, address: &Address, arguments: SearchArguments) -> Result<Value> {
        let address = self.address_for(address, arguments.session.as_deref(), arguments.scope).await?;
        let mut search = Search::new(arguments.query);
        if let Some(max_tokens) = arguments.max_tokens {
            search.max_tokens = max_tokens.min(MAX_SEARCH_TOKENS) as usize;
        }
        if arguments.scope == Some(Scope::Project) {
            search.reach = SearchReach::Project;
        }
        let found = self.search(&address, &search).await?;
        Ok(json!({"matches": found.hits.len(), "text": found.text}))
    }

    async fn read_tool(&self, address: &Address, arguments: ReadArguments) -> Result<Value> {
        let address = self.address_for(address, arguments.session.as_deref(), None).await?;
        let reference = Reference(arguments.reference);
        let offset = usize::try_from(arguments.offset.unwrap_or(0)).unwrap_or(usize::MAX);
        let page = self.read(&address, reference, offset).await?;
        let mut reply = json!(page);
        if let Some(offset) = page.next_offset {
            let mut next = json!({"reference": reference, "offset": offset});
            if let Some(session) = arguments.session {
                next["session"] = session.into();
            }
            reply["next"] = format!("{READ} {next}").into();
        }
        Ok(reply)
    }

    async fn pin_tool(&self, address: &Address, spec: &ToolSpec, arguments: PinArguments) -> Result<Value> {
        let PinArguments { action, text, id, scope, session } = arguments;
        let address = &self.address_for(address, session.as_deref(), scope).await?;
        let implied = if id.is_some() && text.is_some() { PinAction::Replace } else { PinAction::Add };
        let id = || id.ok_or_else(|| spec.missing("id"));
        let replaces = match action.unwrap_or(implied) {
            PinAction::List => {
                let mut pins = self.pins(address).await?;
                pins.iter_mut().for_each(|pin| pin.text = redact(&pin.text).into_owned());
                return Ok(json!({"pins": pins.iter().map(Pin::listing).collect::<Value>()}));
            }
            PinAction::Remove => {
                self.unpin(address, Author::Agent, id()?).await?;
                return Ok(json!({"removed": id()?}));
            }
            PinAction::Replace => Some(id()?),
            PinAction::Add => None,
        };
        let is_project_wide = match (scope, replaces) {
            (None, Some(id)) => {
                let pins = self.pins(address).await?;
                pins.iter().any(|pin| pin.id == id && matches!(pin.scope, PinScope::Project(_)))
            }
            _ => scope == Some(Scope::Project),
        };
        let reach = if is_project_wide { PinReach::Project } else { PinReach::Session };
        let text = text.ok_or_else(|| spec.missing("text"))?;
        let pin = NewPin { author: Author::Agent, replaces, ..NewPin::new(reach, text) };
        Ok(json!({"id": self.pin(address, pin).await?}))
    }
}
