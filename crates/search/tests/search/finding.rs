use proptest::{prelude::*, test_runner::RngSeed};
use throughline_core::{Origin, RecoveryIndex};
use throughline_search::TantivyIndex;

use crate::history::{History, references};

/// Each text is the best hit for each of its queries, among all the texts.
async fn assert_found(cases: &[(&str, &[&str])]) {
    let history = cases.iter().fold(History::of_rounds(5), |history, (text, _)| history.assistant(text));
    let index = TantivyIndex::in_memory();
    for (text, queries) in cases {
        for query in *queries {
            let hits = history.search_in(&index, query).await;
            assert_eq!(hits.first().map(|hit| hit.text.as_str()), Some(*text), "for {query}");
        }
    }
}

#[tokio::test]
async fn identifiers_are_found_whole_and_in_part() {
    let sha = "9fceb02d0ae598e95dc970b74767f19372d61af8";
    assert_found(&[
        (&format!("commit {sha}"), &[sha, "9fceb02", "9FCEB02D0AE5", "9fceb0"]),
        ("[main 4be1c07] tidy up", &["4be1c07", "4be1c07aa1b2c3d4e5f60718293a4b5c6d7e8f90"]),
        (
            "edited src/billing/invoice_total.rs",
            &["src/billing/invoice_total.rs", "billing", "invoice_total.rs", "invoices"],
        ),
        (r"saved C:\Users\Shared\ledger.xlsx", &["ledger.xlsx", r"Shared\ledger"]),
        (
            "call parseHTTPResponse here",
            &["parseHTTPResponse", "parse_http_response", "http response", "PARSEHTTPRESPONSE"],
        ),
        ("fixes #123", &["#123"]),
        ("123 files", &["123 files"]),
        ("use foo-bar now", &["foo-bar", "\"foo-bar\"", "foobar"]),
        ("bar foo", &["bar foo"]),
        ("error[E0502]: cannot borrow `*self`", &["error[E0502]: cannot borrow `*self`", "e0502"]),
        ("listening on 10.0.3.17:8443", &["10.0.3.17", "8443"]),
        ("listening on 10.0.17.3", &["10.0.17.3"]),
        ("needs v2.14.1 or later", &["2.14.1", "v2.14.1"]),
        ("to be or not to be", &["to be or not"]),
    ])
    .await;
}

#[tokio::test]
async fn conversation_is_found_in_any_script() {
    assert_found(&[
        ("数据库迁移失败了，因为磁盘已满", &["迁移", "磁盘", "数据库为什么失败？", "盘"]),
        ("来週の会議はキャンセルされました", &["会議", "キャンセル"]),
        ("데이터베이스를 다시 시작했습니다", &["데이터베이스"]),
        ("พรุ่งนี้มีประชุมตอนเช้า", &["ประชุม"]),
        ("Réservé au Café de l'Étoile", &["cafe etoile", "CAFÉ", "cafe\u{301}"]),
        ("Die Rechnungen liegen in der Hauptstraße", &["Rechnung", "hauptstrasse"]),
        ("terminé las migraciones", &["migración"]),
        ("Мы обсудили новую квартиру", &["КВАРТИРА"]),
        ("Ο ΚΑΙΡΟΣ είναι καλός", &["καιρός"]),
        ("ذهبت إلى المَدْرَسَة", &["المدرسة"]),
        ("कल परीक्षा है", &["परीक्षा"]),
        ("shipped 🚀", &["🚀"]),
    ])
    .await;
}

#[tokio::test]
async fn letters_are_found_whether_they_are_composed_or_not() {
    use unicode_normalization::UnicodeNormalization;

    let in_pieces = |text: &str| text.nfd().collect::<String>();
    assert_found(&[
        (&in_pieces("계약서를 내일 보냅니다"), &["계약서", &in_pieces("계약서")]),
        ("영수증은 서랍에 있어요", &[&in_pieces("영수증")]),
        (&in_pieces("データベースが止まった"), &["データベース"]),
    ])
    .await;
}

