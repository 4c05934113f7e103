//! Copies an archive row by row, so that revisions, pins' ids and times stay as they are.
//!
//! `copy` takes every tenant's originals, branches, views, pins and times, between SQLite and PostgreSQL in either
//! direction. It writes one session a transaction, reads each back, and checks its digests. The source stays as it is,
//! in its format too.
//!
//! The target must be empty, or an earlier copy. One that holds anything else is refused, and left unchanged. So is one
//! on which a session or a pin was erased, since the copy would bring that back. Erase it in the source too, and copy
//! again.

use std::collections::{HashMap, HashSet};

use throughline_core::{ArchiveId, Error, ErrorKind, RecordScope, Result, Session};

use super::{
    backend::Access::{Read, SoleWrite},
    database::Database,
    erased, format_1,
    link::Link,
    packing::from_json,
    records, verify,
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
const TABLES: [Table; 7] = [
    SESSIONS,
    Table { name: "throughline_blocks", owner: "archive", columns: &["newest", "archive", "directory", "body"] },
    Table { name: "throughline_views", owner: "archive", columns: &["id", "archive", "body"] },
    Table { name: "throughline_marks", owner: "archive", columns: &["mark", "archive"] },
    Table { name: "throughline_records", owner: "scope", columns: &["slot", "scope", "name", "body"] },
    Table { name: "throughline_callers", owner: "caller", columns: &["caller", "name"] },
    Table { name: "throughline_pins", owner: "archive", columns: &["id", "caller", "archive", "body"] },
];

/// All that has one owner, table by table.
type Part = Vec<Vec<Vec<Value<'static>>>>;

/// What an archive holds, without reading it.
struct Inventory {
    /// Each session, with the time of its last commit.
    sessions: HashMap<ArchiveId, (Session, u64)>,
    /// The owners of what belongs to no session: callers, the store itself, and nobody for wider pins.
    other_owners: HashSet<Vec<u8>>,
    /// The ids of the sessions and pins that were erased.
    erased: HashSet<Vec<u8>>,
    last_pin: u64,
    is_copy: bool,
}

pub(crate) async fn copy(from: &Database, to: &Database, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<Copied> {
    let source = from.transact(Read, |link| Box::pin(inventory(link))).await?;
    let target = to.transact(Read, |link| Box::pin(inventory(link))).await?;
    check_target(&source, &target)?;
    to.transact(SoleWrite, |link| Box::pin(begin(link, source.last_pin))).await?;

    // What the source no longer has goes first, since a new session can have its name.
    let forgotten = target.sessions.keys().filter(|id| !source.sessions.contains_key(id));
    let mut owners: Vec<Vec<u8>> = forgotten.map(|id| id.0.to_vec()).collect();
    owners.extend(source.other_owners.union(&target.other_owners).cloned());
    for owner in &owners {
        transfer(from, to, owner).await?;
    }
    let newly_erased = || source.erased.difference(&target.erased).cloned().collect();
    to.transact(SoleWrite, |link| Box::pin(erased::add(link, newly_erased()))).await?;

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
    to.scrub().await?;

    let now = from.transact(Read, |link| Box::pin(inventory(link))).await?;
    copied.is_current =
        now.sessions == source.sessions && now.last_pin == source.last_pin && now.erased == source.erased;
    Ok(copied)
}

/// Refuses a target in which a copy would replace something, or bring back what was erased.
fn check_target(source: &Inventory, target: &Inventory) -> Result<()> {
    let erased_there = target.erased.difference(&source.erased).count();
    if erased_there > 0 {
        return Err(erased_on_target(erased_there));
    }
    let is_empty = target.sessions.is_empty() && target.last_pin == 0;
    let is_its_own = |(id, (_, committed)): (&ArchiveId, &(Session, u64))| match source.sessions.get(id) {
        Some((_, original)) => committed > original,
        None => !source.erased.contains(&id.0[..]),
    };
    let was_used = target.last_pin > source.last_pin || target.sessions.iter().any(is_its_own);
    if is_empty || (target.is_copy && !was_used) {
        return Ok(());
    }
    let message = "the target holds sessions or pins that did not come from this archive; nothing was changed, so copy \
        to a new file or an empty database";
    Err(Error::new(ErrorKind::Conflict, message))
}

fn erased_on_target(count: usize) -> Error {
    let message = format!(
        "{count} sessions or pins were erased on the target and not in the source, and a copy would bring them back; \
         erase them in the source too, and copy again"
    );
    Error::new(ErrorKind::Conflict, message)
}

async fn inventory(link: &mut Link<'_>) -> Result<Inventory> {
    let mut sessions = HashMap::new();
    for row in link.query("SELECT body, committed FROM throughline_sessions", &[]).await? {
        let session: Session = from_json(row.bytes(0)?, "a session")?;
        sessions.insert(session.archive, (session, row.number(1)?));
    }
    let mut other_owners = HashSet::from([super::pins::NO_ARCHIVE.to_vec()]);
    other_owners.insert(records::scope_bytes(&RecordScope::Global)?);
    let callers = "SELECT scope FROM throughline_records WHERE length(scope) > 16 \
        UNION SELECT caller FROM throughline_callers";
    for row in link.query(callers, &[]).await? {
        other_owners.insert(row.bytes(0)?.to_vec());
    }
    let mut erased = HashSet::new();
    for row in link.query("SELECT id FROM throughline_erased", &[]).await? {
        erased.insert(row.bytes(0)?.to_vec());
    }
    let is_copy = link.any("SELECT 1 FROM throughline_copy", &[]).await?;
    let last_pin = link.number("SELECT id FROM throughline_last_pin").await?;
    Ok(Inventory { sessions, other_owners, erased, last_pin, is_copy })
}

async fn begin(link: &mut Link<'_>, last_pin: u64) -> Result<()> {
    link.query("INSERT INTO throughline_copy VALUES (1) ON CONFLICT DO NOTHING", &[]).await?;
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
    let mut part: Part = Vec::new();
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
    if link.reads_format_1
        && let Some([.., Value::Bytes(body)]) = part[0].first_mut().map(Vec::as_mut_slice)
        && let Some(upgraded) = format_1::upgraded_session(body)
    {
        *body = upgraded.into();
    }
    Ok(part)
}

async fn replace(link: &mut Link<'_>, owner: &[u8], part: &Part) -> Result<()> {
    // Somebody may have erased on the target since it was checked.
    let erased = erased::among(link, ids_in(part)).await?.len();
    if erased > 0 {
        return Err(erased_on_target(erased));
    }
    for (Table { name, owner: owner_column, columns }, rows) in TABLES.into_iter().zip(part) {
        link.query(&format!("DELETE FROM {name} WHERE {owner_column} = $1"), &[owner.into()]).await?;
        link.insert_rows(&format!("{name} ({})", columns.join(", ")), "", rows.clone()).await?;
    }
    Ok(())
}

/// The ids of a part's session and pins, as `throughline_erased` would have them.
fn ids_in(part: &Part) -> Vec<Value<'static>> {
    let [sessions, .., pins] = &part[..] else { return Vec::new() };
    let as_noted = |row: &Vec<Value<'static>>| match &row[0] {
        Value::Int(pin) => pin.to_be_bytes().to_vec().into(),
        archive @ Value::Bytes(_) => archive.clone(),
    };
    sessions.iter().chain(pins).map(as_noted).collect()
}
