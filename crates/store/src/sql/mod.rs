//! The archive in SQL, for both databases.

pub(crate) mod backend;
mod block;
pub(crate) mod callers;
pub(crate) mod copy;
pub(crate) mod database;
pub(crate) mod erased;
mod format_1;
pub(crate) mod history;
mod link;
mod packing;
pub(crate) mod pins;
mod receipt;
pub(crate) mod records;
mod schema;
pub(crate) mod sessions;
mod upkeep;
pub(crate) mod verify;
pub(crate) mod wire;

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::UNIX_EPOCH,
};

/// Microseconds since 1970, never the same twice in one process.
fn now() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_max(UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64, Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// Implements `Store` for a tuple struct around a `Database`.
macro_rules! impl_store {
    ($store:ty) => {
        const _: () = {
            use std::ops::RangeInclusive;

            use throughline_core::{
                ArchiveId, Commit, Maintenance, Mark, Node, Pin, Record, RecordScope, Reference, Result, Session,
                SessionKey, Store, View, ViewId,
            };
            use $crate::sql::{
                backend::Access::{Read, SoleWrite, Write},
                callers, erased, history, pins, records, sessions, verify,
            };

            #[async_trait::async_trait]
            impl Store for $store {
                async fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
                    self.0.transact(Read, |link| Box::pin(sessions::named(link, key))).await
                }

                async fn sessions(&self, caller: &str, id: Option<&str>) -> Result<Vec<Session>> {
                    self.0.transact(Read, |link| Box::pin(sessions::of_caller(link, caller, id))).await
                }

                async fn marked(&self, caller: &str, marks: &[Mark], limit: usize) -> Result<Vec<(usize, Session)>> {
                    self.0.transact(Read, |link| Box::pin(sessions::marked(link, caller, marks, limit))).await
                }

                async fn nodes(&self, archive: ArchiveId, range: RangeInclusive<Reference>) -> Result<Vec<Node>> {
                    let range = &range;
                    self.0.transact(Read, |link| Box::pin(history::nodes(link, archive, range))).await
                }

                async fn links(&self, archive: ArchiveId) -> Result<Vec<(Reference, Reference)>> {
                    self.links_after(archive, Reference(0)).await
                }

                async fn links_after(
                    &self,
                    archive: ArchiveId,
                    after: Reference,
                ) -> Result<Vec<(Reference, Reference)>> {
                    self.0.transact(Read, |link| Box::pin(history::links(link, archive, after))).await
                }

                async fn views(&self, archive: ArchiveId, range: RangeInclusive<ViewId>) -> Result<Vec<View>> {
                    let range = &range;
                    self.0.transact(Read, |link| Box::pin(history::views(link, archive, range))).await
                }

                async fn commit(&self, commit: &Commit) -> Result<()> {
                    let packed = &history::Packed::new(commit).await?;
                    self.0.transact(Write, |link| Box::pin(history::commit(link, packed))).await
                }

                async fn records(&self, scope: &RecordScope, prefix: &str) -> Result<Vec<Record>> {
                    self.0.transact(Read, |link| Box::pin(records::read(link, scope, prefix))).await
                }

                async fn put_record(&self, scope: &RecordScope, record: &Record) -> Result<()> {
                    let packed = &records::Packed::new(std::slice::from_ref(record)).await?;
                    self.0.transact(Write, |link| Box::pin(records::put(link, scope, packed))).await
                }

                async fn pins(&self, caller: &str, archives: &[ArchiveId]) -> Result<Vec<Pin>> {
                    self.0.transact(Read, |link| Box::pin(pins::read(link, caller, archives))).await
                }

                async fn add_pin(&self, caller: &str, pin: &Pin, replaces: Option<u64>) -> Result<u64> {
                    self.0.transact(Write, |link| Box::pin(pins::add(link, caller, pin, replaces))).await
                }

                async fn remove_pin(&self, caller: &str, id: u64) -> Result<bool> {
                    self.0.transact(Write, |link| Box::pin(pins::remove(link, caller, id))).await
                }

                async fn forget(&self, forgotten: &[Session]) -> Result<Vec<SessionKey>> {
                    self.0.transact(SoleWrite, |link| Box::pin(sessions::forget(link, forgotten))).await
                }

                async fn callers(&self) -> Result<Vec<String>> {
                    self.0.transact(Read, |link| Box::pin(callers::all(link))).await
                }

                async fn forget_caller(&self, caller: &str) -> Result<()> {
                    self.0.transact(Write, |link| Box::pin(callers::forget(link, caller))).await
                }

                async fn forgotten(&self, archives: &[ArchiveId]) -> Result<Vec<ArchiveId>> {
                    self.0.transact(Read, |link| Box::pin(erased::archives(link, archives))).await
                }

                async fn scrub(&self) -> Result<()> {
                    self.0.scrub().await
                }

                async fn verify(&self) -> Result<Maintenance> {
                    verify::all(&self.0).await
                }

                async fn maintain(&self) -> Result<Maintenance> {
                    self.0.maintain().await
                }
            }
        };
    };
}

pub(crate) use impl_store;
