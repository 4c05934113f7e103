//! The little of a SQL driver that the archive needs. Every column is an integer or bytes.

use std::{borrow::Cow, time::Duration};

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, ColumnIndex, Connection as _, Database, Decode, Encode, Executor, IntoArguments, Type};
use throughline_core::ArchiveId;

/// A statement's argument.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Value<'a> {
    Int(i64),
    Bytes(Cow<'a, [u8]>),
}

/// Saturates, so that `u64::MAX` still ends a range.
impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX))
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<Vec<u8>> for Value<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<ArchiveId> for Value<'_> {
    fn from(archive: ArchiveId) -> Self {
        archive.0.to_vec().into()
    }
}

/// A row of a result.
pub(crate) trait Row: Send + Sync {
    fn number(&self, column: usize) -> throughline_core::Result<u64>;
    fn bytes(&self, column: usize) -> throughline_core::Result<&[u8]>;
}

pub(crate) type Rows = Vec<Box<dyn Row>>;

impl<R: sqlx::Row> Row for R
where
    usize: ColumnIndex<R>,
    for<'r> i64: Decode<'r, R::Database> + Type<R::Database>,
    for<'r> &'r [u8]: Decode<'r, R::Database> + Type<R::Database>,
{
    fn number(&self, column: usize) -> throughline_core::Result<u64> {
        let number = self.try_get::<i64, _>(column).ok().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| super::packing::damaged("a row"))
    }

    fn bytes(&self, column: usize) -> throughline_core::Result<&[u8]> {
        self.try_get(column).map_err(|_| super::packing::damaged("a row"))
    }
}

/// A connection to either database.
#[async_trait]
pub(crate) trait Wire: Send {
    /// Runs one statement, whose arguments are `$1`, `$2` and so on.
    async fn query(&mut self, sql: &str, values: &[Value<'_>]) -> sqlx::Result<Rows>;

    /// Runs several statements in one round trip.
    async fn script(&mut self, sql: &str) -> sqlx::Result<Rows>;

    async fn close(self: Box<Self>);
}

pub(crate) struct Connection<DB: Database>(pub(crate) DB::Connection);

#[async_trait]
impl<DB: Database> Wire for Connection<DB>
where
    DB::Row: Row,
    DB::Arguments: IntoArguments<DB>,
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    for<'q> i64: Encode<'q, DB> + Type<DB>,
    for<'q> &'q [u8]: Encode<'q, DB> + Type<DB>,
{
    async fn query(&mut self, sql: &str, values: &[Value<'_>]) -> sqlx::Result<Rows> {
        let query = values.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
            Value::Int(number) => query.bind(*number),
            Value::Bytes(bytes) => query.bind(&**bytes),
        });
        self.0.fetch_all(query).await.map(boxed)
    }

    async fn script(&mut self, sql: &str) -> sqlx::Result<Rows> {
        self.0.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql))).await.map(boxed)
    }

    async fn close(self: Box<Self>) {
        // A connection that cannot say goodbye is closed all the same.
        let _ = self.0.close().await;
    }
}

fn boxed<R: Row + 'static>(rows: Vec<R>) -> Rows {
    rows.into_iter().map(|row| Box::new(row) as _).collect()
}

/// Turns silence into the error of a lost connection.
pub(crate) async fn in_time<T>(
    limit: Option<Duration>,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let Some(limit) = limit else { return work.await };
    let silence = |_| Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()));
    tokio::time::timeout(limit, work).await.unwrap_or_else(silence)
}
