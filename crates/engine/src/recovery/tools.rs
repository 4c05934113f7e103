//! The recovery tools: JSON in, JSON out, the same on every surface.

use serde_json::{Value, json};
use throughline_core::{
    Attachment, Author, Error, ErrorKind, Pin, PinScope, Result, SessionKey, redact,
    tools::{READ, SEARCH},
};

use super::{
    Reach, ToolAccess, ToolSpec,
    arguments::{self, PinAction, PinArguments, Scope},
};
use crate::{Address, Engine, NewPin, PinReach, session::project::is_within};

/// What a recovery tool answers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolReply {
    /// An object. On failure it has `error`, which says what would have been right.
    pub json: Value,
    /// The pictures and documents to show the model after it, if the access [carries](ToolAccess::carries) those.
    pub attachments: Vec<Attachment>,
    /// Why it failed, if it did.
    pub failure: Option<ErrorKind>,
}

impl ToolReply {
    /// Its JSON, with any attachments under the key `attachments`.
    pub fn into_json(mut self) -> Value {
        if !self.attachments.is_empty() {
            self.json["attachments"] = json!(self.attachments);
        }
        self.json
    }
}

impl From<Error> for ToolReply {
    fn from(error: Error) -> Self {
        Self { json: json!({"error": error.to_string()}), attachments: Vec::new(), failure: Some(error.kind()) }
    }
}

impl Engine {
    /// Runs one of [`ToolSpec::all`], confined to the current branch of the session at the address. A failure is a
    /// reply too, since it is the model that must act on it.
    pub async fn tool(&self, address: &Address, name: &str, arguments: &Value) -> ToolReply {
        self.tool_with(ToolAccess::default(), address, name, arguments).await
    }

    /// Runs one of the tools that `access` [allows](ToolSpec::allowed_by). No arguments take it beyond that reach.
    pub async fn tool_with(&self, access: ToolAccess, address: &Address, name: &str, arguments: &Value) -> ToolReply {
        self.run_tool(access, address, name, arguments).await.unwrap_or_else(ToolReply::from)
    }

    async fn run_tool(
        &self,
        access: ToolAccess,
        address: &Address,
        name: &str,
        arguments: &Value,
    ) -> Result<ToolReply> {
        let reach = access.reach;
        if address.id.is_none() && !reach.covers_other_sessions() {
            return Err(Error::usage("a confined tool needs a session; name one"));
        }
        let specs = ToolSpec::allowed_by(access);
        let Some(spec) = specs.iter().find(|spec| spec.name == name) else {
            let names: Vec<_> = specs.iter().map(|spec| spec.name).collect();
            return Err(Error::usage(format!("unknown tool {name:?}; the tools are {}", names.join(", "))));
        };
        let json = match name {
            SEARCH => self.search_tool(access, address, spec, arguments::parse(spec, arguments)?, arguments).await?,
            READ => return self.read_tool(access, address, spec, arguments::parse(spec, arguments)?).await,
            _ => self.pin_tool(reach, address, spec, arguments::parse(spec, arguments)?).await?,
        };
        Ok(ToolReply { json, attachments: Vec::new(), failure: None })
    }

    /// The session that the model named, else its own, else the only one that it can mean.
    pub(super) async fn address_for(
        &self,
        reach: Reach,
        own: &Address,
        named: Option<&str>,
        scope: Option<Scope>,
    ) -> Result<Address> {
        let key = match other_session(own, named) {
            Some(id) => self.session_within(reach, own, id).await?,
            _ if own.id.is_some() || scope == Some(Scope::Project) => return Ok(own.clone()),
            _ => {
                if reach == Reach::Project {
                    // Without a folder, every session of the caller would be a choice.
                    self.project_of(own).await?;
                }
                self.only_session(own).await?
            }
        };
        Ok(Address { project: own.project.clone(), ..Address::from(&key) })
    }

    /// The session that a model names. One beyond its reach gets the same answer as one that does not exist.
    #[doc(hidden)]
    pub async fn session_within(&self, reach: Reach, own: &Address, id: &str) -> Result<SessionKey> {
        let mut sessions = self.store.sessions(&own.caller, Some(id)).await?;
        if reach == Reach::Project {
            let project = self.project_of(own).await?;
            sessions.retain(|session| is_within(session.project.as_deref(), &project));
        }
        // A project's search also shows sessions of other hosts, so the host only settles a tie.
        let of_own_host = sessions.iter().find(|session| own.host.as_ref() == Some(&session.key.host));
        match (of_own_host, sessions.as_slice()) {
            (Some(session), _) | (None, [session]) => Ok(session.key.clone()),
            (None, []) => {
                Err(Error::new(ErrorKind::NoSession, format!("there is no session {id:?} in this {}", reach.name())))
            }
            (None, _) => {
                Err(Error::new(ErrorKind::Ambiguous, format!("several hosts have a session {id:?}; name one")))
            }
        }
    }

    async fn pin_tool(&self, reach: Reach, own: &Address, spec: &ToolSpec, arguments: PinArguments) -> Result<Value> {
        let PinArguments { action, text, id, scope, session } = arguments;
        let address = &self.address_for(reach, own, session.as_deref(), scope).await?;
        let known = match id {
            Some(id) => self.pins(address).await?.into_iter().find(|pin| pin.id == id),
            None => None,
        };
        if let Some(pin) = &known
            && !self.holds_only_within(reach, address, pin).await?
        {
            let problem = format!("pin {} also holds in other conversations, so it cannot be changed here", pin.id);
            return Err(Error::usage(problem));
        }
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
            (None, Some(_)) => known.is_some_and(|pin| matches!(pin.scope, PinScope::Project(_))),
            _ => scope == Some(Scope::Project),
        };
        let reach = if is_project_wide { PinReach::Project } else { PinReach::Session };
        let text = text.ok_or_else(|| spec.missing("text"))?;
        let pin = NewPin { author: Author::Agent, replaces, ..NewPin::new(reach, text) };
        Ok(json!({"id": self.pin(address, pin).await?}))
    }

    /// Whether changing a pin leaves alone what sessions beyond the reach see.
    async fn holds_only_within(&self, reach: Reach, address: &Address, pin: &Pin) -> Result<bool> {
        Ok(match (reach, &pin.scope) {
            (Reach::Archive, _) | (Reach::Project, PinScope::Session(_)) => true,
            (Reach::Project, PinScope::Project(folder)) => is_within(Some(folder), &self.project_of(address).await?),
            (_, PinScope::Session(archive)) => *archive == self.session(address).await?.archive,
            _ => false,
        })
    }
}

/// The session that a model named, unless that is its own.
pub(super) fn other_session<'a>(own: &Address, named: Option<&'a str>) -> Option<&'a str> {
    named.filter(|id| !id.is_empty() && own.id.as_deref() != Some(id))
}
