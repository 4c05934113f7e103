//! Whether and when to try a request again.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

pub(crate) const MAX_RETRIES: u32 = 3;
/// An agent is better served by a compaction without a summary than by a longer wait.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(120);

/// From half a second up, less a quarter at most, so that parallel requests spread out.
pub(crate) fn backoff(retries: u32) -> Duration {
    Duration::from_millis(500 << retries.min(4)).mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// What the server says of a retry, if anything.
pub(crate) fn advice(headers: &HeaderMap) -> Option<bool> {
    text(headers, "x-should-retry")?.parse().ok()
}

/// How long the server asks us to wait.
pub(crate) fn wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let span = |name, per_second: f64| {
        let seconds = text(headers, name)?.parse::<f64>().ok().filter(|number| *number >= 0.0)? / per_second;
        Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    };
    let until = || httpdate::parse_http_date(text(headers, "retry-after")?).ok();
    span("retry-after-ms", 1_000.0)
        .or_else(|| span("retry-after", 1.0))
        .or_else(|| Some(until()?.duration_since(now).unwrap_or_default()))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_given_in_seconds_in_milliseconds_or_as_a_date() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT").unwrap();
        let wait = |name: &'static str, value: &str| {
            wait(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]), now)
        };
        assert_eq!(wait("retry-after", "2"), Some(Duration::from_secs(2)));
        assert_eq!(wait("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        assert_eq!(wait("retry-after", "Sun, 06 Nov 1994 08:50:07 GMT"), Some(Duration::from_secs(30)));
        assert_eq!(wait("retry-after", "1e300"), Some(Duration::MAX));
        assert_eq!([wait("retry-after", "-1"), wait("retry-after", "NaN"), wait("retry-after", "soon")], [None; 3]);
    }
}
