//! Summarizes stdin with a local model: `cargo run --example summarize -- http://localhost:11434/v1 MODEL < notes.txt`

use throughline_core::{Summarizer, SummaryRequest, redact};
use throughline_summarize::{Adapter, Client, Config, ModelSummarizer};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let mut config = Config::new(Adapter::OpenAi);
    config.url = Some(arguments.next().ok_or("give the server's base URL, and then a model's name")?);
    config.model = arguments.next();
    let summarizer = ModelSummarizer::new(Client::new(config)?).with_progress(|doing| eprintln!("{doing}"));

    let text = std::io::read_to_string(std::io::stdin())?;
    let request = SummaryRequest::new(vec![redact(&text).into_owned()], 400);
    println!("{}", summarizer.summarize(&request).await?.text);
    eprintln!("{:?}", request.meter.spent());
    Ok(())
}
