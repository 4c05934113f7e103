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

/// The same command, held to one core.
pub fn on_one_core(command: &Command) -> Result<Command> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let (_, allowed) = status.split_once("Cpus_allowed_list:").context("Linux lists a process's cores")?;
    let first: String = allowed.trim_start().chars().take_while(char::is_ascii_digit).collect();
    let mut held = Command::new("/usr/bin/taskset");
    held.args(["--cpu-list", &first]).arg(command.get_program()).args(command.get_args());
    held.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    held.current_dir(command.get_current_dir().unwrap_or(Path::new("."))).stdin(Stdio::null());
    Ok(held)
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
