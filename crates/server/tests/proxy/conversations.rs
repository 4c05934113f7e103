//! Which conversation a request belongs to, and what it can see.

use serde_json::{Value, json};
use throughline_core::Format;
use throughline_engine::Address;

use crate::support::*;

/// What the model gets for a search and for reading these references.
pub async fn look_up(upstream: &Upstream, chat: &mut Conversation, query: &str, references: &[u64]) -> String {
    upstream.take();
    upstream.say(&[vec![search(query)], references.iter().map(|&reference| read(reference)).collect()].concat());
    chat.say("Go on.").send().await;
    let [asked, answered] = &upstream.take()[..] else { panic!("not two requests") };
    Value::from(&answered.messages()[asked.messages().len()..]).to_string()
}

#[tokio::test]
async fn our_header_beats_a_host_s_and_a_subagent_is_a_session_of_its_own() {
    let (_upstream, proxy) = pair().await;
    let chat = || proxy.conversation((Format::Anthropic, false));
    let claude = || chat().with("x-claude-code-session-id", "c");
    for mut chat in [
        claude().named("mine"),
        claude(),
        claude().with("x-claude-code-agent-id", "a1"),
        chat().with("session_id", "x"),
    ] {
        chat.say("Hello.").send().await;
    }
    chat().named(" ").say("Hello.").send().await;
    let sessions = proxy.engine.sessions(&Address::default()).await.unwrap();
    let mut names: Vec<_> = sessions.iter().map(|session| (&*session.key.host, &*session.key.id)).collect();
    names.sort_unstable();
    assert_eq!(names.pop().unwrap().0, "proxy");
    assert_eq!(names, [("claude-code", "c"), ("claude-code", "c/a1"), ("codex", "x"), ("default", "mine")]);
}

#[tokio::test]
async fn conversations_that_start_alike_never_see_each_other() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut first = compacted(&upstream, proxy.conversation(way), "the vault code is otter-1111").await;
        let mut second = compacted(&upstream, proxy.conversation(way), "the vault code is heron-2222").await;
        let sessions = proxy.engine.sessions(&Address::default()).await.unwrap();
        assert_eq!(sessions.len(), 1, "they share their first round, so they are branches of one session");
        let facts = [5, first.history.len() as u64];
        for (chat, own, other) in [(&mut first, "otter-1111", "heron-2222"), (&mut second, "heron-2222", "otter-1111")]
        {
            let found = look_up(&upstream, chat, "vault code", &facts).await;
            assert!(found.matches(own).count() >= 2 && !found.contains(other), "{found}");
        }
    }
}

#[tokio::test]
async fn stock_phrases_join_two_conversations_only_where_there_is_one_user() {
    let said = |words: &[&str]| -> Vec<Value> {
        let roles = ["user", "assistant"].into_iter().cycle();
        roles.zip(words).map(|(role, words)| json!({"role": role, "content": words})).collect()
    };
    let ending = ["thanks", "You're welcome!", "bye"];
    for single_user in [false, true] {
        for opening in [&[][..], &["Good morning.", "Noted."]] {
            let (upstream, proxy) = pair_with(|options| options.single_user = single_user).await;
            let mut first = proxy.conversation((Format::Chat, false));
            first.history = said(&[&["hi", "Hello!", "My account is otter-1111.", "Noted."], &ending[..]].concat());
            first.send().await;

            let mut second = proxy.conversation((Format::Chat, false));
            second.history = said(&[opening, &ending].concat());
            second.send().await;
            second.say("Audit every table.").invent_work(0..40).send().await;
            let sent = upstream.last();
            assert!(sent.is_compacted());
            let reach = sent.text().to_owned() + &look_up(&upstream, &mut second, "account", &[3]).await;
            assert_eq!(reach.contains("otter-1111"), single_user, "{opening:?}");
        }
    }
}

#[tokio::test]
async fn a_rewind_forgets_what_came_after_and_keeps_the_prefix() {
    for (way, name) in ways().zip(["", "s", "s", ""].into_iter().cycle()) {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way).named(name), "").await;
        upstream.say(&[Part::Thinking, search("table 3")]).say(&[Part::Thinking, text("Fine.")]);
        chat.say("Check table 3.").send().await;
        let mut rewound = chat.clone();
        let before = upstream.last();
        chat.say("The release is called wombat-31.").invent_work(100..140).send().await;
        assert!(!upstream.last().extends(&before));

        rewound.say("Let us do something else.").send().await;
        assert!(upstream.last().extends(&before));
        assert!(!look_up(&upstream, &mut rewound, "release called", &[]).await.contains("wombat-31"));

        rewound.history.truncate(5);
        let body = rewound.say("Start over.").body();
        rewound.send().await;
        assert_eq!(upstream.last().text(), body);
        assert_eq!(upstream.rejections(), [""; 0]);
    }
}

#[tokio::test]
async fn a_restart_changes_no_byte() {
    for way in ways() {
        let upstream = Upstream::start(WINDOW).await;
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite:{}", folder.path().join("archive.db").display());
        let start = async || Running::start(&upstream, throughline_store::open(&url).await.unwrap(), |_| {}).await;
        let mut proxy = start().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), "the vault code is otter-1111").await;
        upstream.say(&[Part::Thinking, search("table 3")]).say(&[Part::Thinking, text("Fine.")]);
        chat.say("Check table 3.").send().await;
        chat.say("Go on.");
        let mut seen = vec![upstream.last()];
        for _ in 0..2 {
            proxy.stop().await;
            proxy = start().await;
            chat = chat.through(&proxy);
            chat.clone().send().await;
            seen.push(upstream.last());
        }
        assert!(seen[1].extends(&seen[0]) && seen[1].body == seen[2].body);
        assert!(look_up(&upstream, &mut chat, "vault code", &[]).await.contains("otter-1111"));
        assert_eq!(upstream.rejections(), [""; 0]);
    }
}

#[tokio::test]
async fn racing_copies_of_a_request_send_the_same_bytes() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = proxy.conversation(way);
        chat.say("Audit every table.").invent_work(0..40);
        futures::future::join_all((0..4).map(async |_| chat.clone().send().await)).await;
        let seen = upstream.take();
        assert!(seen[0].is_compacted() && seen.iter().all(|copy| copy.body == seen[0].body));
        let sessions = proxy.engine.sessions(&Address::default()).await.unwrap();
        assert_eq!(sessions.iter().map(|session| session.messages).collect::<Vec<_>>(), [81]);
    }
}
