//! A conversation that is the same every time, so that a test knows what the archive must hold.

use serde_json::{Value, json};

pub const MESSAGES_A_TURN: usize = 4;

/// A word that only this turn's tool result has.
pub fn needle(session: &str, turn: usize) -> String {
    let seed = session.bytes().fold(turn as u64, |seed, byte| seed.rotate_left(8) ^ u64::from(byte));
    let mut random = fastrand::Rng::with_seed(seed);
    (0..14).map(|_| random.lowercase()).collect()
}

/// Its first turns. The user's messages are all alike, and so are the replies.
pub fn history(session: &str, turns: usize) -> Vec<Value> {
    let turn = |turn| {
        let id = format!("call_{turn}");
        let arguments = json!({ "command": format!("make step{turn}") }).to_string();
        let log: String = (0..12).map(|line| format!("step {turn} built part {line} of the release\n")).collect();
        let call = json!({ "id": id, "type": "function", "function": { "name": "shell", "arguments": arguments } });
        [
            json!({ "role": "user", "content": "Go on." }),
            json!({ "role": "assistant", "content": null, "tool_calls": [call] }),
            json!({ "role": "tool", "tool_call_id": id, "content": format!("{log}artifact {}", needle(session, turn)) }),
            json!({ "role": "assistant", "content": "Done." }),
        ]
    };
    (0..turns).flat_map(turn).collect()
}
