//! Plans the compaction of a short history, and prints the checkpoint.

use throughline_core::{
    Call, Format, Item, Message, O200k, Original, Reference, Result, Role, Text, TokenCounter, ToolResult,
};
use throughline_policy::{Brief, Part, Policy};

fn main() -> Result<()> {
    let passes: String = (0..400).map(|case| format!("test cart::case_{case} ... ok\n")).collect();
    let log = format!("{passes}test cart::rounds_half_up ... FAILED\nerror: expected 10.05, got 10.04\nExit code 101");
    let mut messages = vec![
        (Role::User, Item::Text(Text::new("The cart's total is off by a cent. Never change the tax tables."))),
        (Role::Assistant, Item::Call(Call::new("a", "shell", r#"{"command": "cargo test"}"#))),
        (Role::Tool, Item::Result(ToolResult::new("a", log))),
        (Role::Assistant, Item::Text(Text::new("The cause is `round_cents` in src/cart.rs, which rounds half down."))),
    ];
    for _ in 0..40 {
        messages.push((Role::Assistant, Item::Call(Call::new("b", "shell", r#"{"command": "ci status"}"#))));
        messages.push((Role::Tool, Item::Result(ToolResult::new("b", "waiting for a runner"))));
    }
    messages.push((Role::User, Item::Text(Text::new("Fix it."))));
    let history: Vec<_> = (1..)
        .zip(messages)
        .map(|(number, (role, item))| {
            // A codec would also keep each message's JSON. Policies read only its items.
            let message = Message::new(Format::Responses, "{}", role, vec![item]);
            let tokens = O200k.message(&message);
            Original::new(Reference(number), message, tokens)
        })
        .collect();

    for part in Policy::Excerpt.plan(&Brief::new(&history, 500, &O200k))?.parts {
        match part {
            Part::Checkpoint(text) => println!("{text}"),
            Part::Kept { index, edits, .. } => {
                println!("then message #{}, with {} edits", history[index].reference, edits.len())
            }
            other => println!("then {other:?}"),
        }
    }
    Ok(())
}
