//! What a command line does.

use shlex::Shlex;
use throughline_core::text;

use super::{Action, Purpose, effect, safe};
use crate::excerpt::{candidates::file_name, read::windows};

/// What a longer command does after this many bytes is not read.
const MAX_BYTES: usize = 16 << 10;
const PRINTERS: &[&str] = &["cat", "sed", "nl", "head", "tail", "bat"];
const FINDERS: &[&str] = &["rg", "grep", "ls", "find", "fd", "tree", "awk"];
const TEST_WORDS: &[&str] =
    &["test", "tests", "pytest", "jest", "vitest", "rspec", "ctest", "nextest", "unittest", "tox"];
/// Programs that run no tests, whatever follows them.
const NO_RUNNERS: &[&str] = &["git", "gh", "test", "echo", "printf", "mkdir", "rm", "cd", "cp", "mv", "wc", "which"];
/// Words before the program's name that do not change what it does.
const PREFIXES: &[&str] = &["sudo", "env", "time", "command", "do", "then", "else", "if", "{", "("];
const GIT_LOOKS: &[&str] = &["diff", "show", "grep", "blame"];
const GIT_REWRITES: &[&str] =
    &["checkout", "switch", "restore", "reset", "stash", "pull", "merge", "rebase", "revert", "cherry-pick", "apply"];
const FORMATTING: &[&str] = &["fmt", "format", "gofmt", "rustfmt", "black", "--write", "--fix"];

/// A change of branch.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Switch {
    /// The worktree that it makes. `None` for the folder of the call.
    pub folder: Option<String>,
    /// `None` where the command does not tell.
    pub branch: Option<String>,
}

/// A command line as the simple commands in it.
pub(super) struct Command {
    steps: Vec<Step>,
}

#[derive(Default)]
struct Step {
    words: Vec<String>,
    /// Whether it reads what the step before it prints.
    is_piped: bool,
}

impl Command {
    pub fn parse(line: &str) -> Self {
        let script = without_here_documents(text::head(line, MAX_BYTES)).replace("\\\n", " ");
        let script = windows::hide_separators(&script).replace('\n', "\n; ");
        let mut steps = vec![Step::default()];
        for word in Shlex::new(&script) {
            let word = word.replace(windows::HIDDEN_BACKSLASH, "\\");
            let is_operator = matches!(&*word, "&&" | "||" | "|" | "&" | ";");
            let ends_step = is_operator || word.ends_with(';');
            let is_piped = word == "|";
            if let Some(step) = steps.last_mut().filter(|_| !is_operator) {
                let is_prefix = step.words.is_empty() && (PREFIXES.contains(&&*word) || word.contains('='));
                step.words.extend((!is_prefix).then(|| word.trim_end_matches(';').to_owned()));
            }
            steps.extend(ends_step.then(|| Step { words: Vec::new(), is_piped }));
        }
        steps.retain(|step| !step.words.is_empty());
        Self { steps }
    }

    /// Fills in what the command tells.
    pub fn describe(&self, action: &mut Action) {
        let mut effects = Vec::new();
        let mut purposes = Vec::new();
        for step in &self.steps {
            let mut words: Vec<_> = step.words.iter().map(String::as_str).collect();
            words[0] = file_name(words[0]);
            if let ["cd" | "Set-Location", folder] | ["cd", "/d" | "/D", folder] = words[..] {
                action.folder = entered(action.folder.take(), folder);
                continue;
            }
            if let ["git", "-C", folder, ..] = words[..] {
                action.folder = entered(action.folder.take(), folder);
                words.drain(1..3);
            }
            let written = written_files(&words);
            let purpose = if written.is_empty() { purpose_of(&words) } else { Purpose::Run };
            if purpose == Purpose::Look && PRINTERS.contains(&words[0]) {
                action.viewed.extend(words[1..].iter().filter(|word| is_file(word)).map(|file| safe(file)));
            }
            action.changed.extend(written.into_iter().filter_map(|file| entered(action.folder.clone(), file)));
            action.switches.extend(switch(&words, action.folder.as_deref()));
            action.rewrites_files |= rewrites_files(&words);
            effects.extend(effect::of_command(&words));
            purposes.extend((!step.is_piped && !matches!(words[0], "echo" | "printf" | "pwd")).then_some(purpose));
        }
        action.effect = (!effects.is_empty()).then(|| safe(&format!("$ {}", effects.join("; "))));
        action.purpose = match purposes.first() {
            _ if purposes.contains(&Purpose::Test) => Purpose::Test,
            Some(Purpose::Look) if effects.is_empty() => Purpose::Look,
            _ => Purpose::Run,
        };
    }
}

