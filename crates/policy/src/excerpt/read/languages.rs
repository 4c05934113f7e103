//! The words that mark a rule or a correction in some widely used languages other than English. They are looked for in
//! what the user typed alone. [`Cues`](crate::Cues) adds more.

use super::Traits;

/// Each stands between spaces or signs, or anywhere in a script without spaces.
const RULE_WORDS: &[&str] = &[
    "nie", "niemals", "immer", "stets", "ab jetzt", "ab sofort", "keinesfalls", "auf keinen fall", "merk dir",
    "jamais", "toujours", "désormais", "dorénavant", "interdit", "nunca", "siempre", "jamás", "a partir de ahora",
    "recuerda", "sempre", "jamais", "a partir de agora", "mai", "d'ora in poi", "nooit", "altijd", "nigdy", "zawsze",
    "asla", "her zaman", "никогда", "всегда", "нельзя", "запомни", "ніколи", "завжди", "必ず", "絶対", "常に", "禁止",
    "今後", "ないで", "不要", "永远", "始终", "总是", "必须", "务必", "记住", "以后", "절대", "항상", "반드시",
    "마세요",
];
const CORRECTION_WORDS: &[&str] = &[
    "stattdessen", "korrektur", "doch nicht", "falsch", "nicht mehr", "en fait", "plutôt", "finalement", "en realidad",
    "corrección", "en lugar de", "ya no", "na verdade", "correção", "em vez de", "invece", "anzi", "на самом деле",
    "поправка", "вместо", "訂正", "やっぱり", "ではなく", "更正", "改成", "改为", "其实", "정정", "대신",
];

/// The traits that a sentence's words show.
pub(super) fn traits_of(text: &str) -> Traits {
    let lower = text.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| has_word(&lower, word));
    Traits::RULE.when(has_any(RULE_WORDS)) | Traits::REVISION.when(has_any(CORRECTION_WORDS))
}

fn has_word(text: &str, word: &str) -> bool {
    // Chinese, Japanese and Korean take three bytes a character, and join their words.
    let is_joined = word.chars().all(|letter| letter.len_utf8() == 3);
    let stands_alone = |at: usize| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    text.contains(word) && (is_joined || text.match_indices(word).any(|(at, _)| stands_alone(at)))
}
