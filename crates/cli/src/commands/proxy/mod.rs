mod log;
mod tokens;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Args, builder::BoolishValueParser};
use log::LogFormat;
use throughline_server::proxy::{self, Options};
use tracing_subscriber::filter::LevelFilter;

use crate::{
    args::Global,
    open_files,
    settings::{self, SettingsArgs},
    signals::{self, Signals},
    summarizer::SummarizerArgs,
};

const EXAMPLES: &str = "\
Examples:
  throughline proxy --upstream https://api.anthropic.com
  ANTHROPIC_BASE_URL=http://127.0.0.1:8787 your-agent

  throughline proxy --upstream http://127.0.0.1:8080 --window 32k
  OPENAI_BASE_URL=http://127.0.0.1:8787/v1 your-agent";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Proxy {
    /// The origin of the model's API, without /v1
    #[arg(long, env = "THROUGHLINE_UPSTREAM", value_name = "URL")]
    upstream: String,
    /// Where to listen; any but a loopback address needs access tokens
    #[arg(long, env = "THROUGHLINE_LISTEN", value_name = "IP:PORT", default_value = "127.0.0.1:8787", value_parser = address)]
    listen: SocketAddr,
    /// A file of CALLER=TOKEN lines, read again when it changes, or set THROUGHLINE_TOKENS; clients send their token in x-throughline-token
    #[arg(long, env = "THROUGHLINE_TOKENS_FILE", value_name = "FILE")]
    tokens_file: Option<PathBuf>,
    /// Offer history_search and history_read from the first compaction, and answer them
    #[arg(long, env = "THROUGHLINE_RECOVERY_TOOLS", value_name = "on|off", default_value = "on", action = clap::ArgAction::Set,
          value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    recovery_tools: bool,
    /// How long one call of the store may take before it counts as failed [default: 10s]
    #[arg(long, env = "THROUGHLINE_STORE_TIMEOUT", value_name = "TIME", value_parser = settings::timeout)]
    store_timeout: Option<Duration>,
    /// How long a stop waits for the requests in flight [default: 30s]
    #[arg(long, env = "THROUGHLINE_GRACE", value_name = "TIME", value_parser = settings::time)]
    grace: Option<Duration>,
    /// How long a client may take over a request's head, or pause within its body [default: 75s]
    #[arg(long, env = "THROUGHLINE_READ_TIMEOUT", value_name = "TIME", value_parser = settings::timeout)]
    read_timeout: Option<Duration>,
    /// The memory for recent conversations, such as 64MB or 2GB; others are read from the store again [default: 128MB]
    #[arg(long, env = "THROUGHLINE_CACHE_MEMORY", value_name = "SIZE", value_parser = bytes)]
    cache_memory: Option<usize>,
    /// Erase every caller's sessions once they have not changed for this long, such as 30d [default: keep them]
    #[arg(long, env = "THROUGHLINE_RETAIN", value_name = "AGE", value_parser = retention)]
    retain: Option<Duration>,
    /// What is logged to stderr: off, error, warn, info, or debug for a line a request
    #[arg(long, env = "THROUGHLINE_LOG", value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
    /// How it is logged
    #[arg(long, env = "THROUGHLINE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    summarizer: SummarizerArgs,
}

impl Proxy {
    pub async fn run(self, global: &Global) -> Result<()> {
        let mut options = Options::new(&self.upstream);
        options.listen = self.listen;
        options.recovery_tools = self.recovery_tools;
        options.settings = self.settings.when_needed();
        options.settings.notes = global.notes.unwrap_or(false);
        options.tokens = tokens::at_start(self.tokens_file.as_deref())?;
        options.host = global.address(None).host;
        options.store_timeout = self.store_timeout.unwrap_or(options.store_timeout);
        options.grace = self.grace.unwrap_or(options.grace);
        options.read_timeout = self.read_timeout.unwrap_or(options.read_timeout);
        options.cache_memory = self.cache_memory.unwrap_or(options.cache_memory);
        options.retain = self.retain;

        self.log_format.start(self.log);
        open_files::raise_limit();
        let engine = self.summarizer.equip(global.engine().await?, &mut options.settings, |_| {})?;
        let proxy = proxy::Proxy::bind(engine, options).await?;
        let stop = tokio::sync::oneshot::channel();
        let mut signals = Signals::new()?;
        if let Some(file) = self.tokens_file {
            signals::outlive_hangups()?;
            tokio::spawn(tokens::follow(file, proxy.access()));
        }
        self.log_format.announce(&format!("listening on http://{}", proxy.address()));
        let second_signal = async {
            signals.next().await;
            self.log_format.announce("stopping once the requests in flight end; signal again to stop now");
            stop.0.send(()).ok();
            signals.next().await;
        };
        tokio::select! {
            () = proxy.serve(async { stop.1.await.unwrap_or_default() }) => {}
            () = second_signal => {}
        }
        Ok(())
    }
}

/// Elsewhere 0 often means "for ever". Here it would erase everything.
fn retention(text: &str) -> Result<Duration, &'static str> {
    let age = settings::age(text)?;
    if age.is_zero() { Err("give an age above 0, or leave the flag out to keep all sessions") } else { Ok(age) }
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: Option<usize> = match unit {
        "m" | "mb" => Some(1_000_000),
        "g" | "gb" => Some(1_000_000_000),
        "mib" => Some(1 << 20),
        "gib" => Some(1 << 30),
        _ => None,
    };
    let size = number.trim().parse().ok().zip(scale).and_then(|(number, scale)| scale.checked_mul(number));
    size.ok_or("give a whole number with its unit, such as 64MB or 2GB")
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .map_err(|_| "give an address and a port, such as 127.0.0.1:8787")
}
