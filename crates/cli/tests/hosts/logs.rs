//! Logs that grow as the hosts write them.

use std::{fs, io::Write, path::PathBuf};

use serde_json::{Value, json};

use crate::user::User;

pub const AGENTS: [&str; 2] = ["claude-code", "codex"];
pub const RULE: &str = "Never touch the vendor folder, and always run the linter before a commit.";
pub const DETAIL: &str = "The quokka ledger replica listens on port 48213 behind the basalt gateway.";

pub struct Log {
    pub agent: &'static str,
    pub path: PathBuf,
    pub messages: usize,
    id: String,
    folder: PathBuf,
    records: usize,
}

impl Log {
    pub fn new(user: &User, agent: &'static str, id: &str) -> Self {
        let path = user.project.with_file_name(format!("{id}.jsonl"));
        let folder = user.project.clone();
        Self { agent, path, messages: 0, id: id.to_owned(), folder, records: 0 }
    }

    /// A rule, a detail in a tool's output, and enough other work to search among.
    pub fn worked(user: &User, agent: &'static str, id: &str) -> Self {
        let mut log = Self::new(user, agent, id);
        log.say("user", RULE);
        log.run("cat notes/replica.txt", DETAIL);
        for step in 0..30 {
            log.run(&format!("wc -l src/module_{step}.rs"), &format!("{} src/module_{step}.rs", 100 + step));
            log.say("assistant", &format!("Module {step} is counted, and I go on to the next."));
        }
        log
    }

    pub fn record(&mut self, mut record: Value) {
        if self.agent == "claude-code" {
            let place = json!({"sessionId": self.id, "cwd": self.folder, "uuid": format!("{}-{}", self.id, self.records + 1),
                               "parentUuid": format!("{}-{}", self.id, self.records)});
            record.as_object_mut().unwrap().extend(place.as_object().unwrap().clone());
        } else if self.records == 0 && record["type"] != "session_meta" {
            self.record(json!({"type": "session_meta", "payload": {"id": self.id, "cwd": self.folder}}));
        }
        self.records += 1;
        writeln!(fs::File::options().create(true).append(true).open(&self.path).unwrap(), "{record}").unwrap();
    }

    fn message(&mut self, role: &str, claude: Value, codex: Value) {
        self.messages += 1;
        self.record(match self.agent {
            "codex" => json!({"type": "response_item", "payload": codex}),
            _ => json!({"type": role, "message": {"role": role, "content": [claude]}}),
        });
    }

    pub fn say(&mut self, role: &str, text: &str) {
        let kind = if role == "user" { "input_text" } else { "output_text" };
        let item = json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]});
        self.message(role, json!({"type": "text", "text": text}), item);
    }

    pub fn call(&mut self, tool: &str, input: Value) -> String {
        let id = format!("call_{}", self.messages);
        let item = json!({"type": "function_call", "call_id": id, "name": tool, "arguments": input.to_string()});
        self.message("assistant", json!({"type": "tool_use", "id": id, "name": tool, "input": input}), item);
        id
    }

    pub fn run(&mut self, command: &str, output: &str) {
        let id = self.call("Bash", json!({"command": command}));
        let item = json!({"type": "function_call_output", "call_id": id, "output": output});
        self.message("user", json!({"type": "tool_result", "tool_use_id": id, "content": output}), item);
    }

    pub fn compact(&mut self, summary: &str) {
        if self.agent == "codex" {
            return self.record(json!({"type": "compacted", "payload": {"message": summary}}));
        }
        self.record(json!({"type": "system", "subtype": "compact_boundary", "compactMetadata": {}}));
        self.record(json!({"type": "user", "isCompactSummary": true, "message": {"role": "user", "content": summary}}));
    }

    pub fn event(&self, name: &str, more: Value) -> String {
        let mut event =
            json!({"hook_event_name": name, "session_id": self.id, "transcript_path": self.path, "cwd": self.folder});
        event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        event.to_string()
    }

    /// The context that the hook adds, if any. The hook must not have failed.
    #[track_caller]
    pub fn hook(&self, user: &User, name: &str, more: Value) -> Option<String> {
        let output = user.feed(&["hook", self.agent], &self.event(name, more));
        assert_eq!((output.status.code(), crate::user::text(&output.stderr).as_str()), (Some(0), ""));
        assert!(output.stdout.len() <= 10_000, "{} bytes", output.stdout.len());
        let reply: Value = serde_json::from_slice(Some(&output.stdout).filter(|reply| !reply.is_empty())?).unwrap();
        let context = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
        assert_eq!(reply, json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}));
        Some(context.to_owned())
    }

    #[track_caller]
    pub fn after_compaction(&self, user: &User) -> Option<String> {
        self.hook(user, "SessionStart", json!({"source": "compact"}))
    }
}
