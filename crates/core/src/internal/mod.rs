//! What Throughline's own crates share. It is no part of the API, and changes without notice: they name each other's
//! exact version.

mod byte_set;
mod day;
pub mod replies;
mod runs;
mod surrogates;
pub mod text;
pub mod tools;
pub mod words;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::{day::day_of, runs::runs, surrogates::mend_surrogates};
use crate::{Error, ErrorKind, Result};
pub use crate::{
    effects::{Directive, DirectiveKind, Effects, Media, Span, Tie, TiePart},
    fingerprint::Fingerprint,
    passage::{CallLines, passages_of},
    rounds::{Ties, paired_rounds},
};

/// 32 hex digits that stand for these bytes. Stored keys hold them, so the hash cannot change.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    blake3::hash(bytes.as_ref()).to_hex()[..32].to_owned()
}

/// Locks a value that stays sound if its holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The JSON of one of our own types.
pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our own types have string keys and serialize")
}

/// Room for `bytes` of a log. Where memory is short it fails, while `Vec::with_capacity` would abort.
pub fn log_buffer(bytes: u64) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let too_large = |_| Error::new(ErrorKind::Input, "does not fit in memory; free some, or split the log");
    buffer.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).map_err(too_large)?;
    Ok(buffer)
}
