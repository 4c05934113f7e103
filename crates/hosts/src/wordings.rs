//! The texts that agents write into a conversation. A request does not say who sent it, so all of them apply to each.

type Texts = &'static [&'static str];
type Pairs = &'static [(&'static str, &'static str)];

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
    pub prefaces: Pairs,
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
    /// Starts of the result of a call that failed, was not allowed, or was stopped before its end.
    pub failed: Texts,
    /// The result of an edit that was made starts with the first, and has the second in its first line.
    pub edited: Pairs,
    /// Starts of the header that it puts over a command's output.
    pub output_headers: Texts,
    /// Its tools that only read, ask or wait.
    pub reading_tools: Texts,
    /// Its tools that load a skill.
    pub skill_tools: Texts,
    /// What stands before and after the name or folder of a skill, in the text that loads one.
    pub around_skill: Pairs,
    /// A text that calls a command starts with the first, and its name follows the second. The next text is its prompt.
    pub command_calls: Pairs,
    /// A tool that submits a plan, and how its result starts once the user has approved.
    pub plan_approvals: Pairs,
    /// Starts of the message that hands an approved plan back to the agent.
    pub plan_handovers: Texts,
    /// A result tells of a job that goes on if it starts with the first. The job's id follows the second.
    pub job_starts: Pairs,
    /// Its tools that look at a job.
    pub polling_tools: Texts,
    /// Its tools that stop one.
    pub stopping_tools: Texts,
    /// What tells, in a notice or in the answer to a poll, that a job has ended.
    pub job_ends: Texts,
}

impl Wordings {
    #[rustfmt::skip]
    pub(crate) const NONE: Self = Self {
        summaries: &[], notices: &[], remarks: &[], prefaces: &[], elements: &[], around_typed: &[],
        project_elements: &[], setting_elements: &[], plan_mode: &[], standing_reminders: &[], nudges: &[], events: &[],
        file_headings: &[], new_tasks: &[], side_prompts: &[], around_folder: &[], failed: &[], edited: &[],
        output_headers: &[], reading_tools: &[], skill_tools: &[], around_skill: &[], command_calls: &[],
        plan_approvals: &[], plan_handovers: &[], job_starts: &[], polling_tools: &[], stopping_tools: &[],
        job_ends: &[],
    };
}

/// Those of programs that we know only by their requests: the frameworks, mini-swe-agent, and Cline and its forks.
static OTHERS: Wordings = Wordings {
    summaries: &["Here is a summary of the conversation to date"],
    notices: &["<returncode>"],
    elements: &["environment_details"],
    around_typed: &["task", "user_message"],
    failed: &[
        "Tool execution was not approved.",
        "An error occurred while running the tool.",
        "The tool call was denied.",
        "Tool call execution denied.",
        "User rejected the tool call for ",
    ],
    ..Wordings::NONE
};

/// One list of every agent's, as in `all(|it| it.summaries)`.
pub fn all<T: Copy + 'static>(list: fn(&Wordings) -> &'static [T]) -> impl Iterator<Item = T> {
    crate::ALL.iter().map(|host| &host.wordings).chain([&OTHERS]).flat_map(list).copied()
}

/// Whether a tool is in that list of any agent's.
pub fn names(tool: &str, list: fn(&Wordings) -> Texts) -> bool {
    all(list).any(|name| name == tool)
}

/// Whether a text starts as one in that list does, space aside.
pub fn opens(text: &str, list: fn(&Wordings) -> Texts) -> bool {
    let text = text.trim_start();
    all(list).any(|start| text.starts_with(start))
}

/// The name of the command that a text calls, if it is one that the host follows with a prompt.
pub fn command_called(text: &str) -> Option<&str> {
    let text = text.trim_start();
    let (_, rest) =
        all(|it| it.command_calls).find_map(|(start, before)| text.strip_prefix(start)?.split_once(before))?;
    Some(rest.split_once('<')?.0)
}
