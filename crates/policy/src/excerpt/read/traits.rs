bitflags::bitflags! {
    /// What a piece of text looks like.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Traits: u32 {
        /// Sentences, as against code or a log.
        const PROSE = 1;
        /// It holds a number or an id.
        const VALUE = 1 << 1;
        /// It holds more than one.
        const VALUES = 1 << 2;
        /// It holds a commit's hash, or the like.
        const HASH = 1 << 3;
        const LINK = 1 << 4;
        /// It names something exactly: a path, a command's flag, or what stands in backticks.
        const LITERAL = 1 << 5;
        /// It holds a match of one of the user's anchor patterns.
        const USERS_ANCHOR = 1 << 6;

        /// Its words hint at a failure.
        const FAILURE = 1 << 7;
        /// They hint that something was done or counted.
        const OUTCOME = 1 << 8;
        /// They hint at a cause or a decision.
        const REASON = 1 << 9;
        /// They hint at a standing rule, or something to remember.
        const RULE = 1 << 10;
        /// They hint that something earlier is taken back.
        const REVISION = 1 << 11;
        /// They announce the next step.
        const NARRATION = 1 << 12;
        /// They tell of the speaker.
        const PERSONAL = 1 << 13;

        const QUESTION = 1 << 14;
        const HEADING = 1 << 15;
        /// Source code or a diff.
        const CODE = 1 << 16;
        /// A passing test, a stack frame, a line of a log or of a folder's listing.
        const ROUTINE = 1 << 17;
        /// Lines before and after it in its text are the same but for their values.
        const AMID_SERIES = 1 << 18;
        /// It stands in a fenced block.
        const FENCED = 1 << 19;
        /// It is an item of a list or a row of a table.
        const ITEM = 1 << 20;
        /// It is the field that tells its record from others.
        const RECORD = 1 << 21;
        /// It goes on from the piece before it, on the same line.
        const RUNS_ON = 1 << 22;
        /// Something before it was cut off.
        const AFTER_GAP = 1 << 23;
        /// The user typed it, as against pasted it.
        const TYPED = 1 << 24;
        /// It says nothing alone: a host's wrapper, a bare announcement, a progress bar, a menu.
        const FILLER = 1 << 25;
        /// It is the field that says what its record is about.
        const SUBJECT = 1 << 26;
    }
}

impl Traits {
    /// Whether it has any of these.
    pub fn has(self, traits: Self) -> bool {
        self.intersects(traits)
    }

    /// These traits if the condition holds, else none.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::empty() }
    }
}
