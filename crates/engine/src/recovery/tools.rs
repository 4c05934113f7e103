//! The recovery tools: JSON in, JSON out, the same on every surface.

use serde_json::{Map, Value, json};
use throughline_core::{
    Author, Error, ErrorKind, Pin, PinScope, Reference, Result,
    internal::{
        tools::{PIN, READ, SEARCH},
        usage,
    },
    redact,
};

use super::{Search, SearchReach, ToolSpec};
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

impl From<Error> for ToolReply {
    fn from(error: Error) -> Self {
        Self { json: json!({"error": error.to_string()}), failure: Some(error.kind()) }
    }
}

/// Arguments that were checked against a tool's keys.
struct Arguments<'a> {
    spec: &'a ToolSpec,
    given: &'a Map<String, Value>,
}

impl<'a> Arguments<'a> {
    fn checked(spec: &'a ToolSpec, given: &'a Value) -> Result<Self> {
        static NONE: std::sync::LazyLock<Map<String, Value>> = std::sync::LazyLock::new(Map::new);
        let arguments = Self { spec, given: given.as_object().unwrap_or(&NONE) };
        if !given.is_object() && !given.is_null() {
            return Err(arguments.wrong("the arguments must be a JSON object"));
        }
        match arguments.given.keys().find(|key| spec.parameters["properties"].get(key.as_str()).is_none()) {
            Some(key) => Err(arguments.wrong(&format!("unknown key {key:?}"))),
            None => Ok(arguments),
        }
    }

    fn wrong(&self, problem: &str) -> Error {
        usage(format!("{problem}; {}", self.spec.usage()))
    }

    fn needed<T>(&self, key: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.wrong(&format!("{key} is missing")))
    }

    fn text(&self, key: &str) -> Result<Option<&'a str>> {
        let choices = self.spec.parameters["properties"][key]["enum"].as_array();
        match self.given.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(value @ Value::String(text)) if choices.is_none_or(|choices| choices.contains(value)) => {
                Ok(Some(text))
            }
            Some(_) => Err(self.wrong(&format!("{key} has a wrong value"))),
        }
    }

    /// Models often quote a number, or copy a reference with its `#`.
    fn number(&self, key: &str) -> Result<Option<u64>> {
        let number = match self.given.get(key) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::String(text)) => text.parse().ok().map(|Reference(number)| number),
            Some(value) => value.as_u64(),
        };
        number.map(Some).ok_or_else(|| self.wrong(&format!("{key} must be a whole number, not below 0")))
    }
}

impl Engine {
    /// Runs a recovery tool. A failure is a reply too, since it is the model that must act on it.
    pub async fn tool(&self, address: &Address, name: &str, arguments: &Value) -> ToolReply {
        self.run_tool(address, name, arguments)
            .await
            .map_or_else(ToolReply::from, |json| ToolReply { json, failure: None })
    }

    async fn run_tool(&self, address: &Address, name: &str, arguments: &Value) -> Result<Value> {
        let specs = if address.branch.is_some() { ToolSpec::confined() } else { ToolSpec::all() };
        let unknown = || usage(format!("unknown tool {name:?}; use {SEARCH}, {READ} or {PIN}"));
        let arguments =
            Arguments::checked(specs.iter().find(|spec| spec.name == name).ok_or_else(unknown)?, arguments)?;
        let mut address = address.clone();
        if let Some(id) = arguments.text("session")?.filter(|id| !id.is_empty() && address.id.as_deref() != Some(id)) {
            address.id = Some(id.to_owned());
            // A project's search also shows sessions of other hosts.
            if self.session(&address).await.is_err() {
                address.host = None;
                self.session(&address).await?;
            }
        }
        let project_wide = arguments.text("scope")? == Some("project");
        if address.id.is_none() && !project_wide {
            address = Address::from(&self.only_session(&address).await?);
        }
        match name {
            SEARCH => self.search_tool(&address, &arguments, project_wide).await,
            READ => self.read_tool(&address, &arguments).await,
            _ => self.pin_tool(&address, &arguments, project_wide).await,
        }
    }

    async fn search_tool(&self, address: &Address, arguments: &Arguments<'_>, project_wide: bool) -> Result<Value> {
        let mut search = Search::new(arguments.needed("query", arguments.text("query")?)?);
        search.max_tokens =
            arguments.number("max_tokens")?.map_or(search.max_tokens, |most| most.min(MAX_SEARCH_TOKENS) as usize);
        search.reach = if project_wide { SearchReach::Project } else { SearchReach::Session };
        let found = self.search(address, &search).await?;
        Ok(json!({"matches": found.hits.len(), "text": found.text}))
    }

    async fn read_tool(&self, address: &Address, arguments: &Arguments<'_>) -> Result<Value> {
        let reference = Reference(arguments.needed("reference", arguments.number("reference")?)?);
        let offset = usize::try_from(arguments.number("offset")?.unwrap_or(0)).unwrap_or(usize::MAX);
        let page = self.read(address, reference, offset).await?;
        let mut reply = json!(page);
        if let Some(offset) = page.next_offset {
            let mut next = json!({"reference": reference, "offset": offset});
            if let Some(session) = arguments.text("session")? {
                next["session"] = session.into();
            }
            reply["next"] = format!("{READ} {next}").into();
        }
        Ok(reply)
    }

    async fn pin_tool(&self, address: &Address, arguments: &Arguments<'_>, project_wide: bool) -> Result<Value> {
        let (id, text) = (arguments.number("id")?, arguments.text("text")?);
        let mut reach = if project_wide { PinReach::Project } else { PinReach::Session };
        match arguments.text("action")?.unwrap_or(if id.is_some() && text.is_some() { "replace" } else { "add" }) {
            "list" => {
                let mut pins = self.pins(address).await?;
                pins.iter_mut().for_each(|pin| pin.text = redact(&pin.text).into_owned());
                Ok(json!({"pins": pins.iter().map(Pin::listing).collect::<Value>()}))
            }
            "remove" => {
                let id = arguments.needed("id", id)?;
                self.unpin(address, Author::Agent, id).await?;
                Ok(json!({"removed": id}))
            }
            action => {
                let replaces = if action == "replace" { Some(arguments.needed("id", id)?) } else { None };
                if replaces.is_some() && arguments.text("scope")?.is_none() {
                    let in_project = |pin: &Pin| Some(pin.id) == id && matches!(pin.scope, PinScope::Project(_));
                    if self.pins(address).await?.iter().any(in_project) {
                        reach = PinReach::Project;
                    }
                }
                let pin =
                    NewPin { author: Author::Agent, replaces, ..NewPin::new(reach, arguments.needed("text", text)?) };
                Ok(json!({"id": self.pin(address, pin).await?}))
            }
        }
    }
}
