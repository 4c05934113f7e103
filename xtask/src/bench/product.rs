//! The release binary, run as a user runs it.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::table::milliseconds_since;

pub struct Product {
    binary: PathBuf,
    scratch: tempfile::TempDir,
}

impl Product {
    pub fn beside_this_program() -> Result<Self> {
        let binary = std::env::current_exe()?.with_file_name("throughline");
        ensure!(binary.exists(), "{} is missing; run `cargo xtask bench`, which builds it", binary.display());
        // The system's temporary folder may be in memory, where a commit would cost nothing.
        let scratch = tempfile::tempdir_in(binary.parent().context("the binary is in a folder")?)?;
        Ok(Self { binary, scratch })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    pub fn command(&self, home: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.env_clear().env("HOME", self.scratch.path()).current_dir(self.scratch.path());
        command.args(["--home", home]).args(arguments).stdin(Stdio::null());
        command
    }
}

/// The milliseconds of a whole process, which must succeed, and what it printed.
pub fn timed(command: &mut Command) -> Result<(f64, String)> {
    let start = Instant::now();
    let output = command.output()?;
    let milliseconds = milliseconds_since(start);
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok((milliseconds, String::from_utf8(output.stdout)?))
}

/// The peak resident memory in MB, where the system shows it as Linux does.
pub fn peak_memory(command: &mut Command) -> Result<Option<f64>> {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let status = format!("/proc/{}/status", child.id());
    let mut peak = None;
    loop {
        let high_water = |text: String| text.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok();
        peak = std::fs::read_to_string(&status).ok().and_then(high_water).or(peak);
        if let Some(exit) = child.try_wait()? {
            ensure!(exit.success(), "{command:?} failed");
            return Ok(peak.map(|kibibytes| kibibytes * 1_024.0 / 1e6));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn megabytes(path: &Path) -> Result<f64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.len() as f64 / 1e6);
    }
    std::fs::read_dir(path)?.map(|entry| megabytes(&entry?.path())).sum()
}
