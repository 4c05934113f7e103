//! What each type of item and block is to a compaction. Each API lists those of its SDK.
//!
//! The `mod.rs` of each API gives each type of the `openai`, `anthropic` and `google-genai` SDKs one of four classes.
//! CI fails when the pinned SDKs have a type that it lacks.
//!
//! A compaction can fold conversation, and carries the newest version of what is in force whole. It keeps or folds both
//! halves of a pair. It leaves the provider's own items as they came, or folds them with their round.

use throughline_core::Format;

/// What an item or block is to a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// What was said or shown. It can be folded.
    Conversation,
    /// It holds from there on, so its newest version is carried whole.
    InForce,
    /// It is valid only with its other half.
    HalfOfPair,
    /// The provider wrote it and reads it again. It stays as it came, or goes with its round.
    Providers,
}

/// The types of one API, by class.
pub(crate) type Types = &'static [(Class, &'static [&'static str])];

/// `None` for a type that the SDKs did not have.
pub(crate) fn class(format: Format, kind: &str) -> Option<Class> {
    let types = crate::api::of(format).types();
    types.iter().find(|(_, kinds)| kinds.contains(&kind)).map(|(class, _)| *class)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs THROUGHLINE_TEST_SDK_PYTHON, a Python with tests/proxy/requirements.txt"]
    fn every_type_of_the_pinned_sdks_is_classified() {
        let python = std::env::var_os("THROUGHLINE_TEST_SDK_PYTHON").expect("THROUGHLINE_TEST_SDK_PYTHON is set");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/proxy/sdk_types.py");
        let output = std::process::Command::new(python).arg(script).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

        let listed: Vec<(Format, String)> = serde_json::from_slice(&output.stdout).unwrap();
        assert!(listed.len() > 70, "the script found only {listed:?}");
        let missing: Vec<_> = listed.iter().filter(|(format, kind)| class(*format, kind).is_none()).collect();
        assert!(missing.is_empty(), "the table lacks {missing:?}");
    }
}
