//! Finding, changing and forgetting sessions.

use std::collections::HashSet;

use throughline_core::{ArchiveId, Mark, Result, Session, SessionKey};

use super::{
    erased,
    link::{BATCH_VALUES, Link, list},
    now,
    packing::{from_json, hashed, to_json},
    pins,
    wire::{Rows, Value},
};
use crate::rules;

const HAS_KEY: &str = "caller = $1 AND id = $2 AND host = $3";
/// `updated` counts whole seconds, so the time of the commit breaks ties.
const LAST_CHANGED_FIRST: &str = "updated DESC, committed DESC";

fn key_values(key: &SessionKey) -> Vec<Value<'static>> {
    [&key.caller, &key.id, &key.host].map(|name| hashed(name).into()).into()
}

fn parent_value(session: &Session) -> Value<'static> {
    session.parent.as_ref().map_or(Vec::new().into(), |parent| parent.archive.into())
}

pub(super) fn decode(rows: &Rows) -> Result<Vec<Session>> {
    rows.iter().map(|row| from_json(row.bytes(0)?, "a session")).collect()
}

pub(crate) async fn named(link: &mut Link<'_>, key: &SessionKey) -> Result<Option<Session>> {
    let sql = format!("SELECT body FROM throughline_sessions WHERE {HAS_KEY}");
    Ok(decode(&link.query(&sql, &key_values(key)).await?)?.pop())
}

pub(crate) async fn of_caller(link: &mut Link<'_>, caller: &str, id: Option<&str>) -> Result<Vec<Session>> {
    let and_id = if id.is_some() { "AND id = $2" } else { "" };
    let sql = format!("SELECT body FROM throughline_sessions WHERE caller = $1 {and_id} ORDER BY {LAST_CHANGED_FIRST}");
    let values: Vec<Value> = [caller].into_iter().chain(id).map(|name| hashed(name).into()).collect();
    decode(&link.query(&sql, &values).await?)
}

pub(crate) async fn marked(
    link: &mut Link<'_>,
    caller: &str,
    marks: &[Mark],
    limit: usize,
) -> Result<Vec<(usize, Session)>> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for (batch, marks) in marks.chunks(BATCH_VALUES).enumerate() {
        // CROSS JOIN makes SQLite start from the marks, however many sessions there are.
        let sql = format!(
            "WITH wanted (place, mark) AS (VALUES {}) SELECT s.body, CAST(min(place) AS BIGINT) AS first_place \
             FROM wanted CROSS JOIN throughline_marks m CROSS JOIN throughline_sessions s \
             WHERE m.mark = wanted.mark AND s.archive = m.archive AND s.caller = $1 \
             GROUP BY s.archive ORDER BY first_place, {LAST_CHANGED_FIRST} LIMIT $2",
            list(marks.len(), |place| format!("({place}, ${})", place + 3))
        );
        let mut values = vec![hashed(caller).into(), (limit as u64).into()];
        values.extend(marks.iter().map(|mark| Value::from(&mark.0[..])));
        let rows = link.query(&sql, &values).await?;
        for (row, session) in rows.iter().zip(decode(&rows)?) {
            if seen.insert(session.archive) {
                found.push((batch * BATCH_VALUES + row.number(1)? as usize, session));
            }
        }
        if found.len() >= limit {
            break;
        }
    }
    found.truncate(limit);
    Ok(found)
}

/// Stores the session in place of its previous revision.
pub(super) async fn advance(link: &mut Link<'_>, session: &Session) -> Result<()> {
    let sql = if session.revision == 1 {
        "INSERT INTO throughline_sessions (caller, id, host, archive, revision, parent, updated, committed, body) \
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING RETURNING 1"
    } else {
        &format!(
            "UPDATE throughline_sessions SET revision = $5, parent = $6, updated = $7, committed = $8, body = $9 \
             WHERE {HAS_KEY} AND archive = $4 AND revision = $5 - 1 RETURNING 1"
        )
    };
    let mut values = key_values(&session.key);
    values.extend([session.archive.into(), session.revision.into(), parent_value(session)]);
    values.extend([session.updated.into(), now().into(), to_json(session)?.into()]);
    if link.any(sql, &values).await? { Ok(()) } else { Err(rules::conflict()) }
}

pub(crate) async fn forget(link: &mut Link<'_>, sessions: &[Session]) -> Result<Vec<SessionKey>> {
    let mut keys = Vec::new();
    let mut forgotten = HashSet::new();
    let sql =
        format!("DELETE FROM throughline_sessions WHERE {HAS_KEY} AND archive = $4 AND revision = $5 RETURNING 1");
    for session in sessions {
        let mut values = key_values(&session.key);
        values.extend([session.archive.into(), session.revision.into()]);
        if link.any(&sql, &values).await? {
            for table in ["throughline_blocks", "throughline_marks"] {
                link.query(&format!("DELETE FROM {table} WHERE archive = $1"), &[session.archive.into()]).await?;
            }
            pins::remove_where(link, "archive = $1", &[session.archive.into()]).await?;
            erased::add(link, vec![session.archive.0.to_vec()]).await?;
            keys.push(session.key.clone());
            forgotten.insert(session.archive);
        }
    }
    drop_what_quotes(link, &forgotten).await?;
    Ok(keys)
}

/// Drops the views and records of the forgotten sessions and of all their descendants.
async fn drop_what_quotes(link: &mut Link<'_>, forgotten: &HashSet<ArchiveId>) -> Result<()> {
    let mut reached = forgotten.clone();
    let mut pending: Vec<ArchiveId> = forgotten.iter().copied().collect();
    while let Some(archive) = pending.pop() {
        let archive = [archive.into()];
        link.query("DELETE FROM throughline_views WHERE archive = $1", &archive).await?;
        link.query("DELETE FROM throughline_records WHERE scope = $1", &archive).await?;
        for mut child in
            decode(&link.query("SELECT body FROM throughline_sessions WHERE parent = $1", &archive).await?)?
        {
            if reached.insert(child.archive) {
                rules::disinherit(&mut child, |parent| forgotten.contains(&parent));
                let sql = "UPDATE throughline_sessions SET revision = $2, parent = $3, body = $4 WHERE archive = $1";
                let values =
                    [child.archive.into(), child.revision.into(), parent_value(&child), to_json(&child)?.into()];
                link.query(sql, &values).await?;
                pending.push(child.archive);
            }
        }
    }
    Ok(())
}
