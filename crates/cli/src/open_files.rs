//! The limit on open files. A request takes two sockets, and the usual soft limit is 1,024, or 256 on macOS.

/// Raises the soft limit as far as the system allows. Programs that are started later inherit it.
#[cfg(unix)]
pub fn raise_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // Some programs close every possible file when they start, so not without end. macOS may refuse over 10,240.
    for wanted in [65_536, 10_240] {
        let wanted = maximum.map_or(wanted, |maximum| maximum.min(wanted));
        let is_enough = current.is_none_or(|current| current >= wanted);
        if is_enough || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok() {
            return;
        }
    }
}

#[cfg(windows)]
pub fn raise_limit() {}
