//! Hermes Agent.

mod database;
mod lineage;
mod row;

use std::ffi::OsString;

use serde_json::{Value, json};
use throughline_core::raw_json::Object;

use crate::{
    Host,
    files::{Files, named_or},
    install::{Installation, NAME, Setup, Step},
    log::Form,
    requests::{Gateway, filled, variable},
    wordings::Wordings,
};

const SETTINGS: &str = "config.yaml";

pub static HOST: Host = Host {
    name: "hermes",
    program: "hermes",
    folder: || named_or("HERMES_HOME", ".hermes"),
    session_variable: None,
    log: Form::Chat { claims },
    files: Files { database: Some(database::DATABASE), ..Files::NONE },
    wordings: Wordings {
        summaries: &["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]"],
        notices: &[
            "[Your active task list was preserved",
            "[IMPORTANT: The user has invoked the",
            "[IMPORTANT: Background process",
            "[SYSTEM: ",
            "You've reached the maximum number of tool-calling iterations",
        ],
        prefaces: &[("[System: ", "]"), ("[System note: ", "]")],
        reading_tools: &["read_file", "search_files", "web_search", "clarify", "skill_view"],
        skill_tools: &["skill_view"],
        elements: &["memory-context"],
        ..Wordings::NONE
    },
    requests: None,
    hooks: None,
    installation: Some(Installation {
        settings: Some(SETTINGS),
        steps,
        switched_off,
        gateway: Some(gateway),
        one_run: None,
        compacts_early: true,
        asks_for_notes: true,
    }),
};

fn claims(document: &Object<'_>) -> bool {
    let has_own_field = ["platform", "session_start", "system_prompt"].iter().any(|key| document.has(key));
    (document.has("session_id") && has_own_field) || document.has("scrubbed_at")
}

fn steps(setup: &Setup<'_>) -> Vec<Step> {
    let plugin = setup.folder.join("plugins").join(NAME);
    let settings = setup.folder.join(SETTINGS);
    let command = json!([&setup.command[..], &["rpc"]].concat());
    let mut steps = setup.plugin_in(&plugin);
    steps.push(Step::file(plugin.join("command.json"), &format!("{command}\n")));
    steps.push(Step::set(&settings, &["context", "engine"], json!(NAME)));
    steps.push(Step::append(&settings, &["plugins", "enabled"], json!(NAME)));
    steps
}

fn switched_off(settings: &Value) -> Option<&'static str> {
    settings["plugins"]["disabled"].as_array()?.contains(&json!(NAME)).then_some("plugins.disabled")
}

fn gateway(settings: &Value, _: &[OsString]) -> Gateway {
    const VARIABLE: &str = "OPENAI_BASE_URL";
    let lacks_model = !settings["model"].is_object();
    Gateway {
        variable: VARIABLE,
        urls: filled(&settings["model"]["base_url"]).into_iter().chain(variable(VARIABLE)).collect(),
        // It depends on the provider, so the user must fill it in.
        makers: "URL/v1",
        keys: vec!["model".into(), "base_url".into()],
        obstacle: lacks_model
            .then(|| format!("{SETTINGS} has no model section to point at the proxy; run `hermes model`")),
        ..Gateway::default()
    }
}
