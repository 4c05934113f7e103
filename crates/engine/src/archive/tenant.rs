//! Whose archive it is: a caller's, or that of one of the caller's end users.

use std::fmt;

use throughline_core::{Error, Result};

use crate::{Address, Engine};

/// No caller of an access token has it in their name, so none can be taken for another's end user.
const SEPARATOR: char = '\n';
const MAX_END_USER_BYTES: usize = 200;

/// The owner of an archive. The default is the local user.
///
/// ```
/// use throughline_engine::{Address, Tenant};
///
/// let backend = Tenant::caller("shop");
/// let customer = backend.with_end_user("4711")?;
/// let mut address = Address::default();
/// address.caller = customer.name();
/// assert!(backend.includes(&Tenant::from_name(&address.caller)));
/// # Ok::<(), throughline_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Tenant {
    /// Empty for the local user.
    pub caller: String,
    /// One of the caller's own users.
    pub end_user: Option<String>,
}

impl Tenant {
    /// A caller itself.
    pub fn caller(caller: impl Into<String>) -> Self {
        Self { caller: caller.into(), end_user: None }
    }

    /// An end user of the same caller.
    pub fn with_end_user(&self, name: &str) -> Result<Self> {
        if name.trim().is_empty() || name.len() > MAX_END_USER_BYTES || name.contains(char::is_control) {
            let message = format!("an end user's name takes 1 to {MAX_END_USER_BYTES} bytes, and no control character");
            return Err(Error::usage(message));
        }
        Ok(Self { caller: self.caller.clone(), end_user: Some(name.to_owned()) })
    }

    /// What [`Address::caller`] holds for this tenant.
    pub fn name(&self) -> String {
        match &self.end_user {
            Some(end_user) => format!("{}{SEPARATOR}{end_user}", self.caller),
            None => self.caller.clone(),
        }
    }

    /// The reverse of [`name`](Self::name).
    pub fn from_name(name: &str) -> Self {
        match name.split_once(SEPARATOR) {
            Some((caller, end_user)) => Self { caller: caller.to_owned(), end_user: Some(end_user.to_owned()) },
            None => Self::caller(name),
        }
    }

    /// Whether `other` is this tenant, or one of its end users.
    pub fn includes(&self, other: &Self) -> bool {
        self == other || (self.end_user.is_none() && self.caller == other.caller)
    }

    /// The same address in this tenant's archive.
    pub fn at(&self, address: &Address) -> Address {
        Address { caller: self.name(), ..address.clone() }
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.caller.as_str(), &self.end_user) {
            ("", None) => write!(formatter, "the local user"),
            ("", Some(end_user)) => write!(formatter, "end user {end_user}"),
            (caller, None) => write!(formatter, "caller {caller}"),
            (caller, Some(end_user)) => write!(formatter, "caller {caller}, end user {end_user}"),
        }
    }
}

impl Engine {
    /// Everyone who has a session or a pin, in order.
    pub async fn tenants(&self) -> Result<Vec<Tenant>> {
        let mut tenants: Vec<_> = self.store.callers().await?.iter().map(|name| Tenant::from_name(name)).collect();
        tenants.sort_unstable();
        Ok(tenants)
    }
}
