//! Secrets that the name before them gives away.

use std::ops::Range;

use super::{
    is_placeholder, is_word,
    names::{Kind, kind_of},
    run,
    values::{is_code_literal, is_label, is_location, is_name_in_words, is_plain_word, is_random},
};

/// How a value is given, which says how likely a bare word is the secret itself.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// `NAME=value`, where any sign may be part of the value.
    Environment,
    /// `name=value`
    Variable,
    /// `name: value`
    Field,
    /// `name = value`, and whatever else a variable's name or prose could follow.
    Code,
}

/// What stands after a secret's name in a declaration.
const NOT_VALUES: &[&str] = &[
    "string", "text", "bytes", "bool", "boolean", "true", "false", "null", "none", "undefined", "required", "optional",
    "secretstr", "secretbytes",
];
const SCHEMES: &[&str] = &["bearer ", "basic ", "token ", "bot ", "apikey ", "negotiate "];
/// How much of a value is looked at to judge it. This keeps the scan linear.
const SAMPLE: usize = 96;
const MAX_QUOTED: usize = 8_192;

/// The secret that the `=` or `:` at `at` assigns.
pub(super) fn assigned(text: &[u8], at: usize) -> Option<Range<usize>> {
    let padding = text[..at].iter().rev().take(SAMPLE).take_while(|byte| b" \t\"'\\]`*".contains(byte)).count();
    // A bare `PWD` is the shell's folder, except in a connection string.
    let is_pwd = text[..at].last_chunk().is_some_and(|name: &[u8; 4]| name.eq_ignore_ascii_case(b";pwd"));
    let kind = kind_of(&text[..at - padding]).or(is_pwd.then_some(Kind::Password))?;
    let operator = match text[at..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => 2,
        _ => 1,
    };
    let start = at + operator + run(&text[at + operator..], |byte| matches!(byte, b' ' | b'\t'));
    // Code puts spaces around `=`; a shell, an address and YAML do not.
    let is_tight = padding == 0 && start == at + 1;
    let style = match text[at] {
        b':' if operator == 1 => Style::Field,
        b'=' if is_tight && text[at - 1].is_ascii_uppercase() => Style::Environment,
        b'=' if is_tight => Style::Variable,
        _ => Style::Code,
    };
    // A record's `key` is its id, and `PASS:` is a test's result.
    let word = text[..at - padding].rsplit(|&byte| !is_word(byte)).next().unwrap_or_default();
    let is_quoted = matches!(text.get(start), Some(b'"' | b'\'' | b'\\'));
    let is_common_word = match kind {
        Kind::Key => word.eq_ignore_ascii_case(b"key"),
        Kind::Pass => word.eq_ignore_ascii_case(b"pass") && !is_quoted,
        _ => false,
    };
    if style == Style::Field && is_common_word {
        return None;
    }
    value(text, start, kind, style)
}

/// The secret after the command-line flag that starts at `at`.
pub(super) fn flagged(text: &[u8], at: usize) -> Option<Range<usize>> {
    if text[at..].starts_with(b"-p") && follows_mysql(&text[..at]) {
        return value(text, at + 2, Kind::Password, Style::Variable);
    }
    let end = at + run(&text[at..text.len().min(at + SAMPLE)], is_word);
    let rest = text[end..].strip_prefix(b" ").filter(|rest| !rest.starts_with(b"-"))?;
    if !matches!(&text[at..end], b"-u" | b"--user") {
        return value(text, end + 1, kind_of(&text[at..end])?, Style::Code);
    }
    let quote = run(rest, |byte| b"\\\"'".contains(&byte));
    let user = run(&rest[quote..], |byte| is_word(byte) || b".@".contains(&byte));
    let password = rest[quote + user..].strip_prefix(b":")?;
    let start = text.len() - password.len();
    // `1000:1000` is a user and a group.
    value(text, start, Kind::Password, Style::Code).filter(|found| !text[found.clone()].iter().all(u8::is_ascii_digit))
}

