//! The texts that agents write into a conversation. A request does not say who sent it, so all of them apply to each.

type Texts = &'static [&'static str];

/// One agent's.
#[derive(Debug)]
pub struct Wordings {
    /// Starts of the summaries that it writes when it compacts.
    pub summaries: Texts,
    /// Starts of user-role texts that are its own to their end.
    pub notices: Texts,
    /// User-role texts that are its own only if nothing follows.
    pub remarks: Texts,
    /// A text that starts with the first is its own to the end of the line that holds the second.
    pub prefaces: &'static [(&'static str, &'static str)],
    /// Elements that are its own, content and all.
    pub elements: Texts,
    /// Elements in which it wraps what the user typed.
    pub around_typed: Texts,
    /// Elements that hold the project's instructions.
    pub project_elements: Texts,
    /// Elements that each hold all of one setting.
    pub setting_elements: Texts,
    /// Starts of the reminders that begin and end plan mode.
    pub plan_mode: Texts,
    /// Starts of the reminders that stay in force.
    pub standing_reminders: Texts,
    /// Starts of the nudges that it sends again whenever they apply.
    pub nudges: Texts,
    /// Starts of the system turns that report an event.
    pub events: Texts,
    /// What stands before the path of each file of instructions in a reminder.
    pub file_headings: Texts,
    /// What marks the message that gives a subagent its task.
    pub new_tasks: Texts,
    /// Starts of the prompts that it adds to its history for one request, and then forgets.
    pub side_prompts: Texts,
    /// What stands before and after the working folder in what it tells its model.
    pub around_folder: &'static [(&'static str, char)],
    /// Starts of the result of a call that failed.
    pub failed: Texts,
    /// Starts of the result of a call that the user or a rule did not allow.
    pub denied: Texts,
    /// Starts of the result of a call that was stopped before its end.
    pub cancelled: Texts,
}

impl Wordings {
    #[rustfmt::skip]
    pub(crate) const NONE: Self = Self {
        summaries: &[], notices: &[], remarks: &[], prefaces: &[], elements: &[], around_typed: &[],
        project_elements: &[], setting_elements: &[], plan_mode: &[], standing_reminders: &[], nudges: &[], events: &[],
        file_headings: &[], new_tasks: &[], side_prompts: &[], around_folder: &[], failed: &[], denied: &[],
        cancelled: &[],
    };
}

/// Those of programs that we know only by their requests: LangChain, mini-swe-agent, and Cline and its forks.
static OTHERS: Wordings = Wordings {
    summaries: &["Here is a summary of the conversation to date"],
    notices: &["<returncode>"],
    elements: &["environment_details"],
    around_typed: &["task", "user_message"],
    ..Wordings::NONE
};

/// One list of every agent's, as in `all(|it| it.summaries)`.
pub fn all<T: Copy + 'static>(list: fn(&Wordings) -> &'static [T]) -> impl Iterator<Item = T> {
    crate::ALL.iter().map(|host| &host.wordings).chain([&OTHERS]).flat_map(list).copied()
}

/// Whether a text starts as one in that list does, space aside.
pub fn opens(text: &str, list: fn(&Wordings) -> Texts) -> bool {
    let text = text.trim_start();
    all(list).any(|start| text.starts_with(start))
}
