//! Copies an archive row by row, so that revisions, pins' ids and times stay as they are.

use std::collections::{HashMap, HashSet};

use throughline_core::{ArchiveId, Error, ErrorKind, Result, Session};

use super::{
    backend::Access::{Read, SoleWrite},
    database::Database,
    link::Link,
    notes,
    packing::from_json,
    verify,
    wire::Value,
};
use crate::Copied;

struct Table {
    name: &'static str,
    /// The column that names the session, or whatever else a row belongs to.
    owner: &'static str,
    /// The key within one owner comes first.
    columns: &'static [&'static str],
}

/// The columns that hold integers. In the sessions' table, `id` is a hash.
const NUMBERS: &[&str] = &["revision", "updated", "committed", "newest", "id"];

const SESSIONS: Table = Table {
    name: "throughline_sessions",
    owner: "archive",
    columns: &["archive", "caller", "id", "host", "parent", "revision", "updated", "committed", "body"],
};
const RECORDS: Table =
    Table { name: "throughline_records", owner: "scope", columns: &["slot", "scope", "name", "body"] };
const PINS: Table = Table { name: "throughline_pins", owner: "archive", columns: &["id", "caller", "archive", "body"] };
const TABLES: [Table; 6] = [
    SESSIONS,
    Table { name: "throughline_blocks", owner: "archive", columns: &["newest", "archive", "directory", "body"] },
    Table { name: "throughline_views", owner: "archive", columns: &["id", "archive", "body"] },
    Table { name: "throughline_marks", owner: "archive", columns: &["mark", "archive"] },
    RECORDS,
    PINS,
];

/// All that has one owner, table by table.
type Part = Vec<Vec<Vec<Value<'static>>>>;

/// What an archive holds, without reading it.
struct Inventory {
    /// Each session, with the time of its last commit.
    sessions: HashMap<ArchiveId, (Session, u64)>,
    /// The owners of what belongs to no session: callers, the store itself, and nobody for wider pins.
    other_owners: HashSet<Vec<u8>>,
    last_pin: u64,
    is_copy: bool,
}

