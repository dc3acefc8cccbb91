//! The entities that every analyzer finds.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const MONTH: &str = "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
const DAY: &str = "(?:3[01]|[12][0-9]|0?[1-9])";
const MONTH_NUMBER: &str = "(?:1[0-2]|0?[1-9])";
const YEAR: &str = "(?:19|20)[0-9]{2}";
const AMOUNT: &str = r"(?:[0-9]{1,3}(?:[\u{a0}\u{202f}'][0-9]{3})+|[0-9]+)(?:[.,][0-9]+)*";
const CURRENCY: &str =
    "(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|AED|KRW)";

/// An ASCII word boundary keeps the regex engine on its fast path in any text.
fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("the pattern is sound")
}

static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\w(?:[\w.%+-]|'\w)*@(?:[\p{L}0-9][\p{L}0-9-]*\.)+\p{L}{2,}"));
static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\b(?i-u:https?://|ftp://|www\.)[\p{L}0-9][^\s<>"“”]*"#));
static IBAN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b"));
static MONEY: LazyLock<Regex> = LazyLock::new(|| {
    let (space, sign) = (r"[ \u{a0}]?", "[$€£¥₹₩₽₺]");
    let scale = r"(?:(?i-u:k|m|bn| million| billion| thousand)\b)?";
    let named = r"(?i-u:dollars?|euros?|eur|usd|gbp|pounds?|cents?|pence|yen|rupees?|francs?)";
    pattern(&format!(
        r"(?:(?:\b(?:US|AU|CA|NZ|HK|[ACR])\$|{sign}|\b{CURRENCY}){space}{AMOUNT}{scale})|\b(?:[0-9]{{1,3}}(?: [0-9]{{3}})+(?:,[0-9]+)?|{AMOUNT}){scale}{space}(?:{sign}|(?:{CURRENCY}|{named})\b)"
    ))
});
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (nth, year) = (format!("{DAY}(?:st|nd|rd|th)?"), format!(r"(?:\.?,? {YEAR})?"));
    let either = |mark: &str| format!("(?:{DAY}{mark}{MONTH_NUMBER}|{MONTH_NUMBER}{mark}{DAY}){mark}");
    let forms = [
        format!("{YEAR}-{MONTH_NUMBER}-{DAY}(?:T[0-9]{{2}}:[0-9]{{2}}(?::[0-9]{{2}})?Z?)?"),
        format!("{YEAR}/{MONTH_NUMBER}/{DAY}"),
        format!("{}(?:{YEAR}|[0-9]{{2}})", either("/")),
        format!("{}{YEAR}", either("[.-]")),
        format!("{DAY}-{MONTH}-{YEAR}"),
        format!("{nth} (?:of )?{MONTH}{year}"),
        format!(r"{MONTH}\.? {nth}{year}"),
        format!("{MONTH} {YEAR}"),
    ];
    pattern(&format!(r"(?i-u)\b(?:{})\b", forms.join("|")))
});
static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    let international = r"\+[1-9][0-9]*(?:[ .-]?\([0-9]{1,4}\) ?[0-9]+)?(?:[ .-][0-9]+)*";
    let american = r"(?:\b1[ .-])?(?:\([0-9]{3}\) ?|\b[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}";
    let national = r"(?:\(0[0-9]{1,4}\) ?[0-9]+|\b0[0-9]+)(?:[ .-][0-9]{2,})*";
    pattern(&format!(r"(?:{international}|{american}|{national})\b"))
});

