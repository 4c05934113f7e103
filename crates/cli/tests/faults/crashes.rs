//! Processes and servers that end at the worst moment.

use std::{
    net::TcpListener,
    os::unix::process::ExitStatusExt,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::home::{Backend, Home, assert_refused, succeeded};

on_both!(killed_two_hundred_times);

const SIGKILL: i32 = 9;

fn killed_two_hundred_times(backend: &Backend) {
    let mut random = fastrand::Rng::with_seed(3);
    let timed = backend.home();
    let started = Instant::now();
    timed.compact("s", 10);
    let mut longest_life = started.elapsed();
    // New homes, so that some kills land in the making of the archive and the index.
    for _ in 0..8 {
        let home = backend.home();
        let mut kills = 0;
        let mut turns = 8;
        let mut acknowledged = 0;
        while kills < 25 {
            let (mut command, is_compaction) = match random.usize(..8) {
                0 => (home.command(&["search", "--all", "release"]), false),
                1 => (home.command(&["maintain"]), false),
                _ => (home.compaction("s", turns + 1), true),
            };
            turns += usize::from(is_compaction);
            let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
            thread::sleep(longest_life.mul_f64(random.f64()));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            if is_compaction && !output.stdout.is_empty() {
                acknowledged = turns;
            }
            // The kills follow the machine's speed, so that they keep falling all over a run.
            if output.status.signal() == Some(SIGKILL) {
                kills += 1;
                longest_life = longest_life.mul_f64(1.03);
            } else {
                succeeded(output);
                longest_life = longest_life.mul_f64(0.9);
            }
            // Not every time: the next victim should also meet what the last one left.
            if random.usize(..3) == 0 {
                let archived = home.archived_turns("s");
                assert!((acknowledged..=turns).contains(&archived), "{archived} of {acknowledged} turns are left");
                acknowledged = archived;
            }
        }
        assert!(home.archived_turns("s") >= acknowledged);
        home.compact("s", turns);
        assert_eq!(home.archived_turns("s"), turns);
        [0, turns / 2, turns - 1].into_iter().for_each(|turn| home.assert_finds("s", turn));
        assert!(home.run(&["maintain"]).contains(&format!("verified {} messages", turns * 4)));
    }
}

/// A server for one test, since restarting it would disturb the others.
struct Server(TempDir);

impl Server {
    fn start() -> (Self, Home) {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self(tempfile::tempdir().unwrap());
        let url = succeeded(server.script("start").arg(port.to_string()).output().unwrap());
        (server, Backend::Postgres(url.trim().to_owned()).home())
    }

    fn script(&self, action: &str) -> Command {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/postgres.sh"));
        script.arg(action).arg(self.0.path());
        script
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.script("stop").status().ok();
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs, to start a server of its own"]
fn postgres_restarts_in_mid_call() {
    let (server, home) = Server::start();
    let running = home.hold_open("held", 3);
    let home = &home;
    thread::scope(|scope| {
        let restarts = scope.spawn(|| {
            for pause in [300, 450, 600] {
                thread::sleep(Duration::from_millis(pause));
                succeeded(server.script("restart").output().unwrap());
            }
        });
        let mut turns = 8;
        let mut acknowledged = [0; 3];
        while !restarts.is_finished() {
            turns += 1;
            let writers = ["a", "b", "c"].map(|session| home.compaction(session, turns).spawn().unwrap());
            for (writer, acknowledged) in writers.into_iter().zip(&mut acknowledged) {
                let output = writer.wait_with_output().unwrap();
                if output.status.success() {
                    *acknowledged = turns;
                } else {
                    // On a slow machine a restart can outlast the store's patience.
                    assert_refused(&output, "cannot be reached");
                }
            }
        }
        for (session, acknowledged) in ["a", "b", "c"].into_iter().zip(acknowledged) {
            assert!(acknowledged > 0 && home.archived_turns(session) >= acknowledged);
            home.compact(session, turns);
            assert_eq!(home.archived_turns(session), turns);
            home.assert_finds(session, turns - 1);
        }
    });
    succeeded(running.finish(5));
    assert_eq!(home.archived_turns("held"), 5);

    drop(server);
    assert_refused(&home.compaction("a", 9).output().unwrap(), "cannot be reached");
}
