//! What format 1 lacks. It is added by the migration, or while reading an archive that cannot be migrated.

use throughline_core::{Result, Session};

use super::{
    link::Link,
    packing::{from_json, to_json},
};

/// Put before a `SELECT`, this gives it the tables of `schema_2.sql`.
pub(super) const LATER_TABLES: &str = "WITH \
    throughline_erased (id) AS (SELECT slot FROM throughline_records WHERE scope = CAST('forgotten' AS BLOB)), \
    throughline_callers (caller, name) AS (SELECT slot, name FROM throughline_records WHERE scope = CAST('callers' AS BLOB)), \
    throughline_copy (is_copy) AS (SELECT 1 FROM throughline_records WHERE scope = CAST('copy' AS BLOB))";

/// A session's body in format 2, if that differs. Only the look of its id says that we chose it: twelve hex digits.
pub(super) fn upgraded_session(body: &[u8]) -> Option<Vec<u8>> {
    let mut session: Session = from_json(body, "a session").ok()?;
    let id = &session.key.id;
    session.is_unnamed = id.len() == 12 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    if session.is_unnamed { to_json(&session).ok() } else { None }
}

pub(super) async fn upgrade_sessions(link: &mut Link<'_>) -> Result<()> {
    for row in link.query("SELECT archive, body FROM throughline_sessions", &[]).await? {
        if let Some(body) = upgraded_session(row.bytes(1)?) {
            let sql = "UPDATE throughline_sessions SET body = $2 WHERE archive = $1";
            link.query(sql, &[row.bytes(0)?.into(), body.into()]).await?;
        }
    }
    Ok(())
}
