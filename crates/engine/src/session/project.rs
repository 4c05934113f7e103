//! The folder that a session works in.

use std::path::Path;

use throughline_core::{Error, Result};

use crate::{Address, Engine};

/// Whether a session that works in `folder` belongs to `project`.
pub(crate) fn is_within(folder: Option<&str>, project: &str) -> bool {
    folder.is_some_and(|folder| Path::new(folder).starts_with(project))
}

impl Engine {
    /// The folder of the session at the address, else the address's own.
    pub(crate) async fn project_of(&self, address: &Address) -> Result<String> {
        let of_session = match address.id {
            Some(_) => self.session(address).await?.project,
            None => None,
        };
        let unknown = || Error::usage("no project folder is known here; use the scope session");
        of_session.or_else(|| address.project.clone()).ok_or_else(unknown)
    }
}
