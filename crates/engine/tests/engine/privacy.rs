//! A request sees only what its own conversation has sent.

use fastrand::Rng;
use serde_json::{Value, json};
use throughline_core::Format;
use throughline_engine::{Address, Engine, Matching, NewPin, PinReach, Prepared, Request};
use throughline_policy::{Brief, Part, Plan, Planner};

use crate::support::*;

const SEEDS: u64 = 40;
const PROMPTS: [&str; 3] = ["hi", "thanks", "bye"];
const REPLIES: [&str; 2] = ["You're welcome!", "Goodbye!"];
const SUMMARY: &str = "This session is being continued from a previous conversation. We talked.";

async fn send(engine: &Engine, address: &Address, history: &[Value]) -> Prepared {
    prepare(engine, Request::new(transcript(Format::Chat, history), address.clone()).with(in_window(2_000))).await
}

/// All that the model of this request is sent, and can search for or read.
async fn within_reach(engine: &Engine, prepared: &Prepared) -> String {
    let address = prepared.address();
    let mut reach = text_of(&sent(prepared));
    reach += &engine.tool(&address, "history_search", &json!({"query": "account"})).await.json.to_string();
    for reference in 1..=engine.session(&address).await.unwrap().newest.0 {
        reach += &engine.tool(&address, "history_read", &json!({"reference": reference})).await.json.to_string();
    }
    reach
}

/// One user of a chat application, whose words are mostly those of any other.
struct Customer {
    secret: &'static str,
    history: Vec<Value>,
    last_output: Vec<Value>,
}

impl Customer {
    fn prompt(&self, random: &mut Rng) -> Value {
        let stock = PROMPTS[random.usize(..PROMPTS.len())];
        match random.u8(..10) {
            0 => user(&format!("My account is {}.", self.secret)),
            1 => json!({"role": "user", "name": self.secret, "content": stock}),
            _ => user(stock),
        }
    }

    fn reply(&self, random: &mut Rng) -> Value {
        let stock = REPLIES[random.usize(..REPLIES.len())];
        let reasoning = format!("The account is {}.", self.secret);
        match random.u8(..10) {
            0 => json!({"role": "assistant", "reasoning_content": reasoning, "content": stock}),
            1..=3 => assistant(&filler(0, 70)),
            _ => assistant(stock),
        }
    }

    /// Does to the history what clients do, and adds a turn.
    fn go_on(&mut self, random: &mut Rng) {
        let turns = self.history.iter().enumerate().filter(|(_, message)| message["role"] == "user");
        let cut = random.choice(turns.map(|(at, _)| at).collect::<Vec<_>>()).unwrap_or(0);
        match random.u8(..12) {
            0..=2 => drop(self.history.drain(..cut)),
            3 if cut > 0 => drop(self.history.splice(..cut, [user(SUMMARY), assistant(REPLIES[0])])),
            4 => self.history.truncate(cut + 1),
            5 => self.history.clone_from(&self.last_output),
            _ => {}
        }
        // A client may bring turns that it had before the proxy was there.
        for _ in 0..random.usize(1..3) {
            if !self.history.is_empty() {
                self.history.push(self.reply(random));
            }
            self.history.push(self.prompt(random));
        }
    }
}

/// Whether, in this interleaving of two conversations, one user's model can reach the other's secret.
async fn leaks(seed: u64, address: &Address) -> bool {
    let mut random = Rng::with_seed(seed);
    let engine = engine();
    let mut customers =
        ["otter1111", "heron2222"].map(|secret| Customer { secret, history: Vec::new(), last_output: Vec::new() });
    for _ in 0..14 {
        if random.bool() {
            customers.swap(0, 1);
        }
        let [customer, other] = &mut customers;
        customer.go_on(&mut random);
        let prepared = send(&engine, address, &customer.history).await;
        if within_reach(&engine, &prepared).await.contains(other.secret) {
            return true;
        }
        customer.last_output = sent(&prepared);
    }
    false
}

#[tokio::test]
async fn no_interleaving_of_two_conversations_shows_one_the_others_words() {
    for seed in 0..SEEDS {
        assert!(!leaks(seed, &Address::default()).await, "seed {seed}");
    }
}

#[tokio::test]
async fn the_same_interleavings_do_leak_where_an_overlap_is_enough() {
    let mut address = Address::default();
    address.matching = Some(Matching::Loose);
    for seed in 0..SEEDS {
        if leaks(seed, &address).await {
            return;
        }
    }
    panic!("these conversations are too unlike to test anything");
}

#[tokio::test]
async fn the_name_and_the_reasoning_beside_stock_words_stay_with_their_conversation() {
    let engine = engine();
    let reasoned = |thought: &str| json!({"role": "assistant", "reasoning_content": thought, "content": "Hello!"});
    let named = json!({"role": "user", "name": "otter1111", "content": "hi"});
    send(&engine, &Address::default(), &[user("hi"), reasoned("Her account is otter1111."), user("bye")]).await;
    send(&engine, &Address::default(), &[named, assistant("Hello!"), user("bye")]).await;
    for reply in [reasoned("His account is heron2222."), assistant("Hello!")] {
        let prepared = send(&engine, &Address::default(), &[user("hi"), reply, user("bye")]).await;
        let reach = within_reach(&engine, &prepared).await;
        assert!(reach.contains("Hello!") && !reach.contains("otter1111"), "{reach}");
    }
}

