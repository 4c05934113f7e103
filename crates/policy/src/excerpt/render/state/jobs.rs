//! The jobs and subagents that were started and not seen to end, and the skill in use.

use serde_json::Value;
use throughline_core::{Call, Origin, ToolResult, redact, text};

use super::{MAX_LINE_BYTES, listed};
use crate::{
    excerpt::{
        candidates::{Candidates, Source, file_name},
        read::action::first,
    },
    exit,
};

const MAX_JOBS: usize = 8;
/// What was started or loaded more tokens ago than this is past.
const REACH_TOKENS: usize = 200_000;
const SLOW_COMMAND_STEPS: usize = 60;
/// Hosts name a job within this many bytes of a result's start.
const NOTICE_BYTES: usize = 400;
const ID_KEYS: &[&str] = &["task_id", "shell_id", "bash_id", "session_id", "agent_id", "id", "target"];
const STOPPING_TOOLS: &[&str] = &["TaskStop", "KillShell", "KillBash", "close_agent"];
const POLLING_TOOLS: &[&str] = &["TaskOutput", "BashOutput", "write_stdin"];
const ENDED: &[&str] =
    &["<status>completed", "<status>failed", "<status>killed", "Process exited with code", "Unknown process id"];
const NOTICES: &[&str] = &["<task-notification>", "<subagent_notification>"];
const SKILL_FOLDER: &str = "Base directory for this skill:";

struct Job<'a> {
    id: String,
    call: &'a Source<'a>,
    is_polled: bool,
}

fn recent<'a>(candidates: &'a Candidates<'a>) -> impl DoubleEndedIterator<Item = &'a Source<'a>> {
    let first = candidates.sources.partition_point(|source| source.tokens_after > REACH_TOKENS);
    candidates.sources[first..].iter()
}

pub(super) fn running(candidates: &Candidates<'_>) -> Option<String> {
    let mut jobs = Vec::<Job<'_>>::new();
    for source in recent(candidates) {
        if source.origin() == Origin::Injected && !jobs.is_empty() {
            let texts = source.original.message.texts().map(|(text, _)| text);
            for notice in texts.filter(|text| NOTICES.iter().any(|notice| text.contains(notice))) {
                jobs.retain(|job| !text::head(notice, NOTICE_BYTES).contains(&job.id));
            }
        }
        let Some((call, result)) = source.call().zip(candidates.partner(source).and_then(Source::result)) else {
            continue;
        };
        let output = exit::output_of(&result.text);
        let header = &result.text[..result.text.len() - output.len()];
        let notice = if header.is_empty() { text::head(output, NOTICE_BYTES) } else { header };
        let name = call.name.as_str();
        let has_ended = POLLING_TOOLS.contains(&name) && ENDED.iter().any(|mark| notice.contains(mark));
        if has_ended || STOPPING_TOOLS.contains(&name) {
            let id = id_in(call);
            jobs.retain(|job| Some(&job.id) != id.as_ref());
        } else if matches!(name, "wait" | "wait_agent") {
            let statuses = serde_json::from_str::<Value>(output).unwrap_or_default();
            jobs.retain(|job| statuses["status"].get(&job.id).is_none_or(|status| status == "running"));
        } else if POLLING_TOOLS.contains(&name) {
            let id = id_in(call);
            jobs.iter_mut().for_each(|job| job.is_polled |= Some(&job.id) == id.as_ref());
        } else {
            jobs.extend(started(name, notice).map(|id| Job { id, call: source, is_polled: false }));
        }
    }
    // Codex names every command that outlasts a short wait, and the agent leaves most of those behind.
    let is_slow_command = |job: &Job<'_>| job.call.call().is_some_and(|call| call.name.starts_with("exec"));
    jobs.retain(|job| job.call.age < SLOW_COMMAND_STEPS || !is_slow_command(job) || job.is_polled);
    listed(jobs.iter().rev().map(line).collect(), MAX_JOBS, "; ")
}

/// Whether a command had not ended when its result came.
pub(crate) fn goes_on(result: &ToolResult) -> bool {
    let notice = text::head(&result.text, NOTICE_BYTES);
    ["exec_command", "Bash"].into_iter().any(|tool| started(tool, notice).is_some())
}

/// The id of the job that a result tells of.
fn started(tool: &str, notice: &str) -> Option<String> {
    let after = |mark: &str| Some(notice.split_once(mark)?.1);
    let rest = match tool {
        "Agent" | "Task" => after("agentId: ").filter(|_| notice.starts_with("Async agent launched")),
        "spawn_agent" => after("\"agent_id\":").map(|rest| rest.trim_start_matches([' ', '"'])),
        "exec_command" | "exec" => after("Process running with session ID "),
        _ => after("background with ID: ").filter(|_| notice.starts_with("Command ")),
    }?;
    let id = rest.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '-' | '_')).next()?;
    (!id.is_empty()).then(|| id.to_owned())
}

fn id_in(call: &Call) -> Option<String> {
    let arguments = call.arguments_object();
    let id = ID_KEYS.iter().find_map(|key| arguments.get(*key))?;
    Some(id.as_str().map_or_else(|| id.to_string(), str::to_owned))
}

fn line(job: &Job<'_>) -> String {
    format!("id {} (#{} {})", redact(&job.id), job.call.reference, job.call.headline())
}

/// The skill that was loaded last, with where its text can be read again.
pub(super) fn skill(candidates: &Candidates<'_>) -> Option<String> {
    recent(candidates).rev().find_map(|source| {
        let name = match source.origin() {
            Origin::Call if candidates.succeeded(source) => skill_of_call(source)?,
            Origin::Injected => skill_of_notice(source)?,
            _ => return None,
        };
        Some(format!("{} (#{})", text::head(&redact(&name), MAX_LINE_BYTES), source.reference))
    })
}

fn skill_of_call(source: &Source<'_>) -> Option<String> {
    if let Some(call) = source.call().filter(|call| matches!(&*call.name, "Skill" | "skill" | "skill_view")) {
        return first(&call.arguments_object(), &["skill", "name", "command"]).map(str::to_owned);
    }
    // Other hosts have the agent read the file, which lies outside its work.
    let mut viewed = source.action()?.viewed.iter().filter(|path| path.contains("/.") || path.contains("\\."));
    viewed.find_map(|path| path.strip_suffix("SKILL.md")?.strip_suffix(['/', '\\'])).map(|it| file_name(it).to_owned())
}

fn skill_of_notice(source: &Source<'_>) -> Option<String> {
    let mut lines = source.lines().map(|(line, _)| line);
    let name = match lines.next()? {
        "<skill>" => lines.next()?.strip_prefix("<name>")?.strip_suffix("</name>")?,
        line => file_name(line.strip_prefix(SKILL_FOLDER)?.trim_end_matches(['/', '\\'])),
    };
    Some(name.trim().to_owned())
}
