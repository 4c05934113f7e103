//! An agent's requests to its model: how the proxy knows them, and where they go.

use std::{collections::HashMap, ffi::OsString};

use serde_json::Value;
use throughline_core::Transcript;

/// A request's headers, by their names in lower case.
pub type Headers = HashMap<String, String>;

/// How the proxy knows one agent's requests.
#[derive(Debug)]
pub struct Requests {
    /// Whether a request is this agent's.
    pub sent: fn(&Headers) -> bool,
    /// The headers that name the session, the most binding first. Without any, its calls' ids tell the session.
    pub session_headers: &'static [&'static str],
    /// The header that names a subagent within that session.
    pub subagent_header: Option<&'static str>,
    /// The header that names the session whose history a subagent starts with.
    pub parent_header: Option<&'static str>,
    /// How the text starts that it writes anew into its first message at each start.
    pub fresh_context: Option<&'static str>,
    /// The size at which it compacts by itself, unless its user has set another. A log has no headers.
    pub limit: fn(&Transcript, &Headers) -> usize,
    /// What a request is for, given also whether it asks for a stream.
    pub purpose: fn(&Transcript, &Headers, bool) -> Purpose,
    /// A variable that it needs in order to start with another address.
    pub needed_variable: fn() -> Option<(&'static str, &'static str)>,
}

/// What a request is to its session.
#[derive(Debug, PartialEq)]
pub enum Purpose {
    /// The conversation's next step, unless a side prompt ends it.
    Turn,
    /// Its last message asks for a summary.
    Summary,
    /// It has the session's id but none of its history, as a request for a title has.
    Unrelated,
}

/// Finds an agent's gateway, given its settings and its command line.
pub type FindGateway = fn(&Value, &[OsString]) -> Gateway;

/// Where an agent's requests go today, and how it is told another address.
#[derive(Debug, Default)]
pub struct Gateway {
    /// The variable that can hold the address.
    pub variable: &'static str,
    /// The addresses that the user has set, in the order in which the agent looks.
    pub urls: Vec<String>,
    /// The address without any.
    pub makers: &'static str,
    /// Where a sign-in by subscription goes in place of that.
    pub subscription: Option<&'static str>,
    /// A file in its folder from which it loads variables.
    pub env_file: Option<&'static str>,
    /// How it takes an address for one run. `None` if only as any program does.
    pub pointer: Option<Pointer>,
    /// The keys of the setting that holds an address for good.
    pub keys: Vec<String>,
    /// The other settings that it then needs.
    pub companions: Vec<(&'static [&'static str], Value)>,
    /// Why no address should be set for good.
    pub obstacle: Option<String>,
}

/// How an agent takes an address for one run.
#[derive(Debug)]
pub enum Pointer {
    /// In this variable.
    Variable(&'static str),
    /// In the arguments that this makes of a setting's name and the address.
    Arguments(String, fn(&str, &str) -> [String; 2]),
}

/// A variable's value, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    filled(&std::env::var(name).ok()?.into())
}

pub(crate) fn filled(setting: &Value) -> Option<String> {
    Some(setting.as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
}
