//! The addresses that agents' settings hold.

/// An API's address without its `/v1`.
pub fn origin(url: &str) -> &str {
    split_version(url).0
}

/// An API's address without its `/v1`, and that `/v1` if it had one.
pub fn split_version(url: &str) -> (&str, &str) {
    let url = url.trim_end_matches('/');
    url.split_at(url.strip_suffix("/v1").unwrap_or(url).len())
}

/// The `HOST:PORT` of an HTTP URL that holds no credentials.
pub fn authority(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let usual_port = [("http", 80), ("https", 443)].into_iter().find(|(known, _)| *known == scheme)?.1;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._:[]/".contains(letter);
    let host = rest.split('/').next().filter(|host| !host.is_empty() && rest.chars().all(is_plain))?;
    match host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
        Some((_, port)) => port.parse::<u16>().ok().map(|_| host.to_owned()),
        None => Some(format!("{host}:{usual_port}")),
    }
}
