//! Every weight of the default scoring. Only their ratios matter.

/// Factors, each of which is 1 where it does not apply, and the scales at which they fade.
pub(crate) struct Weights {
    pub line: LineWeights,
    pub field: FieldWeights,
    pub typed: TypedWeights,
    pub said: SaidWeights,
    pub injected: InjectedWeights,
    pub source: SourceWeights,
    pub place: PlaceWeights,
    pub novelty: NoveltyWeights,
    pub mention: MentionWeights,
    pub view: ViewWeights,
    pub share: Shares,
    pub in_turn: LatestShares,
    pub after_answer: LatestShares,
}

/// For any line that the user did not type. Exact things, failures and reasons are what is asked for later.
pub(crate) struct LineWeights {
    pub value: f32,
    pub several_values: f32,
    pub hash: f32,
    pub path: f32,
    pub link: f32,
    pub literal: f32,
    pub failure: f32,
    pub outcome: f32,
    pub reason: f32,
    pub heading: f32,
    pub lead_in: f32,
    pub routine: f32,
    /// A line of code says little apart from its neighbours.
    pub code: f32,
    pub outdated: f32,
    pub users_anchor: f32,
    /// For the rest of a long line of output.
    pub runs_on: f32,
}

/// For a field of a record.
pub(crate) struct FieldWeights {
    pub any: f32,
    pub id: f32,
    pub value: f32,
    /// A hash or a link, of which records have many that nobody reads.
    pub opaque: f32,
    pub asked_for: f32,
    pub used: f32,
    pub key_used: f32,
    pub verdict: f32,
}

/// These decide only when not all that the user typed can stay.
pub(crate) struct TypedWeights {
    pub rule: f32,
    pub value: f32,
    pub correction: f32,
    pub question: f32,
}

/// For the model's words.
pub(crate) struct SaidWeights {
    pub correction: f32,
    pub narration: f32,
    pub question: f32,
    pub fenced: f32,
    /// A summary covers dialogue well and tools' results badly.
    pub beside_summary: f32,
}

/// For what the host put there.
pub(crate) struct InjectedWeights {
    pub rule: f32,
    pub code: f32,
    pub fenced: f32,
}

/// For the kind of text that a line is in.
pub(crate) struct SourceWeights {
    pub user: f32,
    pub terse_reply: f32,
    pub assistant: f32,
    /// It is all that is left of what it stood for.
    pub foreign_checkpoint: f32,
    pub injected: f32,
    pub looking_call: f32,
    pub writing_call: f32,
    pub other_call: f32,
    pub file_content: f32,
    pub failed_command: f32,
    /// For a failure of a command that worked later.
    pub mended_command: f32,
    pub command: f32,
    pub other_result: f32,
    /// A short result is read whole, and a long one skimmed, so worth falls with length.
    pub brevity_bytes: f32,
    pub brevity_power: f32,
}

/// For where a line stands.
pub(crate) struct PlaceWeights {
    /// Texts lead with what matters.
    pub depth_bytes: f32,
    /// The latest steps explain the tail.
    pub recency: f32,
    pub recency_steps: f32,
    /// The very last ones are what the agent goes on from.
    pub latest: f32,
    pub latest_steps: f32,
    /// After this many tokens a line has lost half of its worth, and in the end it keeps this part.
    pub fading_tokens: f32,
    pub faded: f32,
    /// After this many tokens, a request and an action have no room of their own any more.
    pub old_tokens: f32,
    pub on_request: f32,
    pub on_focus: f32,
    /// A line that comes up again and again matters, up to this many copies.
    pub max_copies: f32,
}

/// For what a piece adds to those that are chosen already.
pub(crate) struct NoveltyWeights {
    pub value_word: f32,
    /// How new a word is when it is in view beside other words, and beside the same one.
    pub known_word: f32,
    pub known_pair: f32,
    /// Context is shared by the neighbours that may follow, so the first of them bears only this part of it.
    pub context_share: f32,
    /// Room is better left empty than spent on less than this for each token.
    pub least_density: f32,
}

/// For one mention of a name. Recent use counts most, and the agent's own use more than a listing.
pub(crate) struct MentionWeights {
    pub by_user_or_call: f32,
    pub by_assistant: f32,
    pub in_file: f32,
    pub in_result: f32,
    pub in_record: f32,
    pub code: f32,
    pub injected: f32,
    pub plain_words: f32,
    pub used_path: f32,
    pub used_id: f32,
    pub listed_id: f32,
    /// A name counts less among this many others, and after this many steps.
    pub crowd: f32,
    pub recency_steps: f32,
}