/// MySQL's clients take the password directly after `-p`.
fn follows_mysql(before: &[u8]) -> bool {
    let near = &before[before.len().saturating_sub(2 * SAMPLE)..];
    let clients: [&[u8]; 4] = [b"mysql ", b"mysqldump ", b"mysqladmin ", b"mariadb "];
    let client =
        memchr::memrchr_iter(b'm', near).find(|&at| clients.iter().any(|client| near[at..].starts_with(client)));
    client.is_some_and(|at| !near[at..].iter().any(|byte| b"\n;|&".contains(byte)))
}

/// The secret in the XML element that opens at `at`.
pub(super) fn enclosed(text: &[u8], at: usize) -> Option<Range<usize>> {
    let end = at + 1 + run(&text[at + 1..text.len().min(at + SAMPLE)], is_word);
    let rest = text[end..].strip_prefix(b">")?;
    let kind = kind_of(&text[at + 1..end])?;
    let length = run(&rest[..rest.len().min(MAX_QUOTED)], |byte| !b"<\n".contains(&byte));
    let is_closed = rest[length..].strip_prefix(b"</").is_some_and(|closing| closing.starts_with(&text[at + 1..=end]));
    (is_closed && is_literal_secret(&rest[..length], kind) && suits(&rest[..length], kind))
        .then(|| end + 1..end + 1 + length)
}

/// The token after the `Bearer ` that starts at `at`.
pub(super) fn borne(text: &[u8], at: usize) -> Option<Range<usize>> {
    value(text, at + "Bearer ".len(), Kind::Token, Style::Code).filter(|found| found.len() >= 16)
}

fn value(text: &[u8], start: usize, kind: Kind, style: Style) -> Option<Range<usize>> {
    let escapes = run(&text[start..], |byte| byte == b'\\');
    let quote = text.get(start + escapes).copied().filter(|byte| b"\"'`".contains(byte));
    let start = if quote.is_some() { start + escapes + 1 } else { start };
    let rest = &text[start..];
    let length = match (kind, quote) {
        (Kind::Authorization, _) => return authorization(text, start),
        (Kind::Cookie, _) => cookies(rest),
        (_, Some(quote)) => quoted(rest, quote, escapes)
            .filter(|&length| is_literal_secret(&rest[..length], kind) && suits(&rest[..length.min(SAMPLE)], kind)),
        (Kind::Password | Kind::Pass, None) if style == Style::Environment => environment_password(rest, kind),
        (_, None) => bare(rest, kind, style),
    };
    Some(start..start + length?)
}

/// The less sure a name is, the more its value must look like a secret.
fn suits(value: &[u8], kind: Kind) -> bool {
    let has = |is: fn(&u8) -> bool| value.iter().any(is);
    let is_mixed =
        value.len() >= 6 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !value.contains(&b' ');
    match kind {
        Kind::Password => !is_label(value),
        Kind::Pass => !is_location(value) && (is_random(value) || (is_mixed && !is_code_literal(value))),
        Kind::Token => is_random(value) || !is_code_literal(value),
        Kind::Term => is_random(value) || !(is_code_literal(value) || is_name_in_words(value)),
        Kind::Key => is_random(value),
        Kind::Authorization | Kind::Cookie => true,
    }
}

fn authorization(text: &[u8], start: usize) -> Option<Range<usize>> {
    let opens =
        |scheme: &&&str| text[start..].get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme.as_bytes()));
    let Some(scheme) = SCHEMES.iter().find(opens) else {
        return bare(&text[start..], Kind::Token, Style::Code).map(|length| start..start + length);
    };
    let start = start + scheme.len();
    let length = run(&text[start..], |byte| is_word(byte) || b".~+/=".contains(&byte));
    (length >= 6 && !is_plain_word(&text[start..start + length])).then_some(start..start + length)
}

fn cookies(text: &[u8]) -> Option<usize> {
    let name = run(text, |byte| is_word(byte) || byte == b'.');
    let first = text[name..].strip_prefix(b"=").filter(|first| name > 0 && !is_placeholder(first))?;
    Some(name + 1 + run(first, |byte| byte >= b' ' && !b"\"'`\\".contains(&byte)))
}

