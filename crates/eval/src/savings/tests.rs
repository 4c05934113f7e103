use throughline_core::{HostSummary, O200k, Provenance, Role, TokenCounter, Usage};
use throughline_engine::Settings;

use super::*;
use crate::{
    Subject,
    generate::{Genre, generate},
    trial::{Trial, chat},
};

const FIXED: usize = 10_000;

/// A log whose host sent the whole history each time, a second apart, to a provider that cached all it could.
fn logged(subject: &Subject) -> Transcript {
    let mut messages = Vec::new();
    let (mut input, mut cached) = (FIXED, 0);
    for (at, (message, &size)) in subject.chat.iter().zip(&subject.sizes).enumerate() {
        let mut provenance = Provenance::default();
        provenance.time = Some(at as u64);
        if message.role() == Role::Assistant {
            let mut usage = Usage::new(input, size);
            usage.cache_read = cached;
            usage.cache_write = input - cached;
            provenance.usage = Some(usage);
            cached = input;
        }
        input += size;
        messages.push(message.clone().with_provenance(provenance));
    }
    chat(messages)
}

fn savings_of(logs: &[&Transcript]) -> Savings {
    let mut savings = Savings::default();
    logs.iter().for_each(|log| savings.add(Replay::of(log, &Assumptions::default()).unwrap()));
    savings
}

#[test]
fn a_trigger_that_never_fires_costs_what_the_log_records_and_a_fork_counts_once() {
    let log = logged(&generate(Genre::Coding, 15_000, 1));
    let savings = savings_of(&[&log]);
    assert!(savings.logged().cost > 0.0);
    assert!(savings.outcomes().iter().all(|outcome| outcome.bill == savings.logged() && outcome.saved == 0.0));
    assert_eq!(savings_of(&[&log, &log]).logged(), savings.logged());
}

#[test]
fn a_log_without_usage_is_not_guessed_at() {
    assert!(Replay::of(&generate(Genre::Coding, 5_000, 1).transcript, &Assumptions::default()).is_none());
}

