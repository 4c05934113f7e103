//! A summary of a region of any size.
//!
//! The model sees only the messages being compacted, as redacted plain text, without reasoning, pictures, instructions
//! or the tail. The newest request is among them when it is older than the tail. The model is asked for history, not
//! instructions, under goal, constraints, progress, decisions, files and open work, and to follow `--focus`.
//!
//! Input that fits the window takes one request. Otherwise it is split into chunks, four are summarized at a time, and
//! their summaries are merged. If one chunk fails, the summary fails.

use std::{
    fmt,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use throughline_core::{O200k, Overflow, Result, Summarizer, Summary, SummaryRequest, TokenCounter, redact};
use tokio::time::Instant;

use crate::{
    Client, Prompt,
    chunks::{self, Piece, Room},
    client::{CallContext, Refusal},
    failure, prompt,
};

const ASSUMED_WINDOW: usize = 128_000;
const PARALLEL_REQUESTS: usize = 4;
/// Each pass merges summaries or narrows the window, so this many are never needed by a sound model.
const MAX_PASSES: usize = 16;
/// A chunk's summary with fewer letters than this has dropped the chunk.
const MIN_LETTERS: usize = 16;

/// Summarizes in one request where the input fits the model's window, and else in parallel chunks and a merge.
pub struct ModelSummarizer {
    client: Client,
    /// In our own tokens. It narrows to what the server has accepted after an overflow.
    window: AtomicUsize,
    progress: Box<dyn Fn(&str) + Send + Sync>,
}

/// One summary being written.
struct Run<'a> {
    client: &'a Client,
    context: CallContext<'a>,
    instructions: String,
    window: AtomicUsize,
}

impl ModelSummarizer {
    /// A summarizer that takes the window for 128K tokens until the server says otherwise.
    pub fn new(client: Client) -> Self {
        Self { client, window: ASSUMED_WINDOW.into(), progress: Box::new(|_| {}) }
    }

    /// The same, for a model with this window.
    #[must_use]
    pub fn with_window(self, tokens: usize) -> Self {
        Self { window: tokens.into(), ..self }
    }

    /// The same, telling `progress` in one line what it is doing. The line holds no conversation text.
    #[must_use]
    pub fn with_progress(self, progress: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }
}

impl fmt::Debug for ModelSummarizer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ModelSummarizer").field("client", &self.client).finish_non_exhaustive()
    }
}

#[async_trait]
impl Summarizer for ModelSummarizer {
    fn name(&self) -> &str {
        self.client.name()
    }

    fn deadline(&self) -> Duration {
        self.client.timeout()
    }

    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary> {
        let run = Run {
            client: &self.client,
            context: CallContext {
                deadline: Instant::now() + self.deadline(),
                meter: &request.meter,
                progress: &*self.progress,
            },
            instructions: prompt::instructions(request),
            window: self.window.load(Ordering::Relaxed).into(),
        };
        let text = run.reduce(request).await?;
        self.window.fetch_min(run.window.into_inner(), Ordering::Relaxed);
        Ok(Summary::new(text))
    }
}

