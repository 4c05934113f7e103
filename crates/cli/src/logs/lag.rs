//! Claude Code writes its log about ten times a second, so it can call us before the log has its newest messages.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    time::{Duration, Instant},
};

const PATIENCE: Duration = Duration::from_millis(400);
const PAUSE: Duration = Duration::from_millis(15);
/// How much of a log's end is looked at.
const END_BYTES: u64 = 2 << 20;

/// Waits a moment for a whole record that names this id.
pub async fn wait_for_record(log: &Path, id: &str) {
    let deadline = Instant::now() + PATIENCE;
    let has_record = |end: Vec<u8>| end.ends_with(b"\n") && String::from_utf8_lossy(&end).contains(id);
    while !end_of(log).is_ok_and(has_record) && Instant::now() < deadline {
        tokio::time::sleep(PAUSE).await;
    }
}

fn end_of(log: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(END_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
