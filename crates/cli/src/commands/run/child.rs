//! Runs the agent as if we were not there.

use std::{
    io,
    process::{ExitCode, ExitStatus},
};

use anyhow::Result;
use tokio::process::Command;

use crate::{open_files, output};

/// The codes of a shell for a program that is missing, and for one that cannot be run.
const NOT_FOUND: u8 = 127;
const NOT_RUNNABLE: u8 = 126;

pub async fn run(mut command: Command) -> Result<ExitCode> {
    // Signals are caught before the agent starts, so that none ends us and leaves it without its proxy.
    let mut signals = platform::Signals::new()?;
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(cause) => {
            let program = command.as_std().get_program().display();
            output::note(format_args!("error: cannot run {program}: {cause}; install it, or give its full path"));
            return Ok(ExitCode::from(if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE }));
        }
    };
    // Only now, so that the agent has the limit that it would have without us.
    open_files::raise_limit();
    let id = child.id();
    loop {
        tokio::select! {
            status = child.wait() => return Ok(exit_code(status?)),
            () = signals.pass_next_to(id) => {}
        }
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or_else(|| platform::code_of_signal(status));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

#[cfg(unix)]
mod platform {
    use std::{
        fs::File,
        io,
        os::unix::process::ExitStatusExt,
        process::ExitStatus,
        task::{Context, Poll},
    };

    use rustix::process::{Pid, Signal, getpgrp, kill_process};
    use tokio::signal::unix::{self, SignalKind};

    const PASSED_ON: [Signal; 6] = [Signal::INT, Signal::QUIT, Signal::TERM, Signal::HUP, Signal::USR1, Signal::USR2];

    pub struct Signals(Vec<(Signal, unix::Signal)>);

    impl Signals {
        pub fn new() -> io::Result<Self> {
            let catch = |signal: Signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
            PASSED_ON.into_iter().map(catch).collect::<io::Result<_>>().map(Self)
        }

        pub async fn pass_next_to(&mut self, child: Option<u32>) {
            let signal = std::future::poll_fn(|context| self.poll(context)).await;
            // The terminal has sent its keys' signals to the agent too, and many agents quit at a second Ctrl-C.
            if [Signal::INT, Signal::QUIT].contains(&signal) && is_in_foreground() {
                return;
            }
            if let Some(child) = child.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
                kill_process(child, signal).ok();
            }
        }

        fn poll(&mut self, context: &mut Context<'_>) -> Poll<Signal> {
            for (signal, caught) in &mut self.0 {
                if caught.poll_recv(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        }
    }

    fn is_in_foreground() -> bool {
        File::open("/dev/tty").is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()))
    }

    pub fn code_of_signal(status: ExitStatus) -> Option<i32> {
        status.signal().map(|signal| 128 + signal)
    }
}

#[cfg(windows)]
mod platform {
    use std::{io, process::ExitStatus};

    pub struct Signals(tokio::signal::windows::CtrlC);

    impl Signals {
        pub fn new() -> io::Result<Self> {
            tokio::signal::windows::ctrl_c().map(Self)
        }

        /// The console gives Ctrl-C to the agent itself.
        pub async fn pass_next_to(&mut self, _child: Option<u32>) {
            self.0.recv().await;
        }
    }

    pub fn code_of_signal(_status: ExitStatus) -> Option<i32> {
        None
    }
}
