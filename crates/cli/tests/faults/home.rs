//! A scratch home, and the commands that the tests run in it.

use std::{
    fs,
    io::{BufRead, BufReader, Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

use crate::history::{MESSAGES_A_TURN, history, needle};

pub enum Backend {
    Sqlite,
    /// A server's URL.
    Postgres(String),
}

impl Backend {
    pub fn postgres() -> Self {
        Self::Postgres(std::env::var("THROUGHLINE_TEST_POSTGRES").expect("THROUGHLINE_TEST_POSTGRES must be a URL"))
    }

    /// A home whose archive is new.
    pub fn home(&self) -> Home {
        let Self::Postgres(server) = self else { return Home::on(None) };
        let name = format!("fault_test_{:016x}", fastrand::u64(..));
        Home::on(Some(server.clone())).sql(&format!("CREATE DATABASE {name}"));
        Home::on(Some(format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' })))
    }
}

pub struct Home {
    scratch: TempDir,
    pub store: Option<String>,
}

impl Home {
    pub fn on(store: Option<String>) -> Self {
        Self { scratch: tempfile::tempdir().unwrap(), store }
    }

    pub fn path(&self) -> PathBuf {
        self.scratch.path().join("home")
    }

    /// Writes a file beside the home, and gives its path.
    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// The archive's URL.
    pub fn url(&self) -> String {
        self.store.clone().unwrap_or_else(|| format!("sqlite:{}", self.path().join("archive.db").display()))
    }

    /// What a command that succeeds says on stderr.
    #[track_caller]
    pub fn notes(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        let notes = String::from_utf8_lossy(&output.stderr).into_owned();
        succeeded(output);
        notes
    }

    /// The binary, started by a shell that runs `setup` first.
    pub fn command_after(&self, setup: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(format!("{setup}\nexec \"$0\" \"$@\"")).arg(env!("CARGO_BIN_EXE_throughline"));
        command.args(arguments).current_dir(self.scratch.path());
        command.env_clear().env("HOME", self.scratch.path()).env("THROUGHLINE_HOME", self.path());
        command.envs(self.store.iter().map(|url| ("THROUGHLINE_STORE", url)));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_after("", arguments)
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        succeeded(self.command(arguments).output().unwrap())
    }

    pub fn compaction_after(&self, setup: &str, session: &str, turns: usize) -> Command {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(json!(history(session, turns)).to_string().as_bytes()).unwrap();
        input.rewind().unwrap();
        let mut command = self.command_after(setup, &["compact", "-", "--session", session, "--budget", "900"]);
        command.stdin(input);
        command
    }

    pub fn compaction(&self, session: &str, turns: usize) -> Command {
        self.compaction_after("", session, turns)
    }

    #[track_caller]
    pub fn compact(&self, session: &str, turns: usize) -> String {
        succeeded(self.compaction(session, turns).output().unwrap())
    }

    /// A process that has archived these turns and keeps the archive open.
    pub fn hold_open(&self, session: &str, turns: usize) -> Running {
        fs::write(self.scratch.path().join("first.json"), json!(history(session, turns)).to_string()).unwrap();
        let mut command = self.command(&["ingest", "first.json", "-", "--session", session]);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains("first.json"), "{:?}", child.wait_with_output());
        Running { child, session: session.to_owned() }
    }

    /// Whether a search gives this turn's result. The answer may repeat the query, so the word before it counts.
    #[track_caller]
    pub fn finds(&self, scope: &[&str], session: &str, turn: usize) -> bool {
        let needle = needle(session, turn);
        self.run(&[&["search", &needle], scope].concat()).contains(&format!("artifact {needle}"))
    }

    #[track_caller]
    pub fn assert_finds(&self, session: &str, turn: usize) {
        assert!(self.finds(&["--session", session], session, turn), "turn {turn} of {session} is not found");
    }

    /// How many turns are archived. They must be the true ones, whole, and nothing else.
    #[track_caller]
    pub fn archived_turns(&self, session: &str) -> usize {
        let sessions: Vec<Value> = serde_json::from_str(&self.run(&["sessions", "--json"])).unwrap();
        let Some(listed) = sessions.iter().find(|listed| listed["session"] == session) else { return 0 };
        let exported: Vec<Value> = serde_json::from_str(&self.run(&["export", "--session", session])).unwrap();
        let turns = exported.len() / MESSAGES_A_TURN;
        assert!(exported == history(session, turns), "the archive of {session} is not its true history");
        // The commit of a client that was killed can land between the two commands.
        assert!(listed["messages"].as_u64().unwrap() <= exported.len() as u64, "messages off the branch: {listed}");
        turns
    }

    /// Runs SQL on the archive, as another program would.
    pub fn sql(&self, sql: &str) {
        drop(self.hold(sql));
    }

    /// The same, for a transaction that stays open until the result is dropped.
    pub fn hold(&self, sql: &str) -> Held {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        let closing: Closing = if let Some(url) = &self.store {
            let mut connection = runtime.block_on(PgConnection::connect(url)).unwrap();
            runtime.block_on(sql.execute(&mut connection)).unwrap();
            Box::pin(connection.close())
        } else {
            let mut connection = runtime.block_on(SqliteConnection::connect(&self.url())).unwrap();
            runtime.block_on(sql.execute(&mut connection)).unwrap();
            Box::pin(connection.close())
        };
        Held { closing, runtime }
    }
}

pub struct Held {
    closing: Closing,
    runtime: tokio::runtime::Runtime,
}

type Closing = std::pin::Pin<Box<dyn Future<Output = sqlx::Result<()>>>>;

impl Drop for Held {
    fn drop(&mut self) {
        self.runtime.block_on(&mut self.closing).ok();
    }
}

pub struct Running {
    child: Child,
    session: String,
}

impl Running {
    /// Has it archive the session up to this turn, and end.
    pub fn finish(mut self, turns: usize) -> Output {
        let input = json!(history(&self.session, turns)).to_string();
        self.child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        self.child.wait_with_output().unwrap()
    }
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Checks that it failed in good order, for this reason, and printed no result.
#[track_caller]
pub fn assert_refused(output: &Output, reason: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(reason), "{}: {said}", output.status);
    assert!(output.stdout.is_empty());
}

/// The path and everything below it.
pub fn tree(path: &Path) -> Vec<PathBuf> {
    let below = fs::read_dir(path).into_iter().flatten().flat_map(|entry| tree(&entry.unwrap().path()));
    [path.to_owned()].into_iter().chain(below).collect()
}

pub fn files(path: &Path) -> Vec<PathBuf> {
    tree(path).into_iter().filter(|path| path.is_file()).collect()
}

const ZSTD_FRAME: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// Whether any file has the text, as it is or in a zstd frame, even one that is cut short.
pub fn holds(home: &Home, text: &str) -> bool {
    let has = |bytes: &[u8]| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    let unpacked = |frame: &[u8]| {
        let mut bytes = Vec::new();
        zstd::stream::copy_decode(frame, &mut bytes).ok();
        bytes
    };
    files(&home.path()).into_iter().filter_map(|file| fs::read(file).ok()).any(|bytes| {
        let mut frames = (0..bytes.len()).map(|at| &bytes[at..]).filter(|rest| rest.starts_with(&ZSTD_FRAME));
        has(&bytes) || frames.any(|frame| has(&unpacked(frame)))
    })
}

/// Waits for what another process does in its own time.
#[track_caller]
pub fn eventually(what: &str, mut is_done: impl FnMut() -> bool) {
    for _ in 0..1200 {
        if is_done() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("never happened: {what}");
}
