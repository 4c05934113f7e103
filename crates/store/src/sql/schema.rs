//! The tables and their version. Add a migration rather than changing a released one.

use throughline_core::{Error, ErrorKind, Result};

use super::{backend::Backend, link::Link};

pub(crate) const VERSION: usize = 1;
const MIGRATIONS: [&str; VERSION] = [include_str!("schema_1.sql")];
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

/// Brings the database up to date. One that is up to date, or newer, is only read.
pub(super) async fn migrate(link: &mut Link<'_>) -> Result<()> {
    let dialect = link.backend.dialect();
    let found = version(link).await?;
    if let Some(prepare) = dialect.prepare {
        link.script(prepare).await?;
    }
    if found == VERSION {
        return Ok(());
    }
    link.script(dialect.begin_sole_write).await?;
    // Another process may have got there first.
    for (step, migration) in MIGRATIONS.into_iter().enumerate().skip(version(link).await?) {
        let translate = |sql: String, &(word, here): &(&str, &str)| sql.replace(word, here);
        let shared = dialect.schema_words.iter().fold(migration.to_owned(), translate);
        let own = dialect.migrations[step];
        link.script(&format!("{shared} {own} UPDATE throughline_version SET version = {}", step + 1)).await?;
    }
    link.script("COMMIT").await.map(drop)
}
