//! PostgreSQL as hosts offer it: behind a real PgBouncer, and over TLS.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    process::{Child, Command, Stdio},
};

use sqlx::postgres::PgConnectOptions;
use tempfile::TempDir;

use crate::{
    home::{Backend, Home, eventually, succeeded},
    service::Service,
};

struct Bouncer {
    child: Child,
    port: u16,
    folder: TempDir,
    /// The same database without the pooler.
    direct: Home,
}

impl Bouncer {
    /// In front of a new database, with its defaults but for `settings`, in which `DIR` is its folder.
    fn start(settings: &str, prepare: impl FnOnce(&Path)) -> Self {
        let direct = Backend::postgres().home();
        let server: PgConnectOptions = direct.url().parse().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let database =
            format!("host={} port={} dbname={}", server.get_host(), server.get_port(), server.get_database().unwrap());
        let configuration = format!(
            "[databases]\narchive = {database} user={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = any\n{}\n",
            server.get_username(),
            settings.replace("DIR", folder.path().to_str().unwrap())
        );
        fs::write(folder.path().join("pgbouncer.ini"), configuration).unwrap();
        prepare(folder.path());
        for path in crate::home::tree(folder.path()) {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut command = Command::new("/usr/sbin/pgbouncer");
        // It refuses to run as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            command.args(["--user", "nobody"]);
        }
        let child = command.arg(folder.path().join("pgbouncer.ini")).stderr(Stdio::null()).spawn();
        let bouncer = Self { child: child.expect("PgBouncer must be installed"), port, folder, direct };
        eventually("PgBouncer's start", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        bouncer
    }

    fn home(&self, host: &str, parameters: &str) -> Home {
        Home::on(Some(format!("postgres://anyone@{host}:{}/archive?{parameters}", self.port)))
    }
}

impl Drop for Bouncer {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn everything_works_through(bouncer: &Bouncer, parameters: &str) {
    let home = bouncer.home("127.0.0.1", parameters);
    let service = Service::start(&home, &[]);
    let names = ["a", "b", "c", "d", "e", "f"];
    std::thread::scope(|threads| {
        for name in names {
            let service = &service;
            threads.spawn(move || {
                for turns in [1, 2, 40, 41] {
                    let reply = service.tell(&[], &format!("proxied-{name}"), name, turns);
                    assert!(
                        reply.status == 200 && !reply.headers.contains_key("x-throughline-warning"),
                        "{}",
                        service.log()
                    );
                }
            });
            threads.spawn(|| home.compact("shared", 10));
        }
    });
    assert_eq!(home.archived_turns("shared"), 10);
    home.assert_finds("shared", 2);
    home.run(&["forget", "--session", "proxied-a"]);
    home.run(&["maintain"]);
    assert!(home.run(&["doctor"]).contains("store: 6 sessions"));
    assert!(home.run(&["copy", "--to", &Backend::Sqlite.home().url()]).starts_with("copied 6 of 6"));
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES, and PgBouncer"]
fn a_default_pgbouncer_works() {
    everything_works_through(&Bouncer::start("", |_| {}), "");
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES, and PgBouncer"]
fn transaction_mode_works_with_fewer_connections_than_clients() {
    everything_works_through(&Bouncer::start("pool_mode = transaction\ndefault_pool_size = 2", |_| {}), "");
}

/// Two authorities, of which `ours` vouches for `localhost`.
fn issue_certificates(folder: &Path) {
    let request = |name: &str, subject: &str, more: &str| {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
        let arguments =
            format!("req -x509 -days 2 {key} -keyout {name}.key -out {name}.crt -subj /CN={subject} {more}");
        succeeded(Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output().unwrap());
    };
    request("ours", "ours", "");
    request("other", "other", "");
    let leaf = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    request("server", "localhost", &format!("-CA ours.crt -CAkey ours.key {leaf}"));
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES, PgBouncer and OpenSSL"]
fn a_certificate_counts_only_if_the_named_roots_vouch_for_it() {
    let tls =
        "client_tls_sslmode = require\nclient_tls_key_file = DIR/server.key\nclient_tls_cert_file = DIR/server.crt";
    let bouncer = Bouncer::start(tls, issue_certificates);
    let roots = |name: &str| bouncer.folder.path().join(format!("{name}.crt"));
    let connects = |host, parameters: &str, system: &str, usual: Option<&str>| {
        let home = bouncer.home(host, parameters);
        usual.map(|name| home.write(".postgresql/root.crt", &fs::read_to_string(roots(name)).unwrap()));
        let output = home.command(&["sessions"]).env("SSL_CERT_FILE", roots(system)).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || said.contains("certificate"), "{said}");
        output.status.success()
    };
    assert!(connects("localhost", "sslrootcert=system", "ours", None));
    assert!(!connects("localhost", "sslrootcert=system", "other", None));
    assert!(!connects("127.0.0.1", "sslrootcert=system", "ours", None));

    assert!(connects("localhost", "sslmode=verify-full", "other", Some("ours")));
    assert!(!connects("localhost", "sslmode=verify-full", "other", None));
    assert!(connects("127.0.0.1", "sslmode=require", "other", Some("ours")));
    assert!(!connects("127.0.0.1", "sslmode=require", "other", Some("other")));
    assert!(connects("127.0.0.1", "sslmode=verify-ca", "other", Some("ours")));
    assert!(!connects("127.0.0.1", "sslmode=verify-full", "other", Some("ours")));
    // Beside a file of roots, the system's count for nothing.
    for mode in ["require", "verify-ca", "verify-full"] {
        assert!(!connects("localhost", &format!("sslmode={mode}"), "ours", Some("other")), "{mode}");
        let named = format!("sslmode={mode}&sslrootcert={}", roots("other").display());
        assert!(!connects("localhost", &named, "ours", None), "{mode}");
    }
    assert!(connects(
        "localhost",
        &format!("sslmode=verify-full&sslrootcert={}", roots("ours").display()),
        "other",
        None
    ));

    for (parameters, reason) in
        [("channel_binding=require", "cannot be honoured"), ("sslmode=verify-ca", "needs the roots")]
    {
        let refused = bouncer.home("localhost", parameters).command(&["sessions"]).output().unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains(reason), "{refused:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES, PgBouncer and OpenSSL"]
fn everything_works_with_private_roots_and_a_clients_certificate() {
    let tls = "client_tls_sslmode = verify-ca\nclient_tls_ca_file = DIR/ours.crt\n\
        client_tls_key_file = DIR/server.key\nclient_tls_cert_file = DIR/server.crt";
    let bouncer = Bouncer::start(tls, issue_certificates);
    let folder = bouncer.folder.path().display();
    let roots = format!("sslmode=verify-ca&sslrootcert={folder}/ours.crt");
    assert!(!bouncer.home("127.0.0.1", &roots).command(&["sessions"]).output().unwrap().status.success());
    everything_works_through(&bouncer, &format!("{roots}&sslcert={folder}/server.crt&sslkey={folder}/server.key"));
}

/// Each request gives up on the store, while the server's side of its connection still waits for the lock.
fn a_locked_table_takes_no_more_than_eight_connections(home: &Home, direct: &Home) {
    let service = Service::start(home, &["--store-timeout", "0.2"]);
    let lock = direct.hold("BEGIN; LOCK throughline_sessions");
    std::thread::scope(|threads| {
        for client in 0..8 {
            let service = &service;
            threads.spawn(move || (0..5).for_each(|_| drop(service.tell(&[], &format!("s{client}"), "s", 1))));
        }
    });
    direct.sql(
        "DO $$ DECLARE waiting BIGINT := (SELECT count(*) FROM pg_stat_activity \
             WHERE datname = current_database() AND wait_event_type = 'Lock'); \
         BEGIN ASSERT waiting BETWEEN 1 AND 8, waiting || ' connections wait'; END $$",
    );
    drop(lock);
    eventually("the proxy's recovery", || {
        service.tell(&[], "after", "after", 1);
        home.run(&["sessions"]).contains("after")
    });
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES, and PgBouncer"]
fn the_limit_on_connections_holds_while_a_table_is_locked() {
    let direct = Backend::postgres().home();
    a_locked_table_takes_no_more_than_eight_connections(&direct, &direct);
    for settings in ["", "pool_mode = transaction"] {
        let bouncer = Bouncer::start(settings, |_| {});
        a_locked_table_takes_no_more_than_eight_connections(&bouncer.home("127.0.0.1", ""), &bouncer.direct);
    }
}
