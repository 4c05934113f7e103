bitflags::bitflags! {
    /// What a piece of text looks like.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Traits: u32 {
        /// Sentences, as against code or a log.
        const PROSE = 1;
        /// It holds a number or an id.
        const VALUE = 1 << 1;
        const FAILURE = 1 << 2;
        /// Something was done or counted.
        const OUTCOME = 1 << 3;
        /// A cause or a decision.
        const REASON = 1 << 4;
        /// A standing rule, or something to remember.
        const RULE = 1 << 5;
        /// It takes back something earlier.
        const REVISION = 1 << 6;
        /// It only announces the next step.
        const NARRATION = 1 << 7;
        const QUESTION = 1 << 8;
        const HEADING = 1 << 9;
        /// Source code or a diff.
        const CODE = 1 << 10;
        /// One of many: a passing test, a stack frame, a line of a log or listing.
        const ROUTINE = 1 << 11;
        /// It goes on from the piece before it, on the same line.
        const RUNS_ON = 1 << 12;
        /// It stands in a fenced block.
        const FENCED = 1 << 13;
        /// Something before it was cut off.
        const AFTER_GAP = 1 << 14;
        /// It is an item of a list or a row of a table.
        const ITEM = 1 << 15;
        /// It holds more than one number or id.
        const VALUES = 1 << 16;
        /// It holds a commit's hash, or the like.
        const HASH = 1 << 17;
        const PATH = 1 << 18;
        const LINK = 1 << 19;
        /// It names something exactly: in backticks, or as a command's flag.
        const LITERAL = 1 << 20;
        /// It ends in a colon, and says little without what follows.
        const LEAD_IN = 1 << 21;
        /// The user typed it, as against pasted it.
        const TYPED = 1 << 22;
        /// It holds a match of one of the user's anchor patterns.
        const USERS_ANCHOR = 1 << 23;
        /// It says nothing: a host's wrapper, a bare announcement, or a transfer's noise.
        const FILLER = 1 << 24;
        /// It is the field that tells its record from others.
        const RECORD = 1 << 25;
        /// It says that something is so.
        const STATEMENT = 1 << 26;
        /// It speaks of what is the speaker's.
        const OWN = 1 << 27;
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
