//! The tables and their version. Add a migration rather than changing a released one.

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
