//! A task that is sat step by step from a shell. Only the replies are kept, and each command replays them.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{
    catalog,
    run::{Agent, Ask, Setup, Step, render, run},
};

const FILE: &str = "sitting.json";
const COMPACTED: &str = "*** The context was compacted. Stop here: a fresh model must go on. ***";
const OVER: &str = "*** The task is over. ***";

#[derive(Serialize, Deserialize)]
struct Sitting {
    setup: Setup,
    replies: Vec<String>,
}

/// Gives the recorded replies, and then notes what the agent is to see.
#[derive(Default)]
struct Replay<'a> {
    replies: &'a [String],
    /// Whether the last reply was just given, by a model that has seen all before it.
    goes_on: bool,
    seen_messages: usize,
    seen_compactions: usize,
    shown: String,
}

impl Agent for Replay<'_> {
    async fn reply(&mut self, ask: &Ask<'_>) -> Result<Option<String>> {
        if let Some(reply) = self.replies.split_off_first() {
            if ask.writing.is_none() {
                Step::parse(reply).context("nothing was done, since the reply is no step; send it again as JSON")?;
            }
            self.seen_messages = ask.context.len() + usize::from(ask.writing.is_none());
            self.seen_compactions = ask.compactions;
            return Ok(Some(reply.clone()));
        }
        self.shown = if self.goes_on && ask.compactions > self.seen_compactions {
            COMPACTED.into()
        } else {
            let first = if self.goes_on { self.seen_messages } else { 0 };
            format!("{}\n\n{}", render(ask.context.get(first..).unwrap_or_default()), ask.request())
        };
        Ok(None)
    }
}

pub fn begin(folder: &Path, setup: Setup) -> Result<()> {
    ensure!(!folder.join(FILE).exists(), "{} has a sitting already; choose another folder", folder.display());
    fs::create_dir_all(folder)?;
    save(folder, &Sitting { setup, replies: Vec::new() })
}

fn save(folder: &Path, sitting: &Sitting) -> Result<()> {
    fs::write(folder.join(FILE), serde_json::to_string_pretty(sitting)?)
        .with_context(|| format!("cannot write to {}", folder.display()))
}

/// What the agent sees: after a reply what is new, and without one its whole context.
pub async fn go_on(folder: &Path, reply: Option<String>) -> Result<String> {
    let missing = || format!("{} has no sitting; begin one by naming one task and one arm", folder.display());
    let mut sitting: Sitting = serde_json::from_slice(&fs::read(folder.join(FILE)).with_context(missing)?)?;
    let goes_on = reply.is_some();
    ensure!(reply.as_ref().is_none_or(|reply| !reply.trim().is_empty()), "the reply is empty; give it on stdin");
    sitting.replies.extend(reply);

    let task = catalog::generate(&sitting.setup.task, sitting.setup.seed).with_context(missing)?;
    let mut replay = Replay { replies: &sitting.replies, goes_on, ..Replay::default() };
    let finished = run(&sitting.setup, &task, &mut replay).await?;
    ensure!(replay.replies.is_empty(), "the task is over, and takes no more replies");
    save(folder, &sitting)?;
    match finished {
        Some(finished) => finished.write(folder).map(|()| OVER.into()),
        None => Ok(replay.shown),
    }
}
