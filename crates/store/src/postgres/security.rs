//! The security parameters of PostgreSQL's own client. The driver passes over those that it does not know, so each is
//! honoured here or refused.
//!
//! The *root file* is `sslrootcert=FILE`, or else `~/.postgresql/root.crt`. Where there is one, only its roots are
//! trusted.
//!
//! | In the URL | With a root file | Without one |
//! |---|---|---|
//! | `sslmode=verify-full` | The certificate and the host's name | The same, against the system's roots |
//! | `sslmode=verify-ca` | The certificate | Refused |
//! | `sslmode=require` | The certificate | Nothing |
//! | `sslmode=prefer`, the default | Nothing | Nothing |
//!
//! `sslrootcert=system` means `verify-full` against the system's roots. Connecting with a root file makes a Unix socket
//! in the temporary folder for a moment. On Windows a root file is refused: add the root to the system's.
//!
//! A security parameter that we cannot honour is refused by name, also when it comes from a `PG*` variable. These are
//! `channel_binding=require`, `gssencmode=require`, `require_auth`, `requirepeer`, `service`, revocation lists, a key's
//! password, and a minimum of TLS 1.3.

use std::{collections::BTreeMap, path::PathBuf};

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use throughline_core::{Error, Result};
use url::Url;

use super::tunnel::Tunnel;

/// Each parameter that we cannot honour, its variable, and the values that ask for nothing that we do not do.
const UNSUPPORTED: &[(&str, &str, &[&str])] = &[
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("sslpassword", "", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &["TLSv1.3"]),
    // A service's file can hold any of the others.
    ("service", "", &[]),
];
/// The other parameters about TLS: those that we honour, and those that make nothing safer.
const KNOWN: &[&str] = &[
    "ssl", "sslmode", "ssl-mode", "sslrootcert", "ssl-root-cert", "ssl-ca", "sslcert", "ssl-cert", "sslkey", "ssl-key",
    "sslcompression", "sslnegotiation", "sslsni",
];

/// The URL's parameters, and the variables behind them.
struct Given<'a> {
    parameters: BTreeMap<String, String>,
    variable: &'a dyn Fn(&str) -> Option<String>,
    /// A file in `~/.postgresql`, if it exists.
    usual_file: &'a dyn Fn(&str) -> Option<PathBuf>,
}

#[derive(Debug, PartialEq)]
enum Roots {
    /// Those of the operating system.
    System,
    File(PathBuf),
}

/// How to connect. `None` leaves the driver's choice, which is to prefer TLS and verify nothing.
#[derive(Debug, PartialEq)]
struct Security {
    mode: Option<&'static str>,
    roots: Roots,
}

/// The driver's options, and the tunnel through which it must connect, if any.
pub(super) fn apply(url: &Url, options: PgConnectOptions) -> Result<(PgConnectOptions, Option<Tunnel>)> {
    let given = Given {
        parameters: url.query_pairs().into_owned().collect(),
        variable: &|name| std::env::var(name).ok(),
        usual_file: &|name| Some(std::env::home_dir()?.join(".postgresql").join(name)).filter(|file| file.exists()),
    };
    let Security { mode, roots } = decide(&given)?;
    if let (Some(mode @ ("verify-ca" | "verify-full")), Roots::File(roots)) = (mode, roots) {
        let certificate = given.value(&["sslcert", "ssl-cert"], "PGSSLCERT");
        let key = given.value(&["sslkey", "ssl-key"], "PGSSLKEY");
        let tunnel = Tunnel::new(&roots, mode == "verify-full", certificate.as_deref(), key.as_deref())?;
        return Ok((options, Some(tunnel)));
    }
    // The driver always has the system's roots, and would take the word `system` for a file.
    let mut options = options.ssl_root_cert_from_pem(Vec::new());
    if let Some(mode) = mode.and_then(|mode| mode.parse::<PgSslMode>().ok()) {
        options = options.ssl_mode(mode);
    }
    Ok((options, None))
}

impl Given<'_> {
    fn value(&self, names: &[&str], variable: &str) -> Option<String> {
        let in_url = names.iter().find_map(|name| self.parameters.get(*name)).cloned();
        let in_variable = || (self.variable)(Some(variable).filter(|name| !name.is_empty())?);
        in_url.or_else(in_variable).filter(|value| !value.is_empty())
    }

    fn mode(&self) -> Result<Option<&'static str>> {
        const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
        let Some(named) = self.value(&["sslmode", "ssl-mode"], "PGSSLMODE") else {
            let older = self.value(&["ssl", "requiressl"], "PGREQUIRESSL");
            return Ok(older.filter(|value| !["0", "false"].contains(&value.as_str())).map(|_| "require"));
        };
        let mode = MODES.into_iter().find(|mode| named.eq_ignore_ascii_case(mode));
        mode.map(Some).ok_or_else(|| Error::usage(format!("sslmode must be one of {}", MODES.join(", "))))
    }
}

