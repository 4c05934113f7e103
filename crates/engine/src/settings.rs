use throughline_core::digest;
use throughline_policy::{CompactAt, Cues, Policy, Prices, ToolNames, Trigger};

/// How to compact. The defaults suit an agent's loop.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// What a compaction keeps.
    pub policy: Policy,
    /// The most tokens in a compacted request, instructions and tools included. By default those and whatever else
    /// is in force, plus a quarter of the window, at most 25K, or 50K from a 512K window up.
    pub budget: Option<usize>,
    /// Whether a `budget` that cannot be met gives way to the default one, rather than fail the request.
    pub may_raise_budget: bool,
    /// The model's window. By default one that was observed, else a well-known model's, else 200K.
    pub window: Option<usize>,
    /// The size at which the client would compact by itself. It takes the place of any larger window but `window`.
    pub client_window: Option<usize>,
    /// When to compact. `None` compacts whenever the history is over the budget.
    pub trigger: Option<Trigger>,
    /// The size at which a trigger compacts, in the place of its own.
    pub compact_at: Option<CompactAt>,
    /// What the provider's cache costs, for [`Trigger::Economy`].
    pub prices: Prices,
    /// The most characters of a new tool result that are shown, and never more than the window has tokens.
    pub result_cap: Option<usize>,
    /// Whether archived passages are attached to a new user message that points to them.
    pub recall: bool,
    /// Whether the agent's own model is [asked for a hand-over note](crate::Prepared::note) shortly before each
    /// compaction. That costs one model call, for which nothing waits.
    pub notes: bool,
    /// What a compaction should keep above all.
    pub focus: Option<String>,
    /// Tokens that the caller will add to the request, such as tools of its own.
    pub reserved: usize,
    /// Whether a list that is neither compacted nor capped is still made valid. Otherwise it stays the client's own.
    pub always_repair: bool,
    /// Whether a failed summary fails the compaction, which otherwise goes on without it.
    pub strict: bool,
    /// Whether a request that comes again gets the same bytes even after its usage was observed, as a client's retry
    /// must. Otherwise that usage can make it compact.
    pub repeats_are_retries: bool,
    /// Whether signed reasoning stays in a compacted request, for a provider that demands it back. Without this it stays
    /// only for models that are known to.
    pub keep_reasoning: bool,
    /// How many of the newest pictures a compaction keeps. Over twice as many bring one about. By default only the
    /// provider's limits do, and five stay.
    pub keep_pictures: Option<usize>,
    /// Whether the user's pins that no checkpoint shows yet are attached to a new user message.
    pub show_pins: bool,
    /// Whether the caller adds the recovery tools once something is [left out](crate::Prepared::leaves_out). That
    /// voids the signatures of earlier reasoning.
    pub adds_tools: bool,
    /// The user's own patterns and words.
    pub cues: Cues,
    /// The names under which the model has the recovery tools, if it has them.
    pub tools: ToolNames,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            budget: None,
            may_raise_budget: false,
            window: None,
            client_window: None,
            trigger: Some(Trigger::default()),
            compact_at: None,
            prices: Prices::default(),
            result_cap: Some(100_000),
            recall: true,
            notes: false,
            focus: None,
            reserved: 0,
            always_repair: true,
            strict: false,
            repeats_are_retries: false,
            keep_reasoning: false,
            keep_pictures: None,
            show_pins: false,
            adds_tools: false,
            cues: Cues::default(),
            tools: ToolNames::default(),
        }
    }
}

impl Settings {
    /// Compacts whenever the history is over the default budget, and attaches nothing.
    pub fn now() -> Self {
        Self { trigger: None, recall: false, ..Self::default() }
    }

    /// The same as [`now`](Self::now), with this budget.
    pub fn within(budget: usize) -> Self {
        Self { budget: Some(budget), ..Self::now() }
    }

    /// A short name that changes with any setting.
    pub(crate) fn name(&self) -> String {
        digest(format!("{self:?}"))[..8].to_owned()
    }
}
