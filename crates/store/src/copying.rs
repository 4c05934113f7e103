//! Moves an archive to another database.

use throughline_core::{Error, Reference, Result, SessionKey};

use crate::{
    Location,
    sql::{self, database::Database},
};

/// What [`copy`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// How many sessions the target now has, of all callers.
    pub sessions: u64,
    /// How many of them were written. An earlier run had copied the others.
    pub written: u64,
    /// How many originals were checked against their digests in the target.
    pub messages: u64,
    /// The originals that do not match theirs, in the source either.
    pub damaged: Vec<(SessionKey, Reference)>,
    /// Whether the source's sessions stayed as they were meanwhile. If not, copy again.
    pub is_current: bool,
}

/// Copies a whole archive between two SQLite or PostgreSQL stores, given by their URLs, and reads every row back.
///
/// The target must be empty, or an earlier copy that nothing else has written to or erased from: then only what differs
/// is written, and what the source has forgotten since goes too. The source may be on a full or read-only disk.
/// `progress` gets how many sessions are done, and of how many.
pub async fn copy(from: &str, to: &str, progress: impl Fn(u64, u64) + Sync) -> Result<Copied> {
    if let Location::Sqlite(path) = Location::of(from)?
        && !path.exists()
    {
        return Err(Error::usage(format!("there is no archive at {} to copy", path.display())));
    }
    let source = match Location::of(from)? {
        #[cfg(feature = "sqlite")]
        Location::Sqlite(path) => crate::sqlite::open_for_reading(path).await,
        _ => database(from).await,
    };
    let source = source.map_err(|error| error.within("the source"))?;
    let target = database(to).await.map_err(|error| error.within("the target"))?;
    sql::copy::copy(&source, &target, &progress).await
}

/// It is not migrated unless it is written, so a source, and a target that is refused, stay as they are.
async fn database(url: &str) -> Result<Database> {
    match Location::of(url)? {
        #[cfg(feature = "sqlite")]
        Location::Sqlite(path) => crate::sqlite::open(path).await,
        #[cfg(feature = "postgres")]
        Location::Postgres => crate::postgres::connect(url).await,
        _ => Err(Error::usage("it must be a database that this build has; write sqlite:PATH or postgres://...")),
    }
}