/// For a block of lines in the working set, where one that was just read has 1.
pub(crate) struct ViewWeights {
    /// After this many steps without a look or an edit, half is left.
    pub recency_steps: f32,
    /// For what a search or a diff printed.
    pub search: f32,
    /// For a block that was edited.
    pub edited: f32,
    /// For a block with names that the latest messages hold, at most.
    pub named: f32,
    /// For a file that they name.
    pub file_named: f32,
    /// A view with this many blocks has half the worth in each.
    pub blocks: f32,
    /// A block with less is not in hand.
    pub least: f32,
}

/// How a budget is shared, in parts of 1.
pub(crate) struct Shares {
    /// Of the budget, for the newest round if it can then stay whole.
    pub newest: f32,
    /// Of the tail's room, for the rounds that keep the files that they read.
    pub files_in_tail: f32,
    /// Of the checkpoint's room, at most.
    pub in_hand: f32,
    pub plan: f32,
    pub failure: f32,
    pub effects: f32,
    pub old_effects: f32,
    /// Of the excerpts' room, at most, before the user's words compete with the rest.
    pub standing: f32,
    pub typed: f32,
    pub anchors: f32,
    pub record_anchors: f32,
}

/// The parts of the budget for the latest work.
pub(crate) struct LatestShares {
    /// For the latest rounds.
    pub tail: f32,
    /// For those and the working set together.
    pub working: f32,
}

pub(crate) const WEIGHTS: Weights = Weights {
    line: LineWeights {
        value: 2.0,
        several_values: 1.5,
        hash: 1.7,
        path: 1.4,
        link: 1.4,
        literal: 1.4,
        failure: 1.7,
        outcome: 1.4,
        reason: 1.6,
        heading: 0.3,
        lead_in: 0.6,
        routine: 0.4,
        code: 0.8,
        outdated: 0.8,
        users_anchor: 2.0,
        runs_on: 0.7,
    },
    field: FieldWeights {
        any: 0.4,
        id: 2.0,
        value: 1.5,
        opaque: 0.3,
        asked_for: 8.0,
        used: 2.0,
        key_used: 2.0,
        verdict: 2.0,
    },
    typed: TypedWeights { rule: 6.0, value: 3.0, correction: 1.5, question: 0.4 },
    said: SaidWeights { correction: 1.4, narration: 0.6, question: 0.6, fenced: 0.7, beside_summary: 0.6 },
    injected: InjectedWeights { rule: 2.0, code: 0.3, fenced: 0.3 },
    source: SourceWeights {
        user: 2.0,
        terse_reply: 1.0,
        assistant: 1.8,
        foreign_checkpoint: 3.0,
        injected: 0.5,
        looking_call: 0.7,
        writing_call: 0.9,
        other_call: 1.1,
        file_content: 1.0,
        failed_command: 3.6,
        mended_command: 1.6,
        command: 2.4,
        other_result: 1.4,
        brevity_bytes: 400.0,
        brevity_power: -0.45,
    },
    place: PlaceWeights {
        depth_bytes: 300.0,
        recency: 1.0,
        recency_steps: 150.0,
        latest: 1.5,
        latest_steps: 20.0,
        fading_tokens: 450_000.0,
        faded: 0.02,
        old_tokens: 300_000.0,
        on_request: 2.0,
        on_focus: 8.0,
        max_copies: 8.0,
    },
    novelty: NoveltyWeights {
        value_word: 1.5,
        known_word: 0.85,
        known_pair: 0.03,
        context_share: 0.6,
        least_density: 0.01,
    },
    mention: MentionWeights {
        by_user_or_call: 1.0,
        by_assistant: 0.7,
        in_file: 0.5,
        in_result: 0.25,
        in_record: 0.5,
        code: 1.0,
        injected: 0.1,
        plain_words: 0.3,
        used_path: 2.5,
        used_id: 2.0,
        listed_id: 0.5,
        crowd: 10.0,
        recency_steps: 10.0,
    },
    view: ViewWeights {
        recency_steps: 6.0,
        search: 0.25,
        edited: 2.0,
        named: 6.0,
        file_named: 2.0,
        blocks: 60.0,
        least: 0.08,
    },
    in_turn: LatestShares { tail: 0.26, working: 0.52 },
    after_answer: LatestShares { tail: 0.03, working: 0.05 },
    share: Shares {
        newest: 0.3,
        files_in_tail: 0.5,
        in_hand: 0.67,
        plan: 0.2,
        failure: 0.05,
        effects: 0.3,
        old_effects: 0.02,
        standing: 0.3,
        typed: 0.8,
        anchors: 0.05,
        record_anchors: 0.25,
    },
};

/// A share of some tokens.
pub(crate) fn part_of(tokens: usize, share: f32) -> usize {
    (tokens as f64 * f64::from(share)) as usize
}
