//! Results are cut by their structure.

use serde_json::{Value, json};
use throughline_policy::Policy;

use crate::history::*;

fn ticket(at: usize) -> Value {
    let watchers: Vec<_> =
        (0..6).map(|each| json!({"avatar": format!("https://img.test/{}.png", word(at * 7 + each))})).collect();
    let priority = if at.is_multiple_of(3) { "urgent" } else { "low" };
    json!({"kind": "ticket", "ticket_id": format!("T-{}", 7_000 + at), "body": sentence(at), "watchers": watchers, "priority": priority})
}

fn all_text(history: &History, budget: usize) -> String {
    let view = view(Policy::Excerpt, &history.brief(budget));
    format!("{}\n{}", view.checkpoint, view.tail())
}

#[test]
fn many_records_become_a_table_of_ids_and_what_was_asked_for_however_the_json_comes() {
    let list = Value::from_iter((0..90).map(ticket));
    let in_block = json!({"content": [{"type": "text", "text": list.to_string()}]});
    let lines: String = (0..90).map(|at| format!("{}\n", ticket(at))).collect();
    for output in [list.to_string(), format!("{list:#}"), in_block.to_string(), lines] {
        let history = History::default().user("What priority does each have?").uses("tickets", &json!({}), &output);
        let checkpoint = history.says("Read.").user("Go on.").checkpoint(1_600);
        let is_row = |line: &str, at: usize| {
            line.starts_with(&format!(" T-{} |", 7_000 + at)) && line.contains(ticket(at)["priority"].as_str().unwrap())
        };
        let rows = (0..90).filter(|at| checkpoint.lines().any(|line| is_row(line, *at)));
        assert!(
            checkpoint.contains("priority:\n") && rows.count() == 90 && !checkpoint.contains("Links:"),
            "{checkpoint}"
        );
    }
}

#[test]
fn a_field_that_a_later_result_replaced_is_not_shown() {
    let order =
        |status| json!({"order_id": "A-4471", "status": status, "total": "X"}).to_string().replace("\"X\"", "10.50");
    let history = History::default()
        .user("Watch the status and the total.")
        .uses("get_order", &json!({}), &order("pending"))
        .uses("track", &json!({"again": true}), &order("shipped"))
        .works(30);
    let checkpoint = history.checkpoint(3_000);
    assert!(checkpoint.contains("status: shipped"), "{checkpoint}");
    assert!(!checkpoint.contains("pending"), "{checkpoint}");
}

#[test]
fn a_secret_behind_an_escape_is_not_uncovered() {
    let output = r#"{"id": "u1", "note": "pass\u0077ord=hunter2x9", "inner": "{\"api_key\": \"hunter3x9abc\"}"}"#;
    let checkpoint = History::default()
        .user("Show the note and the inner key.")
        .uses("get", &json!({}), output)
        .works(30)
        .checkpoint(3_000);
    assert!(checkpoint.contains("note: password=") && !checkpoint.contains("hunter"), "{checkpoint}");
}

#[test]
fn more_room_keeps_no_less_of_what_was_asked_for_from_many_pages() {
    let page = |at: usize| {
        let filler: String = (0..25).map(|line| format!("<p class=\"x\">{}</p>", sentence(at * 25 + line))).collect();
        format!(
            "<html><nav><a>Menu 77</a></nav>{filler}<p>Hotel H{at} has a nightly <b>rate</b> of {} euros.</p>",
            100 + at
        )
    };
    let request = History::default().user("Collect the nightly rate of each hotel.");
    let history = (0..60).fold(request, |history, at| history.uses("fetch", &json!({"page": at}), &page(at)));
    for budget in [4_000, 8_000, 16_000, 30_000] {
        let text = all_text(&history, budget);
        let rates = (100..160).filter(|rate| text.contains(&format!("of {rate} euros"))).count();
        assert!(rates >= 58, "{rates} at {budget}");
        assert!(!history.checkpoint(budget).contains("Menu 77") && !history.checkpoint(budget).contains("class="));
    }
}

#[test]
fn a_searchs_lines_stand_under_their_file_and_a_compilers_message_stays_as_it_is() {
    let output =
        "src/a-1.rs:41:The limit is 8443.\nsrc/a-1.rs-42-The retry waits 17 seconds.\nsrc/b.rs:7:9: error 5512";
    let checkpoint = History::default().user("Go.").runs("./check", output).works(10).checkpoint(4_000);
    let expected = "→ src/a-1.rs:\n 41:The limit is 8443.\n 42-The retry waits 17 seconds.";
    assert!(checkpoint.contains(expected) && checkpoint.contains(" src/b.rs:7:9: error 5512"), "{checkpoint}");
}

#[test]
fn a_sheets_rows_keep_the_column_that_was_asked_for() {
    let row = |at: usize| json!([word(at), sentence(at), 4_000 + at]);
    let values: Vec<_> = [json!(["Name", "Notes", "Salary"])].into_iter().chain((0..80).map(row)).collect();
    let history = History::default().user("Compare each salary.").uses(
        "sheet",
        &json!({}),
        &json!({"values": values}).to_string(),
    );
    let checkpoint = history.says("Read.").user("Go on.").checkpoint(1_300);
    let rows = (0..80).filter(|at| checkpoint.contains(&format!("{} | {}", word(*at), 4_000 + at)));
    assert!(checkpoint.contains("Name | Salary:") && rows.count() > 70, "{checkpoint}");
}