#[tokio::test]
async fn a_number_is_found_however_its_digits_are_grouped() {
    assert_found(&[
        ("The quote was 23,950.00 with tax.", &["23950", "23950.00", "23.950,00", "23 950"]),
        ("Miete: 1.275,50 €", &["1275", "1,275.50", "1275.5"]),
        ("total 7\u{202f}340\u{202f}112", &["7340112", "7'340'112"]),
        ("we sold 86400 units", &["86,400"]),
        ("Ring +44 (0)20 7946 0321 after noon.", &["02079460321", "020 7946 0321", "+442079460321", "020-794-603-21"]),
        ("Her mobile is 4155550187.", &["(415) 555-0187", "+1 415.555.0187"]),
        ("Appelez le 01.99.00.45.67.", &["0199004567", "+33 1 99 00 45 67"]),
    ])
    .await;
    assert_eq!(History::default().user("loss 0.1275, and 12.75").search("1275").await, []);
}

#[tokio::test]
async fn the_last_part_of_a_compound_finds_it_after_the_word_itself() {
    assert_found(&[
        ("Der Mietvertrag liegt im Ordner", &["Vertrag", "verträge"]),
        ("zwei Stromrechnungen sind offen", &["Rechnung"]),
        ("Meine Kfz-Steuernummer fehlt", &["Nummer"]),
        ("de arbeidsovereenkomst is getekend", &["overeenkomst"]),
    ])
    .await;
    let history = History::default().user("Der Schlüssel ist weg").user("Der Haustürschlüssel ist da");
    assert_eq!(references(&history.search("Schlüssel").await), [1, 2]);
}