/// They may overlap.
pub fn find(text: &str) -> Vec<(&'static str, Range<usize>)> {
    let mut found = Vec::new();
    let (mut digits, mut has_at, mut may_link) = (0, false, false);
    for (at, byte) in text.bytes().enumerate() {
        digits += usize::from(byte.is_ascii_digit());
        has_at |= byte == b'@';
        may_link |=
            byte == b'/' || (byte == b'.' && at > 2 && text.as_bytes()[at - 3..at].eq_ignore_ascii_case(b"www"));
    }
    if has_at {
        found.extend(EMAIL.find_iter(text).map(|email| ("Email", email.range())));
    }
    if may_link {
        found.extend(URL.find_iter(text).map(|url| ("URL", url.start()..url.start() + link_in(url.as_str()).len())));
    }
    if digits > 0 {
        let mut from = 0;
        while let Some(money) = MONEY.find_at(text, from) {
            // In "12 $5 items" the sign belongs to the second number.
            let sign = money
                .as_str()
                .rsplit_once(' ')
                .filter(|_| text[money.end()..].starts_with(|c: char| c.is_ascii_digit()));
            from = money.end() - sign.map_or(0, |(_, sign)| sign.len());
            found.extend(sign.is_none().then(|| ("Money", money.range())));
        }
        let dates = DATE.find_iter(text).filter(|date| !is_the_verb_may(date.as_str()));
        found.extend(dates.map(|date| ("Date", date.range())));
    }
    if digits >= 7 {
        // The digits of a date, an amount or a mistyped account number are no phone number.
        let mut taken = vec![false; text.len()];
        found.iter().for_each(|(_, bytes)| taken[bytes.clone()].fill(true));
        let mut from = 0;
        while let Some(like) = IBAN.find_at(text, from) {
            let length = iban_length(like.as_str());
            let bytes = like.start()..like.start() + length.unwrap_or(like.len());
            taken[bytes.clone()].fill(length.is_some() || !like.as_str().contains(char::is_lowercase));
            from = like.start() + length.unwrap_or(4);
            found.extend(length.map(|_| ("IBAN", bytes)));
        }
        let free = text.char_indices().flat_map(|(at, c)| {
            if taken[at] { std::iter::repeat_n('|', c.len_utf8()) } else { std::iter::repeat_n(c, 1) }
        });
        let free: String = free.collect();
        for like in PHONE.find_iter(&free) {
            if like.as_str().starts_with(['+', '(']) || !continues_a_code(&free[..like.start()]) {
                let first = like.start();
                found.extend(phones_in(like.as_str()).map(|own| ("Phone", first + own.start..first + own.end)));
            }
        }
    }
    found
}

fn is_the_verb_may(date: &str) -> bool {
    date.split(' ').count() == 2 && date.split(' ').any(|word| word == "may") && !date.contains(['s', 'n', 'r', 't'])
}

fn continues_a_code(before: &str) -> bool {
    let mut back = before.chars().rev();
    match (back.next(), back.next()) {
        (Some('-' | '/'), Some(c)) => c.is_alphanumeric(),
        (Some('.' | ',' | ' '), Some(c)) => c.is_ascii_digit(),
        _ => false,
    }
}

/// A run of digit groups may hold several numbers, as none has more than 15 digits.
fn phones_in(run: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut numbers, mut at) = (vec![(0..0, 0)], 0);
    for group in run.split(' ') {
        let digits = group.bytes().filter(u8::is_ascii_digit).count();
        match numbers.last_mut().filter(|(_, so_far)| *so_far < 10 || (so_far + digits <= 15 && digits < 7)) {
            Some((bytes, so_far)) if digits > 0 => (bytes.end, *so_far) = (at + group.len(), *so_far + digits),
            Some(_) => {}
            None => numbers.push((at..at + group.len(), digits)),
        }
        at += group.len() + 1;
    }
    let is_number = |(bytes, digits): &(Range<usize>, usize)| match run.as_bytes().get(bytes.start) {
        Some(b'+') => (8..=15).contains(digits),
        Some(b'0') => (9..=15).contains(digits) && !run[bytes.start..].starts_with("000"),
        _ => bytes.start == 0 && (9..=15).contains(digits),
    };
    numbers.into_iter().filter(is_number).map(|(bytes, _)| bytes)
}

/// Leaves out the punctuation of the sentence around a link.
fn link_in(mut link: &str) -> &str {
    let unopened = |open, close| link.matches(close).count().saturating_sub(link.matches(open).count());
    let (mut round, mut square) = (unopened('(', ')'), unopened('[', ']'));
    while let Some(last) = link.chars().next_back() {
        match last {
            ')' if round > 0 => round -= 1,
            ']' if square > 0 => square -= 1,
            '.' | ',' | ';' | ':' | '!' | '?' | '\'' | '’' | '。' => {}
            _ => break,
        }
        link = &link[..link.len() - last.len_utf8()];
    }
    link
}

/// The shortest start whose check digits are right (ISO 13616), since short words after it look like more groups.
fn iban_length(like: &str) -> Option<usize> {
    let ends = like.match_indices(' ').map(|(at, _)| at).chain([like.len()]);
    ends.filter(|end| (15..=34).contains(&like[..*end].replace(' ', "").len())).find(|end| {
        let values = like[4..*end].chars().chain(like[..4].chars()).filter_map(|c| c.to_digit(36));
        values.fold(0, |rest, value| (rest * if value > 9 { 100 } else { 10 } + value) % 97) == 1
    })
}
