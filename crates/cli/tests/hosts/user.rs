//! A user with a scratch HOME, whose name needs quoting.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_throughline");

pub struct User {
    _scratch: TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
}

impl User {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let home = root.join("o'hara $x é");
        let project = root.join("project");
        [&home, &project].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        Self { _scratch: scratch, home, project }
    }

    pub fn start(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().env("HOME", &self.home).current_dir(&self.project);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn feed(&self, args: &[&str], input: &str) -> Output {
        finish(&mut self.start(PROGRAM, args), input)
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.feed(args, "")
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        succeeded(self.run(args))
    }

    /// Runs a line as an agent does, from a shell with another HOME.
    #[track_caller]
    pub fn shell(&self, line: &str, input: &str) -> String {
        succeeded(finish(self.start("/bin/sh", &["-c", line]).env("HOME", &self.project), input))
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.join(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn files(&self) -> BTreeMap<PathBuf, String> {
        files_in(&self.home)
    }

    /// The size of each session, by its id.
    pub fn sessions(&self) -> Value {
        let sessions: Vec<Value> = serde_json::from_str(&self.ok(&["sessions", "--json"])).unwrap();
        sessions.iter().map(|session| (session["session"].as_str().unwrap(), session["messages"].clone())).collect()
    }
}

fn files_in(folder: &Path) -> BTreeMap<PathBuf, String> {
    let below = |path: PathBuf| match path.is_dir() {
        true => files_in(&path),
        false => [(path.clone(), String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned())].into(),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| below(entry.unwrap().path())).collect()
}

pub fn finish(command: &mut Command, input: &str) -> Output {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
    text(&output.stdout)
}
