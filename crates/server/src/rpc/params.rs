//! Which keys each method takes, and how they are read.

use std::{collections::BTreeMap, str::FromStr};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use throughline_core::{Error, Result, Transcript, json};
use throughline_engine::{Address, Matching, Settings, Tenant};
use throughline_formats::{read, read_list, read_request};

/// Each key of a request's `params`, with its JSON.
pub(super) type Given<'a> = BTreeMap<String, &'a RawValue>;
type Keys = &'static [&'static str];

const ADDRESS: Keys = &["session", "host", "project", "caller", "end_user", "fail_fast"];
const ACCESS: Keys = &["reach", "may_pin", "earlier_chats", "confined"];
const HISTORY: Keys = &["request", "format"];
const SETTINGS: Keys = &[
    "policy", "budget", "window", "trigger", "result_cap", "recall", "focus", "reserved", "keep_reasoning", "notes",
    "read_only_tools", "keep_pictures", "show_pins", "adds_tools", "may_raise_budget", "compact_at",
];
const PLACE: Keys = &["parent", "whole", "sliding"];

const METHODS: &[(&str, &[Keys])] = &[
    ("hello", &[&["concurrent", "linger"]]),
    ("tools", &[ACCESS]),
    ("tool", &[&["name", "arguments", "view", "leaf", "attachments"], ACCESS, ADDRESS]),
    (
        "prepare",
        &[HISTORY, ADDRESS, PLACE, &["to", "dry_run", "by_index", "skip_forgotten", "anew", "unarchived"], SETTINGS],
    ),
    ("status", &[HISTORY, ADDRESS, PLACE, SETTINGS]),
    ("observe", &[&["view", "usage", "overflow", "error"], ADDRESS]),
    ("ask_note", &[HISTORY, ADDRESS, PLACE, &["skip_forgotten"], SETTINGS]),
    ("note", &[&["id", "text", "usage"], ADDRESS]),
    ("ingest", &[HISTORY, ADDRESS, PLACE, &["skip_forgotten"]]),
    ("recall", &[&["prompt"], ADDRESS]),
    ("search", &[&["query", "scope", "max_tokens"], ADDRESS]),
    ("read", &[&["reference", "offset"], ADDRESS]),
    ("export", &[&["to"], ADDRESS]),
    ("sessions", &[&["host", "caller", "end_user"]]),
    ("pins", &[ADDRESS]),
    ("pin", &[&["text", "scope"], ADDRESS]),
    ("unpin", &[&["id"], ADDRESS]),
    ("forget", &[&["older_than", "all"], ADDRESS]),
    ("maintain", &[&["caller", "end_user"]]),
    ("convert", &[HISTORY, &["to"]]),
    ("check", &[HISTORY]),
];

pub(super) fn methods() -> Vec<&'static str> {
    METHODS.iter().map(|(name, _)| *name).collect()
}

/// A request's parameters, checked against its method's keys. A history stays unparsed until it is needed.
pub(super) struct Params<'a> {
    method: &'static str,
    keys: &'static [Keys],
    given: Given<'a>,
}

impl<'a> Params<'a> {
    pub fn of(method: &str, given: Given<'a>) -> Result<Self> {
        let unknown = || Error::usage(format!("unknown method {method:?}; the methods are {}", methods().join(", ")));
        let &(method, keys) = METHODS.iter().find(|(name, _)| *name == method).ok_or_else(unknown)?;
        let params = Self { method, keys, given };
        match params.given.keys().find(|key| !keys.iter().any(|group| group.contains(&key.as_str()))) {
            Some(key) => Err(params.wrong(&format!("unknown key {key:?}"))),
            None => Ok(params),
        }
    }