/// The length of a string whose opening quote stood behind `escapes` backslashes.
fn quoted(text: &[u8], quote: u8, escapes: usize) -> Option<usize> {
    let mut backslashes = 0;
    for (at, &byte) in text.iter().enumerate().take(MAX_QUOTED) {
        // Each level of escaping doubles the backslashes that belong to the string itself.
        if byte == quote && backslashes % (2 * escapes + 2) <= escapes {
            return Some(at - backslashes % (2 * escapes + 2));
        } else if byte == b'\n' {
            return None;
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    None
}

fn is_literal_secret(value: &[u8], kind: Kind) -> bool {
    // In `"password: " + name + "."` the quote closes a string rather than opening one.
    if is_placeholder(value) || b" ,);".contains(&value[0]) || is_declaration(value) {
        return false;
    }
    match kind {
        Kind::Password | Kind::Pass => value.len() >= 3,
        _ => value.len() >= 6 && !value.contains(&b' ') && !is_plain_word(value) && !is_location(value),
    }
}

fn environment_password(text: &[u8], kind: Kind) -> Option<usize> {
    let belongs = |byte: u8| byte > b' ' && !b"\"'`\\;".contains(&byte);
    let value = &text[..run(&text[..text.len().min(SAMPLE)], belongs)];
    // `PASSWORD=os.getenv("X")` is code.
    let is_call = value.ends_with(b"(") || value.ends_with(b"[") || value.ends_with(b"()");
    let is_secret = value.len() >= 3 && !(is_call || is_placeholder(value) || is_declaration(value));
    (is_secret && suits(value, kind)).then(|| run(text, belongs))
}

fn bare(text: &[u8], named: Kind, style: Style) -> Option<usize> {
    let kind = if named == Kind::Pass { Kind::Password } else { named };
    let ends: &[u8] = if kind == Kind::Password { b"\"'`\\,;&)}" } else { b"\"'`\\,;&)}]>|" };
    let belongs = |byte: u8| byte.is_ascii_graphic() && !ends.contains(&byte) || byte >= 0x80 && kind == Kind::Password;
    let value = &text[..run(&text[..text.len().min(SAMPLE)], belongs)];
    let is_code = value.iter().any(|byte| b"([<".contains(byte)) || value.windows(2).any(|pair| pair == b"::");
    if is_placeholder(value) || is_code || is_declaration(value) || is_location(value) {
        return None;
    }
    let after = &text[value.len()..];
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let is_name = !value[0].is_ascii_digit() && value.iter().all(|&byte| is_word(byte) || b".?!".contains(&byte));
    let is_argument = is_name && matches!(after.first(), Some(b',' | b')' | b'}'));
    let is_member = is_name && value.contains(&b'.') && (!has_digit || is_argument && value.len() < 32);
    let ends_line = matches!(after.first(), None | Some(b'\n' | b'\r' | b'\\' | b'"' | b'\'' | b'&'));
    let is_whole_setting =
        matches!(style, Style::Environment | Style::Variable) && !is_argument || style == Style::Field && ends_line;
    let is_secret = match kind {
        _ if is_member => false,
        Kind::Password if has_digit => value.len() >= 4,
        Kind::Password => value.len() >= 4 && is_whole_setting,
        _ if value.iter().all(u8::is_ascii_digit) => value.len() >= 16,
        _ if has_digit => value.len() >= if is_argument || style == Style::Code { 12 } else { 6 },
        _ => value.len() >= 16 && is_whole_setting && !value.iter().any(|byte| b"_:".contains(byte)),
    };
    (is_secret && suits(value, named)).then(|| run(text, belongs))
}

/// A type, or a variable that is itself named like a secret.
fn is_declaration(value: &[u8]) -> bool {
    let is_variable = value.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
    let is_cased_like_code = value.contains(&b'_') || value.iter().any(u8::is_ascii_uppercase);
    NOT_VALUES.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
        || is_variable
            && is_cased_like_code
            && kind_of(value).is_some_and(|kind| !matches!(kind, Kind::Key | Kind::Pass))
}
