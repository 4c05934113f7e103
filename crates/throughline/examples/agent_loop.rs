//! An agent's loop with Throughline in it: `cargo run -p throughline --example agent_loop`.

mod scripted;

use scripted::Message;
use throughline::{Conversation, Format, Outcome};

#[tokio::main]
async fn main() -> throughline::Result<()> {
    let mut conversation = Conversation::new(&throughline::in_memory(), "demo", Format::Chat);
    conversation.settings.window = Some(4_000);
    let mut history = vec![Message::user("Read the night's logs, then name the batch that was held.")];
    loop {
        let context = conversation.prepare(&history).await?; // Archives, and compacts when it is time.
        let (reply, usage) = scripted::model(&context, &conversation.tools());
        conversation.observe(Outcome::Usage(usage)).await?;
        history.push(reply.clone());
        let Some(call) = reply.tool_calls.first() else { break println!("{}", reply.content) };
        let recalled = conversation.answer(&call.function.name, &call.function.arguments).await;
        history.push(Message::result(call, recalled.unwrap_or_else(|| scripted::read_log(call))));
    }
    Ok(())
}
