//! Takes a long log in parts. Each is committed with its bookmark, so memory stays small, and a hook that runs out of
//! time keeps what it did.
//!
//! A log is read whole, in several times its size of memory, where parts cannot be used:
//!
//! - it is a fork's or a subagent's and is read for the first time, or its session has messages from elsewhere, such as
//!   the proxy;
//! - it is one JSON document, Gemini CLI's, in UTF-16, compressed, or comes through stdin.
//!
//! A rewind to more than 16 MiB before the log's end can make it be read again from its start, in one piece.
//!
//! A long log's bookmark moves only now and then. If such a log then grows by a lot while no hook runs, the new part is
//! read in one piece.

use anyhow::Result;
use throughline_core::{ErrorKind, Transcript};
use throughline_engine::{Address, Bookmark, Engine};
use throughline_formats::{LogFile, LogPart};

use crate::input::Seekable;

/// Well within the shortest time that a host gives a hook.
pub const PART_BYTES: u64 = 16 << 20;

/// A cursor is large if no more than this many fit into a part.
const LARGE_CURSORS_IN_PART: u64 = 256;
/// An estimate: reading a byte of a log takes as long as storing this many of a cursor.
const READING_COST: u64 = 4;

/// A log on its way into a session.
pub struct Parts<'a> {
    pub engine: &'a Engine,
    pub address: &'a Address,
    pub log: LogFile<Box<dyn Seekable>>,
    /// The name of its bookmark.
    pub name: &'a str,
    pub part_bytes: u64,
}

/// A part to archive.
pub struct Next {
    pub part: LogPart,
    /// The bookmark that it follows, unless it starts the log.
    pub resumes: Option<Bookmark>,
    /// The name under which its bookmark is kept for longer.
    pub landmark: Option<String>,
    /// Whether its bookmark takes the place of the one that it follows. If not, the next event reads it again.
    pub moves_bookmark: bool,
}

impl Parts<'_> {
    /// What follows the bookmark. Where that reaches back, as a rewind does, it starts at an earlier one.
    pub async fn after(&mut self, bookmark: Option<Bookmark>) -> Result<Next> {
        let Some(bookmark) = bookmark else { return self.first().await };
        let Some(place) = self.log.place(&bookmark.cursor)? else { return self.first().await };
        let start = place.offset();
        let is_at_end = self.engine.session(&Address::from(&bookmark.session)).await?.leaf == bookmark.leaf;
        // Only a whole log can be matched with messages that its session has from elsewhere.
        let until = if is_at_end { start + self.part_bytes } else { u64::MAX };
        if let Some(part) = self.log.read_after(place, until)? {
            let stays = self.is_cheaper_to_read_again(&part, start, &bookmark);
            return Ok(Next { moves_bookmark: !stays, ..self.next(part, start, Some(bookmark)) });
        }

        let newest = start / self.part_bytes;
        for number in [newest, newest.saturating_sub(1)].into_iter().filter(|&number| number > 0) {
            if let Some(landmark) = self.engine.bookmark(self.address, &self.landmark(number)).await?
                && let Some(place) = self.log.place(&landmark.cursor)?
                && let Some(part) = self.log.read_after(place, until)?
            {
                return Ok(self.next(part, start, Some(landmark)));
            }
        }
        let part = self.log.read_start(until)?;
        Ok(self.next(part, start, None))
    }

    async fn first(&mut self) -> Result<Next> {
        let mut part = self.log.read_start(self.part_bytes)?;
        if !part.is_last && !self.begins_session(&part.transcript).await? {
            part = self.log.read_start(u64::MAX)?;
        }
        Ok(self.next(part, 0, None))
    }

    /// Whether the log's session has no messages yet, and inherits none.
    async fn begins_session(&self, start: &Transcript) -> Result<bool> {
        let mut address = self.address.clone();
        address.id = address.id.or(start.session.clone());
        if address.id.is_none() || address.parent.is_some() || start.parent.is_some() {
            return Ok(false);
        }
        // What was forgotten is recognised only in a whole log.
        if self.engine.was_forgotten(&address).await? {
            return Ok(false);
        }
        match self.engine.session(&address).await {
            Ok(session) => Ok(session.newest.0 == 0),
            Err(error) if error.kind() == ErrorKind::NoSession => Ok(true),
            Err(error) if error.kind() == ErrorKind::Ambiguous => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn next(&self, part: LogPart, start: u64, resumes: Option<Bookmark>) -> Next {
        let landmark = self.landmark_passed(&part, start).map(|number| self.landmark(number));
        Next { part, resumes, landmark, moves_bookmark: true }
    }

    /// The first bookmark past each multiple of the part size is a landmark.
    fn landmark_passed(&self, part: &LogPart, start: u64) -> Option<u64> {
        Some(part.end / self.part_bytes).filter(|&number| number > start / self.part_bytes)
    }

    /// A cursor grows with its log, so that of a long log is not stored after every round.
    fn is_cheaper_to_read_again(&self, part: &LogPart, start: u64, bookmark: &Bookmark) -> bool {
        let transcript = &part.transcript;
        // A compaction or a rewind must take effect only once.
        let only_adds = transcript.host_summaries.is_empty() && transcript.abandoned.is_empty();
        let cursor_bytes = bookmark.cursor.len() as u64;
        let is_large = cursor_bytes >= self.part_bytes / LARGE_CURSORS_IN_PART;
        let new_bytes = part.end.saturating_sub(start);
        let is_needed = !part.is_last || self.landmark_passed(part, start).is_some();
        !is_needed && only_adds && is_large && new_bytes * READING_COST <= cursor_bytes
    }

    /// Two names take turns, so that one landmark is always about a part behind. No path holds a NUL.
    fn landmark(&self, number: u64) -> String {
        format!("{}\0{}", self.name, number % 2)
    }
}
