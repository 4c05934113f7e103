use std::fmt;

use serde::Serialize;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A result does not directly follow a call of its id.
    OrphanResult,
    /// A call's result does not directly follow it.
    DeadCall,
    /// A call's id is repeated or malformed.
    CallId,
    /// Arguments are not a JSON object.
    Arguments,
    /// A block, a message or the list is empty.
    Blank,
    /// Reasoning cannot be sent as it is.
    Reasoning,
    /// A message has a role that cannot stand there.
    Role,
    /// A block cannot stand there.
    Block,
    /// The request's other fields are at fault.
    Request,
}

/// One reason for which a provider would refuse a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// The message concerned, counted from 1 after the leading instructions, as references are.
    pub message: Option<usize>,
    /// What is wrong, in words. It holds no conversation text.
    pub detail: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message {
            Some(message) => write!(formatter, "message {message}: {}", self.detail),
            None => formatter.write_str(&self.detail),
        }
    }
}
