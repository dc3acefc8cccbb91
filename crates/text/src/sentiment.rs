//! Scores English text with the VADER lexicon (Hutto and Gilbert, 2014), adapted to what customers write.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::words::Words;

/// Scores nearer to zero are neutral.
pub const NEUTRAL_WITHIN: f64 = 0.05;
/// How many words a negation reaches, within its clause.
const NEGATION_REACH: usize = 4;

#[derive(Clone, Copy)]
enum Meaning {
    /// From -4 to 4.
    Feeling(f32),
    /// What ought to happen: it says this much as it stands, and is a complaint when negated.
    Expected(f32),
    Negation,
    /// Multiplies the next feeling.
    Degree(f32),
    /// What follows outweighs what came before.
    Contrast,
    ClauseEnd,
}

/// These come after the lexicon, and so replace its entries. The values are model-labelled.
const ADAPTED: &[(Meaning, &str)] = &[
    (
        Meaning::Negation,
        "not no never none nothing nobody neither nor without hardly barely scarcely rarely seldom cannot \
      cant dont doesnt didnt isnt wasnt arent werent wont wouldnt couldnt shouldnt hasnt havent aint",
    ),
    (
        Meaning::Degree(1.3),
        "very really so extremely absolutely totally completely utterly incredibly highly truly most \
      especially deeply thoroughly seriously",
    ),
    (Meaning::Degree(0.7), "slightly somewhat fairly bit little partly kinda pretty"),
    (Meaning::Contrast, "but however"),
    (Meaning::ClauseEnd, ". , ; : ! ? ( ) because although though"),
    (
        Meaning::Feeling(0.0),
        "credit credits interest please number share shares shared asset assets security charge charges \
      charged pay paying debt cancel cancelled dear yes want matter play played playing plays party energy hand kind",
    ),
    (
        Meaning::Expected(0.0),
        "work working function arrive arrived receive received respond response reply answer answered \
      help support connect load fit last buy return again back enough refund refunded fixed",
    ),
    (Meaning::Expected(0.9), "works worked fits lasts value"),
    (
        Meaning::Feeling(1.2),
        "fast quick quickly prompt promptly speedy smooth smoothly affordable reasonable reasonably \
      sturdy durable handy convenient tidy spacious cozy cosy sleek crisp accurate punctual thorough authentic",
    ),
    (
        Meaning::Feeling(2.0),
        "reliable attentive courteous polite responsive knowledgeable professional intuitive seamless \
      seamlessly tasty stylish memorable worthwhile recommending exceeded unbeatable flavorful flavourful",
    ),
    (Meaning::Feeling(2.8), "incredible exceptional phenomenal stunning stellar impeccable spotless superbly"),
    (
        Meaning::Feeling(-1.3),
        "slow slowly late overdue waited noisy bulky clunky cramped stale soggy bland greasy lukewarm \
      predictable dated outdated pricey expensive lacks lacking lacked missing cheaply dented cracked leaks leaking",
    ),
    (
        Meaning::Feeling(-2.0),
        "overcharged overpriced faulty defective unreliable unresponsive unhelpful unusable \
      unprofessional inaccurate incorrect flimsy shoddy mediocre subpar underwhelming forgettable tasteless buggy glitchy \
      crashes crashed crashing freezes poorly junk rubbish garbage trash pointless misleading rudely beware",
    ),
    (
        Meaning::Feeling(-2.9),
        "appalling atrocious abysmal disgraceful dreadful horrendous inedible unwatchable ripoff fuming \
      livid",
    ),
];

/// Pairs of tokens that mean something else than their parts.
const PAIRS: &[(&str, &str, f32)] = &[
    ("fed", "up", -2.2),
    ("rip", "off", -2.5),
    ("ripped", "off", -2.5),
    ("let", "down", -2.0),
    ("stay", "away", -2.2),
    ("stopped", "working", -2.0),
    ("fell", "apart", -2.0),
    ("too", "long", -1.3),
    ("top", "notch", 2.6),
    ("top", "up", 0.0),
    ("five", "stars", 2.6),
    ("5", "stars", 2.6),
    ("one", "star", -2.2),
    ("1", "star", -2.2),
    ("as", "well", 0.0),
    ("would", "like", 0.0),
    ("d", "like", 0.0),
    ("not", "only", 0.0),
    ("no", "doubt", 0.0),
    ("best", "regards", 0.0),
    ("good", "morning", 0.0),
    ("good", "afternoon", 0.0),
    ("good", "evening", 0.0),
    (":", ")", 2.0),
    (":", "(", -2.0),
];

#[derive(Default)]
struct Entry {
    meaning: Option<Meaning>,
    starts_pair: bool,
}

