//! What the Python client adds to a request, beside what the proxy adds to the same one.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use anyhow::{Context, Result};

use super::{
    histories::{Source, as_list},
    product::Product,
    proxy::{Conversation, Proxy, instant_upstream},
    table::{Table, in_turns},
};
use crate::chores::{python, root};

/// A Python process that holds a history, as an agent does.
struct Agent {
    process: Child,
    times: BufReader<ChildStdout>,
}

impl Agent {
    fn start(product: &Product, window: usize) -> Result<Self> {
        let mut command = python();
        command.arg(root().join("xtask/src/bench/python_client.py"));
        command.arg(product.path(&format!("python-{window}"))).arg(window.to_string());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", product.path("")).env("THROUGHLINE_BIN", product.command("", &[]).get_program());
        command.env("PYTHONPATH", root().join("packages/python/src"));
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start Python")?;
        let times = BufReader::new(process.stdout.take().context("stdout is piped")?);
        Ok(Self { process, times })
    }

    /// The milliseconds that it spends in the client on this request.
    fn send(&mut self, body: &str) -> Result<f64> {
        writeln!(self.process.stdin.as_mut().context("stdin is piped")?, "{}", body.replace('\n', " "))?;
        let mut line = String::new();
        self.times.read_line(&mut line)?;
        line.trim().parse().context("the Python client gave no time")
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // It ends with its input, which `wait` closes.
        self.process.wait().ok();
    }
}

pub async fn measure(product: &Product, source: &Source, table: &mut Table) -> Result<()> {
    let upstream = instant_upstream().await?;
    tokio::task::block_in_place(|| {
        for (state, window) in [("passed on whole", 1_000_000), ("after a compaction", 200_000)] {
            let home = format!("beside-python-{window}");
            let proxy = Proxy::start(product, &home, &upstream, &["--window", &window.to_string()])?;
            let mut agent = Agent::start(product, window)?;
            let mut client = Conversation::new(&as_list(&source.take(200_000)), "long")?;
            let [added, through, direct] = in_turns(61, |_| {
                let body = client.next_body();
                Ok([agent.send(&body)?, client.post(&proxy.url, &body)?, client.post(&upstream, &body)?])
            })?;
            let work = format!("The Python client adds, 200K tokens {state}");
            table.ratio(&work, "ms", added, ("the proxy", through - direct), 2.0);
        }
        Ok(())
    })
}
