use std::{path::PathBuf, sync::Arc};

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use throughline_core::Store;

/// An empty database for one test.
pub struct Place {
    pub url: String,
    folder: Option<TempDir>,
}

impl Place {
    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: format!("sqlite:{}", folder.path().join("archive.db").display()), folder: Some(folder) }
    }

    pub async fn postgres() -> Self {
        let server =
            std::env::var("THROUGHLINE_TEST_POSTGRES").expect("THROUGHLINE_TEST_POSTGRES must be a server's URL");
        let name = format!("store_test_{:016x}", fastrand::u64(..));
        Self { url: server.clone(), folder: None }.execute(&format!("CREATE DATABASE {name}")).await;
        let separator = if server.contains('?') { '&' } else { '?' };
        Self { url: format!("{server}{separator}dbname={name}"), folder: None }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.as_ref().unwrap().path().join("archive.db")
    }

    pub async fn open(&self) -> Arc<dyn Store> {
        throughline_store::open(&self.url).await.unwrap()
    }

    /// Runs SQL as another program would, and gives the number of rows that it returns.
    pub async fn execute(&self, sql: &str) -> usize {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        if self.folder.is_some() {
            let mut connection = SqliteConnection::connect(&format!("{}?mode=rwc", self.url)).await.unwrap();
            let rows = sql.fetch_all(&mut connection).await.unwrap().len();
            connection.close().await.unwrap();
            rows
        } else {
            sql.fetch_all(&mut PgConnection::connect(&self.url).await.unwrap()).await.unwrap().len()
        }
    }
}
