use anyhow::Result;
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Signals that ask us to stop. They are caught from the moment that this exists.
#[cfg(unix)]
pub struct Signals(Vec<Signal>);

#[cfg(unix)]
impl Signals {
    /// Those that ask a server to stop.
    pub fn new() -> Result<Self> {
        Ok(Self(vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    /// For a command that must clean up whatever ends it.
    pub fn all_that_end_us() -> Result<Self> {
        let mut signals = Self::new()?;
        let others =
            [SignalKind::quit(), SignalKind::alarm(), SignalKind::user_defined1(), SignalKind::user_defined2()];
        for kind in others.into_iter().chain((!ignores_hangups()).then(SignalKind::hangup)) {
            signals.0.push(signal(kind)?);
        }
        Ok(signals)
    }

    pub async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

/// Whether we run under `nohup`. Linux tells; elsewhere the sign is that it takes the terminal from stderr.
#[cfg(unix)]
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or_else(|| !std::io::IsTerminal::is_terminal(&std::io::stderr()), |mask| mask & 1 == 1)
}

#[cfg(windows)]
pub struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub fn new() -> Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_c()?))
    }

    pub fn all_that_end_us() -> Result<Self> {
        Self::new()
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}

/// Operators send a hangup to have files read again, and by default it would end the process.
pub fn outlive_hangups() -> Result<()> {
    // The handler stays for good, also once the stream is dropped.
    #[cfg(unix)]
    drop(signal(SignalKind::hangup())?);
    Ok(())
}