    pub fn method(&self) -> &'static str {
        self.method
    }

    pub fn wrong(&self, problem: &str) -> Error {
        let keys = if self.keys.is_empty() { "nothing".to_owned() } else { self.keys.concat().join(", ") };
        Error::usage(format!("{problem}; {} takes {keys}", self.method))
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// A key's value, with `null` for none. `shape` says what would be right.
    pub fn value<T: DeserializeOwned>(&self, key: &str, shape: &str) -> Result<Option<T>> {
        let json = self.given.get(key).map_or("null", |json| json.get());
        json::parse(json).map_err(|_| self.wrong(&format!("{key} must be {shape}")))
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.value(key, "a string")
    }

    pub fn number(&self, key: &str) -> Result<Option<usize>> {
        Ok(self.value::<u32>(key, "a whole number from 0 to 4 billion")?.map(|number| number as usize))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.value(key, "true or false")
    }

    pub fn named<T: FromStr<Err = Error>>(&self, key: &str) -> Result<Option<T>> {
        self.text(key)?.map(|name| name.parse()).transpose()
    }

    /// One of `choices` by its name, or the first.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let given = self.text(key)?;
        let chosen = choices.iter().find(|(name, _)| given.as_ref().is_none_or(|given| given == name));
        chosen.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.wrong(&format!("{key} must be one of {}", names.join(", ")))
        })
    }

    /// A key that must be there, as `read` reads it.
    pub fn needed<T>(&self, key: &str, read: impl Fn(&Self, &str) -> Result<Option<T>>) -> Result<T> {
        read(self, key)?.ok_or_else(|| self.wrong(&format!("{key} is missing")))
    }

    /// The history, as it was given.
    pub fn request_json(&self) -> Result<&'a str> {
        self.needed("request", |_, key| Ok(self.given.get(key).map(|json| json.get())))
    }

    pub fn transcript(&self) -> Result<Transcript> {
        let json = self.request_json()?.as_bytes();
        let transcript = match self.named("format")? {
            Some(format) if json.starts_with(b"[") => read_list(format, json),
            Some(format) => read_request(format, json),
            None => read(json),
        };
        transcript.map_err(|error| error.within("request"))
    }

    pub fn address(&self, default: &Address) -> Result<Address> {
        let mut address = default.clone();
        address.id = self.text("session")?.or(address.id);
        address.host = self.text("host")?.or(address.host);
        address.project = self.text("project")?.or(address.project);
        address.parent = self.text("parent")?;
        if self.flag("sliding")? == Some(true) {
            address.matching = Some(Matching::Sliding);
        } else if self.flag("whole")? == Some(true) {
            address.matching = Some(Matching::Strict);
        }
        Ok(self.tenant(&Tenant::from_name(&default.caller))?.at(&address))
    }

    /// Whose archive the request is about. A server that was started for one tenant serves only what that includes.
    fn tenant(&self, bound: &Tenant) -> Result<Tenant> {
        let mut tenant = bound.clone();
        if let Some(caller) = self.text("caller")? {
            // An application's missing name must not open the archive of the local user.
            if caller.trim().is_empty() {
                return Err(self.wrong("caller cannot be blank"));
            }
            if Tenant::from_name(&caller).end_user.is_some() {
                return Err(self.wrong("caller must be a name of one line; give a user as end_user"));
            }
            tenant.caller = caller;
        }
        if let Some(end_user) = self.text("end_user")? {
            tenant = tenant.with_end_user(&end_user)?;
        }
        if *bound != Tenant::default() && !bound.includes(&tenant) {
            return Err(self.wrong(&format!("this server is bound to {bound}")));
        }
        Ok(tenant)
    }

    pub fn settings(&self, default: &Settings) -> Result<Settings> {
        let mut settings = default.clone();
        settings.policy = self.named("policy")?.unwrap_or(settings.policy);
        settings.budget = self.number("budget")?.or(settings.budget);
        settings.window = self.number("window")?.filter(|&window| window > 0).or(settings.window);
        let compact_at = match self.number("compact_at") {
            Ok(tokens) => tokens.map(|tokens| tokens.to_string().parse()).transpose()?,
            Err(_) => self.named("compact_at")?,
        };
        settings.compact_at = compact_at.or(settings.compact_at);
        settings.trigger = match self.text("trigger")?.as_deref() {
            Some("now") => None,
            _ => self.named("trigger").map_err(|error| Error::usage(format!("{error}, or now")))?.or(settings.trigger),
        };
        settings.result_cap = self.number("result_cap")?.or(settings.result_cap).filter(|&cap| cap > 0);
        settings.recall = self.flag("recall")?.unwrap_or(settings.recall);
        settings.notes = self.flag("notes")?.unwrap_or(settings.notes);
        settings.focus = self.text("focus")?.or(settings.focus);
        settings.reserved = self.number("reserved")?.unwrap_or(settings.reserved);
        settings.keep_reasoning = self.flag("keep_reasoning")?.unwrap_or(settings.keep_reasoning);
        settings.keep_pictures = self.number("keep_pictures")?.or(settings.keep_pictures);
        settings.show_pins = self.flag("show_pins")?.unwrap_or(settings.show_pins);
        settings.adds_tools = self.flag("adds_tools")?.unwrap_or(settings.adds_tools);
        settings.may_raise_budget = self.flag("may_raise_budget")?.unwrap_or(settings.may_raise_budget);
        let read_only_tools: Option<Vec<String>> = self.value("read_only_tools", "a list of names")?;
        settings.cues = settings.cues.with_read_only_tools(read_only_tools.unwrap_or_default());
        Ok(settings)
    }
}
