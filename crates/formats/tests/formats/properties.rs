use throughline_core::{
    Codec, Edit, Entry, EntryKind, Format, HOSTS_WORDS, Item, Message, Pairing, Role, Transcript, rounds,
};
use throughline_formats::{Formats, check, convert};

use crate::{
    histories::history,
    support::{messages, outline, read_as},
};

const CASES: u64 = 1_200;

fn show(messages: &[Message]) -> String {
    messages.iter().flat_map(|message| [message.raw(), "\n"]).collect()
}

/// Runs `property` on each history, target format and adapted list; it says what is wrong.
fn for_all(property: impl Fn(&[Message], Format, &[Entry]) -> Option<String>) {
    for seed in 0..std::env::var("THROUGHLINE_TEST_SEEDS").map_or(CASES, |seeds| seeds.parse().unwrap()) {
        let source = history(seed);
        for &format in Format::ALL {
            let entries = Formats.adapt(Entry::numbered(&source), format, None).entries;
            if let Some(wrong) = property(&source, format, &entries) {
                panic!("seed {seed} to {format}: {wrong}\nfrom\n{}to\n{}", show(&source), show(&messages(&entries)));
            }
        }
    }
}

fn written(format: Format, entries: &[Entry]) -> String {
    Formats.write(&Transcript::new(format, Vec::new()), &messages(entries), Some(format)).unwrap()
}

fn faults(format: Format, entries: &[Entry]) -> Option<String> {
    check(&read_as(format, &written(format, entries))).first().map(ToString::to_string)
}

#[test]
fn any_history_becomes_valid() {
    for_all(|_, format, entries| faults(format, entries));
}

#[test]
fn adapting_twice_changes_nothing() {
    for_all(|_, format, entries| {
        let again = Formats.adapt(entries.to_vec(), format, None);
        (again.entries != entries || !again.repairs.is_empty()).then(|| format!("{:?}", again.repairs))
    });
}

#[test]
fn converting_twice_changes_nothing() {
    for_all(|_, format, entries| {
        let once = written(format, entries);
        Some(convert(&read_as(format, &once), Some(format)).unwrap().json).filter(|twice| *twice != once)
    });
}

#[test]
fn a_request_is_changed_exactly_when_it_has_a_fault() {
    for_all(|source, format, entries| {
        let is_request =
            source.iter().all(|message| message.format() == format && message.provenance().host_id.is_none());
        let mut faults = check(&Transcript::new(format, source.to_vec()));
        faults.retain(|fault| fault.message.is_some());
        let opens = source.iter().any(|message| message.role() != Role::System) && source[0].role() != Role::System;
        (is_request && opens && faults.is_empty() != (messages(entries) == source)).then(|| format!("{faults:?}"))
    });
}

#[test]
fn whole_rounds_stay_the_start_of_a_longer_list() {
    for_all(|source, format, entries| {
        // The next message decides on a system message, and a reply may yet go on.
        let ends_well = |end: &usize| source[end - 1].role() == Role::User && source[end - 1].typed().next().is_some();
        let mut ends = rounds(source).into_iter().map(|round| round.end).filter(ends_well);
        ends.find_map(|end| {
            let start = Formats.adapt(Entry::numbered(&source[..end]), format, None).entries;
            let continued = [&start[..], &Entry::numbered(source)[end..]].concat();
            let stays =
                entries.starts_with(&start) && Formats.adapt(continued, format, None).entries.starts_with(&start);
            (!stays).then(|| format!("after {end}:\n{}", show(&messages(&start))))
        })
    });
}

#[test]
fn no_words_calls_or_answers_are_lost_and_each_entry_knows_its_originals() {
    for_all(|source, _, entries| {
        let lost = |(at, message): (usize, &Message)| {
            let stands_for = |entry: &&Entry| (entry.first.0..=entry.last.0).contains(&(at as u64 + 1));
            let shown = outline(&messages(&entries.iter().filter(stands_for).cloned().collect::<Vec<_>>()));
            let is_shown = |text: &String| shown.contains(text) || shown.contains(&format!("{HOSTS_WORDS}\n{text}"));
            let missing =
                |item: &Item| matches!(item, Item::Text(text) if !text.text.trim().is_empty() && !is_shown(&text.text));
            message.items().iter().any(missing).then(|| format!("text of message {at}"))
        };
        let before = Pairing::of(source).exchanges;
        let after = Pairing::of(entries).exchanges;
        let untouched =
            |entry: &Entry| entry.kind != EntryKind::Original || entry.message == source[entry.first.0 as usize - 1];
        let answers_kept = before.len() == after.len()
            && before.iter().zip(&after).all(|(before, after)| match (before.result, after.result) {
                (Some(old), Some(new)) => {
                    (entries[new.message].first.0..=entries[new.message].last.0).contains(&(old.message as u64 + 1))
                }
                (old, _) => old.is_none(),
            });
        source
            .iter()
            .enumerate()
            .find_map(lost)
            .or((!answers_kept || !entries.iter().all(untouched)).then(|| "pairs or kinds".into()))
    });
}

#[test]
fn any_edit_reads_back_and_adapts_to_a_valid_list() {
    for_all(|source, format, _| {
        let edit = |(at, message): (usize, &Message)| {
            let item = at % 2;
            let text = String::from("new");
            let edits = [Edit::Remove { item }, Edit::Replace { item, text: text.clone() }, Edit::Append(text)];
            let edited = Formats.edit(message, &edits[at % 3..(at % 3 + 1 + source.len() % 3).min(3)])?;
            assert_eq!(Formats.parse(edited.format(), edited.raw()).unwrap().items(), edited.items());
            Some(edited)
        };
        let edited: Vec<_> = source.iter().enumerate().filter_map(edit).collect();
        let entries = Formats.adapt(Entry::numbered(&edited), format, Some(1)).entries;
        faults(format, &entries).filter(|_| !edited.is_empty())
    });
}
