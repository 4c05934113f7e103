//! Another compactor, run as a command.

use std::{
    io,
    process::{ExitStatus, Stdio},
    str::FromStr,
    sync::{Arc, Mutex},
    time::Duration,
};

use throughline_core::{Error, lock};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

const BUDGET_VARIABLE: &str = "THROUGHLINE_BUDGET";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// After this many, a program is not waited for again.
const MOST_HANGS: u32 = 2;
const MOST_OUTPUT_BYTES: u64 = 256 << 20;
const HANGS: &str = "it hung";

/// A shell command that reads a JSON list of Chat Completions messages on stdin, and prints the compacted list. The
/// budget, in o200k tokens, is in `THROUGHLINE_BUDGET`. It parses from `NAME=COMMAND`.
#[derive(Clone, Debug)]
pub struct Program {
    name: String,
    command: String,
    timeout: Duration,
    record: Arc<Mutex<Record>>,
}

#[derive(Debug, Default)]
struct Record {
    hangs: u32,
    complaint: Option<String>,
    /// The process groups of the runs in progress.
    groups: Vec<u32>,
    is_stopped: bool,
}

struct Finished {
    status: ExitStatus,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Program {
    /// A command that may take a minute for each history.
    pub fn new(name: impl Into<String>, command: impl Into<String>) -> Self {
        Self { name: name.into(), command: command.into(), timeout: DEFAULT_TIMEOUT, record: Arc::default() }
    }

    /// The same with another limit for each history.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Its name in results.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The last line on its stderr when it last failed. Results leave that out, since it may quote a history.
    pub fn complaint(&self) -> Option<String> {
        lock(&self.record).complaint.clone()
    }

    /// Ends every run with all that it started, and allows no more. Call it before the process exits on a signal: a run
    /// has a process group of its own, which that signal does not reach.
    pub fn stop(&self) {
        let mut record = lock(&self.record);
        record.is_stopped = true;
        record.groups.drain(..).for_each(kill_group);
    }

    /// What it prints, or why that cannot be scored.
    pub(crate) async fn run(&self, history: &str, budget: usize) -> Result<Vec<u8>, String> {
        if lock(&self.record).hangs >= MOST_HANGS {
            return Err(HANGS.to_owned());
        }
        let mut running = self.start(budget).map_err(|cause| format!("it did not start: {cause}"))?;
        let Ok(finished) = tokio::time::timeout(self.timeout, running.finish(history)).await else {
            lock(&self.record).hangs += 1;
            return Err(HANGS.to_owned());
        };
        let Finished { status, stdout, stderr } = finished.map_err(|cause| format!("it failed: {cause}"))?;
        if !status.success() {
            let said = String::from_utf8_lossy(&stderr);
            lock(&self.record).complaint = said.trim().lines().next_back().map(str::to_owned);
            return Err(format!("it failed with {status}"));
        }
        Ok(stdout)
    }

    fn start(&self, budget: usize) -> io::Result<Running<'_>> {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("/bin/sh", "-c") };
        let mut command = Command::new(shell);
        command.args([flag, &self.command]).env(BUDGET_VARIABLE, budget.to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let mut record = lock(&self.record);
        if record.is_stopped {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let shell = command.spawn()?;
        let group = shell.id();
        record.groups.extend(group);
        Ok(Running { shell, group, record: &self.record })
    }
}

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let pair = text.split_once('=').map(|(name, command)| (name.trim(), command.trim()));
        pair.filter(|(name, command)| !name.is_empty() && !command.is_empty())
            .map(|(name, command)| Self::new(name, command))
            .ok_or_else(|| Error::usage("write NAME=COMMAND, such as 'mine=python3 compact.py'"))
    }
}

/// A shell that takes along what it started when it is dropped.
struct Running<'a> {
    shell: Child,
    group: Option<u32>,
    record: &'a Mutex<Record>,
}

impl Running<'_> {
    async fn finish(&mut self, input: &str) -> io::Result<Finished> {
        let Child { stdin, stdout, stderr, .. } = &mut self.shell;
        let stdin = stdin.take();
        // A program that needs only the start of its input may close the pipe.
        let write = async move { stdin?.write_all(input.as_bytes()).await.ok() };
        let (_, stdout, stderr) =
            tokio::try_join!(async { Ok(write.await) }, all_of(stdout.take()), all_of(stderr.take()))?;
        Ok(Finished { status: self.shell.wait().await?, stdout, stderr })
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut record = lock(self.record);
        // On Windows, the id of a shell that has ended may be another process's by now.
        let may_have_children = cfg!(unix) || self.shell.id().is_some();
        if let Some(group) = self.group.filter(|group| may_have_children && record.groups.contains(group)) {
            kill_group(group);
        }
        record.groups.retain(|&group| Some(group) != self.group);
    }
}

#[cfg(unix)]
fn kill_group(group: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = group.try_into().ok().and_then(Pid::from_raw) {
        kill_process_group(group, Signal::KILL).ok();
    }
}

#[cfg(windows)]
fn kill_group(shell: u32) {
    std::process::Command::new("taskkill").args(["/F", "/T", "/PID", &shell.to_string()]).output().ok();
}

async fn all_of(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 == MOST_OUTPUT_BYTES {
        return Err(io::Error::other(format!("it printed over {} MiB", MOST_OUTPUT_BYTES >> 20)));
    }
    Ok(bytes)
}
