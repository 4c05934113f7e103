//! The windows of open models, which every server spells in its own way: `llama3.1:8b`, `Meta-Llama-3.1-8B-Instruct`,
//! `llama-v3p1-8b`.

const K: usize = 1_024;
const SMALL_SIZES: &[&str] = &["0.5b", "0.6b", "1.5b", "1.7b", "3.8b"];

/// The words that a name must have in a row, and the window. `+` joins runs that may stand apart. The first match counts.
#[rustfmt::skip]
const WINDOWS: &[(&str, usize)] = &[
    ("llama 4", 1_024 * K), ("llama 3 1", 128 * K), ("llama 3 2", 128 * K), ("llama 3 3", 128 * K),
    ("llama 3 gradient", 1_024 * K), ("llama 3", 8 * K), ("llama 2", 4 * K), ("codellama", 16 * K),

    ("qwen+plus", 1_000_000), ("qwen+flash", 1_000_000), ("qwen 3 max", 256 * K),
    ("qwen 3 5", 256 * K), ("qwen 3 6", 256 * K), ("qwen 3 7", 256 * K), ("qwen 3 8", 256 * K),
    ("qwen 3 coder", 256 * K), ("qwen 3 next", 256 * K), ("qwen 3 vl", 256 * K), ("qwen 3+2507", 256 * K),
    // Ollama gives these sizes' names to the models of July 2025.
    ("qwen 3 4b", 256 * K), ("qwen 3 30b", 256 * K), ("qwen 3 235b", 256 * K), ("qwen 3", 40 * K),
    ("qwen 2 5 vl", 125 * K), ("qwen 2 5vl", 125 * K), ("qwen 2 5", 32 * K), ("qwen 2", 32 * K), ("qwq", 128 * K),

    ("mistral large latest", 256 * K), ("mistral large 3", 256 * K), ("mistral large", 128 * K),
    ("mistral medium latest", 256 * K), ("mistral medium", 128 * K), ("mistral nemo", 128 * K),
    ("mistral small latest", 256 * K), ("mistral small 4", 256 * K), ("mistral small 3 1", 128 * K),
    ("mistral small 3 2", 128 * K), ("mistral small+2503", 128 * K), ("mistral small+2506", 128 * K),
    ("mistral small", 32 * K), ("mistral 7b", 32 * K), ("mistral latest", 32 * K), ("mistral instruct", 32 * K),
    ("mixtral 8x 22b", 64 * K), ("mixtral", 32 * K), ("magistral+latest", 256 * K), ("magistral", 128 * K),
    ("ministral 3", 256 * K), ("ministral+latest", 256 * K), ("ministral", 128 * K),
    ("devstral+2", 256 * K), ("devstral+2512", 256 * K), ("devstral+latest", 256 * K), ("devstral", 128 * K),

    ("gemma 4+26b", 256 * K), ("gemma 4+31b", 256 * K), ("gemma 4", 128 * K), ("gemma 3n", 32 * K),
    ("gemma 3 1b", 32 * K), ("gemma 3", 128 * K), ("gemma 2", 8 * K),
    ("phi 4 mini", 128 * K), ("phi 4", 16 * K), ("phi 3 5", 128 * K), ("phi 3", 128 * K),
    ("nemotron 3", 256 * K), ("glm 4 5", 128 * K), ("glm 4 6", 200_000), ("kimi k 2+0905", 256 * K),
    ("kimi k 2", 128 * K), ("command r", 128_000), ("command a", 256_000),
];

/// Of a name in lower case, without its router's prefix.
pub(super) fn window_of(name: &str) -> Option<usize> {
    // Ollama's name for the model of 7B.
    let words = words(if name == "mistral" { "mistral-7b" } else { name });
    let is_named = |pattern: &str| pattern.split('+').all(|run| has_run(&words, run));
    let (_, window) = WINDOWS.iter().find(|(pattern, _)| is_named(pattern))?;
    Some(words.iter().find_map(|word| stated_window(word)).unwrap_or(*window))
}

/// `llama 3 1 8b` for `llama3.1:8b`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.replace("llama-v", "llama-").chars() {
        if letter.is_ascii_digit() && spaced.ends_with(|last: char| last.is_ascii_alphabetic()) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphanumeric() { letter } else { ' ' });
    }
    // Fireworks writes a version's point as `p`.
    let without_point = |word: &str| word.strip_suffix('p').filter(|rest| is_digit(rest)).unwrap_or(word).to_owned();
    spaced.split_whitespace().map(without_point).collect()
}

/// A version does not stand for a later one: `llama 3` is not in `llama 3 4`.
fn has_run(words: &[String], run: &str) -> bool {
    let run: Vec<&str> = run.split(' ').collect();
    let ends_in_major = matches!(run[..], [.., name, version] if is_digit(version) && !is_digit(name));
    let has_minor_at = |at: usize| match &words[at..] {
        // In `qwen3:1.7b`, the digit starts a size.
        [_, size, ..] if SMALL_SIZES.contains(&format!("{}.{size}", words[at]).as_str()) => false,
        [next, ..] => is_digit(next),
        [] => false,
    };
    let mut places = words.windows(run.len()).enumerate();
    places.any(|(at, found)| found == run && !(ends_in_major && has_minor_at(at + run.len())))
}

fn is_digit(word: &str) -> bool {
    matches!(word.as_bytes(), [b'0'..=b'9'])
}

/// As in `phi-3-mini-4k` or `qwen2.5-14b-1m`.
fn stated_window(word: &str) -> Option<usize> {
    let thousands: u16 = if word == "1m" { 1_000 } else { word.strip_suffix('k')?.parse().ok()? };
    (thousands > 0).then_some(usize::from(thousands) * K)
}

#[cfg(test)]
mod tests {
    use crate::window_of;

    #[test]
    fn a_model_is_known_as_each_server_spells_it() {
        for (window, names) in [
            (131_072, "llama3.1:8b meta-llama/Meta-Llama-3.1-8B-Instruct meta-llama/llama-3.3-70b-instruct:free"),
            (131_072, "us.meta.llama3-2-90b-instruct-v1:0 accounts/fireworks/models/llama-v3p1-8b llama3.2"),
            (131_072, "mistral-small3.2:24b mistralai/Mistral-Nemo-Instruct-2407 gemma3:27b google/gemma-3-12b-it"),
            (8_192, "llama3 llama3:8b meta-llama/Meta-Llama-3-70B-Instruct gemma2:9b"),
            (32_768, "qwen2.5-coder:7b Qwen/Qwen2.5-72B-Instruct-AWQ qwen/qwen-2.5-7b Qwen2.5-7B-Q4_K_M.gguf"),
            (32_768, "mistral mistral:latest mistralai/Mistral-7B-Instruct-v0.3 mixtral:8x7b mistral-small:24b"),
            (40_960, "qwen3 qwen3:8b Qwen/Qwen3-32B qwen3:0.6b qwen3:1.7b"),
            (262_144, "qwen3-coder:30b Qwen/Qwen3-235B-A22B-Instruct-2507 qwen3.5:9b devstral-small-2:24b"),
            (4_096, "llama2:13b microsoft/Phi-3-mini-4k-instruct"),
            (1_024_000, "Qwen/Qwen2.5-14B-Instruct-1M"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(window_of(name), Some(window), "{name}"));
        }
    }

    #[test]
    fn a_later_version_does_not_get_an_earlier_ones_window() {
        for name in ["llama3.4", "qwen3.9:8b", "qwen5", "phi-4.5", "mistral-next", "dolphin-3"] {
            assert_eq!(window_of(name), None, "{name}");
        }
    }
}
