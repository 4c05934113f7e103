//! The folder that a session works in.

use std::path::Path;

use throughline_core::{Error, Result};

use crate::{Address, Engine};

/// Whether a session that works in `folder` belongs to `project`.
pub(crate) fn is_within(folder: Option<&str>, project: &str) -> bool {
    // A client on Windows can use an archive on another system, where `Path` knows no backslash.
    let with_slashes = |path: &str| if path.starts_with('/') { path.to_owned() } else { path.replace('\\', "/") };
    folder.is_some_and(|folder| Path::new(&with_slashes(folder)).starts_with(with_slashes(project)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_of_windows_is_within_those_above_it() {
        assert!(is_within(Some(r"C:\Work\shop\api"), r"C:\Work\shop"));
        assert!(is_within(Some(r"\\files\team\shop"), r"\\files\team\"));
        assert!(!is_within(Some(r"C:\Work\shop-old"), r"C:\Work\shop"));
        assert!(!is_within(Some(r"/srv/shop\api"), "/srv/shop"));
    }
}
