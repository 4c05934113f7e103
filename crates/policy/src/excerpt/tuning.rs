//! Every number that steers the default planner.

// Counts and sizes that many rules share.

/// Up to this many are a few, and more than `MANY` are a crowd.
pub const FEW: usize = 3;
pub const MANY: usize = 8;
/// A reply of so many words means nothing alone.
pub const TERSE_WORDS: usize = 4;
/// Lines that share this many first words are of one shape.
pub const LEAD_WORDS: usize = 2;
/// A request is known by its first words.
pub const REQUEST_WORDS: usize = 40;
/// A word this rare tells what a sentence is about.
pub const RARE: f32 = 0.3;
/// The sizes of text, from the shortest sentence that stands alone to the most that a person types.
pub const SENTENCE_BYTES: usize = 50;
pub const CELL_BYTES: usize = 100;
pub const LINE_BYTES: usize = 120;
pub const ROW_BYTES: usize = 200;
pub const PIECE_BYTES: usize = 360;
pub const SHORT_BYTES: usize = 600;
pub const LONG_BYTES: usize = 2_000;
pub const DOCUMENT_BYTES: usize = 8_000;
pub const TYPED_BYTES: usize = 12_000;

// Ages. A step is a call or a request.

/// These steps tell what the agent is about to do.
pub const LATEST_STEPS: usize = 12;
pub const RECENT_STEPS: usize = 60;
/// A skill, plan or document with fewer tokens after it may still be in use.
pub const CURRENT_TOKENS: usize = 120_000;
/// With more after it, a request or step has no room kept for it.
pub const OLD_TOKENS: usize = 300_000;

// Shares of the budget.

/// For unread results, where they cannot be whole.
pub const UNREAD_SHARE: f32 = 0.6;
/// For the tail in the middle of a turn.
pub const TAIL_SHARE: f32 = 0.25;
/// For the tail and the files in hand together: in a turn, after a new request, and after the agent's answer.
pub const WORKING_SHARE: f32 = 0.7;
pub const ASKED_WORKING_SHARE: f32 = 0.3;
pub const ANSWERED_SHARE: f32 = 0.03;

// The most that each layer takes of the checkpoint's room.

/// A checkpoint with less room has a shorter frame.
pub const SMALL_ROOM: usize = 1_000;
/// What a model is asked to write.
pub const SUMMARY_SHARE: f32 = 0.4;
pub const SUMMARY_TOKENS: usize = 4_000;
/// What a note that is already written may take.
pub const NOTE_SHARE: f32 = 0.7;
/// What is set aside for the user's words, where they need it.
pub const SET_ASIDE_SHARE: f32 = 0.5;
pub const STATE_SHARE: f32 = 0.2;
pub const STEPS_SHARE: f32 = 0.4;
/// For builds, tests and lookups among the steps.
pub const MINOR_STEPS_SHARE: f32 = 0.12;
pub const MINOR_STEPS_TOKENS: usize = 800;
/// For whole texts, and for the documents among them.
pub const TEXTS_SHARE: f32 = 0.3;
pub const DOCUMENT_TOKENS: usize = 1_500;

// Shares of what the layers before have left.

pub const IN_HAND_SHARE: f32 = 0.85;
/// For the current failure, of the room in hand.
pub const FAILURE_SHARE: f32 = 0.15;
pub const ANCHORS_SHARE: f32 = 0.1;
/// For the user's own patterns. Beside a host's summary, anchors get this share of all the room.
pub const LARGE_ANCHORS_SHARE: f32 = 0.4;
/// For the ids of records in use.
pub const RECORD_IDS_TOKENS: usize = 500;
/// For each of the first request, the rules and the latest requests; then for all of the user's words.
pub const REQUEST_SHARE: f32 = 0.3;
pub const USERS_SHARE: f32 = 0.8;
pub const AGENTS_SHARE: f32 = 0.3;
pub const COLUMNS_SHARE: f32 = 0.9;

// What is worth less than this stays out, although there is room.

