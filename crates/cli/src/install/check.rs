//! Whether an installation still works.

use std::{
    net::{TcpStream, ToSocketAddrs},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::{Agent, Files, Receipt};

const CONNECT_LIMIT: Duration = Duration::from_secs(2);

/// How the agent is set up, or `None` if it is not. A fault is an error, with its remedy.
pub fn check(agent: Agent) -> Result<Option<String>> {
    let mut files = Files::default();
    let Some(Receipt { version, launch, proxy, steps, .. }) = Receipt::read(agent, &mut files)? else {
        return Ok(None);
    };
    let again =
        format!("run `throughline install {}{}` again", agent.name(), proxy.as_ref().map_or("", |_| " --proxy"));
    ensure!(version == env!("CARGO_PKG_VERSION"), "version {version} installed it; {again}");
    let (program, options) = launch.split_first().with_context(|| again.clone())?;
    let run = |last: &str| Command::new(program).args(options).arg(last).stdin(Stdio::null()).output();
    let ran = run("--version").ok().with_context(|| format!("it runs {program}, which does not start; {again}"))?;
    let reported = String::from_utf8_lossy(&ran.stdout);
    ensure!(reported.split_whitespace().last() == Some(&version), "{program} is not version {version}; {again}");
    for done in steps {
        ensure!(done.step.holds(&mut files)?, "{} was changed or removed; {again}", done.step.place());
    }
    let Some(proxy) = proxy else {
        // Its home and store need not be those of this command.
        let listed = run("sessions")?;
        ensure!(listed.status.success(), "its store fails: {}", String::from_utf8_lossy(&listed.stderr).trim());
        return match agent.obstacle(&mut files)? {
            Some(obstacle) => bail!(obstacle),
            None => Ok(Some(format!("version {version}, runs {}", launch.join(" ")))),
        };
    };
    let listener = authority(&proxy).unwrap_or_default();
    let mut addresses = listener.to_socket_addrs().into_iter().flatten();
    let listens = addresses.any(|address| TcpStream::connect_timeout(&address, CONNECT_LIMIT).is_ok());
    ensure!(listens, "nothing listens at {listener}; start `throughline proxy`");
    Ok(Some(format!("version {version}, through the proxy at {listener}")))
}

/// An API's address without its `/v1`.
pub fn origin(url: &str) -> &str {
    url.trim_end_matches('/').trim_end_matches("/v1")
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