#[test]
fn a_hosts_own_compaction_is_undone_and_its_cache_miss_with_it() {
    let whole = logged(&generate(Genre::Coding, 15_000, 1));
    let after = (whole.messages.len() / 2..).find(|&at| whole.messages[at].role() == Role::Assistant).unwrap();
    let mut log = whole.clone();
    log.host_summaries = vec![HostSummary::new(after, "")];
    for (at, message) in log.messages.iter_mut().enumerate().skip(after) {
        let mut provenance = message.provenance().clone();
        if let Some(usage) = &mut provenance.usage {
            usage.input -= 5_000;
            usage.cache_read = if at == after { 0 } else { usage.cache_read - 5_000 };
        }
        *message = message.clone().with_provenance(provenance);
    }
    let savings = savings_of(&[&log]);
    let (ours, uncompacted) = (savings.outcomes()[0].bill, savings_of(&[&whole]).logged());
    assert_eq!((savings.logged().compactions, ours.input, ours.cached), (1, uncompacted.input, uncompacted.cached));

    // An installed agent still compacts there, so its log must not seem to cost more with us.
    let installed = Assumptions { keeps_logged_compactions: true, budget: Some(1_000), ..Assumptions::default() };
    let mut savings = Savings::default();
    savings.add(Replay::of(&log, &installed).unwrap());
    assert!(savings.outcomes()[0].bill.compactions == 1 && savings.outcomes()[0].bill.input <= savings.logged().input);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_simulation_agrees_with_the_real_engine_and_says_what_stays_in_view() {
    let generated = generate(Genre::Coding, 90_000, 1);
    let log = logged(&generated);
    let mut replay = Replay::of(&log, &Assumptions::default()).unwrap();
    replay.probe(&log).await.unwrap();
    let mut savings = Savings::default();
    savings.add(replay);
    let [never, _, economy] = savings.outcomes()[..] else { panic!("there are three triggers") };
    assert!(economy.saved > 0.1 && economy.bill.compactions > 1, "{economy:?}");
    assert!(never.next_value == Some(1.0) && economy.next_value.is_some());

    // The simulation takes each checkpoint to fill its budget. That may understate the saving, but must not flatter it.
    let (cost, mean_left) = cost_in_the_engine(&generated).await;
    assert!(economy.bill.cost > 0.95 * cost, "{} simulated, {cost} with the engine", economy.bill.cost);
    let mut as_left = Savings::default();
    as_left.add(Replay::of(&log, &Assumptions { budget: Some(mean_left), ..Assumptions::default() }).unwrap());
    let simulated = as_left.outcomes()[2].bill.cost;
    assert!((simulated / cost - 1.0).abs() < 0.05, "{simulated} simulated, {cost} with the engine");
}

/// The price of each request as the engine really prepares it under `economy`, with a cache that never expires; and
/// how much history a compaction left on average.
async fn cost_in_the_engine(subject: &Subject) -> (f64, usize) {
    let mut settings = Settings::default();
    settings.trigger = Some(Trigger::Economy);
    settings.reserved = FIXED;
    let trial = Trial::new();
    let mut sent = Vec::new();
    let mut cost = 0.0;
    let mut left = Vec::new();
    for (at, reply) in subject.chat.iter().enumerate().filter(|(_, message)| message.role() == Role::Assistant) {
        let mut request = Trial::request(chat(subject.chat[..at].to_vec()), settings.clone());
        request.time = Some(at as u64);
        let prepared = trial.prepare(request).await.unwrap();
        let shared = sent.iter().zip(&prepared.messages).take_while(|(before, now)| before == now).count();
        let written: usize = prepared.messages[shared..].iter().map(|message| O200k.message(message)).sum();
        let read = prepared.report.tokens_after - written;
        cost += 0.1 * read as f64 + 1.25 * written as f64 + 5.0 * O200k.message(reply) as f64;
        left.extend(prepared.report.compacted.then(|| prepared.report.tokens_after - FIXED));
        sent = prepared.messages;
    }
    (cost, left.iter().sum::<usize>() / left.len())
}

/// The log with each provenance changed by a function that also gets the message's place.
fn changed(mut log: Transcript, change: impl Fn(usize, &mut Provenance)) -> Transcript {
    for (at, message) in log.messages.iter_mut().enumerate() {
        let mut provenance = message.provenance().clone();
        change(at, &mut provenance);
        *message = message.clone().with_provenance(provenance);
    }
    log
}

#[test]
fn a_cache_for_an_hour_costs_twice_the_input_and_outlives_a_pause() {
    let brisk = logged(&generate(Genre::Coding, 60_000, 1));
    let for_an_hour = changed(brisk.clone(), |_, provenance| {
        provenance.usage.iter_mut().for_each(|usage| usage.cache_write_hour = usage.cache_write);
    });
    let (short, long) = (savings_of(&[&brisk]), savings_of(&[&for_an_hour]));
    let written = (short.logged().input - short.logged().cached) as f64;
    assert!((long.logged().cost - short.logged().cost - 0.75 * written).abs() < 1.0);

    let slow = changed(for_an_hour, |at, provenance| provenance.time = Some(at as u64 * 400));
    assert_eq!(savings_of(&[&slow]).outcomes()[2].bill, long.outcomes()[2].bill);
}

#[test]
fn a_providers_own_search_is_billed_and_is_no_growth_of_the_context() {
    let log = logged(&generate(Genre::Coding, 15_000, 1));
    let search = (log.messages.len() / 2..).find(|&at| log.messages[at].provenance().usage.is_some()).unwrap();
    let log = changed(log, |at, provenance| {
        if let Some(usage) = provenance.usage.as_mut().filter(|_| at == search) {
            usage.input += 170_000;
            usage.ran_tools = true;
        }
    });
    let savings = savings_of(&[&log]);
    assert_eq!((savings.logged().compactions, savings.outcomes()[0].bill), (0, savings.logged()));
}