pub(crate) async fn copy(from: &Database, to: &Database, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<Copied> {
    let source = from.transact(Read, |link| Box::pin(inventory(link))).await?;
    let target = to.transact(Read, |link| Box::pin(inventory(link))).await?;
    let extra: Vec<ArchiveId> =
        target.sessions.keys().filter(|id| !source.sessions.contains_key(id)).copied().collect();
    let forgotten = from.transact(Read, |link| Box::pin(notes::forgotten(link, &extra))).await?;
    check_target(&source, &target, extra.len() - forgotten.len())?;
    to.transact(SoleWrite, |link| Box::pin(begin(link, source.last_pin))).await?;

    // What the source no longer has goes first, since a new session can have its name.
    let mut owners: Vec<Vec<u8>> = forgotten.iter().map(|id| id.0.to_vec()).collect();
    owners.extend(source.other_owners.union(&target.other_owners).cloned());
    for owner in &owners {
        transfer(from, to, owner).await?;
    }

    let mut copied = Copied::default();
    let mut sessions: Vec<_> = source.sessions.values().collect();
    sessions.sort_unstable_by_key(|(_, committed)| *committed);
    for (session, _) in sessions {
        copied.written += u64::from(transfer(from, to, &session.archive.0).await?);
        let found = to.transact(Read, |link| Box::pin(verify::one(link, session))).await?;
        copied.sessions += 1;
        copied.messages += found.verified;
        copied.damaged.extend(found.damaged);
        progress(copied.sessions, source.sessions.len() as u64);
    }
    to.erase_traces().await?;

    let now = from.transact(Read, |link| Box::pin(inventory(link))).await?;
    copied.is_current = now.sessions == source.sessions && now.last_pin == source.last_pin;
    Ok(copied)
}

/// Refuses a target in which a copy would replace something.
fn check_target(source: &Inventory, target: &Inventory, unknown_sessions: usize) -> Result<()> {
    let is_empty = target.sessions.is_empty() && target.last_pin == 0;
    let is_ahead = |(id, (_, committed)): (&ArchiveId, &(Session, u64))| {
        source.sessions.get(id).is_some_and(|(_, original)| committed > original)
    };
    let was_used = unknown_sessions > 0 || target.last_pin > source.last_pin || target.sessions.iter().any(is_ahead);
    if is_empty || (target.is_copy && !was_used) {
        return Ok(());
    }
    let message = "the target holds sessions or pins that did not come from this archive; nothing was changed, so copy \
        to a new file or an empty database";
    Err(Error::new(ErrorKind::Conflict, message))
}

async fn inventory(link: &mut Link<'_>) -> Result<Inventory> {
    let mut sessions = HashMap::new();
    for row in link.query("SELECT body, committed FROM throughline_sessions", &[]).await? {
        let session: Session = from_json(row.bytes(0)?, "a session")?;
        sessions.insert(session.archive, (session, row.number(1)?));
    }
    let mut other_owners = HashSet::from([super::pins::NO_ARCHIVE.to_vec()]);
    for row in link.query("SELECT DISTINCT scope FROM throughline_records WHERE length(scope) <> 16", &[]).await? {
        other_owners.insert(row.bytes(0)?.to_vec());
    }
    let is_copy = other_owners.remove(notes::COPY);
    let last_pin = link.number("SELECT id FROM throughline_last_pin").await?;
    Ok(Inventory { sessions, other_owners, last_pin, is_copy })
}

async fn begin(link: &mut Link<'_>, last_pin: u64) -> Result<()> {
    notes::add(link, notes::COPY, &[], &[]).await?;
    link.query("UPDATE throughline_last_pin SET id = $1", &[last_pin.into()]).await.map(drop)
}

/// Makes the target's part the source's, in one transaction, and says whether that changed it.
async fn transfer(from: &Database, to: &Database, owner: &[u8]) -> Result<bool> {
    let part = &from.transact(Read, |link| Box::pin(read(link, owner))).await?;
    let is_there = async || Ok::<_, Error>(to.transact(Read, |link| Box::pin(read(link, owner))).await? == *part);
    if is_there().await? {
        return Ok(false);
    }
    to.transact(SoleWrite, |link| Box::pin(replace(link, owner, part))).await?;
    if !is_there().await? {
        let message = "the target gave back other bytes than were written; stop whatever uses it, and copy again";
        return Err(Error::new(ErrorKind::Storage, message));
    }
    Ok(true)
}

async fn read(link: &mut Link<'_>, owner: &[u8]) -> Result<Part> {
    let mut part = Vec::new();
    for Table { name, owner: owner_column, columns } in TABLES {
        let sql = format!("SELECT {} FROM {name} WHERE {owner_column} = $1 ORDER BY 1", columns.join(", "));
        let mut rows = Vec::new();
        for row in link.query(&sql, &[owner.into()]).await? {
            let value = |(at, column): (usize, &&str)| {
                let is_number = NUMBERS.contains(column) && (name, *column) != (SESSIONS.name, "id");
                Ok(if is_number { row.number(at)?.into() } else { row.bytes(at)?.to_vec().into() })
            };
            rows.push(columns.iter().enumerate().map(value).collect::<Result<Vec<Value>>>()?);
        }
        part.push(rows);
    }
    Ok(part)
}

async fn replace(link: &mut Link<'_>, owner: &[u8], part: &Part) -> Result<()> {
    for (Table { name, owner: owner_column, columns }, rows) in TABLES.into_iter().zip(part) {
        link.query(&format!("DELETE FROM {name} WHERE {owner_column} = $1"), &[owner.into()]).await?;
        link.insert_rows(&format!("{name} ({})", columns.join(", ")), "", rows.clone()).await?;
    }
    Ok(())
}
