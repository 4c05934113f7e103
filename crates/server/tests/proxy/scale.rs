//! Many conversations, several proxies and real transcripts.

use std::{path::Path, sync::Arc};

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use throughline_core::{Format, Role, Store};
use throughline_engine::Address;
use throughline_formats::{convert, read, read_request};

use crate::support::*;

/// Each conversation has a number, which no request may hold beside another.
fn numbers(text: &str) -> std::collections::BTreeSet<&str> {
    text.split("parcel-").skip(1).filter_map(|rest| rest.get(..3)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn two_hundred_conversations_run_at_once_without_a_mix_up() {
    let upstream = Upstream::start(3_000).await;
    let folder = tempfile::tempdir().unwrap();
    let store =
        throughline_store::open(&format!("sqlite:{}", folder.path().join("archive.db").display())).await.unwrap();
    let proxy = Running::start(&upstream, store, |options| options.settings.window = Some(3_000)).await;
    upstream.behave(|seen| {
        let newest = seen.messages().last().unwrap().to_string();
        Act::Say(match numbers(&newest).first() {
            _ if newest.contains("Look it up.") => vec![Part::Thinking, search("customs form")],
            Some(number) => vec![Part::Thinking, text(&format!("It is parcel-{number}."))],
            None => vec![text("Done.")],
        })
    });
    let ways: Vec<_> = ways().collect();
    let conversations = (100..300).map(|number| {
        // Half are known by their history alone, and all start alike.
        let mut chat = proxy.conversation(ways[number % 6]).named(&if number / 6 % 2 == 0 {
            number.to_string()
        } else {
            String::new()
        });
        tokio::spawn(async move {
            chat.say("Hello.").send().await;
            chat.say("Audit every table.")
                .invent_round("call_form", &format!("the customs form names parcel-{number}"));
            assert_eq!(chat.send().await.text, format!("It is parcel-{number}."));
            assert_eq!(chat.invent_work(0..12).say("Look it up.").send().await.text, format!("It is parcel-{number}."));
            chat.say("Thanks.").send().await;
        })
    });
    futures::future::try_join_all(conversations).await.unwrap();
    let seen = upstream.take();
    assert_eq!((seen.len(), seen.iter().filter(|seen| seen.is_compacted()).count()), (1_000, 600));
    assert!(seen.iter().all(|seen| numbers(seen.text()).len() <= 1));
    assert_eq!((upstream.rejections().len(), proxy.metric("store_failures_total").await), (0, 0.0));
}

async fn proxies_take_turns(stores: [Arc<dyn Store>; 2]) {
    let upstream = Upstream::start(WINDOW).await;
    let [one, other] = stores;
    let proxies = [Running::start(&upstream, one, |_| {}).await, Running::start(&upstream, other, |_| {}).await];
    for (way, name) in ways().zip(["", "a", "b", "", "", "c"]) {
        let mut chat = proxies[0].conversation(way).named(name);
        chat.say(&format!("Audit every table, as {way:?}."));
        let mut last = None;
        let mut rewrites = 0;
        for round in 0..24 {
            let mut copies = proxies.each_ref().map(|proxy| chat.clone().through(proxy));
            // Both get the request at once, and then one of them serves its retry.
            futures::future::join_all(copies.iter_mut().map(Conversation::send)).await;
            let raced = upstream.take();
            if raced[0].is_compacted() {
                upstream.say(&[Part::Thinking, search("table 1")]);
            }
            upstream.say(&[Part::Thinking, call("bash")]);
            chat = chat.through(&proxies[round % 2]);
            let heard = chat.send().await;
            chat.answer(&heard.calls, &filler(round, 60));
            let mut served = upstream.take();
            assert!(raced.iter().all(|seen| seen.body == served[0].body), "round {round}");
            rewrites += usize::from(last.is_some_and(|last: Arc<_>| !served[0].extends(&last)));
            last = served.pop();
        }
        assert!((2..=5).contains(&rewrites), "{rewrites}");
    }
    assert_eq!(upstream.rejections(), [""; 0]);
    assert_eq!(proxies[0].engine.sessions(&Address::default()).await.unwrap().len(), 6);
}

#[tokio::test]
async fn two_proxies_on_one_store_send_identical_bytes() {
    let store = memory();
    proxies_take_turns([store.clone(), store]).await;
}

#[tokio::test]
#[ignore = "needs THROUGHLINE_TEST_POSTGRES"]
async fn two_proxies_on_one_postgres_send_identical_bytes() {
    let server = std::env::var("THROUGHLINE_TEST_POSTGRES").expect("THROUGHLINE_TEST_POSTGRES must be a server's URL");
    let name = format!("proxy_test_{:016x}", fastrand::u64(..));
    let mut connection = PgConnection::connect(&server).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
    let url = format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' });
    let open = async || throughline_store::open(&url).await.unwrap();
    proxies_take_turns([open().await, open().await]).await;
}

/// The request before each of a log's replies, as its host would have sent it.
fn requests_of(log: &[u8]) -> (Format, impl Iterator<Item = String> + use<>) {
    let transcript = read(log).unwrap();
    let format = transcript.format;
    let key = list_key(transcript.format);
    let converted: Value = serde_json::from_str(&convert(&transcript, Some(format)).unwrap().json).unwrap();
    let mut list = converted.get("messages").unwrap_or(&converted).clone();
    // The log's signatures are another provider's.
    for blocks in
        list.as_array_mut().unwrap().iter_mut().filter_map(|message| message.get_mut("content")?.as_array_mut())
    {
        blocks.retain(|block| block["signature"].is_null());
    }
    let messages = read_request(format, json!({key: list}).to_string().as_bytes()).unwrap().messages;
    let is_reply = |at: usize| messages[at].role() == Role::Assistant;
    let ends: Vec<usize> = (1..messages.len()).filter(|&at| is_reply(at) && !is_reply(at - 1)).collect();
    let request = move |end: usize| {
        let list: Vec<&str> = messages[..end].iter().map(|message| message.raw()).collect();
        format!(r#"{{"model":"scripted","{key}":[{}]}}"#, list.join(","))
    };
    (format, ends.into_iter().map(request))
}

async fn replay(log: &Path) {
    const WINDOW: usize = 64_000;
    let upstream = Upstream::start(WINDOW).await;
    let proxy = Running::start(&upstream, memory(), |options| options.settings.window = Some(WINDOW)).await;
    let (format, requests) = requests_of(&std::fs::read(log).unwrap());
    let client = http();
    let mut last = None;
    let mut rewrites = Vec::new();
    for (number, request) in requests.enumerate() {
        let response = client.post(format!("{}{}", proxy.url, path(format, false))).body(request).send().await.unwrap();
        assert_eq!(upstream.rejections(), [""; 0], "{}, request {number}", log.display());
        assert_eq!(response.status(), 200);
        let seen = upstream.last();
        let rewritten = last.replace(seen.clone()).is_some_and(|last| !seen.extends(&last));
        rewrites.push(rewritten);
    }
    let sessions = proxy.engine.sessions(&Address::default()).await.unwrap();
    let [session] = &sessions[..] else { panic!("not one session") };
    let inspection = proxy.engine.inspect(&Address::from(&session.key)).await.unwrap();
    let compactions: Vec<bool> =
        inspection.requests.iter().map(|sent| sent.decision.verdict == throughline_engine::Verdict::Compact).collect();
    assert_eq!(rewrites, compactions, "{}", log.display());
    let count = compactions.iter().filter(|&&compacted| compacted).count();
    assert!(count > 0);
    println!("{}: {} requests, {count} compactions", log.display(), rewrites.len());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn every_long_transcript_replays_and_its_prefix_changes_only_at_compactions() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/long");
    let logs: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!logs.is_empty());
    futures::future::try_join_all(logs.into_iter().map(|log| tokio::spawn(async move { replay(&log).await })))
        .await
        .unwrap();
}