pub const LEAST_SAID: f32 = 0.02;
pub const LEAST_FINDING: f32 = 0.25;
pub const LEAST_COLUMN: f32 = 0.25;
pub const LEAST_BLOCK: f32 = 0.45;

// The worth of a piece is a product of these. A factor is 1 where it does not apply.

/// By its source.
pub const DIALOGUE: f32 = 1.8;
pub const RESULT: f32 = 2.4;
/// A text beyond this length counts for less, by this power.
pub const BREVITY_BYTES: f32 = 400.0;
pub const BREVITY_POWER: f32 = 0.45;
/// What the newest piece has over an old one.
pub const RECENT: f32 = 3.0;
/// After this many tokens a piece has lost half its worth, and soon after all but `FADED`.
pub const FADING_TOKENS: f32 = 450_000.0;
pub const FADED: f32 = 0.02;
/// For the words of the focus, and of the request.
pub const ON_FOCUS: f32 = 16.0;
pub const ON_REQUEST: f32 = 2.0;
/// The power by which a line falls with those that start as it does.
pub const SIBLINGS: f32 = 0.33;
/// By its traits.
pub const VALUE: f32 = 2.0;
pub const TELLING: f32 = 1.6;
pub const NARRATION: f32 = 0.6;
pub const WEAK: f32 = 0.4;
pub const TYPED_RULE: f32 = 6.0;
pub const TYPED_FACT: f32 = 3.0;
/// For a line whose words all stand in the `USUAL` share of the results that are like its own.
pub const STOCK: f32 = 0.1;
pub const USUAL: f32 = 0.4;
/// A field of a record; one that a later call names; one that the user asked for.
pub const FIELD: f32 = 0.1;
pub const FIELD_USED: f32 = 6.0;
pub const FIELD_ASKED_FOR: f32 = 12.0;

// Choosing.

/// How much of its context's cost a piece bears.
pub const CONTEXT_SHARE: f32 = 0.6;
/// The share of their words by which a correction is about a statement, and by which two statements look alike.
pub const SAME_MATTER: f32 = 0.4;
pub const LOOK_ALIKE: f32 = 0.5;

// Anchors.

/// Records this recent are in use. Ids of a kind that no call takes are listed only if they are this few.
pub const RECORD_STEPS: usize = 24;
pub const FEW_IDS: usize = 16;
/// A mention by a tool, against one by the agent or the user.
pub const LISTED_NAME: f32 = 0.2;

// Views of files.

/// A view is kept for this many steps, and has lost half its worth after those.
pub const VIEW_STEPS: usize = 100;
pub const VIEW_HALF_LIFE: f32 = 6.0;
/// A later view that has this share of its lines replaces it.
pub const REPLACED: f32 = 0.6;
pub const BLOCK_LINES: usize = 30;
/// Factors for what a search printed, and for a file or lines that the latest messages name.
pub const SEARCH_VIEW: f32 = 0.25;
pub const FILE_NAMED: f32 = 2.0;
pub const BLOCK_NAMED: f32 = 6.0;

// Bounds on time and memory.

/// Output from further back than both of these is not considered.
pub const HORIZON_TOKENS: usize = 1_000_000;
pub const HORIZON_BUDGETS: usize = 20;
/// The pieces of long texts that are scored, and those of the best that are compared. Both grow with the room.
pub const MAX_CANDIDATES: usize = 15_000;
pub const LEAST_CANDIDATES: usize = 2_000;
/// The pieces that one may bring with it.
pub const MAX_NEEDED: usize = 48;
/// After so many in a row that do not fit, the room is full.
pub const MAX_MISFITS: usize = 32;
pub const MAX_COMPARED: usize = 24;
/// Of a longer text, only the two ends are read.
pub const MAX_TEXT_BYTES: usize = 131_072;
pub const MAX_COMMAND_BYTES: usize = 16_384;
pub const MAX_JSON_DEPTH: usize = 12;
pub const MAX_FIELDS: usize = 6_000;
pub const MAX_NAMES: usize = 1_000;
