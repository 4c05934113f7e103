//! Old paths, until their last users have moved.

use crate::{Error, ErrorKind, Result};
pub use crate::{
    Fingerprint, Ties, digest,
    effects::{Directive, DirectiveKind, Effects, Media, Span, Tie, TiePart},
    json::{mend_surrogates, to_json},
    lock, paired_rounds, replies,
    text::{self, day_of, runs},
    tools, words,
};

/// Room for `bytes` of a log. Where memory is short it fails, while `Vec::with_capacity` would abort.
pub fn log_buffer(bytes: u64) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let too_large = |_| Error::new(ErrorKind::Input, "does not fit in memory; free some, or split the log");
    buffer.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).map_err(too_large)?;
    Ok(buffer)
}
