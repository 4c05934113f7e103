//! What a command line does.

use std::cell::RefCell;

use throughline_core::text;
use tree_sitter::{Node, Parser};

use super::{
    Action, Purpose,
    step::{Hint, Step},
};
use crate::excerpt::{paths, tuning};

const PRINTERS: &[&str] = &["cat", "sed", "nl", "head", "tail", "bat", "Get-Content"];
const FINDERS: &[&str] = &["rg", "grep", "ls", "find", "fd", "tree", "awk", "Select-String", "Get-ChildItem"];
/// Other programs that change nothing.
const HARMLESS: &[&str] = &[
    "echo", "printf", "pwd", "wc", "sort", "uniq", "cut", "tr", "jq", "which", "stat", "file", "diff", "test", "true",
    "sleep", "date", "basename", "dirname", "du", "ps", "set",
];
/// With one of these, a program of the lists above does change something.
const CHANGING_FLAGS: &[&str] = &["-delete", "-exec", "-execdir", "--exec", "--in-place"];
/// Words before a program's name that do not change what it does.
const WRAPPERS: &[&str] = &["sudo", "env", "time", "command"];
const GIT_LOOKS: &[&str] = &["diff", "show", "grep", "blame"];
const GIT_HARMLESS: &[&str] = &["status", "log", "rev-parse", "ls-files", "merge-base", "rev-list"];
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

/// One program with its arguments.
struct Command {
    /// As it was written.
    source: String,
    /// Without quotes and wrappers. There is at least one.
    words: Vec<String>,
    /// The files that its output is sent to.
    outputs: Vec<String>,
    /// Where in the line it starts, and where the subshell ends that it runs in.
    start: usize,
    scope_end: usize,
}

/// The commands of a line in order, those in subshells and substitutions too. `None` unless all of it is understood.
fn parse(line: &str) -> Option<Vec<Command>> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    let line = paths::hide_separators(line);
    let tree = PARSER.with_borrow_mut(|parser| {
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        parser.parse(&*line, None)
    })?;
    let source = |node: Node<'_>| line.get(node.byte_range()).unwrap_or_default();
    let shown = |text: &str| text.replace(paths::HIDDEN_BACKSLASH, "\\");
    let word = |node: Node<'_>| shown(&shlex::split(source(node)).unwrap_or_default().join(" "));

    let mut commands = Vec::<Command>::new();
    let mut waiting = vec![(tree.root_node(), usize::MAX)];
    while let Some((node, scope_end)) = waiting.pop() {
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        match node.kind() {
            "command" => {
                let is_word = |child: &&Node<'_>| !matches!(child.kind(), "variable_assignment" | "file_redirect");
                let words = children.iter().filter(is_word).map(|child| word(*child));
                let words: Vec<_> =
                    words.skip_while(|word| WRAPPERS.contains(&&**word) || word.contains('=')).collect();
                let start = node.start_byte();
                let command = Command { source: shown(source(node)), words, outputs: Vec::new(), start, scope_end };
                commands.extend((!command.words.is_empty()).then_some(command));
            }
            "file_redirect" if source(node).contains('>') && !source(node).contains(">&") => {
                let file = node.child_by_field_name("destination").map(word).filter(|file| !file.starts_with("/dev/"));
                if let Some((command, file)) = commands.last_mut().zip(file) {
                    command.source.extend([" ", &shown(source(node))]);
                    command.outputs.push(file);
                }
            }
            _ => {}
        }
        let is_subshell = matches!(node.kind(), "subshell" | "command_substitution");
        let scope_end = if is_subshell { node.end_byte() } else { scope_end };
        waiting.extend(children.into_iter().rev().map(|child| (child, scope_end)));
    }
    (!tree.root_node().has_error()).then_some(commands)
}

/// Fills in what a redacted command line tells.
pub(super) fn describe(line: &str, action: &mut Action) {
    action.purpose = Purpose::Run;
    let Some(commands) = (line.len() <= tuning::MAX_COMMAND_BYTES).then(|| parse(line)).flatten() else {
        let words = text::head(line, tuning::LINE_BYTES).split_whitespace();
        let line = without_cd(line);
        action.step = Some(Step::of_commands(line, vec![(line.to_owned(), Hint::of(words))]));
        return;
    };
    // Each folder that was entered, with where in the line it is left again.
    let mut entered = vec![(action.folder.clone(), usize::MAX)];
    let mut steps = Vec::new();
    let mut looks = false;
    for command in &commands {
        entered.retain(|(_, end)| command.start < *end);
        let mut folder = entered.last().and_then(|(folder, _)| folder.clone());
        let mut words: Vec<_> = command.words.iter().map(String::as_str).collect();
        words[0] = paths::file_name(words[0]);
        if let ["cd" | "Set-Location", path] | ["cd", "/d" | "/D", path] | ["git", "-C", path, ..] = words[..] {
            folder = known_path(folder.as_deref(), path);
            action.folder.clone_from(&folder);
            if words[0] != "git" {
                entered.push((folder, command.scope_end));
                continue;
            }
            words.drain(1..3);
        }
        let files = |names: &[&str]| -> Vec<String> {
            names.iter().filter(|name| is_file(name)).filter_map(|name| known_path(folder.as_deref(), name)).collect()
        };
        if only_reads(&words) && command.outputs.is_empty() {
            if !looks && steps.is_empty() {
                action.kind = words[0].to_owned();
            }
            looks |= is_look(&words);
            action.viewed.extend(if PRINTERS.contains(&words[0]) { files(&words[1..]) } else { Vec::new() });
            continue;
        }
        if steps.is_empty() {
            let subcommand = words.get(1).filter(|word| !word.starts_with('-'));
            action.kind = [words[0]].iter().chain(subcommand).copied().collect::<Vec<_>>().join(" ");
        }
        steps.push((command.source.clone(), hint_of(&words)));
        action.changed.extend(files(&command.outputs.iter().map(String::as_str).collect::<Vec<_>>()));
        action.changed.extend(files(rewritten(&words)));
        action.switches.extend(switch(&words, folder.as_deref()));
        action.rewrites_files |= rewrites_files(&words);
    }
    if !steps.is_empty() {
        action.step = Some(Step::of_commands(without_cd(line), steps));
    } else if looks {
        action.purpose = Purpose::Look;
    }
}

