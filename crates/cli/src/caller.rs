//! What the agent that started this program tells it, and when each agent last did so.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use throughline_engine::{Address, Engine};
use throughline_hosts::requests::variable;

use crate::{app, args::Global};

/// `throughline run` sets this to its agent's name. The proxy archives that agent, so its hooks must not.
pub const PROXIED_VARIABLE: &str = "THROUGHLINE_PROXIED";
/// In the home: an empty file for each host, whose time is that of its last call.
const CONTACTS: &str = "last-contact";

pub fn is_proxied(host: &str) -> bool {
    std::env::var_os(PROXIED_VARIABLE).is_some_and(|agent| agent == host)
}

/// The address with the session of the agent that started us, unless it names one.
pub async fn with_callers_session(engine: &Engine, address: Address) -> Address {
    for host in throughline_hosts::ALL.iter().filter(|_| address.id.is_none()) {
        let Some(id) = host.session_variable.and_then(variable) else { continue };
        let mut callers = address.clone().on_host(host.name);
        callers.id = Some(id);
        // An installed command names its host, and can start before the session is archived.
        let fits = match &address.host {
            Some(named) => named == host.name,
            None => engine.session(&callers).await.is_ok(),
        };
        if fits {
            return callers;
        }
    }
    address
}

fn contact_file(home: &Path, host: &str) -> PathBuf {
    home.join(CONTACTS).join(host)
}

/// It only informs `doctor`, so a failure must not stop the host's call.
pub fn note_contact(global: &Global, host: &'static str) {
    let Ok(home) = app::home(global) else { return };
    let file = contact_file(&home, host);
    // The home itself is left to the store, which makes it private.
    fs::create_dir(home.join(CONTACTS)).ok();
    fs::File::create(file).and_then(|file| file.set_modified(SystemTime::now())).ok();
}

/// A plugin starts `rpc` with its agent's name as the host.
pub fn note_rpc_contact(global: &Global) {
    if let Some(host) = global.host.as_deref().and_then(throughline_hosts::named) {
        note_contact(global, host.name);
    }
}

pub fn last_contact(home: &Path, host: &str) -> Option<SystemTime> {
    fs::metadata(contact_file(home, host)).and_then(|metadata| metadata.modified()).ok()
}
