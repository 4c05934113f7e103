//! The memory that a proxy takes for many long conversations.

use anyhow::{Context, Result};

use super::{
    histories::{Source, as_list},
    product::{Product, peak_memory_of},
    proxy::{Conversation, Proxy, instant_upstream},
    table::Table,
};

const CONVERSATIONS: usize = 400;
const BYTES: usize = 900_000;
const CLIENTS: usize = 16;
const LIMIT_MEGABYTES: f64 = 512.0;

pub async fn measure(product: &Product, source: &Source, table: &mut Table) -> Result<()> {
    let upstream = instant_upstream().await?;
    let proxy = Proxy::start(product, "crowd", &upstream, &[])?;
    let mut history = Vec::new();
    let mut rounds = source.pieces(2_000);
    while as_list(&history).len() < BYTES {
        history.extend(rounds.next().context("the source has no end")?);
    }
    let history = as_list(&history);

    let talk = |client: usize| {
        for number in (client..CONVERSATIONS).step_by(CLIENTS) {
            // Messages with the same bytes would share their memory.
            let own = history.replace(r#""role":"#, &format!(r#""copy":{number},"role":"#));
            let mut conversation = Conversation::new(&own, &format!("crowd-{number}"))?;
            for _ in 0..2 {
                let body = conversation.next_body();
                conversation.post(&proxy.url, &body)?;
            }
        }
        anyhow::Ok(())
    };
    tokio::task::block_in_place(|| {
        std::thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|client| scope.spawn(move || talk(client))).collect();
            clients.into_iter().try_for_each(|client| client.join().ok().context("a client panicked")?)
        })
    })?;

    let peak = peak_memory_of(proxy.id()).context("memory is measured on Linux only")?;
    let work = format!("Peak memory of the proxy, {CONVERSATIONS} conversations of 0.9 MB, {CLIENTS} at a time");
    table.ratio(&work, "MB", peak, ("the limit", LIMIT_MEGABYTES), 1.0);
    Ok(())
}
