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

/// Waits a moment for the whole record of the message or call with this id.
pub async fn wait_for_record(log: &Path, id: &str) {
    let deadline = Instant::now() + PATIENCE;
    while !end_of(log).is_ok_and(|end| has_record(&String::from_utf8_lossy(&end), id)) && Instant::now() < deadline {
        tokio::time::sleep(PAUSE).await;
    }
}

/// A call's id also stands in a note of its start, which is written ahead of the messages.
fn has_record(end: &str, id: &str) -> bool {
    end.ends_with('\n') && end.lines().any(|line| line.contains(id) && !line.contains(r#""type":"call-started""#))
}

fn end_of(log: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(END_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_calls_start_nor_half_a_line_is_its_record() {
        let started = "{\"type\":\"call-started\",\"toolUseId\":\"toolu_1\"}\n";
        let call = r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"toolu_1"}]}}"#;
        assert!(!has_record(started, "toolu_1") && !has_record(&format!("{started}{call}"), "toolu_1"));
        assert!(has_record(&format!("{started}{call}\n"), "toolu_1"));
    }
}
