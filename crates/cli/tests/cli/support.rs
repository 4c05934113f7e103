use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

/// A scratch folder that is the user's HOME, the working folder, and holds Throughline's home.
pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) {
        assert!(self.code == code && words.iter().all(|word| self.stderr.contains(word)), "{self:?}");
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("odd name's 日本 #%20").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_throughline"));
        command.env_clear().env("HOME", self.0.path()).env("THROUGHLINE_HOME", self.path("home"));
        command.current_dir(self.0.path()).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), "")
    }

    pub fn pipe(&self, arguments: &[&str], stdin: &str) -> Ran {
        run(&mut self.command(arguments), stdin)
    }

    pub fn sessions(&self) -> Vec<Value> {
        self.run(&["sessions", "--json"]).json().as_array().unwrap().clone()
    }
}

pub fn run(command: &mut Command, stdin: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn project_file(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path).to_str().unwrap().to_owned()
}

pub fn example() -> String {
    project_file("examples/invoice-bug.json")
}

/// A Claude Code log of alternating turns.
pub fn log(session: &str, turns: &[&str]) -> String {
    let record = |(at, text): (usize, &&str)| {
        let role = ["user", "assistant"][at % 2];
        let message = json!({"id": format!("m{at}"), "role": role, "content": [{"type": "text", "text": text}]});
        let parent = at.checked_sub(1).map(|parent| format!("u{parent}"));
        let record = json!({"type": role, "uuid": format!("u{at}"), "parentUuid": parent, "sessionId": session, "message": message});
        format!("{record}\n")
    };
    turns.iter().enumerate().map(record).collect()
}
