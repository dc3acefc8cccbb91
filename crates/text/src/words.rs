//! Cuts a text into words and signs, with letter case folded away.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Letters, digits and their accents, but for scripts without spaces, where each character stands alone.
static JOINING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]").expect("the pattern is sound"));

fn joins(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphanumeric() || c == '_' } else { JOINING.is_match(c.encode_utf8(&mut [0; 4])) }
}

pub struct Token {
    /// In the text.
    pub bytes: Range<usize>,
    folded: Range<usize>,
    pub is_word: bool,
}

pub struct Words<'t> {
    pub text: &'t str,
    pub tokens: Vec<Token>,
    folded: String,
}

impl<'t> Words<'t> {
    pub fn of(text: &'t str) -> Self {
        let mut folded = String::with_capacity(text.len());
        let (mut tokens, mut is_open) = (Vec::<Token>::with_capacity(text.len() / 3 + 1), false);
        for (at, c) in text.char_indices() {
            if c.is_whitespace() {
                is_open = false;
                continue;
            }
            let (from, joins) = (folded.len(), joins(c));
            match c {
                _ if c.is_ascii() => folded.push(c.to_ascii_lowercase()),
                '’' | '‘' => folded.push('\''),
                'İ' => folded.push('i'),
                'ẞ' => folded.push_str("ss"),
                // By way of capitals, so that ß meets ss, and both of the small sigmas meet.
                _ => folded.extend(c.to_uppercase().flat_map(char::to_lowercase)),
            }
            let end = at + c.len_utf8();
            match tokens.last_mut().filter(|_| is_open && joins) {
                Some(token) => (token.bytes.end, token.folded.end) = (end, folded.len()),
                None => tokens.push(Token { bytes: at..end, folded: from..folded.len(), is_word: c.is_alphanumeric() }),
            }
            is_open = joins;
        }
        Self { text, tokens, folded }
    }

    /// It is empty past the last token.
    pub fn folded(&self, index: usize) -> &str {
        self.tokens.get(index).map_or("", |token| &self.folded[token.folded.clone()])
    }

    /// The words that start with a letter, folded.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.tokens
            .iter()
            .map(|token| &self.folded[token.folded.clone()])
            .filter(|word| word.starts_with(char::is_alphabetic))
    }
}

/// Turns rising byte offsets into counts of characters.
pub struct Characters<'t> {
    text: &'t str,
    byte: usize,
    count: usize,
}

impl<'t> Characters<'t> {
    pub fn of(text: &'t str) -> Self {
        Self { text, byte: 0, count: 0 }
    }

    /// Spans must come in the order of their starts.
    pub fn span(&mut self, bytes: &Range<usize>) -> Range<usize> {
        self.count += self.text[self.byte..bytes.start].chars().count();
        self.byte = bytes.start;
        self.count..self.count + self.text[bytes.clone()].chars().count()
    }
}
