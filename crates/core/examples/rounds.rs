//! Where a history may be cut, what each round costs, and what is redacted: `cargo run -p throughline-core --example rounds`.

use throughline_core::{Call, Format, Item, Message, O200k, Role, Text, TokenCounter, ToolResult, redact, rounds};

fn main() {
    // A codec, such as `throughline_formats::Formats`, reads these from JSON and keeps the JSON beside them.
    let history = [
        (Role::User, Item::Text(Text::new("Which database does staging use?"))),
        (Role::Assistant, Item::Call(Call::new("a", "bash", r#"{"command":"cat .env"}"#))),
        (Role::Tool, Item::Result(ToolResult::new("a", "DATABASE_URL=postgres://shop:s3cretpass@localhost/staging"))),
        (Role::Assistant, Item::Text(Text::new("A local one, named staging."))),
    ]
    .map(|(role, item)| Message::new(Format::Chat, "{}", role, vec![item]));
    for round in rounds(&history) {
        let messages = &history[round.clone()];
        println!("messages {round:?}: {} tokens", messages.iter().map(|message| O200k.message(message)).sum::<usize>());
        messages.iter().for_each(|message| println!("  {}", redact(&message.readable()).replace('\n', " ")));
    }
}
