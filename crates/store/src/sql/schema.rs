//! The tables and their version. Add a migration rather than changing a released one.
//!
//! Both databases have the same tables, in `schema_1.sql` and `schema_2.sql`.
//!
//! - Strings are stored as bytes, and long names are indexed by hash. So an id may have any length and any character.
//! - Sessions and pins are JSON. Views and records are compressed with zstd.
//! - Originals are compressed in blocks of about 128 KiB, because one message alone is too short to compress well. The
//!   price is that damage to a block can take all its messages with it.
//! - One original, compressed, must stay under the databases' limit of 1 GB for a value.
//! - A session's record `forks` notes where its tree forks, so that recall need not read every link. It is only a
//!   cache.
//!
//! An archive of format 1 is migrated when it is first opened, in one transaction. If that is killed, nothing has
//! changed, and of several processes one does it while the others wait. Older versions refuse the archive from then on,
//! so upgrade all that share it.
//!
//! Where it cannot be written, as on a read-only disk or a standby, it is read as it is. So is the source of a `copy`.
//!
//! On PostgreSQL, open it once as the role that owns the tables. The new ones get the owner, grants and row security
//! policies of `throughline_records`. If row security binds that role too, or a policy names a column, the migration
//! fails and changes nothing.

use throughline_core::{Error, ErrorKind, Result};

use super::{backend::Backend, format_1, link::Link};

pub(crate) const VERSION: usize = 2;
const MIGRATIONS: [&str; VERSION] = [include_str!("schema_1.sql"), include_str!("schema_2.sql")];
pub(super) const READ_VERSION: &str = "SELECT version FROM throughline_version";

pub(super) fn refuse_newer(version: u64, backend: &dyn Backend) -> Result<()> {
    if version <= VERSION as u64 {
        return Ok(());
    }
    let name = backend.name();
    let message = format!(
        "{name} has format {version}, from a newer version of Throughline; this one reads formats up to {VERSION}, \
         so upgrade it"
    );
    Err(Error::new(ErrorKind::NewerVersion, message))
}

async fn version(link: &mut Link<'_>) -> Result<usize> {
    let exists = link.number(link.backend.dialect().count_version_tables).await? > 0;
    let version = if exists { link.number(READ_VERSION).await? } else { 0 };
    refuse_newer(version, link.backend)?;
    Ok(version as usize)
}

/// Makes a connection ready, and creates the tables in an empty database. Any other is only read.
pub(super) async fn open(link: &mut Link<'_>) -> Result<()> {
    let found = version(link).await?;
    if let Some(prepare) = link.backend.dialect().prepare {
        link.script(prepare).await?;
    }
    if found == 0 { migrate(link).await } else { Ok(()) }
}

/// Brings the database up to date in one transaction.
pub(super) async fn migrate(link: &mut Link<'_>) -> Result<()> {
    let dialect = link.backend.dialect();
    link.script(dialect.begin_sole_write).await?;
    // Another process may have got there first.
    for (step, shared) in MIGRATIONS.into_iter().enumerate().skip(version(link).await?) {
        link.script(&format!("{} {}", dialect.translate(shared), dialect.migrations[step])).await?;
        if step == 1 {
            format_1::upgrade_sessions(link).await?;
        }
        link.script(&format!("UPDATE throughline_version SET version = {}", step + 1)).await?;
    }
    link.script("COMMIT").await.map(drop)
}