fn refusal(what: &str) -> Error {
    let remedy = "take it out to connect without that, and use sslmode=verify-full";
    Error::usage(format!("{what} cannot be honoured, so no connection was made; {remedy}"))
}

fn decide(given: &Given<'_>) -> Result<Security> {
    for &(name, variable, harmless) in UNSUPPORTED {
        if given.value(&[name], variable).is_some_and(|value| !harmless.contains(&value.as_str())) {
            return Err(refusal(if given.parameters.contains_key(name) { name } else { variable }));
        }
    }
    let is_known = |name: &str| KNOWN.contains(&name) || UNSUPPORTED.iter().any(|(known, ..)| *known == name);
    if given.parameters.keys().any(|name| name.to_ascii_lowercase().starts_with("ssl") && !is_known(name)) {
        return Err(refusal("an unknown parameter that starts with ssl"));
    }

    let named_roots = given.value(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
    let mode = given.mode()?;
    if named_roots.as_deref() == Some("system") {
        // Anyone can have a certificate from one of those, so it proves nothing without the host's name.
        if mode.is_some_and(|mode| mode != "verify-full") {
            return Err(Error::usage("sslrootcert=system needs sslmode=verify-full; set that, or leave sslmode out"));
        }
        return Ok(Security { mode: Some("verify-full"), roots: Roots::System });
    }

    let file = named_roots.map(PathBuf::from).or_else(|| (given.usual_file)("root.crt"));
    let mode = if mode == Some("require") && file.is_some() { Some("verify-ca") } else { mode };
    if mode == Some("verify-ca") && file.is_none() {
        let remedy = "name the file with sslrootcert=FILE, or use sslmode=verify-full";
        return Err(Error::usage(format!("sslmode=verify-ca needs the roots that it should trust; {remedy}")));
    }
    if mode.is_some_and(|mode| mode.starts_with("verify")) && (given.usual_file)("root.crl").is_some() {
        return Err(refusal("the list of revoked certificates in ~/.postgresql/root.crl"));
    }
    Ok(Security { mode, roots: file.map_or(Roots::System, Roots::File) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decided(query: &str, variables: &[(&str, &str)], files: &[&str]) -> Result<Security> {
        decide(&Given {
            parameters: Url::parse(&format!("postgres://db/a?{query}")).unwrap().query_pairs().into_owned().collect(),
            variable: &|name| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned()),
            usual_file: &|name| files.contains(&name).then(|| name.into()),
        })
    }

    #[test]
    fn roots_make_a_connection_verify_as_they_do_in_postgresqls_own_client() {
        let security = |mode, roots| Security { mode: Some(mode), roots };
        assert_eq!(decided("sslrootcert=system", &[], &[]).unwrap(), security("verify-full", Roots::System));
        assert_eq!(decided("", &[("PGSSLROOTCERT", "system")], &[]).unwrap(), security("verify-full", Roots::System));
        assert_eq!(decided("ssl=true", &[], &[]).unwrap(), security("require", Roots::System));
        let usual = security("verify-ca", Roots::File("root.crt".into()));
        assert_eq!(decided("sslmode=require", &[], &["root.crt"]).unwrap(), usual);
        assert_eq!(decided("channel_binding=prefer&sslsni=1", &[], &[]).unwrap().mode, None);
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_its_name_and_without_its_value() {
        let refused = |query, variables, files| decided(query, variables, files).unwrap_err().to_string();
        assert!(refused("channel_binding=require", &[], &[]).starts_with("channel_binding cannot"));
        assert!(refused("", &[("PGREQUIREAUTH", "scram-sha-256")], &[]).starts_with("PGREQUIREAUTH cannot"));
        assert!(refused("", &[("PGSSLMODE", "verify_full")], &[]).starts_with("sslmode must"));
        assert!(refused("sslmod=verify-full", &[], &[]).contains("unknown parameter"));
        assert!(refused("sslrootcert=system&sslmode=require", &[], &[]).contains("needs sslmode=verify-full"));
        assert!(refused("sslmode=verify-ca", &[], &[]).contains("needs the roots"));
        assert!(refused("sslmode=verify-full", &[], &["root.crl"]).contains("root.crl"));
        assert!(!refused("sslpassword=hunter2", &[], &[]).contains("hunter2"));
    }
}
