//! Many conversations that need a compaction at the same moment.

use std::{sync::Barrier, time::Duration};

use anyhow::{Context, Result};

use super::{
    histories::{Source, as_list},
    product::Product,
    proxy::{Conversation, Proxy, instant_upstream},
    table::Table,
};

const CONVERSATIONS: usize = 600;
/// More than the window, so that a request which cannot be archived is refused.
const TOKENS: usize = 40_000;
const WINDOW: &str = "32k";
/// What the command allows itself on any machine, and for each core.
const THREADS: usize = 48;
const THREADS_PER_CORE: usize = 8;

pub async fn measure(product: &Product, source: &Source, table: &mut Table) -> Result<()> {
    let upstream = instant_upstream().await?;
    let proxy = Proxy::start(product, "burst", &upstream, &["--window", WINDOW])?;
    let histories: Vec<String> = source.pieces(TOKENS).take(CONVERSATIONS).map(|piece| as_list(&piece)).collect();
    let ready = Barrier::new(CONVERSATIONS);
    let ask = |number: usize| {
        let client = Conversation::new(&histories[number], &format!("burst-{number}"));
        let client = client.map(|mut client| (client.next_body(), client));
        ready.wait();
        client.and_then(|(body, client)| client.post(&proxy.url, &body))
    };

    let (waits, threads) = tokio::task::block_in_place(|| {
        std::thread::scope(|scope| {
            let clients: Vec<_> = (0..CONVERSATIONS).map(|number| scope.spawn(move || ask(number))).collect();
            let mut threads = 0;
            while !clients.iter().all(|client| client.is_finished()) {
                threads = threads.max(threads_of(proxy.id())?);
                std::thread::sleep(Duration::from_millis(20));
            }
            let waits: Vec<f64> = clients.into_iter().filter_map(|client| client.join().ok()?.ok()).collect();
            anyhow::Ok((waits, threads))
        })
    })?;

    let work = format!("{CONVERSATIONS} conversations of 40K tokens to compact at once, on SQLite");
    table.ratio(&work, "requests", CONVERSATIONS as f64, ("served", waits.len() as f64), 1.0);
    let limit = THREADS + THREADS_PER_CORE * std::thread::available_parallelism()?.get();
    table.ratio("The proxy's most threads", "threads", threads as f64, ("the limit", limit as f64), 1.0);
    table.figure("The longest wait", &format!("{:.1} s", waits.into_iter().fold(0.0, f64::max) / 1_000.0));
    Ok(())
}

fn threads_of(process: u32) -> Result<usize> {
    Ok(std::fs::read_dir(format!("/proc/{process}/task")).context("threads are counted on Linux only")?.count())
}
