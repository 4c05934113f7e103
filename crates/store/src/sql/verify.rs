//! Looks for damage, a session at a time, while others go on working.

use throughline_core::{Maintenance, Pin, RecordScope, Reference, Result, Session, ViewId};

use super::{
    backend::Access::Read,
    database::Database,
    history,
    link::Link,
    packing::{Unpacker, damaged, from_json},
    records, sessions, upkeep,
};

pub(crate) async fn all(database: &Database) -> Result<Maintenance> {
    let mut report = Maintenance::default();
    for session in database.transact(Read, |link| Box::pin(structure(link))).await? {
        let session = &session;
        let found = database.transact(Read, |link| Box::pin(one(link, session))).await?;
        report.verified += found.verified;
        report.damaged.extend(found.damaged);
    }
    Ok(report)
}

/// Checks the database's own pages and the pins, and gives the sessions.
async fn structure(link: &mut Link<'_>) -> Result<Vec<Session>> {
    if let Some(count_faults) = link.backend.dialect().count_faults
        && link.number(count_faults).await? > 0
    {
        return Err(damaged("a page of its database"));
    }
    for row in link.query("SELECT body FROM throughline_pins", &[]).await? {
        from_json::<Pin>(row.bytes(0)?, "a pin")?;
    }
    sessions::decode(&link.query("SELECT body FROM throughline_sessions ORDER BY committed", &[]).await?)
}

pub(super) async fn one(link: &mut Link<'_>, listed: &Session) -> Result<Maintenance> {
    let mut report = Maintenance::default();
    // It may have changed, or gone, since it was listed.
    let Some(session) = sessions::named(link, &listed.key).await? else { return Ok(report) };
    let sql = "SELECT newest, directory, body FROM throughline_blocks WHERE archive = $1 AND newest > $2 \
        ORDER BY newest LIMIT 64";
    let mut unpacker = Unpacker::default();
    let mut after = 0;
    while let rows @ [_, ..] = &link.query(sql, &[session.archive.into(), after.into()]).await?[..] {
        for row in rows {
            after = row.number(0)?;
            let (intact, broken) = upkeep::check(Reference(after), row.bytes(1)?, row.bytes(2)?, &mut unpacker);
            report.verified += (intact.len() + broken.len()) as u64;
            report.damaged.extend(broken.into_iter().map(|reference| (session.key.clone(), reference)));
        }
    }
    if report.verified < session.messages && report.damaged.is_empty() {
        return Err(damaged(format_args!("a part of the session {:?}", session.key.id)));
    }
    history::views(link, session.archive, &(ViewId(0)..=ViewId(u64::MAX))).await?;
    records::read(link, &RecordScope::Session(session.archive), "").await?;
    Ok(report)
}
