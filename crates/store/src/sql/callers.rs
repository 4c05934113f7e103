//! Whose data the archive holds.

use std::collections::BTreeSet;

use throughline_core::{RecordScope, Result};

use super::{link::Link, packing::hashed, pins, records, sessions};

pub(crate) async fn all(link: &mut Link<'_>) -> Result<Vec<String>> {
    let one_of_each = "SELECT (SELECT body FROM throughline_sessions s WHERE s.caller = known.caller LIMIT 1) \
        FROM (SELECT DISTINCT caller FROM throughline_sessions) known";
    let sessions = sessions::decode(&link.query(one_of_each, &[]).await?)?;
    let mut callers: BTreeSet<String> = sessions.into_iter().map(|session| session.key.caller).collect();

    let with_pins = "SELECT name FROM throughline_callers WHERE caller IN (SELECT caller FROM throughline_pins)";
    for row in link.query(with_pins, &[]).await? {
        callers.insert(String::from_utf8_lossy(row.bytes(0)?).into_owned());
    }
    Ok(callers.into_iter().collect())
}

pub(crate) async fn forget(link: &mut Link<'_>, caller: &str) -> Result<()> {
    pins::remove_where(link, "caller = $1 AND archive = $2", &[hashed(caller).into(), pins::NO_ARCHIVE.into()]).await?;
    let scope = records::scope_bytes(&RecordScope::Caller(caller.to_owned()))?;
    link.query("DELETE FROM throughline_records WHERE scope = $1", &[scope.into()]).await?;
    link.query("DELETE FROM throughline_callers WHERE caller = $1", &[hashed(caller).into()]).await.map(drop)
}