pub(super) fn without_cd(command: &str) -> &str {
    let after = |separator| {
        command.strip_prefix("cd ")?.split_once(separator).filter(|(folder, _)| !folder.contains([' ', '\n']))
    };
    after(" && ").or_else(|| after("\n")).map_or(command, |(_, rest)| rest).trim()
}

/// `None` where the shell would compute it.
fn known_path(folder: Option<&str>, path: &str) -> Option<String> {
    (!path.contains(['$', '`']) && path != "-").then(|| paths::resolved(folder, path))
}

fn is_look(words: &[&str]) -> bool {
    match words {
        ["git", "--no-pager", command, ..] | ["git", command, ..] => GIT_LOOKS.contains(command),
        _ => PRINTERS.contains(&words[0]) || FINDERS.contains(&words[0]),
    }
}

fn only_reads(words: &[&str]) -> bool {
    let is_harmless = match words {
        ["git", "branch"] | ["git", "branch", "--show-current" | "-a" | "-vv"] => true,
        ["git", command, ..] => GIT_HARMLESS.contains(command),
        _ => HARMLESS.contains(&words[0]),
    };
    (is_harmless || is_look(words))
        && rewritten(words).is_empty()
        && !words.iter().any(|word| CHANGING_FLAGS.contains(word))
}

fn hint_of(words: &[&str]) -> Hint {
    let sends = |word: &&str| ["POST", "PUT", "PATCH", "DELETE", "--data"].contains(&word.trim_start_matches("-X"));
    match words {
        ["git", "add", ..] => Hint::None,
        // These can lose work that was not committed.
        ["git", ..] if rewrites_files(words) => Hint::Changes,
        ["curl", rest @ ..] if rest.contains(&"-d") => Hint::Changes,
        _ if words.iter().any(sends) => Hint::Changes,
        _ => Hint::of(words.iter().take(3).copied()),
    }
}

fn is_file(word: &str) -> bool {
    let is_plain = !word.contains(['*', '$', ',', ';']) && !word.starts_with('-') && !word.starts_with("s/");
    is_plain && word.contains(['.', '/']) && (!word.contains('\\') || paths::is_windows_path(word, true))
}

/// The files that a program changes in place.
fn rewritten<'w>(words: &'w [&'w str]) -> &'w [&'w str] {
    match words {
        ["sed" | "perl", rest @ ..] if rest.iter().any(|word| word.starts_with("-i") || word.ends_with("-pi")) => {
            &rest[rest.len() - 1..]
        }
        ["tee" | "rm" | "mv", rest @ ..] => rest,
        _ => &[],
    }
}

fn rewrites_files(words: &[&str]) -> bool {
    match words {
        ["git", "checkout" | "switch", "-b" | "-c", _] | ["git", "stash", "list", ..] => false,
        ["git", command, ..] => GIT_REWRITES.contains(command),
        _ => words.iter().any(|word| FORMATTING.contains(word)) && !words.contains(&"--check"),
    }
}

fn switch(words: &[&str], folder: Option<&str>) -> Option<Switch> {
    let makes_branch = |word: &&str| matches!(*word, "-b" | "-B" | "-c" | "-C" | "--create");
    let new_branch = words.iter().position(makes_branch).and_then(|at| words.get(at + 1)).copied();
    let is_operand = |word: &&str| !word.starts_with('-') && Some(*word) != new_branch;
    let (folder, branch) = match words {
        ["git", "worktree", "add", rest @ ..] => {
            (Some(known_path(folder, rest.iter().copied().find(is_operand)?)?), new_branch)
        }
        ["git", "switch", name] | ["git", "switch", "-q", name] if is_operand(name) => (None, Some(*name)),
        ["git", "checkout", rest @ ..] if rest.contains(&"--") || rest.contains(&".") => return None,
        // Without `-b` it may name a commit or a file. Its output tells.
        ["git", "switch" | "checkout", ..] => (None, new_branch),
        ["gh", "pr", "checkout", ..] | ["git", "branch", "-m" | "-M", ..] => (None, None),
        _ => return None,
    };
    Some(Switch { folder, branch: branch.filter(|branch| !branch.contains('$')).map(str::to_owned) })
}
