//! A model behind any program.

use std::process::Stdio;

use throughline_core::{Error, Result, digest};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use crate::{MAX_REPLY_BYTES, Prompt, client::Reply, failure};

pub(crate) struct Program {
    path: String,
    arguments: Vec<String>,
}

impl Program {
    pub fn new(line: &str) -> Result<Self> {
        let mut words = shlex::split(line)
            .ok_or_else(|| Error::usage("the summarizer's command has an unclosed quote"))?
            .into_iter();
        let path = words.next().ok_or_else(|| Error::usage("the command adapter needs a command to run"))?;
        Ok(Self { path, arguments: words.collect() })
    }

    /// The arguments may choose the model, and may hold a secret.
    pub fn name(&self) -> String {
        format!("{} {}", self.path, digest(self.arguments.join("\0")))
    }

    /// Its stderr is not read, since it may echo the conversation and our errors reach logs.
    pub async fn run(&self, prompt: &Prompt) -> Result<Reply> {
        let broke = |error| failure(format!("the command {:?} cannot be run", self.path)).because(error);
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().map_err(broke)?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let write = async move {
            match stdin.write_all(format!("{}\n\n{}\n", prompt.system, prompt.user).as_bytes()).await {
                // A program need not read all of its input.
                Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(broke(error)),
                _ => Ok(()),
            }
        };
        let read = async {
            let mut output = Vec::new();
            match stdout.take(MAX_REPLY_BYTES as u64).read_to_end(&mut output).await.map_err(broke)? {
                MAX_REPLY_BYTES => {
                    Err(failure(format!("the command {:?} wrote more than any summary takes", self.path)))
                }
                _ => Ok(output),
            }
        };
        let ((), output) = futures::try_join!(write, read)?;
        let status = child.wait().await.map_err(broke)?;
        if !status.success() {
            return Err(failure(format!("the command {:?} failed ({status}); run it by hand to see why", self.path)));
        }
        Ok(Reply { text: String::from_utf8_lossy(&output).into_owned(), usage: None, cut_off: false })
    }
}
