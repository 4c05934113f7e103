//! Days, as entries and searches name them.

use std::time::{Duration, SystemTime};

/// The year 10,000, from which no date can be written.
const END_OF_TIME: u64 = 253_402_300_800;

/// The day in UTC of a time in seconds since 1970, such as `2026-03-02`.
pub fn day_of(time: u64) -> Option<String> {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(Some(time).filter(|&time| time < END_OF_TIME)?);
    let written = humantime::format_rfc3339_seconds(time).to_string();
    written.split_once('T').map(|(day, _)| day.to_owned())
}
