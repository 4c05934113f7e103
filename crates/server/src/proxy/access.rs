//! Access tokens, and the callers that they stand for.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, Mutex},
};

use throughline_core::{Error, Result, lock};

/// The tokens that a running proxy takes.
#[derive(Clone, Debug)]
pub struct Access(Arc<Mutex<Option<Arc<AccessTokens>>>>);

impl Access {
    pub(super) fn new(tokens: &AccessTokens) -> Self {
        let required = (!tokens.is_empty()).then(|| Arc::new(tokens.clone()));
        Self(Arc::new(Mutex::new(required)))
    }

    /// From the next request on, only these let a client in. No tokens at all let nobody in.
    pub fn replace(&self, tokens: AccessTokens) {
        *lock(&self.0) = Some(Arc::new(tokens));
    }

    /// `None` where the proxy is the local user's and asks for no token.
    pub(super) fn required(&self) -> Option<Arc<AccessTokens>> {
        lock(&self.0).clone()
    }
}

/// Who may use a proxy. A caller can have several tokens, so that one is replaced without losing the archive.
///
/// It parses from `CALLER=TOKEN` pairs, apart by commas or line breaks. A line that starts with `#` is a comment.
#[derive(Clone, Default)]
pub struct AccessTokens(Vec<(String, blake3::Hash)>);

impl AccessTokens {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Hashes compare in constant time, and every one is compared.
    pub(super) fn caller(&self, token: &[u8]) -> Option<&str> {
        let given = blake3::hash(token);
        self.0.iter().fold(None, |found, (caller, known)| if *known == given { Some(caller) } else { found })
    }
}

impl FromStr for AccessTokens {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut tokens = Self::default();
        let lines = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#'));
        let pairs = lines.flat_map(|line| line.split(',')).filter(|pair| !pair.trim().is_empty());
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic());
        for (number, pair) in (1..).zip(pairs) {
            let wrong = |problem| Error::usage(format!("access token {number} {problem}"));
            let pair = pair.split_once('=').map(|(caller, token)| (caller.trim(), token.trim()));
            // A bare token in base64 must not pass for a caller whose token is its padding.
            let (caller, token) = pair
                .filter(|(caller, token)| !caller.is_empty() && is_word(token.trim_matches('=')))
                .ok_or_else(|| wrong("must read CALLER=TOKEN, with a token of ASCII letters, digits and signs"))?;
            if tokens.caller(token.as_bytes()).is_some_and(|other| other != caller) {
                return Err(wrong("is also another caller's; give each their own"));
            }
            tokens.0.push((caller.to_owned(), blake3::hash(token.as_bytes())));
        }
        Ok(tokens)
    }
}

impl fmt::Debug for AccessTokens {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "AccessTokens({})", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_read_from_lines_and_lists() {
        let tokens: AccessTokens = "# old, new\r\nweb = one\r\nweb=two==, batch=three\n\n".parse().unwrap();
        let callers = ["one", "two==", "three", "thre", ""].map(|token| tokens.caller(token.as_bytes()));
        assert_eq!(callers, [Some("web"), Some("web"), Some("batch"), None, None]);
    }

    #[test]
    fn a_wrong_pair_is_refused_without_being_shown() {
        for text in ["s3cret", "s3cret==", "=s3cret", "web=", "a=s3cret,b=s3cret", "a=s3cret too"] {
            let error = text.parse::<AccessTokens>().unwrap_err().to_string();
            assert!(error.starts_with("access token") && !error.contains("s3cret"), "{error}");
        }
    }
}
