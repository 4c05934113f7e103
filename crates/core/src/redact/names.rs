//! What a name says about its value.

use super::is_word;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Chosen by a person, so it may be short, or a plain word.
    Password,
    /// A password, or else something about one, or a compiler's pass.
    Pass,
    /// Made by a machine.
    Token,
    /// A token, or else a common term of programs, as in a lexer.
    Term,
    /// A secret only if its value is random.
    Key,
    /// A scheme, then credentials.
    Authorization,
    /// Pairs, up to the end of the line.
    Cookie,
}

/// How names end, without regard to case, spaces, `_` and `-`. The first that fits counts.
const ENDINGS: &[(Option<Kind>, &[&str])] = &[
    (
        None,
        &[
            "cachekey", "publickey", "pubkey", "publishablekey", "sitekey", "hostkey", "idempotencykey", "dedupkey",
            "primarykey", "foreignkey", "partitionkey", "sortkey", "rowkey", "objectkey", "lookupkey", "groupkey",
            "pagetoken", "nexttoken", "paginationtoken", "continuationtoken", "bypass", "compass",
        ],
    ),
    (
        Some(Kind::Pass),
        &["forgotpassword", "resetpassword", "changepassword", "showpassword", "hidepassword", "enterpassword"],
    ),
    (Some(Kind::Password), &["password", "passwd", "passphrase", "dbpass", "smtppass", "mysqlpwd"]),
    (Some(Kind::Pass), &["pass", "pwd", "passcode"]),
    (
        Some(Kind::Token),
        &[
            "secret", "apikey", "secretkey", "accesskey", "privatekey", "accountkey", "authkey", "signingkey",
            "masterkey", "encryptionkey", "licensekey", "subscriptionkey", "secretkeybase", "clientkeydata",
            "amzsignature", "accesstoken", "refreshtoken", "authtoken", "apitoken", "bottoken", "sessiontoken",
        ],
    ),
    (Some(Kind::Key), &["key", "salt", "pepper", "oauth", "creds", "hmac"]),
    (Some(Kind::Term), &["token", "auth", "credential", "credentials"]),
    (Some(Kind::Authorization), &["authorization"]),
    (Some(Kind::Cookie), &["cookie"]),
];
/// In a variable such as `API_KEY_STAGING`, one of these may stand anywhere.
const INNER_WORDS: &[&str] = &["KEY", "KEYS", "SECRET", "TOKEN", "PASSWORD", "PASS", "PAT", "PW"];
/// With one of these, the variable only says something about the secret.
const ABOUT_WORDS: &[&str] = &["ID", "NAME", "ARN", "URL", "URI", "PATH", "FILE", "FINGERPRINT", "PUBLIC", "CACHE"];
const MAX_NAME: usize = 48;

/// By the name that ends this text. `None` if it announces no secret.
pub(super) fn kind_of(before: &[u8]) -> Option<Kind> {
    let near = &before[before.len().saturating_sub(MAX_NAME)..];
    let name = near.iter().rev().take_while(|&&byte| is_word(byte) || byte == b' ');
    let mut backwards = name.filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase);
    // Most names are dismissed by these.
    let last = backwards.next()?;
    let last_two = [backwards.next()?, last];
    let fits = |ending: &&str| {
        let start = ending.as_bytes().strip_suffix(&last_two);
        start.is_some_and(|start| start.iter().rev().copied().eq(backwards.clone().take(start.len())))
    };
    let variable = variable_at_end(near);
    match ENDINGS.iter().find(|(_, endings)| endings.iter().any(fits)) {
        Some((Some(Kind::Term), _)) if variable.contains(&b'_') => Some(Kind::Token),
        Some((kind, _)) => *kind,
        None => (has_word(variable, INNER_WORDS) && !has_word(variable, ABOUT_WORDS)).then_some(Kind::Key),
    }
}

/// The name in capitals that ends a text, as the environment's variables have it.
fn variable_at_end(text: &[u8]) -> &[u8] {
    let belongs = |byte: &&u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || **byte == b'_';
    &text[text.len() - text.iter().rev().take_while(belongs).count()..]
}

fn has_word(variable: &[u8], words: &[&str]) -> bool {
    variable.contains(&b'_')
        && variable.split(|&byte| byte == b'_').any(|own| words.iter().any(|word| word.as_bytes() == own))
}