pub(super) fn without_cd(command: &str) -> &str {
    let after = |separator| {
        command.strip_prefix("cd ")?.split_once(separator).filter(|(folder, _)| !folder.contains([' ', '\n']))
    };
    after(" && ").or_else(|| after("\n")).map_or(command, |(_, rest)| rest).trim()
}

/// The lines between `<<END` and `END` are data.
fn without_here_documents(script: &str) -> String {
    let mut kept = Vec::new();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        kept.push(line);
        let opened = line.split_once("<<").map(|(_, rest)| rest.trim_start_matches(['-', ' ', '\'', '"']));
        let end = opened.and_then(|rest| rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next());
        if let Some(end) = end.filter(|end| !end.is_empty()) {
            lines.find(|line| line.trim() == end);
        }
    }
    kept.join("\n")
}

/// The folder after `cd`. `None` where it depends on one that is not known.
fn entered(current: Option<String>, folder: &str) -> Option<String> {
    if folder.contains(['$', '`']) || folder == "-" {
        return None;
    }
    if folder.starts_with(['/', '~']) || windows::is_absolute(folder) {
        return Some(safe(folder));
    }
    // Without a start it stays relative to the log's folder.
    Some(safe(&current.map_or(folder.to_owned(), |current| format!("{current}/{folder}"))))
}

fn purpose_of(words: &[&str]) -> Purpose {
    let is_test = |word: &&str| TEST_WORDS.contains(&word.split(':').next().unwrap_or(word));
    match words {
        ["git", rest @ ..] if rest.iter().take(3).any(|word| GIT_LOOKS.contains(word)) => Purpose::Look,
        [program, ..] if PRINTERS.contains(program) || FINDERS.contains(program) => Purpose::Look,
        [program, ..] if !NO_RUNNERS.contains(program) && words.iter().take(4).any(is_test) => Purpose::Test,
        _ => Purpose::Run,
    }
}

fn is_file(word: &str) -> bool {
    let is_plain = !word.contains([' ', '*', '$', ',', '>', '<', ';']) && !word.starts_with('-');
    let is_plain = is_plain && (!word.contains('\\') || windows::is_path(word, true));
    is_plain && word.contains(['.', '/']) && !word.starts_with("s/") && !word.starts_with("/dev/")
}

fn written_files<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let files = match words {
        ["sed" | "perl", rest @ ..] if rest.iter().any(|word| word.starts_with("-i") || word.ends_with("-pi")) => {
            &rest[rest.len() - 1..]
        }
        ["cat" | "echo" | "printf", rest @ ..] => match rest.iter().position(|word| matches!(*word, ">" | ">>")) {
            Some(at) => rest.get(at + 1..at + 2).unwrap_or_default(),
            None => &[],
        },
        ["tee", rest @ ..] => rest,
        _ => &[],
    };
    files.iter().copied().filter(|file| is_file(file)).collect()
}

fn rewrites_files(words: &[&str]) -> bool {
    match words {
        ["git", "checkout" | "switch", "-b" | "-c", _] | ["git", "stash", "list", ..] => false,
        ["git", command, ..] => GIT_REWRITES.contains(command),
        _ => words.iter().take(6).any(|word| FORMATTING.contains(word)) && !words.contains(&"--check"),
    }
}

fn switch(words: &[&str], folder: Option<&str>) -> Option<Switch> {
    let makes_branch = |word: &&str| matches!(*word, "-b" | "-B" | "-c" | "-C" | "--create");
    let new_branch = words.iter().position(makes_branch).and_then(|at| words.get(at + 1)).copied();
    let is_operand = |word: &&&str| !word.starts_with('-') && !word.contains('>');
    let (folder, branch) = match words {
        ["git", "worktree", "add", rest @ ..] => {
            let is_name = |at: usize| at > 0 && makes_branch(&rest[at - 1]);
            let (_, path) = rest.iter().enumerate().find(|(at, word)| is_operand(word) && !is_name(*at))?;
            (Some(entered(folder.map(str::to_owned), path)?), new_branch)
        }
        ["git", "switch", rest @ ..] => {
            let named = rest
                .iter()
                .find(is_operand)
                .filter(|_| !rest.iter().any(|word| word.starts_with('-') && *word != "-q"));
            (None, new_branch.or(named.copied()))
        }
        ["git", "checkout", rest @ ..] if rest.contains(&"--") || rest.contains(&".") => return None,
        // Without `-b` it may name a commit or a file. Its output tells.
        ["git", "checkout", ..] => (None, new_branch),
        ["gh", "pr", "checkout", ..] | ["git", "branch", "-m" | "-M", ..] => (None, None),
        _ => return None,
    };
    Some(Switch { folder, branch: branch.filter(|branch| !branch.contains('$')).map(safe) })
}
