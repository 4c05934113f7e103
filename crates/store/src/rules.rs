//! What every backend decides and says in the same way.

use throughline_core::{ArchiveId, Commit, Error, ErrorKind, Reference, Result, Session, ViewId};

pub(crate) fn conflict() -> Error {
    Error::new(ErrorKind::Conflict, "the session changed after this change was planned; read it again and retry")
}

pub(crate) fn no_such_pin(id: u64) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no pin {id}; list the pins to see their numbers"))
}

pub(crate) fn no_session_to_pin() -> Error {
    Error::new(ErrorKind::NoSession, "the pin's session is not in the archive; archive it first")
}

/// Refuses a commit that would use a reference or a view's number a second time.
pub(crate) fn check_numbers(commit: &Commit, newest: Reference, newest_view: ViewId) -> Result<()> {
    let references = [newest].into_iter().chain(commit.nodes.iter().map(|node| node.reference));
    let views = [newest_view].into_iter().chain(commit.views.iter().map(|view| view.id));
    if references.is_sorted_by(|a, b| a < b) && views.is_sorted_by(|a, b| a < b) {
        return Ok(());
    }
    let message =
        format!("a commit's originals must ascend from above {newest}, and its views from above {newest_view}");
    Err(Error::usage(message))
}

/// Changes the descendant of a forgotten session.
pub(crate) fn disinherit(session: &mut Session, is_forgotten: impl Fn(ArchiveId) -> bool) {
    session.revision += 1;
    session.generation += 1;
    session.preamble = None;
    session.compaction = None;
    session.parent.take_if(|parent| is_forgotten(parent.archive));
}
