//! An optimized binary, run as a user runs it.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::table::{in_turns, milliseconds_since};

/// This checkout's binary and the last release's. Each has a scratch folder of its own.
pub struct Builds {
    pub current: Product,
    pub released: Product,
}

impl Builds {
    /// Does the same with each, the current one first.
    pub fn each<'a, T>(&'a self, mut work: impl FnMut(&'a Product) -> Result<T>) -> Result<[T; 2]> {
        Ok([work(&self.current)?, work(&self.released)?])
    }

    /// The median of each one's figure.
    pub fn in_turns(&self, runs: usize, measure: impl Fn(&Product, usize) -> Result<f64>) -> Result<[f64; 2]> {
        in_turns(runs, |run| self.each(|product| measure(product, run)))
    }

    /// Gives both the same file.
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        self.each(|product| product.write(name, content)).map(drop)
    }
}

pub struct Product {
    binary: PathBuf,
    scratch: tempfile::TempDir,
}

impl Product {
    pub fn new(binary: &Path) -> Result<Self> {
        let binary = binary.canonicalize().with_context(|| format!("cannot find {}", binary.display()))?;
        // The system's temporary folder may be in memory, where a commit would cost nothing.
        let scratch = tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))?;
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

/// The milliseconds of CPU time that the processes take which `run` starts and waits for. Linux counts it in steps of
/// 10 ms, so short ones should be several.
pub fn cpu_time(run: impl FnOnce() -> Result<()>) -> Result<f64> {
    const MILLISECONDS_PER_TICK: f64 = 10.0;
    let of_children = || {
        let stat = std::fs::read_to_string("/proc/self/stat").context("CPU time is measured on Linux only")?;
        let (_, after_name) = stat.rsplit_once(") ").context("a process's figures follow its name")?;
        // The fields `cutime` and `cstime`.
        let ticks = after_name.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        anyhow::Ok(ticks * MILLISECONDS_PER_TICK)
    };
    let before = of_children()?;
    run()?;
    Ok(of_children()? - before)
}

/// The peak resident memory in MB, where the system shows it as Linux does.
pub fn peak_memory(command: &mut Command) -> Result<Option<f64>> {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut peak = None;
    loop {
        peak = peak_memory_of(child.id()).or(peak);
        if let Some(exit) = child.try_wait()? {
            ensure!(exit.success(), "{command:?} failed");
            return Ok(peak);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The same so far, of a process that runs.
pub fn peak_memory_of(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1_024.0 / 1e6)
}

pub fn megabytes(path: &Path) -> Result<f64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.len() as f64 / 1e6);
    }
    std::fs::read_dir(path)?.map(|entry| megabytes(&entry?.path())).sum()
}
