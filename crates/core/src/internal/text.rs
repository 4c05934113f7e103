//! Cutting text safely.

/// The start of `text`, at most `bytes` long: whole lines where that keeps half of it, else whole characters.
pub fn head(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let cut = &text[..text.floor_char_boundary(bytes)];
    cut.rfind('\n').filter(|&end| end >= bytes / 2).map_or(cut, |end| &cut[..=end])
}

/// The end of `text`, at most `bytes` long: whole lines where that keeps half of it, else whole characters.
pub fn tail(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let start = text.ceil_char_boundary(text.len() - bytes);
    let cut = &text[start..];
    if text[..start].ends_with('\n') {
        return cut;
    }
    cut.find('\n').filter(|&end| end < bytes / 2).map_or(cut, |end| &cut[end + 1..])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn cuts_fall_on_lines_or_characters() {
        assert_eq!(head("日本語", 4), "日");
        assert_eq!(tail("日本語", 4), "語");
        assert_eq!(head("one\ntwo\nthree", 10), "one\ntwo\n");
        assert_eq!(tail("one\ntwo\nthree", 11), "two\nthree");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(32), failure_persistence: None, ..Default::default() })]
        #[test]
        fn any_text_cuts_at_any_length(text in "(\\PC|\n){0,40}", bytes in 0..100_usize) {
            prop_assert!(head(&text, bytes).len() <= bytes && text.starts_with(head(&text, bytes)));
            prop_assert!(tail(&text, bytes).len() <= bytes && text.ends_with(tail(&text, bytes)));
        }
    }
}
