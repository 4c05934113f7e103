//! `cargo xtask llama`: the adapters and the proxy against a real llama.cpp server. Its small model proves
//! protocols, not quality.
//!
//! `cargo xtask llama` installs llama.cpp from conda-forge and converts SmolLM2-135M-Instruct, once, under
//! `target/llama` (`--cache`). It needs `micromamba`, `python3` and a safetensors-to-GGUF script (`--converter`), or
//! else `llama/bin/llama-server` and `smol.gguf` already in that folder. On a loopback port it checks a reply, a
//! cut-off reply, an overflow and a compaction through each HTTP adapter, then makes a short model-read run. The
//! adapters have not been run against a hosted provider or Ollama.

mod check;
mod kit;
mod proxy;
mod server;

use anyhow::Result;
use clap::{Args, ValueEnum};
use throughline_summarize::Adapter;

pub use self::{kit::Kit, server::Server};

#[derive(Args)]
pub struct Llama {
    #[command(flatten)]
    kit: Kit,
    /// Run only this part
    #[arg(long)]
    only: Option<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Adapters,
    Proxy,
}

impl Llama {
    pub async fn run(self) -> Result<()> {
        if self.only != Some(Part::Proxy) {
            let server = Server::start(&self.kit, check::WINDOW)?;
            for adapter in [Adapter::OpenAi, Adapter::Responses, Adapter::Anthropic] {
                check::adapter(&server, adapter).await?;
            }
            check::model_read(&server).await?;
        }
        if self.only != Some(Part::Adapters) {
            proxy::conversation(&Server::start(&self.kit, proxy::WINDOW)?).await?;
        }
        println!("passed; this model proves the protocols only, so its scores mean nothing");
        Ok(())
    }
}
