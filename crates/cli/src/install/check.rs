//! Whether an installation still works.

use std::{
    net::{TcpStream, ToSocketAddrs},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use throughline_hosts::Host;

use super::{Files, agents, authority, receipt::Receipt, step};
use crate::{caller, logs, overview::ago};

const CONNECT_LIMIT: Duration = Duration::from_secs(2);

/// How the agent is set up, or `None` if it is not. A fault is an error, with its remedy.
pub fn check(agent: &Host) -> Result<Option<String>> {
    let mut files = Files::default();
    let Some(Receipt { version, launch, proxy, hooks_only, steps, .. }) = Receipt::read(agent, &mut files)? else {
        return Ok(None);
    };
    let flag = proxy.as_ref().map_or(if hooks_only { " --hooks-only" } else { "" }, |_| " --proxy");
    let again = format!("run `throughline install {}{flag}` again", agent.name);
    ensure!(version == env!("CARGO_PKG_VERSION"), "version {version} installed it; {again}");
    let (program, options) = launch.split_first().with_context(|| again.clone())?;
    let run = |last: &str| Command::new(program).args(options).arg(last).stdin(Stdio::null()).output();
    let ran = run("--version").ok().with_context(|| format!("it runs {program}, which does not start; {again}"))?;
    let reported = String::from_utf8_lossy(&ran.stdout);
    ensure!(reported.split_whitespace().last() == Some(&version), "{program} is not version {version}; {again}");
    let was_written = |text: &str| steps.iter().any(|done| done.step.value == text);
    let is_current = throughline_integrations::plugin_of(agent.name).iter().all(|(_, text)| was_written(text));
    ensure!(is_current || proxy.is_some(), "its plugin is from another build; {again}");
    for done in steps {
        ensure!(step::holds(&done.step, &mut files)?, "{} was changed or removed; {again}", step::place(&done.step));
    }
    let Some(proxy) = proxy else {
        // Its home and store need not be those of this command.
        let listed = run("sessions")?;
        ensure!(listed.status.success(), "its store fails: {}", String::from_utf8_lossy(&listed.stderr).trim());
        return match agents::obstacle(agent, &mut files)? {
            Some(obstacle) => bail!(obstacle),
            None => Ok(Some(format!("version {version}, {}, runs {}", contact(agent, options)?, launch.join(" ")))),
        };
    };
    let listener = authority(&proxy).unwrap_or_default();
    let mut addresses = listener.to_socket_addrs().into_iter().flatten();
    let listens = addresses.any(|address| TcpStream::connect_timeout(&address, CONNECT_LIMIT).is_ok());
    ensure!(listens, "nothing listens at {listener}; start `throughline proxy`");
    Ok(Some(format!("version {version}, through the proxy at {listener}")))
}

/// When the agent last ran us with these options.
fn contact(agent: &Host, options: &[String]) -> Result<String> {
    let home = options.iter().skip_while(|option| *option != "--home").nth(1);
    let last = home.and_then(|home| caller::last_contact(Path::new(home), agent.name));
    let installed = Receipt::path(agent)?.metadata()?.modified()?;
    if let Some(how) = agent.hooks.as_ref().and_then(|hooks| hooks.approval)
        && last < Some(installed)
        && last_session(agent)? > Some(installed)
    {
        bail!("it has run since the installation, but its hooks have not; {how}");
    }
    Ok(last.map_or_else(|| "has not reached us yet".to_owned(), |last| format!("last reached us {}", ago(last))))
}

/// When it last wrote a log.
fn last_session(agent: &Host) -> Result<Option<SystemTime>> {
    let folders = (agent.files.log_folders)(&agents::folder(agent)?);
    let logs = folders.iter().flat_map(|folder| logs::found_at(folder).unwrap_or_default());
    Ok(logs.filter_map(|log| log.path.metadata().ok()?.modified().ok()).max())
}
