//! Sets agents up, and takes that back.

mod agents;
mod check;
mod document;
mod files;
mod launch;
mod receipt;
mod step;
mod url;

use anyhow::Result;

use self::receipt::Receipt;
pub use self::{
    agents::Agent,
    check::check,
    files::Files,
    launch::Launch,
    url::{authority, origin},
};

/// The files as they are to be, and what else the user must know. An earlier installation gives way to this one.
pub fn install(agent: Agent, launch: &Launch, proxy: Option<&str>) -> Result<(Files, Vec<String>)> {
    let mut files = Files::default();
    let mut untouched = Files::default();
    let earlier = Receipt::read(agent, &mut files)?;
    earlier.iter().try_for_each(|earlier| earlier.undo(&mut files))?;
    let (steps, notes) = agent.steps(launch, proxy, &mut files)?;
    let mut stands = |earlier: &Receipt| {
        earlier.steps.iter().map(|done| &done.step).eq(&steps)
            && steps.iter().all(|step| step.holds(&mut untouched).unwrap_or(false))
    };
    let steps = match earlier.filter(&mut stands) {
        // Doing it again would move our entries behind those that the user added since.
        Some(earlier) => {
            files = untouched;
            earlier.steps
        }
        None => steps.into_iter().map(|step| step.apply(&mut files)).collect::<Result<_>>()?,
    };
    let receipt = Receipt::new(launch, proxy, steps);
    files.write(&Receipt::path(agent)?, Some(serde_json::to_string_pretty(&receipt)? + "\n"))?;
    Ok((files, notes))
}

/// The files as they are to be without us. What the user changed since stays.
pub fn uninstall(agent: Agent) -> Result<Files> {
    let mut files = Files::default();
    if let Some(receipt) = Receipt::read(agent, &mut files)? {
        receipt.undo(&mut files)?;
        files.write(&Receipt::path(agent)?, None)?;
    }
    Ok(files)
}
