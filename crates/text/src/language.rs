//! Names a text's language by its two-letter ISO 639-1 code.

use std::sync::LazyLock;

use foldhash::HashSet;
use whatlang::Script;

use crate::sentiment;
use crate::words::Words;

pub const ENGLISH: &str = "en";
/// Fewer words than this are too few for trigram counts.
pub const ENOUGH_WORDS: usize = 5;

/// Frequent English words that are rare in other languages.
static TELLING: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "the and or this that it you your my with not very have has were they their would could should what why how when \
     where which there but from about been does did please thanks thank our she his these those just only really"
        .split_whitespace()
        .collect()
});

/// Both detectors guess wildly on a few words, so English words are counted first. Then the quick one, which knows 16
/// languages, answers unless the slow one, which knows 70, is sure.
pub fn detect(words: &Words<'_>) -> Option<&'static str> {
    let text = words.text;
    if !text.chars().any(char::is_alphabetic) {
        return None;
    }
    let (count, telling) =
        words.iter().fold((0, 0), |(all, hits), word| (all + 1, hits + usize::from(TELLING.contains(word))));
    if telling * 6 >= count {
        return Some(ENGLISH);
    }
    let quick = two_letters(whichlang::detect_language(text).three_letter_code());
    let english = telling + words.iter().filter(|word| word.len() > 3 && sentiment::knows(word)).count();
    if (quick == ENGLISH && english > 0) || english * 3 > count {
        return Some(ENGLISH);
    }
    if count < ENOUGH_WORDS && text.is_ascii() {
        return Some(quick);
    }
    let is_shared = |script| matches!(script, Script::Latin | Script::Cyrillic | Script::Arabic | Script::Devanagari);
    let slow = whatlang::detect(text).filter(|info| info.is_reliable() || !is_shared(info.script()));
    Some(slow.map_or(quick, |info| two_letters(info.lang().code())))
}

fn two_letters(code: &'static str) -> &'static str {
    match code {
        // These two have a short code only as a part of their macrolanguage.
        "cmn" => "zh",
        "pes" => "fa",
        _ => isolang::Language::from_639_3(code).and_then(|language| language.to_639_1()).unwrap_or(code),
    }
}