impl Run<'_> {
    async fn reduce(&self, request: &SummaryRequest) -> Result<String> {
        let mut pieces = pieces(request).await?;
        if pieces.is_empty() {
            return Err(failure("there is nothing to summarize"));
        }
        let background = request.background.as_deref().map(|text| Piece::new(text, true));
        let instructions = O200k.count(&self.instructions);
        for _ in 0..MAX_PASSES {
            let window = self.window.load(Ordering::Relaxed);
            let tokens = chunks::tokens(&pieces);
            let too_small =
                || failure(format!("the model's window, at most {window} tokens, is too small for a summary"));
            let room = Room::of(window, instructions, request.max_tokens).ok_or_else(too_small)?;
            if tokens > room.input {
                pieces = self.condense(chunks::pack(pieces, room.input), room).await?;
                continue;
            }
            (self.context.progress)(&format!("summarizing {tokens} tokens"));
            let background = background.as_ref().filter(|background| tokens + background.tokens <= room.input);
            if let Some(text) = self.ask(background, &pieces, room).await? {
                return Ok(text);
            }
        }
        Err(failure(format!("the summaries of the parts still overflow the model's window after {MAX_PASSES} passes")))
    }

    /// Each chunk's summary in its place. A chunk that proves too long stays as it is, for the next pass.
    async fn condense(&self, chunks: Vec<Vec<Piece>>, room: Room) -> Result<Vec<Piece>> {
        let parts = chunks.len();
        let window = self.window.load(Ordering::Relaxed);
        let room = room.for_chunks(parts);
        let condense = |(at, chunk): (usize, Vec<Piece>)| async move {
            let part = format!("part {} of {parts}", at + 1);
            let tokens = chunks::tokens(&chunk);
            if tokens <= room.summary || self.window.load(Ordering::Relaxed) < window {
                return Ok(chunk);
            }
            (self.context.progress)(&format!("summarizing {part}"));
            let Some(text) = self.ask(None, &chunk, room).await.map_err(|error| error.within(&part))? else {
                return Ok(chunk);
            };
            match Piece::new(redact(&text), true) {
                _ if is_empty(&text) => Err(failure(format!("the summary of {part} is empty"))),
                piece if piece.tokens < tokens => Ok(vec![piece]),
                _ if tokens <= room.input / 2 => Ok(chunk),
                _ => Err(failure(format!("the summary of {part} is not smaller than its source"))),
            }
        };
        let requests: Vec<_> = chunks.into_iter().enumerate().map(condense).collect();
        stream::iter(requests).buffered(PARALLEL_REQUESTS).try_concat().await
    }

    /// A finished summary, or `None` after narrowing the window. One that is cut off is asked for again at half the size.
    async fn ask(&self, background: Option<&Piece>, pieces: &[Piece], room: Room) -> Result<Option<String>> {
        for size in [room.summary, room.summary / 2] {
            let message = prompt::message(background.map(|piece| &*piece.text), pieces, size);
            match self.client.call(&Prompt::new(&self.instructions, message, room.cap), &self.context).await {
                Ok(reply) if reply.cut_off => {}
                Ok(reply) => return Ok(Some(reply.text)),
                Err(Refusal::Failed(error)) => return Err(error),
                Err(Refusal::TooLong(overflow)) => {
                    let sent = room.fixed + chunks::tokens(pieces) + background.map_or(0, |piece| piece.tokens);
                    self.window.fetch_min(narrowed(overflow, sent, room.cap), Ordering::Relaxed);
                    return Ok(None);
                }
            }
        }
        Err(failure("the summary was cut off, also at half the size"))
    }
}

/// Counting a long history is too much work for an async thread.
async fn pieces(request: &SummaryRequest) -> Result<Vec<Piece>> {
    let earlier = request.earlier.clone();
    let rounds = request.rounds.clone();
    let of = |texts: Vec<String>, is_summary| texts.into_iter().map(move |text| Piece::new(text, is_summary));
    let counted = tokio::task::spawn_blocking(move || of(earlier, true).chain(of(rounds, false)).collect());
    counted.await.map_err(|cause| failure("the history could not be counted").because(cause))
}

fn is_empty(summary: &str) -> bool {
    let lines = summary.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::chars).filter(|letter| letter.is_alphanumeric()).nth(MIN_LETTERS - 1).is_none()
}

/// The window, in our tokens, after a prompt of `sent` tokens with a reply of `cap` was refused.
fn narrowed(overflow: Overflow, sent: usize, cap: usize) -> usize {
    let Some(window) = overflow.window else { return (sent + cap) / 2 };
    let theirs = overflow.tokens.unwrap_or(sent).clamp(sent, sent * 2);
    ((window as u128 * sent as u128 / theirs as u128) as usize).min((sent + cap) / 10 * 9)
}
