//! Whether an installation still works.

use std::{
    net::{TcpStream, ToSocketAddrs},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::{Agent, Files, authority, receipt::Receipt};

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
