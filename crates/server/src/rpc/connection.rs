//! One client's lines: in order, or concurrently once it asks for that.

use std::{io::ErrorKind::BrokenPipe, time::Duration};

use throughline_core::{Error, ErrorKind, Result};
use throughline_formats::MAX_LOG_BYTES;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
    task::JoinSet,
};

use super::{Rpc, params::Params};

/// Each open request holds its history in memory. Further ones wait in the pipe.
const MAX_OPEN_REQUESTS: usize = 256;

/// What a client has asked for in `hello`.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    /// Whether answers come as they are ready.
    pub concurrent: bool,
    /// How long work may go on after the input has ended. By default, until it is done.
    linger: Option<Duration>,
}

impl Mode {
    /// Once a connection is concurrent, nothing says which request comes after a `hello`, so its mode stays.
    pub fn with(self, params: &Params<'_>) -> Result<Self> {
        let concurrent = params.flag("concurrent")?.unwrap_or(false);
        let linger = params.number("linger")?.map(|seconds| Duration::from_secs(seconds as u64));
        if linger.is_some() && !concurrent {
            return Err(params.wrong("linger needs concurrent"));
        }
        Ok(if self.concurrent { self } else { Self { concurrent, linger } })
    }
}

impl Rpc {
    /// Answers each line until the input ends or nobody reads the output. Answers keep the order of the requests, unless
    /// the client's `hello` asks for concurrency.
    pub async fn serve(&self, mut input: impl AsyncBufRead + Unpin, mut output: impl AsyncWrite + Unpin) -> Result<()> {
        let mut mode = Mode::default();
        while let Some(line) = next_line(&mut input).await? {
            let answer = self.answer_in(&mut mode, &line).await;
            if write_line(&mut output, answer).await? == Client::Gone {
                break;
            }
            if mode.concurrent {
                return self.serve_concurrently(mode, input, output).await;
            }
        }
        Ok(())
    }

    async fn serve_concurrently(
        &self,
        mode: Mode,
        mut input: impl AsyncBufRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> Result<()> {
        let (sender, lines) = mpsc::channel(1);
        let reading = async move {
            while let Some(line) = next_line(&mut input).await? {
                sender.send(line).await.ok();
            }
            drop(sender);
            match mode.linger {
                Some(linger) => tokio::time::sleep(linger).await,
                None => std::future::pending().await,
            }
            Ok(())
        };
        tokio::select! {
            out_of_time = reading => out_of_time,
            done = self.answer_as_ready(mode, lines, output) => done,
        }
    }

    async fn answer_as_ready(
        &self,
        mut mode: Mode,
        mut lines: mpsc::Receiver<Vec<u8>>,
        mut output: impl AsyncWrite + Unpin,
    ) -> Result<()> {
        let mut open = JoinSet::new();
        loop {
            tokio::select! {
                Some(line) = lines.recv(), if open.len() < MAX_OPEN_REQUESTS => {
                    let rpc = self.clone();
                    open.spawn(async move { rpc.answer_in(&mut mode, &line).await });
                }
                Some(answer) = open.join_next() => {
                    // No answer can be given for that request. Ending tells its client so.
                    let answer = answer.map_err(|cause| Error::new(ErrorKind::Io, "a request broke off").because(cause))?;
                    if write_line(&mut output, answer).await? == Client::Gone {
                        break;
                    }
                }
                else => break,
            }
        }
        Ok(())
    }
}

#[derive(PartialEq)]
enum Client {
    Listening,
    Gone,
}

async fn write_line(output: &mut (impl AsyncWrite + Unpin), answer: String) -> Result<Client> {
    let line = answer + "\n";
    let written = output.write_all(line.as_bytes()).await.and(output.flush().await);
    match written {
        Ok(()) => Ok(Client::Listening),
        Err(error) if error.kind() == BrokenPipe => Ok(Client::Gone),
        Err(error) => Err(broken(error)),
    }
}

/// The next line that is not blank, or `None` at the end of the input.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Vec<u8>>> {
    loop {
        let line = read_line(input).await?;
        if line.is_empty() {
            return Ok(None);
        }
        if !line.trim_ascii().is_empty() {
            return Ok(Some(line));
        }
    }
}

/// Unlike `read_until`, it fails rather than aborts where memory is short.
async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Vec<u8>> {
    const STEP: usize = 64 << 10;
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') {
        if line.len() as u64 > MAX_LOG_BYTES || line.try_reserve(STEP).is_err() {
            let message =
                format!("a line is too long; the limit is {} GiB, as far as memory allows", MAX_LOG_BYTES >> 30);
            return Err(Error::new(ErrorKind::Input, message));
        }
        if input.take(STEP as u64).read_until(b'\n', &mut line).await.map_err(broken)? == 0 {
            break;
        }
    }
    Ok(line)
}

fn broken(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, "the connection failed").because(cause)
}
