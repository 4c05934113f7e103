//! Every number that steers the default planner. A factor is 1 where it does not apply, and only ratios matter.

// Sizes that many rules share.

/// Up to this many are a few, and more than `MANY` are a crowd.
pub const FEW: usize = 3;
pub const MANY: usize = 8;
/// A reply of so many words means nothing alone.
pub const TERSE_WORDS: usize = 4;
pub const LEAD_WORDS: usize = 2;
pub const REQUEST_WORDS: usize = 40;
/// A word this rare tells what a sentence is about.
pub const RARE: f32 = 0.3;
pub const SENTENCE_BYTES: usize = 50;
pub const CELL_BYTES: usize = 100;
pub const LINE_BYTES: usize = 120;
pub const ROW_BYTES: usize = 200;
pub const PIECE_BYTES: usize = 360;
pub const SHORT_BYTES: usize = 600;
pub const LONG_BYTES: usize = 2_000;
pub const DOCUMENT_BYTES: usize = 8_000;
pub const TYPED_BYTES: usize = 12_000;

pub const LATEST_STEPS: usize = 12;
pub const CURRENT_TOKENS: usize = 120_000;
pub const OLD_TOKENS: usize = 300_000;

pub const UNREAD_SHARE: f32 = 0.6;
pub const TAIL_SHARE: f32 = 0.15;
pub const WORKING_SHARE: f32 = 0.65;
pub const ASKED_WORKING_SHARE: f32 = 0.3;
pub const ANSWERED_SHARE: f32 = 0.03;
pub const FILES_IN_TAIL: f32 = 0.5;
pub const STATE_SHARE: f32 = 0.2;
pub const STEPS_SHARE: f32 = 0.4;
pub const MINOR_STEPS_SHARE: f32 = 0.12;
pub const MINOR_STEPS_TOKENS: usize = 500;
pub const TEXTS_SHARE: f32 = 0.3;
pub const DOCUMENT_TOKENS: usize = 1_500;
pub const IN_HAND_SHARE: f32 = 0.8;
pub const FAILURE_SHARE: f32 = 0.15;
pub const REQUEST_SHARE: f32 = 0.3;
pub const USERS_SHARE: f32 = 0.8;
pub const AGENTS_SHARE: f32 = 0.35;
pub const COLUMNS_SHARE: f32 = 0.9;
pub const ANCHORS_SHARE: f32 = 0.05;

pub const LEAST_SAID: f32 = 0.02;
pub const LEAST_FINDING: f32 = 0.3;
pub const LEAST_COLUMN: f32 = 0.25;
pub const LEAST_BLOCK: f32 = 0.08;

pub const DIALOGUE: f32 = 1.8;
pub const RESULT: f32 = 2.4;
pub const BREVITY_BYTES: f32 = 400.0;
pub const BREVITY_POWER: f32 = 0.45;
pub const RECENT: f32 = 2.0;
pub const RECENT_STEPS: usize = 60;
pub const FADING_TOKENS: f32 = 450_000.0;
pub const FADED: f32 = 0.02;
pub const ON_FOCUS: f32 = 16.0;
pub const ON_REQUEST: f32 = 2.0;
pub const SIBLINGS: f32 = 0.33;
pub const VALUE: f32 = 2.0;
pub const TELLING: f32 = 1.6;
pub const NARRATION: f32 = 0.6;
pub const WEAK: f32 = 0.4;
pub const TYPED_RULE: f32 = 6.0;
pub const TYPED_FACT: f32 = 3.0;
pub const FIELD: f32 = 0.1;
pub const FIELD_USED: f32 = 6.0;
pub const FIELD_ASKED_FOR: f32 = 12.0;
pub const CONTEXT_SHARE: f32 = 0.6;
pub const SAME_MATTER: f32 = 0.4;
pub const LOOK_ALIKE: f32 = 0.7;

pub const LARGE_ANCHORS_SHARE: f32 = 0.35;
pub const RECORD_STEPS: usize = 24;
pub const FEW_IDS: usize = 16;
pub const PLAIN_NAME: f32 = 0.3;
pub const USED_PATH: f32 = 2.5;
pub const LISTED_NAME: f32 = 0.35;

pub const VIEW_STEPS: usize = 200;
pub const VIEW_HALF_LIFE: f32 = 6.0;
pub const REPLACED: f32 = 0.6;
pub const BLOCK_LINES: usize = 30;
pub const SEARCH_VIEW: f32 = 0.25;
pub const FILE_NAMED: f32 = 2.0;
pub const FILE_AGE: f32 = 0.0;
pub const LARGE_VIEW_BYTES: f32 = 40_000.0;
pub const BLOCK_EDITED: f32 = 2.0;
pub const BLOCK_NAMED: f32 = 6.0;
pub const NAMED_HALF: f32 = 1.0;
pub const EDITS_POINT: f32 = 0.0;
pub const RUNS_POINT: f32 = 0.0;

pub const HORIZON_TOKENS: usize = 1_000_000;
pub const HORIZON_BUDGETS: usize = 20;
pub const MAX_CANDIDATES: usize = 15_000;
pub const LEAST_CANDIDATES: usize = 2_000;
pub const MAX_NEEDED: usize = 48;
pub const MAX_MISFITS: usize = 32;
pub const MAX_COMPARED: usize = 24;
pub const MAX_TEXT_BYTES: usize = 131_072;
pub const MAX_COMMAND_BYTES: usize = 16_384;
pub const MAX_JSON_DEPTH: usize = 12;
pub const MAX_FIELDS: usize = 6_000;
pub const MAX_NAMES: usize = 1_000;
pub const ENDING: f32 = 1.0;
pub const SMALL_ROOM: usize = 1_000;
pub const SUMMARY_SHARE: f32 = 0.2;
pub const SUMMARY_TOKENS: usize = 4_000;
