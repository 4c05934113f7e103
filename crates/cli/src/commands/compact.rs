use std::{path::PathBuf, time::Instant};

use anyhow::{Context, Result};
use clap::Args;
use throughline_core::{Format, Message, Role, Transcript};
use throughline_engine::{Report, Request};

use crate::{
    args::Global,
    failure, input, output,
    settings::{self, SettingsArgs},
    summarizer::SummarizerArgs,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  throughline compact request.json --budget 8000 > smaller.json
  throughline compact request.json --budget 8000 --text
  throughline compact session.jsonl --to openai-chat --report report.json
  throughline compact - --session demo --if-needed --window 64k < request.json")]
pub struct Compact {
    /// A request, a list of messages or an agent's log; - for stdin
    file: PathBuf,
    /// The session [default: the log's own, else the one that the history continues, else a new one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The session that a new one goes on from
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Print a bare list in this format [default: the input's own format and envelope]
    #[arg(long, value_name = "FORMAT", value_parser = settings::format())]
    to: Option<Format>,
    /// Print the messages for a person to read, not as JSON
    #[arg(long, conflicts_with = "to")]
    text: bool,
    /// Let the trigger decide, as in an agent's loop
    #[arg(long)]
    if_needed: bool,
    /// Write the figures, the repairs and the tokens of each section as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print the result, but store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    summarizer: SummarizerArgs,
}

impl Compact {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.report.as_deref().is_some_and(input::is_stdin) {
            return Err(failure::usage("--report needs a file, since the context goes to stdout"));
        }
        let started = Instant::now();
        let transcript = input::transcript(&self.file)?;
        if transcript.held_by_provider {
            let body = if self.text {
                as_text(&transcript, &transcript.messages)
            } else {
                throughline_formats::convert(&transcript, self.to)?.json
            };
            output::line(body)?;
            output::note("the provider holds this request's earlier history, so nothing was archived or compacted");
            return Ok(());
        }
        let spinner = output::spinner("compacting");
        let engine = if self.dry_run { global.engine_for_reading().await? } else { global.engine().await? };
        global.check_parent(&engine, self.parent.as_deref()).await?;
        let mut request = Request::new(transcript, global.address(self.session.as_deref()));
        request.settings = if self.if_needed { self.settings.when_needed() } else { self.settings.now() };
        request.address.parent = self.parent.clone();
        request.to = self.to;
        request.dry_run = self.dry_run;
        let engine = self.summarizer.equip(engine, &mut request.settings, output::status_of(&spinner))?;
        let prepared = engine.prepare(request).await.with_context(|| input::name(&self.file))?;
        let body =
            if self.text { as_text(&prepared.request().transcript, &prepared.messages) } else { prepared.body()? };
        let mut report = prepared.report;
        drop(spinner);
        report.milliseconds = started.elapsed().as_millis().try_into()?;
        if let Some(path) = &self.report {
            let json = serde_json::to_string_pretty(&report)? + "\n";
            std::fs::write(path, json).with_context(|| format!("cannot write the report to {}", path.display()))?;
        }
        output::line(body)?;
        self.tell(&report);
        Ok(())
    }

    fn tell(&self, report: &Report) {
        output::notes(&report.notes);
        output::repairs(&report.repairs);
        report.summary.iter().for_each(output::note);
        if self.if_needed {
            let decision = &report.decision;
            output::note(format_args!("{}: {}", decision.verdict, decision.reason));
        }
        output::note(format_args!("{report}{}", if self.dry_run { " (dry run: nothing stored)" } else { "" }));
    }
}

/// The source's instructions and these messages, each under its role.
fn as_text(source: &Transcript, messages: &[Message]) -> String {
    let instructions = if source.preamble.unprinted { &[] } else { &source.preamble.instructions[..] };
    let under_role = |message: &Message| {
        let role = match message.role() {
            Role::System => "system",
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::Tool => "tool",
            _ => "other",
        };
        format!("--- {role}\n{}", message.readable().trim_end())
    };
    instructions.iter().chain(messages).map(under_role).collect::<Vec<_>>().join("\n")
}
