//! Our counts against the reference implementation's.

use proptest::{prelude::*, test_runner::RngSeed};
use throughline_core::{O200k, TokenCounter};

#[test]
fn code_and_long_runs_count_as_in_the_reference() {
    let runs =
        ["a", "=", " ", "\n", "数", "É", "ab ", "7"].map(|piece| [90, 1_100, 5_000].map(|times| piece.repeat(times)));
    for text in runs.iter().flatten().map(String::as_str).chain([include_str!("../src/message.rs"), ""]) {
        assert_eq!(O200k.count(text), bpe_openai::o200k_base().count(text));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5_000, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]
    #[test]
    fn any_text_counts_as_in_the_reference(
        text in "(the|ing|HTTP|'s|'LL|'ſ|[a-zA-Z0-9]|[ -/]|[ \t\r\n\u{a0}\u{85}\u{2028}]|[\u{301}\u{94d}ǅʰ数あकЖж²٣]|\\PC|.){0,40}"
    ) {
        prop_assert_eq!(O200k.count(&text), bpe_openai::o200k_base().count(text.as_str()));
    }
}

#[test]
fn a_run_that_is_counted_in_parts_gains_at_most_a_token_for_each() {
    let run = "ab".repeat(70_000);
    assert!(O200k.count(&run).abs_diff(bpe_openai::o200k_base().count(run.as_str())) <= 2);
}