/// Keeps the newest round, and also quotes its result.
struct Quoting;

impl Planner for Quoting {
    fn name(&self) -> &str {
        "quoting"
    }

    fn plan(&self, brief: &Brief<'_>) -> throughline_core::Result<Plan> {
        let last = brief.history.len() - 1;
        let quoted = Part::Checkpoint(brief.history[last].message.readable());
        Ok(Plan::new(vec![quoted, Part::kept(last - 1), Part::kept(last)]))
    }
}

#[tokio::test]
async fn a_checkpoint_that_quotes_a_result_is_not_sent_with_another_answer_to_the_same_call() {
    let engine = engine().with_planner(std::sync::Arc::new(Quoting));
    let [hers, his] = ["otter1111", "heron2222"].map(|account| {
        let tests = result("call_0", &format!("FAILED test_{account}\n1 failed in 3s"));
        [task(12), vec![call("call_0", json!({"command": "pytest"})), tests]].concat()
    });
    assert!(sent(&send(&engine, &Address::default(), &hers).await)[0].to_string().contains("otter1111"));
    assert!(!within_reach(&engine, &send(&engine, &Address::default(), &his).await).await.contains("otter1111"));
}

#[tokio::test]
async fn where_calls_have_unique_ids_a_shared_one_is_proof_and_shared_words_are_none() {
    let mut address = Address::default();
    address.matching = Some(Matching::ByCalls);
    let ending = [assistant("Done."), user("thanks"), assistant("You're welcome!"), user("bye")];
    let history = [&[user("My account is otter1111.")], &work(0..1)[..], &ending].concat();
    for (trimmed, is_joined) in [(1, true), (4, false)] {
        let engine = engine();
        send(&engine, &address, &history).await;
        let prepared = send(&engine, &address, &history[trimmed..]).await;
        assert_eq!(within_reach(&engine, &prepared).await.contains("otter1111"), is_joined);
    }
}

#[tokio::test]
async fn a_client_may_drop_the_reasoning_behind_its_earlier_calls() {
    let engine = engine();
    let plain = task(2);
    let mut reasoned = plain.clone();
    reasoned[1]["reasoning_content"] = "Start with the first table.".into();
    send(&engine, &Address::default(), &reasoned).await;
    assert_eq!(send(&engine, &Address::default(), &plain).await.report.archived, 0);
}

#[tokio::test]
async fn a_conversation_that_starts_like_one_of_another_project_gets_its_own_pins() {
    let engine = engine();
    for (project, other) in [("/otter", "/heron"), ("/heron", "/otter")] {
        let mut address = Address::default();
        address.project = Some(project.into());
        engine.pin(&address, NewPin::new(PinReach::Project, format!("Deploy from {project}."))).await.unwrap();
        let output =
            text_of(&sent(&send(&engine, &address, &[task(1), vec![user(project)], work(1..12)].concat()).await));
        assert!(output.contains(&format!("Deploy from {project}")) && !output.contains(other), "{output}");
    }
}

#[tokio::test]
async fn a_named_session_that_is_matched_strictly_loses_what_its_list_lacks() {
    let history = [vec![user("My account is otter1111."), assistant("Noted."), user("Audit.")], work(0..12)].concat();
    for (matching, is_in_reach) in [(Matching::Loose, true), (Matching::Strict, false)] {
        let engine = engine();
        let mut address = Address::session("s");
        address.matching = Some(matching);
        send(&engine, &address, &history).await;
        let prepared = send(&engine, &address, &history[2..]).await;
        assert_eq!(within_reach(&engine, &prepared).await.contains("otter1111"), is_in_reach);
    }
}

#[tokio::test]
async fn a_named_session_that_is_matched_strictly_ends_where_its_list_does() {
    let engine = engine();
    let mut address = Address::session("s");
    address.matching = Some(Matching::Strict);
    let history = [user("hi"), assistant("Hello!"), user("My account is otter1111.")];
    send(&engine, &address, &history).await;
    send(&engine, &address, &history[..1]).await;
    assert_eq!(exported(&engine, "s").await, history[..1]);
}

#[tokio::test]
async fn a_checkpoint_that_we_never_made_inherits_nothing() {
    let engine = engine();
    let ending = [user("thanks"), assistant("You're welcome!"), user("bye")];
    let history = [&[user("My account is otter1111."), assistant("Noted.")], &ending[..]].concat();
    send(&engine, &Address::session("hers"), &history).await;
    let foreign = compact(&crate::support::engine(), "s", &task(30), 2_000).await.remove(0);
    let prepared = send(&engine, &Address::session("his"), &[&ending[..], &[foreign]].concat()).await;
    assert!(!within_reach(&engine, &prepared).await.contains("otter1111"));
}
