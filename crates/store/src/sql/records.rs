use std::collections::BTreeMap;

use throughline_core::{Error, Record, RecordScope, Result};

use super::{
    link::Link,
    packing::{Unpacker, damaged, hashed, off_thread, pack_all, packed_bytes},
    wire::Rows,
};

/// How much of a key stands in the index as it is.
const SLOT_BYTES: usize = 200;

/// Compressed values by key. Of two records with one key, the later counts.
pub(crate) struct Packed<'a>(BTreeMap<&'a str, Vec<u8>>);

impl<'a> Packed<'a> {
    pub(crate) async fn new(records: &'a [Record]) -> Result<Self> {
        let values = pack_all(records.iter().map(|record| record.value.clone().into_bytes()).collect()).await?;
        Ok(Self(records.iter().map(|record| record.key.as_str()).zip(values).collect()))
    }
}

pub(super) fn scope_bytes(scope: &RecordScope) -> Result<Vec<u8>> {
    match scope {
        RecordScope::Session(archive) => Ok(archive.0.to_vec()),
        // One byte longer than any archive's id.
        RecordScope::Caller(caller) => Ok([b"c", &hashed(caller)[..]].concat()),
        RecordScope::Global => Ok(b"global".to_vec()),
        _ => Err(Error::usage("this kind of record is unknown here; upgrade throughline-store")),
    }
}

fn head(key: &str) -> &[u8] {
    &key.as_bytes()[..key.len().min(SLOT_BYTES)]
}

fn slot(key: &str) -> Vec<u8> {
    if key.len() <= SLOT_BYTES { key.into() } else { [head(key), &[0], &hashed(key)].concat() }
}

pub(crate) async fn read(link: &mut Link<'_>, scope: &RecordScope, prefix: &str) -> Result<Vec<Record>> {
    let sql = "SELECT name, body FROM throughline_records WHERE scope = $1 AND slot >= $2 AND slot < $3";
    // UTF-8 has no byte 0xFF.
    let values = [scope_bytes(scope)?.into(), head(prefix).into(), [head(prefix), &[0xFF]].concat().into()];
    let rows = link.query(sql, &values).await?;
    let prefix = prefix.to_owned();
    off_thread(packed_bytes(&rows, 1), move || unpack(&rows, &prefix)).await
}

fn unpack(rows: &Rows, prefix: &str) -> Result<Vec<Record>> {
    let text = |bytes: Option<Vec<u8>>| String::from_utf8(bytes?).ok();
    let mut unpacker = Unpacker::default();
    let mut records = Vec::new();
    for row in rows {
        let key = row.bytes(0)?;
        if key.starts_with(prefix.as_bytes()) {
            let record = text(Some(key.to_vec())).zip(text(unpacker.unpack(row.bytes(1)?)));
            records.push(record.map(|(key, value)| Record::new(key, value)).ok_or_else(|| damaged("a record"))?);
        }
    }
    records.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(records)
}

pub(super) async fn write(link: &mut Link<'_>, scope: &RecordScope, records: &Packed<'_>) -> Result<()> {
    let scope = &scope_bytes(scope)?[..];
    let rows =
        records.0.iter().map(|(key, body)| [scope.into(), slot(key).into(), key.as_bytes().into(), body[..].into()]);
    let replace = "ON CONFLICT (scope, slot) DO UPDATE SET body = excluded.body";
    link.insert("throughline_records (scope, slot, name, body)", replace, rows.collect()).await
}

pub(crate) async fn put(link: &mut Link<'_>, scope: &RecordScope, records: &Packed<'_>) -> Result<()> {
    if let RecordScope::Session(archive) = *scope
        && !link.any("SELECT 1 FROM throughline_sessions WHERE archive = $1", &[archive.into()]).await?
    {
        return Ok(());
    }
    write(link, scope, records).await
}