#[tokio::test]
async fn what_the_agent_says_through_a_tool_is_its_answer() {
    for (tool, origin) in [
        ("send_message", Origin::Assistant),
        ("mcp__chat__FinalAnswer", Origin::Assistant),
        ("delete_message", Origin::Call),
        ("post", Origin::Call),
    ] {
        let asked = History::of_rounds(5).user("Who signs the lease?").run("cat people", "none");
        let history = asked.call(tool, r#"{"text": "Ada does."}"#, "ok").user("Thanks.");
        let hits = history.search("lease").await;
        assert_eq!((hits[1].text.ends_with("Ada does."), hits[1].origin), (true, origin), "{tool}");
    }
}

#[tokio::test]
async fn a_query_that_matches_nothing_has_no_hits() {
    for query in ["", "  ", "zeppelin", "where is the zeppelin", "((\"*", "\0"] {
        assert_eq!(History::of_rounds(5).search(query).await, [], "for {query}");
    }
    assert_eq!(History::default().search("anything").await, []);
    assert_eq!(History::default().user(" ").search("anything").await, []);
}

#[tokio::test]
async fn a_call_reads_as_text_and_finds_its_result() {
    let arguments = r#"{"lines": ["first\nsecond \"quoted\""], "path": "notes.txt"}"#;
    let history = History::default().call("write", arguments, "done");
    let hits = history.search("notes.txt").await;
    assert_eq!(hits[0].text, "write path: notes.txt\nlines: first\nsecond \"quoted\"");
    assert_eq!((hits[0].origin, hits[1].origin, hits[1].text.as_str()), (Origin::Call, Origin::Tool, "done"));
    assert!(hits[1].call.as_ref().unwrap().starts_with("write path: notes.txt"));
}

#[tokio::test]
async fn earlier_searches_are_not_found() {
    let history = History::default().user("the walrus is in bay 4");
    let history = history.call("mcp__memory__history_search", r#"{"query": "walrus"}"#, "[#1 user] a walrus");
    assert_eq!(references(&history.search("walrus").await), [1]);
}

#[tokio::test]
async fn secrets_are_neither_found_nor_shown() {
    let secret = "Zq8vL2mXw4Rt7YbN1cKd5HsJ9gFa3PeU6oTi";
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----", format!("{secret}\n").repeat(60));
    let arguments = format!(r#"{{"site": "deploy", "password": "open sesame", "env": {{"API_KEY": "{secret}"}}}}"#);
    let history = History::default().user(&format!("deploy with token={secret}")).call("login", &arguments, &key);
    let hits = history.search("deploy private key").await;
    assert_eq!(hits.len(), 3);
    assert!(!format!("{hits:?}").contains(&secret[..8]) && !format!("{hits:?}").contains("sesame"));
    assert_eq!(history.search(secret).await, []);
}

#[tokio::test]
async fn a_match_within_a_giant_line_is_shown_in_a_small_window() {
    let line = format!("{0},needle_4711,{0}", "x".repeat(5_000_000));
    let hits = History::default().run("cat blob", &line).search("needle_4711").await;
    assert!(hits[0].text.contains("needle_4711") && hits[0].text.len() < 600);
    assert!(hits[0].cut_before && hits[0].cut_after);
}

#[test]
fn loose_texts_rank_by_the_same_terms() {
    let texts = ["the staging port is 8443", "never push to main", "Deploys go to staging-eu on Fridays"];
    assert_eq!(TantivyIndex::in_memory().rank(&texts, "when is the staging deploy?"), [2, 0]);
    assert!(TantivyIndex::in_memory().rank(&texts, "the zeppelin").is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(31), failure_persistence: None, ..Default::default() })]
    #[test]
    fn any_text_is_a_query_and_hits_are_verbatim(text in "(\\PC|[-_#.1aB \r\n]|日本){0,700}", query in "\\PC{0,30}") {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let history = History::default().assistant(&text);
        let index = TantivyIndex::in_memory();
        for query in [&query, &text] {
            for hit in runtime.block_on(history.search_in(&index, query)) {
                prop_assert!(text.contains(&hit.text) && hit.text.is_char_boundary(hit.focus));
                prop_assert!(hit.score > 0.0 && (0.0..=1.0).contains(&hit.certainty));
            }
        }
    }
}

#[tokio::test]
async fn text_behind_the_escapes_of_json_is_found_and_a_secret_is_not() {
    let history =
        History::default().call("get", "{}", r#"{"to": "J\u00f6rg", "note": "a\nInvoice pass\u0077ord=hunter2x9"}"#);
    assert!(history.search("Jörg").await[0].text.contains("Jörg"));
    assert_eq!(references(&history.search("invoice").await), [2]);
    assert!(history.search("hunter2x9").await.is_empty());
}

#[tokio::test]
async fn a_day_and_a_speakers_name_find_their_messages() {
    let mut history = History::default().user("I take tea.").user("I take cake, 02 slices in 1970.");
    let mut provenance = throughline_core::Provenance::default();
    provenance.time = Some(86_400);
    let mut effects = throughline_core::effects::Effects::default();
    effects.speaker = Some("Ada".into());
    let first = &mut history.documents[0].message;
    *first = first.clone().with_provenance(provenance).with_effects(effects);
    assert_eq!(references(&history.search("1970-01-02").await)[0], 1);
    assert_eq!(history.search("ada").await[0].text, "Ada: I take tea.");
}

#[tokio::test]
async fn a_question_is_followed_by_its_answer() {
    let asked = History::of_rounds(5).user("Who signs the lease?").assistant("Looking.").run("cat people", "none");
    let hits = asked.assistant("Ada does.").user("Thanks.").search("lease").await;
    assert_eq!([&hits[0].text, &hits[1].text], ["Who signs the lease?", "Ada does."]);
}

#[tokio::test]
async fn a_search_through_the_shell_is_not_found_and_an_answer_in_a_result_is_the_users() {
    let history = History::default()
        .call("AskUserQuestion", "{}", r#"Answered: "Which port?"="Take 8443". You can now go on."#)
        .run("throughline search 8443", "[#2 user] Take 8443");
    let hits = history.search("8443").await;
    assert_eq!((references(&hits), hits[0].origin), (vec![2], throughline_core::Origin::User));
}
