//! How a search's answer reads.

use throughline_core::{Hit, Pin, TokenCounter, redact};

use super::{Found, FoundPassage, Sight};
use crate::ledger::Ancestor;

/// Where the hits come from.
pub(crate) struct Setting<'a> {
    pub sessions: &'a [Ancestor],
    pub sight: &'a Sight,
    /// Whether references need their session beside them, because the search went beyond one lineage.
    pub names_sessions: bool,
}

/// The matching pins, then the best hits, within `max_tokens`.
pub(crate) fn render(
    hits: &[Hit],
    pins: &[&Pin],
    setting: &Setting<'_>,
    max_tokens: usize,
    counter: &dyn TokenCounter,
) -> Found {
    let (mut found, mut left) = (Found::default(), max_tokens);
    let mut add = |text: &mut String, heading: String, body: &str| {
        let block: String =
            [format!("[{heading}]\n")].into_iter().chain(body.lines().map(|line| format!(" {line}\n"))).collect();
        left.checked_sub(counter.count(&block) + 1).map(|rest| (left = rest, text.push_str(&block))).is_some()
    };
    for pin in pins.iter().take(3) {
        add(&mut found.text, format!("pin {}", pin.id), &redact(&pin.text));
    }
    for hit in hits {
        let Some(key) =
            setting.sessions.iter().find(|session| session.archive == hit.archive).map(|session| &session.key)
        else {
            continue;
        };
        let session = if setting.names_sessions { format!(" in session {:?}", key.id) } else { String::new() };
        let rewound = if setting.sight.is_on_branch(hit.reference) { "" } else { ", off the current branch" };
        if add(&mut found.text, format!("#{} {}{session}{rewound}", hit.reference, hit.origin.name()), &hit.text) {
            let (host, session) = (key.host.clone(), key.id.clone());
            found.hits.push(FoundPassage {
                host,
                session,
                reference: hit.reference,
                origin: hit.origin,
                text: hit.text.clone(),
            });
        }
    }
    found
}
