use std::ffi::OsString;

use serde_json::{Value, json};
use throughline_core::Transcript;

use crate::{
    install::NAME,
    requests::{Gateway, Headers, Pointer, Purpose, Requests, filled, variable},
};

const ABOUT_TURN: &str = "x-codex-turn-metadata";
const VARIABLE: &str = "OPENAI_BASE_URL";

pub(super) const REQUESTS: Requests = Requests {
    sent: |headers| {
        headers.contains_key(ABOUT_TURN) || headers.get("originator").is_some_and(|name| name.starts_with("codex"))
    },
    session_headers: &["thread-id", "session-id", "session_id"],
    subagent_header: None,
    parent_header: Some("x-codex-parent-thread-id"),
    fresh_context: None,
    // Nine tenths of 272K, whatever the model could take.
    limit: |_, _| 244_800,
    purpose,
    needed_variable: || None,
};

fn purpose(_: &Transcript, headers: &Headers, _: bool) -> Purpose {
    let turn: Value = headers.get(ABOUT_TURN).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    if turn["thread_source"] == "thread_title" {
        Purpose::Unrelated
    } else if turn["request_kind"] == "compaction" {
        Purpose::Summary
    } else {
        Purpose::Turn
    }
}

pub(super) fn gateway(settings: &Value, arguments: &[OsString]) -> Gateway {
    let pointer = |key| Some(Pointer::Arguments(key, |key, url| ["-c".into(), format!("{key}={}", json!(url))]));
    let keys_of = |provider: &str| ["model_providers", provider, "base_url"].map(String::from).to_vec();
    let mut gateway = Gateway {
        variable: VARIABLE,
        makers: "https://api.openai.com/v1",
        subscription: Some("https://chatgpt.com/backend-api/codex"),
        env_file: Some(".env"),
        ..Gateway::default()
    };
    let provider = provider(settings, arguments);
    if let Some(own) = settings["model_providers"].get(&provider) {
        gateway.urls.extend(filled(&own["base_url"]));
        gateway.keys = keys_of(&provider);
        gateway.pointer = pointer(gateway.keys.join("."));
    } else {
        gateway.urls.extend(filled(&settings["openai_base_url"]).into_iter().chain(variable(VARIABLE)));
        gateway.keys = keys_of(NAME);
        gateway.pointer = pointer("openai_base_url".into());
        gateway.companions = vec![
            (&["model_providers", NAME, "name"], json!("Throughline")),
            (&["model_providers", NAME, "wire_api"], json!("responses")),
            (&["model_providers", NAME, "requires_openai_auth"], json!(true)),
            (&["model_provider"], json!(NAME)),
        ];
    }
    gateway
}

/// The provider that the command line names, else its profile's, else the configuration's.
fn provider(settings: &Value, arguments: &[OsString]) -> String {
    let values_of = |flags: [&'static str; 2]| {
        let pairs = arguments.windows(2).rev().filter(move |pair| flags.iter().any(|flag| pair[0] == *flag));
        pairs.filter_map(|pair| pair[1].to_str())
    };
    let overridden = values_of(["-c", "--config"]).find_map(|pair| pair.strip_prefix("model_provider="));
    let profile = values_of(["-p", "--profile"]).next().or(settings["profile"].as_str());
    let of_profile = profile.and_then(|profile| settings["profiles"][profile]["model_provider"].as_str());
    let provider = overridden.or(of_profile).or(settings["model_provider"].as_str());
    provider.unwrap_or_default().trim_matches(['"', '\'']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codex_takes_its_provider_from_a_flag_then_a_profile_then_its_file() {
        let settings = json!({"model_provider": "usual", "profiles": {"work": {"model_provider": "office"}}});
        let provider = |line: &str| provider(&settings, &line.split(' ').map(Into::into).collect::<Vec<_>>());
        assert_eq!(provider("exec hello"), "usual");
        assert_eq!(provider("exec -p work hello"), "office");
        assert_eq!(provider(r#"-p work -c model_provider="local""#), "local");
    }
}
