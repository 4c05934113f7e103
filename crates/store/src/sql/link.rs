use throughline_core::Result;

use super::{
    backend::{Access, Backend},
    format_1,
    packing::damaged,
    schema,
    wire::{Rows, Value, Wire, in_time},
};

/// SQLite binds numbered arguments in quadratic time, so a statement takes few.
pub(super) const BATCH_VALUES: usize = 200;
const BATCH_BYTES: usize = 4 << 20;

/// A connection in use.
pub(crate) struct Link<'a> {
    pub(super) wire: Box<dyn Wire>,
    pub(super) backend: &'a dyn Backend,
    /// Whether its transaction reads an archive that is not migrated yet.
    pub(super) reads_format_1: bool,
}

impl<'a> Link<'a> {
    pub(super) fn new(wire: Box<dyn Wire>, backend: &'a dyn Backend) -> Self {
        Self { wire, backend, reads_format_1: false }
    }

    pub(super) async fn query(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Rows> {
        let sql = if self.reads_format_1 && sql.starts_with("SELECT") {
            &format!("{} {sql}", self.backend.dialect().translate(format_1::LATER_TABLES))
        } else {
            sql
        };
        let answer = in_time(self.backend.dialect().server_timeout, self.wire.query(sql, values)).await;
        answer.map_err(|error| self.backend.explain(error))
    }

    pub(super) async fn script(&mut self, sql: &str) -> Result<Rows> {
        let answer = in_time(self.backend.dialect().server_timeout, self.wire.script(sql)).await;
        answer.map_err(|error| self.backend.explain(error))
    }

    /// Whether the statement gives any row.
    pub(super) async fn any(&mut self, sql: &str, values: &[Value<'_>]) -> Result<bool> {
        Ok(!self.query(sql, values).await?.is_empty())
    }

    /// The number with which the script ends.
    pub(super) async fn number(&mut self, sql: &str) -> Result<u64> {
        self.script(sql).await?.last().ok_or_else(|| damaged("its bookkeeping"))?.number(0)
    }

    /// Inserts rows in batches. `into` is a table and its columns, and `otherwise` any `ON CONFLICT` clause.
    pub(super) async fn insert<'v, const N: usize>(
        &mut self,
        into: &str,
        otherwise: &str,
        rows: Vec<[Value<'v>; N]>,
    ) -> Result<()> {
        self.insert_rows(into, otherwise, rows.into_iter().map(Vec::from).collect()).await
    }

    /// The same for rows whose width is not known beforehand.
    pub(super) async fn insert_rows(&mut self, into: &str, otherwise: &str, rows: Vec<Vec<Value<'_>>>) -> Result<()> {
        let size = |value: &Value| if let Value::Bytes(bytes) = value { bytes.len() } else { 0 };
        let width = rows.first().map_or(1, Vec::len);
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let mut values = Vec::new();
            let mut bytes = 0;
            while let Some(row) = rows.next_if(|_| values.len() < BATCH_VALUES && bytes < BATCH_BYTES) {
                bytes += row.iter().map(size).sum::<usize>();
                values.extend(row);
            }
            let tuple = |row| format!("({})", list(width, |at| format!("${}", row * width + at + 1)));
            let tuples = list(values.len() / width, tuple);
            self.query(&format!("INSERT INTO {into} VALUES {tuples} {otherwise}"), &values).await?;
        }
        Ok(())
    }

    /// Starts a transaction, unless a newer version has migrated the database meanwhile. An older one is migrated
    /// before anything is written.
    pub(super) async fn begin(&mut self, access: Access) -> Result<()> {
        let dialect = self.backend.dialect();
        let begin = match access {
            Access::Read => dialect.begin_read,
            Access::Write => dialect.begin_write,
            Access::SoleWrite => dialect.begin_sole_write,
        };
        let begin = format!("{begin}; {}", schema::READ_VERSION);
        let mut version = self.number(&begin).await?;
        if access != Access::Read && version < schema::VERSION as u64 {
            self.script("ROLLBACK").await?;
            let task = format!("migrating from format {version}, which needs the right to create tables");
            schema::migrate(self).await.map_err(|error| error.within(task))?;
            version = self.number(&begin).await?;
        }
        self.reads_format_1 = version == 1;
        schema::refuse_newer(version, self.backend)
    }
}

/// `count` items with commas between.
pub(super) fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}