static LEXICON: LazyLock<HashMap<String, Entry>> = LazyLock::new(|| {
    let entry = |meaning| Entry { meaning: Some(meaning), starts_pair: false };
    // Sorted, so that the same entry wins each time where two differ only in letter case.
    let mut known: Vec<(&str, f32)> =
        vader_sentiment::LEXICON.iter().map(|(word, value)| (**word, *value as f32)).collect();
    known.retain(|(word, _)| word.len() > 1 && word.chars().all(char::is_alphabetic));
    known.sort_unstable_by_key(|(word, _)| *word);
    let mut lexicon: HashMap<_, _> =
        known.into_iter().map(|(word, value)| (word.to_lowercase(), entry(Meaning::Feeling(value)))).collect();
    let emoji = [(2.2, "😀😃😄😁😊🙂😍🥰👍👏🎉❤💯"), (-2.4, "😠😡🤬😤😞😢😭🙁☹👎💔🤮")];
    lexicon
        .extend(emoji.iter().flat_map(|(value, all)| all.chars().map(|c| (c.into(), entry(Meaning::Feeling(*value))))));
    lexicon.extend(
        ADAPTED.iter().flat_map(|(meaning, all)| all.split_whitespace().map(|word| (word.into(), entry(*meaning)))),
    );
    PAIRS.iter().for_each(|(first, ..)| lexicon.entry((*first).into()).or_default().starts_pair = true);
    lexicon
});

pub fn knows(word: &str) -> bool {
    LEXICON.get(word).is_some_and(|entry| entry.meaning.is_some())
}

/// The meaning that starts at a token, and how many tokens it takes.
fn meaning_at(words: &Words<'_>, index: usize) -> (Option<Meaning>, usize) {
    let (word, next) = (words.folded(index), words.folded(index + 1));
    if next == "'" && word.ends_with('n') && words.folded(index + 2) == "t" {
        return (Some(Meaning::Negation), 3);
    }
    let Some(entry) = LEXICON.get(word) else { return (None, 1) };
    if entry.starts_pair
        && let Some((.., value)) = PAIRS.iter().find(|pair| (pair.0, pair.1) == (word, next))
    {
        return (Some(Meaning::Feeling(*value)), 2);
    }
    let is_comparison = word == "like"
        && !matches!(
            words.folded(index.wrapping_sub(1)),
            "i" | "we" | "you" | "they" | "really" | "t" | "not" | "also" | "do"
        );
    (entry.meaning.filter(|_| !is_comparison), 1)
}

/// From -1 to 1.
pub fn score(words: &Words<'_>) -> f64 {
    let (mut earlier, mut sentence, mut weight) = (0.0, 0.0, 1.0);
    let (mut negated_for, mut degree, mut index) = (0, 1.0, 0);
    while index < words.tokens.len() {
        let (meaning, taken) = meaning_at(words, index);
        let (is_negated, mut next_degree) = (negated_for > 0, 1.0);
        negated_for = usize::saturating_sub(negated_for, usize::from(words.tokens[index].is_word));
        let felt = match meaning {
            // "Couldn't be better" and "never had a worse one" mean what their comparative says.
            Some(Meaning::Feeling(value)) if is_negated && is_superlative(words, index) => value,
            // Denied praise is a complaint, while a denied fault is only mild praise.
            Some(Meaning::Feeling(value)) if is_negated => value * if value > 0.0 { -0.8 } else { -0.5 },
            Some(Meaning::Expected(_)) if is_negated => -1.5,
            Some(Meaning::Feeling(value) | Meaning::Expected(value)) => value,
            Some(Meaning::Negation) => {
                negated_for = NEGATION_REACH;
                0.0
            }
            Some(Meaning::Degree(factor)) => {
                next_degree = factor;
                0.0
            }
            Some(Meaning::Contrast) => {
                (sentence, weight, negated_for) = (sentence * 0.5, 1.5, 0);
                0.0
            }
            Some(Meaning::ClauseEnd) => {
                negated_for = 0;
                if let end @ ("." | "!" | "?") = words.folded(index) {
                    earlier += sentence * if end == "!" { 1.15 } else { 1.0 };
                    (sentence, weight) = (0.0, 1.0);
                }
                0.0
            }
            None => 0.0,
        };
        if is_negated && felt != 0.0 && !matches!(words.folded(index + taken), "or" | "nor") {
            negated_for = 0;
        }
        sentence += felt * degree * weight;
        (degree, index) = (next_degree, index + taken);
    }
    let sum = f64::from(earlier + sentence);
    sum / (sum * sum + 15.0).sqrt()
}

fn is_superlative(words: &Words<'_>, index: usize) -> bool {
    let before = |back: usize| words.folded(index.wrapping_sub(back));
    (matches!(words.folded(index), "better" | "happier" | "worse") || before(1) == "more")
        && (1..=6).any(|back| matches!(before(back), "couldn" | "could" | "never"))
}
