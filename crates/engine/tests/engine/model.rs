//! A seeded model of a client that does everything clients do. The archive must always equal the true history.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use throughline_core::Store;
use throughline_engine::{Engine, Policy};
use throughline_store::{MemoryStore, SqliteStore};

use crate::support::*;

const STEPS: usize = 50;

struct Client {
    rng: Rng,
    session: String,
    /// The current branch.
    truth: Vec<Value>,
    /// What the client holds: a part of the truth, or of our output.
    held: Vec<Value>,
    /// How many messages at the end of `held` stand for the end of `truth`, one for one.
    shared: usize,
    /// How many messages the archive must hold, on all branches.
    arrivals: u64,
    unique: usize,
}

impl Client {
    fn say(&mut self, messages: Vec<Value>) {
        self.shared += messages.len();
        self.arrivals += messages.len() as u64;
        self.truth.extend(messages.clone());
        self.held.extend(messages);
    }

    fn fresh_request(&mut self) -> Value {
        self.unique += 1;
        user(&format!("Request {} of this run.", self.unique))
    }

    fn append(&mut self) {
        self.unique += 3;
        let more = match self.rng.u8(..4) {
            0 => vec![user("continue"), assistant("ok")],
            1 => vec![self.fresh_request(), assistant(&filler(self.unique, self.rng.usize(1..30)))],
            _ => work(self.unique - 2..self.unique),
        };
        self.say(more);
    }

    /// A place in the shared end where a user message stands, counted from the end, and with enough before it to align.
    fn user_message_back(&mut self) -> Option<usize> {
        let is_user = |back: &usize| self.held[self.held.len() - back]["role"] == "user";
        let places: Vec<usize> = (1..self.shared.saturating_sub(3)).filter(is_user).collect();
        self.rng.choice(places)
    }

    /// Replaces a user message, and keeps or drops what followed it.
    fn edit(&mut self, keep_rest: bool) {
        let Some(back) = self.user_message_back() else { return };
        let true_rest = self.truth.split_off(self.truth.len() - back).split_off(1);
        let held_rest = self.held.split_off(self.held.len() - back).split_off(1);
        self.shared -= back;
        let edited = self.fresh_request();
        self.say(vec![edited]);
        if keep_rest {
            self.shared += true_rest.len();
            self.arrivals += true_rest.len() as u64;
            self.truth.extend(true_rest);
            self.held.extend(held_rest);
        }
    }

    /// Drops the oldest messages, up to a request that is like no other.
    fn trim(&mut self) {
        let starts_well =
            |at: &usize| self.held[*at]["content"].as_str().is_some_and(|text| text.starts_with("Request"));
        let places: Vec<usize> =
            (self.held.len() - self.shared..self.held.len().saturating_sub(4)).filter(starts_well).collect();
        if let Some(at) = self.rng.choice(places) {
            self.held.drain(..at);
            self.shared = self.shared.min(self.held.len());
        }
    }

    /// The same messages in other bytes: keys reordered, strings as blocks, the cache marker moved.
    fn disguised(&mut self) -> Vec<Value> {
        let marked = self.rng.usize(..self.held.len());
        let known = self.held.len();
        let disguise = |(at, message): (usize, &Value)| {
            let mut fields: serde_json::Map<_, _> = message.as_object().unwrap().clone().into_iter().rev().collect();
            if let Some(text) = message["content"].as_str().filter(|_| at == marked && at < known) {
                fields["content"] = json!([{"cache_control": {"type": "ephemeral"}, "text": text, "type": "text"}]);
            }
            Value::Object(fields)
        };
        self.held.iter().enumerate().map(disguise).collect()
    }

    async fn send(&mut self, engine: &Engine, messages: &[Value]) -> Vec<Value> {
        let mut settings = if self.rng.bool() { within(self.rng.usize(700..3_000)) } else { in_window(5_000) };
        settings.policy = *self.rng.choice(&[Policy::Excerpt, Policy::Mask, Policy::Tail]).unwrap();
        sent(&prepare(engine, request(&self.session, messages, settings)).await)
    }

    fn adopt(&mut self, output: Vec<Value>) {
        let stands_for = |(ours, original): &(&Value, &Value)| {
            *ours == *original || (ours["role"] == "tool" && ours["tool_call_id"] == original["tool_call_id"])
        };
        self.shared = output.iter().rev().zip(self.truth.iter().rev()).take_while(stands_for).count();
        self.held = output;
    }
}

async fn run(store: Arc<dyn Store>, seed: u64) {
    let session = format!("model-{seed}");
    let truth = Vec::new();
    let held = Vec::new();
    let mut client =
        Client { rng: Rng::with_seed(seed), session: session.clone(), truth, held, shared: 0, arrivals: 0, unique: 0 };
    client.say(vec![user("Begin."), assistant("Ready.")]);
    let mut engine = engine_on(store.clone());
    for step in 0..STEPS {
        let action = client.rng.u8(..14);
        match action {
            0 => client.edit(false),
            1 => client.edit(true),
            2 => client.trim(),
            3 => engine = engine_on(store.clone()),
            4 => (client.held, client.shared) = (client.truth.clone(), client.truth.len()),
            5 => {}
            _ => client.append(),
        }
        let held = client.held.clone();
        let mut output = client.send(&engine, &held).await;
        if client.rng.u8(..4) == 0 {
            let again = client.disguised();
            client.send(&engine, &again).await;
            output = client.send(&engine, &held).await;
        }
        if client.rng.bool() && !text_of(&output).contains("cache_control") {
            client.adopt(output);
        }
        let place = format!("seed {seed}, step {step}, action {action}");
        assert_eq!(stored(&engine, &session).await, client.arrivals, "{place}");
        assert_eq!(exported(&engine, &session).await, client.truth, "{place}");
    }
}

#[tokio::test]
async fn the_archive_equals_the_true_history_in_memory() {
    let seeds = std::env::var("THROUGHLINE_TEST_SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        run(Arc::new(MemoryStore::default()), seed).await;
    }
}

#[tokio::test]
async fn the_archive_equals_the_true_history_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(SqliteStore::open(&folder.path().join("archive.db")).await.unwrap());
    for seed in 1_000..1_004 {
        run(store.clone(), seed).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_archive_equals_the_true_history_on_postgres() {
    let url = std::env::var("THROUGHLINE_TEST_POSTGRES").expect("THROUGHLINE_TEST_POSTGRES names a server");
    let store = throughline_store::open(&url).await.unwrap();
    let leftovers = store.sessions("", None).await.unwrap().into_iter().filter(|old| old.key.id.starts_with("model-"));
    store.forget(&leftovers.collect::<Vec<_>>()).await.unwrap();
    for seed in 2_000..2_004 {
        run(store.clone(), seed).await;
    }
}
