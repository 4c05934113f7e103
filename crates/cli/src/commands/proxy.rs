use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::{Args, builder::BoolishValueParser};
use throughline_server::proxy::{self, AccessTokens, Options};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

use crate::{
    args::Global,
    failure::usage,
    output,
    settings::{self, SettingsArgs},
    signals::Signals,
    summarizer::SummarizerArgs,
};

/// It is no flag, since any user of a machine can read a command line.
const TOKENS_VARIABLE: &str = "THROUGHLINE_TOKENS";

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
    /// A file of CALLER=TOKEN lines, or set THROUGHLINE_TOKENS; clients send their token in x-throughline-token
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
    /// What is logged to stderr: off, error, warn, info, or debug for a line a request
    #[arg(long, env = "THROUGHLINE_LOG", value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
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
        options.tokens = self.tokens()?;
        options.host = global.address(None).host;
        options.store_timeout = self.store_timeout.unwrap_or(options.store_timeout);
        options.grace = self.grace.unwrap_or(options.grace);

        // Only our own lines: a library's may hold a URL's query or a statement's values.
        let ours = Targets::new().with_target("throughline", self.log);
        let lines = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        tracing_subscriber::registry().with(lines).with(ours).init();

        let engine = self.summarizer.equip(global.engine().await?, &mut options.settings, |_| {})?;
        let proxy = proxy::Proxy::bind(engine, options).await?;
        let stop = tokio::sync::oneshot::channel();
        let mut signals = Signals::new()?;
        output::note(format_args!("listening on http://{}", proxy.address()));
        let second_signal = async {
            signals.next().await;
            output::note("stopping once the requests in flight end; signal again to stop now");
            stop.0.send(()).ok();
            signals.next().await;
        };
        tokio::select! {
            () = proxy.serve(async { stop.1.await.unwrap_or_default() }) => {}
            () = second_signal => {}
        }
        Ok(())
    }

    fn tokens(&self) -> Result<AccessTokens> {
        let (source, text) = match (&self.tokens_file, std::env::var_os(TOKENS_VARIABLE)) {
            (Some(_), Some(_)) => return Err(usage(format!("give --tokens-file or {TOKENS_VARIABLE}, not both"))),
            (Some(path), None) => {
                let name = path.display().to_string();
                let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
                (name, throughline_formats::decode(&bytes)?.into_owned())
            }
            (None, Some(text)) => (TOKENS_VARIABLE.to_owned(), text.to_string_lossy().into_owned()),
            (None, None) => return Ok(AccessTokens::default()),
        };
        // Whoever asked for tokens must not get an open proxy.
        let tokens: AccessTokens = text.parse().with_context(|| source.clone())?;
        if tokens.is_empty() { Err(usage(format!("{source} holds no CALLER=TOKEN pair"))) } else { Ok(tokens) }
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .map_err(|_| "give an address and a port, such as 127.0.0.1:8787")
}
